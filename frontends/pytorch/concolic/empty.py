"""Real kernels treat empty tensors in ways that fake ones do not copy. They cost nothing, so the real one is asked."""

import math
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

from .nodes import hint_of
from .path import TracingLimit

MAX_ELEMENTS = 1 << 26  # in any one tensor of a real run


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _hinted_shapes(tree: Any) -> list[list[int | None]]:
    return [[hint_of(size) for size in tensor.shape] for tensor in tensors_in(tree)]


def compare_with_real(func: Any, args: Any, kwargs: Any, result: Any) -> None:
    """Raises what the function raises on zeros, in the sizes that the tensors have at the run's point."""
    with _disable_current_modes(), no_python_dispatcher():
        args, kwargs = tree_map(_real, (args, kwargs))
        real = func(*args, **kwargs)
    for shape, fake in zip(_hinted_shapes(real), _hinted_shapes(result), strict=False):
        if shape != fake and None not in fake:
            raise TracingLimit(f"the fake kernel of {func.__name__} is wrong for empty tensors")


def _real(value: Any) -> Any:
    if isinstance(value, slice):
        return slice(*map(_real, (value.start, value.stop, value.step)))
    if not isinstance(value, FakeTensor):
        return value.clone() if isinstance(value, torch.Tensor) else hint_of(value)
    shape = [hint_of(size) for size in value.shape]
    if None in shape or math.prod(shape) > MAX_ELEMENTS:
        raise TracingLimit("an empty tensor meets one that cannot be made for real")
    return torch.zeros(shape, dtype=value.dtype, device=value.device)
