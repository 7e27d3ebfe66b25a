"""Reasoning that combines relations with each other. It costs more than `signs.py`, so it runs on demand."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal

from ..algebra.budget import Budget
from ..algebra.formula import ALWAYS, Formula, Member, atoms_within
from ..algebra.intset import INF, NEG_INF, IntSet, between
from ..algebra.polynomial import Atom, Monomial, Poly, divide_monomial
from ..algebra.valuation import Valuation
from ..knowledge.bounds import atom_bounds, bounds
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import nonnegative
from ..rewrite.comparisons import lies_in
from ..rewrite.simplifier import use_equations
from .axioms import axioms
from .fourier_motzkin import eliminate

# Each takes a goal p and a lemma that is never negative, and returns goals any one of which, if >= 0, gives p >= 0.
COMBINATIONS: RuleSet[list[Poly]] = RuleSet("combinations")
# Each takes a relation and returns formulas that follow from it.
CONSEQUENCES: RuleSet[list[Formula]] = RuleSet("consequences")


def inequalities(body: Poly, values: IntSet) -> list[Poly]:
    """The polynomials that are never negative because the body lies between the ends of the set."""
    return [(body - end) * sign for end, sign in ((values.lo, 1), (values.hi, -1)) if NEG_INF < end < INF]


def follows(facts: Facts, goal: Poly, lemmas: Sequence[Poly], steps: int, budget: Budget) -> bool:
    """Whether `goal >= 0`, given that each lemma is. It tries the shortest remaining goal first."""
    by_atom: dict[Atom, list[Poly]] = {}
    for lemma in lemmas:
        for atom in lemma.symbols:
            by_atom.setdefault(atom, []).append(lemma)
    order, seen, queue = count(1), {goal}, [(0, 0, goal)]
    for _ in range(steps):
        if not queue:
            break
        current = heapq.heappop(queue)[2]
        for lemma in dict.fromkeys(lemma for atom in sorted(current.symbols) for lemma in by_atom.get(atom, ())):
            if budget.is_spent:
                return False
            for remaining in COMBINATIONS.first(facts, current, lemma) or ():
                if remaining not in seen:
                    if nonnegative(facts, remaining):
                        return True
                    seen.add(remaining)
                    heapq.heappush(queue, (len(remaining.symbols) + len(remaining.terms), next(order), remaining))
    return False


@COMBINATIONS.add
def cancel_a_term(facts: Facts, goal: Poly, lemma: Poly) -> list[Poly] | None:
    """p >= 0 if q >= 0, f >= 0, k > 0 and k*p - f*q > -k, with k and f chosen to cancel one term."""
    remaining = []
    for theirs, cofactor, ours in _matching_terms(goal, lemma):
        if all(atom_bounds(facts, atom)[0] >= 0 for atom in cofactor):
            common = math.gcd(ours, theirs)
            scale, multiple = abs(theirs) // common, goal.algebra.monomial(cofactor, abs(ours) // common)
            rest = goal * scale - lemma * multiple + (scale - 1)
            remaining.append(rest // abs(rest.primitive()[0]) if rest.terms else rest)
    return remaining or None


def _matching_terms(goal: Poly, lemma: Poly) -> Iterator[tuple[int, Monomial, int]]:
    """Terms of one sign where the lemma's divides the goal's: (its coefficient, the cofactor, the goal's)."""
    if goal.const > 0 and lemma.const > 0:
        yield lemma.const, (), goal.const
    for monomial, ours in goal.terms[-4:]:
        for other, theirs in lemma.terms[-4:]:
            if ours * theirs > 0 and (cofactor := divide_monomial(monomial, other)) is not None:
                yield theirs, cofactor, ours


def lemmas_of(facts: Facts) -> list[Poly]:
    """What the relations and their atoms say, as polynomials that are never negative."""
    meanings = axioms(facts, atoms_within(facts.relations))
    stated = [lemma for body, known in facts.relations.items() for lemma in inequalities(body, known.values)]
    return [*(use_equations(facts, lemma) or lemma for lemma in reversed(meanings)), *stated]


def is_contradictory(facts: Facts, suspects: Sequence[Formula], steps: int, budget: Budget) -> bool:
    """Tries to disprove the suspects, which are among the facts, from the relations."""
    lemmas = lemmas_of(facts)
    doubted = [lemma for s in suspects if isinstance(s, Member) for lemma in inequalities(s.body, s.values)]
    return any(follows(facts, -lemma - 1, lemmas, steps, budget) for lemma in doubted[:3])


def relax(facts: Facts, start: dict[Atom, int], budget: Budget) -> dict[Atom, int] | Literal["none", "unknown"]:
    """Takes products for unknowns of their own. If even that has no point, there is none; else a place to look."""
    lemmas, at_start = lemmas_of(facts), Valuation(start)
    monomials = {m: facts.algebra.monomial(m) for lemma in lemmas for m, _ in lemma.terms}
    for poly in monomials.values():
        lemmas += inequalities(poly, between(*bounds(facts, poly)))
    values = eliminate(lemmas, lambda monomial: at_start.of(monomials[monomial]), budget)
    return values if isinstance(values, str) else {x: values.get((x,), value) for x, value in start.items()}


@CONSEQUENCES.add
def bound_each_atom(facts: Facts, body: Poly, values: IntSet) -> list[Formula] | None:
    """A*t + B >= 0 bounds t, by the bounds of A and B, if A has one sign."""
    found = []
    for lemma in inequalities(body, values) if len(body.atoms) <= 8 else ():
        for atom in body.atoms:
            slope, rest = lemma.split(atom)
            (least, greatest), spare = bounds(facts, slope), bounds(facts, rest)[1]
            if spare is INF or atom in slope.atoms:
                continue
            sign = 1 if least >= 0 else -1 if greatest <= 0 else 0
            near, far = sorted((abs(least), abs(greatest)))
            if sign and spare < 0:  # sign*t must be positive to make up the shortfall
                end = 1 if far == INF or far == 0 else -(spare // far)
            elif sign and near > 0:
                end = -(spare // near)
            else:
                continue
            found.append(lies_in(facts, atom.poly * sign, between(end, INF)))
    return [formula for formula in found if formula is not ALWAYS] or None
