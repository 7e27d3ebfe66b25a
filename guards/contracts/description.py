"""A contract for people to read."""

from collections.abc import Iterable, Iterator, Sequence

from ...solver import Term, to_python
from ...solver.terms.term import symbols_of
from ..dtypes import describe_dtypes
from ..slots import listing, shown_name
from ..syntax import writer
from ..trace import Tensor, assumption_behind
from .check.messages import origins_text
from .contract import Contract
from .file.writer import stated_terms
from .space import DECLARED_SHAPE, STATIC_SHAPE, Rule, is_pin


def describe(contract: Contract) -> str:
    """What `shapegate show` prints."""
    pinned = {rule: rule.term.args for rule in contract.guards if is_pin(rule.term)}
    values = {subject.value: str(value.value) for subject, value in pinned.values()}
    failing = [contract.known_to_fail] if contract.basis == "explored" and contract.known_to_fail is not None else []
    terms = [*stated_terms(contract), *failing]
    texts, definitions = writer.write(terms, contract.meanings.labels({}), repeat_up_to=40, taken=contract.symbols)
    text = dict(zip(terms, texts, strict=True))

    def sizes(listed: Iterable[Term]) -> str:
        return f"[{', '.join(text.get(size) or values.get(size.value, str(size.value)) for size in listed)}]"

    def tensor_line(name: str, tensor: Tensor) -> str:
        parts = [sizes(tensor.shape) if tensor.ranked else "unknown rank"]
        if tensor.container == "optional":
            parts = [sizes(tensor.shape[:-1]), f"optional ({sizes(tensor.shape[-1:])[1:-1]} is 1 if it is given)"]
        elif tensor.container in ("sequence", "any-sequence", "map"):
            kind, each = tensor.container.removeprefix("any-"), f" each {sizes(tensor.shape[1:])}"
            parts = [
                f"a {kind} of length {sizes(tensor.shape[:1])[1:-1]}" + f",{each}" * (tensor.container == kind != "map")
            ]
        if tensor.dtypes is not None:
            parts.append(describe_dtypes(tensor.dtypes))
        if tensor.dtype_of is not None:
            parts.append(f"the dtype of {shown_name(tensor.dtype_of)}")
        if tensor.strides is not None:
            parts.append(f"strides {sizes(tensor.strides)}")
        if tensor.storage_offset is not None:
            parts.append(f"offset {sizes([tensor.storage_offset])[1:-1]}")
        if tensor.default_shape is not None and not tensor.container:
            parts.append(f"optional, by default {list(tensor.default_shape)}")
        return f"{shown_name(name)}: {', '.join(parts)}"

    def rule_lines(rules: Sequence[Rule]) -> list[str]:
        width = max((len(text[rule.term]) for rule in rules if len(text[rule.term]) <= 60), default=0)
        return [
            f"{text[rule.term]:{width}}  ({origins_text(rule.origins)})" if rule.origins else text[rule.term]
            for rule in rules
        ]

    def bounded(name: str, low: object, high: object) -> str:
        if high is None:
            return name if low is None else f"{name} >= {low}"
        return f"{name} <= {high}" if low is None else f"{low} <= {name} <= {high}"

    space = contract.space
    declared = space.rules[: len(space.rules) - len(contract.guards)]
    ranges = [
        r for r in declared if r.origins not in (DECLARED_SHAPE, STATIC_SHAPE) and symbols_of(r.term)[0] not in values
    ]
    text |= {rule.term: to_python(rule.term) for rule in ranges}
    guards = [rule for rule in contract.guards if rule not in pinned or not _is_in_a_tensor(contract, rule)]
    assumed: dict[str | None, list[Rule]] = {name: [] for name in contract.assumptions}
    for rule in (*ranges, *guards):
        assumed.setdefault(assumption_behind(rule.origins), []).append(rule)
    own = assumed.pop(None, [])
    remarks = {premise.assumption: premise.remark for premise in reversed(contract.premises)}

    def assumption_lines() -> Iterator[str]:
        for name, rules in assumed.items():
            yield f"{name} ({remark})" if (remark := remarks.get(name or "")) else str(name)
            listed = [text[rule.term] for rule in rules if text[rule.term] != name]
            if len(listed) > 2 and listed == [f"{each} >= 1" for each in contract.symbols if each not in values]:
                listed = ["every symbol >= 1"]
            yield from (f"  {line}" for line in listed)

    sections = {
        "Inputs": [tensor_line(name, tensor) for name, tensor in contract.inputs.items()]
        + [
            f"{shown_name(name)}: an integer" + f", {held}" * (held != name) for name, held in contract.integers.items()
        ],
        "Initializers that a request may replace": [listing(contract.initializers, "names")]
        if contract.initializers
        else [],
        "Ranges": [text[rule.term] for rule in own if rule in ranges],
        "Guards" if contract.minimal else "Guards (not shown minimal)": rule_lines(
            [rule for rule in own if rule not in ranges]
        )
        or ["none"],
        "Guards on values": rule_lines(contract.value_guards),
        "Outputs": [tensor_line(name, tensor) for name, tensor in contract.outputs.items()],
        "Sizes known only at run time": [
            bounded(name, *(None if end is None else text[end] for end in (data.min, data.max)))
            + f"  ({origins_text([data.origin])})"
            for name, data in contract.data_symbols.items()
            if data.meaning is None
        ],
        "Checks deferred to run time": rule_lines(
            [rule for rule in contract.deferred if rule not in contract.value_guards]
        ),
        "Known to fail": [text[term] for term in failing],
        "Where": [f"{name} = {meaning}" for name, meaning in definitions.items()],
        "Not understood": [origins_text([origin]) for origin in contract.not_understood],
        "Assumptions": list(assumption_lines()),
        "Notes": contract.notes,
        "Warnings": contract.warnings,
    }
    lines = [f"Basis: {contract.certainty}"]
    for title, content in sections.items():
        lines += [f"{title}:", *(f"  {line}" for line in content)] if content else []
    return "\n".join(lines)


def _is_in_a_tensor(contract: Contract, rule: Rule) -> bool:
    return contract.space.slots[symbols_of(rule.term)[0]].kind != "integer"
