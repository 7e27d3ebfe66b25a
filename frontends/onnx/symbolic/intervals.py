"""Numeric intervals of terms whose positions and iterations range over a box. They follow float steps too."""

import math
from collections.abc import Callable

from ....solver import Term
from ....solver.terms.operations import OPERATIONS
from ....solver.terms.term import postorder
from .scope import Scope
from .unknowns import Unknown

Interval = tuple[float, float]
Box = dict[Term, tuple[Term, Term]]  # each variable's first and last value

EVERYTHING: Interval = (-math.inf, math.inf)
_MAX_REFINEMENTS = 2
_INCREASING = ("float", "float32", "floor", "ceil", "trunc", "round", "sqrt", "isqrt")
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
        if term.sort == "bool":
            decided = None if self.moves(term) else self._scope.known(term)
            return _logic(term.op, parts) if decided is None else (decided, decided)
        return _arithmetic(term, parts) if parts else EVERYTHING

    def _unknown(self, unknown: Unknown) -> Interval:
        if unknown.definition:
            function, argument = unknown.definition
            low, high = _increasing(function, self.of(argument))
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


def _logic(op: str, parts: list[Interval]) -> Interval:
    (a, b), (c, d) = parts[0], parts[-1]
    match op:
        case "not":
            return 1 - b, 1 - a
        case "and" | "or":
            pick = min if op == "and" else max
            return pick(low for low, _ in parts), pick(high for _, high in parts)
        case "lt" | "le":
            return OPERATIONS[op].function(b, c), OPERATIONS[op].function(a, d)
        case "gt" | "ge":
            return OPERATIONS[op].function(a, d), OPERATIONS[op].function(b, c)
        case "eq":
            return a == b == c == d, a <= d and c <= b
        case "ne":
            return b < c or d < a, not a == b == c == d
    return 0, 1


def _arithmetic(term: Term, parts: list[Interval]) -> Interval:
    (a, b), (c, d) = parts[0], parts[-1]
    match term.op:
        case "add":
            return _hull(a + c, b + d)
        case "sub":
            return _hull(a - d, b - c)
        case "neg":
            return -b, -a
        case "abs":
            return max(a, -b, 0), max(-a, b)
        case "min":
            return min(a, c), min(b, d)
        case "max":
            return max(a, c), max(b, d)
        case "mul":
            return _hull(*[x * y if x and y else 0 for x in (a, b) for y in (c, d)])
        case "truediv" | "floordiv" if c > 0:
            return _divided(term.op, a, d if a >= 0 else c), _divided(term.op, b, c if b >= 0 else d)
        case "mod" if c >= 0 and term.sort == "int":
            return (a, b) if a >= 0 and b < c else (0, d - 1)
        case op if op in _INCREASING:
            # A symbol with a definition stands for a real number, so making it a float changes nothing.
            return _increasing(OPERATIONS[op].function, (a, b))
    return EVERYTHING


def _divided(op: str, a: float, b: float) -> float:
    return a if math.isinf(a) else OPERATIONS[op].function(a, b)


def _hull(*ends: float) -> Interval:
    return EVERYTHING if any(end != end for end in ends) else (min(ends), max(ends))


def _increasing(function: Callable[[float], float], interval: Interval) -> Interval:
    def end(value: float, otherwise: float) -> float:
        try:
            return function(value)
        except (ArithmeticError, ValueError, TypeError):
            return otherwise

    return end(interval[0], -math.inf), end(interval[1], math.inf)
