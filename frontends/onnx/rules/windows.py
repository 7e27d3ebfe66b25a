"""The attributes that convolutions and pooling share."""

from typing import NamedTuple

from ....solver import Term, const
from ..node import Node
from ..symbolic.arithmetic import Shape


class Window(NamedTuple):
    """How a kernel moves along one axis."""

    kernel: Term
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> Term:
        return (self.kernel - 1) * self.dilation + 1


def pads_to_same(node: Node) -> bool:
    return node.attribute("auto_pad", str, "NOTSET").startswith("SAME")


def windows(node: Node, kernel: Shape | list[int]) -> list[Window]:
    rank = len(kernel)
    strides, dilations = (node.attribute(name, list, None) or [1] * rank for name in ("strides", "dilations"))
    explicit = node.attribute("auto_pad", str, "NOTSET") in ("NOTSET", "")
    pads = (explicit and node.attribute("pads", list, None)) or [0] * (2 * rank)
    node.expect(len(strides) == len(dilations) == rank and len(pads) == 2 * rank, "its attributes do not fit its rank")
    node.expect(
        all(step >= 1 for step in strides + dilations) and min(pads, default=0) >= 0, "an attribute is too small"
    )
    sizes = [size if isinstance(size, Term) else const(size) for size in kernel]
    return [Window(*each) for each in zip(sizes, strides, dilations, pads[:rank], pads[rank:], strict=True)]
