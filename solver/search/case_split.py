"""Deciding whether facts have a point: search for one, try to refute them, and else split into cases."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from ..algebra.budget import Budget
from ..algebra.formula import Formula, Junction, Member, all_of, atoms_within, member, negate
from ..algebra.intset import INF, NEG_INF, IntSet, Segment, between, from_segments
from ..algebra.polynomial import Atom
from ..algebra.valuation import Valuation
from ..knowledge.bounds import atom_bounds
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import strict_sign
from ..rewrite.comparisons import NEGATIVE, POSITIVE, ZERO, compare, lies_in
from ..rewrite.new_facts import assume, settle
from ..terms.groups import groups
from ..terms.operations import TooLargeError
from .refutation import CONSEQUENCES, is_contradictory, relax
from .repair import (
    Assignment,
    drawn_towards,
    failing,
    is_small_box,
    nearest_point,
    repair,
    scattered_starts,
    try_every_point,
)

Outcome = Assignment | Literal["none", "unknown"]

EFFORT = 500_000  # the usual budget for one question
_CASE_COST = 300
_MAX_NESTING = 40
_MAX_HALVED = _MAX_FACTORED = 1 << 20
_MAX_DIVISORS = 16

# Each returns formulas of which at least one holds wherever the facts do.
SPLITS: RuleSet[list[Formula]] = RuleSet("case splits")


def components(formulas: Iterable[Formula]) -> list[list[Formula]]:
    """The formulas in groups that share no symbol, each in its original order."""
    return groups(formulas, lambda formula: formula.symbols)


def symbols_in(formulas: Iterable[Formula]) -> list[Atom]:
    return sorted(frozenset().union(*[formula.symbols for formula in formulas]))


class Completion(Valuation):
    """A point extended to all symbols: solved ones follow their definitions, and the rest stay near a start."""

    __slots__ = ("facts", "start")

    def __init__(self, facts: Facts, point: Assignment, start: Mapping[Atom, int]) -> None:
        super().__init__({symbol: value for symbol, value in point.items() if symbol not in facts.definitions})
        self.facts, self.start = facts, start
        # A definition mentions only symbols that were solved later, if at all.
        for symbol, definition in reversed(facts.definitions.items()):
            self[symbol] = self.of(definition.poly)

    def unknown(self, symbol: Atom) -> int:
        return self.facts.values(symbol).nearest(self.start.get(symbol, 0))


class Decision:
    """One question, with its budget."""

    def __init__(self, start: Mapping[Atom, int], budget: Budget) -> None:
        self._start, self._budget = start, budget

    def decide(self, facts: Facts, symbols: Iterable[Atom], nesting: int = 0) -> Outcome:
        """A point over `symbols` at which the facts hold. The facts are used up."""
        try:
            settle(facts)
            if facts.conflict is not None:
                return "none"
            constraints, point, unknown = facts.constraints(), {}, False
            for group in components(constraints):
                outcome = self._decide_group(facts, group, nesting)
                if outcome == "none":
                    return outcome
                if outcome == "unknown":
                    unknown = True
                else:
                    point |= outcome
            if unknown:
                return "unknown"
            whole = Completion(facts, point, self._start)
            return {symbol: whole[symbol] for symbol in symbols} if all(map(whole.holds, constraints)) else "unknown"
        except TooLargeError:
            return "unknown"

    def _decide_group(self, whole: Facts, group: list[Formula], nesting: int) -> Outcome:
        symbols, budget = symbols_in(group), self._budget
        domains = {symbol: whole.values(symbol) for symbol in symbols}

        def repaired(start: Mapping[Atom, int]) -> Assignment | None:
            return repair(group, domains, start, 3, budget.part(budget.left // 4))

        if (point := repaired(self._start)) is not None:
            return point
        facts, near = whole.restricted(group, symbols), nearest_point(domains, self._start)
        if _fixed_product(facts) is not None:  # its few cases are cheaper than any search
            return self._split(facts, symbols, nesting)
        suspects = failing(group, near)
        if is_contradictory(facts, suspects, 4, budget.part(budget.left // 8)):
            return "none"
        if (guess := relax(facts, near, budget)) == "none":
            return guess
        if guess != "unknown" and (point := repaired(guess)) is not None:
            return point
        searching = budget.part(budget.left // 2)
        for start in scattered_starts(domains, 2 if nesting else 12):
            if not searching.is_spent and (point := repaired(start)) is not None:
                return drawn_towards(group, domains, point, near)
        if nesting == 0:
            if is_contradictory(facts, suspects, 40, budget.part(budget.left // 2)):
                return "none"
            for start in scattered_starts(domains, 200):
                if not searching.is_spent and not failing(group, point := nearest_point(domains, start)):
                    return drawn_towards(group, domains, point, near)
        if is_small_box(domains) and not budget.is_spent:
            return try_every_point(group, domains, Budget(facts.algebra, EFFORT)) or "none"
        return self._split(facts, symbols, nesting)

    def _split(self, facts: Facts, symbols: list[Atom], nesting: int) -> Outcome:
        cases = SPLITS.first(facts) if nesting < _MAX_NESTING else None
        outcome: Outcome = "unknown" if cases is None else "none"
        for case in cases or ():
            self._budget.spend(_CASE_COST)
            if self._budget.is_spent:
                return "unknown"
            branch = facts.copy()
            assume(branch, case)
            for body, known in list(branch.relations.items()):
                for consequence in CONSEQUENCES.first(branch, body, known.values) or ():
                    if (isinstance(consequence, Member) and consequence.body.depth == 0) or not consequence.symbols:
                        assume(branch, consequence)
            result = self.decide(branch, symbols, nesting + 1)
            if isinstance(result, dict):
                return result
            if result == "unknown":
                # Only a lucky point can still decide it.
                outcome, self._budget = result, self._budget.part(self._budget.left * 3 // 4)
        return outcome


def _fixed_product(facts: Facts) -> tuple[Atom, list[int]] | None:
    """A positive size that divides a body of one value, and that value's divisors."""
    for bodies in facts.equations.values():
        for body in bodies:
            value = facts.relations[body].values.lo
            if 0 < value <= _MAX_FACTORED:
                for atom in [atom for atom in body.atoms if all(atom in monomial for monomial, _ in body.terms)]:
                    lo, hi = atom_bounds(facts, atom)
                    if atom.follows and 0 <= lo < hi:
                        small = [d for d in range(1, math.isqrt(value) + 1) if value % d == 0]
                        divisors = [d for d in sorted({*small, *(value // d for d in small)}) if lo <= d <= hi]
                        if len(divisors) <= _MAX_DIVISORS:
                            return atom, divisors
    return None


@SPLITS.add
def by_divisor(facts: Facts) -> list[Formula] | None:
    """If a*b == k, then a is a divisor of k."""
    found = _fixed_product(facts)
    return found and [lies_in(facts, found[0].poly, between(divisor, divisor)) for divisor in found[1]]


@SPLITS.add
def by_disjunct(facts: Facts) -> list[Formula] | None:
    """One part of a disjunction holds."""
    clauses = [clause for clause in reversed(facts.clauses) if isinstance(clause, Junction)]
    if not clauses:
        return None
    parts = min(clauses, key=lambda clause: len(clause.parts)).parts
    return [all_of([part, *map(negate, parts[:index])]) for index, part in enumerate(parts)]


@SPLITS.add
def by_choice(facts: Facts) -> list[Formula] | None:
    """A min, max or if-then-else takes one option or the other, and a divisor has a sign."""
    for atom in atoms_within(facts.relations):
        if atom.kind == "ite" or (atom.kind in ("min", "max") and atom.sort == "int"):
            condition = atom.args[0] if atom.kind == "ite" else compare(facts, "le", *atom.args)
            if condition.symbols:
                return [condition, negate(condition)]
        elif atom.kind == "floordiv" and atom.sort == "int" and not strict_sign(facts, atom.args[1]):
            cases = [lies_in(facts, atom.args[1], sign) for sign in (POSITIVE, NEGATIVE, ZERO)]
            if sum(bool(case.symbols) for case in cases) > 1:
                return cases
    return None


@SPLITS.add
def by_segment(facts: Facts) -> list[Formula] | None:
    """A body lies in one segment of its set: p != 0 is p < 0 or p > 0."""
    for body, known in reversed(facts.relations.items()):
        if len(known.values.segments) > 1:
            return [member(body, IntSet((segment,))) for segment in known.values.segments]
    return None


@SPLITS.add
def by_value(facts: Facts) -> list[Formula] | None:
    """A symbol with few values has one of them."""
    symbol = min(symbols_in(facts.constraints()), key=lambda symbol: facts.values(symbol).size)
    values = facts.values(symbol)
    return [member(symbol.poly, between(n, n)) for n in values] if values.size <= 8 else None


@SPLITS.add
def by_residue(facts: Facts) -> list[Formula] | None:
    """A symbol under a division has a residue, by a modulus that grows a prime at a time."""
    options = []
    for atom in atoms_within(facts.relations):
        for symbol in sorted(atom.args[0].atoms) if atom.divisor else ():
            values = facts.values(symbol)
            if symbol.kind != "symbol" or not atom.divisor:
                continue
            known = values.congruence()
            missing = atom.divisor // math.gcd(atom.divisor, known.modulus)
            prime = 1 if known.mask.bit_count() > 1 else next((p for p in (2, 3, 5, 7) if missing % p == 0), 0)
            if prime and (modulus := known.modulus * prime) <= 1024:
                options.append((modulus, symbol, Segment(0, 0, modulus, known.window(0, modulus)).residues()))
    if not options:
        return None
    modulus, symbol, residues = min(options)
    return [member(symbol.poly, from_segments([Segment(NEG_INF, INF, modulus, 1 << r)])) for r in residues]


@SPLITS.add
def by_half(facts: Facts) -> list[Formula] | None:
    """A symbol is at most some value or above it. The cut is near the low end, where sizes behave oddly."""

    def priority(symbol: Atom) -> tuple[bool, int, int]:
        values = facts.values(symbol)
        return values.lo is not NEG_INF, min(values.size, 4096), abs(values.lo)

    symbol = min(symbols_in(facts.constraints()), key=priority)
    lo, hi = facts.values(symbol).lo, facts.values(symbol).hi
    if hi - lo > _MAX_HALVED and any(atom.sort == "float" for atom in atoms_within(facts.constraints())):
        return None  # float steps would stay as opaque in each half
    cut = min(-1, hi * 2 - 1) if lo is NEG_INF else min(lo + abs(lo) // 2, (hi + lo) // 2)
    return [member(symbol.poly, between(NEG_INF, cut)), member(symbol.poly, between(cut + 1, INF))]
