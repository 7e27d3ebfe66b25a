"""Real runs, which say whether to believe a traced one."""

import math
import random
from collections.abc import Iterator

from ....solver import Evaluator, Point, Solver, Term, not_
from ..concolic.clock import Deadline
from ..concolic.empty import MAX_ELEMENTS
from ..concolic.path import assuming
from ..concolic.subject import Failure, Shapes, Subject, Values
from ..concolic.traced_run import Run

_SMALL = 1 << 22  # elements in any one tensor of a run that is only an extra check
_PASSING = 4  # times as many elements may be computed as may be held
_MAX_CASES = 600
_FAR = (131, 1031, 8209)  # just past the sizes that tables tend to have


class Judge:
    def __init__(self, subject: Subject, deadline: Deadline) -> None:
        self._subject, self._deadline = subject, deadline
        self._random = random.Random(0)
        self.outcomes: dict[tuple[Values, tuple[int, ...]], Shapes | Failure] = {}
        self.disagreements: list[str] = []

    def outcome(self, point: Point, run: Run | None = None) -> Shapes | Failure:
        """With values that suit the traced run: indices in range, or as far out as they go if it says they may be."""
        values = Values(run.needs_values, tuple(self._limits(run, point))) if run else Values()
        key = values, tuple(point[name] for name in self._subject.example)
        if key not in self.outcomes:
            self.outcomes[key] = self._subject.run(point, values)
        return self.outcomes[key]

    def _limits(self, run: Run, point: Point) -> Iterator[tuple[str, int, int]]:
        evaluator = Evaluator(point)
        for name, *ends in run.uses.checks:
            low, high = (int(evaluator.value(end) or 0) for end in ends)
            example = self._subject.tensors[name]
            if not example.numel() or example.min() < low or example.max() > high:
                yield name, low, high

    def can_run(self, run: Run, point: Point, limit: int = MAX_ELEMENTS) -> bool:
        evaluator = Evaluator(point)
        return point == self._subject.example or all(
            abs(math.prod(evaluator.value(size) or 1 for size in shape)) <= most
            for shapes, most in ((run.shapes, limit), (run.passing, _PASSING * limit))
            for shape in shapes
        )

    def probes(self, run: Run, region: Solver) -> Iterator[Point]:
        """A region's lowest corner, where checks are most often missing, and small points whose sizes differ."""
        names = self._subject.example
        aims = [dict.fromkeys(names, 0), dict.fromkeys(names, 1)]
        aims += [{name: self._random.randint(2, top) for name in names} for top in (7, 19)]
        if run.has_joins and run.failure is None:  # a size of 1 within a joined layer may change its result's strides
            aims += [aims[-1] | {name: 1} for name in names] + [aims[1] | {name: aims[-1][name]} for name in names]
        yield from self._near(run, region, aims[:2], MAX_ELEMENTS)
        yield from self._near(run, region, aims[2:])

    def fails_throughout(self, run: Run, region: Solver, cases: list[Term]) -> bool:
        """Whether real runs fail at the probes, and for every way in which the cases can come out."""
        if any(self.objection(run, probe) for probe in self.probes(run, region)):
            return False
        parts, left = [(region, cases)] if cases else [], _MAX_CASES
        while parts and (left := left - 1) and not self._deadline.has_passed:
            part, rest = parts.pop()
            found = part.find(near=self._subject.example)
            if found.status == "none":
                continue
            if found.point is None or not self.can_run(run, found.point) or self.objection(run, found.point):
                return False
            same, evaluator = part.copy(), Evaluator(found.point)
            for number, case in enumerate(rest):
                taken = case if evaluator.holds(case) else not_(case)
                parts.append((assuming(same, not_(taken)), rest[number + 1 :]))
                same.assume(taken)
        return not parts

    def far_probes(self, run: Run, region: Solver) -> Iterator[Point]:
        """Points that are long on one axis, where a limit that tracing missed would show."""
        small = dict.fromkeys(self._subject.example, 2)
        return self._near(run, region, [small | {name: size} for name in small for size in _FAR])

    def _near(self, run: Run, region: Solver, aims: list[Point], limit: int = _SMALL) -> Iterator[Point]:
        points = (region.find(near=aim).point for aim in aims)
        return (point for point in points if point is not None and self.can_run(run, point, limit))

    def objection(self, run: Run, point: Point, same_path: bool = False) -> str | None:
        """How a real run differs from a traced one. On the very same path, both must fail in the same line."""
        real, at = self.outcome(point, run), self._subject.describe(point)
        if run.failure is not None:
            if not isinstance(real, Failure):
                return f"{at} runs, but tracing says that it fails: {run.failure}"
            if same_path and real.stack != run.failure.stack:
                return f"{at} fails with {real}, but tracing fails elsewhere: {run.failure}"
            return None
        if isinstance(real, Failure):
            return None if real.is_out_of_memory else f"{at} fails, but tracing says that it runs: {real}"
        evaluator = Evaluator(point)
        for name, tensor in run.outputs.items():
            traced = tuple(evaluator.value(size) for size in tensor.shape)
            if tensor.ranked and real.get(name) != traced:
                return f"{at} gives {name} the shape {real.get(name)}, but tracing says {traced}"
        return None
