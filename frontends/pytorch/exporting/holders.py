"""Lets `torch.export` take and return objects that hold tensors, such as caches."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..concolic.subject import COUNTER, Subject
from ..concolic.trees import attributes, named_leaves

_MARK = "shapegate.holder."


def prepare(module: Any, inputs: Mapping[str, Any], shapes: Mapping[str, Sequence[int]] | None = None) -> Any:
    """A copy of the inputs, with some tensors resized. Their classes and the result's become known to torch.export."""
    subject = Subject(module, inputs)
    point = subject.point_of({name: tensor.shape for name, tensor in subject.tensors.items()} | dict(shapes or {}))
    tensors = subject.tensors_at(point)
    with torch.no_grad():
        register_holders([inputs, subject.fresh_module()(**subject.arguments(tensors))])
    return subject.arguments(tensors)


def register_holders(tree: Any) -> bool:
    """Returns whether the tree has any that torch.export would not know without us."""
    holders = list(_holders(tree))
    for kind in dict.fromkeys(map(type, holders)):
        if kind not in pytree.SUPPORTED_NODES:
            pytree.register_pytree_node(
                kind,
                _flattened,
                partial(_rebuilt, kind),
                serialized_type_name=f"{_MARK}{kind.__module__}.{kind.__qualname__}",
                to_dumpable_context=lambda context: pickle.dumps(context).hex(),
                from_dumpable_context=lambda text: pickle.loads(bytes.fromhex(text)),
                flatten_with_keys_fn=_with_keys,
            )
    return bool(holders)


def _holders(tree: Any) -> Iterator[Any]:
    for leaf in pytree.tree_leaves(tree, is_leaf=_is_ours):
        if parts := _parts(leaf):
            yield leaf
            yield from _holders(parts)


def _is_ours(value: Any) -> bool:
    return getattr(pytree.SUPPORTED_NODES.get(type(value)), "flatten_fn", None) is _flattened


def _parts(holder: Any) -> dict[str, Any]:
    """The attributes that are tensors, or have some in them."""
    if isinstance(names := attributes(holder).get(_MARK), tuple):  # PyTorch also fills holders with other things
        return {name: getattr(holder, name) for name in names}
    return {
        name: part
        for name, part in attributes(holder).items()
        if any(isinstance(leaf, torch.Tensor) for leaf, _ in named_leaves([part]).values())
    }


def _flattened(holder: Any) -> tuple[list[Any], Any]:
    """A count of tokens goes with the tensors' length, and is no setting."""
    parts = _parts(holder)
    others = {name: value for name, value in attributes(holder).items() if name not in parts and name != _MARK}
    has_length = _length(parts.values()) is not None
    counters = [k for k, v in others.items() if has_length and isinstance(v, int | torch.SymInt) and COUNTER.search(k)]
    return list(parts.values()), (tuple(parts), counters, {k: v for k, v in others.items() if k not in counters})


def _length(parts: Any) -> Any:
    return next((part.shape[-2] for part in parts if isinstance(part, torch.Tensor) and part.dim() > 2), None)


def _with_keys(holder: Any) -> tuple[list[Any], Any]:
    parts, context = _flattened(holder)
    return [(pytree.GetAttrKey(name), part) for name, part in zip(context[0], parts, strict=True)], context


def _rebuilt(kind: type, parts: Any, context: Any) -> Any:
    (names, counters, settings), parts, holder = context, list(parts), object.__new__(kind)
    own = settings | dict(zip(names, parts, strict=True)) | dict.fromkeys(counters, _length(parts))
    for name, value in own.items():
        object.__setattr__(holder, name, value)
    if hasattr(holder, "__dict__") and not all(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(parts)):
        vars(holder)[_MARK] = names
    return holder
