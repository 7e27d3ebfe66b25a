"""Tells what the model demands from what assumptions do, since minimizing mixes the two."""

import itertools
from collections.abc import Iterable, Iterator

from ...solver import FALSE, TRUE, Term, and_, or_
from ...solver.terms.term import symbols_of
from ..certainty import Certainty
from ..conditions import fails, solver_within, total
from ..result import Guard
from ..trace import Assertion, Origin, Premise, Trace, assumption_behind
from .space import Rule, is_range


def _assumption_of(assertion: Assertion) -> str | None:
    return assumption_behind([assertion.origin])


def premises_of(trace: Trace) -> tuple[Premise, ...]:
    """Each with the assertions that its assumption made."""
    made: dict[str | None, list[Term]] = {}
    for assertion in trace.assertions:
        made.setdefault(_assumption_of(assertion), []).append(assertion.term)
    return tuple(
        each._replace(condition=and_(each.condition, *made.pop(each.assumption, ()))) if each.enforced else each
        for each in trace.premises
    )


def known_to_fail(trace: Trace) -> Term | None:
    """Where one of the model's own assertions fails before an assumed one does. None if the guards say as much."""
    certainty = Certainty.of(trace)
    if trace.known_to_fail is not None or not certainty.is_whole or certainty.unstated:
        return trace.known_to_fail
    runs = [(own, [*run]) for own, run in itertools.groupby(trace.assertions, lambda a: _assumption_of(a) is None)]
    if not any(own for own, _ in runs[:-1]):
        return None
    failing = FALSE
    for own, run in reversed(runs):
        terms = [total(assertion.term) for assertion in run]
        failing = or_(fails(and_(*terms)), failing) if own else and_(*terms, failing)
    return and_(TRUE, *(total(premise.condition) for premise in trace.premises if premise.of_refusals), failing)


def attributed(trace: Trace, guards: Iterable[Guard]) -> Iterator[Rule]:
    """Each guard with the origin that is to blame for it first. A range whose ends differ in that becomes two."""
    asserted: dict[Origin, list[Term]] = {}
    for assertion in trace.assertions:
        asserted.setdefault(assertion.origin, []).append(assertion.term)
    for guard in guards:
        own = tuple(origin for origin in guard.origins if assumption_behind([origin]) is None)
        assumed = tuple(origin for origin in guard.origins if origin not in own)
        if not own or not assumed:
            yield Rule(guard.term, guard.origins)
            continue
        demands = [term for origin in own for term in asserted[origin]]
        solver = solver_within((trace.symbols[name] for name in symbols_of(guard.term, *demands)), demands, z3=False)
        parts = [guard.term]
        if is_range(guard.term):
            lower, upper = guard.term.args
            parts = [lower.args[1] >= lower.args[0], upper]
        blamed = [own if solver.entails(part).verdict == "implied" else assumed + own for part in parts]
        yield from map(Rule, parts, blamed) if blamed[0] != blamed[-1] else [Rule(guard.term, blamed[0])]
