"""Shrinks terms for z3 by merging subterms that are equal, though written differently.

z3 easily proves `(h - 1) // 2 + 1 == (h + 1) // 2`, but not the same inside a product. So subterms are evaluated at
some points, innermost first, and one with the values of an earlier one is replaced by it once z3 proves them equal.
The points only suggest what to ask: a poor choice of them loses proofs, and never makes a wrong one.
"""

import random
from collections.abc import Callable

from ...solver import FALSE, TRUE, Evaluator, Point, Term, TooLargeError, const, eq
from ...solver.terms.operations import Value
from ...solver.terms.term import postorder, rebuild, symbols_of
from .rewriter import Rewriter

POINTS = 40
_TRIES = 8


class Merger:
    """`is_true` proves a condition from `facts`. A merged term equals the original wherever those hold."""

    def __init__(self, share: Rewriter, facts: list[Term], base: Point, is_true: Callable[[Term], bool]) -> None:
        self._share, self._is_true = share, is_true
        self._evaluators = list(map(Evaluator, _varied_points(facts, base)))
        self._done: dict[Term, Term] = {}
        self._settled: dict[Term, Term] = {}
        self._by_values: dict[tuple[Value | None, ...], Term] = {}

    def __call__(self, root: Term) -> Term:
        done = self._done
        for term in postorder((root,), done):
            args = [done[arg] for arg in term.args]
            if term.op == "ite":
                args[0] = self._decided(args[0])
            if term.op == "mod" and term.sort == "int" and args[1].op != "const":
                # z3 sees that a remainder is 0 only once it knows the quotient.
                done[term] = self._settle(args[0] - args[1] * self._settle(args[0] // args[1]))
            else:
                done[term] = self._settle(rebuild(term, args))
        return done[root]

    def _values(self, term: Term) -> tuple[Value | None, ...]:
        try:
            return tuple(evaluator.value(term) for evaluator in self._evaluators)
        except TooLargeError:
            return (None,)

    def _decided(self, condition: Term) -> Term:
        for constant in (TRUE, FALSE):
            if set(self._values(condition)) == {constant.value} and self._is_equal(condition, constant):
                return constant
        return condition

    def _is_equal(self, a: Term, b: Term) -> bool:
        return a is b or self._is_true(self._share(eq(a, b)))

    def _settle(self, term: Term) -> Term:
        term = self._share(term)
        if term not in self._settled:
            self._settled[term] = term
            if term.sort == "int" and term.op != "const" and None not in (values := self._values(term)):
                twin = self._by_values.setdefault(values, term)
                if len(set(values)) == 1 and values[0] is not None:
                    twin = self._share(const(values[0]))
                if self._is_equal(term, twin):
                    self._settled[term] = twin
        return self._settled[term]


def _varied_points(facts: list[Term], base: Point) -> list[Point]:
    """Each symbol takes values that meet the facts about it alone."""
    rng, points = random.Random(0), [dict(base) for _ in range(POINTS)]
    own_facts: dict[str, list[Term]] = {name: [] for name in base}
    for fact in facts:
        if len(names := symbols_of(fact)) == 1:
            own_facts[names[0]].append(fact)
    for name, conditions in own_facts.items():
        for point in points:
            for attempt in range(_TRIES):
                value = base[name] + 2**attempt * rng.randint(-20, 200)
                if all(map(Evaluator({name: value}).holds, conditions)):
                    point[name] = value
                    break
    return points
