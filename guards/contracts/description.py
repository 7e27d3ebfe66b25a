"""A contract for people to read."""

from collections.abc import Iterable

from ...solver import Term
from ...solver.terms.term import symbols_of
from ..certainty import basis_text
from ..dtypes import describe_dtypes
from ..slots import MAX_SIZE, shown_name
from ..syntax import writer
from ..trace import Tensor
from .check.messages import origins_text
from .contract import Contract
from .file.writer import stored_terms
from .space import Rule, is_pin


def describe(contract: Contract) -> str:
    """What `shapegate show` prints."""
    pinned = {rule: rule.term.args for rule in contract.guards if is_pin(rule.term)}
    values = {subject.value: str(value.value) for subject, value in pinned.values()}
    terms = stored_terms(contract)
    texts, definitions = writer.write(terms, repeat_up_to=40, taken=contract.symbols)
    text = dict(zip(terms, texts, strict=True))

    def sizes(listed: Iterable[Term]) -> str:
        return f"[{', '.join(text.get(size) or values.get(size.value, str(size.value)) for size in listed)}]"

    def tensor_line(name: str, tensor: Tensor) -> str:
        parts = [sizes(tensor.shape) if tensor.ranked else "unknown rank"]
        if tensor.dtypes is not None:
            parts.append(describe_dtypes(tensor.dtypes))
        if tensor.dtype_of is not None:
            parts.append(f"the dtype of {shown_name(tensor.dtype_of)}")
        if tensor.strides is not None:
            parts.append(f"strides {sizes(tensor.strides)}")
        if tensor.storage_offset is not None:
            parts.append(f"offset {sizes([tensor.storage_offset])[1:-1]}")
        if tensor.default_shape is not None:
            parts.append(f"optional, by default {list(tensor.default_shape)}")
        return f"{shown_name(name)}: {', '.join(parts)}"

    def rule_lines(rules: list[Rule]) -> list[str]:
        width = max((len(text[rule.term]) for rule in rules if len(text[rule.term]) <= 60), default=0)
        return [
            f"{text[rule.term]:{width}}  ({origins_text(rule.origins)})" if rule.origins else text[rule.term]
            for rule in rules
        ]

    def bounded(name: str, low: object, high: object) -> str:
        if high is None:
            return name if low is None else f"{name} >= {low}"
        return f"{name} <= {high}" if low is None else f"{low} <= {name} <= {high}"

    ranges = [
        bounded(name, symbol.min, None if (symbol.max or 0) >= MAX_SIZE else symbol.max)
        for name, symbol in contract.symbols.items()
        if name not in values
        and (symbol.min or symbol.max is not None or (name in contract.integers.values() and symbol.min is not None))
    ]
    if len(ranges) > 2 and all((s.min, s.max) == (1, None) for s in contract.symbols.values()):
        ranges = ["every symbol >= 1"]
    guards = [rule for rule in contract.guards if rule not in pinned or not _is_in_a_tensor(contract, rule)]
    sections = {
        "Inputs": [tensor_line(name, tensor) for name, tensor in contract.inputs.items()]
        + [
            f"{shown_name(name)}: an integer" + f", {held}" * (held != name) for name, held in contract.integers.items()
        ],
        "Ranges": ranges,
        "Guards" if contract.minimal else "Guards (not shown minimal)": rule_lines(guards) or ["none"],
        "Outputs": [tensor_line(name, tensor) for name, tensor in contract.outputs.items()],
        "Sizes known only at run time": [
            bounded(name, *(None if end is None else text[end] for end in (data.min, data.max)))
            + f"  ({origins_text([data.origin])})"
            for name, data in contract.data_symbols.items()
        ],
        "Checks deferred to run time": rule_lines(list(contract.deferred)),
        "Known to fail": [] if contract.known_to_fail is None else [text[contract.known_to_fail]],
        "Where": [f"{name} = {meaning}" for name, meaning in definitions.items()],
        "Not understood": [origins_text([origin]) for origin in contract.not_understood],
        "Assumptions": contract.assumptions,
        "Notes": contract.notes,
        "Warnings": contract.warnings,
    }
    lines = [f"Basis: {basis_text(contract)}"]
    for title, content in sections.items():
        lines += [f"{title}:", *(f"  {line}" for line in content)] if content else []
    return "\n".join(lines)


def _is_in_a_tensor(contract: Contract, rule: Rule) -> bool:
    return contract.space.slots[symbols_of(rule.term)[0]].kind != "integer"
