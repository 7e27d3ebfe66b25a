"""From a trace to a contract."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...solver import Point, Solver, Term, eq, evaluate, symbol, to_python
from ...solver.terms.definedness import definedness
from ...solver.terms.term import symbols_of
from ..assumptions import assume, named_axes, replace_symbols, spelled_out, with_inputs
from ..conditions import inverse, solver_within
from ..digests import digest_of
from ..errors import InputError
from ..minimizer import minimize
from ..result import Result
from ..slots import MAX_SIZE, Slot, shown_name, slot_name, slots_of
from ..trace import Assertion, Origin, Symbol, Tensor, Trace
from ..wide_choices import is_wide
from .blame import attributed, known_to_fail, premises_of
from .boxes.intervals import holds_throughout
from .check.messages import origins_text
from .contract import Contract
from .equations import as_authors_write
from .space import Rule, domain, with_dtypes_narrowed
from .usual.sizes import Sizer

_MAX_ASKED = 8  # axes of one name that the solver is asked about


class NoValidInputError(InputError):
    """The contract would refuse every request."""


def make_contract(
    trace: Trace,
    assumptions: Iterable[str] = (),
    *,
    strided: bool = False,
    source: bytes | os.PathLike[str] | None = None,
    z3: bool = True,
) -> Contract:
    """Minimizes a trace and binds the guards to its inputs. `source` is the file or its content, for the digest.

    Tensors are assumed `contiguous`, unless `strided`: then requests carry strides and offsets too.
    """
    return contract_and_result(trace, assumptions, strided, source, z3)[0]


def contract_and_result(
    trace: Trace, assumptions: Iterable[str], strided: bool, source: bytes | os.PathLike[str] | None, z3: bool
) -> tuple[Contract, Result]:
    if trace.is_advice:
        raise InputError(
            "this says why PyTorch stopped or recompiled, which `minimize` explains, and not which shapes are valid; "
            "a contract needs TORCH_LOGS=dynamic,guards or a .pt2 archive"
        )
    asked = spelled_out(assumptions)
    narrowed = assume(with_inputs(trace), asked if strided else ["contiguous", *asked])
    bound, integers = _bound_to_slots(_with_outputs_defined(narrowed))
    result = minimize(_within_int64(bound, integers), z3=z3)
    if result.conflict is not None:
        raise _no_valid_input(trace, asked, strided, result.conflict, z3)

    outputs = {name: replace(tensor, strides=None, storage_offset=None) for name, tensor in result.outputs.items()}
    inputs, outputs = with_dtypes_narrowed(bound.inputs, outputs)
    point = result.valid_point or {}
    symbols = {
        name: declared._replace(min=_low(declared, name in integers.values()), example=point.get(name), label=None)
        for name in symbols_of(*slots_of(inputs, integers).values())
        for declared in [bound.symbols[name]]
    }
    int64 = {name: domain(slot) for slot, term in slots_of(inputs, integers).items() if (name := term.value) in symbols}
    needed = [g for g in result.guards if g.witness is not None or not holds_throughout(g.term, int64)]
    guards = tuple(as_authors_write(bound, attributed(bound, needed)))
    impossible = [f"no dtype suits {shown_name(name)}" for name, tensor in inputs.items() if tensor.dtypes == set()]
    strays = [f"{shown_name(name)} is in no tensor, so requests must give it too" for name in integers if inputs]
    contract = Contract(
        inputs,
        guards,
        outputs,
        symbols,
        trace.basis,
        integers,
        assumptions=tuple(narrowed.assumptions),
        minimal=all(guard.witness is not None for guard in needed),
        data_symbols=bound.data_symbols,
        deferred=tuple(_needed_checks(bound, guards)),
        known_to_fail=known_to_fail(bound),
        premises=premises_of(bound),
        not_understood=tuple(trace.not_understood),
        notes=(*trace.notes, *_notes_on_names(bound, guards, point)),
        warnings=(*result.warnings, *impossible, *strays),
        initializers=trace.initializers,
        digest=None if source is None else digest_of(source),
    )
    return _with_usual_example(contract, trace.example), result


def _needed_checks(trace: Trace, guards: tuple[Rule, ...]) -> Iterator[Rule]:
    """The deferred checks, as simple as the guards let them be. Layers that repeat a check then say it once."""
    if not trace.deferred:
        return
    solver, seen = solver_within(trace.symbols.values(), (guard.term for guard in guards), z3=False), set()
    for check in trace.deferred:
        term = solver.simplify(check.term)
        if (text := to_python(term)) not in seen and text != "True":
            seen.add(text)
            yield Rule(check.term if term.op == "const" else term, (check.origin,))


def _with_outputs_defined(trace: Trace) -> Trace:
    """A model that cannot work out the size of an output does not run."""
    defined = [
        Assertion(definedness(size), f"the output {shown_name(name)}")
        for name, tensor in trace.outputs.items()
        for size in tensor.shape
        if size.partial and trace.data_symbols.keys().isdisjoint(symbols_of(size))
    ]
    return replace(trace, assertions=[*trace.assertions, *defined], assumed=trace.assumed + len(defined))


def _with_usual_example(contract: Contract, given: Point) -> Contract:
    """Sizes that the source leaves to us are those that people send."""
    example = contract.space.example
    if all(example[name] == given.get(name) for name in contract.symbols):
        return contract
    if any(each.example is None for each in contract.symbols.values()):
        return contract  # no valid point was found
    point = Sizer(contract).usual(example, {name: size for name, size in given.items() if name in example})
    return replace(contract, symbols={name: s._replace(example=point[name]) for name, s in contract.symbols.items()})


def _low(declared: Symbol, is_integer: bool) -> int | None:
    return declared.min if is_integer else max(declared.min or 0, 0)


def _within_int64(trace: Trace, integers: dict[str, str]) -> Trace:
    """Every request is held to int64, so guards that say no more than that are dropped."""
    symbols = {}
    for name, declared in trace.symbols.items():
        if name not in trace.data_symbols:
            low = _low(declared, name in integers.values())
            high = MAX_SIZE if declared.max is None else min(declared.max, MAX_SIZE)
            declared = declared._replace(min=-MAX_SIZE - 1 if low is None else max(low, -MAX_SIZE - 1), max=high)
        symbols[name] = declared
    return replace(trace, symbols=symbols)


def _bound_to_slots(trace: Trace) -> tuple[Trace, dict[str, str]]:
    """Leaves only constants and symbols in the inputs. Symbols that no tensor gives become integer inputs."""
    slots = slots_of(trace.inputs)
    given = {term.value for term in slots.values() if term.op == "symbol"}
    symbols, assertions = trace.symbols.copy(), trace.assertions.copy()
    solved: dict[str, Term] = {}
    for slot, term in slots.items():
        if term.args:
            name = slot_name(slot, symbols)
            examples = {s: example for s in symbols_of(term) if (example := symbols[s].example) is not None}
            example = evaluate(term, examples) if len(examples) == len(symbols_of(term)) else None
            symbols[name] = Symbol(name, 0, None, None if example is None else int(example))
            slots[slot] = symbol(name)
            assertions.append(Assertion(eq(slots[slot], term), "declared shape"))
            hidden = [s for s in symbols_of(term) if s not in given and s not in solved]
            if hidden and (solution := inverse(term, slots[slot])) is not None:
                solved[hidden[0]] = solution
    for slot, term in slots_of(trace.inputs).items():
        if hidden := [name for name in symbols_of(term) if name not in given and name not in solved]:
            raise InputError(f"a request cannot tell {hidden[0]} from {slot}; give that axis a symbol of its own")

    inputs = {name: _filled(name, tensor, slots) for name, tensor in trace.inputs.items()}
    trace = replace_symbols(replace(trace, symbols=symbols, assertions=assertions, inputs=inputs), solved)
    given = set(symbols_of(*slots.values()))
    others = [name for name in trace.symbols if name not in given and name not in trace.data_symbols]
    if others and inputs:
        used = set(symbols_of(*_terms_used(trace)))
        others = [name for name in others if name in used]
    integers: dict[str, str] = {}
    for name in others:
        label = trace.symbols[name].label or name
        while label in inputs or label in integers:
            label += "_"
        integers[label] = name
    return trace, integers


def _terms_used(trace: Trace) -> list[Term]:
    terms = [assertion.term for assertion in (*trace.assertions, *trace.deferred)]
    terms += [size for tensor in trace.outputs.values() for size in tensor.shape]
    terms += [term for data in trace.data_symbols.values() for term in data.terms]
    terms += [premise.condition for premise in trace.premises]
    return terms if trace.known_to_fail is None else [*terms, trace.known_to_fail]


def _filled(name: str, tensor: Tensor, slots: dict[Slot, Term]) -> Tensor:
    axes = range(len(tensor.shape))
    return replace(
        tensor,
        shape=tuple(slots[Slot(name, "size", axis)] for axis in axes),
        strides=tuple(slots[Slot(name, "stride", axis)] for axis in axes) if tensor.strides else None,
        storage_offset=slots.get(Slot(name, "storage_offset")),
    )


def _notes_on_names(trace: Trace, guards: tuple[Rule, ...], point: dict[str, int]) -> list[str]:
    groups: dict[str, list[Slot]] = {}
    for name, slot in named_axes(trace):
        groups.setdefault(name, []).append(slot)
    if all(len(group) == 1 for group in groups.values()):
        return []
    solver, sizes = Solver(z3=False), slots_of(trace.inputs)
    for name, declared in trace.symbols.items():
        if declared.min is not None:
            solver.assume(symbol(name) >= declared.min)
    for guard in guards:
        if not is_wide(guard.term):
            solver.assume(guard.term)
    notes = []
    for name, (first, *others) in groups.items():
        open_ = [slot for slot in others if solver.simplify(eq(sizes[slot], sizes[first])).op != "const"]
        asked, rest = open_[:_MAX_ASKED], open_[_MAX_ASKED:]
        loose = [slot for slot in asked if solver.entails(eq(sizes[slot], sizes[first]), point).verdict != "implied"]
        loose += rest if loose else []
        if loose:
            listed = ", ".join(map(str, loose[:4])) + (f" and {len(loose) - 4} more" if len(loose) > 4 else "")
            notes.append(
                f"{listed} may differ from {first}, though they share the name {shown_name(name)}; "
                "the assumption named-dims makes them equal"
            )
    return notes


def _no_valid_input(
    trace: Trace, asked: list[str], strided: bool, conflict: tuple[Origin, ...], z3: bool
) -> NoValidInputError:
    def fits(assumptions: list[str]) -> bool:
        return (
            minimize(_within_int64(*_bound_to_slots(assume(with_inputs(trace), assumptions))), z3=z3).conflict is None
        )

    places = origins_text(conflict, 6)
    if not strided and fits(asked):
        return NoValidInputError(
            f"the assumption 'contiguous' leaves no valid input: the trace needs other strides or offsets ({places}). "
            "Use --strided (strided=true in the library or over HTTP) for a contract whose requests carry them"
        )
    if asked and fits([]):
        return NoValidInputError(f"the assumptions leave no valid input ({places})")
    if minimize(trace, z3=z3).conflict is None:
        return NoValidInputError(f"no request is valid: it needs a negative size, or a number past int64 ({places})")
    return NoValidInputError(f"no input is valid: these contradict each other: {places}")
