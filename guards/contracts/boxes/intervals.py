"""Bounds on terms over a box of inputs, for ruling out many requests at once.

An interval holds every value that a term has where it is defined. None is any value at all, NaN included.
A condition's interval is over False and True. Float operations are monotone, so their ends need no widening.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ....solver import Term, TooLargeError
from ....solver.terms.operations import OPERATIONS
from ....solver.terms.term import postorder
from ...conditions import total

Interval = tuple[Any, Any]
Box = dict[str, tuple[int, int]]

_EITHER = (False, True)
_RISING = frozenset({"add", "min", "max", "float", "float32", "floor", "ceil", "trunc", "round", "and", "or"})


class Program:
    """A term as a list of steps, which is quick to bound again and again."""

    def __init__(self, root: Term) -> None:
        order = list(postorder((root,)))
        place = {term: number for number, term in enumerate(order)}
        self._steps = [(term, [place[arg] for arg in term.args]) for term in order]
        self.size = len(order)

    def bounds(self, box: Mapping[str, tuple[int, int]]) -> Interval | None:
        found: list[Interval | None] = []
        for term, places in self._steps:
            if places:
                found.append(step_bounds(term, [found[place] for place in places]))
            elif term.op == "symbol":
                found.append(box[term.value])
            else:
                found.append((term.value, term.value) if term.value == term.value else None)
        return found[-1]


def step_bounds(term: Term, args: list[Any]) -> Interval | None:
    anything = _EITHER if term.sort == "bool" else None
    if term.op == "ite" and args[0][0] == args[0][1]:
        return args[1] if args[0][0] else args[2]
    if None in args:
        return anything
    try:
        result = _bounds(term, args)
    except (ArithmeticError, ValueError, TooLargeError):
        return anything
    if term.sort == "float" and result is not None:
        ends = [end for interval in (*args, result) for end in interval if isinstance(end, float)]
        return result if all(map(math.isfinite, ends)) else None  # infinities can meet inside the box and give NaN
    return result or anything


def _bounds(term: Term, args: Sequence[Interval]) -> Interval | None:
    op = term.op
    function = OPERATIONS[op].function
    (low, high), last = args[0], args[-1]
    if op in _RISING:
        return function(*[arg[0] for arg in args]), function(*[arg[1] for arg in args])
    if op in ("le", "lt"):
        return function(high, last[0]), function(low, last[1])
    if op in ("ge", "gt", "sub"):
        return function(low, last[1]), function(high, last[0])
    if op in ("eq", "in", "ne"):
        surely = low == high and (low, high) in args[1:]
        possibly = any(low <= other[1] and other[0] <= high for other in args[1:])
        return (not possibly, not surely) if op == "ne" else (surely, possibly)
    if op in ("neg", "not"):
        return function(high), function(low)
    if op == "abs":
        return max(low, -high, 0 * abs(low)), max(-low, high)
    if op in ("isqrt", "sqrt"):
        return function(max(low, 0)), function(high)
    if op == "ite":
        return min(args[1][0], last[0]), max(args[1][1], last[1])
    if all(arg[0] == arg[1] for arg in args) and term.sort == "int":
        value = function(*[arg[0] for arg in args])
        return value, value
    if op in ("floordiv", "mod") and term.sort == "int":
        return _integer_division(op, args[0], last)
    is_monotone = op == "mul" or (op == "truediv" and not last[0] <= 0 <= last[1])
    if is_monotone or (op == "pow" and low >= 0 and last[0] >= 0 and (low > 0 or last[0] > 0)):
        corners = [function(a, b) for a in args[0] for b in last]
        return min(corners), max(corners)
    return None


def _integer_division(op: str, dividend: Interval, divisor: Interval) -> Interval:
    low, high = divisor
    divisors = [d for d in (low, -1, 1, high) if d and low <= d <= high]
    quotients = [a // d for a in dividend for d in divisors]
    least, most = min(quotients), max(quotients)
    if op == "floordiv":
        return least, most
    ends = min(low + 1, 0), max(high - 1, 0)
    if least != most:
        return ends
    products = least * low, least * high
    return max(ends[0], dividend[0] - max(products)), min(ends[1], dividend[1] - min(products))


def holds_throughout(condition: Term, box: Mapping[str, tuple[int, int]]) -> bool:
    """Whether bounds alone show that a condition is defined and true on the whole box."""
    bounds = Program(total(condition)).bounds(box)
    return bounds is not None and bool(bounds[0])
