"""What targets without arithmetic can state of a contract: each axis's range and step, and which axes move together."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from ...solver import Point, Solver, Term, eq, ne, symbol
from ...solver.terms.groups import groups
from ...solver.terms.term import symbols_of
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
            solver = _solver([*within(part.within(box)), *(each.term for each in part.conditions)], self.z3)
            survey = _Survey(part, part.within(box), solver, self.reference)
            axes |= {name: survey.axis(name) for name in part.names if self.space.slots[name].kind == "size"}
        return {name: axes[name] for name, slot in self.space.slots.items() if slot.kind == "size"}

    def lost(self, kept: Iterable[Term]) -> list[str]:
        """The rules and ranges that are not proved to follow from what a target states."""
        prover = _Prover(self, kept)
        rules = [term for rule in self.space.rules for term in conjuncts(rule.term, keep_ranges=True)]
        rules += within(self.scope.limits)
        return list(dict.fromkeys(self.space.text(term) for term in rules if not prover.proves(term)))

    def follows(self, claim: Term) -> bool:
        """From the contract and the ranges."""
        return self._prover.proves(claim)

    @cached_property
    def _prover(self) -> "_Prover":
        return _Prover(self, [*within(self.scope.limits), *self.scope.problem.terms])


def _solver(terms: Iterable[Term], z3: bool) -> Solver:
    solver = Solver(z3=z3)
    for term in terms:
        solver.assume(term)
    return solver


class _Prover:
    """A claim is tried against only the facts that bear on it, or a model of many inputs would take minutes."""

    def __init__(self, outline: Outline, facts: Iterable[Term]) -> None:
        self._outline = outline
        self._groups = groups([*within(outline.space.domains), *facts], symbols_of)
        self._group_of = {name: number for number, group in enumerate(self._groups) for name in symbols_of(*group)}
        self._solvers: dict[tuple[int, ...], Solver] = {}

    def proves(self, claim: Term) -> bool:
        outline = self._outline
        if holds_throughout(claim, outline.space.domains):
            return True
        key = tuple(sorted({self._group_of[name] for name in symbols_of(claim)}))
        if key not in self._solvers:
            self._solvers[key] = _solver((fact for number in key for fact in self._groups[number]), outline.z3)
        simplest = self._solvers[key].simplify(fails(claim))
        if simplest.op == "const":
            return not simplest.value
        return self._solvers[key].find(fails(claim), near=outline.reference).status == "none"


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
