"""Fourier-Motzkin elimination, with each monomial as an integer unknown of its own."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

from ..algebra.budget import Budget
from ..algebra.intset import INF, NEG_INF
from ..algebra.polynomial import Monomial, Poly

Relaxed = dict[Monomial, int] | Literal["none", "unknown"]

_SPARE_ROWS = 150  # beyond a few for each lemma, since elimination can square their number at every step


class _System:
    """Polynomials that are never negative. Of those that differ by a constant, only the tightest is kept."""

    def __init__(self) -> None:
        self._rows: dict[Poly, int] = {}  # the terms, and the constant
        # For each monomial, the rows in which its coefficient is positive and negative, with that coefficient.
        self.uses: dict[Monomial, tuple[dict[Poly, int], dict[Poly, int]]] = {}
        self.is_contradictory = False

    def add(self, lemma: Poly) -> None:
        if not lemma.terms:
            self.is_contradictory |= lemma.const < 0
            return
        lemma //= math.gcd(*[coefficient for _, coefficient in lemma.terms])
        row = lemma - lemma.const
        if row not in self._rows:
            for monomial, coefficient in row.terms:
                self.uses.setdefault(monomial, ({}, {}))[coefficient < 0][row] = abs(coefficient)
        self._rows[row] = min(lemma.const, self._rows.get(row, INF))

    def take(self, monomial: Monomial) -> list[list[tuple[int, Poly]]]:
        """Removes the rows that bound a monomial from below and from above."""
        sides = [side.copy() for side in self.uses[monomial]]
        for row in (*sides[0], *sides[1]):
            for other, coefficient in row.terms:
                del self.uses[other][coefficient < 0][row]
        del self.uses[monomial]
        return [[(size, row + self._rows.pop(row)) for row, size in side.items()] for side in sides]

    def cost(self, monomial: Monomial) -> tuple[bool, int]:
        """With coefficients of 1 on one side, no integer point is gained by eliminating it."""
        below, above = self.uses[monomial]
        inexact = sum(below.values()) > len(below) and sum(above.values()) > len(above)
        return inexact, len(below) * len(above) - len(below) - len(above)


def eliminate(lemmas: Iterable[Poly], near: Callable[[Monomial], int], budget: Budget) -> Relaxed:
    """Values close to `near`, which are only a guess; or "none" if the lemmas cannot all be non-negative."""
    system, rows, steps = _System(), _SPARE_ROWS, []
    for lemma in lemmas:
        system.add(lemma)
        rows += 4
    while system.uses and not system.is_contradictory:
        monomial = min(system.uses, key=system.cost)
        below, above = system.take(monomial)
        rows -= len(below) * len(above)
        if rows < 0 or budget.is_spent:
            return "unknown"
        for a, lower in below:
            for b, upper in above:
                system.add((lower * b).plus(upper, a))
        steps.append((monomial, below, above))
    if system.is_contradictory:
        return "none"

    values: dict[Monomial, int] = {}

    def rest(row: Poly) -> int:
        return row.const + sum([coefficient * values.get(monomial, 0) for monomial, coefficient in row.terms])

    for monomial, below, above in reversed(steps):
        lo = max([-(rest(row) // size) for size, row in below], default=NEG_INF)
        hi = min([rest(row) // size for size, row in above], default=INF)
        values[monomial] = max(min(near(monomial), hi), lo)
    return values
