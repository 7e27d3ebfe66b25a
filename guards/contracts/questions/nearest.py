"""The valid shapes that are nearest to those of a request."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ....solver import Point, Solver, Term, apply, const, evaluate, symbol
from ...conditions import Status
from ...errors import InputError
from ..boxes.parts import Budget
from ..boxes.problem import Found, Mode
from ..check.request import read_request
from ..contract import Contract
from ..space import Request
from .finder import DEFAULT_BUDGET, Finder, listed, within


class Nearest(NamedTuple):
    status: Status
    nearest: Request | None = None
    change: int | None = None  # the sum of the changes to all sizes

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def nearest(
    contract: Contract,
    inputs: Mapping[str, Any],
    *,
    mode: Mode = "either",
    hold: Iterable[str] = (),
    budget: int = DEFAULT_BUDGET,
    z3: bool = True,
) -> Nearest:
    """The valid shapes with the least total change, and on a tie with the least cropping.

    `hold` names axes that must not change, such as `x:0`. `budget` counts the steps of the search.
    """
    if mode not in ("either", "pad", "crop"):
        raise InputError(f"the mode is either, pad or crop, not {mode!r:.40}")
    space, checker = contract.space, contract.checker
    reading = read_request(space, inputs)
    if not reading.is_complete:
        raise InputError(next(each.message for each in reading.violations if each.hides_sizes))
    held = [axis.value for text in listed(hold) for axis in space.references.axes(text)]
    problem, wanted = checker.problem, reading.point
    limits = problem.limits(wanted, mode, [*held, *checker.omitted(reading)])
    found = problem.nearest(wanted, Budget(budget), limits)
    weighed = [name for name in wanted if problem.weighs(name)]
    if found.status == "unknown":
        solver = Finder(space, [*problem.terms, *within(limits)], z3).solver(z3)
        found = _nearest_by_solver(solver, wanted, weighed, z3)
    if found.point is None:
        return Nearest(found.status)
    change = sum(abs(found.point[name] - wanted[name]) for name in weighed)
    return Nearest("found", checker.answer(found.point, reading), change)


def _nearest_by_solver(solver: Solver, wanted: Point, weighed: list[str], bisect: bool) -> Found:
    search = solver.find(near=wanted)
    if search.point is None or not bisect:
        return Found("none" if search.status == "none" else "unknown")
    point = search.point
    change = sum((apply("abs", symbol(name) - wanted[name]) for name in weighed), const(0))
    shrinking = sum((wanted[name] - symbol(name) for name in weighed), const(0))  # rises with cropping at equal change
    for cost in (change, shrinking):
        best = _value(cost, point)
        least = 0 if cost is change else -_value(change, point)
        while least < best:
            middle = (least + best) // 2
            search = solver.find(cost <= middle, near=wanted)
            if search.status == "unknown":
                return Found("unknown")
            point, least = (point, middle + 1) if search.point is None else (search.point, least)
            best = _value(cost, point)
        solver.assume(cost <= best)
    return Found("found", point)


def _value(term: Term, point: Point) -> int:
    return int(evaluate(term, point) or 0)
