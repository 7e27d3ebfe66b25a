"""Evaluates conditions on a whole grid, in Python's own numbers, so that it agrees with a check at any size.

What depends on one axis is computed once for each of its sizes. Only the cells that pass it are visited.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from ....solver import Point, Term, TooLargeError
from ....solver.terms.evaluation import _step
from ....solver.terms.intervals import step_bounds
from ....solver.terms.operations import OPERATIONS
from ....solver.terms.sharing import share
from ....solver.terms.term import postorder
from .intervals import Box

_ROWS, _COLUMNS = 1, 2
_BOTH = _ROWS | _COLUMNS


def first_failures(conditions: list[Term], point: Point, windows: Box) -> list[list[int | None]]:
    """For each cell, the place of a condition that fails there. `windows` has the rows, if any, and then the columns.

    Conditions on fewer axes go first.
    """
    conditions = share(conditions)
    *rows, columns = ({name: list(range(low, high + 1))} for name, (low, high) in windows.items())
    rows = rows[0] if rows else {"": [0]}
    box = {name: (value, value) for name, value in point.items()} | windows

    axes: dict[Term, int] = {}
    bounds: dict[Term, Any] = {}
    for term in postorder(conditions):
        if term.op == "symbol":
            axes[term] = _ROWS * (term.value in rows) | _COLUMNS * (term.value in columns)
            bounds[term] = box[term.value]
        elif term.op == "const":
            axes[term], bounds[term] = 0, (term.value, term.value) if term.value == term.value else None
        else:
            axes[term] = 0
            for arg in term.args:
                axes[term] |= axes[arg]
            bounds[term] = step_bounds(term, [bounds[arg] for arg in term.args])

    def on(kind: int) -> list[tuple[int, Term]]:
        return [(number, term) for number, term in enumerate(conditions) if axes[term] == kind]

    def line(sizes: dict[str, list[int]]) -> _Line:
        [values] = sizes.values()
        return _Line(len(values), lambda name: sizes.get(name) or [point[name]] * len(values), bounds)

    [fixed] = line({"": [0]}).failures(on(0))
    row_line, column_line = line(rows), line(columns)
    if fixed is not None:
        return [[fixed] * column_line.length for _ in range(row_line.length)]
    by_row, by_column = row_line.failures(on(_ROWS)), column_line.failures(on(_COLUMNS))
    grid: list[list[int | None]] = [
        by_column.copy() if failed is None else [failed] * len(by_column) for failed in by_row
    ]

    joint = [(number, term) for number, term in on(_BOTH) if not _always_holds(term, bounds)]
    live = [column for column, failed in enumerate(by_column) if failed is None]
    if not (joint and live):
        return grid
    both = [term for term in postorder(term for _, term in joint) if axes[term] == _BOTH]
    leaves = dict.fromkeys(arg for term in both for arg in term.args if axes[arg] != _BOTH)
    down = {term: row_line.values(term) for term in leaves if axes[term] == _ROWS}
    across = {term: [column_line.values(term)[column] for column in live] for term in leaves if term not in down}
    for row in (row for row, failed in enumerate(by_row) if failed is None):
        cells = _Line(len(live), lambda _: [], bounds)
        cells.known = across | {term: [values[row]] * len(live) for term, values in down.items()}
        cells.undefined = row_line.undefined | column_line.undefined
        for column, failed in zip(live, cells.failures(joint), strict=True):
            grid[row][column] = failed
    return grid


def _always_holds(condition: Term, bounds: dict[Term, Any]) -> bool:
    """Unbounded parts may be too large to evaluate, which fails."""
    if condition.partial or any(bounds[term] is None for term in postorder((condition,))):
        return False
    is_trivial = condition.op == "eq" and condition.args[0] is condition.args[1]
    return is_trivial or bounds[condition][0]


class _Line:
    """The values of terms at a row of points. As in `Evaluator`, one that is undefined is its exception."""

    def __init__(self, length: int, symbols: Callable[[str], list[int]], bounds: dict[Term, Any]) -> None:
        self.length, self._symbols, self._bounds = length, symbols, bounds
        self.known: dict[Term, list[Any]] = {}
        self.undefined: set[Term] = set()  # somewhere

    def failures(self, conditions: Iterable[tuple[int, Term]]) -> list[int | None]:
        found: list[int | None] = [None] * self.length
        for number, condition in conditions:
            values = self.values(condition)
            if values.count(True) < self.length:
                found = [
                    number if failed is None and value is not True else failed
                    for failed, value in zip(found, values, strict=True)
                ]
                if None not in found:
                    break
        return found

    def values(self, root: Term) -> list[Any]:
        known = self.known
        for term in () if root in known else postorder((root,), known):
            if term.args:
                known[term] = self._apply(term, [known[arg] for arg in term.args])
            else:
                known[term] = self._symbols(term.value) if term.op == "symbol" else [term.value] * self.length
        return known[root]

    def _apply(self, term: Term, args: list[list[Any]]) -> list[Any]:
        if self.undefined.isdisjoint(term.args):
            # A product that has bounds needs no check of its size.
            is_small = term.op == "mul" and self._bounds[term] is not None
            try:
                return list(map(operator.mul if is_small else OPERATIONS[term.op].function, *args))
            except (ArithmeticError, ValueError, TooLargeError):
                pass
        values = [_step(term.op, list(cell)) for cell in zip(*args, strict=True)]
        if any(isinstance(value, Exception) for value in values):
            self.undefined.add(term)
        return values
