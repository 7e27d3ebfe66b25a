"""Tensors that never fall as another one rises, as T5's logarithmic buckets do with the distance.

Where that other one is at least some number, the same steps taken from that number give their least value.
"""

import math
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .path import words

_ALONE = words("_to_copy log log2 log1p sqrt floor ceil round trunc")
_WITH_A_NUMBER = words("add sub minimum maximum clamp clamp_min clamp_max")
_WITH_A_FACTOR = words("mul div floor_divide")
_BY_NUMBER = {"minimum": torch.clamp_max, "maximum": torch.clamp_min}


class _Step(NamedTuple):
    result: torch.Tensor
    operand: torch.Tensor
    func: Any
    numbers: list[Any]
    options: dict[str, Any]


class Rising:
    def __init__(self) -> None:
        self._steps: dict[int, _Step] = {}

    def clear(self) -> None:
        self._steps.clear()

    def follow(self, func: Any, operand: Any, numbers: list[Any], options: dict[str, Any], result: Any) -> None:
        """`numbers` are the other arguments. One that is filled with a constant is given as that."""
        name = func.overloadpacket.__name__
        if name in _ALONE or (name in _WITH_A_NUMBER and not options) or (name in _WITH_A_FACTOR and numbers[0] > 0):
            func = _BY_NUMBER.get(name, func)
            self._steps[id(result)] = _Step(result, operand, func, numbers, options)

    def least(self, tensor: torch.Tensor, base: torch.Tensor, floor: int) -> int | None:
        """Of the tensor's elements, where those of the base are at least the floor."""
        steps = []
        while tensor is not base:
            if id(tensor) not in self._steps:
                return None
            steps.append(self._steps[id(tensor)])
            tensor = steps[-1].operand
        with torch._C.DisableTorchFunction(), _disable_current_modes():
            value = torch.tensor([floor], dtype=base.dtype)
            for step in reversed(steps):
                value = step.func(value, *step.numbers, **step.options)
                if value.element_size() < 4 or not math.isfinite(value.item()):
                    return None
            return math.floor(value.item())
