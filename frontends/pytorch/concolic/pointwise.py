"""Pointwise operators whose operands agree on every path. Their fake kernels would ask of each size whether it is 1."""

from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm
from torch.utils._python_dispatch import _disable_current_modes

from .nodes import hint_of, is_same
from .views import dense_strides

_ALSO_POINTWISE = frozenset({"masked_fill", "hardtanh", "hardswish", "hardsigmoid", "gelu", "floor_divide"})


def pointwise(func: Any, args: Any, kwargs: Any) -> Any:
    """The result, or NotImplemented if the fake kernel is needed."""
    name, values = func.overloadpacket.__name__, [*args, *kwargs.values()]
    tensors = [each for each in values if isinstance(each, torch.Tensor)]
    is_plain = (torch.Tag.pointwise in func.tags or name in _ALSO_POINTWISE) and name != "clone"
    if not is_plain or func._schema.is_mutable or len(func._schema.returns) != 1 or not tensors:
        return NotImplemented
    shape = _common_shape(tensors)
    if shape is None or any(isinstance(each, torch.SymInt | torch.SymFloat | torch.SymBool) for each in values):
        return NotImplemented
    order = range(len(shape))
    if not all(map(_is_row_major, tensors)):
        if name == "masked_fill" or any(size == 0 for size in shape):
            return NotImplemented
        order = _order_of_result([each for each in tensors if each.dim()], shape)
    with _disable_current_modes(), no_python_dispatcher():
        sample = func(*map(_one_element, args), **{key: _one_element(each) for key, each in kwargs.items()})
    return torch.empty_strided(shape, dense_strides(shape, order), dtype=sample.dtype, device=sample.device)


def _one_element(value: Any) -> Any:
    is_tensor = isinstance(value, torch.Tensor)
    return torch.ones([1] * value.dim(), dtype=value.dtype, device=value.device) if is_tensor else value


def _common_shape(tensors: list[torch.Tensor]) -> list[Any] | None:
    shape: list[Any] = [1] * max(each.dim() for each in tensors)
    for tensor in tensors:
        for axis, size in enumerate(tensor.shape, len(shape) - tensor.dim()):
            if hint_of(size) is None:
                return None
            if is_same(shape[axis], 1):
                shape[axis] = size
            elif not is_same(size, 1) and not is_same(size, shape[axis]):
                return None
    return shape


def _is_row_major(tensor: torch.Tensor) -> bool:
    step = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride()), strict=True):
        if not is_same(size, 1) and not is_same(stride, step):
            return False
        step = step * torch.sym_max(size, 1)
    return True


def _order_of_result(tensors: list[torch.Tensor], shape: list[Any]) -> Any:
    """From the outermost axis in memory to the innermost."""
    stretched = []
    for tensor in tensors:
        added = len(shape) - tensor.dim()
        axes = zip(tensor.shape, tensor.stride(), shape[added:], strict=True)
        strides = [stride if is_same(size, whole) else 0 for size, stride, whole in axes]
        stretched.append(tensor.as_strided(shape, [0] * added + strides))
    return compute_elementwise_output_logical_to_physical_perm(*stretched, _skip_checks=True)[0]
