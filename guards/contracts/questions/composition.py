"""One contract for a pipeline or an ensemble, from those of its stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....solver import FALSE, TRUE, Term, and_, apply, const, eq, ne, or_, symbol
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, substitute
from ...conditions import fails, total
from ...deferred import forced_assertions
from ...dtypes import DTypes, describe_dtypes, narrow, parse_dtypes
from ...errors import InputError, MismatchError
from ...identifiers import fresh_name
from ...minimizer import UNUSED_EXAMPLE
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
from ..builder import NoValidInputError, make_contract
from ..check.codegen import data_dependent
from ..check.runtime import _described
from ..check.verdict import request_text
from ..contract import Contract
from ..space import STATIC_SHAPE, Rule
from .finder import Finder


def compose(
    stages: Sequence[Contract] | Mapping[str, Contract],
    connect: Iterable[tuple[str, str]] = (),
    declare: Mapping[str, Any] | None = None,
    *,
    z3: bool = True,
) -> Contract:
    """The contract of running the stages in order. Each one's requirements become guards on the pipeline's inputs.

    An input is fed by the earlier output that `connect` pairs it with, as (output, input), or else by one of its name.
    A stage with one input and nothing connected takes the only output of the stage before, if no other stage does.
    Other inputs are the pipeline's, and stages share those of one name; a pair may start with such an input too.
    `declare` states the pipeline's outputs, with None for a size that varies.
    """
    named = stages if isinstance(stages, Mapping) else {f"stage {n}": stage for n, stage in enumerate(stages, 1)}
    if len(named) < 2:
        raise InputError("a pipeline needs at least two contracts")
    pipeline, unused = _Pipeline(), list(connect)
    shares: list[tuple[str, str]] = []  # a pair that starts with an input holds for every later stage
    for number, (name, stage) in enumerate(named.items()):
        known = {*pipeline.made, *pipeline.given}
        links = [
            (source, target) for source, target in (*unused, *shares) if source in known and target in stage.inputs
        ]
        unused = [pair for pair in unused if pair not in links]
        shares += [pair for pair in links if pair[0] not in pipeline.made and pair not in shares]
        if len({target for _, target in links}) < len(set(links)):
            raise InputError(f"two outputs are connected to one input of {name}")
        awaited = {source for source, _ in unused}.union(*(later.inputs for later in [*named.values()][number + 1 :]))
        pipeline.add(name, stage, {target: source for source, target in links}, awaited)
    for source, target in unused:
        raise InputError(f"no stage has an input {shown_name(target)} and comes after an output {shown_name(source)}")
    if not pipeline.is_joined:
        raise InputError("the stages share no tensor: say which output feeds which input")
    declared = {name: pipeline.declare(name, entry) for name, entry in (declare or {}).items()}
    try:
        contract = make_contract(pipeline.trace_with(list(declared), list(named.values())), strided=True, z3=z3)
    except NoValidInputError as error:
        raise MismatchError(
            f"the stages do not fit together at {', '.join(pipeline.joints)}: {error.message}"
        ) from None
    for name, shape in declared.items():
        _compare_sizes(contract, name, shape, z3)
    # Each stage's example was valid for that stage alone, so nobody needs telling that it does not suit them all.
    return replace(contract, warnings=tuple(text for text in contract.warnings if not text.startswith(UNUSED_EXAMPLE)))


@dataclass(eq=False)
class _DType:
    """What is known of the dtype that some tensors share."""

    allowed: DTypes
    merged_into: "_DType | None" = None

    @property
    def root(self) -> "_DType":
        node = self
        while node.merged_into is not None:
            node = node.merged_into
        return node

    def unify(self, other: "_DType") -> bool:
        a, b = self.root, other.root
        if narrow(a.allowed, b.allowed) == frozenset():
            return False
        if a is not b:
            a.allowed, b.merged_into = narrow(a.allowed, b.allowed), a
        return True


@dataclass
class _Value:
    tensor: Tensor
    dtype: _DType
    stage: str
    is_consumed: bool = False


@dataclass
class _Pipeline:
    trace: Trace = field(default_factory=lambda: Trace({}, []))
    given: dict[str, _Value] = field(default_factory=dict)
    made: dict[str, _Value] = field(default_factory=dict)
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
        values: dict[Slot, Term] = {}
        dtypes: dict[str, _DType] = {}
        for name, tensor in stage.inputs.items():
            source = links.get(name, name)
            value = self.made.get(source) or self._pipeline_input(title, stage, name, source)
            if value.stage != title and (tensor.container or value.tensor.container):
                raise InputError(
                    f"{title}: {shown_name(name)} is joined to another stage, which only plain tensors can be"
                )
            if value.stage != title:
                self._join(title, name, tensor, source, value)
            values |= _slot_values(name, value.tensor)
            dtypes[name] = value.dtype
        for name, held in stage.integers.items():
            if name not in self.integers:
                self.integers[name] = self._new_symbol(stage.symbols[held]._replace(label=name))
                self.trace.assertions.append(Assertion(eq(self.integers[name], self.integers[name]), title))
            values[Slot(name, "integer")] = self.integers[name]
        for name, tensor in stage.inputs.items():
            if tensor.dtype_of is not None and not dtypes[tensor.dtype_of].unify(dtypes[name]):
                pair = f"{shown_name(tensor.dtype_of)} and {shown_name(name)}"
                raise MismatchError(f"{title} needs one dtype for {pair}, and gets two")
        renaming = {variable: values[slot] for slot, variable in stage.space.variables.items()}
        self._add_requirements(title, stage, renaming, links)
        for name, initializer in stage.initializers.items():
            is_shared = name in self.trace.initializers
            self.trace.initializers[name] = (
                initializer._replace(shape=None, relied_on=True) if is_shared else initializer
            )
        self.latest = list(stage.outputs)
        for name, tensor in stage.outputs.items():
            dtype = _DType(tensor.dtypes) if tensor.dtype_of is None else dtypes[tensor.dtype_of]
            if name in self.made and not self.made[name].is_consumed:
                self.trace.notes.append(
                    f"the output {shown_name(name)} of {title} hides that of {self.made[name].stage}"
                )
            self.made[name] = _Value(replace(tensor, shape=tuple(substitute(tensor.shape, renaming))), dtype, title)

    def _pipeline_input(self, title: str, stage: Contract, name: str, source: str) -> _Value:
        tensor, known = stage.inputs[name], self.given.get(source)
        if known is not None and (known.tensor.ranked or not tensor.ranked):
            if known.tensor.default_shape != tensor.default_shape:
                known.tensor = replace(known.tensor, default_shape=None)
            known.tensor = replace(known.tensor, presumed=known.tensor.presumed | tensor.presumed)
            return known

        def renewed(term: Term) -> Term:
            return term if term.op == "const" else self._new_symbol(stage.symbols[term.value])

        fresh = replace(
            tensor,
            shape=tuple(map(renewed, tensor.shape)),
            strides=tensor.strides and tuple(map(renewed, tensor.strides)),
            storage_offset=None if tensor.storage_offset is None else renewed(tensor.storage_offset),
        )
        if known is None:
            return self.given.setdefault(name, _Value(fresh, _DType(tensor.dtypes), title))
        known.tensor = replace(fresh, default_shape=None, presumed=known.tensor.presumed | tensor.presumed)
        return known

    def _new_symbol(self, like: Symbol) -> Term:
        name = fresh_name(like.name, self.trace.symbols)
        self.trace.symbols[name] = like._replace(name=name)
        return symbol(name)

    def _join(self, title: str, name: str, wanted: Tensor, fed_by: str, value: _Value) -> None:
        output = fed_by in self.made
        source = f"the {'output' if output else 'input'} {shown_name(fed_by)} of {value.stage}"
        target = f"the input {shown_name(name)} of {title}"
        value.is_consumed = self.is_joined = True
        self.joints.append(shown_name(name) if fed_by == name else f"{shown_name(fed_by)} -> {shown_name(name)}")
        self.trace.notes.append(f"{source} feeds {target}")
        before = value.dtype.root.allowed
        if not value.dtype.unify(_DType(wanted.dtypes)):
            needs = describe_dtypes(wanted.dtypes)
            raise MismatchError(f"{source} is {describe_dtypes(before)}, but {target} must be {needs}")
        if output and value.dtype.root.allowed != before:
            self.trace.notes.append(f"{source} must be {describe_dtypes(value.dtype.root.allowed)}, for {target}")
        if wanted.ranked and not value.tensor.ranked:
            origin = Origin(f"{source}, whose rank is unknown")
            self.trace.not_understood.append(origin)
            unknowns = [self._new_symbol(Symbol("unknown")).value for _ in wanted.shape]
            shape = tuple(self.trace.add_data_symbol(unknown, const(0), None, origin) for unknown in unknowns)
            value.tensor = replace(value.tensor, shape=shape, ranked=True)
        if wanted.ranked and len(value.tensor.shape) != len(wanted.shape):
            raise MismatchError(
                f"{source} has rank {len(value.tensor.shape)}, but {target} has rank {len(wanted.shape)}"
            )
        if output:
            self._require([Assertion(size >= 0, source) for size in value.tensor.shape])

    def _add_requirements(self, title: str, stage: Contract, renaming: dict[str, Term], links: dict[str, str]) -> None:
        for name in stage.data_symbols:
            renaming[name] = self._new_symbol(Symbol(name))
        for name, data in stage.data_symbols.items():
            data = data.with_terms(lambda term: substitute([term], renaming)[0])
            meaning = data.meaning and self._in_pipeline(data.meaning, renaming, links)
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
        self._require(assertions)
        self.trace.not_understood += [_in_stage(title, origin) for origin in stage.not_understood]
        self.trace.notes += [f"{title}: {note}" for note in stage.notes]
        self.trace.warnings += [f"{title}: {warning}" for warning in stage.warnings]
        self.trace.assumptions += [text for text in stage.assumptions if text not in self.trace.assumptions]

    def _in_pipeline(self, meaning: Meaning, renaming: dict[str, Term], links: dict[str, str]) -> Meaning | None:
        """Only running an earlier stage gives the values that it passes on."""
        source = None if meaning.input is None else links.get(meaning.input, meaning.input)
        over = tuple(renaming[position].value for position in meaning.over)
        return None if source in self.made else meaning._replace(input=source, over=over)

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

    def _require(self, assertions: list[Assertion]) -> None:
        unknown = data_dependent(self.trace.data_symbols, [assertion.term for assertion in assertions])
        for assertion in assertions:
            (self.trace.deferred if assertion.term in unknown else self.trace.assertions).append(assertion)

    def declare(self, name: str, entry: Any) -> Sequence[int | None] | None:
        shown = shown_name(name)
        if name not in self.made:
            raise MismatchError(f"no stage has the declared output {shown}; {listing(self.made, 'outputs')}")
        value, (shape, dtype) = self.made[name], _described(entry)
        if not value.dtype.unify(_DType(parse_dtypes(dtype))):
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
        first_input: dict[_DType, str] = {}
        for name, value in self.given.items():
            first_input.setdefault(value.dtype.root, name)

        def typed(value: _Value) -> Tensor:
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


def _compare_sizes(contract: Contract, name: str, declared: Sequence[int | None] | None, z3: bool) -> None:
    sizes = list(contract.outputs[name].shape)
    unknown = data_dependent(contract.data_symbols, sizes)
    finder = Finder(contract.space, contract.checker.problem.terms, z3)
    for axis, (size, wanted) in enumerate(zip(sizes, declared or (), strict=False)):
        if wanted is None or wanted == -1:
            continue
        claim = f"the output {Slot(name, 'size', axis)} is declared {wanted}, but is {contract.space.text(size)}"
        status, point = ("unknown", None) if size in unknown else finder.find(ne(size, wanted))
        if point is not None and size.op != "const":
            raise MismatchError(f"{claim}, which differs at {request_text(contract.checker.answer(point), 8)}")
        if status != "none":
            raise MismatchError(claim if point else f"{claim}, which is not known to be the same")
