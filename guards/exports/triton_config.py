"""The batch limit, inputs and outputs of Triton's `config.pbtxt`, within what its onnxruntime backend loads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...solver import Point, Term, eq, evaluate, symbol
from ...solver.terms.term import symbols_of
from ..contracts.questions.examples import example_sizes
from ..contracts.usual.roles import BATCH
from ..contracts.usual.sizes import LARGEST_BATCH, Sizer
from ..dtypes import describe_dtypes, in_order
from ..slots import shown_name
from ..trace import Tensor
from .axis_ranges import Outline
from .export import Export, heading, string_literal, unusual_inputs

_TRITON_TYPES = {
    **{name: name.upper() for name in ("bool", "string", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))},
    **{"float16": "FP16", "float32": "FP32", "float64": "FP64", "bfloat16": "BF16"},
}
_MAX_BATCH = 2**31 - 1
# Where nothing limits the batch, it is what fills Triton's default request of 64 MB, within these.
_ELEMENTS_OF_A_REQUEST = 2**24
_CHOSEN_BATCHES = (8, 256)


class _Batching(NamedTuple):
    limit: int = 0
    note: str | None = None


def triton_config(outline: Outline) -> Export:
    space, contract = outline.space, outline.contract
    # Triton cannot state a size of 0.
    fixed = {name: axis.offset for name, axis in outline.axes.items() if axis.root is None and axis.offset}
    batch, remark = _batching(outline)
    notes = [*filter(None, [remark]), *(f"the integer input {shown_name(name)} is left out" for name in space.integers)]
    lines, kept = [f"max_batch_size: {batch}"], []
    for section, tensors in (("input", contract.inputs), ("output", contract.outputs)):
        entries = []
        for name, tensor in tensors.items():
            if not tensor.container and (entry := _entry(name, tensor, fixed, bool(batch), notes)):
                entries.append(entry)
                stated = [size for size in space.shape(name) if size in fixed] if section == "input" else []
                kept += [eq(symbol(size), fixed[size]) for size in stated]
        lines += [f"{section} [", ",\n".join(entries), "]"] if entries else []
    if batch:
        first, *others = (symbol(space.shape(name)[0]) for name in space.inputs)
        kept += [first >= 1, first <= batch, *(eq(other, first) for other in others)]
    lost = outline.lost(kept)
    comments = heading(contract, [*lost, *unusual_inputs(contract, "triton")], notes, "#")
    return Export("\n".join([*comments, *lines, ""]), "config.pbtxt", lost, notes)


def _entry(name: str, tensor: Tensor, fixed: Point, is_batched: bool, notes: list[str]) -> str | None:
    shown, dtype = shown_name(name), _dtype(tensor)
    if dtype is None or (not tensor.ranked and tensor.declared_shape is None):
        reason = f"Triton has no {describe_dtypes(tensor.dtypes)}" if dtype is None else "its rank is unknown"
        notes.append(f"{shown} is left out, since {reason}")
        return None
    if tensor.dtype is None:
        notes.append(f"{shown} may have {describe_dtypes(tensor.dtypes)}, and is written as {dtype}")
    shape = list(_dims(tensor, fixed))
    if tensor.ranked and len(shape) != len(tensor.shape):
        notes.append(f"{shown} has rank {len(tensor.shape)}, but Triton demands the rank that the model declares")
    if any(size.op == "const" and size.value == 0 for size in tensor.shape):
        notes.append(f"Triton cannot state the size 0 of {shown}, and its onnxruntime backend takes no other")
    dims = shape[1:] if is_batched else shape
    fields = [f"name: {string_literal(name)}", f"data_type: TYPE_{_TRITON_TYPES[dtype]}", f"dims: {dims or [1]}"]
    if not dims:
        fields += ["reshape: { shape: [] }"] * is_batched
        notes.append(f"Triton needs an axis in dims, so {shown} travels with the shape [{'batch, ' * is_batched}1]")
    fields += ["optional: true"] * (tensor.default_shape is not None)
    return f"  {{ {' '.join(fields)} }}"


def _dtype(tensor: Tensor) -> str | None:
    if tensor.dtypes is None or "float32" in tensor.dtypes:
        return "float32"
    known = [dtype for dtype in in_order(tensor.dtypes) if dtype in _TRITON_TYPES]
    return "int64" if "int64" in known else next(iter(known), None)


def _dims(tensor: Tensor, fixed: Point) -> Iterator[int]:
    """The backend refuses an output that is not just as its session reports it, even one that is more exact."""
    if tensor.declared_shape is not None:
        yield from (size or -1 for size in tensor.declared_shape)
        return
    for size in tensor.shape:
        value = evaluate(size, fixed) if all(name in fixed for name in symbols_of(size)) else None
        yield int(value) if value and value > 0 else -1


def _batching(outline: Outline) -> _Batching:
    space, contract = outline.space, outline.contract
    tensors = [*contract.inputs.values(), *contract.outputs.values()]
    if not contract.inputs or space.integers or space.containers or not all(map(_may_be_batched, tensors)):
        return _Batching()
    first = space.shape(next(iter(space.inputs)))[0]
    root, step, offset = outline.axes[first]
    sizer = Sizer(contract, limits=outline.scope.limits)
    if root is None or not all(_is_first(outline, sizer, tensor.shape[0], first) for tensor in tensors):
        return _Batching()
    is_asked = any(sizer.leader[name] == sizer.leader[first] for name in outline.scope.closed)
    if root.high is not None and step * root.high + offset <= (_MAX_BATCH if is_asked else LARGEST_BATCH):
        return _Batching(step * root.high + offset)
    # With no limit to enforce, batching is not worth another shape for a vector.
    if sizer.roles.get(sizer.leader[first]) is not BATCH or any(len(tensor.shape) < 2 for tensor in tensors):
        return _Batching()
    usual = sizer.usual(outline.reference, example_sizes(contract))
    item = sum(math.prod(usual[size] for size in space.shape(name)[1:]) for name in space.inputs)
    least, most = _CHOSEN_BATCHES
    limit = min(max(1 << (_ELEMENTS_OF_A_REQUEST // max(item, 1)).bit_length() >> 1, least), most)
    if limit < usual[first]:
        return _Batching()
    return _Batching(limit, f"the model takes batches above {limit}; a range for {space.labels[first]} sets the limit")


def _may_be_batched(tensor: Tensor) -> bool:
    declared = tensor.declared_shape
    is_declared_so = declared is None or (len(declared) == len(tensor.shape) and declared[:1] == (None,))
    return bool(tensor.shape) and tensor.default_shape is None and is_declared_so and _dtype(tensor) is not None


def _is_first(outline: Outline, sizer: Sizer, size: Term, first: str) -> bool:
    if size.op == "symbol" and sizer.leader.get(size.value) == sizer.leader[first]:
        return True
    return all(name in sizer.leader for name in symbols_of(size)) and outline.follows(eq(size, symbol(first)))
