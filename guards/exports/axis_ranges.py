"""What targets without arithmetic can state of a contract: each axis's range and step, and which axes move together."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from ...solver import Point, Solver, Term, eq, ne, symbol
from ..conditions import fails
from ..contracts import Contract, Region
from ..contracts.boxes.closest_point import Closest
from ..contracts.boxes.intervals import holds_throughout
from ..contracts.boxes.parts import Budget, OutOfBudgetError, Part
from ..contracts.questions.finder import QUICK_BUDGET, within
from ..contracts.questions.region import Scope
from ..contracts.space import conjuncts
from ..errors import InputError

_NO_REAL_LIMIT = 2**40


class Root(NamedTuple):
    """A number that axes are multiples of. `variable` is the first of them."""

    variable: str
    low: int
    high: int | None


class Axis(NamedTuple):
    """It is `step * root + offset` in every valid request; or, without a root, always `offset`."""

    root: Root | None
    step: int
    offset: int


class Outline:
    """Everything in it is proved of every valid request within the ranges."""

    def __init__(self, contract: Contract, ranges: Mapping[str, tuple[int | None, int | None]], z3: bool) -> None:
        self.contract, self.space, self.ranges, self.z3 = contract, contract.space, ranges, z3
        self.scope = Scope(contract, Region(ranges))
        status, reference = self.scope.reference(z3)
        if reference is None:
            reason = "there is no valid request" if status == "none" else "no valid request was found"
            raise InputError(f"{reason}{' within the ranges' if ranges else ''}, so there is nothing to export")
        self.reference = reference

    @cached_property
    def axes(self) -> dict[str, Axis]:
        """By variable, for the sizes of tensors."""
        axes = {name: Axis(None, 0, value) for name, value in self.scope.problem.pinned.items()}
        box = self.scope.box()
        for part in self.scope.problem.parts:
            solver = self._solver([*within(part.within(box)), *(condition.term for condition in part.conditions)])
            survey = _Survey(part, part.within(box), solver, self.reference)
            axes |= {name: survey.axis(name) for name in part.names if self.space.slots[name].kind == "size"}
        return {name: axes[name] for name, slot in self.space.slots.items() if slot.kind == "size"}

    def lost(self, kept: Iterable[Term]) -> list[str]:
        """The rules and ranges that are not proved to follow from what a target states."""
        solver = self._solver([*within(self.space.domains), *kept])
        rules = [term for rule in self.space.rules for term in conjuncts(rule.term, keep_ranges=True)]
        rules += within(self.scope.limits)
        return list(dict.fromkeys(self.space.text(term) for term in rules if not self.follows(term, solver)))

    def follows(self, claim: Term, solver: Solver | None = None) -> bool:
        """From a solver's assumptions, or else from the contract."""
        if holds_throughout(claim, self.space.domains):
            return True
        solver = solver or self._whole_solver
        simplest = solver.simplify(fails(claim))
        if simplest.op == "const":
            return not simplest.value
        return solver.find(fails(claim), near=self.reference).status == "none"

    @cached_property
    def _whole_solver(self) -> Solver:
        return self._solver([*within(self.scope.box()), *self.scope.problem.terms])

    def _solver(self, terms: Iterable[Term]) -> Solver:
        solver = Solver(z3=self.z3)
        for term in terms:
            solver.assume(term)
        return solver


def stated(axes: Mapping[str, Axis]) -> list[Term]:
    """What these axes say, as conditions."""
    terms = []
    for name, (root, step, offset) in axes.items():
        if root is None:
            terms.append(eq(symbol(name), offset))
        elif root.variable == name:
            terms += [symbol(name) >= step * root.low + offset, eq(symbol(name) % step, offset)]
            terms += [] if root.high is None else [symbol(name) <= step * root.high + offset]
        else:
            terms.append(eq(symbol(name), step * (symbol(root.variable) // axes[root.variable].step) + offset))
    return terms


class _Survey:
    """Guesses from the valid points seen so far, and asks the solver for a proof or for another point."""

    def __init__(self, part: Part, box: dict[str, tuple[int, int]], solver: Solver, reference: Point) -> None:
        self._part, self._box, self._solver = part, box, solver
        self._points = [{name: reference[name] for name in part.names}]
        self._roots: list[Axis] = []

    def axis(self, name: str) -> Axis:
        for first in self._roots:
            if (multiple := self._as_multiple(name, first)) is not None:
                return multiple
        step, value = self._step(name), self._points[0][name]
        if step == 0:
            return Axis(None, 0, value)
        offset, (low, high) = value % step, self._ends(name)
        least, most = -((offset - low) // step), (high - offset) // step
        if least == most:
            return Axis(None, 0, value)
        self._roots.append(Axis(Root(name, least, None if high > _NO_REAL_LIMIT else most), step, offset))
        return self._roots[-1]

    def _step(self, name: str) -> int:
        value = self._points[0][name]
        while (step := math.gcd(*(point[name] - value for point in self._points))) != 1:
            status = self._look_for(ne(symbol(name) % step, value % step) if step else ne(symbol(name), value))
            if status != "found":
                return step if status == "none" else 1
        return 1

    def _as_multiple(self, name: str, first: Axis) -> Axis | None:
        assert first.root is not None
        other = first.root.variable
        pairs = {(point[other] // first.step, point[name]) for point in self._points}
        (k0, v0), (k1, v1) = min(pairs), max(pairs)
        step = (v1 - v0) // (k1 - k0) if k1 > k0 else 0
        offset = v0 - step * k0
        if step < 1 or any(step * k + offset != value for k, value in pairs):
            return None
        differs = ne(symbol(name), step * (symbol(other) // first.step) + offset)
        return Axis(first.root, step, offset) if self._look_for(differs) == "none" else None

    def _look_for(self, condition: Term) -> str:
        search = self._solver.find(condition, near=self._points[0])
        self._points += [] if search.point is None else [search.point]
        return search.status

    def _ends(self, name: str) -> list[int]:
        ends = []
        for end, proved in zip(self._box[name], self._solver.bounds(symbol(name)), strict=True):
            end = end if proved is None else proved
            try:
                budget = Budget(QUICK_BUDGET // 4 + 20 * self._part.size)
                point = Closest(self._points[0] | {name: end}, self._box, budget, name.__eq__).point(self._part)
            except OutOfBudgetError:
                point = None
            ends.append(end if point is None else point[name])
        return ends
