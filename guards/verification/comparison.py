"""What evaluation alone says about a trace and a result: whether the witnesses are right, and any point differs."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from ...solver import Evaluator, Point, Term, TooLargeError
from ...solver.terms.sharing import share
from ...solver.terms.term import symbols_of
from ..result import Result
from ..trace import Trace
from .claims import Claim, agreements, sizes_of


class Fault(NamedTuple):
    message: str
    point: Point | None = None  # an input at which it shows


class Comparison:
    def __init__(self, trace: Trace, result: Result) -> None:
        self._trace, self._result = trace, result
        self.guards = [guard.term for guard in result.guards]
        self.declared = {name: s.example for name, s in trace.symbols.items() if s.example is not None}
        example = result.example or self.declared  # which witnesses leave out
        self.example = example if self.is_admitted(example) else {}
        self.unjudged: list[str] = []  # guards whose witnesses make numbers that are too large
        self.compared: set[tuple[int, ...]] = set()

    def naming_faults(self) -> Iterator[Fault]:
        if self._result.conflict is None:  # a conflict has no outputs
            ours, theirs = sizes_of(self._trace.outputs), sizes_of(self._result.outputs)
            for label in ours | theirs:
                if (label in ours) != (label in theirs):
                    yield Fault(f"only one of the trace and the result has the output {label}")
        known = {assertion.origin for assertion in self._trace.assertions}
        named = [origin for guard in self._result.guards for origin in guard.origins]
        for name, line in dict.fromkeys([o for o in (*named, *(self._result.conflict or ())) if o not in known]):
            yield Fault(f"the trace has no assertion {name}{f' at line {line}' if line else ''}")

    def witness_faults(self) -> Iterator[tuple[str, Fault]]:
        """Each with its guard."""
        for index, guard in enumerate(self._result.guards):
            try:
                if guard.witness is not None and (flaw := self._witness_flaw(index, guard.witness)):
                    yield guard.expr, Fault(f"the witness of {guard.expr} {flaw}", guard.witness)
            except TooLargeError:
                self.unjudged.append(guard.expr)

    def witness_points(self) -> list[Point]:
        points = (self.example | guard.witness for guard in self._result.guards if guard.witness is not None)
        return list(filter(self._is_input, points))

    def admitted_point(self) -> Point:
        """The example, or what most witnesses agree on, since each changes little of one such point. Or else empty."""
        if self.example or not (points := self.witness_points()):
            return self.example
        common = {name: mode([point[name] for point in points]) for name in self._trace.symbols}
        return common if self.is_admitted(common) else {}

    def is_admitted(self, point: Point) -> bool:
        return self._is_input(point) and _all_hold(self.guards, point)

    def fault_at(self, point: Point, doubted: Sequence[Claim] | None) -> Fault | None:
        """If all claims but the `doubted` ones are proved, most points need no look at the whole trace."""
        if self._is_input(point) and (key := tuple(map(point.__getitem__, self._trace.symbols))) not in self.compared:
            with suppress(TooLargeError):  # nothing can be said of such a point
                evaluator = Evaluator(point)
                message = self._difference(evaluator) if self._may_differ(evaluator, doubted) else None
                self.compared.add(key)
                return Fault(message, point) if message else None
        return None

    @cached_property
    def _assertions(self) -> dict[Term, str]:
        """With their names. A trace repeats itself, and evaluates far faster once it does not."""
        names: dict[Term, str] = {}
        for term, assertion in zip(share(a.term for a in self._trace.assertions), self._trace.assertions, strict=True):
            names.setdefault(term, assertion.name)
        return names

    @cached_property
    def _agreements(self) -> dict[str, Term]:
        return agreements(self._trace, self._result)

    @cached_property
    def _guards_by_symbol(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self._trace.symbols}
        for index, term in enumerate(self.guards):
            for name in symbols_of(term):
                found[name].append(index)
        return found

    def _in_domain(self, part: Point) -> bool:
        limits = ((self._trace.symbols[name], value) for name, value in part.items())
        return all((s.min is None or s.min <= value) and (s.max is None or value <= s.max) for s, value in limits)

    def _is_input(self, point: Point) -> bool:
        return point.keys() == self._trace.symbols.keys() and self._in_domain(point)

    def _witness_flaw(self, index: int, witness: Point) -> str | None:
        names = self._trace.symbols.keys()
        if not (witness.keys() <= names if self.example else witness.keys() == names):
            return "does not give exactly the trace's symbols"
        if not self._in_domain(witness):
            return "is outside the symbols' domains"
        affected = range(len(self.guards))
        if self.example:  # where all the guards hold
            affected = sorted({index}.union(*[self._guards_by_symbol[name] for name in witness]))
        evaluator = Evaluator(ChainMap(witness, self.example))
        for other in affected:
            value = evaluator.value(self.guards[other])
            if other == index and value is not False:
                return "does not fail it"
            if other != index and (value is False or (value is None and other < index)):
                return f"also fails {self._result.guards[other].expr}"
        return None

    def _may_differ(self, evaluator: Evaluator, doubted: Sequence[Claim] | None) -> bool:
        if doubted is None:
            return True
        is_admitted = all(map(evaluator.holds, self.guards))
        live = (claim for claim in doubted if is_admitted or claim.check not in ("assertions", "outputs"))
        return not all(evaluator.holds(claim.goal.term) for claim in live)

    def _difference(self, evaluator: Evaluator) -> str | None:
        if self._result.conflict is not None:
            named = set(self._result.conflict)
            if all(evaluator.holds(a.term) for a in self._trace.assertions if a.origin in named):
                return "the assertions that are said to conflict all hold"
        broken = next((name for term, name in self._assertions.items() if not evaluator.holds(term)), None)
        for guard in self._result.guards:
            if (value := evaluator.value(guard.term)) is None:
                return f"{guard.expr} is undefined where the guards before it hold"
            if not value:
                return f"{guard.expr} refuses an input that the trace admits" if broken is None else None
        if broken is not None:
            return f"the guards admit an input that breaks {broken}"
        wrong = (label for label, claim in self._agreements.items() if not evaluator.holds(claim))
        return next((f"the output {label} has the wrong value" for label in wrong), None)


def _all_hold(conditions: list[Term], point: Mapping[str, int]) -> bool:
    with suppress(TooLargeError):
        return all(map(Evaluator(point).holds, conditions))
    return False
