"""Small steps on conditions that several questions and readers take."""

from collections.abc import Iterable
from typing import Literal

from ..solver import Entailment, Solver, Term, and_, evaluate, not_, symbol
from ..solver.terms.definedness import definedness
from ..solver.terms.term import symbols_of
from .trace import Symbol, Trace

Status = Literal["found", "none", "unknown"]  # of a search: "none" is proved, and "unknown" is giving up


def total(condition: Term) -> Term:
    """The same condition, but false where it was undefined."""
    return and_(definedness(condition), condition) if condition.partial else condition


def fails(condition: Term) -> Term:
    """Where a condition is false or undefined."""
    return not_(total(condition))


def inverse(term: Term, value: Term) -> Term | None:
    """If the term is `a * k + b`, the `k` that gives it this value, wherever there is one."""
    names = symbols_of(term)
    if term.op == "symbol" or len(names) != 1:
        return value if term.op == "symbol" else None
    at_0, at_1 = (evaluate(term, {names[0]: k}) for k in (0, 1))
    if at_0 is None or at_1 is None or at_0 == at_1:
        return None
    rest = Solver(z3=False).simplify(term - (at_1 - at_0) * symbol(names[0]))
    return (value - at_0) // (at_1 - at_0) if rest.op == "const" else None


def solver_within(symbols: Iterable[Symbol], conditions: Iterable[Term], *, z3: bool) -> Solver:
    """A solver that knows the symbols' domains and the conditions."""
    solver = Solver(z3=z3)
    for name, low, high, *_ in symbols:
        term = symbol(name)
        solver.assume(and_(term <= term if low is None else term >= low, high is None or term <= high))
    for condition in conditions:
        solver.assume(condition)
    return solver


def entails(trace: Trace, claim: Term, *, z3: bool = True) -> Entailment:
    """Whether the claim is defined and true at every input that the trace admits."""
    solver = solver_within(trace.symbols.values(), (assertion.term for assertion in trace.assertions), z3=z3)
    return solver.entails(claim, near=trace.example)
