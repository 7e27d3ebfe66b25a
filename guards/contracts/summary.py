"""What a contract says, arranged for people. `show` and the page both present this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...solver import Term, symbol
from ...solver.terms.term import symbols_of
from ..dtypes import describe_dtypes
from ..slots import MAX_SIZE, shown_name
from ..syntax import writer
from ..trace import Origin, Tensor, assumption_behind
from .cases import Case, said_by, value_cases
from .repeats import collapsed, marked, unmarked
from .space import DECLARED_SHAPE, STATIC_SHAPE, Rule, is_pin, simple_range
from .specification import Specification
from .ties import is_tie


class TensorLine(NamedTuple):
    name: str  # a pattern, if it stands for several
    form: str  # `[batch, 3, ?, ?], float32`
    members: list[str]


class RuleLine(NamedTuple):
    text: str
    rules: list[Rule]  # those that it stands for

    @property
    def origins(self) -> list[Origin]:
        return list(dict.fromkeys(origin for rule in self.rules for origin in rule.origins))


class Limit(NamedTuple):
    assumption: str
    remark: str | None
    lines: list[RuleLine]


@dataclass(frozen=True)
class Summary:
    inputs: list[TensorLine]
    rules: list[RuleLine]  # the model's own, on sizes
    values: list[RuleLine]
    outputs: list[TensorLine]
    limits: list[Limit]
    layout: list[RuleLine]
    deferred: list[RuleLine]
    run_time_sizes: list[RuleLine]
    failing: list[str]
    definitions: dict[str, str]
    restated: list[RuleLine]  # guards that the inputs' shapes or the rules on values already say


def summarize(contract: Specification, *, everything: bool = False) -> Summary:
    """With `everything`, nothing is merged, and each guard is among the rules, the limits or the layout."""
    space = contract.space
    declared = space.rules[: len(space.rules) - len(contract.guards)]
    pinned = {rule.term.args[0].value: rule.term.args[1].value for rule in space.rules if is_pin(rule.term)}
    ranges = [
        rule
        for rule in declared
        if rule.origins not in (DECLARED_SHAPE, STATIC_SHAPE) and symbols_of(rule.term)[0] not in pinned
    ]
    cases = [Case(None, rule) for rule in contract.value_guards] if everything else value_cases(contract)
    restated = [] if everything else [rule for rule in contract.guards if _shows_in_a_shape(contract, rule.term)]
    restated += said_by(contract, cases, contract.guards)
    hidden = set(restated)
    cases = [Case(None, rule) for rule in (*ranges, *contract.guards) if rule not in hidden] + cases
    deferred = [Case(None, rule) for rule in contract.deferred if rule not in contract.value_guards]
    failing = [contract.known_to_fail] if contract.basis == "explored" and contract.known_to_fail is not None else []
    words = _Wording(contract, pinned, [*cases, *deferred], failing, everything)

    assumed: dict[str | None, list[Case]] = {name: [] for name in contract.assumptions}
    for case in cases:
        assumed.setdefault(assumption_behind(case.rule.origins), []).append(case)
    own: dict[str, list[Case]] = {"sizes": [], "values": [], "layout": []}
    for case in assumed.pop(None, []):
        own[_topic(contract, case)].append(case)
    remarks = {premise.assumption: premise.remark for premise in reversed(contract.premises)}
    integers = [TensorLine(shown_name(name), "an integer", [name]) for name in contract.integers]
    return Summary(
        inputs=words.tensors(contract.inputs, are_inputs=True) + integers,
        rules=words.rules(own["sizes"]),
        values=words.rules(own["values"]),
        outputs=words.tensors(contract.outputs, are_inputs=False),
        limits=[
            Limit(str(name), remarks.get(str(name)), words.limits(str(name), each)) for name, each in assumed.items()
        ],
        layout=words.rules(own["layout"]),
        deferred=words.rules(deferred),
        run_time_sizes=list(words.run_time_sizes()),
        failing=[unmarked(words.text[term]) for term in failing],
        definitions={name: unmarked(meaning) for name, meaning in words.definitions.items()},
        restated=words.merged([RuleLine(words.placed(rule.term), [rule]) for rule in restated]),
    )


def _shows_in_a_shape(contract: Specification, guard: Term) -> bool:
    slots = [contract.space.slots[name] for name in symbols_of(guard)]
    return (is_pin(guard) or is_tie(guard)) and all(slot.kind == "size" for slot in slots)


def _topic(contract: Specification, case: Case) -> str:
    slots = [contract.space.slots.get(name) for name in symbols_of(case.rule.term)]
    if case.when is not None or None in slots:
        return "values"
    return "layout" if any(slot and slot.kind in ("stride", "storage_offset") for slot in slots) else "sizes"


def _between(low: object, subject: str, high: object) -> str:
    if high is None:
        return subject if low is None else f"{subject} >= {low}"
    return f"{subject} <= {high}" if low is None else f"{low} <= {subject} <= {high}"


class _Wording:
    """Writes all terms at once, so that they share the names of long subterms."""

    def __init__(
        self, contract: Specification, pinned: dict[str, int], cases: list[Case], others: list[Term], everything: bool
    ) -> None:
        self._contract, self._space, self._pinned, self._everything = contract, contract.space, pinned, everything
        space = contract.space
        self._places = {
            name: place.replace(shown := shown_name(space.slots[name].input), marked(shown), 1)
            for name, place in space.labels.items()
        }
        self._labels = {
            name: self._places[first] if space.names[name] == space.labels[first] else space.names[name]
            for name, first in space.ties.leader.items()
        }
        terms = [term for case in cases for term in (case.when, case.rule.term) if term is not None] + others
        terms += [size for tensor in contract.outputs.values() for size in tensor.shape]
        terms += [end for data in contract.data_symbols.values() if not data.meaning for end in data.terms]
        self._placed_labels = contract.meanings.labels(self._places)
        labels = contract.meanings.labels(self._labels)
        texts, self.definitions = writer.write(terms, labels, repeat_up_to=40, taken=contract.symbols)
        self.text = dict(zip(terms, texts, strict=True))

    def placed(self, term: Term) -> str:
        return writer.write_one(term, self._placed_labels)

    def merged(self, lines: Sequence[RuleLine]) -> list[RuleLine]:
        if self._everything:
            return [line._replace(text=unmarked(line.text)) for line in lines]
        alike: dict[str, list[Rule]] = {}
        for line in lines:
            alike.setdefault(line.text, []).extend(line.rules)
        rules = list(alike.values())
        return [RuleLine(text, [rule for n in numbers for rule in rules[n]]) for text, numbers in collapsed([*alike])]

    def rules(self, cases: Iterable[Case]) -> list[RuleLine]:
        together: dict[object, list[Case]] = {}
        for case in cases:
            bound = self._bound_of_values(case.rule.term)
            together.setdefault((case.when, bound[0]) if bound else case, []).append(case)
        lines = []
        for same in together.values():
            when, term = same[0].when, same[0].rule.term
            if bounds := [bound for case in same if (bound := self._bound_of_values(case.rule.term))]:
                low, high = max(bound[1] for bound in bounds), min(bound[2] for bound in bounds)
                text = _between(low if low > -MAX_SIZE else None, bounds[0][0], high if high < MAX_SIZE else None)
            else:
                is_ambiguous = self._space.names_for(symbols_of(term)) is self._space.labels
                text = self.placed(term) if is_ambiguous else self.text[term]
            lines.append(RuleLine(text if when is None else f"if {self.text[when]}: {text}", [c.rule for c in same]))
        return self.merged(lines)

    def _bound_of_values(self, term: Term) -> tuple[str, int, int] | None:
        """`ids[...]` and its range, if the term holds all of an input's values to one."""
        name, low, high = simple_range(term) or ("", 0, 0)
        meaning = data.meaning if (data := self._contract.data_symbols.get(name)) and not self._everything else None
        is_bound = meaning and {"min": high == MAX_SIZE, "max": low < -MAX_SIZE}.get(meaning.how)
        return (f"{shown_name(meaning.input)}[...]", low, high) if meaning and meaning.input and is_bound else None

    def limits(self, assumption: str, cases: list[Case]) -> list[RuleLine]:
        leader = self._space.ties.leader
        always = [case for case in cases if case.when is None and _topic(self._contract, case) == "sizes"]
        at_least_one = [case for case in always if (simple_range(case.rule.term) or ())[1:] == (1, MAX_SIZE)]
        filled = {leader[symbols_of(case.rule.term)[0]] for case in at_least_one}
        sizes = [n for n in self._space.ties.members if self._space.slots[n].kind == "size" and n not in self._pinned]
        free = [label for label, _ in collapsed([self._labels[name] for name in sizes if name not in filled])]
        if len(filled) < 3 or len(free) > 2 or self._everything:
            return [line for line in self.rules(cases) if line.text != assumption]
        text = "every size >= 1" + f", except {' and '.join(free)}" * bool(free)
        said = set(at_least_one)
        rest = [case for case in cases if case not in said]
        return [RuleLine(text, [case.rule for case in at_least_one]), *self.rules(rest)]

    def run_time_sizes(self) -> Iterator[RuleLine]:
        for name, data in self._contract.data_symbols.items():
            if data.meaning is None:
                low, high = (None if end is None else unmarked(self.text[end]) for end in (data.min, data.max))
                yield RuleLine(_between(low, name, high), [Rule(symbol(name), (data.origin,))])

    def tensors(self, tensors: dict[str, Tensor], are_inputs: bool) -> list[TensorLine]:
        names = list(tensors)
        lines = [f"{marked(shown_name(name))}\n{self._form(name, tensors[name], are_inputs)}" for name in names]
        groups = [(unmarked(line), [n]) for n, line in enumerate(lines)] if self._everything else collapsed(lines)
        return [
            TensorLine(name, form, [names[number] for number in numbers])
            for line, numbers in groups
            for name, _, form in [line.partition("\n")]
        ]

    def _sizes(self, name: str, tensor: Tensor, is_input: bool) -> list[str]:
        if not is_input:
            return [self.text[size] for size in tensor.shape]
        # An axis without a name goes by its place, which the line shows.
        return [
            str(self._pinned[variable]) if variable in self._pinned
            else "?" if self._labels[variable] == self._places[variable]
            else self._labels[variable]
            for variable in self._space.shape(name)
        ]  # fmt: skip

    def _form(self, name: str, tensor: Tensor, is_input: bool) -> str:
        sizes = self._sizes(name, tensor, is_input)
        parts = [f"[{', '.join(sizes)}]" if tensor.ranked else "unknown rank"]
        if tensor.container == "optional":
            parts = [f"[{', '.join(sizes[:-1])}]", "optional"]
        elif tensor.container in ("sequence", "any-sequence", "map"):
            parts = [f"a {tensor.container.removeprefix('any-')} of length {sizes[0]}"]
            parts += [f"each [{', '.join(sizes[1:])}]"] * (tensor.container == "sequence")
        if tensor.dtypes is not None:
            parts.append(describe_dtypes(tensor.dtypes))
        if tensor.dtype_of is not None:
            parts.append(f"the dtype of {marked(shown_name(tensor.dtype_of))}")
        if tensor.strides is not None:
            parts.append("with strides")
        if tensor.default_shape is not None and not tensor.container:
            parts.append(f"optional, by default {list(tensor.default_shape)}")
        return ", ".join(parts)
