"""Rechecks a result against its trace without the minimizer's rules: by a replayed record, z3 and evaluation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from ...solver import Point, Term
from ..result import Result
from ..trace import Trace
from .checker.replay import BadRecordError, Record, Step, replay
from .claims import Claim, Problem, domain_of, problems_of
from .comparison import Comparison, Fault
from .leftovers import Budget, Questioner
from .points import sample_points
from .search.finder import find_record

DEFAULT_BUDGET = 500
DEFAULT_SAMPLES = 1000

Records = Mapping[str, Record]  # by problem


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
    records: Records = field(default_factory=dict, repr=False, compare=False)  # those that the checker accepted
    refusals: list[str] = field(default_factory=list)  # why it did not accept others

    @property
    def verdict(self) -> Literal["proved", "sampled", "wrong"]:
        if self.faults:
            return "wrong"
        return "sampled" if any(check.unproved for check in self.checks.values()) else "proved"

    @property
    def steps(self) -> int:
        return sum(_count(record.steps) for record in self.records.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "faults": [fault._asdict() for fault in self.faults],
            "checks": {name: check._asdict() for name, check in self.checks.items()},
            "steps": self.steps,
            "refusals": self.refusals,
            "samples": self.samples,
            "z3_calls": self.z3_calls,
        }


def verify(
    trace: Trace,
    result: Result,
    *,
    budget: int = DEFAULT_BUDGET,
    samples: int = DEFAULT_SAMPLES,
    records: Records | None = None,
) -> Verification:
    """Checks a result's guards, witnesses, outputs and conflict.

    `records` from an earlier run save the search for proofs, and are checked like new ones. `budget` is the most z3
    calls to make for what is left. If they leave something unproved, `samples` points are tried.
    """
    comparison, calls = Comparison(trace, result), Budget(budget)
    # If the guards refuse the trace's example, that is the fault to tell, and not each witness that builds on it.
    faults = _first_fault(comparison, [] if comparison.example else [comparison.declared])
    flawed = [] if faults else list(comparison.witness_faults())
    faults += [*comparison.naming_faults(), *(fault for _, fault in flawed)]
    witnesses = sum(guard.witness is not None for guard in result.guards)
    checks = {"witnesses": Check(witnesses, [expr for expr, _ in flawed] + comparison.unjudged)}
    if faults:
        return Verification(faults, checks, len(comparison.compared), 0)

    base = comparison.admitted_point()
    problems, replayer = problems_of(trace, result), _Replayer(base)
    left = {name: replayer.unproved(name, problem, (records or {}).get(name)) for name, problem in problems.items()}
    if any(left.values()):
        base = base or _any_point(trace, comparison.guards, calls)
        starts = [base, *comparison.witness_points()]
        doubted = [claim for claims in left.values() for claim in claims]
        faults = _first_fault(comparison, starts, doubted)
        for name, claims in left.items():
            if claims and not faults:
                left[name], faults = _ask_z3(problems[name], claims, comparison, base, calls)
        if any(left.values()) and not faults:
            walk = sample_points(comparison.guards, starts, comparison.is_admitted, seed=0)
            faults = _first_fault(comparison, islice(walk, len(starts), samples), doubted)

    totals = Counter(claim.check for problem in problems.values() for claim in problem.claims)
    totals["order"] = len(result.guards)  # one that cannot be undefined needs no proof
    for name in ("order", *["conflict"] * ("conflict" in problems), "guards", "assertions", "outputs"):
        checks[name] = Check(totals[name], [c.label for claims in left.values() for c in claims if c.check == name])
    return Verification(faults, checks, len(comparison.compared), calls.calls, replayer.accepted, replayer.refusals)


class _Replayer:
    def __init__(self, example: Point) -> None:
        self._example = example
        self.accepted: dict[str, Record] = {}
        self.refusals: list[str] = []

    def unproved(self, name: str, problem: Problem, given: Record | None) -> list[Claim]:
        claims = problem.claims if given is None else self._replay(name, problem, given)
        if claims:
            hints = {number for claim in claims for number in claim.hints}
            claims = self._replay(name, problem, find_record(problem.premises, problem.goals, hints, self._example))
        return claims

    def _replay(self, name: str, problem: Problem, record: Record) -> list[Claim]:
        try:
            proved = replay(problem.premises, problem.goals, record)
        except BadRecordError as error:
            self.refusals.append(f"the record for {name} is refused: {error}")
            return problem.claims
        self.accepted[name] = record
        return [claim for number, claim in enumerate(problem.claims) if number not in proved]


def _ask_z3(
    problem: Problem, claims: list[Claim], comparison: Comparison, base: Point, budget: Budget
) -> tuple[list[Claim], list[Fault]]:
    """The claims that are still unproved, and a fault if one of z3's points shows it."""
    left, faults, questioner, count = [], [], None, None
    for claim in claims:
        if not faults and budget.calls < budget.limit:
            if questioner is None or count != claim.goal.premises:
                count = claim.goal.premises
                questioner = Questioner(problem.premises[:count], base, budget)
            if questioner.proves(claim.goal.term, [problem.premises[number] for number in claim.hints]):
                continue
            faults = _first_fault(comparison, questioner.suspects)
        left.append(claim)
    return left, faults


def _count(steps: Sequence[Step]) -> int:
    return len(steps) + sum(_count(step[2]) + _count(step[3]) for step in steps if step[0] == "cases")


def _first_fault(
    comparison: Comparison, points: Iterable[Point], doubted: Sequence[Claim] | None = None
) -> list[Fault]:
    return list(islice(filter(None, (comparison.fault_at(point, doubted) for point in points)), 1))


def _any_point(trace: Trace, guards: list[Term], budget: Budget) -> Point:
    """One that the guards admit, if z3 finds one."""
    plain = {name: next((v for v in (s.min, s.max) if v is not None), 1) for name, s in trace.symbols.items()}
    return plain | (budget.find([*domain_of(trace), *guards]).point or {})
