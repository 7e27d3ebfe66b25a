"""Evaluates polynomials at every value of one variable, a whole arithmetic progression at a time.

At `x = 3 + 4*k`, the quotient `(x + 1) // 2` is the line `2 + 2*k`. A run on which something is no line is split.
"""

from collections.abc import Callable, Iterable
from math import gcd
from typing import TypeVar

from ....solver.terms.operations import TooLargeError
from .calls import outcome
from .polynomials import Poly, Ring

Line = tuple[int, int]  # `first + slope*k`
Outcome = TypeVar("Outcome")

MAX_RUNS = 2500


class NoTableError(Exception):
    """The polynomial depends on another variable, or would take too many runs."""


class _SplitError(Exception):
    """Its argument is smaller runs that together hold the same values."""


class Run:
    """Variable number `root` is `first + step*k`, for each `k` from 0 up to `count`, exclusive. None is no end."""

    def __init__(self, ring: Ring, root: int, first: int, step: int, count: int | None) -> None:
        self._ring, self._root, self._first, self._step, self.count = ring, root, first, step, count
        self._lines: dict[int, Line] = {root: (first, 0 if count == 1 else step)}
        self._strands: dict[int, list[Run]] = {}

    def line(self, p: Poly) -> Line:
        first = slope = 0
        for monomial, a in p.terms.items():
            b = 0
            for variable in monomial:
                c, d = self._lines.get(variable) or self._lines.setdefault(variable, self._line_of(variable))
                if b and d:
                    raise self._interleaved(self.count)
                a, b = a * c, a * d + b * c
            first, slope = first + a, slope + b
        return first, slope

    def holds(self, p: Poly) -> bool:
        """Whether `p >= 0`, which must be the same all along the run."""
        first, slope = self.line(p)
        if slope and (first >= 0) != (slope > 0):
            turn = first // -slope + 1 if first >= 0 else -(first // slope)  # the first k with the other answer
            if self.count is None or turn < self.count:
                rest = None if self.count is None else self.count - turn
                raise _SplitError([self._part(0, 1, turn), self._part(turn, 1, rest)])
        return first >= 0

    def _line_of(self, number: int) -> Line:
        variable = self._ring.variables[number]
        if variable.kind == "free":
            raise NoTableError
        if variable.kind == "test":
            return int(self.holds(variable.args[0])), 0
        lines = [self.line(arg) for arg in variable.args]
        if variable.kind == "call":
            if any(slope for _, slope in lines):
                raise self._interleaved(self.count)
            return outcome(variable.label, [first for first, _ in lines]), 0
        (first, slope), (divisor, divisor_slope) = lines
        if divisor_slope:
            raise self._interleaved(self.count)
        if divisor == 0:
            return 0, 0
        if slope % divisor:
            raise self._interleaved(abs(divisor) // gcd(slope, divisor))
        return first // divisor, slope // divisor

    def _interleaved(self, ways: int | None) -> Exception:
        """Every `ways`-th value, from each of the first `ways`."""
        count = self.count
        if ways is None or (ways := min(ways, count or ways)) > MAX_RUNS:
            return NoTableError()
        if ways not in self._strands:
            self._strands[ways] = [self._part(k, ways, count and (count - k - 1) // ways + 1) for k in range(ways)]
        return _SplitError(self._strands[ways])

    def _part(self, start: int, stride: int, count: int | None) -> "Run":
        return Run(self._ring, self._root, self._first + start * self._step, stride * self._step, count)


def all_integers(ring: Ring, root: int) -> list[Run]:
    return [Run(ring, root, 0, 1, None), Run(ring, root, -1, -1, None)]


def table(runs: Iterable[Run], ask: Callable[[Run, Poly], Outcome], p: Poly) -> list[tuple[Run, Outcome]]:
    """`Run.line` or `Run.holds` of a polynomial, on runs that together hold the same values as those given."""
    rows, pending = [], list(runs)
    for run in pending:
        try:
            rows.append((run, ask(run, p)))
        except _SplitError as split:
            pending += split.args[0]
            if len(pending) > MAX_RUNS:
                raise NoTableError from None
        except TooLargeError:
            raise NoTableError from None
    return rows
