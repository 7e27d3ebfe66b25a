"""Does a new contract admit all that an old one did?"""

import itertools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ....solver import Term, apply, const, eq, symbol
from ....solver.terms.sharing import share
from ....solver.terms.term import substitute
from ...conditions import fails
from ...dtypes import DTYPES, describe_dtypes, in_order
from ...slots import Slot, contiguous_strides, shown_name
from ..contract import Contract
from ..space import Request, conjuncts, dtype_groups
from .finder import Finder

_MAX_OPTIONAL = 6


class Difference(NamedTuple):
    status: Literal["compatible", "narrowed", "unknown"]
    inputs: Request | None  # a request that the old contract admits and the new one refuses
    reason: str | None  # why it is refused
    gained: Request | None  # a request that only the new one admits, if one was found
    notes: list[str]  # changes to the outputs and to the basis

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def diff(old: Contract, new: Contract, *, z3: bool = True) -> Difference:
    """The status "compatible" is proved, and "narrowed" comes with a request that both contracts were checked on."""
    lost, is_sure = _Comparison(old, new, z3).counterexample()
    gained, _ = _Comparison(new, old, z3).counterexample()
    notes = list(_notes(old, new))
    if lost is None:
        return Difference("compatible" if is_sure else "unknown", None, None, gained, notes)
    return Difference("narrowed", lost, new.check(lost, nearest=False).message, gained, notes)


class _Comparison:
    def __init__(self, old: Contract, new: Contract, z3: bool) -> None:
        self._old, self._new = old, new
        self._finder = Finder(old.space, [rule.term for rule in old.space.rules], z3)
        self._is_sure = True

    def counterexample(self) -> tuple[Request | None, bool]:
        for request in self._candidates():
            if self._old.admits(request) and not self._new.admits(request):
                return request, True
        return None, self._is_sure

    def _candidates(self) -> Iterator[Request]:
        old, new = self._old, self._new
        if any(tensor.dtypes == frozenset() for tensor in old.inputs.values()):
            return
        # Leaving an input out is a case of its own only where the two contracts then take it for different things.
        optional = [
            name
            for name, tensor in old.inputs.items()
            if tensor.default_shape not in (None, new.inputs[name].default_shape if name in new.inputs else None)
        ]
        self._is_sure = len(optional) <= _MAX_OPTIONAL
        for size in range(len(optional[:_MAX_OPTIONAL]) + 1):
            for omitted in itertools.combinations(optional[:_MAX_OPTIONAL], size):
                yield from self._leaving_out(omitted)

    def _leaving_out(self, omitted: tuple[str, ...]) -> Iterator[Request]:
        space = self._old.space
        absent = [
            eq(symbol(variable), size)
            for name in omitted
            for variable, size in zip(space.shape(name), space.inputs[name].default_shape or (), strict=True)
        ]
        base = self._request(absent, omitted)
        if base is None:
            return
        yield base
        for name, tensor in space.inputs.items():
            if not tensor.ranked and name in base:
                yield base | {name: [1]}
        yield from self._with_other_dtypes(base)

        renaming = self._renaming(omitted)
        if renaming is None:
            self._is_sure = False
            return
        had = [term for rule in space.rules for term in conjuncts(rule.term)]
        needs = [term for rule in self._new.space.rules for term in conjuncts(rule.term)]
        shared = share([*had, *substitute(needs, renaming)])
        known = set(shared[: len(had)])
        for term in shared[len(had) :]:
            if term not in known and (request := self._request([*absent, fails(term)], omitted)) is not None:
                yield request
                self._is_sure = False  # it should have settled the matter

    def _request(self, conditions: list[Term], omitted: tuple[str, ...]) -> Request | None:
        found = self._finder.find(*conditions)
        self._is_sure &= found.status != "unknown"
        return None if found.point is None else self._old.space.request(found.point, omitted)

    def _renaming(self, omitted: tuple[str, ...]) -> dict[str, Term] | None:
        """The new contract's variables in terms of the old one's."""
        old, new = self._old.space, self._new.space
        values: dict[Slot, Term] = {slot: symbol(v) for slot, v in old.variables.items() if slot.input not in omitted}
        for name, tensor in new.inputs.items():
            if name in omitted or name not in old.inputs:
                values |= {Slot(name, "size", axis): const(n) for axis, n in enumerate(tensor.default_shape or ())}
            shape = [values.get(Slot(name, "size", axis), const(1)) for axis in range(len(tensor.shape))]
            for axis, stride in enumerate(contiguous_strides([apply("max", size, 1) for size in shape])):
                values.setdefault(Slot(name, "stride", axis), stride)
            values.setdefault(Slot(name, "storage_offset"), const(0))
        if not all(slot in values for slot in new.variables):
            return None
        return {variable: values[slot] for slot, variable in new.variables.items()}

    def _with_other_dtypes(self, base: Request) -> Iterator[Request]:
        old, new = self._old.inputs, self._new.inputs
        names = [name for name in old if name in new and name in base]
        choices = {name: in_order(old[name].dtypes or ()) or ["float32", "float16", *DTYPES] for name in names}

        def typed(name: str, dtype: str) -> Request:
            entry = base[name]
            return {name: (entry if isinstance(entry, dict) else {"shape": entry}) | {"dtype": dtype}}

        for name in names:
            allowed = new[name].dtypes
            yield from (base | typed(name, x) for x in choices[name] if allowed is not None and x not in allowed)
        old_groups, new_groups = dtype_groups(old), dtype_groups(new)
        for name in names:
            first = next(other for other in new_groups[name] if other in choices)
            if old_groups[first] is not old_groups[name]:
                pairs = itertools.product(choices[first][:2], choices[name][:2])
                yield from (base | typed(first, a) | typed(name, b) for a, b in pairs if a != b)


def _notes(old: Contract, new: Contract) -> Iterator[str]:
    if old.basis != new.basis:
        yield f"the basis was {old.basis}, and is {new.basis}"
    example = old.space.request(old.space.example)
    before, after = old.check(example, nearest=False).outputs, new.check(example, nearest=False).outputs
    for name, tensor in old.outputs.items():
        shown = shown_name(name)
        if name not in new.outputs:
            yield f"the output {shown} is gone"
            continue
        if tensor.dtypes != new.outputs[name].dtypes:
            had, has = describe_dtypes(tensor.dtypes), describe_dtypes(new.outputs[name].dtypes)
            yield f"the output {shown} had {had}, and has {has}"
        if before and after and before[name] != after[name]:
            yield f"for the old example, the output {shown} was {before[name]}, and is {after[name]}"
