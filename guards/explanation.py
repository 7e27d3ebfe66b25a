"""Why a guard is there, and why an assertion is not."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..solver import to_python
from ..solver.terms.groups import leaders
from ..solver.terms.term import symbols_of
from .conditions import solver_within
from .quickxplain import smallest_sufficient
from .result import Guard, Result
from .trace import Assertion, Trace


@dataclass(frozen=True)
class GuardExplanation:
    guard: Guard
    assertions: list[Assertion]

    def to_json(self) -> dict[str, Any]:
        return {
            "guard": self.guard.expr,
            "assertions": [*map(_described, self.assertions)],
            "witness": self.guard.witness,
        }


@dataclass(frozen=True)
class AssertionExplanation:
    assertion: Assertion
    implied_by: list[Guard]  # empty if it holds for every input
    # False: no proof from fewer guards was found, so these are all that share its symbols, directly or not.
    narrowed: bool

    def to_json(self) -> dict[str, Any]:
        guards = [guard.expr for guard in self.implied_by]
        return {"assertion": _described(self.assertion), "implied_by": guards, "narrowed": self.narrowed}


def _described(assertion: Assertion) -> dict[str, Any]:
    return assertion.origin._asdict() | {"expr": to_python(assertion.term)}


def explain(
    trace: Trace, result: Result, subject: Guard | Assertion, *, z3: bool = True
) -> GuardExplanation | AssertionExplanation:
    """For a guard of the result, the assertions behind it. For an assertion of the trace, guards that imply it."""
    if isinstance(subject, Guard):
        origins = set(subject.origins)
        behind = subject.assertions or (each for each in trace.assertions if each.origin in origins)
        return GuardExplanation(subject, list(behind))

    related = _connected(result.guards, symbols_of(subject.term))

    def imply(numbers: Sequence[int], z3: bool) -> bool:
        terms = [related[number].term for number in numbers]
        symbols = [trace.symbols[name] for name in symbols_of(subject.term, *terms)]
        return solver_within(symbols, terms, z3=z3).entails(subject.term, result.valid_point).verdict == "implied"

    everything = range(len(related))
    for with_z3 in (False, True) if z3 else (False,):
        if imply(everything, with_z3):
            needed = smallest_sufficient(everything, lambda numbers, with_z3=with_z3: imply(numbers, with_z3))
            return AssertionExplanation(subject, [related[number] for number in needed], True)
    return AssertionExplanation(subject, related, False)


def _connected(guards: list[Guard], names: list[str]) -> list[Guard]:
    """The guards that reach the names through shared symbols, and any without symbols."""
    mentions = [symbols_of(guard.term) for guard in guards]
    leader = leaders(chain(names, *mentions), [names, *mentions])
    reached = {leader[name] for name in names}
    return [guard for guard, own in zip(guards, mentions, strict=True) if not own or leader[own[0]] in reached]
