"""The solver's front door: assume conditions one at a time, and ask questions in between."""

from collections.abc import Iterable, Mapping

from .algebra.budget import Budget
from .algebra.formula import ALWAYS, NEVER
from .algebra.intset import EMPTY, INF, NEG_INF, IntSet, between
from .algebra.polynomial import Algebra, Poly
from .knowledge.bounds import bounds
from .knowledge.facts import Facts
from .knowledge.signs import tight_bounds
from .rewrite.from_terms import Translator
from .rewrite.new_facts import assume, settle
from .rewrite.remainders import Restorer
from .rewrite.simplifier import simplify, simplify_formula
from .rewrite.to_terms import Expresser
from .search.answers import Entailment, Search
from .search.case_split import EFFORT, Decision
from .terms.evaluation import Evaluator, Point
from .terms.operations import TooLargeError
from .terms.term import FALSE, TRUE, Term, and_, not_, postorder, symbol


class Solver:
    """Symbols are unbounded integers until a condition says otherwise. An undefined condition is false."""

    def __init__(self, *, z3: bool = True) -> None:
        self._z3 = z3
        self._translator = Translator(Facts(Algebra()))
        self._expresser = Expresser()
        self._assumed: list[Term] = []  # those that were not implied already
        self._names: dict[str, None] = {}
        self._seen: set[Term] = set()

    def copy(self) -> "Solver":
        """An independent solver with the same assumptions, for trying a case."""
        other = Solver(z3=self._z3)
        other._translator, other._expresser = self._translator.copy(), self._expresser
        other._assumed, other._names, other._seen = self._assumed.copy(), self._names.copy(), self._seen.copy()
        return other

    def assume(self, condition: Term) -> None:
        for term in list(postorder((condition,), self._seen)):
            self._seen.add(term)
            if term.op == "symbol":
                self._names[term.value] = None
        if self._translator.assume(condition):
            self._assumed.append(condition)

    def simplify(self, term: Term) -> Term:
        """A term with the same value wherever the assumptions hold and `term` is defined. Cheap: it never searches.

        Terms that the normal form shows equal give the identical object, and a decided condition a constant.
        """
        if term.op == "const" and term.sort != "int":
            return term
        return simplified(self._translator, self._expresser, Restorer(self._settled()), term)

    def bounds(self, term: Term) -> tuple[int | None, int | None]:
        """Inclusive bounds on an integer term, not always the tightest. None is unbounded."""
        facts = self._settled()
        poly = simplify(facts, self._translator.translate(term))
        lo, hi = tight_bounds(facts, poly)
        return None if lo is NEG_INF else lo, None if hi is INF else hi

    def values(self, name: str) -> IntSet:
        """A set that holds every value that a symbol can take; exactly those, if no assumption ties it to another."""
        facts = self._settled()
        if facts.conflict is not None:
            return EMPTY
        poly = simplify(facts, self._translator.translate(symbol(name)))
        atom = facts.algebra.symbol(name)
        if atom not in facts.definitions:
            return facts.values(atom)
        same = Restorer(facts).restore(poly).symbol
        return facts.values(same) if same is not None else between(*bounds(facts, poly))

    def find(self, *conditions: Term, near: Mapping[str, int] | None = None) -> Search:
        """A value for every symbol at which the assumptions and the conditions hold, starting from `near`."""
        facts = self._settled().copy()
        for condition in conditions:
            assume(facts, self._translator.condition(condition))
        names = {**self._names, **{t.value: None for t in postorder(conditions) if t.op == "symbol"}}
        algebra = facts.algebra
        start = {algebra.symbol(name): value for name, value in (near or {}).items() if name in names}
        outcome = Decision(start, Budget(algebra, 2 * EFFORT)).decide(facts, [algebra.symbol(name) for name in names])
        if outcome == "none":
            return Search("none")
        everything = [*self._assumed, *conditions]
        if outcome != "unknown":
            point = {atom.payload: value for atom, value in outcome.items()}
            if _all_hold(everything, point):
                return Search("found", point)
        if not self._z3:
            return Search("unknown")
        from .search.z3_backend import find_point

        search = find_point(everything)
        point = None if search.point is None else dict.fromkeys(names, 0) | search.point
        return Search(search.status, point, search.z3_calls)

    def entails(self, claim: Term, near: Mapping[str, int] | None = None) -> Entailment:
        search = self.find(not_(and_(self._translator.definedness(claim), claim)), near=near)
        if search.status == "found":
            return Entailment("not-implied", search.point, search.z3_calls)
        return Entailment("implied" if search.status == "none" else "unknown", None, search.z3_calls)

    def _settled(self) -> Facts:
        settle(self._translator.facts)
        return self._translator.facts


def _all_hold(conditions: Iterable[Term], point: Point) -> bool:
    try:
        return all(map(Evaluator(point).holds, conditions))
    except TooLargeError:
        return False


def simplified(translator: Translator, expresser: Expresser, restorer: Restorer, term: Term) -> Term:
    facts, item = translator.facts, translator.translate(term)
    item = simplify(facts, item) if isinstance(item, Poly) else simplify_formula(facts, item)
    if item is ALWAYS or item is NEVER:
        return TRUE if item is ALWAYS else FALSE
    result = expresser.term(restorer.restore(item))
    if result.partial:
        # Simplifying can move a division out from under the test that protected it.
        needs, had = (simplify_formula(facts, translator.translate(translator.definedness(t))) for t in (result, term))
        if needs is not ALWAYS and needs is not had:
            return term
    return result
