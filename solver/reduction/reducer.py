"""From many conditions to the few that mean the same, each with a point that shows it is needed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..algebra.budget import Budget
from ..algebra.formula import Formula
from ..algebra.intset import INF, NEG_INF, between
from ..algebra.polynomial import Algebra, Poly
from ..algebra.valuation import Valuation
from ..incremental import simplified
from ..knowledge.facts import Facts
from ..rewrite.from_terms import Translator
from ..rewrite.intake import Intake
from ..rewrite.new_facts import settle
from ..rewrite.remainders import Restorer
from ..rewrite.to_terms import Expresser
from ..search.case_split import EFFORT, Completion, Decision, Outcome, components, symbols_in
from ..search.repair import Assignment
from ..terms.evaluation import Evaluator, Point
from ..terms.operations import POWERS, TooLargeError
from ..terms.term import Term, postorder
from .candidates import Candidate, candidates_of
from .conjunction import Conjunction
from .dead_cases import Tidier
from .ordering import in_safe_order, with_fixed, with_ranges_joined
from .stages import Domains, Needed
from .witnesses import Pruner

_EVALUATIONS, _EVALUATIONS_PER_GUARD = 100_000, 20


class Reduced(NamedTuple):
    guards: list[Needed] | None  # None: the conditions contradict each other
    point: Point | None  # one that passes, the given start if it does
    z3_calls: int


class Reducer:
    def __init__(self, domains: Domains, fixed: Mapping[str, Needed], effort: int, *, z3: bool) -> None:
        """Equations are solved for the latest symbol of `domains` that allows it. `effort` covers every phase.

        `fixed` is from `fixed_symbols`. Half the symbols of a trace are such, and cost next to nothing this way.
        """
        self._z3, self._fixed, self._names = z3, fixed, domains.keys()
        self._facts, self._expresser = Facts(Algebra()), Expresser()
        self._facts.algebra.work_limit = effort
        for name, (lo, hi) in domains.items():
            if name not in fixed:
                domain = between(NEG_INF if lo is None else lo, INF if hi is None else hi)
                self._facts.grant(self._facts.algebra.symbol(name), domain)
        self._symbols = list(self._facts.ranges)
        self._domains = self._facts.copy()
        self._numbers = {name: guard.term.args[1].value for name, guard in fixed.items()}
        self._translator = Intake(self._facts, self._numbers)
        self._restorer = Restorer(self._facts)
        self._simplified: dict[Poly | Formula, Term] = {}
        self._tidier: Tidier | None = None

    def __del__(self) -> None:
        self._facts.algebra.release()

    @property
    def work(self) -> int:
        return self._facts.algebra.work

    def add_as_written(self, number: int, condition: Term) -> None:
        self._translator.assume_as_written(condition, (number,))

    def add(self, conditions: Iterable[tuple[Term, int]]) -> None:
        """Each condition comes with the number by which guards name it as an origin."""
        self._translator.assume_all(conditions)

    def simplify(self, term: Term) -> Term:
        """A term with the same value wherever the conditions hold."""
        item = self._translator.translate(term)
        if item not in self._simplified:
            if self._tidier is not None and item.depth:
                self._tidier.resolve_choices(item)
            simple = simplified(self._translator, self._expresser, self._restorer, term)
            if simple.partial or self._tidier is None:  # it may be so only for this term, or for now
                return simple
            self._simplified[item] = simple
        return self._simplified[item]

    def reduce(self, start: Mapping[str, int]) -> Reduced:
        facts = self._facts
        settle(facts)
        if facts.conflict is not None:
            return Reduced(None, None, 0)
        near = {symbol: start[symbol.payload] for symbol in self._symbols if symbol.payload in start}
        point, z3_calls = self.find_point(near)
        if point == "none":
            return Reduced(None, None, z3_calls)
        start_point = near if point == "unknown" else point
        self._tidier = Tidier(facts, start_point)
        self._tidier.tidy()
        if facts.conflict is not None:
            return Reduced(None, None, z3_calls)

        candidates = candidates_of(facts, self._domains, self._expresser)
        context_free = Translator(self._domains)
        for candidate in candidates:
            if candidate.is_partial:
                candidate.defined = context_free.translate(context_free.definedness(candidate.term))
        pruner = Pruner(self._domains, start_point, z3=self._z3, is_valid=point != "unknown")
        guards = in_safe_order(pruner.prune(candidates), self._domains)
        witnesses = [None] * len(guards) if point == "unknown" else _checked_witnesses(guards, point, self._domains)
        needed = [Needed(g.term, g.origins, witness) for g, witness in zip(guards, witnesses, strict=True)]
        valid, fixed = None, self._fixed
        if point == "unknown":
            fixed = {name: guard._replace(witness=None) for name, guard in fixed.items()}
        else:
            valid = dict.fromkeys(self._names, 0) | self._numbers | {x.payload: value for x, value in point.items()}
        needed = with_fixed(with_ranges_joined(guards, needed), fixed, self._names)
        return Reduced(needed, valid, z3_calls + pruner.z3_calls)

    def find_point(self, near: Assignment) -> tuple[Outcome, int]:
        """A point at which the conditions hold, and the number of z3 calls that it took."""
        facts = self._facts
        outcome = Decision(near, Budget(facts.algebra, 2 * EFFORT)).decide(facts.copy(), self._symbols)
        if outcome != "unknown":
            return outcome, 0
        asker, point = Pruner(facts, near, z3=self._z3), {}
        groups = components(facts.constraints())
        for group in groups:
            symbols, part = symbols_in(group), "unknown"
            if len(groups) > 1:
                part = Decision(near, Budget(facts.algebra, EFFORT)).decide(facts.restricted(group, symbols), symbols)
            part = asker.ask_z3(group, symbols) if part == "unknown" else part
            if isinstance(part, str):
                return part, asker.z3_calls
            point |= part
        try:
            whole = Completion(facts, point, near)
            passes = all(map(whole.holds, facts.constraints()))
        except TooLargeError:
            return "unknown", asker.z3_calls
        return {symbol: whole[symbol] for symbol in self._symbols} if passes else "unknown", asker.z3_calls


def _checked_witnesses(guards: list[Candidate], valid: Assignment, domains: Facts) -> list[Point | None]:
    """Extends each witness to the solved symbols, and keeps it only if the guards as printed confirm it."""
    by_formula: dict[Formula, list[Candidate]] = {}
    for guard in guards:
        by_formula.setdefault(guard.formula, []).append(guard)
    together = Conjunction(by_formula, valid)
    point = {symbol.payload: value for symbol, value in valid.items()}

    evaluations_left = _EVALUATIONS + _EVALUATIONS_PER_GUARD * len(guards)

    def checked(guard: Candidate, changes: Assignment) -> Point | None:
        nonlocal evaluations_left
        formulas = (*together.ranges_of(changes), *together.touched(changes))
        affected = dict.fromkeys([guard, *(other for formula in formulas for other in by_formula[formula])])
        if len(affected) > evaluations_left:
            return None
        evaluations_left -= len(affected)
        for other in affected:
            if other.solves is not None and other is not guard:
                symbol, poly = other.solves
                changes[symbol] = domains.values(symbol).nearest(_value(poly, changes, valid))
        witness = {symbol.payload: value for symbol, value in sorted(changes.items()) if value != valid[symbol]}
        point.update(witness)
        try:
            evaluator = Evaluator(point)
            refusing = [other for other in affected if _may_refuse(other.term, evaluator)]
        finally:
            point.update((symbol.payload, valid[symbol]) for symbol in changes)
        return witness if refusing == [guard] and evaluator.value(guard.term) is False else None

    witnesses = []
    for guard in guards:
        try:
            witnesses.append(None if guard.witness is None else checked(guard, guard.witness.copy()))
        except TooLargeError:
            witnesses.append(None)
    return witnesses


def _may_refuse(guard: Term, evaluator: Evaluator) -> bool:
    """An undefined guard does not refuse, but Python's `**` has values outside the domains of our powers."""
    value = evaluator.value(guard)
    if value is None:
        undefined = (term for term in postorder((guard,)) if term.op in POWERS and evaluator.value(term) is None)
        return any(None not in map(evaluator.value, power.args) for power in undefined)
    return not value


def _value(poly: Poly, changes: Assignment, valid: Assignment) -> int:
    return Valuation({symbol: changes.get(symbol, valid[symbol]) for symbol in poly.symbols}).of(poly)
