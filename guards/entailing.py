"""Questions about what a trace implies."""

from collections.abc import Iterable

from ..solver import Entailment, Solver, Term, and_, symbol
from .trace import Symbol, Trace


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
