"""Which tests chose a tensor's strides. They matter only if a view that merges axes is taken of it."""

from typing import Any, NamedTuple

import torch

from .path import Test, words
from .views import splits_only

_VIEWS = words("view view_as")
_MAKE_DENSE = words("contiguous linear layer_norm embedding softmax zeros ones new_zeros new_ones arange")
_KEEP_DENSE = _VIEWS | words("""reshape flatten unflatten unsqueeze add sub mul div __add__ __radd__ __sub__ __mul__
    __rmul__ __truediv__ gelu relu silu tanh sigmoid dropout clone to float type_as pow sqrt rsqrt neg exp
    hardtanh leaky_relu masked_fill where""")


class Layout(NamedTuple):
    tests: list[Test]
    earlier: list["Layout"]
    is_dense: bool = False  # contiguous on every path
    is_settled: bool = False  # its strides are the same terms on every path


DENSE = Layout([], [], True, True)


class Layouts:
    def __init__(self) -> None:
        self._known: dict[int, tuple[torch.Tensor, Layout]] = {}

    def of(self, tensor: torch.Tensor) -> Layout:
        if id(tensor) not in self._known:
            is_dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_contiguous()
            self.set(tensor, DENSE if is_dense else Layout([], []))
        return self._known[id(tensor)][1]

    def set(self, tensor: torch.Tensor, layout: Layout) -> None:
        self._known[id(tensor)] = tensor, layout

    def follow(self, name: str, is_plain: bool, operands: list[Any], made: list[Any], tests: list[Test]) -> None:
        """A plain call names no memory format. `tests` are all that it made."""
        earlier = [self.of(operand) for operand in operands]
        for layout in earlier:
            if not layout.is_dense:  # a tensor remembers whether it is contiguous, and is not tested again
                layout.tests.extend(tests)
        keeps_dense = name in _KEEP_DENSE and all(layout.is_dense for layout in earlier)
        is_dense = is_plain and (name in _MAKE_DENSE or keeps_dense)
        layout = DENSE if is_dense else Layout(tests.copy(), earlier)
        if name in _VIEWS and not earlier[0].is_dense and not splits_only(operands[0].shape, made[0].shape):
            depend_on(layout)
        is_in_place = name.endswith("_") and not name.endswith("__") and name[:-1] not in _KEEP_DENSE
        for tensor in made:
            stays_dense = any(tensor is operand for operand in operands) and self.of(tensor).is_dense
            if is_in_place or not stays_dense:
                self.set(tensor, layout)


def depend_on(layout: Layout) -> None:
    pending, seen = [layout], set()
    while pending:
        if id(layout := pending.pop()) not in seen:
            seen.add(id(layout))
            pending += layout.earlier
            for test in layout.tests:
                test.matters = True
