"""Shape rules for ATen operators whose fake kernels lack a check, or make many needless tests."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from .path import TracingLimit
from .views import require, view


def _each(values: Sequence[Any], count: int) -> Sequence[Any]:
    return list(values) * count if len(values) == 1 else values


def _convolution(x: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    *per_axis, transposed, extra, groups = settings
    channels, filters = weight.shape[1] * groups, weight.shape[0]
    if transposed:
        channels, filters = filters, channels
    require(x.dim() == weight.dim() and x.dtype == weight.dtype, "the input has the wrong rank or dtype")
    require(x.shape[1] == channels, "the input has the wrong number of channels")
    require(weight.shape[0] % groups == 0, "the groups do not divide the weight")
    require(bias is None or bias.shape[0] == filters, "the bias has the wrong size")
    sizes = []
    axes = zip(x.shape[2:], weight.shape[2:], *(_each(each, x.dim() - 2) for each in (*per_axis, extra)), strict=True)
    for size, kernel, stride, pad, spread, more in axes:
        reach = spread * (kernel - 1) + 1
        if transposed:
            sizes.append((size - 1) * stride - 2 * pad + reach + more)
            require(sizes[-1] >= 0, "the padding is larger than the output")
        else:
            require(size + 2 * pad >= reach, "the kernel is larger than the padded input")
            sizes.append((size + 2 * pad - reach) // stride + 1)
    layouts = [each for each in map(suggest_memory_format, (x, weight)) if each != torch.contiguous_format]
    shape = [x.shape[0], filters, *sizes]
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=next(iter(layouts), None))


def _flash_attention(query: Any, key: Any, value: Any, *_: Any, attn_mask: Any = None, **__: Any) -> Any:
    """The real kernel takes the length from the values, and never compares it with the keys'."""
    if attn_mask is not None:
        require(attn_mask.shape[-1] == value.shape[2] or attn_mask.shape[-1] == 1, "the mask has the wrong length")
    if value.shape[2] > key.shape[2]:
        raise TracingLimit("attention has more values than keys, and PyTorch would read past the keys' end")
    return NotImplemented


def _softmax(x: Any, axis: int, *_: Any) -> Any:
    require(-max(x.dim(), 1) <= axis < max(x.dim(), 1), "there is no such axis")
    return NotImplemented


def _grouped_product(rows: Any, weights: Any, offs: Any = None, bias: Any = None, dtype: Any = None) -> Any:
    """The fake kernel takes bfloat16 alone."""
    if (rows.dim(), weights.dim()) != (2, 3) or offs is None or bias is not None or rows.device.type != "cpu":
        return NotImplemented
    require(rows.shape[1] == weights.shape[1] and offs.shape[0] == weights.shape[0], "the groups do not fit")
    return rows.new_empty((rows.shape[0], weights.shape[2]), dtype=dtype)


# By ATen operator, on fake tensors. Each runs in place of the fake kernel, which follows if it returns NotImplemented.
OPERATORS: dict[str, Callable[..., Any]] = {
    "convolution": _convolution,
    "_softmax": _softmax,
    "_log_softmax": _softmax,
    "_grouped_mm": _grouped_product,
    "view": view,
    "_unsafe_view": view,
    "_scaled_dot_product_flash_attention_for_cpu": _flash_attention,
}
