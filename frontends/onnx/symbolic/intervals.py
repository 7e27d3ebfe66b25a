"""Numeric intervals of terms whose positions and iterations range over a box. They follow float steps too."""

import math

from ....solver import Term
from ....solver.terms.intervals import EVERYTHING, Interval, rising, step_interval
from ....solver.terms.term import postorder
from .scope import Scope
from .unknowns import Unknown

Box = dict[Term, tuple[Term, Term]]  # each variable's first and last value

_MAX_REFINEMENTS = 2
_NEGATED = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}


class Intervals:
    def __init__(self, scope: Scope, box: Box, given: dict[Term, Interval] | None = None) -> None:
        self._scope, self._box = scope, box
        self._given = given or {}
        self._known: dict[Term, Interval] = dict(self._given)

    def moves(self, term: Term) -> bool:
        return any(unknown.varies or unknown.term in self._box for unknown in self._scope.pool.mentioned(term))

    def __contains__(self, term: object) -> bool:
        """Where a walk stops: at what is known, and at integers that the solver can bound as a whole."""
        assert isinstance(term, Term)
        if term not in self._known and term.op != "const" and term.sort == "int" and not self.moves(term):
            low, high = self._scope.solver.bounds(term)
            self._known[term] = (-math.inf if low is None else low, math.inf if high is None else high)
        return term in self._known

    def of(self, root: Term) -> Interval:
        for term in postorder((root,), self):
            self._known[term] = self._step(term)
        return self._known[root]

    def truth(self, condition: Term) -> bool | None:
        low, high = self.of(condition)
        return bool(low) if low == high else None

    def _step(self, term: Term) -> Interval:
        if term.op == "const":
            return (term.value, term.value) if term.value == term.value else EVERYTHING
        if term in self._box:
            return self.of(self._box[term][0])[0], self.of(self._box[term][1])[1]
        if unknown := self._scope.pool.find(term):
            return self._unknown(unknown)
        if term.op == "ite":
            return self._choice(*term.args)
        parts = [self._known[arg] for arg in term.args]
        if term.sort == "bool" and not self.moves(term) and (decided := self._scope.known(term)) is not None:
            return decided, decided
        if term.op == "sqrt" and parts[0][0] < 0:  # a kernel gives NaN there, and goes on
            return -math.inf, step_interval(term, parts)[1]
        return step_interval(term, parts) if parts else EVERYTHING

    def _unknown(self, unknown: Unknown) -> Interval:
        if unknown.definition:
            function, argument = unknown.definition
            low, high = rising(function, self.of(argument))
            return low - abs(low) * 1e-5, high + abs(high) * 1e-5  # a kernel's last digits differ from libm's
        low = -math.inf if unknown.low is None else self.of(unknown.low)[0]
        return low, math.inf if unknown.high is None else self.of(unknown.high)[1]

    def _choice(self, condition: Term, then: Term, otherwise: Term) -> Interval:
        decided = self.truth(condition)
        if decided is not None:
            return self._known[then if decided else otherwise]
        (a, b), (c, d) = self._given_that(condition, True, then), self._given_that(condition, False, otherwise)
        return min(a, c), max(b, d)

    def _given_that(self, condition: Term, holds: bool, branch: Term) -> Interval:
        """In `where(n < 8, n, log(n / 8))`, the logarithm is not negative."""
        if condition.op not in _NEGATED or len(self._given) >= _MAX_REFINEMENTS or not self.moves(branch):
            return self._known[branch]
        op = condition.op if holds else _NEGATED[condition.op]
        (low, high), (least, most) = (self._known[arg] for arg in condition.args)
        gap = 1 if op in ("lt", "gt") and condition.args[0].sort == "int" else 0
        narrowed = (low, min(high, most - gap)) if op in ("lt", "le") else (max(low, least + gap), high)
        return Intervals(self._scope, self._box, self._given | {condition.args[0]: narrowed}).of(branch)
