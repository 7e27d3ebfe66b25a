"""Divides the input sizes into regions, by tracing a point in each.

A failing run rules out every point that passes the tests that steered it. Any other run takes its own path as a
region, and leaves a cell to explore for each test: the points that go the same way up to it, and there turn off.
"""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ....solver import Evaluator, Point, Solver, Term, not_, symbol
from ....solver.terms.term import postorder, symbols_of
from ..concolic.clock import Deadline
from ..concolic.path import Test, assuming
from ..concolic.subject import Failure
from ..concolic.traced_run import Run, Tracer
from .judge import Judge
from .regions import Condition, Region, not_all_of

MAX_FLOATED = (1 << 31) - 1  # up to here, most float steps on a size are exact, and so can be reasoned about
_TOO_LARGE = "its tensors are too large to confirm by a real run"


class Cell(NamedTuple):
    """Points that have not been looked at."""

    depth: int  # the turns that lead to it from the example's path
    number: int
    conditions: list[Condition]
    point: Point | None


class Search:
    def __init__(self, tracer: Tracer, judge: Judge, max_dim: int | None, assumed: list[Term]) -> None:
        subject = tracer.subject
        self._subject, self._judge, self._tracer = subject, judge, tracer
        tracer.confine(assumed)
        self._numbers = itertools.count()
        self.maxima: dict[str, int | None] = dict.fromkeys(subject.example, max_dim)
        self.assumed = assumed
        self.cells = [Cell(0, next(self._numbers), [], subject.example)]
        self.failures: list[Region] = []  # in the order in which they were ruled out
        self.paths: list[Region] = []
        self._standing = self.domain()  # what has not been ruled out
        self._limits = self.bounds()  # the same, as terms

    def bounds(self) -> list[Term]:
        """What confines the search."""
        return [symbol(name) <= high for name, high in self.maxima.items() if high is not None] + self.assumed

    def domain(self, *conditions: Term) -> Solver:
        return assuming(Solver(), *(symbol(name) >= 0 for name in self.maxima), *self.bounds(), *conditions)

    def within(self, conditions: list[Condition]) -> Solver:
        return assuming(self._standing, *(condition.term for condition in conditions))

    def advance(self, goes_on: Callable[[], bool], deadline: Deadline) -> None:
        while self.cells and goes_on():
            cell = heapq.heappop(self.cells)
            point = cell.point
            if point is None or not all(map(Evaluator(point).holds, self._limits)):
                found = self.within(cell.conditions).find(near=point or self._subject.example)
                point = found.point
                if found.status == "unknown":
                    self.paths.append(Region("unknown", cell.conditions, reason="the solver could not decide"))
            if point is not None:
                run = self._traced(point, deadline)
                if deadline.has_passed or self._bounds_floats(run, point) or self._rules_out(run, point):
                    heapq.heappush(self.cells, cell._replace(point=point))
                else:
                    self._follow(cell, run, point)

    def _traced(self, point: Point, deadline: Deadline) -> Run:
        """Where the real run differs, tracing is tried again: with what that teaches, and then without joins."""
        run, joins = self._tracer.run(point, deadline), True
        while not deadline.has_passed and not run.hit_limit and self._judge.can_run(run, point):
            if not self._judge.objection(run, point, same_path=True):
                break
            real = self._judge.outcome(point, run)
            if not (isinstance(real, Failure) and self._tracer.learn_from(real)):
                if not run.has_joins:
                    break
                joins = False
            run = self._tracer.run(point, deadline, joins)
        return run

    def _restrict(self, term: Term) -> None:
        self._standing.assume(term)
        self._limits.append(term)

    def _bounds_floats(self, run: Run, point: Point) -> bool:
        """Returns whether that leaves the point out."""
        floats = [term for term in postorder(test.term for test in run.tests) if term.sort == "float"]
        names = [name for name in symbols_of(*floats) if self.maxima[name] is None]
        if names and any(_has_floats(self._standing.simplify(test.term)) for test in run.tests):
            for name in names:
                self.maxima[name] = MAX_FLOATED
                self._restrict(symbol(name) <= MAX_FLOATED)
            return any(point[name] > MAX_FLOATED for name in names)
        return False

    def _rules_out(self, run: Run, point: Point) -> bool:
        """Takes a failure for a shape error if real runs bear it out: on the widest region first.

        That region leaves open whether the failing call's sizes are 0, for which a real kernel may skip its checks.
        """
        if run.failure is None or run.hit_limit:
            return False
        can_run = self._judge.can_run(run, point)
        if can_run and self._judge.objection(run, point, same_path=True):
            return False
        steering = [test for test in run.tests if test.steers]
        nonzero = [test for test in dict.fromkeys(run.nonzero) if not test.steers]
        widest = steering, [test.term for test in nonzero]
        for tests, cases in (widest, (steering + nonzero, []), (run.tests, [])):
            solver, conditions = self._standing.copy(), []
            for condition in _news(solver, tests):
                solver.assume(condition.term)
                conditions.append(condition)
            region = Region("failing", conditions, point, run)
            overlaps = any(path.kind == "valid" and path.point and region.contains(path.point) for path in self.paths)
            if not overlaps and self._judge.fails_throughout(run, solver, cases):
                if not can_run and next(self._judge.probes(run, solver), None) is None:
                    region.kind, region.reason = "unknown", _TOO_LARGE
                self.failures.append(region)
                self._restrict(not_all_of(conditions))
                return True
        return False

    def _follow(self, cell: Cell, run: Run, point: Point) -> None:
        solver, conditions = self.within(cell.conditions), cell.conditions.copy()
        for condition in _news(solver, run.tests):
            turn = condition._replace(term=not_(condition.term))
            found = solver.find(turn.term, near=self._subject.example)
            if found.status != "none":
                heapq.heappush(self.cells, Cell(cell.depth + 1, next(self._numbers), [*conditions, turn], found.point))
                conditions.append(condition)
            solver.assume(condition.term)
        region = Region("valid", conditions, point, run)
        self.paths.append(region)
        if run.hit_limit or run.needs_values:
            region.kind, region.reason = "unknown", str(run.failure)
            return
        points = [point] if self._judge.can_run(run, point) else []
        points += self._judge.probes(run, solver)
        if not points:
            region.kind, region.reason = "unknown", _TOO_LARGE
            return
        objections = (self._judge.objection(run, each, same_path=each is point) for each in points)
        objection = next(filter(None, objections), None)
        if objection is not None or run.failure is not None:
            self.distrust(region, objection)

    def distrust(self, region: Region, objection: str | None) -> None:
        region.kind, region.reason = "unknown", "tracing and real runs disagree"
        if objection is not None and objection not in self._judge.disagreements:
            self._judge.disagreements.append(objection)


def _has_floats(term: Term) -> bool:
    return any(each.sort == "float" for each in postorder([term]))


def _news(solver: Solver, tests: Iterable[Test]) -> Iterator[Condition]:
    """What each test adds to all that the solver has been told by then, one conjunct at a time."""
    for test in tests:
        term = solver.simplify(test.term)
        for part in term.args if term.op == "and" else [term]:
            if part.op != "const":
                yield Condition(part, test.place)
