"""A contract as plain arithmetic: a variable for each integer of a request, and the rules over them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from ...solver import Point, Term, and_, const, eq, or_, symbol
from ...solver.terms.groups import leaders
from ...solver.terms.term import symbols_of
from ..dtypes import DTypes, narrow
from ..slots import MAX_SIZE, References, Slot, axis_name, shown_name, slot_name, slots_of
from ..syntax import writer
from ..trace import LAYOUT, Initializer, Origin, Premise, Symbol, Tensor, Trait, assumed_origin
from .ties import Ties

Request = dict[str, Any]  # for each input a shape, an integer, or a shape with its layout


class Rule(NamedTuple):
    term: Term
    origins: tuple[Origin, ...] = ()


DECLARED_SHAPE, _DECLARED_RANGE = (Origin("declared shape"),), (Origin("declared range"),)
STATIC_SHAPE = (Origin(assumed_origin("static")),)  # a size that was fixed for being the example's


class Space:
    """`rules` are the guards, after what the declarations demand: fixed sizes, shared symbols and ranges."""

    def __init__(
        self,
        inputs: dict[str, Tensor],
        integers: dict[str, str],
        symbols: Mapping[str, Symbol],
        guards: Iterable[Rule],
        data_symbols: Iterable[str],
        premises: Iterable[Premise],
        initializers: Mapping[str, Initializer],
        checks: Iterable[Term] = (),
    ) -> None:
        self._data_symbols, self.checks = set(data_symbols), tuple(checks)
        self.inputs, self.integers, self.initializers = inputs, integers, initializers
        self.containers = {name: tensor for name, tensor in inputs.items() if tensor.container}
        self.has_unusual_inputs = bool(self.containers or initializers)
        self.variables: dict[Slot, str] = {}
        self.slots: dict[str, Slot] = {}
        self.rules: list[Rule] = []
        self.example: Point = {}
        self._assumed_bounds = {
            bound: premise.assumption
            for premise in premises
            for bound in map(simple_range, conjuncts(premise.condition))
            if bound and premise.enforced
        }
        taken = {*symbols, *self._data_symbols}
        for slot, term in slots_of(inputs, integers).items():
            declared = symbols[term.value] if term.op == "symbol" else None
            if declared is not None and declared.name not in self.slots:
                name = declared.name
                self._add_range(slot, term, declared.min, declared.max)
            else:
                name = slot_name(slot, taken)
                taken.add(name)
                is_presumed = slot.kind == "size" and "sizes" in inputs[slot.input].presumed
                self.rules.append(Rule(eq(symbol(name), term), STATIC_SHAPE if is_presumed else DECLARED_SHAPE))
            self.variables[slot], self.slots[name] = name, slot
            example = term.value if declared is None else declared.example
            self.example[name] = 1 if example is None else example
        for name in self._optionals():
            self._add_absence(name)
        self.rules += guards

    def _optionals(self) -> list[str]:
        return [name for name, tensor in self.containers.items() if tensor.container == "optional"]

    def _add_absence(self, name: str) -> None:
        """An optional that is left out has its default shape, so that each point is one request."""
        *sizes, given = self.shape(name)
        absent = dict(zip(sizes, self.inputs[name].default_shape or (), strict=False))
        if absent:
            usual = and_(*(eq(symbol(size), value) for size, value in absent.items()))
            self.rules.append(Rule(or_(symbol(given) >= 1, usual), DECLARED_SHAPE))
        self.example |= {} if self.example[given] else absent

    def _add_range(self, slot: Slot, term: Term, low: int | None, high: int | None) -> None:
        ends: list[Rule] = []
        if low is not None and low > domain(slot)[0]:
            ends.append(Rule(term >= low, self._range_origins((term.value, low, MAX_SIZE))))
        if high is not None and high < MAX_SIZE:
            ends.append(Rule(term <= high, self._range_origins((term.value, -MAX_SIZE - 1, high))))
        if low is not None and len(ends) == 2 and ends[0].origins == ends[1].origins:
            ends = [Rule(and_(const(low) <= term, ends[1].term), ends[0].origins)]
        self.rules += ends

    def _range_origins(self, bound: tuple[str, int, int]) -> tuple[Origin, ...]:
        assumption = self._assumed_bounds.get(bound)
        return _DECLARED_RANGE if assumption is None else (Origin(assumed_origin(assumption)),)

    @cached_property
    def conditions(self) -> list[Term]:
        return [part for rule in self.rules for part in conjuncts(rule.term)]

    @cached_property
    def ties(self) -> Ties:
        return Ties(self.slots, self.conditions, self.checks)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Where a request has each variable: `x.shape[2]`."""
        labels = {name: str(slot) for name, slot in self.slots.items()}
        return labels | {self.shape(name)[-1]: f"given({shown_name(name)})" for name in self._optionals()}

    @cached_property
    def names(self) -> dict[str, str]:
        """What people call each variable. Equal ones have one name: the author's name, or the place of the first."""
        leader, names = self.ties.leader, {}
        taken = {*self.inputs, *self.integers, *self._data_symbols}
        for variable, slot in self.slots.items():
            given = (self.inputs[slot.input].dim_names or ())[slot.axis or 0 :] if slot.kind == "size" else ()
            for name in map(axis_name, [*given[:1], variable] if slot.kind == "size" else ()):
                # A name that several unequal axes share stands for the first, as it does when it is typed.
                meant = self.references.named(name) if name and name not in taken else None
                if meant is not None and leader[meant.value] == leader[variable]:
                    names.setdefault(leader[variable], name)
        return {variable: names.get(first) or self.labels[first] for variable, first in leader.items()}

    def names_for(self, variables: Iterable[str]) -> dict[str, str]:
        """Names that tell these variables apart."""
        firsts = [self.ties.leader[name] for name in variables if name in self.slots]
        return self.names if len(set(firsts)) == len(firsts) else self.labels

    @cached_property
    def domains(self) -> dict[str, tuple[int, int]]:
        return {name: domain(slot) for name, slot in self.slots.items()}

    @cached_property
    def references(self) -> References:
        return References(self.inputs, {slot: symbol(name) for slot, name in self.variables.items()}, self.slots)

    @cached_property
    def named_text(self) -> Callable[[Term], str]:
        """A term for people. Refusals quote the same few again and again."""
        return lru_cache(maxsize=1024)(lambda term: writer.write_one(term, self.names_for(symbols_of(term))))

    @cached_property
    def text(self) -> Callable[[Term], str]:
        """A term with `x.shape[2]` for a variable."""
        return lru_cache(maxsize=1024)(partial(writer.write_one, names=self.labels))

    def shape(self, name: str) -> list[str]:
        """The variables of an input's sizes."""
        return [self.variables[Slot(name, "size", axis)] for axis in range(len(self.inputs[name].shape))]

    def request(self, point: Mapping[str, int], omit: Collection[str] = ()) -> Request:
        request: Request = {}
        for name, tensor in self.inputs.items():
            shape = [point[variable] for variable in self.shape(name)]
            if tensor.container == "optional" and not shape.pop():
                continue
            entry: dict[str, Any] = {"shape": shape}
            if tensor.strides is not None:
                entry["strides"] = [point[self.variables[Slot(name, "stride", axis)]] for axis in range(len(shape))]
            if tensor.storage_offset is not None:
                entry["storage_offset"] = point[self.variables[Slot(name, "storage_offset")]]
            if name not in omit:
                request[name] = entry if len(entry) > 1 else shape
        return request | {name: point[self.variables[Slot(name, "integer")]] for name in self.integers}


def empty_shape(container: Tensor) -> list[int]:
    """What stands for a sequence without tensors, or for an optional that is left out."""
    if container.default_shape is not None or not container.ranked:
        return [*(container.default_shape or ())]
    return [0, *(size.value if size.op == "const" else 1 for size in container.shape[1:])]


def held_contiguous(tensor: Tensor) -> list[Trait]:
    """The parts of its layout that a request may give only as those of a new tensor."""
    return [trait for trait in sorted(LAYOUT & tensor.presumed) if getattr(tensor, trait) is None]


def domain(slot: Slot) -> tuple[int, int]:
    return (-MAX_SIZE - 1 if slot.kind == "integer" else 0), MAX_SIZE


def is_range(term: Term) -> bool:
    """Whether it is written `a <= b <= c`."""
    if term.op != "and" or [arg.op for arg in term.args] != ["le", "le"]:
        return False
    middle, again = term.args[0].args[1], term.args[1].args[0]
    return middle is again or (middle.op == again.op == "symbol" and middle.value == again.value)


def is_pin(term: Term) -> bool:
    """Whether it is written `x == 3`."""
    return term.op == "eq" and [(arg.op, arg.sort) for arg in term.args] == [("symbol", "int"), ("const", "int")]


def simple_range(term: Term) -> tuple[str, int, int] | None:
    """The variable and its inclusive bounds, if this only compares one with an integer."""
    kinds = [arg.op for arg in term.args if arg.sort == "int"]
    if term.op not in ("eq", "le", "ge", "lt", "gt") or kinds not in (["symbol", "const"], ["const", "symbol"]):
        return None
    name, value = (arg.value for arg in (term.args if kinds[0] == "symbol" else term.args[::-1]))
    if term.op == "eq":
        return name, value, value
    gap, is_upper = int(term.op in ("lt", "gt")), (term.op in ("le", "lt")) == (kinds[0] == "symbol")
    return (name, -MAX_SIZE - 1, value - gap) if is_upper else (name, value + gap, MAX_SIZE)


def conjuncts(root: Term, *, keep_ranges: bool = False) -> Iterator[Term]:
    """Conditions that all hold exactly where this one does."""
    stack, seen = [root], set()
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        if term.op == "and" and not (keep_ranges and is_range(term)):
            stack += reversed(term.args)
        else:
            yield term


def dtype_groups(inputs: Mapping[str, Tensor]) -> dict[str, list[str]]:
    """For each input, all those that must have its dtype, in order."""
    group = leaders(inputs, ((name, tensor.dtype_of) for name, tensor in inputs.items() if tensor.dtype_of is not None))
    members: dict[str, list[str]] = {}
    for name in inputs:
        members.setdefault(group[name], []).append(name)
    return {name: members[group[name]] for name in inputs}


def with_dtypes_narrowed(
    inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Tensors of one dtype get the dtypes that suit them all, and link to the first input among them."""
    first = {name: group[0] for name, group in dtype_groups(inputs).items()}
    allowed: dict[str, DTypes] = dict.fromkeys(inputs)
    for source, tensor in [*inputs.items(), *((tensor.dtype_of, tensor) for tensor in outputs.values())]:
        if source is not None:
            allowed[first[source]] = narrow(allowed[first[source]], tensor.dtypes)

    def linked(tensor: Tensor, source: str, is_first: bool) -> Tensor:
        dtypes = allowed[first[source]]
        needs_link = not is_first and (dtypes is None or len(dtypes) > 1)
        return replace(tensor, dtypes=dtypes, dtype_of=first[source] if needs_link else None)

    return (
        {name: linked(tensor, name, first[name] == name) for name, tensor in inputs.items()},
        {name: t if t.dtype_of is None else linked(t, t.dtype_of, False) for name, t in outputs.items()},
    )
