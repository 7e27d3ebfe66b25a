"""Whether a new contract admits the values that an old one did, as when a vocabulary shrinks."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

from ....solver import Point, Solver, Term, symbol, to_python
from ....solver.terms.term import substitute, symbols_of
from ...conditions import fails, solver_within
from ...identifiers import fresh_name
from ...trace import Meaning, Symbol
from ..contract import Contract
from ..space import Request

_MAX_FILLED = 1 << 16


def with_value_symbols(old: Contract, new: Contract, renaming: Mapping[str, Term]) -> dict[str, Term]:
    """Adds the new contract's data symbols: each is the old one that has its meaning, or else one of its own."""

    def key(meaning: Meaning, names: Mapping[str, Term]) -> tuple[object, ...]:
        terms = substitute([*meaning.terms, *map(symbol, meaning.over)], names)
        return meaning.how, meaning.input, *map(to_python, terms)

    known = {key(data.meaning, {}): name for name, data in old.data_symbols.items() if data.meaning}
    positions = dict(zip(new.meanings.letters, old.meanings.letters, strict=False))
    taken, extended = {*old.space.slots, *old.data_symbols}, dict(renaming)
    for name in new.meanings.order:
        meaning = new.data_symbols[name].meaning
        match = positions.get(name) if name in new.meanings.letters else meaning and known.get(key(meaning, extended))
        extended[name] = symbol(match or fresh_name(name, taken))
        taken.add(extended[name].value)
    return extended


class ValueComparison:
    """`renaming` comes from `with_value_symbols`."""

    def __init__(self, old: Contract, new: Contract, renaming: Mapping[str, Term], z3: bool) -> None:
        self._old, self._new, self._renaming, self._z3 = old, new, renaming, z3
        self._had = [check.term for check in old.value_guards]
        self.is_sure = True

    def candidates(self) -> Iterator[Request]:
        """Requests that only the old contract may admit. If there is none and it `is_sure`, that is proved."""
        had, checks = set(map(to_python, self._had)), [check.term for check in self._new.value_guards]
        for check, renamed in zip(checks, substitute(checks, self._renaming), strict=True):
            if to_python(renamed) not in had:
                search = self._solver.find(fails(renamed), near=self._old.space.example)
                self.is_sure &= search.status == "none"
                yield from () if search.point is None else self._filled(check, self._old.space.example | search.point)

    @cached_property
    def _solver(self) -> Solver:
        space = self._old.space
        meanings = {name: data.meaning for name, data in self._old.data_symbols.items()}
        meanings |= {self._renaming[name].value: data.meaning for name, data in self._new.data_symbols.items()}
        ends = {(each.how, each.input): symbol(name) for name, each in meanings.items() if each and each.input}
        ordered = [
            low <= ends["max", name] for (how, name), low in ends.items() if how == "min" and ("max", name) in ends
        ]
        sizes = [Symbol(name, *bounds) for name, bounds in space.domains.items()]
        return solver_within(sizes, [*(rule.term for rule in space.rules), *self._had, *ordered], z3=self._z3)

    def _filled(self, check: Term, point: Point) -> Iterator[Request]:
        """The inputs that the check reads, each filled with one number."""
        request = self._old.space.request(point)
        numbers = {
            name: point.get(self._renaming[name].value, 0)
            for name in symbols_of(check)
            if name in self._new.data_symbols
        }
        reads = {name: self._new.meanings.sources[name].inputs for name in numbers}
        each_its_own = {tensor: number for name, number in numbers.items() for tensor in reads[name]}
        for fills in (each_its_own, *(dict.fromkeys(each_its_own, number) for number in (*numbers.values(), 0, 1))):
            shapes = {name: request.get(name) for name in fills}
            if all(isinstance(shape, list) and math.prod(shape) <= _MAX_FILLED for shape in shapes.values()):
                yield request | {k: {"shape": request[k], "data": [fills[k]] * math.prod(request[k])} for k in fills}
