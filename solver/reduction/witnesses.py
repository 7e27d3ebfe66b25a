"""Minimality: each candidate is either proved from the others and dropped, or kept with a point that only it refuses.

A candidate that is undefined at a point does not refuse it: an earlier guard must.
"""

from collections.abc import Sequence
from fractions import Fraction

from ..algebra.budget import Budget
from ..algebra.formula import ALWAYS, Formula, Member, any_of, member, negate
from ..algebra.intset import IntSet
from ..algebra.polynomial import Atom, Poly
from ..algebra.valuation import Valuation
from ..knowledge.facts import Facts
from ..rewrite.new_facts import assume
from ..rewrite.simplifier import simplify_formula
from ..rewrite.to_terms import Expresser
from ..search.case_split import EFFORT, Decision, Outcome, components, symbols_in
from ..search.refutation import follows, inequalities
from ..search.repair import Assignment, repair
from ..terms.operations import TooLargeError
from .candidates import Candidate, domain_premise

MAX_Z3_CALLS = 24
_QUICK_EFFORT = EFFORT // 10
_SMALL_GROUP = 8


class Pruner:
    def __init__(self, domains: Facts, start: Assignment, *, z3: bool) -> None:
        """`start` is a point of all the candidates, if one is known. Witnesses are changes to it."""
        self._domains, self._start, self._z3 = domains, start, z3
        self._budget = Budget(domains.algebra, 0)
        self.z3_calls = 0

    def prune(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that are needed, or that could not be shown idle."""
        self._budget = Budget(self._domains.algebra, 8 * EFFORT + 10_000 * len(candidates))
        tied: dict[Formula, Candidate | None] = {}
        for candidate in candidates:
            if candidate.solves is None:
                tied[candidate.formula] = candidate
            else:
                self._move_solved_symbol(candidate)
        premises = [
            any_of([negate(candidate.defined), domain_premise(candidate, self._domains)])
            for candidate in candidates
            if candidate.solves is not None and candidate.solves[1].terms
        ]
        implied = {premise: None for premise in premises if premise is not ALWAYS}
        dropped: set[Candidate] = set()
        for group in components({**tied, **implied}):
            guards = [guard for formula in group if (guard := tied.get(formula))]
            dropped |= set(guards) - set(self._prune_group(guards, [f for f in group if f in implied]))
        return [candidate for candidate in candidates if candidate not in dropped]

    def _move_solved_symbol(self, candidate: Candidate) -> None:
        assert candidate.solves is not None
        symbol = candidate.solves[0]
        value = self._start.get(symbol, 0)
        candidate.witness = {symbol: value + 1 if value + 1 in self._domains.values(symbol) else value - 1}

    def _prune_group(self, guards: list[Candidate], premises: list[Formula]) -> list[Candidate]:
        ranges = [guard for guard in guards if guard.is_about_one_symbol]
        others = [guard for guard in guards if not guard.is_about_one_symbol]
        if len(others) > 1:
            others = self._without_dominated(others, ranges)
        # What reads worst goes first, so that of two guards that imply each other the plainer stays.
        others.sort(key=lambda guard: (guard.formula.depth, len(guard.formula.symbols)))
        ranges.sort(key=lambda guard: isinstance(guard.formula, Member) and guard.formula.values.period)
        # A guard does not refuse a point at which it is undefined.
        kept = {
            guard: guard.formula if guard.defined is ALWAYS else any_of([negate(guard.defined), guard.formula])
            for guard in ranges + others
        }
        for guard in reversed(ranges + others):
            rest = [formula for other, formula in kept.items() if other is not guard]
            outcome = self._counterexample([*rest, *premises], guard.formula)
            if outcome == "none":
                del kept[guard]
            elif outcome != "unknown":
                guard.witness = {s: value for s, value in outcome.items() if self._start.get(s) != value}
        return list(kept)

    def _facts(self, formulas: Sequence[Formula], symbols: Sequence[Atom]) -> Facts:
        facts = self._domains.restricted((), symbols)
        for formula in formulas:
            assume(facts, formula)
        return facts

    def _without_dominated(self, guards: list[Candidate], ranges: list[Candidate]) -> list[Candidate]:
        """A quick pass for the long chains of overflow checks: drops each bound that a tighter one implies."""
        box = self._facts([guard.formula for guard in ranges], symbols_in(guard.formula for guard in guards))
        at_start = Valuation({symbol: self._start.get(symbol, 0) for symbol in symbols_in(g.formula for g in guards)})
        bounds: dict[Candidate, Poly] = {}
        for guard in guards:
            formula = guard.formula
            if isinstance(formula, Member) and formula.values.is_range:
                sides = inequalities(formula.body, formula.values)
                if len(sides) == 1 and simplify_formula(box, guard.defined) is ALWAYS:
                    bounds[guard] = sides[0]
        try:
            tightest_first = sorted(bounds, key=lambda g: Fraction(at_start.of(bounds[g]), abs(bounds[g].const) or 1))
        except TooLargeError:
            return guards
        lemmas: list[Poly] = []
        dominated = set()
        for guard in tightest_first:
            covering = [lemma for lemma in lemmas if bounds[guard].symbols <= lemma.symbols]
            if follows(box, bounds[guard], covering[:16], 1, self._budget):
                dominated.add(guard)
            else:
                lemmas.append(bounds[guard])
        return [guard for guard in guards if guard not in dominated]

    def _counterexample(self, rest: list[Formula], guard: Formula) -> Outcome:
        """A point that the guard refuses and the rest do not."""
        if self._budget.is_spent:
            return "unknown"
        formulas = [*rest, negate(guard)]
        self._budget.spend(5 * len(formulas))
        symbols = symbols_in(formulas)
        domains, constraints = self._separate(formulas, symbols)
        if not all(domains.values()):
            return "none"

        def repaired(start: Assignment) -> Assignment | None:
            return repair(constraints[::-1], domains, start, 2, self._budget.part(_QUICK_EFFORT))

        if (point := repaired(self._start)) is not None:
            return point
        # In a large group, the guards nearest to this one mostly settle it, or show where to look.
        inside = [formula for formula in constraints if formula.symbols <= guard.symbols]
        touching = [formula for formula in constraints if not guard.symbols.isdisjoint(formula.symbols)]
        for part in (inside, touching):
            if part and 4 * len(part) < len(constraints) - _SMALL_GROUP:
                outcome = self._decide(part, {x: domains[x] for x in symbols_in(part)}, _QUICK_EFFORT)
                if outcome == "none":
                    return outcome
                if outcome != "unknown" and (point := repaired(self._start | outcome)) is not None:
                    return point
        outcome = self._decide(constraints, domains, EFFORT)
        return self.ask_z3(formulas, symbols) if outcome == "unknown" else outcome

    def _decide(self, constraints: list[Formula], domains: dict[Atom, IntSet], effort: int) -> Outcome:
        self._budget.spend(200 * len(constraints))
        try:
            facts = self._facts([*(member(x.poly, values) for x, values in domains.items()), *constraints], ())
        except TooLargeError:
            return "unknown"
        return Decision(self._start, self._budget.part(effort)).decide(facts, domains)

    def _separate(self, formulas: list[Formula], symbols: list[Atom]) -> tuple[dict[Atom, IntSet], list[Formula]]:
        """What the formulas say about single symbols, and the rest."""
        domains = {symbol: self._domains.values(symbol) for symbol in symbols}
        constraints = []
        for formula in formulas:
            if isinstance(formula, Member) and (x := formula.body.symbol) and formula.values.combines_with(domains[x]):
                domains[x] &= formula.values
            else:
                constraints.append(formula)
        return domains, constraints

    def ask_z3(self, formulas: list[Formula], symbols: list[Atom]) -> Outcome:
        if not self._z3 or self.z3_calls >= MAX_Z3_CALLS:
            return "unknown"
        from ..search.z3_backend import find_point

        self.z3_calls += 1
        expresser = Expresser(total=True)
        granted = [member(symbol.poly, self._domains.values(symbol)) for symbol in symbols]
        search = find_point([expresser.term(formula) for formula in (*granted, *formulas)])
        if search.point is None:
            return "none" if search.status == "none" else "unknown"
        return {symbol: search.point.get(symbol.payload, 0) for symbol in symbols}
