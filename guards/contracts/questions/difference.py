"""Can a new model stand in for an old one? It must run on all that the old one did, and give the same outputs."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ....solver import Term, apply, const, eq, ne, or_, symbol
from ....solver.terms.sharing import share
from ....solver.terms.term import substitute
from ...conditions import fails
from ...dtypes import DTYPES, in_order
from ...slots import Slot, contiguous_strides
from ..contract import Contract
from ..space import Request, conjuncts, dtype_groups, held_contiguous
from .finder import Finder
from .output_changes import OutputChange, output_changes
from .value_changes import ValueComparison, with_value_symbols

_MAX_OPTIONAL = 6


class Difference(NamedTuple):
    status: Literal["compatible", "narrowed", "changed", "unknown"]
    inputs: Request | None  # a request that the old contract admits, and the new one refuses or answers otherwise
    reason: str | None  # why it is not compatible
    gained: Request | None  # a request that only the new one admits, if one was found
    notes: list[str]  # every change to the outputs, and one to the basis

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def diff(old: Contract, new: Contract, *, z3: bool = True) -> Difference:
    """The status "compatible" is proved, and "narrowed" comes with a request that both contracts were checked on."""
    comparison = _Comparison(old, new, z3)
    lost, _ = comparison.counterexample()
    changes = list(comparison.output_changes())
    gained, _ = _Comparison(new, old, z3).counterexample()
    notes = [f"the basis was {old.basis}, and is {new.basis}"] * (old.basis != new.basis)
    notes += [change.text for change in changes]
    if lost is not None:
        return Difference("narrowed", lost, new.check(lost, nearest=False).message, gained, notes)
    if change := next((change for change in changes if change.is_shown), None):
        return Difference("changed", change.inputs, change.text, gained, notes)
    doubts = [*comparison.doubts(), *(change.text for change in changes)]
    return Difference("unknown" if doubts else "compatible", None, "; ".join(doubts) or None, gained, notes)


class _Comparison:
    def __init__(self, old: Contract, new: Contract, z3: bool) -> None:
        self._old, self._new, self._z3 = old, new, z3
        self._finder = Finder(old.space, [rule.term for rule in old.space.rules], z3)
        self._is_sure = True

    def counterexample(self) -> tuple[Request | None, bool]:
        for request in self._candidates():
            if self._old.admits(request) and not self._new.admits(request):
                return request, True
        return None, self._is_sure

    def output_changes(self) -> Iterator[OutputChange]:
        return output_changes(self._old, self._new, self._renaming(()), self._finder)

    def doubts(self) -> list[str]:
        """Why the new model may fail on a request that both contracts admit. Call it after `counterexample`."""
        old, new, renaming = self._old, self._new, self._renaming(())
        # What the old contract was not sure of either is no loss, unless it was sure of nothing.
        taken = [premise.condition for premise in old.certainty.unenforced if premise.condition.op != "const"]

        def always(condition: Term) -> bool:
            if renaming is None:
                return False
            return self._finder.find(*taken, fails(*substitute([condition], renaming))).status == "none"

        is_same_model = old.digest is not None and old.digest == new.digest
        doubts = [f"the new model may fail: {d}" for d in new.certainty.admission_doubts(always, decided=is_same_model)]
        return doubts + ["no request was found that only the old contract admits, and no proof"] * (not self._is_sure)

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
        kinds = [(old.inputs[name].container, new.inputs[name].container) for name in old.inputs if name in new.inputs]
        is_alike = all(had == has or {had, has} == {None, "optional"} for had, has in kinds)
        self._is_sure = len(optional) <= _MAX_OPTIONAL and is_alike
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
        for name, (shape, dtype, _) in space.initializers.items():
            if self._new.initializers.get(name) != space.initializers[name]:
                yield base | {name: {"shape": [*(shape or ())], "dtype": dtype}}
                self._is_sure = False
        yield from self._with_other_layouts(base)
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
        values = ValueComparison(self._old, self._new, renaming, self._z3)
        yield from values.candidates()
        self._is_sure &= values.is_sure

    def _request(self, conditions: list[Term], omitted: tuple[str, ...]) -> Request | None:
        found = self._finder.find(*conditions)
        self._is_sure &= found.status != "unknown"
        return None if found.point is None else self._old.space.request(found.point, omitted)

    def _renaming(self, omitted: tuple[str, ...]) -> dict[str, Term] | None:
        """The new contract's variables and data symbols in terms of the old one's."""
        old, new = self._old.space, self._new.space
        values: dict[Slot, Term] = {slot: symbol(v) for slot, v in old.variables.items() if slot.input not in omitted}
        for name, tensor in new.inputs.items():
            if name in omitted or name not in old.inputs:
                values |= {Slot(name, "size", axis): const(n) for axis, n in enumerate(tensor.default_shape or ())}
            elif tensor.container == "optional" and not old.inputs[name].container:
                values[Slot(name, "size", len(tensor.shape) - 1)] = const(1)
            shape = [values.get(Slot(name, "size", axis), const(1)) for axis in range(len(tensor.shape))]
            for axis, stride in enumerate(contiguous_strides([apply("max", size, 1) for size in shape])):
                values.setdefault(Slot(name, "stride", axis), stride)
            values.setdefault(Slot(name, "storage_offset"), const(0))
        if not all(slot in values for slot in new.variables):
            return None
        return with_value_symbols(self._old, self._new, {name: values[slot] for slot, name in new.variables.items()})

    def _with_other_layouts(self, base: Request) -> Iterator[Request]:
        """Where the new contract holds to a contiguous layout, and the old one did not."""
        space = self._old.space
        for name, tensor in self._new.inputs.items():
            old = space.inputs.get(name)
            for trait in held_contiguous(tensor) if old is not None and name in base else ():
                entry = base[name] if isinstance(base[name], dict) else {"shape": base[name]}
                if getattr(old, trait) is None:
                    yield base | {name: entry | {trait: [0] * len(entry["shape"]) if trait == "strides" else 1}}
                    continue
                sizes = [apply("max", symbol(variable), 1) for variable in space.shape(name)]
                dense = dict(enumerate(contiguous_strides(sizes))) if trait == "strides" else {None: const(0)}
                kind = "stride" if trait == "strides" else "storage_offset"
                differs = or_(*(ne(symbol(space.variables[Slot(name, kind, n)]), term) for n, term in dense.items()))
                if (request := self._request([differs], ())) is not None:
                    yield request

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
