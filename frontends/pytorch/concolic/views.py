"""Views and reshapes whose sizes are the very terms that were asked for. PyTorch's own split them into quotients."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import make_contiguous_strides_for

from .nodes import hint_of, is_same, known_quotient

_MISFIT = "the shape does not fit the number of elements"


def require(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def has_no_elements(x: torch.Tensor) -> bool:
    return any(size == 0 for size in x.shape)


def _inferred(shape: Sequence[Any], x: torch.Tensor) -> list[Any]:
    shape, count = list(shape), math.prod(x.shape)
    open_axes = [axis for axis, size in enumerate(shape) if size < 0]
    require(len(open_axes) <= 1 and all(shape[axis] == -1 for axis in open_axes), "a size is negative")
    for axis in open_axes:
        rest = math.prod(shape[:axis] + shape[axis + 1 :])
        require(rest != 0, "the size -1 is ambiguous")
        if (size := known_quotient(count, rest)) is None:
            require(count % rest == 0, _MISFIT)
        shape[axis] = count // rest if size is None else size
    if not open_axes:
        # Axis by axis where that says the same: `h % 4 == 0` and `w % 4 == 0` are plainer than one equation.
        pairs = _parts_of_axes(x.shape, shape) or [(count, math.prod(shape))]
        require(all(old == new for old, new in pairs) or count == 0 == math.prod(shape), _MISFIT)
    return shape


def _is_just_below(part: Any, whole: Any) -> bool:
    if not isinstance(part, torch.SymInt) or not isinstance(whole, torch.SymInt):
        return is_same(part, whole)
    return whole.node.environment.path.terms.is_just_below(part.node.term, whole.node.term)


def _parts_of_axes(old: Sequence[Any], new: Sequence[Any]) -> list[Any] | None:
    """Each old size, with the product of the next few new ones that is at most a little below it."""
    parts, pairs = iter(new), []
    for size in old:
        product = 1
        while not _is_just_below(product, size):
            if (part := next(parts, None)) is None:
                return None
            product = product * part
        pairs.append((size, product))
    return pairs if all(is_same(part, 1) for part in parts) else None


def splits_only(old: Sequence[Any], new: Sequence[Any]) -> bool:
    """Whether each old axis becomes some new ones, which any strides allow."""
    return _parts_of_axes(old, new) is not None


def dense_strides(shape: Sequence[Any], order: Sequence[int]) -> list[Any]:
    """`order` lists axes from the outermost in memory. Those that it leaves out are of size 1."""
    strides: list[Any] = [None] * len(shape)
    step = 1
    for axis in reversed(order):
        strides[axis], step = step, step * torch.sym_max(shape[axis], 1)
    for axis in reversed(range(len(shape))):
        if strides[axis] is None:
            strides[axis] = strides[axis + 1] * shape[axis + 1] if axis + 1 < len(shape) else 1
    return strides


def strides_of_view(x: torch.Tensor, shape: list[Any]) -> Sequence[Any] | None:
    """Each run of axes that is dense in memory must become a run of new axes."""
    if x.is_contiguous():
        return make_contiguous_strides_for(shape, row_major=True)
    strides, axis = [1] * len(shape), len(shape) - 1
    old = [(size, stride) for size, stride in zip(x.shape, x.stride(), strict=True) if size != 1]
    while old:
        count, step = old.pop()
        while old and old[-1][1] == count * step:
            count = count * old.pop()[0]
        taken = 1
        while axis >= 0 and taken < count:
            strides[axis] = taken * step
            taken, axis = taken * shape[axis], axis - 1
        if taken != count:
            return None
    return strides


def _is_followed(x: torch.Tensor, shape: Any) -> bool:
    return isinstance(shape, list | tuple) and all(hint_of(size) is not None for size in (*x.shape, *shape))


def view(x: torch.Tensor, shape: Any) -> Any:
    if not _is_followed(x, shape):
        return NotImplemented
    shape = _inferred(shape, x)
    strides = strides_of_view(x, shape)
    if strides is None:
        raise RuntimeError("the view is not compatible with the tensor's sizes and strides")
    return x.as_strided(shape, strides)


def reshape(input: torch.Tensor, *sizes: Any, shape: Any = None) -> Any:
    shape = shape or (sizes[0] if len(sizes) == 1 and isinstance(sizes[0], list | tuple) else sizes)
    if not _is_followed(input, shape):
        return NotImplemented
    shape = _inferred(shape, input)
    if strides_of_view(input, shape) is None:
        input = input.clone(memory_format=torch.contiguous_format)
    return input.view(shape)


def flatten(input: torch.Tensor, start_dim: Any = 0, end_dim: Any = -1) -> Any:
    sizes, rank = input.shape, input.dim()
    if not (-rank <= start_dim < rank and -rank <= end_dim < rank and start_dim % rank < end_dim % rank):
        return NotImplemented
    start, stop = start_dim % rank, end_dim % rank + 1
    return reshape(input, [*sizes[:start], math.prod(sizes[start:stop]), *sizes[stop:]])
