"""Minimality: each candidate is either proved from the others and dropped, or kept with a point that only it refuses.

A candidate that is undefined at a point does not refuse it: an earlier guard must.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain

from ..algebra.budget import Budget
from ..algebra.formula import ALWAYS, Formula, Member, any_of, conjuncts, exponents, member, negate
from ..algebra.intset import INF, IntSet, between
from ..algebra.polynomial import Atom, Poly
from ..algebra.valuation import Valuation
from ..knowledge.bounds import bounds
from ..knowledge.facts import Facts
from ..rewrite.comparisons import lies_in
from ..rewrite.new_facts import assume
from ..rewrite.simplifier import simplify_formula
from ..rewrite.to_terms import Expresser
from ..search.case_split import EFFORT, Decision, Outcome, components, symbols_in
from ..search.refutation import follows, inequalities
from ..search.repair import Assignment, repair
from ..terms.operations import TooLargeError
from .candidates import Candidate, domain_premise
from .conjunction import Conjunction

MAX_Z3_CALLS = 24
_QUICK_EFFORT = EFFORT // 10
_SMALL_GROUP = 16
_MAX_ROUNDS = 12
_HUGE_EXPONENT = 1 << 20
_Z3_COST = 60_000  # of an answer; giving up takes it many times as long


class Pruner:
    def __init__(self, domains: Facts, start: Assignment, *, z3: bool, is_valid: bool = False) -> None:
        """Witnesses are changes to `start`, which with `is_valid` is a point of all the candidates."""
        self._domains, self._start, self._z3, self._is_valid = domains, start, z3, is_valid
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
            if guards:
                dropped.update(set(guards).difference(self._prune_group(guards, [f for f in group if f in implied])))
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
        ranges.sort(key=_intricacy)
        # A guard does not refuse a point at which it is undefined.
        accepts = {
            guard: guard.formula if guard.defined is ALWAYS else any_of([negate(guard.defined), guard.formula])
            for guard in ranges + others
        }
        rest = Conjunction([*accepts.values(), *premises], self._start)
        powers = [exponent for guard in others for exponent in exponents(guard.formula)]
        for guard in reversed(ranges + others):
            rest.remove(accepts[guard])
            outcome = self._next_door(rest, guard.formula) or self._counterexample(rest, guard.formula)
            if outcome == "none" and not (powers and self._keeps_small(guard.formula, rest, powers)):
                del accepts[guard]
                continue
            rest.restore(accepts[guard])
            if not isinstance(outcome, str):
                guard.witness = {s: value for s, value in outcome.items() if self._start.get(s) != value}
        return list(accepts)

    def _keeps_small(self, guard: Formula, rest: Conjunction, powers: list[Poly]) -> bool:
        """Whether a guard, though implied, is what stops an evaluator before a power too large to compute."""
        if exponents(guard):
            return False
        plain = [formula for formula in rest.formulas() if not exponents(formula)]
        for exponent in powers:
            huge = lies_in(self._domains, exponent, between(_HUGE_EXPONENT, INF))
            if self._search([*plain, huge], _QUICK_EFFORT) != "none":
                # With the guard, the exponent has a bound; or else the guard is about it, and may be one.
                is_upper = isinstance(guard, Member) and guard.values.hi is not INF and guard.body is exponent
                if is_upper or self._search([*plain, guard, huge], _QUICK_EFFORT) == "none":
                    return True
        return False

    def _facts(self, formulas: Sequence[Formula], symbols: Sequence[Atom]) -> Facts:
        facts = self._domains.restricted((), symbols)
        for formula in formulas:
            assume(facts, formula)
        return facts

    def _without_dominated(self, guards: list[Candidate], ranges: list[Candidate]) -> list[Candidate]:
        """A quick pass for the long chains of overflow checks: drops each bound that a tighter one implies."""
        box = self._facts([guard.formula for guard in ranges], symbols_in(guard.formula for guard in guards))
        at_start = Valuation({symbol: self._start.get(symbol, 0) for symbol in symbols_in(g.formula for g in guards)})
        slacks: dict[Candidate, Poly] = {}
        for guard in guards:
            formula = guard.formula
            if isinstance(formula, Member) and formula.values.is_range:
                sides = inequalities(formula.body, formula.values)
                if len(sides) == 1 and simplify_formula(box, guard.defined) is ALWAYS:
                    slacks[guard] = sides[0]
        try:
            tightest_first = sorted(slacks, key=lambda g: Fraction(at_start.of(slacks[g]), abs(slacks[g].const) or 1))
        except TooLargeError:
            return guards
        lemmas: list[Poly] = []
        dominated = set()
        for guard in tightest_first:
            covering = [lemma for lemma in lemmas if slacks[guard].symbols <= lemma.symbols]
            if follows(box, slacks[guard], covering[:16], 1, self._budget):
                dominated.add(guard)
            else:
                lemmas.append(slacks[guard])
        return [guard for guard in guards if guard not in dominated]

    def _next_door(self, rest: Conjunction, guard: Formula) -> Assignment | None:
        """Most guards are on one symbol, and its nearest value that they refuse breaks no other."""
        if not (self._is_valid and isinstance(guard, Member) and (symbol := guard.body.symbol) is not None):
            return None
        values = ~guard.values
        for allowed in (self._domains.values(symbol), *(each.values for each in rest.ranges_of((symbol,)))):
            if not values.combines_with(allowed):
                return None
            values &= allowed
        changes = {symbol: values.nearest(self._start[symbol])} if values else None
        return None if changes is None or rest.refusing(changes) else changes

    def _counterexample(self, rest: Conjunction, guard: Formula) -> Outcome:
        """A point that the guard refuses and the rest do not."""
        if self._is_valid and rest.size > _SMALL_GROUP:
            outcome = self._among_few(rest, guard)
            if outcome != "unknown":
                return outcome
        if self._budget.is_spent:
            return "unknown"
        formulas = [*rest.formulas(), negate(guard)]
        outcome = self._search(formulas, EFFORT)
        return self.ask_z3(formulas, symbols_in(formulas)) if outcome == "unknown" else outcome

    def _among_few(self, rest: Conjunction, guard: Formula) -> Outcome:
        """Starts from the guard alone, and takes in only those of the rest that refuse the points found so far."""
        chosen: list[Formula] = []
        for _ in range(_MAX_ROUNDS):
            formulas = [*chosen, negate(guard)]
            outcome = self._search([*rest.ranges_of(symbols_in(formulas)), *formulas], _QUICK_EFFORT)
            if isinstance(outcome, str):
                if outcome == "none":
                    rest.prefer(chosen)
                return outcome
            changes = {symbol: value for symbol, value in outcome.items() if self._start[symbol] != value}
            refusing = rest.refusing(changes)
            if not refusing:
                return changes
            chosen += refusing
        return "unknown"

    def _search(self, formulas: list[Formula], effort: int) -> Outcome:
        if self._budget.is_spent:
            return "unknown"
        self._budget.spend(5 * len(formulas))
        domains, constraints = self._separate(formulas, symbols_in(formulas))
        if not all(domains.values()) or self._is_out_of_reach(constraints, domains):
            return "none"
        point = repair(constraints[::-1], domains, self._start, 2, self._budget.part(_QUICK_EFFORT))
        return self._decide(constraints, domains, effort) if point is None else point

    def _is_out_of_reach(self, constraints: list[Formula], domains: dict[Atom, IntSet]) -> bool:
        """Whether the symbols' ranges alone keep a constraint from holding."""
        box = Facts(self._domains.algebra)
        for symbol, values in domains.items() if constraints else ():
            box.grant(symbol, values)
        for constraint in constraints:
            if isinstance(constraint, Member):
                lo, hi = bounds(box, constraint.body)
                if hi < constraint.values.lo or lo > constraint.values.hi:
                    return True
        return False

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
        for formula in chain.from_iterable(map(conjuncts, formulas)):
            if isinstance(formula, Member) and (x := formula.body.symbol) and formula.values.combines_with(domains[x]):
                domains[x] &= formula.values
            else:
                constraints.append(formula)
        return domains, constraints

    def ask_z3(self, formulas: list[Formula], symbols: list[Atom]) -> Outcome:
        budget = Budget(self._domains.algebra, _Z3_COST)
        if not self._z3 or self.z3_calls >= MAX_Z3_CALLS or budget.is_spent:
            return "unknown"
        from ..search.z3_backend import find_point

        self.z3_calls += 1
        expresser = Expresser(total=True)
        granted = [member(symbol.poly, self._domains.values(symbol)) for symbol in symbols]
        search = find_point([expresser.term(formula) for formula in (*granted, *formulas)])
        budget.spend(_Z3_COST * (8 if search.status == "unknown" else 1))
        if search.point is None:
            return "none" if search.status == "none" else "unknown"
        return {symbol: search.point.get(symbol.payload, 0) for symbol in symbols}


def _intricacy(guard: Candidate) -> tuple[int, int]:
    assert isinstance(guard.formula, Member)
    return guard.formula.values.period, len(guard.formula.values.segments)
