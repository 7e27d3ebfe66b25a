"""What each assumption saves in guards, and what it costs in valid inputs."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from ..solver import Point, Solver, Term, and_, eq, not_, symbol
from ..solver.partial import definedness
from .assumptions import assume, conditions, spelled_out, with_inputs
from .minimizing import minimize
from .result import Result
from .trace import Trace


class AssumptionEffect(NamedTuple):
    assumption: str
    guards_before: int
    guards_after: int | None  # None if it leaves no valid input
    status: Literal["found", "none", "unknown"]  # of the search for a valid input that it gives up
    gives_up: Point | None  # every symbol
    changes: Point | None  # the part of `gives_up` that differs from the example, or from another valid input

    @property
    def saves(self) -> int | None:
        """Negative where the assumption's own guards outnumber those that it makes needless."""
        return None if self.guards_after is None else self.guards_before - self.guards_after

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"saves": self.saves}


def weigh_assumptions(trace: Trace, assumptions: Iterable[str], *, z3: bool = True) -> list[AssumptionEffect]:
    """The effect of each assumption, on top of those before it."""
    effects = []
    trace = with_inputs(trace)
    before = minimize(trace, z3=z3)
    for text in spelled_out(assumptions):
        narrowed = assume(trace, [text])
        after = minimize(narrowed, z3=z3)
        status, point = _given_up(trace, before, conditions(trace, text), z3)
        base = before.valid_point or {}
        changes = point and ({name: value for name, value in point.items() if base.get(name) != value} or point)
        count = len(after.guards) if after.conflict is None else None
        effects.append(AssumptionEffect(text, len(before.guards), count, status, point, changes))
        trace, before = narrowed, after
    return effects


def _given_up(
    trace: Trace, result: Result, demands: list[Term], z3: bool
) -> tuple[Literal["found", "none", "unknown"], Point | None]:
    solver = Solver(z3=z3)
    for name, declared in trace.symbols.items():
        if name not in trace.data_symbols:
            solver.assume(symbol(name) >= declared.min if declared.min is not None else eq(symbol(name), symbol(name)))
            solver.assume(and_(declared.max is None or symbol(name) <= declared.max))
    for guard in result.guards:
        solver.assume(guard.term)
    gave_up = False
    for demand in demands:
        search = solver.find(not_(and_(definedness(demand), demand)), near=result.valid_point)
        if search.point is not None:
            return "found", {name: search.point[name] for name in trace.symbols if name in search.point}
        gave_up = gave_up or search.status == "unknown"
    return "unknown" if gave_up else "none", None
