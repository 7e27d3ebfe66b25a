"""Bounds read off the terms themselves. They cost a tenth of a normal form, and settle most assertions of a trace."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from ..terms.term import Term

# The least and greatest value of an integer term that is defined wherever the facts hold: ints, or `math.inf` last.
Span = tuple[float, float]
UNKNOWN: Span = (1, 0)

_HUGE = 1 << 256  # the product of two such still mixes with `math.inf`
_STEPS = frozenset({"add", "sub", "mul", "floordiv"})
_BELOW, _EQUAL, _ABOVE, _ANY = 1, 2, 4, 7
_HOLDING = {"lt": _BELOW, "le": _BELOW | _EQUAL, "eq": _EQUAL, "ge": _ABOVE | _EQUAL, "gt": _ABOVE, "ne": _ANY - _EQUAL}
_FAILING = {op: _ANY - orders for op, orders in _HOLDING.items()}


class Spans(dict[Term, Span]):
    """A span stays true as facts are added, though it may no longer be the best."""

    def __init__(self, fixed: Mapping[str, int], bounds_of: Callable[[Term], tuple[int, int] | None]) -> None:
        """`bounds_of` answers for the other symbols, and for terms that are no step of arithmetic, or gives None."""
        self._fixed, self._bounds_of = fixed, bounds_of

    def unsettled(self, conditions: Iterable[tuple[Term, int]]) -> Iterator[tuple[Term, int]]:
        """Leaves out the comparisons that the spans of their sides show to be true."""
        known, holding, failing = self.get, _HOLDING.get, _FAILING.get
        for condition in conditions:
            test = condition[0]
            if test.op == "not":
                test = test.args[0]
                forbidden = holding(test.op)
            else:
                forbidden = failing(test.op)
            if forbidden:
                left, right = test.args
                a, b = known(left) or self._derive(left), known(right) or self._derive(right)
                if a is not UNKNOWN and b is not UNKNOWN:
                    if left is right:
                        possible = _EQUAL
                    elif a[0] > b[1]:
                        possible = _ABOVE
                    elif a[1] < b[0]:
                        possible = _BELOW
                    else:
                        possible = _EQUAL + (_BELOW if a[0] < b[1] else 0) + (_ABOVE if a[1] > b[0] else 0)
                    if not possible & forbidden:
                        continue
            yield condition

    def learn(self, term: Term, lo: float, hi: float) -> Span:
        span = self[term] = (lo, hi if hi < _HUGE else math.inf) if -_HUGE < lo < _HUGE and lo <= hi else UNKNOWN
        return span

    def _derive(self, term: Term) -> Span:
        known, waiting = self.get, []
        while True:
            op, args = term.op, term.args
            if op == "const" or (op == "symbol" and term.value in self._fixed):
                value = term.value if op == "const" else self._fixed[term.value]
                span = self[term] = (value, value) if term.sort == "int" and -_HUGE < value < _HUGE else UNKNOWN
            elif op not in _STEPS or term.partial or term.sort != "int" or (op == "floordiv" and args[1].op != "const"):
                lo, hi = self._bounds_of(term) or UNKNOWN
                span = self.learn(term, lo, hi)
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
