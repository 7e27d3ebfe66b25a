"""What the page shows of a source or a contract, as JSON."""

from collections.abc import Iterable
from typing import Any

from ...frontends import parse_all
from ...frontends.pytorch.compilations import choices
from ...guards import Origin, Tensor, Trace, assume, weigh_assumptions
from ...guards.assumptions import applicable, spelled_out, with_inputs
from ...guards.contracts import Contract, Rule
from ...guards.contracts.builder import contract_and_result
from ...guards.contracts.questions.examples import example_request
from ...guards.contracts.space import DECLARED_SHAPE, STATIC_SHAPE
from ...guards.diagnosis import diagnose
from ...guards.dtypes import describe_dtypes
from ...guards.syntax.writer import write_one
from ...guards.trace import assumption_behind, tensor_part
from ...solver import Term
from ...solver.terms.term import symbols_of
from ..sources import SourceOptions

_MAX_ORIGINS = 12


def source_overview(data: bytes, options: SourceOptions) -> dict[str, Any]:
    """Strides stay unless `contiguous` is assumed. Of several compilations, it gives only the choices.

    An error or a log of recompiles that says nothing of valid shapes gives only `diagnosis` and `recompiles`.
    """
    traces = parse_all(data, options.format, options.model)
    if len(traces) > 1:
        with_guards = [trace for trace in traces if not trace.is_advice] or traces
        return {
            "compilations": [{"value": value, "title": title} for value, title in choices(traces).items()],
            "chosen": with_guards[-1].compilation,  # PyTorch recompiles towards more dynamic sizes
        }
    [trace] = traces
    recompiles = [function.to_json() for function in trace.recompiles]
    if trace.is_advice:
        diagnosis = trace.complaint and diagnose(trace.complaint, z3=options.z3).to_json()
        return {"is_advice": True, "diagnosis": diagnosis, "recompiles": recompiles}
    named = applicable(with_inputs(trace))
    active = spelled_out(options.assume)
    strided = "contiguous" in named and "contiguous" not in active
    asked = [text for text in active if text != "contiguous"]
    contract, result = contract_and_result(trace, asked, strided, data, options.z3)
    return contract_overview(contract, options.z3, trace) | {
        "stats": vars(result.stats) | {"asserts": len(trace.assertions)},
        "switches": list(dict.fromkeys([*named, *active])),
        "assumptions": active,
        "diagnosis": result.diagnosis and result.diagnosis.to_json(),
        "recompiles": recompiles,
    }


def assumption_effects(data: bytes, options: SourceOptions) -> list[dict[str, Any]]:
    """The effect of each switch, with the others as they are."""
    trace, active = with_inputs(options.trace(data)), spelled_out(options.assume)
    return [
        effect.to_json()
        for text in dict.fromkeys([*applicable(trace), *active])
        for effect in weigh_assumptions(assume(trace, [a for a in active if a != text]), [text], z3=options.z3)
    ]


def contract_overview(contract: Contract, z3: bool, trace: Trace | None = None) -> dict[str, Any]:
    space, pinned = contract.space, contract.checker.problem.pinned
    asserted = {assertion.origin: assertion.term for assertion in reversed(trace.assertions if trace else [])}

    def origins(listed: Iterable[Origin]) -> list[dict[str, Any]]:
        return [
            origin._asdict() | {"expr": write_one(asserted[origin], space.labels, 240) if origin in asserted else None}
            for origin in list(listed)[:_MAX_ORIGINS]
        ]

    def rule(each: Rule) -> dict[str, Any]:
        slots = [space.slots[name] for name in symbols_of(each.term) if name in space.slots]
        return {
            "expr": write_one(each.term, contract.labels),
            "tensors": sorted({slot.input for slot in slots if slot.kind != "integer"}, key=position.__getitem__),
            "layout": any(slot.kind in ("stride", "storage_offset") for slot in slots),
            "assumption": assumption_behind(each.origins),
            "from": origins(each.origins),
            "origins": len(each.origins),
        }

    def dimension(size: Term, name: str | None) -> str:
        if size.op == "const" or size.value in pinned:
            return str(pinned.get(size.value, size.value))
        return name or ("?" if tensor_part(size.value) else size.value)

    def described(name: str, tensor: Tensor, sizes: Iterable[str]) -> dict[str, Any]:
        dtype = None if tensor.dtypes is None else describe_dtypes(tensor.dtypes)
        return {"name": name, "shape": list(sizes) if tensor.ranked else None, "dtype": dtype}

    position = {name: number for number, name in enumerate(contract.inputs)}
    declared = space.rules[: len(space.rules) - len(contract.guards)]
    return {
        "contract": contract.to_text(),
        "basis": contract.basis,
        "trust": str(contract.certainty),
        "minimal": contract.minimal,
        "assumptions": contract.assumptions,
        "inputs": [
            described(
                name, t, map(dimension, t.shape, t.dim_names or [None] * (len(t.shape) - (t.container == "optional")))
            )
            for name, t in contract.inputs.items()
        ],
        "integers": list(contract.integers),
        "axes": [
            {
                "id": f"{slot.input}:{slot.axis}" if name in contract.inputs and slot.kind == "size" else name,
                "label": space.labels[name],
                "input": slot.input,
                "axis": slot.axis,
            }
            for name, slot in space.slots.items()
            if slot.kind in ("size", "integer")
        ],
        "example": example_request(contract, z3),
        "guards": [rule(guard) for guard in contract.guards],
        "declared": [
            rule(each)
            for each in declared
            if each.origins not in (DECLARED_SHAPE, STATIC_SHAPE)
            or len(symbols_of(each.term)) > 1  # a fixed size shows in the shape
        ],
        "deferred": [rule(check) for check in contract.deferred if check not in contract.value_guards],
        "values": [rule(check) for check in contract.value_guards],
        "value_inputs": sorted(contract.value_inputs),
        "outputs": [
            described(name, t, (write_one(size, contract.labels) for size in t.shape))
            for name, t in contract.outputs.items()
        ],
        "data_dependent": [
            {"name": name, "from": data.origin._asdict()}
            | {key: None if end is None else space.text(end) for key, end in (("min", data.min), ("max", data.max))}
            for name, data in contract.data_symbols.items()
            if data.meaning is None
        ],
        "not_understood": [origin._asdict() for origin in contract.not_understood],
        "notes": contract.notes,
        "warnings": contract.warnings,
    }
