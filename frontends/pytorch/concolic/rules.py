"""Where PyTorch's fake kernels differ from the real ones: checks that they lack, and needless tests that they make."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from .views import flatten, require, reshape, view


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
            require(sizes[-1] > 0 or (x.shape[0] == 0 and sizes[-1] == 0), "the output is empty")
        else:
            require(size + 2 * pad >= reach, "the kernel is larger than the padded input")
            sizes.append((size + 2 * pad - reach) // stride + 1)
    layouts = [each for each in map(suggest_memory_format, (x, weight)) if each != torch.contiguous_format]
    return torch.empty([x.shape[0], filters, *sizes], dtype=x.dtype, memory_format=next(iter(layouts), None))


# By ATen operator, on fake tensors. Each runs in place of the fake kernel, which follows if it returns NotImplemented.
OPERATORS: dict[str, Callable[..., Any]] = {"convolution": _convolution, "view": view, "_unsafe_view": view}


def _recurrent(x: Any, state: Any, *rest: Any) -> Any:
    """The modules check the sizes of inputs and states themselves. A packed sequence has no rule."""
    if not isinstance(rest[1], bool):
        return NotImplemented
    *_, bidirectional, batch_first = rest
    states = state if isinstance(state, list | tuple) else [state]
    require(x.shape[1 if batch_first else 0] > 0, "the sequence is empty")
    width = states[0].shape[2] * (2 if bidirectional else 1)
    if batch_first:
        output = x.new_empty((x.shape[1], x.shape[0], width)).transpose(0, 1)
    else:
        output = x.new_empty((x.shape[0], x.shape[1], width))
    return output, *(x.new_empty(each.shape) for each in states)


# Likewise by PyTorch function.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys((torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu), _recurrent),
    **dict.fromkeys((torch.reshape, torch.Tensor.reshape), reshape),
    **dict.fromkeys((torch.flatten, torch.Tensor.flatten), flatten),
}
