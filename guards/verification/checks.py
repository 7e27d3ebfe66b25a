"""Rechecks a result against its trace without the minimizer's rules: by evaluation, and by z3."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from ...solver import FALSE, TRUE, Evaluator, Point, Term, TooLargeError, eq, not_, or_, symbol
from ...solver.terms.definedness import definedness
from ..result import Result
from ..trace import Origin, Tensor, Trace
from .points import sample_points
from .proofs import Budget, Prover
from .rewriter import Rewriter

DEFAULT_BUDGET = 500
DEFAULT_SAMPLES = 1000


class Fault(NamedTuple):
    message: str
    point: Point | None = None  # an input at which it shows


class Check(NamedTuple):
    """One kind of claim: how many of them there are, and those that were not proved."""

    total: int
    unproved: list[str]


@dataclass(frozen=True)
class Verification:
    faults: list[Fault]
    checks: dict[str, Check]  # by the names in docs/verification.md
    samples: int  # points at which the result was compared with the trace
    z3_calls: int

    @property
    def verdict(self) -> Literal["proved", "sampled", "wrong"]:
        if self.faults:
            return "wrong"
        return "sampled" if any(check.unproved for check in self.checks.values()) else "proved"

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "faults": [fault._asdict() for fault in self.faults],
            "checks": {name: check._asdict() for name, check in self.checks.items()},
            "samples": self.samples,
            "z3_calls": self.z3_calls,
        }


def verify(
    trace: Trace, result: Result, *, budget: int = DEFAULT_BUDGET, samples: int = DEFAULT_SAMPLES
) -> Verification:
    """Checks a result's guards, witnesses, outputs and conflict.

    `budget` is the most z3 calls to make. If they leave something unproved, `samples` points are tried.
    """
    case, calls = _Case(trace, result), Budget(budget)
    faults = [*case.naming_faults(), *case.witness_faults()]
    checks = {"witnesses": case.witnesses}
    base = case.example or case.any_point(calls)
    starts = [base, *case.witness_points()]
    points: Iterable[Point] = starts
    if not faults and not any(map(case.fault_at, starts)):
        proofs, suspects = _prove(case, base, calls)
        checks |= proofs
        points = [*starts, *suspects]
        if any(check.unproved for check in checks.values()) and not any(map(case.fault_at, points)):
            points += islice(sample_points(case.guards, starts, case.is_valid, seed=0), len(starts), samples)
    compared = {tuple(point.items()): point for point in points if case.in_domain(point)}.values()
    faults += islice(filter(None, map(case.fault_at, compared)), 1)
    return Verification(faults, checks, len(compared), calls.calls)


def _prove(case: "_Case", base: Point, budget: Budget) -> tuple[dict[str, Check], list[Point]]:
    """What z3 proves of each kind of claim, and the points that it offers against the rest."""
    checks: dict[str, Check] = {}
    provers: list[Prover] = []

    def given(premises: Iterable[Term]) -> Prover:
        provers.append(Prover([*premises, *case.domain], base, budget))
        return provers[-1]

    def record(name: str, outcomes: list[tuple[str, bool]]) -> None:
        checks[name] = Check(len(outcomes), [label for label, proved in outcomes if not proved])

    def follows(goal: Term, premises: Iterable[Term]) -> bool:
        prover = given(premises)
        prover.prove_all([goal])
        return prover.is_proved(goal) or prover.prove_whole(goal)

    guards = list(zip(case.result.guards, case.guards, strict=True))
    record("order", [
        (guard.expr, not term.partial or follows(definedness(term), case.guards[:index]))
        for index, (guard, term) in enumerate(guards)
    ])  # fmt: skip
    if case.result.conflict is not None:
        record("conflict", [("the conflict", follows(FALSE, case.terms_of(case.result.conflict)))])

    prover = given(case.assertions)
    prover.prove_from([(term, case.terms_of(guard.origins)) for guard, term in guards])
    record("guards", [(guard.expr, prover.is_proved(term)) for guard, term in guards])

    prover = given(case.guards)
    assertions = [(a.name, term) for a, term in zip(case.trace.assertions, case.assertions, strict=True)]
    for name, goals in (("assertions", assertions), ("outputs", case.output_claims)):
        prover.prove_all(term for _, term in goals)
        record(name, [(label, prover.is_proved(term)) for label, term in goals])
    return checks, [point for prover in provers for point in prover.suspects]


class _Case:
    """A trace and a result, and what evaluation alone says about them."""

    def __init__(self, trace: Trace, result: Result) -> None:
        self.trace, self.result = trace, result
        share = Rewriter({})  # a trace repeats itself, and evaluates far faster once it does not
        self.assertions = [share(assertion.term) for assertion in trace.assertions]
        self.guards = [share(guard.term) for guard in result.guards]
        self._distinct = list(dict.fromkeys(self.assertions))
        self._by_origin: dict[Origin, list[Term]] = {}
        for assertion, term in zip(trace.assertions, self.assertions, strict=True):
            self._by_origin.setdefault(assertion.origin, []).append(term)
        self.domain = [symbol(s.name) >= s.min for s in trace.symbols.values() if s.min is not None]
        self.domain += [symbol(s.name) <= s.max for s in trace.symbols.values() if s.max is not None]
        ours, theirs = _sizes(trace.outputs), _sizes(result.outputs)
        self._unmatched_outputs = [label for label in ours | theirs if (label in ours) != (label in theirs)]
        self.output_claims = [(label, share(_agree(ours[label], theirs[label]))) for label in ours if label in theirs]
        example = {name: s.example for name, s in trace.symbols.items() if s.example is not None}
        self.example = example if len(example) == len(trace.symbols) and self.is_valid(example) else {}
        self.witnesses = Check(sum(guard.witness is not None for guard in result.guards), [])

    def terms_of(self, origins: Iterable[Origin]) -> list[Term]:
        return [term for origin in origins for term in self._by_origin.get(origin, ())]

    def in_domain(self, point: Point) -> bool:
        limits = ((s.min, point[name], s.max) for name, s in self.trace.symbols.items())
        return all((low is None or low <= value) and (high is None or value <= high) for low, value, high in limits)

    def is_valid(self, point: Point) -> bool:
        with suppress(TooLargeError):
            return self.in_domain(point) and all(map(Evaluator(point).holds, self._distinct))
        return False

    def any_point(self, budget: Budget) -> Point:
        """One that the guards admit, if z3 finds one."""
        plain = {name: next((v for v in (s.min, s.max) if v is not None), 1) for name, s in self.trace.symbols.items()}
        return plain | (budget.find([*self.domain, *self.guards]).point or {})

    def naming_faults(self) -> Iterator[Fault]:
        for label in self._unmatched_outputs if self.result.conflict is None else ():  # a conflict has no outputs
            yield Fault(f"only one of the trace and the result has the output {label}")
        named = [origin for guard in self.result.guards for origin in guard.origins] + list(self.result.conflict or ())
        for origin in dict.fromkeys(named):
            if origin not in self._by_origin:
                yield Fault(
                    f"the trace has no assertion {origin.name}{f' at line {origin.line}' if origin.line else ''}"
                )

    def witness_points(self) -> list[Point]:
        points = (self.example | guard.witness for guard in self.result.guards if guard.witness is not None)
        return [point for point in points if point.keys() == self.trace.symbols.keys()]

    def witness_faults(self) -> Iterator[Fault]:
        for index, guard in enumerate(self.result.guards):
            if guard.witness is not None and (flaw := self._witness_flaw(index, self.example | guard.witness)):
                self.witnesses.unproved.append(guard.expr)
                yield Fault(f"the witness of {guard.expr} {flaw}", guard.witness)

    def _witness_flaw(self, index: int, point: Point) -> str | None:
        if point.keys() != self.trace.symbols.keys():
            return "does not give exactly the trace's symbols"
        if not self.in_domain(point):
            return "is outside the symbols' domains"
        evaluator = Evaluator(point)
        for other, term in enumerate(self.guards):
            value = evaluator.value(term)
            if other == index and value is not False:
                return "does not fail it"
            if other != index and (value is False or (value is None and other < index)):
                return f"also fails {self.result.guards[other].expr}"
        return None

    def fault_at(self, point: Point) -> Fault | None:
        with suppress(TooLargeError):  # nothing can be said of such a point
            if self.in_domain(point) and (message := self._difference(Evaluator(point))):
                return Fault(message, point)
        return None

    def _difference(self, evaluator: Evaluator) -> str | None:
        if self.result.conflict is not None and all(map(evaluator.holds, self.terms_of(self.result.conflict))):
            return "the assertions that are said to conflict all hold"
        broken = next((term for term in self._distinct if not evaluator.holds(term)), None)
        for guard, term in zip(self.result.guards, self.guards, strict=True):
            if evaluator.value(term) is None:
                return f"{guard.expr} is undefined where the guards before it hold"
            if not evaluator.holds(term):
                return f"{guard.expr} refuses an input that the trace admits" if broken is None else None
        if broken is not None:
            return f"the guards admit an input that breaks {self.trace.assertions[self.assertions.index(broken)].name}"
        wrong = (label for label, claim in self.output_claims if not evaluator.holds(claim))
        return next((f"the output {label} has the wrong value" for label in wrong), None)


def _sizes(outputs: dict[str, Tensor]) -> dict[str, Term]:
    sizes: dict[str, Term] = {}
    for name, tensor in outputs.items():
        sizes |= {f"{name}.shape[{axis}]": size for axis, size in enumerate(tensor.shape)}
        sizes |= {f"{name}.strides[{axis}]": stride for axis, stride in enumerate(tensor.strides or ())}
        if tensor.storage_offset is not None:
            sizes[f"{name}.storage_offset"] = tensor.storage_offset
    return sizes


def _agree(source: Term, reported: Term) -> Term:
    """A formula may have any value where its source has none."""
    defined = definedness(source)
    return eq(source, reported) if defined is TRUE else or_(not_(defined), eq(source, reported))
