"""From a trace's assertions to the few guards that mean the same."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ..solver import FALSE, Evaluator, Point, Term, TooLargeError, and_, symbol
from ..solver.reduction.reducer import Needed, Reduced, Reducer
from ..solver.terms.term import symbols_of
from .diagnosis import diagnose
from .quickxplain import smallest_sufficient
from .result import Guard, Result, Stats
from .trace import Origin, Tensor, Trace, tensor_part
from .wide_choices import are_many, is_wide

UNUSED_EXAMPLE = "the example is not used"


def minimize(trace: Trace, *, z3: bool = True) -> Result:
    """Guards that admit exactly what the trace admits. With `z3=False`, what our solver cannot decide stays."""
    started = time.perf_counter()
    example = trace.example
    reducer, reduced = _reduced(trace, z3)
    warnings = trace.warnings.copy()
    z3_calls, conflict, outputs = reduced.z3_calls, None, {}

    is_valid = reduced.point is not None and all(reduced.point[name] == value for name, value in example.items())
    complete = len(example) == len(trace.symbols)
    if not is_valid and (problem := _example_problem(trace, example)):
        warnings.append(f"{UNUSED_EXAMPLE}: {problem}")
    trusted = reduced.point if is_valid and complete else None

    if reduced.guards is None:
        conflict, more_calls = _conflict(trace, z3)
        z3_calls += more_calls
        guards = [Guard(FALSE, conflict, _any_point(trace))]
    else:
        guards = _guards(trace, reduced, whole_witnesses=trusted is None)
        outputs = _simplified_outputs(trace, reducer)
    stats = Stats(len(trace.assertions) - trace.assumed, z3_calls, time.perf_counter() - started)
    result = Result(guards, outputs, trace.symbols, trace.basis, stats, trusted, reduced.point, conflict, warnings)
    if trace.compilation is not None:
        result = replace(result, compilation=trace.compilation, inputs=trace.inputs, deferred=trace.deferred)
    elif not guards:  # fixed sizes are then all that there is to say
        result = replace(result, inputs=trace.inputs)
    result = replace(result, function=trace.function, recompiles=trace.recompiles)
    diagnosis = None if trace.complaint is None else diagnose(trace.complaint, z3=z3)
    return replace(
        result, assumptions=trace.assumptions.copy(), not_understood=trace.not_understood, diagnosis=diagnosis
    )


def _reduced(trace: Trace, z3: bool) -> tuple[Reducer, Reduced]:
    """Wide choices are kept as they stand, where the valid point of all the rest passes them."""
    wide = {number: each.term for number, each in enumerate(trace.assertions) if is_wide(each.term)}
    reducer = _reducer(trace, [number for number in range(len(trace.assertions)) if number not in wide], z3)
    for number, term in list(wide.items()):
        if not are_many({reducer.simplify(symbol(name)) for name in symbols_of(term)}):
            reducer.add([(number, wide.pop(number))])
    reduced = reducer.reduce(trace.example)
    if not wide or reduced.guards is None:
        return reducer, reduced
    point, all_wide = reduced.point, and_(*wide.values())
    if point is None or not Evaluator(point).holds(all_wide):
        reducer = _reducer(trace, range(len(trace.assertions)), z3)
        return reducer, reducer.reduce(trace.example)
    guards = [
        guard if guard.witness and Evaluator(point | guard.witness).holds(all_wide) else guard._replace(witness=None)
        for guard in reduced.guards
    ]
    return reducer, reduced._replace(guards=guards + [Needed(term, (number,), None) for number, term in wide.items()])


def _reducer(trace: Trace, numbers: Sequence[int], z3: bool) -> Reducer:
    # Strides follow from sizes, and later inputs from earlier ones.
    symbols = sorted(
        trace.symbols.values(), key=lambda s: (part := tensor_part(s.name)) is not None and part.kind != "size"
    )
    reducer = Reducer({symbol.name: (symbol.min, symbol.max) for symbol in symbols}, z3=z3)
    for stage in _stages(trace, numbers):
        reducer.add(stage)
    return reducer


def _stages(trace: Trace, numbers: Sequence[int]) -> list[list[tuple[int, Term]]]:
    """Plain equations go first and plain bounds next, since they make everything else simpler."""
    equations, bounds, rest = [], [], []
    assertions = trace.assertions
    for number in numbers:
        term = assertions[number][0]
        args = term.args[0].args if term.op == "not" else term.args
        if len(args) != 2 or args[0].args or args[1].args:
            rest.append((number, term))
        else:
            (equations if term.op == "eq" else bounds).append((number, term))
    return [equations, bounds, rest]


def _guards(trace: Trace, reduced: Reduced, whole_witnesses: bool) -> list[Guard]:
    base = reduced.point if whole_witnesses and reduced.point is not None else {}
    return [
        Guard(term, _origins(trace, origins), None if witness is None else base | witness)
        for term, origins, witness in reduced.guards or ()
    ]


def _origins(trace: Trace, numbers: Sequence[int]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(trace.assertions[number].origin for number in sorted(numbers)))


def _simplified_outputs(trace: Trace, reducer: Reducer) -> dict[str, Tensor]:
    done: dict[Term, Term] = {}

    def simplified(term: Term) -> Term:
        if term.op != "const" and term not in done:
            done[term] = reducer.simplify(term)
        return done.get(term, term)

    return {
        name: replace(
            tensor,
            shape=tuple(map(simplified, tensor.shape)),
            strides=tensor.strides and tuple(map(simplified, tensor.strides)),
            storage_offset=None if tensor.storage_offset is None else simplified(tensor.storage_offset),
        )
        for name, tensor in trace.outputs.items()
    }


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


def _conflict(trace: Trace, z3: bool) -> tuple[tuple[Origin, ...], int]:
    """A small set of assertions that contradict each other, and the z3 calls that finding it took."""
    z3_calls = 0

    def contradictory(numbers: Sequence[int]) -> bool:
        nonlocal z3_calls
        outcome, calls = _reducer(trace, numbers, z3 and z3_calls < 16).find_point({})
        z3_calls += calls
        return outcome == "none"

    numbers = smallest_sufficient(range(len(trace.assertions)), contradictory)
    return _origins(trace, numbers), z3_calls


def _any_point(trace: Trace) -> Point:
    """Every input is a witness of the guard `False`."""
    return {name: next(n for n in (s.min, s.max, 0) if n is not None) for name, s in trace.symbols.items()}
