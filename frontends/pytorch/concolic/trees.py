"""The tensors in nested arguments and results: lists, dicts, dataclasses and objects such as caches."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from types import ModuleType
from typing import Any

import torch
from torch.utils._pytree import SUPPORTED_NODES, tree_flatten_with_path, tree_unflatten

_NO_HOLDERS = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, ModuleType, Enum)


def attributes(value: Any) -> dict[str, Any]:
    """Those of an object that may hold tensors. A function or a module has none."""
    if callable(value) or isinstance(value, _NO_HOLDERS):
        return {}
    if dataclasses.is_dataclass(value) and not hasattr(value, "__dict__"):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return getattr(value, "__dict__", {})


def mapped(tree: Any, change: Callable[[str, Any, Any], Any], prefix: str = "") -> Any:
    """The tree with each leaf changed. Objects are copied if something in them changes.

    `change` gets a name such as `cache.0.key`, the leaf, and the object that holds it, if any.
    """

    def walk(value: Any, name: str, holders: tuple[Any, ...]) -> Any:
        leaves, structure = tree_flatten_with_path(value, is_leaf=_has_no_keys)
        new = [visit(leaf, _joined(name, *map(_key_text, keys)), holders) for keys, leaf in leaves]
        is_same = all(a is b for a, (_, b) in zip(new, leaves, strict=True))
        return value if is_same else tree_unflatten(new, structure)

    def visit(leaf: Any, name: str, holders: tuple[Any, ...]) -> Any:
        parts = {} if any(leaf is holder for holder in holders) else attributes(leaf)
        if not parts:
            return change(name, leaf, holders[-1] if holders else None)
        new = {key: walk(part, _joined(name, key), (*holders, leaf)) for key, part in parts.items()}
        changed = {key: part for key, part in new.items() if part is not parts[key]}
        leaf = copy.copy(leaf) if changed else leaf
        for key, part in changed.items():
            object.__setattr__(leaf, key, part)
        return leaf

    return walk(tree, prefix, ())


def named_leaves(tree: Any, prefix: str = "") -> dict[str, tuple[Any, Any]]:
    """Each leaf, with the object that holds it."""
    found: dict[str, tuple[Any, Any]] = {}

    def note(name: str, leaf: Any, holder: Any) -> Any:
        found[name] = leaf, holder
        return leaf

    mapped(tree, note, prefix)
    return found


def output_tensors(result: Any) -> dict[str, torch.Tensor]:
    is_named = isinstance(result, Mapping) or attributes(result)
    leaves = named_leaves(result if isinstance(result, list | tuple) or is_named else [result])
    tensors = {name: leaf for name, (leaf, _) in leaves.items() if isinstance(leaf, torch.Tensor)}
    return tensors if is_named else {f"output{name}": tensor for name, tensor in tensors.items()}


def _has_no_keys(value: Any) -> bool:
    """It is registered with PyTorch, but without names for its parts. Its attributes give them."""
    return type(value) in SUPPORTED_NODES and SUPPORTED_NODES[type(value)].flatten_with_keys_fn is None


def _key_text(key: Any) -> str:
    return str(key).strip("[].'")


def _joined(*parts: str) -> str:
    return ".".join(filter(None, parts))
