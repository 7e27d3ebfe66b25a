"""Results as text for people."""

import re
from collections.abc import Iterable, Mapping

from ....guards import Guard, Origin, Result, Trace
from ....guards.certainty import basis_line
from ....guards.dtypes import describe_dtypes
from ....guards.trace import tensor_part
from ....guards.wording import counted
from ....solver import Entailment, Term, to_python
from ....solver.terms.term import symbols_of
from .diagnoses import diagnosis_lines

_MAX_LISTED = 8


def origin_text(origin: Origin) -> str:
    line = f"line {origin.line}"
    return origin.name if origin.line is None or origin.name == line else f"{origin.name} ({line})"


def point_text(point: Mapping[str, int]) -> str:
    return ", ".join(
        f"{name} = {value if value.bit_length() < 10_000 else hex(value)}" for name, value in point.items()
    )


def result_lines(trace: Trace, result: Result) -> list[str]:
    if trace.is_advice:
        return [] if result.diagnosis is None else diagnosis_lines(result.diagnosis)
    lines = _guard_lines(trace, result) if result.conflict is None else _conflict_lines(trace, result.conflict)
    lines[:0] = _input_lines(result) if result.diagnosis is None else diagnosis_lines(result.diagnosis)
    if result.deferred:
        lines += ["Checked at run time", *(f"  {to_python(c.term)}  # {c.name}" for c in result.deferred)]
    if result.outputs and result.conflict is None:
        lines.append("Outputs")
        for name, tensor in result.outputs.items():
            lines.append(f"  {name}: {_shape_text(tensor.shape) if tensor.ranked else 'unknown rank'}")
    renamed = [f"  {symbol.name} is {symbol.label}" for symbol in result.symbols.values() if symbol.label is not None]
    if renamed:
        lines += ["Names", *renamed]
    lines += [f"Assuming: {'; '.join(result.assumptions)}"] if result.assumptions else []
    lines += [f"Warning: {warning}" for warning in result.warnings]
    return [*lines, basis_line(trace), _counts_line(result)]


def entailment_lines(trace: Trace, claim: str, answer: Entailment) -> list[str]:
    if answer.verdict == "implied":
        verdict = f"implied: {claim} holds wherever the trace does"
    elif answer.verdict == "not-implied":
        where = point_text(answer.counterexample or {}) or "every input"
        verdict = f"not implied: the trace holds and {claim} does not at {where}"
    else:
        verdict = f"unknown: {claim} was neither proved nor refuted"
    return [verdict, basis_line(trace)]


def _shape_text(shape: Iterable[Term]) -> str:
    return f"[{', '.join(map(to_python, shape))}]"


def _input_lines(result: Result) -> list[str]:
    lines = ["Inputs"] if result.inputs else []
    for name, tensor in result.inputs.items():
        dtype = "" if tensor.dtypes is None else f"{describe_dtypes(tensor.dtypes)} "
        strides = f", strides {_shape_text(tensor.strides)}" if tensor.strides else ""
        shape = tensor.shape[:-1] if tensor.container == "optional" else tensor.shape
        kind = f", {tensor.container.removeprefix('any-')}" if tensor.container else ""
        lines.append(f"  {name}: {dtype}{_shape_text(shape)}{strides}{kind}")
    return lines


def _remark(guard: Guard, trace: Trace) -> str:
    """Only PyTorch's guards come from places in the user's code."""
    places = [origin.name.partition(" in ")[0] for origin in guard.origins if re.match(r"\S+:\d+ in ", origin.name)]
    shown = list(dict.fromkeys(places))[:3] if trace.compilation is not None else []
    remarks = shown + ["not shown to be needed"] * (guard.witness is None)
    return f"  # {', '.join(remarks)}" if remarks else ""


def _guard_lines(trace: Trace, result: Result) -> list[str]:
    if not result.guards:
        return [f"No guards: every input {'of these shapes ' * bool(result.inputs)}is admitted."]
    owners = _owners(trace)
    rank = {tensor: position for position, tensor in enumerate(dict.fromkeys(owners.values()))}
    groups: dict[tuple[str, ...], list[Guard]] = {}
    for guard in result.guards:
        tensors = {owners[name] for name in symbols_of(guard.term) if name in owners}
        groups.setdefault(tuple(sorted(tensors, key=rank.__getitem__)), []).append(guard)

    lines = []
    for tensors in sorted(groups, key=lambda tensors: (not tensors, len(tensors), [rank[name] for name in tensors])):
        heading = ", ".join(tensors[:_MAX_LISTED]) + ", ..." * (len(tensors) > _MAX_LISTED)
        lines.append(f"Guards on {heading}" if tensors else "Other guards" if len(groups) > 1 else "Guards")
        for guard in groups[tensors]:
            lines.append(f"  {guard.expr}{_remark(guard, trace)}")
    return lines


def _owners(trace: Trace) -> dict[str, str]:
    """The first input tensor that each symbol describes."""
    owners: dict[str, str] = {}
    for name, tensor in trace.inputs.items():
        offset = () if tensor.storage_offset is None else (tensor.storage_offset,)
        for symbol in symbols_of(*tensor.shape, *(tensor.strides or ()), *offset):
            owners.setdefault(symbol, name)
    for symbol in trace.symbols:
        if part := tensor_part(symbol):
            owners.setdefault(symbol, part.tensor)
    return owners


def _conflict_lines(trace: Trace, conflict: tuple[Origin, ...]) -> list[str]:
    named = set(conflict)
    terms: dict[Origin, list[str]] = {origin: [] for origin in conflict}
    for assertion in trace.assertions:
        if assertion.origin in named:
            terms[assertion.origin].append(to_python(assertion.term))
    return [
        "No input is admitted. These assertions cannot all hold:",
        *(f"  {' and '.join(texts)}  # {origin_text(origin)}" for origin, texts in terms.items()),
    ]


def _counts_line(result: Result) -> str:
    stats = result.stats
    unproved = sum(guard.witness is None for guard in result.guards)
    if result.conflict is not None:
        outcome = "a contradiction"
    else:
        outcome = f"{counted(len(result.guards), 'guard')}, "
        outcome += f"{unproved} not shown to be needed" if unproved else "minimal"
    cost = f"{counted(stats.z3_calls, 'z3 call')}, {stats.seconds:.2f} s"
    return f"{counted(stats.asserts, 'assertion')} -> {outcome} ({cost})"
