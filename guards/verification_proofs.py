"""Proves that some conditions imply others with z3, a small piece at a time.

It shares no reasoning with the minimizer. All that it does by itself is to split conjunctions, put `expr` for `x`
where a premise says `x == expr`, and notice that two terms are written the same.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from ..solver import TRUE, Evaluator, Point, Search, Term, and_, not_, symbol
from ..solver.partial import definedness
from ..solver.smt import DEFAULT_EFFORT, find_point
from ..solver.terms import postorder, rebuild, symbols_of

BATCH = 32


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


def conjuncts(conditions: Iterable[Term]) -> list[Term]:
    found: dict[Term, None] = {}
    stack = list(conditions)[::-1]
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = None
            stack += reversed(term.args) if term.op == "and" else ()
    return [term for term in found if term.op != "and"]


class Rewriter:
    """Applies definitions of symbols, and makes terms that are written the same one object."""

    def __init__(self, definitions: dict[str, Term]) -> None:
        self.symbols: dict[Term, int] = {}  # as a set of bits
        self.nonlinear: set[Term] = set()
        self.definitions: dict[str, Term] = {}
        self._done: dict[Term, Term] = {}
        self._unique: dict[tuple[object, ...], Term] = {}
        self._symbol_count = 0
        for name in TopologicalSorter({name: symbols_of(term) for name, term in definitions.items()}).static_order():
            if name in definitions:
                self.definitions[name] = self(definitions[name])

    def __call__(self, root: Term) -> Term:
        done = self._done
        for term in postorder((root,), done):
            if term.op == "symbol" and term.value in self.definitions:
                done[term] = self.definitions[term.value]
                continue
            new = rebuild(term, [done[arg] for arg in term.args])
            if new.op == "eq" and new.args[0] is new.args[1] and new.args[0].sort == "int" and not new.partial:
                new = TRUE
            done[term] = self._intern(new)
        return done[root]

    def _intern(self, term: Term) -> Term:
        value = term.value.hex() if isinstance(term.value, float) else term.value  # 0.0 is not -0.0
        known = self._unique.setdefault((term.op, term.sort, value, *term.args), term)
        if known not in self.symbols:
            self.symbols[term] = 1 << self._symbol_count if term.op == "symbol" else 0
            self._symbol_count += term.op == "symbol"
            for arg in term.args:
                self.symbols[term] |= self.symbols[arg]
            is_product = term.op in ("mul", "pow") and all(self.symbols[arg] for arg in term.args)
            if is_product or term.partial or not self.nonlinear.isdisjoint(term.args):
                self.nonlinear.add(term)
        return known


def definitions_in(conditions: Iterable[Term]) -> dict[str, Term]:
    """`x: expr` for the conditions of the form `x == expr`, as far as no symbol comes to depend on itself."""
    definitions: dict[str, Term] = {}
    mentions: dict[str, list[str]] = {}

    def follow(term: Term) -> Term:
        while term.op == "symbol" and term.value in definitions:
            term = definitions[term.value]
        return term

    def depends(names: list[str], target: str) -> bool:
        seen, stack = set(names), list(names)
        while stack:
            fresh = [name for name in mentions.get(stack.pop(), ()) if name not in seen]
            seen.update(fresh)
            stack += fresh
        return target in seen

    for condition in conditions:
        if condition.op == "eq" and all(arg.sort == "int" for arg in condition.args):
            left, right = map(follow, condition.args)
            for side, other in ((left, right), (right, left)):
                if side.op == "symbol" and not depends(names := symbols_of(other), side.value):
                    definitions[side.value], mentions[side.value] = other, names
                    break
    return definitions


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
        self.suspects: list[Point] = []

    def is_proved(self, goal: Term) -> bool:
        return self._proved.issuperset(self._pieces([goal]))

    def prove_all(self, goals: Iterable[Term]) -> None:
        """For many goals and few premises. Goals over the same symbols are asked together, and halved if that fails."""
        groups: dict[int, list[Term]] = {}
        for piece in self._pieces(goals):
            if piece not in self._proved:
                groups.setdefault(self._rewrite.symbols[piece], []).append(piece)
        batches = [group[start : start + BATCH] for group in groups.values() for start in range(0, len(group), BATCH)]
        singles = []
        for batch in batches:
            if len(batch) == 1:
                singles += batch
            elif not self._follows(batch, self._local(self._premises, self._rewrite.symbols[batch[0]])):
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        for piece in singles:
            self._try_contexts(piece, self._wider_contexts(piece))

    def prove_from(self, goals: Sequence[tuple[Term, Sequence[Term]]]) -> None:
        """For few goals and many premises. Each goal comes with the premises that are said to imply it."""
        pending = [(piece, self._pieces(hints)) for goal, hints in goals for piece in self._pieces([goal])]
        asked: set[tuple[Term, ...]] = set()
        for widen in (False, False, True):
            for piece, hints in pending:
                if piece not in self._proved:
                    contexts = [self._around(piece, hints), *(self._wider_contexts(piece) if widen else ())]
                    contexts = [context for context in contexts if (piece, *context) not in asked]
                    asked.update((piece, *context) for context in contexts)
                    self._try_contexts(piece, contexts)
                if piece in self._proved and piece not in self._lemmas:
                    self._lemmas.append(piece)

    def prove_whole(self, goal: Term) -> bool:
        """One query with every premise."""
        return self._follows(self._pieces([goal]), self._premises)

    def _pieces(self, conditions: Iterable[Term]) -> list[Term]:
        return [piece for piece in conjuncts(map(self._rewrite, conditions)) if piece.value is not True]

    def _local(self, conditions: Iterable[Term], symbols: int) -> list[Term]:
        return [term for term in conditions if not self._rewrite.symbols[term] & ~symbols]

    def _linear(self, conditions: Iterable[Term]) -> list[Term]:
        return [term for term in conditions if term not in self._rewrite.nonlinear]

    def _around(self, goal: Term, hints: list[Term]) -> list[Term]:
        """The hints, and what is plainly known about their symbols."""
        symbols = self._rewrite.symbols[goal]
        for hint in hints:
            symbols |= self._rewrite.symbols[hint]
        return list(dict.fromkeys([*hints, *self._local([*self._linear(self._premises), *self._lemmas], symbols)]))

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
        for context in dict.fromkeys(map(tuple, contexts)):
            if self._follows([goal], context):
                return

    def _follows(self, goals: list[Term], context: Sequence[Term]) -> bool:
        claim = and_(*(and_(definedness(goal, self._definedness), goal) for goal in goals))
        search = self._budget.find([*context, not_(claim)])
        if search.point is not None:
            self.suspects.append(self._completed(search.point))
        if search.status == "none":
            self._proved.update(goals)
        return search.status == "none"

    def _completed(self, part: Point) -> Point:
        point = self._base | part
        evaluator = Evaluator(point)
        values = {name: evaluator.value(self._rewrite(symbol(name))) for name in self._rewrite.definitions}
        return point | {name: int(value) for name, value in values.items() if value is not None}
