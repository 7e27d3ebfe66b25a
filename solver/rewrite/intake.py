"""Assuming the thousands of conditions of a trace, each by the cheapest way that settles it."""

from collections.abc import Iterable

from ..algebra.formula import ALWAYS, NEVER, negate
from ..algebra.polynomial import Poly
from ..knowledge.bounds import bounds
from ..knowledge.facts import Origins
from ..knowledge.spans import Spans
from ..terms.operations import TooLargeError
from ..terms.term import Term
from .comparisons import SIGNS
from .from_terms import TOO_DEEP, Translator
from .new_facts import assume_equal, assume_within
from .simplifier import COMPARISONS, simplify


class Intake(Translator):
    def assume_all(self, conditions: Iterable[tuple[Term, int]]) -> None:
        """Each comes with its origin. Most are settled by bounds, before any normal form is built."""
        self._sure.clear()  # with the symbols that were solved since as numbers, layers become alike
        spans = Spans(self._fixed, self._bounds_of)
        for term, origin in spans.unsettled(conditions):
            test = term.args[0] if term.op == "not" else term
            if test.op not in COMPARISONS:
                self.assume(term, (origin,))
            elif self._assume_of_symbol(term, test, (origin,)) or self._assume_comparison(term, test, (origin,)):
                spans.pop(test.args[0], None)
            elif (left := test.args[0]).sort == "int" and self._sure.get(left) in self.facts.bounds:
                spans.learn(left, *self.facts.bounds[self._sure[left]])
            if self.facts.conflict is not None:
                return

    def _assume_of_symbol(self, term: Term, test: Term, origins: Origins) -> bool:
        """Takes a shortcut, if the condition compares a symbol with a number or solves it."""
        facts, (left, right) = self.facts, test.args
        if left.op != "symbol" or right.sort != "int" or right.partial or left.value in self._fixed:
            return False
        symbol = facts.algebra.symbol(left.value)
        if symbol in facts.definitions:
            return False
        if right.op == "const":
            values = SIGNS[test.op].preimage(1, -right.value)
            assume_within(facts, symbol, values if test is term else ~values, origins)
            return True
        if term.op != "eq":
            return False
        poly = self._polynomial(right)
        return poly is not None and assume_equal(facts, symbol, poly, origins)

    def _assume_comparison(self, term: Term, test: Term, origins: Origins) -> bool:
        """`term` is the comparison `test` or its negation. Says whether it may have told the facts anything."""
        (left, right), sure = test.args, self._sure
        a = sure.get(left) or self._walk(left, sure)
        b = a and (sure.get(right) or self._walk(right, sure))
        wanted, formula = ALWAYS if test is term else NEVER, self._applied.get(key := (test.op, a, b))
        if formula is None and b is not None:
            formula = self._apply(test, (a, b))
        if formula is None or formula is TOO_DEEP:
            return self.assume(term, origins)
        self._applied[key] = wanted  # it is so wherever the facts hold, from now on
        return self._add(formula if test is term else negate(formula), origins)

    def _bounds_of(self, term: Term) -> tuple[int, int] | None:
        if term.op == "symbol" and (known := self.facts.ranges.get(self.facts.algebra.symbol(term.value))):
            return known.values.lo, known.values.hi
        poly = self._polynomial(term)
        return None if poly is None else bounds(self.facts, poly)

    def _polynomial(self, term: Term) -> Poly | None:
        """None unless it is an integer that is defined wherever the facts hold, and has a normal form."""
        poly = (self._sure.get(term) or self._walk(term, self._sure)) if term.sort == "int" else None
        try:
            return None if poly is None or poly is TOO_DEEP else simplify(self.facts, poly)
        except TooLargeError:
            return None
