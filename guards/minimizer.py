"""From a trace's assertions to the few guards that mean the same."""

import time
from dataclasses import replace
from functools import cache

from ..solver import FALSE, Evaluator, Point, Term, TooLargeError
from ..solver.reduction.reducer import Reducer
from ..solver.reduction.stages import Needed
from .attempts import Attempts, guard_of
from .diagnosis import diagnose
from .result import Result, Stats
from .trace import Tensor, Trace

UNUSED_EXAMPLE = "the example is not used"
_MAX_WITNESS_VALUES = 1_000_000  # whole witnesses grow with the square of the symbols


def minimize(trace: Trace, *, z3: bool = True) -> Result:
    """Guards that admit exactly what the trace admits. With `z3=False`, what our solver cannot decide stays."""
    started = time.perf_counter()
    example = trace.example
    attempts = Attempts(trace, z3)
    reducer, reduced, guards = attempts.shortest(example)
    warnings = trace.warnings.copy()
    conflict, outputs = None, {}

    is_valid = reduced.point is not None and all(reduced.point[name] == value for name, value in example.items())
    complete = len(example) == len(trace.symbols)
    if not is_valid and (problem := _example_problem(trace, example)):
        warnings.append(f"{UNUSED_EXAMPLE}: {problem}")
    trusted = reduced.point if is_valid and complete else None

    if reduced.guards is None:
        guards = [guard_of(trace, Needed(FALSE, attempts.conflict(), _any_point(trace)))]
        conflict = guards[0].origins
    else:
        if trusted is None and reduced.point is not None:
            if len(guards) * len(trace.symbols) > _MAX_WITNESS_VALUES:
                trusted = reduced.point
            else:
                guards = [g if g.witness is None else replace(g, witness=reduced.point | g.witness) for g in guards]
        outputs = _simplified_outputs(trace, reducer)
    stats = Stats(len(trace.assertions) - trace.assumed, attempts.z3_calls, time.perf_counter() - started)
    result = Result(guards, outputs, trace.symbols, trace.basis, stats, trusted, reduced.point, conflict, warnings)
    if trace.compilation is not None:
        result = replace(result, compilation=trace.compilation, inputs=trace.inputs, deferred=trace.deferred)
    elif not guards:  # fixed sizes are then all that there is to say
        result = replace(result, inputs=trace.inputs)
    return replace(
        result,
        assumptions=trace.assumptions.copy(),
        not_understood=trace.not_understood,
        function=trace.function,
        diagnosis=None if trace.complaint is None else diagnose(trace.complaint, z3=z3),
        recompiles=trace.recompiles,
    )


def _simplified_outputs(trace: Trace, reducer: Reducer) -> dict[str, Tensor]:
    @cache
    def simplified(term: Term) -> Term:
        return term if term.op == "const" else reducer.simplify(term)

    tensors = {
        identity: replace(
            tensor,
            shape=tuple(map(simplified, tensor.shape)),
            strides=tensor.strides and tuple(map(simplified, tensor.strides)),
            storage_offset=None if tensor.storage_offset is None else simplified(tensor.storage_offset),
        )
        for identity, tensor in {id(tensor): tensor for tensor in trace.outputs.values()}.items()
    }
    return {name: tensors[id(tensor)] for name, tensor in trace.outputs.items()}


def _example_problem(trace: Trace, example: Point) -> str | None:
    for name, value in example.items():
        symbol = trace.symbols[name]
        if (symbol.min is not None and value < symbol.min) or (symbol.max is not None and value > symbol.max):
            return f"{name} cannot be {value}"
    evaluator = Evaluator(example)
    for assertion in trace.assertions:
        try:
            if not evaluator.holds(assertion.term):
                return f"it breaks {assertion.name}" + (f" (line {assertion.line})" if assertion.line else "")
        except (KeyError, TooLargeError):  # it lacks a symbol, or cannot be checked
            continue
    return None


def _any_point(trace: Trace) -> Point:
    """Every input is a witness of the guard `False`."""
    return {name: next(n for n in (s.min, s.max, 0) if n is not None) for name, s in trace.symbols.items()}
