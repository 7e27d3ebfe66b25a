"""Asks z3 about the claims that no record proves, from as few premises as may do."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...solver import Evaluator, Point, Search, Term, TooLargeError, and_, not_
from ...solver.search.z3_backend import find_point
from ...solver.terms.definedness import definedness
from .rewriter import Rewriter, conjuncts, definitions_in


@dataclass
class Budget:
    """Counts z3 calls, each of bounded effort, so that a rerun proves the same."""

    limit: int
    calls: int = 0

    def find(self, conditions: Sequence[Term]) -> Search:
        if self.calls >= self.limit:
            return Search("unknown")
        self.calls += 1
        return find_point(conditions)


class Questioner:
    """Each point that z3 offers against a goal is kept in `suspects`, to be judged by evaluation."""

    def __init__(self, premises: Sequence[Term], base: Point, budget: Budget) -> None:
        self._rewrite = Rewriter(definitions_in(conjuncts(premises)))
        self._premises = self._pieces(premises)
        self._base, self._budget = base, budget
        self._answers = dict.fromkeys(self._premises, True)
        self.suspects: list[Point] = []

    def proves(self, goal: Term, hints: Sequence[Term]) -> bool:
        """`hints` are some of the premises."""
        for piece in self._pieces([goal]):
            if piece not in self._answers:
                contexts = dict.fromkeys(self._contexts(piece, self._pieces(hints)))
                self._answers[piece] = any(self._follows(piece, context) for context in contexts)
            if not self._answers[piece]:
                return False
        return True

    def _pieces(self, conditions: Sequence[Term]) -> list[Term]:
        return [piece for piece in conjuncts(map(self._rewrite, conditions)) if piece.value is not True]

    def _contexts(self, goal: Term, hints: list[Term]) -> Iterator[tuple[Term, ...]]:
        """The hints with what is linear, then the premises over their symbols, then all that are linked to those."""
        mentions = self._rewrite.symbols
        symbols, before = mentions[goal], None
        for hint in hints:
            symbols |= mentions[hint]
        local = [term for term in self._premises if not mentions[term] & ~symbols]
        if hints:
            yield (*hints, *[term for term in local if term not in self._rewrite.nonlinear])
        yield tuple(local)
        while symbols != before:
            before = symbols
            for term in self._premises:
                symbols |= mentions[term] if mentions[term] & symbols else 0
        yield tuple(term for term in self._premises if not mentions[term] & ~symbols or not mentions[goal])

    def _follows(self, goal: Term, context: Sequence[Term]) -> bool:
        search = self._budget.find([*context, not_(and_(definedness(goal), goal))])
        if search.point is not None:
            with suppress(TooLargeError):
                self.suspects.append(self._completed(self._base | search.point))
        return search.status == "none"

    def _completed(self, point: Point) -> Point:
        evaluator = Evaluator(point)
        values = {name: evaluator.value(term) for name, term in self._rewrite.definitions.items()}
        return point | {name: int(value) for name, value in values.items() if value is not None}
