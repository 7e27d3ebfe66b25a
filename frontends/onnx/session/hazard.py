"""A way in which a default session may differ from the graph as written."""

from enum import Enum, auto
from typing import NamedTuple

from ....solver import Term
from ..symbolic.scope import Scope


class Effect(Enum):
    FAILS = auto()  # it fails, crashes or gives another shape, though the graph runs
    MAY_FAIL = auto()  # the same, if the session does what cannot be told from the file
    MAY_RUN = auto()  # it may run, though the graph fails


class Hazard(NamedTuple):
    effect: Effect
    safe: Term  # where the session does not differ
    scope: Scope
    node: str
    reason: str  # what the session does
