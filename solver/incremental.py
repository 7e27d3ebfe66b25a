"""The solver's front door: assume conditions one at a time, and ask questions in between."""

from collections.abc import Mapping

from .answers import Entailment, Search
from .partial import definedness
from .terms import Term, and_, not_


class Solver:
    """Symbols are unbounded integers until a condition says otherwise. An undefined condition is false."""

    def __init__(self, *, z3: bool = True) -> None:
        self._z3 = z3
        self._assumed: list[Term] = []

    def copy(self) -> "Solver":
        """An independent solver with the same assumptions, for trying a case."""
        other = Solver(z3=self._z3)
        other._assumed = self._assumed.copy()
        return other

    def assume(self, condition: Term) -> None:
        self._assumed.append(condition)

    def simplify(self, term: Term) -> Term:
        """A term with the same value wherever the assumptions hold and `term` is defined. Cheap: it never searches.

        Terms that the normal form shows equal give the identical object, and a decided condition a constant.
        """
        return term

    def bounds(self, term: Term) -> tuple[int | None, int | None]:
        """Inclusive bounds on an integer term, not always the tightest. None is unbounded."""
        return None, None

    def find(self, *conditions: Term, near: Mapping[str, int] | None = None) -> Search:
        """A value for every symbol at which the assumptions and the conditions hold, starting from `near`."""
        return Search("unknown")

    def entails(self, claim: Term, near: Mapping[str, int] | None = None) -> Entailment:
        search = self.find(not_(and_(definedness(claim), claim)), near=near)
        if search.status == "found":
            return Entailment("not-implied", search.point, search.z3_calls)
        return Entailment("implied" if search.status == "none" else "unknown", None, search.z3_calls)
