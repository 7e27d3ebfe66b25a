"""Shape rules for PyTorch functions whose fake kernels fix a size, unroll a loop, or make many needless tests.

Each runs in place of its function, unless it returns NotImplemented. Empty tensors are left to the real kernel.
"""

import dis
import math
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch._refs import _broadcast_shapes
from torch.nn import functional

from .attention import ATTENTION
from .nodes import hint_of, is_same
from .path import user_frame
from .views import flatten, has_no_elements, require, reshape

_SYMBOLIC = (torch.SymInt, torch.SymFloat)


def _like(x: Any, shape: Any) -> Any:
    return torch.empty(list(shape), dtype=x.dtype, device=x.device, memory_format=suggest_memory_format(x))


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


def _matmul(input: Any, other: Any, **options: Any) -> Any:
    if options or min(input.dim(), other.dim()) < 2 or input.dtype != other.dtype:
        return NotImplemented
    require(input.shape[-1] == other.shape[-2], "the inner sizes of the product differ")
    batch = _broadcast_shapes(input.shape[:-2], other.shape[:-2]) or ()
    return input.new_empty([*batch, input.shape[-2], other.shape[-1]])


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    if input.dim() < 2 or weight.dim() != 2 or (bias is not None and not is_same(bias.numel(), weight.shape[0])):
        return NotImplemented
    return _matmul(input, weight.t())


def _require_channels(x: Any, *parameters: Any) -> None:
    require(all(each is None or each.numel() == x.shape[1] for each in parameters), "wrong number of channels")


def _batch_norm(x: Any, mean: Any, variance: Any, *, weight: Any, bias: Any, training: bool, **_: Any) -> Any:
    require(not training or math.prod([x.shape[0], *x.shape[2:]]) != 1, "training needs several values per channel")
    if not has_no_elements(x):
        _require_channels(x, mean, variance, weight, bias)
    return _like(x, x.shape)


def _group_norm(x: Any, groups: int, *, weight: Any, bias: Any, **_: Any) -> Any:
    _require_channels(x, weight, bias)
    require(x.shape[1] % groups == 0, "the groups do not divide the channels")
    require(math.prod([x.shape[0], x.shape[1] // groups, *x.shape[2:]]) != 1, "a group needs several values")
    return _like(x, x.shape)


def _instance_norm(x: Any, *, running_mean: Any, weight: Any, bias: Any, use_input_stats: bool, **_: Any) -> Any:
    if has_no_elements(x) or running_mean is not None:
        return NotImplemented
    _require_channels(x, weight, bias)
    require(use_input_stats and math.prod(x.shape[2:]) != 1, "an instance needs several values")
    return x.new_empty(x.shape)


def _interpolate(x: Any, *, size: Any, scale_factor: Any, **_: Any) -> Any:
    given = scale_factor if size is None else size
    given = list(given) if isinstance(given, list | tuple) else [given] * (x.dim() - 2)
    if len(given) != x.dim() - 2 or not all(isinstance(each, (int, float, *_SYMBOLIC)) for each in given):
        return NotImplemented
    if size is None:
        given = [_scaled(length, scale) for length, scale in zip(x.shape[2:], given, strict=True)]
    return _like(x, [*x.shape[:2], *given])


def _scaled(length: Any, scale: Any) -> Any:
    if not isinstance(scale, _SYMBOLIC):
        top, bottom = float(scale).as_integer_ratio()
        if top < 1 << 10:  # the product is exact for any tensor that fits in memory
            return length * top // bottom
    return torch.sym_int(length * scale)


def _max_pool1d(x: Any, kernel_size: Any, *rest: Any, **settings: Any) -> Any:
    if rest or settings.get("return_indices"):
        return NotImplemented
    for name, across in (("stride", 1), ("padding", 0), ("dilation", 1)):
        if settings.get(name):
            settings[name] = [across, *_listed(settings[name])]
    return functional.max_pool2d(x.unsqueeze(-2), [1, *_listed(kernel_size)], **settings).squeeze(-2)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _grid_sample(x: Any, grid: Any, **_: Any) -> Any:
    require(grid.shape[0] == x.shape[0] and grid.shape[-1] == x.dim() - 2, "the grid does not fit the input")
    return x.new_empty([*x.shape[:2], *grid.shape[1:-1]])


def _pixel_unshuffle(input: Any, downscale_factor: int) -> Any:
    (*batch, channels, height, width), side = input.shape, downscale_factor
    require(height % side == 0 and width % side == 0, "the factor does not divide the sizes")
    if has_no_elements(input):
        return input.clone()
    return _like(input, [*batch, channels * side * side, height // side, width // side])


def _linspace(start: Any, end: Any, steps: Any, **options: Any) -> Any:
    if not isinstance(steps, torch.SymInt):
        return NotImplemented
    return torch.empty([steps], dtype=options.get("dtype"), device=options.get("device"))


def _tensor(data: Any, *rest: Any, **options: Any) -> Any:
    values = _listed(data)
    kinds = {type(value) for value in values}
    if rest or torch.SymInt not in kinds or not kinds <= {int, torch.SymInt}:
        return NotImplemented
    options["dtype"] = options.get("dtype") or torch.int64
    parts = [torch.full((), value, **options) for value in values]
    return torch.stack(parts) if isinstance(data, list | tuple) else parts[0]


def _one_hot(input: Any, num_classes: Any = -1) -> Any:
    """As a look-up, so that the classes are checked as indices are."""
    if num_classes < 0:
        return NotImplemented
    return functional.embedding(input, input.new_zeros([num_classes, num_classes]))


def _require_unpacked(count: Any) -> None:
    """In `q, k, v = x.unbind()` all counts but one fail alike, and need not be tried one by one."""
    frame = user_frame()
    if frame is None or not isinstance(count, torch.SymInt) or hint_of(count) is None:
        return
    steps = list(dis.get_instructions(frame.f_code))
    at = max(number for number, step in enumerate(steps) if step.offset <= frame.f_lasti)
    at += steps[at].opname == "PRECALL"
    at += steps[at].opname.startswith("CALL") and steps[at + 1].opname == "UNPACK_SEQUENCE" and _calls_us(steps[:at])
    if steps[at].opname == "UNPACK_SEQUENCE":
        require(count == steps[at].argval, "wrong number of values to unpack")


def _calls_us(before: list[dis.Instruction]) -> bool:
    """Whether the statement names the function itself, which might otherwise be called by one of PyTorch's."""
    return any(step.argval in ("unbind", "split") for step in before[-16:])


def _unbind(input: Any, dim: Any = 0) -> Any:
    _require_unpacked(input.shape[dim])
    return NotImplemented


def _split(x: Any, size: Any, dim: Any = 0) -> Any:
    if isinstance(size, int) and size > 0:
        _require_unpacked(torch.sym_max((x.shape[dim] + size - 1) // size, 1))
    return NotImplemented


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **ATTENTION,
    **dict.fromkeys((torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu), _recurrent),
    **dict.fromkeys((torch.reshape, torch.Tensor.reshape), reshape),
    **dict.fromkeys((torch.flatten, torch.Tensor.flatten), flatten),
    **dict.fromkeys((torch.unbind, torch.Tensor.unbind), _unbind),
    **dict.fromkeys((torch.split, torch.Tensor.split), _split),
    **dict.fromkeys((torch.tensor, torch.as_tensor), _tensor),
    **dict.fromkeys((torch.matmul, torch.Tensor.matmul, torch.Tensor.__matmul__), _matmul),
    functional.linear: _linear,
    functional.batch_norm: _batch_norm,
    functional.group_norm: _group_norm,
    functional.instance_norm: _instance_norm,
    functional.interpolate: _interpolate,
    functional.max_pool1d: _max_pool1d,
    functional.grid_sample: _grid_sample,
    functional.one_hot: _one_hot,
    torch.pixel_unshuffle: _pixel_unshuffle,
    torch.linspace: _linspace,
}
