"""The solver's answers. Each has three values, so that "unknown" is never taken for "no"."""

from dataclasses import dataclass
from typing import Literal

from ..terms.evaluation import Point


@dataclass(frozen=True)
class Search:
    """The outcome of looking for a point. A point that is found has been checked by evaluation."""

    status: Literal["found", "none", "unknown"]
    point: Point | None = None
    z3_calls: int = 0


@dataclass(frozen=True)
class Entailment:
    verdict: Literal["implied", "not-implied", "unknown"]
    counterexample: Point | None = None
    z3_calls: int = 0

    def to_json(self) -> dict[str, object]:
        return {"verdict": self.verdict, "counterexample": self.counterexample, "z3_calls": self.z3_calls}
