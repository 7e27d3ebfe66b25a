"""Proves that some conditions imply others with z3, a small piece at a time.

It shares no reasoning with the minimizer: a step is either plain substitution, or an answer of z3.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...solver import TRUE, Evaluator, Point, Search, Term, TooLargeError, and_, not_, symbol
from ...solver.search.z3_backend import DEFAULT_EFFORT, find_point
from ...solver.terms.definedness import definedness
from .equal_subterms import Merger
from .rewriter import Rewriter, conjuncts, definitions_in

BATCH = 32
NEARBY = 40  # linear premises that go with a goal's hints; a trace's first ones are about its inputs


@dataclass
class Budget:
    """Counts z3 calls, each of bounded effort, so that a rerun proves the same."""

    limit: int
    calls: int = 0

    def find(self, conditions: Sequence[Term], effort: int = DEFAULT_EFFORT) -> Search:
        if self.calls >= self.limit:
            return Search("unknown")
        self.calls += 1
        return find_point(conditions, effort=effort)


class Prover:
    """Holds premises. Each point that z3 offers against a goal is kept in `suspects`, to be judged by evaluation."""

    def __init__(self, premises: Iterable[Term], base: Point, budget: Budget) -> None:
        premises = conjuncts(premises)
        self._rewrite = Rewriter(definitions_in(premises))
        self._premises = self._pieces(premises)
        self._base, self._budget = base, budget
        self._definedness: dict[Term, Term] = {}
        self._proved = {*self._premises, self._rewrite(TRUE)}
        self._lemmas: list[Term] = []
        self._asked: set[tuple[tuple[Term, ...], frozenset[Term]]] = set()
        self.suspects: list[Point] = []

    def is_proved(self, goal: Term) -> bool:
        return self._proved.issuperset(self._pieces([goal]))

    def prove_all(self, goals: Iterable[Term]) -> None:
        """For many goals and few premises. Goals over the same symbols are asked together, and halved if that fails."""
        pending = [piece for piece in self._pieces(goals) if piece not in self._proved]
        for batch in self._batches(pending):
            if not self._follows(batch, self._batch_context(batch)):
                break
        pending = [piece for piece in pending if piece not in self._proved]
        if not pending:
            return

        merge = self._merger(self._premises)
        self._lemmas = [lemma for lemma in map(merge, self._premises) if lemma not in self._proved]
        merged = {piece: merge(piece) for piece in pending}
        batches = self._batches(term for term in dict.fromkeys(merged.values()) if term not in self._proved)
        singles = []
        for batch in batches:
            if len(batch) == 1:
                singles += batch
            elif not self._follows(batch, self._batch_context(batch)):
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        for term in singles:
            self._try_contexts(term, self._wider_contexts(term))
        self._proved.update([piece for piece, term in merged.items() if term in self._proved])

    def prove_from(self, goals: Sequence[tuple[Term, Sequence[Term]]]) -> None:
        """For few goals and many premises. Each goal comes with the premises that are said to imply it."""
        hints = {piece: self._pieces(given) for goal, given in goals for piece in self._pieces([goal])}
        self._lemmas = [piece for piece in hints if piece in self._proved]

        def from_hints(piece: Term) -> None:
            self._try_contexts(piece, [self._around(piece, hints[piece])])

        def from_merged_hints(piece: Term) -> None:
            merge = self._merger(self._lemmas)
            goal = merge(piece)
            if self._follows([goal], self._around(goal, [merge(hint) for hint in hints[piece]])):
                self._proved.add(piece)

        def from_all(piece: Term) -> None:
            self._try_contexts(piece, self._wider_contexts(piece))

        for attempt in (from_hints, from_hints, from_merged_hints, from_all):
            for piece in hints:
                if piece not in self._proved:
                    attempt(piece)
                    self._lemmas += [piece] if piece in self._proved else []

    def prove_whole(self, goal: Term) -> bool:
        """One query with every premise."""
        return self._follows(self._pieces([goal]), self._premises)

    def _pieces(self, conditions: Iterable[Term]) -> list[Term]:
        return [piece for piece in conjuncts(map(self._rewrite, conditions)) if piece.value is not True]

    def _batches(self, goals: Iterable[Term]) -> list[list[Term]]:
        groups: dict[int, list[Term]] = {}
        for goal in goals:
            groups.setdefault(self._rewrite.symbols[goal], []).append(goal)
        return [group[start : start + BATCH] for group in groups.values() for start in range(0, len(group), BATCH)]

    def _batch_context(self, batch: list[Term]) -> list[Term]:
        return self._local([*self._premises, *self._lemmas], self._rewrite.symbols[batch[0]])

    def _merger(self, facts: list[Term]) -> Merger:
        linear = self._linear(facts)

        def is_true(claim: Term) -> bool:
            return self._follows([claim], self._local(linear, self._rewrite.symbols[claim]))

        return Merger(self._rewrite, linear, self._base, is_true)

    def _local(self, conditions: Iterable[Term], symbols: int) -> list[Term]:
        return [term for term in conditions if not self._rewrite.symbols[term] & ~symbols]

    def _linear(self, conditions: Iterable[Term]) -> list[Term]:
        return [term for term in conditions if term not in self._rewrite.nonlinear]

    def _around(self, goal: Term, hints: list[Term]) -> list[Term]:
        """The hints, and what is plainly known about their symbols."""
        symbols = self._rewrite.symbols[goal]
        for hint in hints:
            symbols |= self._rewrite.symbols[hint]
        plain = self._linear(self._local(self._premises, symbols))[:NEARBY]
        return list(dict.fromkeys([*hints, *plain, *self._local(self._lemmas, symbols)]))

    def _wider_contexts(self, goal: Term) -> Iterator[list[Term]]:
        """Premises over the goal's symbols, and then over all that are linked to those."""
        known, symbols = [*self._premises, *self._lemmas], self._rewrite.symbols[goal]
        local = self._local(known, symbols)
        yield local
        yield self._linear(local)
        before = None
        while symbols != before:
            before = symbols
            for term in known:
                if self._rewrite.symbols[term] & symbols:
                    symbols |= self._rewrite.symbols[term]
        yield self._local(known, symbols)

    def _try_contexts(self, goal: Term, contexts: Iterable[list[Term]]) -> None:
        for context in contexts:
            if self._follows([goal], context):
                return

    def _follows(self, goals: list[Term], context: Sequence[Term]) -> bool:
        question = (tuple(goals), frozenset(context))
        if self._proved.issuperset(goals) or question in self._asked:
            return self._proved.issuperset(goals)
        self._asked.add(question)
        claim = and_(*(and_(definedness(goal, self._definedness), goal) for goal in goals))
        search = self._budget.find([*context, not_(claim)])
        if search.point is not None:
            with suppress(TooLargeError):
                self.suspects.append(self._completed(search.point))
        if search.status == "none":
            self._proved.update(goals)
        return search.status == "none"

    def _completed(self, part: Point) -> Point:
        point = self._base | part
        evaluator = Evaluator(point)
        values = {name: evaluator.value(self._rewrite(symbol(name))) for name in self._rewrite.definitions}
        return point | {name: int(value) for name, value in values.items() if value is not None}
