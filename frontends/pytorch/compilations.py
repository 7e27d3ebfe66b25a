"""Chooses among the compilations of a log or the programs of an archive, and unites several."""

import contextlib
from dataclasses import replace

from ...guards import Assertion, InputError, Tensor, Trace
from ...guards.conditions import total
from ...guards.identifiers import safe_names
from ...guards.slots import Slot, listing, shown_name, slot_name, slots_of
from ...guards.trace import Symbol
from ...guards.wording import excerpt
from ...solver import Term, and_, eq, not_, or_, symbol, to_python
from ...solver.terms.term import substitute, symbols_of
from ..options import ModelOptions
from .builder import STATIC_SIZES, Builder


def chosen_traces(builders: dict[str, Builder], options: ModelOptions | None) -> list[Trace]:
    """Every compilation on its own, or else the one trace that `options.compilation` asks for."""
    options = options or ModelOptions()
    if options.allow_empty:
        raise InputError("allow-empty is an option for ONNX models; PyTorch's guards say themselves what may be empty")
    if options.as_written:
        raise InputError("as-written is an option for ONNX models; PyTorch's guards are always read as they stand")
    labels = list(builders) if options.compilation is None else _labels(options.compilation, list(builders))
    traces = [replace(builders[label].finish(options), compilation=label) for label in labels]
    known = dict.fromkeys(name for trace in traces for name in trace.inputs)
    for name in (*options.ranks, *options.dtypes):
        if name not in known:
            raise InputError(f"there is no input tensor {shown_name(name)}; {listing(known)}")
    if options.compilation is None or len(traces) == 1:
        return traces
    _check_comparable(traces)
    return [_united(traces)]


def choices(traces: list[Trace]) -> dict[str, str]:
    """The values of the option `compilation` that work, each with a title: the traces, and then their unions."""
    titles = {trace.compilation or "": trace.title for trace in traces}
    frames: dict[str, list[Trace]] = {}
    for label, trace in zip(titles, traces, strict=True):
        if "/" in label:
            frames.setdefault(label.rpartition("/")[0] + "/*", []).append(trace)
    is_one_function = len(frames) == 1 and len(*frames.values()) == len(traces)
    for value, members in (frames | ({} if is_one_function else {"all": traces})).items():
        with contextlib.suppress(InputError):
            if len(members) > 1 and not any(trace.complaint for trace in members):
                _check_comparable(members)
                functions = dict.fromkeys(trace.function for trace in members if trace.function)
                titles[value] = f"{value}: {', '.join([*functions, f'any of the {len(members)}'])}"
    return titles


def _labels(choice: str, labels: list[str]) -> list[str]:
    chosen = []
    for item in (item.strip().removeprefix("[").removesuffix("]") for item in choice.split(",")):
        if item in labels:
            found = [item]
        elif item == "all" or item.endswith("*"):
            found = [label for label in labels if item == "all" or label.startswith(item[:-1])]
        else:
            found = [label for number, label in enumerate(labels, 1) if item == str(number)]
        if not found:
            raise InputError(f"there is no compilation {excerpt(item)}; they are {', '.join(labels[:40])}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _check_comparable(traces: list[Trace]) -> None:
    """A contract has one rank and one set of dtypes for each input, whatever the sizes."""

    def refuse(a: Trace, b: Trace, reason: str) -> InputError:
        return InputError(f"cannot unite {a.compilation} and {b.compilation}: {reason}")

    complete = all(trace.inputs and STATIC_SIZES not in trace.not_understood for trace in traces)
    first: dict[str, Trace] = {}
    for trace in traces:
        if trace.is_advice:
            raise InputError(f"cannot unite {trace.compilation} with another: it is an error without guards")
        for name, tensor in trace.inputs.items():
            other = first.setdefault(name, trace)
            if len(tensor.shape) != len(other.inputs[name].shape):
                raise refuse(other, trace, f"they give {shown_name(name)} different ranks")
            if tensor.dtypes != other.inputs[name].dtypes:
                raise refuse(other, trace, f"they give {shown_name(name)} different dtypes")
        # One function need not read every input on every path.
        functions = {(each.compilation or "").rpartition(":")[2].rpartition("/")[0] for each in (trace, traces[0])}
        if trace.inputs.keys() != traces[0].inputs.keys() and not (
            complete and len(functions - {""}) == len(functions) == 1
        ):
            raise refuse(traces[0], trace, "they have different inputs")
        if not complete and _guarded(trace) != _guarded(traces[0]):
            raise refuse(
                traces[0], trace, "a size is static in one, and the log lacks its value; add guards to TORCH_LOGS"
            )


def _guarded(trace: Trace) -> set[str]:
    return set(symbols_of(*(assertion.term for assertion in trace.assertions)))


def _united(traces: list[Trace]) -> Trace:
    """Admits what any of them admits. What they all assert stays apart, with its origin."""
    labels = [trace.compilation or "" for trace in traces]
    united = Trace({}, [], compilation=",".join(labels))
    for trace in traces:
        united.symbols |= {name: each for name, each in trace.symbols.items() if name not in trace.data_symbols}
    layouts = [slots_of(trace.inputs) for trace in traces]
    slots = {slot: term for layout in layouts for slot, term in layout.items()}
    for slot in slots:
        terms = [layout.get(slot) for layout in layouts]
        symbols = [term for term in terms if term is not None and term.op == "symbol"]
        if symbols:
            slots[slot] = symbols[0]
        elif any(term is None or term.value != slots[slot].value for term in terms):
            name = slot_name(slot, united.symbols)
            united.symbols[name], slots[slot] = Symbol(name, 0), symbol(name)
    for name in dict.fromkeys(name for trace in traces for name in trace.inputs):
        united.inputs[name] = _tensor(name, next(t.inputs[name] for t in traces if name in t.inputs), slots)
    order = [*symbols_of(*slots_of(united.inputs).values()), *united.symbols]
    united.symbols = {name: united.symbols[name]._replace(example=None) for name in order}

    paths = [_assertions(trace, layout, slots) for trace, layout in zip(traces, layouts, strict=True)]
    common = {text: each for text, each in paths[0].items() if all(text in path for path in paths)}
    united.assertions = list(common.values())
    # A case is false where it is undefined, so that the next still gets its turn.
    cases = [and_(*(total(a.term) for text, a in path.items() if text not in common)) for path in paths]
    united.assertions.append(Assertion(or_(*cases), f"any of {', '.join(labels)}"))
    for trace, case in zip(traces, cases, strict=True):
        _add_deferred(trace, case, united)
    united.not_understood = list(dict.fromkeys(origin for trace in traces for origin in trace.not_understood))
    united.function = traces[0].function if len({trace.function for trace in traces}) == 1 else None
    united.recompiles = traces[0].recompiles
    united.premises = [premise for trace in traces for premise in trace.premises]
    united.warnings = list(dict.fromkeys(warning for trace in traces for warning in trace.warnings))
    return united


def _tensor(name: str, tensor: Tensor, slots: dict[Slot, Term]) -> Tensor:
    axes = range(len(tensor.shape))
    strides = tuple(slots[Slot(name, "stride", axis)] for axis in axes) if Slot(name, "stride", 0) in slots else None
    shape = tuple(slots[Slot(name, "size", axis)] for axis in axes)
    return Tensor(shape, strides, slots.get(Slot(name, "storage_offset")), tensor.dtypes, presumed=tensor.presumed)


def _assertions(trace: Trace, layout: dict[Slot, Term], slots: dict[Slot, Term]) -> dict[str, Assertion]:
    static = [
        Assertion(eq(slots[slot], term), f"{slot} in {trace.compilation}")
        for slot, term in layout.items()
        if term.op == "const" and slots[slot].op != "const"
    ]
    return {to_python(assertion.term): assertion for assertion in (*static, *trace.assertions)}


def _add_deferred(trace: Trace, case: Term, united: Trace) -> None:
    names = {name: symbol(new) for name, new in safe_names(trace.data_symbols, united.symbols).items()}
    for name, data in trace.data_symbols.items():
        low, high = (None if end is None else substitute([end], names)[0] for end in (data.min, data.max))
        united.add_data_symbol(names[name].value, low, high, data.origin, data.meaning)
    for check in trace.deferred:
        united.deferred.append(check._replace(term=or_(not_(case), *substitute([check.term], names))))
