"""The runs of the solver on one trace, which share a budget."""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import NamedTuple

from ..solver import Evaluator, Point, Term, and_, symbol, to_python
from ..solver.reduction.reducer import Reduced, Reducer
from ..solver.reduction.stages import Needed, fixed_symbols, staged
from ..solver.terms.term import symbols_of
from .as_written import as_written
from .quickxplain import smallest_sufficient
from .result import Guard
from .trace import Trace, is_layout_part
from .wide_choices import are_many, is_wide

# One budget covers all that is done for a trace. See `solver/algebra/budget.py` for the unit.
_EFFORT, _EFFORT_PER_ASSERTION = 5_000_000, 8000
_FEW_ASSERTIONS = 100
_SPARE_LENGTH = 80  # characters that an assertion's guards may take beyond twice its own


class Attempt(NamedTuple):
    reducer: Reducer
    reduced: Reduced
    guards: list[Guard]  # their witnesses are changes to the valid point


class Attempts:
    def __init__(self, trace: Trace, z3: bool) -> None:
        self._trace, self._z3, self.z3_calls = trace, z3, 0
        self._effort = _EFFORT + _EFFORT_PER_ASSERTION * len(trace.assertions)
        self._terms: list[Term] = list(map(itemgetter(0), trace.assertions))
        # Strides follow from sizes, and later inputs from earlier ones.
        names = sorted(trace.symbols, key=is_layout_part)
        self._domains = {name: (trace.symbols[name].min, trace.symbols[name].max) for name in names}

    def shortest(self, example: Point) -> Attempt:
        """Assertions whose guards turn out much longer than they are get a second try, as they were written."""
        best = self._attempt(example, ())
        if swollen := _swollen(self._trace, best):
            best = min(best, self._attempt(example, swollen), key=_length)
        unproved, count = sum(guard.witness is None for guard in best.guards), len(self._terms)
        if unproved > count or (unproved and swollen and count <= _FEW_ASSERTIONS and _swollen(self._trace, best)):
            guards = [guard_of(self._trace, each) for each in as_written(self._trace)]
            best = min(best, best._replace(guards=guards), key=_length)
        return best

    def conflict(self) -> tuple[int, ...]:
        """A small set of assertions that contradict each other."""

        def contradictory(numbers: Sequence[int]) -> bool:
            if self._effort <= 0:
                return False
            reducer = self._reducer(numbers, (), self._effort // 4, self._z3 and self.z3_calls < 16)
            outcome, calls = reducer.find_point({})
            self._count(reducer, calls)
            return outcome == "none"

        return tuple(smallest_sufficient(range(len(self._trace.assertions)), contradictory))

    def _attempt(self, example: Point, verbatim: Collection[int]) -> Attempt:
        """Wide choices are kept as they stand, where the valid point of all the rest passes them."""
        numbers, effort = range(len(self._terms)), self._effort * 3 // 4
        wide = {n: term for n, term in enumerate(self._terms) if term.op == "or" and is_wide(term)}
        reducer = self._reducer([n for n in numbers if n not in wide] if wide else numbers, verbatim, effort, self._z3)
        for number, term in list(wide.items()):
            if not are_many({reducer.simplify(symbol(name)) for name in symbols_of(term)}):
                reducer.add([(wide.pop(number), number)])
        reduced = self._reduced(reducer, example)
        if wide and reduced.guards is not None:
            if reduced.point is not None and Evaluator(reduced.point).holds(and_(*wide.values())):
                reduced = reduced._replace(guards=_with_wide(reduced.guards, reduced.point, wide))
            else:
                reducer = self._reducer(numbers, verbatim, effort, self._z3)
                reduced = self._reduced(reducer, example)
        return Attempt(reducer, reduced, [guard_of(self._trace, needed) for needed in reduced.guards or ()])

    def _reducer(self, numbers: Sequence[int], verbatim: Collection[int], effort: int, z3: bool) -> Reducer:
        stages = staged(self._terms, [n for n in numbers if n not in verbatim] if verbatim else numbers)
        fixed, stages[0] = fixed_symbols(stages[0], self._domains)
        reducer = Reducer(self._domains, fixed, effort, z3=z3)
        for stage in stages:
            reducer.add(stage)
        for number in sorted(verbatim):
            reducer.add_as_written(number, self._trace.assertions[number].term)
        return reducer

    def _reduced(self, reducer: Reducer, example: Point) -> Reduced:
        reduced = reducer.reduce(example)
        self._count(reducer, reduced.z3_calls)
        return reduced

    def _count(self, reducer: Reducer, z3_calls: int) -> None:
        self._effort -= reducer.work
        self.z3_calls += z3_calls


def guard_of(trace: Trace, needed: Needed) -> Guard:
    if len(needed.origins) == 1:
        assertion = trace.assertions[needed.origins[0]]
        return Guard(needed.term, (assertion.origin,), needed.witness, (assertion,))
    assertions = tuple([trace.assertions[number] for number in sorted(set(needed.origins))])
    return Guard(needed.term, tuple(dict.fromkeys([each.origin for each in assertions])), needed.witness, assertions)


def _with_wide(guards: list[Needed], point: Point, wide: dict[int, Term]) -> list[Needed]:
    all_wide = and_(*wide.values())
    checked = [
        guard if guard.witness and Evaluator(point | guard.witness).holds(all_wide) else guard._replace(witness=None)
        for guard in guards
    ]
    return checked + [Needed(term, (number,), None) for number, term in wide.items()]


def _length(attempt: Attempt) -> int:
    return sum(len(guard.expr) for guard in attempt.guards)


def _swollen(trace: Trace, attempt: Attempt) -> set[int]:
    """The assertions whose share of the guards is much longer than they are."""
    lengths: dict[int, int] = {}
    for guard, needed in zip(attempt.guards, attempt.reduced.guards or (), strict=True):
        for number in needed.origins:
            lengths[number] = lengths.get(number, 0) + len(guard.expr) // len(needed.origins)
    return {
        number
        for number, length in lengths.items()
        if length > _SPARE_LENGTH and length > _SPARE_LENGTH + 2 * len(to_python(trace.assertions[number].term))
    }
