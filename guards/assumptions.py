"""Assumptions: narrowing a trace on purpose, so that fewer or plainer guards describe it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from ..solver import TRUE, Term, and_, apply, const, eq, symbol
from ..solver.terms.term import substitute, symbols_of
from .errors import InputError
from .slots import References, Slot, contiguous_strides, input_tensors, listing, shown_name, slots_of
from .trace import LAYOUT, Assertion, Premise, Symbol, Tensor, Trace, assumed_origin


def assume(trace: Trace, assumptions: Iterable[str]) -> Trace:
    """A copy of the trace that admits only the inputs that also meet the assumptions.

    Each is `contiguous`, `contiguous:TENSOR`, `positive`, `specialize-01`, `duck`, `named-dims`, `static:TENSOR`, or a
    condition such as `x.shape[0] <= 32`. `contiguous` replaces strides and offsets; the others become assertions.
    """
    # An ONNX model's own `named-dims` leaves out careless names, so asking for it still adds something.
    wanted = [text for text in spelled_out(assumptions) if text not in trace.assumptions or text == "named-dims"]
    if not wanted:
        return trace
    trace, own = with_inputs(trace), len(trace.assertions) - trace.assumed
    listed = list(dict.fromkeys([*trace.assumptions, *wanted]))
    premises = [*trace.premises, *(Premise(text, TRUE) for text in wanted)]
    trace = replace(trace, assertions=[*trace.assertions], assumptions=listed, premises=premises)
    for text in wanted:
        if not is_layout(text):
            trace.assertions += [Assertion(term, assumed_origin(text)) for term in conditions(trace, text)]
    dense = [name for text in wanted if is_layout(text) for name in _tensors_meant(trace, text)]
    trace = _without_layouts(trace, list(dict.fromkeys(dense))) if dense else trace
    return replace(trace, assumed=len(trace.assertions) - own)


def spelled_out(assumptions: Iterable[str]) -> list[str]:
    """One assumption an item, without repeats: `positive,duck` is two."""
    found: list[str] = []
    for text in [assumptions] if isinstance(assumptions, str) else assumptions:
        pieces = [piece.strip().lower().replace("_", "-") for piece in text.split(",")]
        found += pieces if all(piece in _NAMED or piece == "contiguous" for piece in pieces) else [text.strip()]
    return list(dict.fromkeys(found))


def applicable(trace: Trace) -> list[str]:
    """The named assumptions that mean something for a trace whose inputs are declared."""
    has_layout = any(_dense_layout(tensor) for tensor in trace.inputs.values())
    has_example = all(trace.symbols[name].example is not None for name in _sizes(trace))
    applies = {"contiguous": has_layout, "positive": True, "specialize-01": has_example, "duck": has_example}
    return [name for name, does in (applies | {"named-dims": any(named_axes(trace))}).items() if does]


def is_layout(text: str) -> bool:
    return text.partition(":")[0] == "contiguous"


def with_inputs(trace: Trace) -> Trace:
    """The trace with its input tensors declared."""
    inputs = input_tensors(trace)
    new = [name for name in symbols_of(*slots_of(inputs).values()) if name not in trace.symbols]
    return replace(trace, inputs=inputs, symbols=trace.symbols | {name: Symbol(name, 0) for name in new})


def conditions(trace: Trace, text: str) -> list[Term]:
    """What one assumption demands of a trace whose inputs are declared."""
    try:
        if is_layout(text):
            pairs = [pair for name in _tensors_meant(trace, text) for pair in _dense_layout(trace.inputs[name])]
            return [eq(actual, dense) for actual, dense in pairs]
        if text in _NAMED:
            return list(_NAMED[text](trace))
        known = [name for name in trace.symbols if name not in trace.data_symbols]
        references = References(trace.inputs, slots_of(trace.inputs), known)
        if text.startswith("static:"):
            sizes = [size for size in references.axes(text.removeprefix("static:")) if size.op != "const"]
            examples = _examples(trace, symbols_of(*sizes))
            return [eq(symbol(name), example) for name, example in examples.items()]
        if text.replace("-", "").replace("_", "").isalnum() and text not in ("True", "False"):
            raise InputError(f"write a condition, or one of contiguous, {', '.join(_NAMED)}, static:TENSOR")
        return [references.expression(text)]
    except InputError as error:
        raise type(error)(f"cannot assume {text!r:.80}: {error.message}") from None


def _sizes(trace: Trace) -> list[str]:
    """Without tensors, every symbol that cannot be negative is taken for a size."""
    if trace.inputs:
        return symbols_of(*(size for tensor in trace.inputs.values() for size in tensor.shape))
    return [name for name, s in trace.symbols.items() if name not in trace.data_symbols and not _may_be_negative(s)]


def _may_be_negative(declared: Symbol) -> bool:
    return (declared.min or 0) < 0 or (declared.example or 0) < 0


def _examples(trace: Trace, names: Iterable[str]) -> dict[str, int]:
    examples = {}
    for name in names:
        example = trace.symbols[name].example
        if example is None:
            raise InputError(f"it needs example sizes, and {name} has none")
        examples[name] = example
    return examples


def _positive(trace: Trace) -> Iterator[Term]:
    return (symbol(name) >= 1 for name in _sizes(trace))


def _specialize_01(trace: Trace) -> Iterator[Term]:
    for name, example in _examples(trace, _sizes(trace)).items():
        yield eq(symbol(name), example) if example in (0, 1) else symbol(name) >= 2


def _duck(trace: Trace) -> Iterator[Term]:
    return _equal_in_groups((example, symbol(name)) for name, example in _examples(trace, _sizes(trace)).items())


def _named_dims(trace: Trace) -> Iterator[Term]:
    return _equal_in_groups((name, trace.inputs[slot.input].shape[slot.axis or 0]) for name, slot in named_axes(trace))


def named_axes(trace: Trace) -> Iterator[tuple[str, Slot]]:
    for name, tensor in trace.inputs.items():
        yield from ((label, Slot(name, "size", axis)) for axis, label in enumerate(tensor.dim_names or ()) if label)


def _equal_in_groups(members: Iterable[tuple[object, Term]]) -> Iterator[Term]:
    first: dict[object, Term] = {}
    for group, term in members:
        if first.setdefault(group, term) is not term:
            yield eq(term, first[group])


_NAMED: dict[str, Callable[[Trace], Iterator[Term]]] = {
    "positive": _positive,
    "specialize-01": _specialize_01,
    "duck": _duck,
    "named-dims": _named_dims,
}


def _tensors_meant(trace: Trace, text: str) -> list[str]:
    name = text.partition(":")[2]
    if ":" in text and name not in trace.inputs:
        raise InputError(f"there is no input tensor {shown_name(name)}; {listing(trace.inputs)}")
    return [name] if ":" in text else list(trace.inputs)


def _dense_layout(tensor: Tensor) -> list[tuple[Term, Term]]:
    """Each stride and the offset, with its value in a newly made tensor. PyTorch counts an empty axis as 1."""
    strides = contiguous_strides([apply("max", size, 1) for size in tensor.shape])
    pairs = list(zip(tensor.strides or (), strides, strict=False))
    return pairs if tensor.storage_offset is None else [*pairs, (tensor.storage_offset, const(0))]


def _held_contiguous(tensor: Tensor) -> Tensor:
    """A layout that the source says nothing of stays free."""
    stated = {trait for trait in LAYOUT if getattr(tensor, trait) is not None}
    return replace(tensor, strides=None, storage_offset=None, presumed=tensor.presumed.union(stated))


def _without_layouts(trace: Trace, names: list[str]) -> Trace:
    sizes = set(_sizes(trace))
    replacements: dict[str, Term] = {}
    demands: list[Term] = []
    for name in names:
        for actual, dense in _dense_layout(trace.inputs[name]):
            if actual.op == "symbol" and actual.value not in sizes and actual.value not in replacements:
                replacements[actual.value] = dense
            else:
                demands.append(eq(actual, dense))
    inputs = trace.inputs | {name: _held_contiguous(trace.inputs[name]) for name in names}
    assertions = [*trace.assertions, *(Assertion(term, assumed_origin("contiguous")) for term in demands)]
    return replace_symbols(replace(trace, inputs=inputs, assertions=assertions), replacements)


def replace_symbols(trace: Trace, replacements: Mapping[str, Term]) -> Trace:
    """The trace without these symbols. What their domains demanded is asserted of the terms that replace them."""
    if not replacements:
        return trace
    assertions = trace.assertions.copy()
    for name in replacements:
        low, high = trace.symbols[name].min, trace.symbols[name].max
        within = and_(low is None or symbol(name) >= low, high is None or symbol(name) <= high)
        assertions.append(Assertion(within, f"the range of {name}"))
    roots: list[Term] = []
    _with_terms(trace, assertions, lambda term: roots.append(term) or term)
    changed = dict(zip(roots, substitute(roots, replacements), strict=True))
    symbols = {name: declared for name, declared in trace.symbols.items() if name not in replacements}
    return replace(_with_terms(trace, assertions, changed.__getitem__), symbols=symbols)


def _with_terms(trace: Trace, assertions: list[Assertion], change: Callable[[Term], Term]) -> Trace:
    def optional(term: Term | None) -> Term | None:
        return None if term is None else change(term)

    def tensor(old: Tensor) -> Tensor:
        strides = old.strides and tuple(map(change, old.strides))
        shape = tuple(map(change, old.shape))
        return replace(old, shape=shape, strides=strides, storage_offset=optional(old.storage_offset))

    return replace(
        trace,
        assertions=[Assertion(change(term), name, line) for term, name, line in assertions],
        deferred=[Assertion(change(term), name, line) for term, name, line in trace.deferred],
        inputs={name: tensor(old) for name, old in trace.inputs.items()},
        outputs={name: tensor(old) for name, old in trace.outputs.items()},
        data_symbols={k: d.with_terms(change) for k, d in trace.data_symbols.items()},
        premises=[premise._replace(condition=change(premise.condition)) for premise in trace.premises],
        known_to_fail=optional(trace.known_to_fail),
    )
