"""Bounds read off the terms themselves. They cost a tenth of a normal form, and settle most assertions of a trace."""

import math
from collections.abc import Callable

from ..terms.term import Term

# The least and greatest value of an integer term that is defined wherever the facts hold. The first is finite.
Span = tuple[int, float]
UNKNOWN: Span = (1, 0)

_HUGE = 1 << 256  # the product of two such still mixes with `math.inf`
_STEPS = frozenset({"add", "sub", "mul", "floordiv"})
_BELOW, _EQUAL, _ABOVE = 1, 2, 4
_ORDERS = {"lt": _BELOW, "le": _BELOW | _EQUAL, "eq": _EQUAL, "ne": _BELOW | _ABOVE, "ge": _ABOVE | _EQUAL, "gt": _ABOVE}


class Spans(dict[Term, Span]):
    """A span stays true as facts are added, though it may no longer be the best."""

    def __init__(self, bounds_of: Callable[[Term], tuple[int, int] | None]) -> None:
        """`bounds_of` answers for the terms that are no step of arithmetic, or gives None."""
        self._bounds_of = bounds_of

    def truth(self, comparison: Term) -> bool | None:
        """None if the spans of its sides leave it open."""
        left, right = comparison.args
        a, b = self[left], self[right]
        if a is UNKNOWN or b is UNKNOWN:
            return None
        if left is right:
            possible = _EQUAL
        elif a[0] > b[1]:
            possible = _ABOVE
        elif a[1] < b[0]:
            possible = _BELOW
        else:
            possible = _EQUAL | (a[0] < b[1]) * _BELOW | (a[1] > b[0]) * _ABOVE
        passing = possible & _ORDERS[comparison.op]
        return True if passing == possible else None if passing else False

    def learn(self, term: Term, lo: int, hi: int) -> Span:
        span = self[term] = (min(lo, _HUGE), hi if hi < _HUGE else math.inf) if -_HUGE < lo <= hi else UNKNOWN
        return span

    def __missing__(self, term: Term) -> Span:
        known, waiting = self.get, []
        while True:
            op, args = term.op, term.args
            if op not in _STEPS or term.partial or term.sort != "int" or (op == "floordiv" and args[1].op != "const"):
                span = self.learn(term, *(self._bounds_of(term) or UNKNOWN))
            elif (a := known(args[0])) is None:
                waiting.append(term)
                term = args[0]
                continue
            elif (b := known(args[1])) is None:
                waiting.append(term)
                term = args[1]
                continue
            elif a is UNKNOWN or b is UNKNOWN:
                span = self[term] = UNKNOWN
            else:
                (a0, a1), (b0, b1) = a, b
                if op == "mul":
                    lo, hi = (a0 * b0, a1 and b1 and a1 * b1) if a0 >= 0 and b0 >= 0 else (-_HUGE, 0)
                elif op == "add":
                    lo, hi = a0 + b0, a1 + b1
                elif op == "sub":
                    lo, hi = a0 - b1, a1 - b0
                else:
                    lo, hi = (a0 // b0, a1 // b0 if a1 < _HUGE else a1) if b0 > 0 else (-_HUGE, 0)
                span = self[term] = (lo, hi if hi < _HUGE else math.inf) if -_HUGE < lo < _HUGE else UNKNOWN
            if not waiting:
                return span
            term = waiting.pop()
