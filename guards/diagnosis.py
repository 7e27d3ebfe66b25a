"""Second opinion on a tracer's complaint: that guards may fail on the declared ranges, or that a branch is open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..solver import Entailment, Evaluator, Solver, Term, and_, holds, symbol, to_python
from ..solver.terms.term import symbols_of
from .branches import Decision, decide
from .complaints import UNPRINTED_MIN, Branch, Complaint, DeadEnd, Dim, Suspect
from .slots import MAX_SIZE


class FixEffect(NamedTuple):
    """Counts of the declared sizes from `min` to `max`."""

    min: int
    max: int
    valid: int  # they pass the guards on this size
    kept: int  # of those, the fix allows so many
    still_fails: int | None  # a size that the fix allows and a guard refuses


@dataclass(frozen=True)
class Diagnosis:
    dims: list[tuple[Dim, FixEffect | None]]
    guards: list[tuple[Suspect, Entailment]]
    unread: Sequence[int]
    branches: list[tuple[Branch, Decision]]
    dead_ends: Sequence[DeadEnd]

    @property
    def all_hold(self) -> bool:
        proved = [answer.verdict == "implied" for _, answer in self.guards]
        proved += [decision.verdict == "always" for _, decision in self.branches]
        return bool(proved) and all(proved) and not self.unread

    def remark(self, suspect: Suspect, answer: Entailment) -> str | None:
        """What a counterexample rests on that the error does not say, or what lies behind it."""
        point = answer.counterexample or {}
        dims = [dim for dim, _ in self.dims if dim.symbol in point]
        if suspect.example is not None and dims:
            return (
                f"The example had {dims[0].name} = {suspect.example}, and PyTorch fixes any size that is 0 or 1 in the "
                "example. Export with an example of 2 or more there."
            )
        if len(dims) == 1 and not dims[0].has_range and _is_fixing(suspect.term):
            return (
                f"The code fixed {dims[0].name} at the example's size: it must match a static size, or goes through "
                "int(), range() or a loop. TORCH_LOGS=dynamic shows the line."
            )
        if unseen := [dim.name for dim in dims if not dim.has_range]:
            return f"The error does not give the range of {', '.join(dict.fromkeys(unseen))}."
        small = [dim for dim in dims if dim.min is None and point[dim.symbol] < UNPRINTED_MIN]
        if not small:
            return None
        bounds = (f"the minimum of {dim.name} is below {point[dim.symbol] + 1}" for dim in small)
        return f"That is only if {' and '.join(bounds)}: the error does not print a minimum of 2 or less."

    def passing(self, dim: Dim) -> tuple[int, int] | None:
        """Where no fix is suggested: how many sizes pass the guards on this one, of how many in its whole range."""
        failing = [s.term for s, answer in self.guards if dim.symbol in (answer.counterexample or {})]
        if dim.fix or dim.min is None or dim.max not in dim.window or symbols_of(*failing) != [dim.symbol]:
            return None
        points = [at for size in dim.window if (at := Evaluator({dim.symbol: size})).holds(dim.declared)]
        own = [s.term for s, _ in self.guards if symbols_of(s.term) == [dim.symbol]]
        return sum(all(map(at.holds, own)) for at in points), len(points)

    def to_json(self) -> dict[str, Any]:
        document = {
            "all_hold": self.all_hold,
            "dims": [
                {"name": dim.name, "symbol": dim.symbol, "min": dim.min or 0, "max": dim.max, "fix": dim.fix}
                | {"fix_effect": effect and effect._asdict()}
                | ({"min_stated": False} if dim.min is None else {})
                | ({"passing": counts[0], "declared": counts[1]} if (counts := self.passing(dim)) else {})
                for dim, effect in self.dims
            ],
            "guards": [
                {"expr": to_python(suspect.term), "line": suspect.line}
                | answer.to_json()
                | ({"remark": remark} if (remark := self.remark(suspect, answer)) else {})
                for suspect, answer in self.guards
            ],
        }
        branches = [
            decision.to_json() | {"line": branch.line, "advice": branch_advice(branch, decision)}
            for branch, decision in self.branches
        ]
        optional = {"unread": [*self.unread], "branches": branches, "dead_ends": [e._asdict() for e in self.dead_ends]}
        return document | {key: value for key, value in optional.items() if value}


def _is_fixing(term: Term) -> bool:
    return term.op == "eq" and {arg.op for arg in term.args} == {"symbol", "const"}


def branch_advice(branch: Branch, decision: Decision) -> str:
    if decision.check is not None:
        names = "" if decision.spelled else ", in your code's names"
        advice = f"PyTorch lacks a proof. Put this before the branch{names}, or export under shapegate's assist()."
        hinted = " The paste lacks `(unhinted: ...)`, so a number here may be a size of the example."
        return advice + hinted * branch.is_hinted
    if decision.verdict == "contradictory":
        return "Correct the torch._check calls before it."
    if branch.is_sampled:
        return "It rests on floats, of which nothing is proved. Keep both sides with torch.cond or torch.where."
    keep = "keep both sides with torch.cond" if branch.term.sort == "bool" else "keep it symbolic: no int() or range()"
    return (
        f"If your data has only one outcome, state it with torch._check; otherwise {keep}. "
        "An error does not list the checks that you made already: exporting under shapegate's assist() uses them."
    )


def diagnose(complaint: Complaint, *, z3: bool = True) -> Diagnosis:
    """Judges each guard on the declared ranges alone, without the other guards."""
    dims = {dim.symbol: dim for dim in complaint.dims}
    guards = [(suspect, _judged(suspect.term, dims, complaint.ties, z3)) for suspect in complaint.suspects]
    doubtful = [suspect.term for suspect, answer in guards if answer.verdict != "implied"]
    by_example = symbols_of(*(suspect.term for suspect in complaint.suspects if suspect.example is not None))
    is_counted = {name: name not in by_example and not complaint.unread for name in dims}
    effects = [(dim, _effect(dim, doubtful) if is_counted[dim.symbol] else None) for dim in complaint.dims]
    branches = [(branch, decide(branch, z3=z3)) for branch in complaint.branches]
    return Diagnosis(effects, guards, complaint.unread, branches, complaint.dead_ends)


def _judged(claim: Term, dims: dict[str, Dim], ties: Sequence[Term], z3: bool) -> Entailment:
    """A size that is surely in the range is the best counterexample, then 1, and then 0."""
    names = symbols_of(claim)
    own = [dims[name] for name in names]
    ties = [tie for tie in ties if set(symbols_of(tie)) <= set(names)]
    z3_calls, is_proved = 0, False
    for least in (UNPRINTED_MIN, 1, 0) if any(dim.min is None for dim in own) else (0,):
        lows = {dim.symbol: least if dim.min is None else dim.min for dim in own}
        answer = _judged_from(claim, own, lows, ties, z3)
        z3_calls, is_proved = z3_calls + answer.z3_calls, answer.verdict == "implied"
        if answer.counterexample is not None:
            return Entailment("not-implied", answer.counterexample, z3_calls)
    return Entailment("implied" if is_proved else "unknown", None, z3_calls)


def _judged_from(claim: Term, own: list[Dim], lows: dict[str, int], ties: list[Term], z3: bool) -> Entailment:
    solver = Solver(z3=z3)
    for dim in own:
        size = symbol(dim.symbol)
        solver.assume(and_(size >= lows[dim.symbol], dim.max is None or size <= dim.max, dim.declared, *ties))
    answer = solver.entails(claim, near=lows)
    if answer.verdict == "unknown" or any(size > MAX_SIZE for size in (answer.counterexample or {}).values()):
        for dim in own:  # only now, since such bounds slow a proof down
            solver.assume(symbol(dim.symbol) <= MAX_SIZE)
        answer = solver.entails(claim, near=lows)
    if answer.verdict == "implied" or len(own) != 1:
        return answer
    [dim] = own
    for size in range(lows[dim.symbol], dim.window.stop):  # the smallest failing size says most
        point = {dim.symbol: size}
        if holds(dim.declared, point) and not holds(claim, point):
            return Entailment("not-implied", point, answer.z3_calls)
    return Entailment("implied", None, answer.z3_calls) if dim.max in dim.window else answer


def _effect(dim: Dim, doubtful: list[Term]) -> FixEffect | None:
    involved = [term for term in doubtful if dim.symbol in symbols_of(term)]
    own = [term for term in involved if len(symbols_of(term)) == 1]
    if dim.fixed is None or not dim.has_range or not dim.window:
        return None
    if involved and not own:  # other sizes decide which are valid
        return None
    valid, kept, still_fails = 0, 0, None
    for size in dim.window:
        at = Evaluator({dim.symbol: size})
        if not at.holds(dim.declared):
            continue
        if all(map(at.holds, own)):
            valid, kept = valid + 1, kept + at.holds(dim.fixed)
        elif still_fails is None and at.holds(dim.fixed):
            still_fails = size
    return FixEffect(dim.window[0], dim.window[-1], valid, kept, still_fails)
