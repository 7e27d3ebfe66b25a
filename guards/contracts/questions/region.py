"""The part of a contract's valid set that a question is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from ....solver import Point, Term, eq, symbol
from ...errors import InputError
from ..boxes.intervals import Box
from ..boxes.parts import Budget, OutOfBudgetError, Part
from ..boxes.problem import Found, Problem
from ..contract import Contract
from ..space import Space
from .finder import QUICK_BUDGET, Finder, listed, within

_MODEST_SIZE = 8192
_MODEST_COUNT = 64


@dataclass(frozen=True)
class Region:
    """Axes are written `x:2`, `x.shape[2]` or as their symbol, and `x:2,3` is two."""

    ranges: Mapping[str, tuple[int | None, int | None]] = field(default_factory=dict)  # inclusive; None is open
    where: Iterable[str] = ()  # conditions, such as `x.shape[2] <= x.shape[3]`
    aspect: str | None = None  # width to height, such as "16:9"
    tolerance: float = 0.0  # of the aspect ratio, as a fraction of it
    aspect_axes: str | None = None  # height and width; by default the last two that vary in the first such input


class Scope:
    """A region of a contract, ready to be searched."""

    def __init__(self, contract: Contract, region: Region | None, extra: Iterable[Term] = ()) -> None:
        region = region or Region()
        self.space = space = contract.space
        self.limits: Box = {}
        self.closed: set[str] = set()  # the axes whose range has an upper end
        for text, (low, high) in region.ranges.items():
            if low is not None and high is not None and low > high:
                raise InputError(f"the range of {text:.80} is empty: {low} is above {high}")
            for axis in space.references.axes(text):
                least, most = self.limits.get(axis.value) or space.domains[axis.value]
                self.limits[axis.value] = (
                    max(least, least if low is None else low),
                    min(most, most if high is None else high),
                )
                self.closed.update([] if high is None else [axis.value])
        self.conditions = [space.references.expression(text) for text in listed(region.where)]
        self.conditions += [*_aspect_conditions(contract, region), *extra]
        self.problem = Problem.of(space, self.conditions) if self.conditions else contract.checker.problem

    def reference(self, z3: bool) -> Found:
        """A valid point in the region, as like the contract's example as can be."""
        found = self.problem.nearest(self.space.example, Budget(QUICK_BUDGET), self.limits)
        return self.finder(z3).find() if found.status == "unknown" and not self.problem.is_contradictory else found

    def finder(self, z3: bool) -> Finder:
        return Finder(self.space, [*self.problem.terms, *within(self.limits)], z3)

    def box(self) -> Box:
        """Only for a region that has a valid point."""
        box = self.problem.box(self.limits)
        assert box is not None
        return box

    def modest_box(self, reference: Point) -> Box:
        """The box with an end for each open axis and no empty one: sizes that a model can be run on."""
        box = self.box()
        for part in self.problem.parts:
            for name in part.free:
                low, high = part.within(box)[name]
                reach = max(4 * abs(reference[name]), _MODEST_COUNT)
                if name not in self.closed:
                    high = _modest_end(part, name, reference[name], high, reach)
                if low < -_MODEST_SIZE:
                    low = max(low, -reach)
                elif low == 0 and reference[name] > 0 and self.space.slots[name].kind == "size":
                    low = 1
                box[name] = low, high
        return box


def _modest_end(part: Part, name: str, start: int, high: int, reach: int) -> int:
    """The axis's own end if that is small; or else past `reach`, and past several of its valid sizes."""
    budget, value = Budget(QUICK_BUDGET), start
    try:
        last = part.allowed(name, high, start, budget)
        if last is not None and last <= _MODEST_SIZE:
            return last
        for _ in range(_MODEST_COUNT - 1):
            following = part.allowed(name, value + 1, high, budget) if value < high else None
            if following is None or following > _MODEST_SIZE:
                break
            value = following
    except OutOfBudgetError:
        pass
    return min(high, max(value, reach))


def _aspect_conditions(contract: Contract, region: Region) -> list[Term]:
    if region.aspect is None:
        return []
    try:
        parts = [float(part) for part in region.aspect.lower().replace("x", ":").replace("/", ":").split(":", 1)]
        wide, high, tolerance = (Fraction(repr(number)) for number in (*[*parts, 1.0][:2], float(region.tolerance)))
        if wide <= 0 or high <= 0 or tolerance < 0:
            raise ValueError
    except ValueError:
        raise InputError("write an aspect ratio as 16:9 or 1.5, and its tolerance as a fraction such as 0.02") from None
    height, width = _aspect_axes(contract.space, contract.checker.problem, region.aspect_axes)
    least, most = wide / high * (1 - tolerance), wide / high * (1 + tolerance)
    if least == most:
        return [height >= 1, eq(width * least.denominator, height * least.numerator)]
    narrowest, widest = (
        width * least.denominator >= height * least.numerator,
        width * most.denominator <= height * most.numerator,
    )
    return [height >= 1, narrowest, widest]


def _aspect_axes(space: Space, problem: Problem, text: str | None) -> list[Term]:
    if text is not None:
        axes = space.references.axes(text)
        if len(axes) != 2:
            raise InputError("an aspect ratio needs two axes, height and then width, such as x:2,3")
        return axes
    for name in space.inputs:
        varying = [symbol(variable) for variable in space.shape(name) if variable not in problem.pinned]
        if len(varying) >= 2:
            return varying[-2:]
    if len(space.integers) == 2:
        return [symbol(variable) for variable in space.integers.values()]
    raise InputError("no input has two axes that vary, so there is no aspect ratio")
