"""Contracts as stages that feed each other, gathered into one trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....solver import FALSE, TRUE, Term, and_, apply, const, eq, or_, symbol
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, substitute
from ...conditions import fails, total
from ...deferred import forced_assertions
from ...dtypes import DTypes, describe_dtypes, narrow, parse_dtypes
from ...errors import InputError, MismatchError
from ...identifiers import fresh_name
from ...slots import MAX_SIZE, Slot, contiguous_strides, listing, shown_name, slots_of
from ...trace import (
    Assertion,
    Basis,
    Meaning,
    Origin,
    Premise,
    Symbol,
    Tensor,
    Trace,
    assumed_origin,
    assumption_behind,
)
from ..check.codegen import data_dependent
from ..check.runtime import _described
from ..contract import Contract
from ..space import STATIC_SHAPE, Rule


@dataclass(eq=False)
class SharedDType:
    """What is known of the dtype that some tensors share."""

    allowed: DTypes
    merged_into: "SharedDType | None" = None

    @property
    def root(self) -> "SharedDType":
        node = self
        while node.merged_into is not None:
            node = node.merged_into
        return node

    def unify(self, other: "SharedDType") -> bool:
        a, b = self.root, other.root
        if narrow(a.allowed, b.allowed) == frozenset():
            return False
        if a is not b:
            a.allowed, b.merged_into = narrow(a.allowed, b.allowed), a
        return True


@dataclass
class Flow:
    tensor: Tensor
    dtype: SharedDType
    stage: str
    values_of: str | None = None  # the pipeline's input whose elements it has, in their order
    is_consumed: bool = False


@dataclass
class Pipeline:
    trace: Trace = field(default_factory=lambda: Trace({}, []))
    given: dict[str, Flow] = field(default_factory=dict)
    made: dict[str, Flow] = field(default_factory=dict)
    integers: dict[str, Term] = field(default_factory=dict)
    latest: list[str] = field(default_factory=list)
    joints: list[str] = field(default_factory=list)
    is_joined: bool = False
    failing: Term = FALSE  # where a stage so far is known to fail
    trusted: Term = TRUE  # where their outputs are known to be as their contracts say

    def add(self, title: str, stage: Contract, links: dict[str, str], awaited: set[str]) -> None:
        links = {name: name for name in stage.inputs if name in self.made} | links
        required = [name for name, tensor in stage.inputs.items() if tensor.default_shape is None]
        if not links and len(required) == len(self.latest) == 1 and self.latest[0] not in awaited:
            links = {required[0]: self.latest[0]}
        flows: dict[str, Flow] = {}
        for name, tensor in stage.inputs.items():
            source = links.get(name, name)
            flows[name] = value = self.made.get(source) or self.own_input(title, stage, name, source)
            if value.stage != title and (tensor.container or value.tensor.container):
                raise InputError(
                    f"{title}: {shown_name(name)} is joined to another stage, which only plain tensors can be"
                )
            if value.stage != title:
                self._join(title, name, tensor, source, value)
        self.latest = list(stage.outputs)
        for name, flow in self.run(title, stage, flows, links).items():
            if name in self.made and not self.made[name].is_consumed:
                self.trace.notes.append(
                    f"the output {shown_name(name)} of {title} hides that of {self.made[name].stage}"
                )
            self.made[name] = flow

    def run(self, title: str, stage: Contract, flows: dict[str, Flow], links: dict[str, str]) -> dict[str, Flow]:
        """The outputs of a stage, whose inputs get flows of their ranks. `links` has the flows' names, for messages."""
        values = {slot: term for name in stage.inputs for slot, term in _slot_values(name, flows[name].tensor).items()}
        dtypes = {name: flow.dtype for name, flow in flows.items()}
        for name, held in stage.integers.items():
            if name in flows:
                values[Slot(name, "integer")] = self._only_element(title, flows[name])
                continue
            if name not in self.integers:
                self.integers[name] = self.new_symbol(stage.symbols[held]._replace(label=name))
                self.trace.assertions.append(Assertion(eq(self.integers[name], self.integers[name]), title))
            values[Slot(name, "integer")] = self.integers[name]
        for name, tensor in stage.inputs.items():
            if tensor.dtype_of is not None and not dtypes[tensor.dtype_of].unify(dtypes[name]):
                pair = f"{shown_name(tensor.dtype_of)} and {shown_name(name)}"
                raise MismatchError(f"{title} needs one dtype for {pair}, and gets two")
        renaming = {variable: values[slot] for slot, variable in stage.space.variables.items()}
        self._add_requirements(title, stage, renaming, flows, links)
        for name, initializer in stage.initializers.items():
            is_shared = name in self.trace.initializers
            self.trace.initializers[name] = (
                initializer._replace(shape=None, relied_on=True) if is_shared else initializer
            )
        return {
            name: Flow(
                replace(tensor, shape=tuple(substitute(tensor.shape, renaming))),
                SharedDType(tensor.dtypes) if tensor.dtype_of is None else dtypes[tensor.dtype_of],
                title,
            )
            for name, tensor in stage.outputs.items()
        }

    def unknown_size(self, origin: Origin) -> Term:
        return self.trace.add_data_symbol(self.new_symbol(Symbol("unknown")).value, const(0), None, origin)

    def _only_element(self, title: str, flow: Flow) -> Term:
        self.require([Assertion(eq(size, 1), title) for size in flow.tensor.shape])
        source = flow.values_of
        meaning = None if source is None else Meaning("at", source, (const(0),) * len(self.given[source].tensor.shape))
        return self.trace.add_data_symbol(self.new_symbol(Symbol("value")).value, None, None, Origin(title), meaning)

    def own_input(self, title: str, stage: Contract, name: str, source: str) -> Flow:
        tensor, known = stage.inputs[name], self.given.get(source)
        if known is not None and (known.tensor.ranked or not tensor.ranked):
            if known.tensor.default_shape != tensor.default_shape:
                known.tensor = replace(known.tensor, default_shape=None)
            known.tensor = replace(known.tensor, presumed=known.tensor.presumed | tensor.presumed)
            return known

        def renewed(term: Term) -> Term:
            return term if term.op == "const" else self.new_symbol(stage.symbols[term.value])

        fresh = replace(
            tensor,
            shape=tuple(map(renewed, tensor.shape)),
            strides=tensor.strides and tuple(map(renewed, tensor.strides)),
            storage_offset=None if tensor.storage_offset is None else renewed(tensor.storage_offset),
        )
        if known is None:
            return self.given.setdefault(name, Flow(fresh, SharedDType(tensor.dtypes), title, name))
        known.tensor = replace(fresh, default_shape=None, presumed=known.tensor.presumed | tensor.presumed)
        return known

    def new_symbol(self, like: Symbol) -> Term:
        name = fresh_name(like.name, self.trace.symbols)
        self.trace.symbols[name] = like._replace(name=name)
        return symbol(name)

    def _join(self, title: str, name: str, wanted: Tensor, fed_by: str, value: Flow) -> None:
        output = fed_by in self.made
        source = f"the {'output' if output else 'input'} {shown_name(fed_by)} of {value.stage}"
        target = f"the input {shown_name(name)} of {title}"
        value.is_consumed = self.is_joined = True
        self.joints.append(shown_name(name) if fed_by == name else f"{shown_name(fed_by)} -> {shown_name(name)}")
        self.trace.notes.append(f"{source} feeds {target}")
        before = value.dtype.root.allowed
        if not value.dtype.unify(SharedDType(wanted.dtypes)):
            needs = describe_dtypes(wanted.dtypes)
            raise MismatchError(f"{source} is {describe_dtypes(before)}, but {target} must be {needs}")
        if output and value.dtype.root.allowed != before:
            self.trace.notes.append(f"{source} must be {describe_dtypes(value.dtype.root.allowed)}, for {target}")
        if wanted.ranked and not value.tensor.ranked:
            origin = Origin(f"{source}, whose rank is unknown")
            self.trace.not_understood.append(origin)
            shape = tuple(self.unknown_size(origin) for _ in wanted.shape)
            value.tensor = replace(value.tensor, shape=shape, ranked=True)
        if wanted.ranked and len(value.tensor.shape) != len(wanted.shape):
            raise MismatchError(
                f"{source} has rank {len(value.tensor.shape)}, but {target} has rank {len(wanted.shape)}"
            )
        if output:
            self.require([Assertion(size >= 0, source) for size in value.tensor.shape])

    def _add_requirements(
        self, title: str, stage: Contract, renaming: dict[str, Term], flows: dict[str, Flow], links: dict[str, str]
    ) -> None:
        for name in stage.data_symbols:
            renaming[name] = self.new_symbol(Symbol(name))
        for name, data in stage.data_symbols.items():
            data = data.with_terms(lambda term: substitute([term], renaming)[0])
            meaning = data.meaning and self._in_pipeline(data.meaning, renaming, flows)
            self.trace.add_data_symbol(renaming[name].value, data.min, data.max, _in_stage(title, data.origin), meaning)
        rules: list[Rule] = [*stage.space.rules, *stage.deferred]
        rules += [
            Rule(definedness(size), (Origin(f"the output {shown_name(name)}"),))
            for name, tensor in stage.outputs.items()
            for size in tensor.shape
            if size.partial
        ]
        self._add_certainty(stage, renaming)
        assertions = []
        for rule, term in zip(rules, substitute([rule.term for rule in rules], renaming), strict=True):
            if term.op == "const" and not term.value:
                raise MismatchError(_never_met(title, stage, rule, renaming, links))
            assertions.append(Assertion(term, *_in_stage(title, rule.origins[0] if rule.origins else Origin("guard"))))
        self.require(assertions)
        self.trace.not_understood += [_in_stage(title, origin) for origin in stage.not_understood]
        self.trace.notes += [f"{title}: {note}" for note in stage.notes]
        self.trace.warnings += [f"{title}: {warning}" for warning in stage.warnings]
        self.trace.assumptions += [text for text in stage.assumptions if text not in self.trace.assumptions]

    def _in_pipeline(self, meaning: Meaning, renaming: dict[str, Term], flows: dict[str, Flow]) -> Meaning | None:
        """Only running an earlier stage gives the values that it passes on."""
        meaning = meaning._replace(over=tuple(renaming[position].value for position in meaning.over))
        if meaning.input is None:
            return meaning
        flow = flows[meaning.input]
        if flow.values_of is None:
            return None
        given = self.given[flow.values_of]
        if meaning.how == "at" and flow is not given:
            meaning = meaning._replace(terms=_same_element(meaning.terms, flow.tensor.shape, given.tensor.shape))
        return meaning._replace(input=flow.values_of)

    def _add_certainty(self, stage: Contract, renaming: dict[str, Term]) -> None:
        """A stage is known to fail only if it gets its inputs, so only where the premises before it hold."""

        def on_inputs(condition: Term) -> Term:
            [term] = substitute([condition], renaming)
            return FALSE if term in data_dependent(self.trace.data_symbols, [term]) else total(term)

        certainty, rules = stage.certainty, stage.space.rules
        static = [rule.term for rule in rules if rule.origins == STATIC_SHAPE]
        premises = [*stage.premises, *([Premise("static", and_(*static))] if static else [])]
        premises = [premise._replace(condition=on_inputs(premise.condition)) for premise in premises]
        trusted = and_(not certainty.unstated, *(premise.condition for premise in premises if premise.of_refusals))
        broken = or_(*(on_inputs(fails(rule.term)) for rule in rules)) if certainty.is_whole else FALSE
        known = FALSE if stage.known_to_fail is None else and_(*map(on_inputs, [*static, stage.known_to_fail]))
        self.failing = or_(self.failing, and_(self.trusted, or_(and_(trusted, broken), known)))
        self.trusted = and_(self.trusted, trusted, certainty.is_whole or and_(*(on_inputs(r.term) for r in rules)))
        self.trace.premises += premises
        self.trace.premises += [Premise(text, FALSE) for text in certainty.unstated]

    def require(self, assertions: list[Assertion]) -> None:
        unknown = data_dependent(self.trace.data_symbols, [assertion.term for assertion in assertions])
        for assertion in assertions:
            (self.trace.deferred if assertion.term in unknown else self.trace.assertions).append(assertion)

    def declare(self, name: str, entry: Any) -> Sequence[int | None] | None:
        shown = shown_name(name)
        if name not in self.made:
            raise MismatchError(f"no stage has the declared output {shown}; {listing(self.made, 'outputs')}")
        value, (shape, dtype) = self.made[name], _described(entry)
        if not value.dtype.unify(SharedDType(parse_dtypes(dtype))):
            declared, inferred = describe_dtypes(parse_dtypes(dtype)), describe_dtypes(value.dtype.root.allowed)
            raise MismatchError(f"the output {shown} is declared {declared}, but is {inferred}")
        if shape is None:
            return None
        if not isinstance(shape, list | tuple) or not all(
            n is None or (type(n) is int and -1 <= n <= MAX_SIZE) for n in shape
        ):
            raise InputError(f"the shape of {shown} must be a list of sizes, with null or -1 for one that varies")
        if value.tensor.ranked and len(shape) != len(value.tensor.shape):
            raise MismatchError(
                f"the output {shown} is declared of rank {len(shape)}, but has rank {len(value.tensor.shape)}"
            )
        return shape

    def trace_with(self, declared: list[str], stages: list[Contract]) -> Trace:
        first_input: dict[SharedDType, str] = {}
        for name, value in self.given.items():
            first_input.setdefault(value.dtype.root, name)

        def typed(value: Flow) -> Tensor:
            return replace(value.tensor, dtypes=value.dtype.root.allowed, dtype_of=first_input.get(value.dtype.root))

        names = declared or [name for name, value in self.made.items() if not value.is_consumed]
        trace = replace(
            self.trace,
            inputs={name: typed(value) for name, value in self.given.items()},
            initializers={name: each for name, each in self.trace.initializers.items() if name not in self.given},
            outputs={name: typed(self.made[name]) for name in names},
            assertions=self.trace.assertions + forced_assertions(self.trace),
            known_to_fail=self.failing
            if any(s.known_to_fail is not None or s.certainty.assumptions for s in stages)
            else None,
            basis=_basis({stage.basis for stage in stages}, bool(self.trace.not_understood)),
        )
        trace.deferred = [check for check in trace.deferred if not _is_own_bound(trace, check.term)]
        return trace


def _same_element(index: Sequence[Term], shape: Sequence[Term], other: Sequence[Term]) -> tuple[Term, ...]:
    """An index into `shape`, as one into the same elements with the shape `other`."""

    def long_axes(sizes: Sequence[Term]) -> list[int]:
        return [axis for axis, size in enumerate(sizes) if size.op != "const" or size.value != 1]

    ours, theirs = long_axes(shape), long_axes(other)
    found = [const(0)] * len(other)
    if len(ours) == len(theirs) and all(shape[a] is other[b] for a, b in zip(ours, theirs, strict=True)):
        for axis, own in zip(theirs, ours, strict=True):
            found[axis] = index[own]
        return tuple(found)
    position = const(0)
    for axis in ours:
        position = position * shape[axis] + index[axis]
    for axis in reversed(theirs):
        size = apply("max", other[axis], 1)
        position, found[axis] = position // size, position % size
    return tuple(found)


def _is_own_bound(trace: Trace, term: Term) -> bool:
    """Whether a check only repeats that a data-dependent size is not negative."""
    if term.op != "ge" or term.args[0].op != "symbol" or term.args[1].op != "const":
        return False
    low = trace.data_symbols[term.args[0].value].min
    return low is not None and low.op == "const" and low.value >= term.args[1].value


def _basis(bases: set[Basis], has_gaps: bool) -> Basis:
    """Refusals are certain only if every stage's are. `not_understood` says that admissions are not."""
    if bases <= {"model", "partial"}:
        return "partial" if has_gaps or "partial" in bases else "model"
    return "trace" if "trace" in bases or "partial" in bases else "explored"


def _in_stage(title: str, origin: Origin) -> Origin:
    assumption = assumption_behind([origin])
    return Origin(f"{title}: {origin.name}" if assumption is None else assumed_origin(assumption, title), origin.line)


def _slot_values(name: str, tensor: Tensor) -> dict[Slot, Term]:
    """A tensor that passes between stages is contiguous."""
    strides = tensor.strides or tuple(contiguous_strides([apply("max", size, 1) for size in tensor.shape]))
    offset = const(0) if tensor.storage_offset is None else tensor.storage_offset
    return slots_of({name: replace(tensor, strides=strides, storage_offset=offset)})


def _never_met(title: str, stage: Contract, rule: Rule, renaming: dict[str, Term], links: dict[str, str]) -> str:
    facts = []
    for term in postorder((rule.term,)):
        if term.op == "symbol" and term.value in stage.space.slots and renaming[term.value].op == "const":
            slot = stage.space.slots[term.value]
            facts.append(f"{slot._replace(input=links.get(slot.input, slot.input))} is {renaming[term.value].value}")
    return (
        f"{title} needs {stage.space.text(rule.term)}, but {' and '.join(dict.fromkeys(facts)) or 'that never holds'}"
    )
