"""A trace's own assertions as its guards, for when the solver finds nothing better."""

from collections.abc import Iterator

from ..solver import FALSE, TRUE, Solver, Term, and_
from ..solver.reduction.stages import Needed
from ..solver.terms.definedness import definedness
from ..solver.terms.term import postorder, rebuild
from .conditions import solver_within
from .trace import Trace


def as_written(trace: Trace) -> Iterator[Needed]:
    """The assertions in their order, each behind what it takes to be defined and the earlier ones do not give."""
    solver = solver_within(trace.symbols.values(), (), z3=False)
    needs = [list(_conjuncts(definedness(assertion.term))) for assertion in trace.assertions]
    # The tightest bound against a float's overflow spares all the others.
    bounds = [(term, number) for number, terms in enumerate(needs) for term in terms if _is_plain_bound(term)]
    for term, number in sorted(bounds, key=lambda bound: abs(bound[0].args[1].value)):
        if solver.simplify(term) is not TRUE:
            solver.assume(term)
            yield Needed(term, (number,), None)
    for number, assertion in enumerate(trace.assertions):
        needed = []
        for term in (*needs[number], *_conjuncts(assertion.term)):
            if solver.simplify(term) is not TRUE:
                needed.append(_without_decided_tests(term, solver))
                solver.assume(term)
        if needed:
            yield Needed(and_(*needed), (number,), None)


def _is_plain_bound(term: Term) -> bool:
    return term.op in ("lt", "gt") and term.args[0].op == "symbol" and term.args[1].op == "const"


def _conjuncts(condition: Term) -> Iterator[Term]:
    pending, seen = [condition], set()
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if term.op == "and":
                pending += reversed(term.args)
            else:
                yield term


def _without_decided_tests(condition: Term, solver: Solver) -> Term:
    """It has the same value wherever the solver's assumptions hold and the condition is defined."""
    done: dict[Term, Term] = {}
    for term in postorder((condition,)):
        simple = solver.simplify(term) if term.sort == "bool" and term.op not in ("and", "or", "not") else term
        done[term] = simple if simple is TRUE or simple is FALSE else rebuild(term, map(done.__getitem__, term.args))
    return done[condition]
