"""Budgets are counted in polynomial terms handled, which unlike seconds is the same on every run."""

from .polynomial import Algebra


class Budget:
    """It limits how much is found out, never whether that is right. A million units take about a second."""

    def __init__(self, algebra: Algebra, units: int) -> None:
        self._algebra, self._end = algebra, int(min(algebra.work + units, algebra.work_limit))

    @property
    def left(self) -> int:
        return self._end - self._algebra.work

    @property
    def is_spent(self) -> bool:
        return self._algebra.work >= self._end

    def part(self, units: int) -> "Budget":
        """A budget of at most this many units. What it spends comes out of this one too."""
        return Budget(self._algebra, min(units, self.left))

    def spend(self, units: int) -> None:
        self._algebra.work += units
