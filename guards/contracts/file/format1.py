"""Format 1 does not say what its guards take for granted, so that is inferred from the marks that its makers left."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ....solver import FALSE, TRUE, Term, and_, eq, symbol
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, symbols_of
from ...trace import LAYOUT, LIKE_THE_EXAMPLE, Premise, Tensor, Trait
from ..space import Rule, conjuncts, is_pin
from ..specification import Specification

_NODE = re.compile(r"\(([A-Z]\w*)\)$")  # as in `/layer1/conv (Conv)`
_RUN_DESPITE_THEIR_RULES = {"Gather", "GroupQueryAttention", "RotaryEmbedding"}
_LEAST_FLOAT_LIMIT = 4096
_AGAIN = "make the contract again"
_OUTDATED = f"it was made before axis names, values and onnxruntime's fusions were checked, so {_AGAIN}"


def with_what_format_1_implies(contract: Specification) -> Specification:
    is_onnx = _is_from_onnx(contract)
    inputs = {name: replace(t, presumed=_presumed(contract, name, is_onnx)) for name, t in contract.inputs.items()}
    premises = [*(_onnx_premises(contract) if is_onnx else ()), *_other_premises(contract)]
    return replace(contract, inputs=inputs, premises=tuple(premises))


def _operators(rule: Rule) -> set[str]:
    return {node[1] for origin in rule.origins if (node := _NODE.search(origin.name))}


def _is_from_onnx(contract: Specification) -> bool:
    """Exploring gives the basis `model` too, but no digest, no names for axes, and sizes that start at 0."""
    if contract.basis not in ("model", "partial"):
        return False
    if contract.digest or any(map(_operators, (*contract.guards, *contract.deferred))):
        return True
    is_named = any(tensor.dim_names for tensor in contract.inputs.values())
    is_filled = all(declared.min == 1 for declared in contract.symbols.values())
    return "contiguous" in contract.assumptions and (is_named or is_filled)


def _presumed(contract: Specification, name: str, is_onnx: bool) -> frozenset[Trait]:
    if is_onnx:
        return frozenset({"presence"})  # it left out the initializers that can be fed
    if not {"contiguous", f"contiguous:{name}"} & set(contract.assumptions):
        return frozenset()
    return LAYOUT if contract.basis == "trace" else LIKE_THE_EXAMPLE


def _onnx_premises(contract: Specification) -> Iterator[Premise]:
    filled = [symbol(name) >= 1 for name, declared in contract.symbols.items() if declared.min == 1]
    if filled:
        yield Premise("non-empty", and_(*filled), f"{_AGAIN} to admit an empty cache")
    has_floats = any("float32" in note for note in contract.notes)
    doubted = [part for rule in contract.guards for part in conjuncts(rule.term) if _is_doubted(part, rule, has_floats)]
    yield Premise("as-written", and_(TRUE, *doubted, *_equal_names(contract)), _OUTDATED, enforced=False)
    if contract.symbols or any(map(_has_values, contract.inputs.values())):
        yield Premise("as-written", _one_plain_batch(contract), _OUTDATED, enforced=False, of_refusals=False)


def _one_plain_batch(contract: Specification) -> Term:
    """The file does not tell where fusions or values matter. Neither does if a request only picks a batch of floats."""
    tensors = contract.inputs.values()
    if (
        any(map(_has_values, tensors))
        or any(size.op != "const" for tensor in tensors for size in tensor.shape[1:])
        or any(term.op == "or" for term in postorder(tuple(rule.term for rule in contract.guards)))
        or contract.warnings
    ):
        return FALSE
    first, *others = map(symbol, contract.symbols)
    return and_(first >= 1, *[eq(size, first) for size in others])


def _is_doubted(part: Term, rule: Rule, has_floats: bool) -> bool:
    """Whether a default session may run a request that breaks this part of a guard."""
    operators = _operators(rule)
    is_large = any(term.op == "const" and abs(term.value) >= _LEAST_FLOAT_LIMIT for term in postorder((part,)))
    return (
        bool(operators & _RUN_DESPITE_THEIR_RULES)
        or ("Conv" in operators and is_pin(part))
        or (has_floats and is_large)
    )


def _equal_names(contract: Specification) -> Iterator[Term]:
    first: dict[str, Term] = {}
    for tensor in contract.inputs.values():
        for name, size in zip(tensor.dim_names or (), tensor.shape, strict=False):
            if name and first.setdefault(name, size) is not size:
                yield eq(size, first[name])


def _has_values(tensor: Tensor) -> bool:
    return tensor.dtypes is None or any("int" in dtype or dtype == "bool" for dtype in tensor.dtypes)


def _other_premises(contract: Specification) -> Iterator[Premise]:
    if any("may have lost its guards" in warning for warning in contract.warnings):
        yield Premise("guards-kept", FALSE, "the program may have lost its guards", enforced=False)
    if any(": explored up to " in note for note in contract.notes):
        bounds = [symbol(name) <= declared.max for name, declared in contract.symbols.items() if declared.max]
        yield Premise("exact-floats", and_(TRUE, *bounds))
    sizes = [size for tensor in contract.outputs.values() for size in tensor.shape if size.partial]
    if defined := [definedness(size) for size in sizes if contract.data_symbols.keys().isdisjoint(symbols_of(size))]:
        yield Premise("defined-outputs", and_(*defined), "it admits inputs whose outputs are undefined", False, False)
