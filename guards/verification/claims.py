"""What a result claims about its trace, as goals that are to follow from premises."""

from collections.abc import Iterable
from typing import NamedTuple

from ...solver import FALSE, TRUE, Term, eq, not_, or_, symbol
from ...solver.terms.definedness import definedness
from ..result import Result
from ..trace import Origin, Tensor, Trace
from .checker.replay import Goal


class Claim(NamedTuple):
    check: str  # one of the names in docs/verification.md
    label: str
    goal: Goal
    hints: tuple[int, ...] = ()  # premises that are said to be enough


class Problem(NamedTuple):
    premises: list[Term]
    claims: list[Claim]

    @property
    def goals(self) -> list[Goal]:
        return [claim.goal for claim in self.claims]


def problems_of(trace: Trace, result: Result) -> dict[str, Problem]:
    """If all their claims hold, the guards admit exactly what the trace does, never raise, and give its outputs."""
    domain = domain_of(trace)
    by_trace = domain + [assertion.term for assertion in trace.assertions]
    by_guards = domain + [guard.term for guard in result.guards]
    numbers: dict[Origin, list[int]] = {}
    for number, assertion in enumerate(trace.assertions, len(domain)):
        numbers.setdefault(assertion.origin, []).append(number)

    def numbers_of(origins: Iterable[Origin]) -> tuple[int, ...]:
        return tuple(number for origin in origins for number in numbers.get(origin, ()))

    order = [
        Claim("order", guard.expr, Goal(or_(guard.term, not_(guard.term)), before))  # true wherever it is defined
        for before, guard in enumerate(result.guards, len(domain))
        if guard.term.partial
    ]
    guards = [Claim("guards", g.expr, Goal(g.term, len(by_trace)), numbers_of(g.origins)) for g in result.guards]
    rest = [Claim("assertions", a.name, Goal(a.term, len(by_guards))) for a in trace.assertions]
    rest += [Claim("outputs", label, Goal(term, len(by_guards))) for label, term in agreements(trace, result).items()]
    problems = {
        "order": Problem(by_guards, order),
        "guards": Problem(by_trace, guards),
        "assertions": Problem(by_guards, rest),
    }
    if result.conflict is not None:
        premises = domain + [by_trace[number] for number in numbers_of(result.conflict)]
        problems["conflict"] = Problem(premises, [Claim("conflict", "the conflict", Goal(FALSE, len(premises)))])
    return {name: problem for name, problem in problems.items() if problem.claims}


def domain_of(trace: Trace) -> list[Term]:
    lows = [symbol(s.name) >= s.min for s in trace.symbols.values() if s.min is not None]
    return lows + [symbol(s.name) <= s.max for s in trace.symbols.values() if s.max is not None]


def agreements(trace: Trace, result: Result) -> dict[str, Term]:
    """For each output size, that the two formulas are equal. Any value will do where the trace's has none."""
    ours, theirs, known = sizes_of(trace.outputs), sizes_of(result.outputs), {}

    def agreement(source: Term, reported: Term) -> Term:
        defined = definedness(source, known)
        return eq(source, reported) if defined is TRUE else or_(not_(defined), eq(source, reported))

    return {label: agreement(ours[label], theirs[label]) for label in ours if label in theirs}


def sizes_of(outputs: dict[str, Tensor]) -> dict[str, Term]:
    sizes: dict[str, Term] = {}
    for name, tensor in outputs.items():
        sizes |= {f"{name}.shape[{axis}]": size for axis, size in enumerate(tensor.shape)}
        sizes |= {f"{name}.strides[{axis}]": stride for axis, stride in enumerate(tensor.strides or ())}
        if tensor.storage_offset is not None:
            sizes[f"{name}.storage_offset"] = tensor.storage_offset
    return sizes
