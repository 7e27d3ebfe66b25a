"""Regions of the input sizes, and what is known of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ....solver import Point, Term, and_, holds, not_
from ..concolic.path import Place
from ..concolic.traced_run import Run

Kind = Literal["valid", "failing", "unknown"]


def place_name(place: Place | None) -> str:
    return place.name if place else "the module"


class Condition(NamedTuple):
    term: Term
    place: Place | None


def all_of(conditions: Iterable[Condition]) -> Term:
    return and_(*(condition.term for condition in conditions))


def not_all_of(conditions: Iterable[Condition]) -> Term:
    return not_(all_of(conditions))


@dataclass(eq=False)
class Region:
    """The points that meet the conditions, apart from those of the failing regions that were found before it."""

    kind: Kind
    conditions: list[Condition]
    point: Point | None = None
    run: Run | None = None
    reason: str = ""  # why it is unknown

    @property
    def needs_values(self) -> bool:
        """Whether it fails for some of the inputs' values alone."""
        return self.run is not None and self.run.needs_values

    def contains(self, point: Point) -> bool:
        return holds(all_of(self.conditions), point)
