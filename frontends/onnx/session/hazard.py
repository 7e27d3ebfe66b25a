"""A way in which a default session may differ from the graph as written."""

from enum import Enum, auto
from typing import NamedTuple

from ....solver import Term, not_, or_
from ..steps import Step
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


def may_run(step: Step, safe: Term, reason: str) -> Hazard:
    """A request that has failed before the node still fails."""
    earlier = step.scope.known_to_pass(step.span.start)
    return Hazard(Effect.MAY_RUN, or_(not_(earlier), safe), step.scope, step.name, reason)
