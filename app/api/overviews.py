"""What the page shows of a source or a contract, as JSON."""

from collections.abc import Iterable
from typing import Any

from ...frontends import parse_all
from ...frontends.pytorch.compilations import choices
from ...guards import Origin
from ...guards.assumptions import applicable, spelled_out, with_inputs
from ...guards.contracts import Contract
from ...guards.contracts.builder import contract_and_result
from ...guards.contracts.questions.examples import example_request
from ...guards.contracts.questions.following import is_size
from ...guards.contracts.summary import RuleLine, TensorLine, summarize
from ...guards.diagnosis import diagnose
from ..sources import SourceOptions
from .quotations import Quotations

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
    named = [name for name in applicable(with_inputs(trace)) if name not in trace.assumptions]
    active = spelled_out(options.assume)
    strided = "contiguous" in named and "contiguous" not in active
    asked = [text for text in active if text != "contiguous"]
    contract, result = contract_and_result(trace, asked, strided, data, options.z3)
    return contract_overview(contract, options.z3, Quotations(contract, trace, result)) | {
        "stats": vars(result.stats) | {"asserts": len(trace.assertions) + len(trace.deferred)},
        "switches": named,
        "assumptions": active,
        "diagnosis": result.diagnosis and result.diagnosis.to_json(),
        "recompiles": recompiles,
    }


def contract_overview(contract: Contract, z3: bool, quotations: Quotations | None = None) -> dict[str, Any]:
    summary = summarize(contract)
    guard_numbers = {guard: number for number, guard in enumerate(contract.guards)}

    def rules(lines: Iterable[RuleLine]) -> list[dict[str, Any]]:
        return [
            {
                "expr": line.text,
                "guard": guard_numbers.get(line.rules[0]),
                "from": [quoted(origin, line) for origin in line.origins[:_MAX_ORIGINS]],
                "origins": len(line.origins),
            }
            for line in lines
        ]

    def quoted(origin: Origin, line: RuleLine) -> dict[str, Any]:
        terms = [rule.term for rule in line.rules if origin in rule.origins][:2]  # as both ends of a range
        texts = dict.fromkeys(quotations.behind(term, origin) for term in terms) if quotations else ()
        return origin._asdict() | {"expr": "; ".join(filter(None, texts))}

    return {
        "contract": contract.to_text(),
        "basis": contract.basis,
        "trust": str(contract.certainty),
        "minimal": contract.minimal,
        "assumptions": contract.assumptions,
        "inputs": _tensors(summary.inputs),
        "integers": list(contract.integers),
        "optional": [name for name, tensor in contract.inputs.items() if tensor.default_shape is not None],
        "value_inputs": sorted(contract.value_inputs),
        "axes": _axes(contract),
        "names": {contract.space.labels[variable]: name for variable, name in contract.space.names.items()},
        "example": example_request(contract, z3),
        **{
            part: rules(getattr(summary, part))
            for part in ("rules", "values", "layout", "restated", "deferred", "run_time_sizes")
        },
        "limits": [limit._asdict() | {"lines": rules(limit.lines)} for limit in summary.limits],
        "definitions": summary.definitions,
        "outputs": _tensors(summary.outputs),
        "not_understood": [origin._asdict() for origin in contract.not_understood],
        "notes": contract.notes,
        "warnings": contract.warnings,
    }


def _tensors(lines: Iterable[TensorLine]) -> list[dict[str, Any]]:
    return [line._asdict() | {"name": line.name if line.members[1:] else line.members[0]} for line in lines]


def _axes(contract: Contract) -> list[dict[str, Any]]:
    """Those that vary. Equal ones are one axis."""
    space, pinned = contract.space, contract.checker.problem.pinned
    return [
        {
            "id": f"{slot.input}:{slot.axis}" if name in contract.inputs and slot.kind == "size" else name,
            "label": space.names[name],
            "input": slot.input,
            "axis": slot.axis,
        }
        for name, equals in space.ties.members.items()
        if is_size(space, name) and pinned.keys().isdisjoint(equals) and (slot := space.slots[name])
    ]
