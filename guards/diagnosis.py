"""Second opinion on a tracer's complaint that guards may fail within the ranges that the user declared."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..solver import Entailment, Evaluator, Solver, Term, and_, holds, symbol, to_python
from ..solver.terms.term import symbols_of
from .trace import Complaint, Dim, Suspect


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

    @property
    def all_hold(self) -> bool:
        return all(answer.verdict == "implied" for _, answer in self.guards)

    def to_json(self) -> dict[str, Any]:
        return {
            "all_hold": self.all_hold,
            "dims": [
                {"name": dim.name, "symbol": dim.symbol, "min": dim.min, "max": dim.max, "fix": dim.fix}
                | {"fix_effect": effect and effect._asdict()}
                for dim, effect in self.dims
            ],
            "guards": [
                {"expr": to_python(suspect.term), "line": suspect.line} | answer.to_json()
                for suspect, answer in self.guards
            ],
        }


def diagnose(complaint: Complaint, *, z3: bool = True) -> Diagnosis:
    """Judges each guard on the declared ranges alone, without the other guards."""
    dims = {dim.symbol: dim for dim in complaint.dims}
    guards = [(suspect, _judged(suspect.term, dims, z3)) for suspect in complaint.suspects]
    doubtful = [suspect.term for suspect, answer in guards if answer.verdict != "implied"]
    return Diagnosis([(dim, _effect(dim, doubtful)) for dim in complaint.dims], guards)


def _judged(claim: Term, dims: dict[str, Dim], z3: bool) -> Entailment:
    own = [dims[name] for name in symbols_of(claim)]
    solver = Solver(z3=z3)
    for dim in own:
        size = symbol(dim.symbol)
        solver.assume(and_(size >= dim.min, dim.max is None or size <= dim.max, dim.declared))
    answer = solver.entails(claim, near={dim.symbol: dim.min for dim in own})
    if answer.verdict == "implied" or len(own) != 1:
        return answer
    [dim] = own
    for size in dim.window:  # the smallest failing size says most
        point = {dim.symbol: size}
        if holds(dim.declared, point) and not holds(claim, point):
            return Entailment("not-implied", point, answer.z3_calls)
    return Entailment("implied", None, answer.z3_calls) if dim.max in dim.window else answer


def _effect(dim: Dim, doubtful: list[Term]) -> FixEffect | None:
    involved = [term for term in doubtful if dim.symbol in symbols_of(term)]
    own = [term for term in involved if len(symbols_of(term)) == 1]
    if dim.fixed is None or not dim.window or (involved and not own):  # then other sizes decide which are valid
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
