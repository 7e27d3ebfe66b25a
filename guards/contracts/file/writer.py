"""Writes a contract's JSON: strict, the same for the same contract, and with one line for each thing."""

import json
from collections.abc import Iterable
from typing import Any

from ....solver import Term
from ...dtypes import in_order
from ...syntax import writer
from ...trace import Meaning, Origin, Premise, Symbol, Tensor
from ..space import Rule
from ..specification import Specification


def stated_terms(contract: Specification) -> list[Term]:
    """All but those that only say how certain a verdict is."""
    terms = [rule.term for rule in (*contract.guards, *contract.deferred)]
    terms += [size for tensor in contract.outputs.values() for size in tensor.shape]
    return terms + [term for data in contract.data_symbols.values() for term in data.terms]


def _stored_premises(contract: Specification) -> tuple[Premise, ...]:
    """Those of format 1 are worked out each time that it is read."""
    return contract.premises if contract.format > 1 else ()


def contract_json(contract: Specification) -> dict[str, Any]:
    terms = stated_terms(contract) + [premise.condition for premise in _stored_premises(contract)]
    terms += [] if contract.known_to_fail is None else [contract.known_to_fail]
    texts, definitions = writer.write(terms, taken=[*contract.symbols, *contract.data_symbols])
    written = dict(zip(terms, texts, strict=True))

    def value(term: Term | None) -> int | str | None:
        if term is None:
            return None
        is_number = term.op == "const" and term.sort == "int" and term.value.bit_length() <= 64
        return term.value if is_number else written[term]

    def rules(listed: Iterable[Rule]) -> list[dict[str, Any]]:
        return [{"expr": written[rule.term], "from": list(map(origin_json, rule.origins))} for rule in listed]

    def meaning(given: Meaning) -> dict[str, Any]:
        parts = {"input": given.input, "terms": list(map(value, given.terms)), "over": list(given.over)}
        return {"how": given.how} | {key: part for key, part in parts.items() if part not in (None, [])}

    document = {
        "format": contract.format,
        "basis": contract.basis,
        "digest": contract.digest,
        "assumptions": list(contract.assumptions),
        "premises": [_premise(each, written[each.condition]) for each in _stored_premises(contract)],
        "minimal": contract.minimal,
        "inputs": {name: _input(tensor, contract.format) for name, tensor in contract.inputs.items()},
        "integers": dict(contract.integers),
        "initializers": {
            name: each._asdict() | {"shape": None if each.shape is None else list(each.shape)}
            for name, each in contract.initializers.items()
        },
        "symbols": {name: _symbol(declared) for name, declared in contract.symbols.items()},
        "data_dependent": {
            name: {"min": value(data.min), "max": value(data.max), "from": origin_json(data.origin)}
            | ({} if data.meaning is None else {"value": meaning(data.meaning)})
            for name, data in contract.data_symbols.items()
        },
        "definitions": definitions,
        "guards": rules(contract.guards),
        "outputs": {name: _tensor(tensor, list(map(value, tensor.shape))) for name, tensor in contract.outputs.items()},
        "deferred": rules(contract.deferred),
        "known_to_fail": value(contract.known_to_fail),
        "not_understood": list(map(origin_json, contract.not_understood)),
        "notes": list(contract.notes),
        "warnings": list(contract.warnings),
    }
    always = ("assumptions", "minimal", "inputs", "guards", "outputs")
    return {key: content for key, content in document.items() if content or key in always}


def origin_json(origin: Origin) -> dict[str, Any]:
    return {"name": origin.name} if origin.line is None else {"name": origin.name, "line": origin.line}


def _symbol(declared: Symbol) -> dict[str, Any]:
    example = {} if declared.example is None else {"example": declared.example}
    ones = {} if declared.no_ones_from is None else {"no_ones_from": declared.no_ones_from}
    return {"min": declared.min, "max": declared.max, **example, **ones}


def _tensor(tensor: Tensor, shape: list[Any]) -> dict[str, Any]:
    return {
        "dtype": None if tensor.dtypes is None else in_order(tensor.dtypes),
        **({} if tensor.dtype_of is None else {"dtype_of": tensor.dtype_of}),
        "shape": shape if tensor.ranked else None,
        **({} if tensor.declared_shape is None else {"declared_shape": list(tensor.declared_shape)}),
    }


def _premise(premise: Premise, expr: str) -> dict[str, Any]:
    unusual = {
        key: value for key, usual in Premise._field_defaults.items() if (value := getattr(premise, key)) != usual
    }
    return {"assumption": premise.assumption, "expr": expr, **unusual}


def _input(tensor: Tensor, format: int) -> dict[str, Any]:
    optional = {
        "dim_names": list(tensor.dim_names) if tensor.dim_names and any(tensor.dim_names) else None,
        "default_shape": None if tensor.default_shape is None else list(tensor.default_shape),
        "container": tensor.container,
        "strides": None if tensor.strides is None else [stride.value for stride in tensor.strides],
        "storage_offset": None if tensor.storage_offset is None else tensor.storage_offset.value,
        "presumed": sorted(tensor.presumed) if tensor.presumed and format > 1 else None,
    }
    entry = _tensor(tensor, [size.value for size in tensor.shape])
    return entry | {key: content for key, content in optional.items() if content is not None}


def json_lines(document: dict[str, Any]) -> str:
    def inline(value: Any) -> str:
        return json.dumps(value, allow_nan=False)

    def section(value: Any) -> str:
        if isinstance(value, dict) and value:
            return "{\n" + ",\n".join(f"    {inline(key)}: {inline(item)}" for key, item in value.items()) + "\n  }"
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {inline(item)}" for item in value) + "\n  ]"
        return inline(value)

    return "{\n" + ",\n".join(f"  {inline(key)}: {section(value)}" for key, value in document.items()) + "\n}\n"
