"""The search that the questions share: boxes first, and then the solver."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from ....solver import Solver, Term, symbol
from ...conditions import solver_within
from ...trace import Symbol
from ..boxes.intervals import Box
from ..boxes.parts import Budget
from ..boxes.problem import Found, Problem
from ..space import Space

DEFAULT_BUDGET = 1_000_000  # about a second
QUICK_BUDGET = 60_000


def listed(texts: Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def within(box: Box) -> list[Term]:
    return [end for name, (low, high) in box.items() for end in (symbol(name) >= low, symbol(name) <= high)]


class Finder:
    """Finds points that meet some terms and further conditions, close to the contract's example."""

    def __init__(self, space: Space, terms: Sequence[Term], z3: bool) -> None:
        self._space, self._terms, self._z3 = space, terms, z3

    def solver(self, z3: bool) -> Solver:
        """A new one that knows the domains and the terms."""
        symbols = [Symbol(name, low, high) for name, (low, high) in self._space.domains.items()]
        return solver_within(symbols, self._terms, z3=z3)

    @cached_property
    def _own_solver(self) -> Solver:
        return self.solver(z3=False)

    def find(self, *conditions: Term) -> Found:
        near = self._space.example
        search = self._own_solver.find(*conditions, near=near)
        if search.status == "none":
            return Found("none")
        found = Problem(self._space, [*self._terms, *conditions]).nearest(near, Budget(QUICK_BUDGET))
        if found.status != "unknown":
            return found
        if search.status == "unknown" and self._z3:
            search = self.solver(z3=True).find(*conditions, near=near)
        return Found(search.status, search.point)
