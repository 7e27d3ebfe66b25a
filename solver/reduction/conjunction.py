"""Formulas by their symbols, so that a question about one of thousands looks only at its neighbours."""

from collections.abc import Iterable, Iterator

from ..algebra.formula import Formula, Junction, Member
from ..algebra.polynomial import Atom
from ..algebra.valuation import Valuation
from ..search.repair import Assignment
from ..terms.operations import TooLargeError

_AT_ONCE = 2
_MAX_PREFERRED = 8


class _Changed(Valuation):
    __slots__ = ("_base",)

    def __init__(self, changes: Assignment, base: Assignment) -> None:
        super().__init__(changes)
        self._base = base

    def unknown(self, symbol: Atom) -> int:
        return self._base[symbol]


class Conjunction:
    def __init__(self, formulas: Iterable[Formula], start: Assignment) -> None:
        """Its questions about changes to `start` take for granted that all the formulas hold there."""
        self._start = start
        self._copies: dict[Formula, int] = {}
        self._ranges: dict[Atom, list[Member]] = {}
        # Under a symbol, if any change to it may break them; else under the one value of it that can.
        self._watched: dict[Atom | tuple[Atom, int], list[Formula]] = {}
        self._preferred: list[Formula] = []
        self.size = 0
        for formula in formulas:
            if formula not in self._copies:
                if isinstance(formula, Member) and formula.body.symbol is not None:
                    self._ranges.setdefault(formula.body.symbol, []).append(formula)
                else:
                    for key in self._trigger(formula) or formula.symbols:
                        self._watched.setdefault(key, []).append(formula)
            self.restore(formula)

    def _trigger(self, formula: Formula) -> list[tuple[Atom, int]]:
        """`x != 5 or ...` can fail only where x is 5."""
        for part in formula.parts if isinstance(formula, Junction) and not formula.every else ():
            if isinstance(part, Member) and (x := part.body.symbol) is not None:
                excluded = ~part.values
                if excluded.lo == excluded.hi != self._start.get(x):
                    return [(x, excluded.lo)]
        return []

    def remove(self, formula: Formula) -> None:
        self._copies[formula] -= 1
        self.size -= 1

    def restore(self, formula: Formula) -> None:
        self._copies[formula] = self._copies.get(formula, 0) + 1
        self.size += 1

    def formulas(self) -> Iterator[Formula]:
        return (formula for formula, copies in self._copies.items() if copies)

    def ranges_of(self, symbols: Iterable[Atom]) -> list[Member]:
        """Those that are about one of the symbols alone."""
        return [formula for symbol in symbols for formula in self._ranges.get(symbol, ()) if self._copies[formula]]

    def prefer(self, formulas: list[Formula]) -> None:
        """What has implied one guard is likely to imply the next."""
        self._preferred = list(dict.fromkeys(formulas[::-1] + self._preferred))[:_MAX_PREFERRED]

    def touched(self, changes: Assignment) -> dict[Formula, None]:
        """Those, ranges aside, that the changes may break."""
        return {formula: None for key in (*changes, *changes.items()) for formula in self._watched.get(key, ())}

    def refusing(self, changes: Assignment) -> list[Formula]:
        """A few of those, ranges aside, that the changes do break. Empty if there is none."""
        valuation, touched = _Changed(changes, self._start), self.touched(changes)
        for formulas in (self._preferred, touched):
            misses = {
                formula: miss for formula in formulas if self._copies[formula] and (miss := _miss(formula, valuation))
            }
            if misses:
                return sorted(misses, key=misses.__getitem__, reverse=True)[:_AT_ONCE]
        return []


def _miss(formula: Formula, valuation: Valuation) -> int:
    """How far it is from holding."""
    try:
        if isinstance(formula, Member):
            value = valuation.of(formula.body)
            return abs(value - formula.values.nearest(value))
        return not valuation.holds(formula)
    except TooLargeError:
        return 1
