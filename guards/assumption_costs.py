"""What each assumption saves in guards, and what it costs in valid inputs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..solver import Evaluator, Point, Solver, Term, symbol
from .assumptions import applicable, assume, conditions, spelled_out, with_inputs
from .conditions import Status, fails
from .minimizer import minimize
from .result import Result
from .trace import Trace


class AssumptionEffect(NamedTuple):
    assumption: str
    guards_before: int
    guards_after: int | None  # None if it leaves no valid input
    status: Status  # of the search for a valid input that it gives up
    gives_up: Point | None  # every symbol
    changes: Point | None  # the part of `gives_up` that differs from the example, or from another valid input
    inputs: dict[str, Any] | None  # `gives_up` as the tensors of a request

    @property
    def saves(self) -> int | None:
        """Negative where the assumption's own guards outnumber those that it makes needless."""
        return None if self.guards_after is None else self.guards_before - self.guards_after

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"saves": self.saves}


def weigh_assumptions(
    trace: Trace, assumptions: Iterable[str] | None = None, *, z3: bool = True
) -> list[AssumptionEffect]:
    """The effect of each assumption, on top of those before it that left a valid input.

    By default it weighs the named assumptions that apply to the trace.
    """
    effects = []
    trace = with_inputs(trace)
    before = minimize(trace, z3=z3)
    for text in applicable(trace) if assumptions is None else spelled_out(assumptions):
        narrowed = assume(trace, [text])
        after = minimize(narrowed, z3=z3)
        status, point = _given_up(trace, before, conditions(trace, text), z3)
        base = before.valid_point or {}
        changes = point and ({name: value for name, value in point.items() if base.get(name) != value} or point)
        count = len(after.guards) if after.conflict is None else None
        inputs = None if point is None else _tensors_at(trace, point)
        effects.append(AssumptionEffect(text, len(before.guards), count, status, point, changes, inputs))
        if count is not None:
            trace, before = narrowed, after
    return effects


def _given_up(trace: Trace, result: Result, demands: list[Term], z3: bool) -> tuple[Status, Point | None]:
    solver = Solver(z3=z3)
    for name, declared in trace.symbols.items():
        if declared.min is not None and name not in trace.data_symbols:
            solver.assume(symbol(name) >= declared.min)
        if declared.max is not None and name not in trace.data_symbols:
            solver.assume(symbol(name) <= declared.max)
    for guard in result.guards:
        solver.assume(guard.term)
    status: Status = "none"
    for demand in demands:
        search = solver.find(fails(demand), near=result.valid_point)
        if search.point is not None:
            point = (result.valid_point or {}) | search.point
            return "found", {name: point.get(name, 0) for name in trace.symbols if name not in trace.data_symbols}
        status = "unknown" if search.status == "unknown" else status
    return status, None


def _tensors_at(trace: Trace, point: Point) -> dict[str, Any]:
    value, request = Evaluator(point).value, {}
    for name, tensor in trace.inputs.items():
        entry: dict[str, Any] = {"shape": [*map(value, tensor.shape)]}
        if tensor.container == "optional" and not entry["shape"].pop():
            continue
        if tensor.strides:
            entry["strides"] = [*map(value, tensor.strides)]
        if tensor.storage_offset is not None:
            entry["storage_offset"] = value(tensor.storage_offset)
        request[name] = entry if len(entry) > 1 else entry["shape"]
    return request
