"""The interval of an operation's values, from those of its arguments.

An interval holds every value that a term has where it is defined. A condition's interval is over False and True.
Float operations are monotone, so their ends need no widening.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .operations import OPERATIONS, TooLargeError
from .term import Term

Interval = tuple[Any, Any]

EVERYTHING: Interval = (-math.inf, math.inf)
_MAX_BITS = 2048  # multiplying longer ends is slow, and tells little
_EITHER = (False, True)
_RISING = frozenset({"add", "min", "max", "and", "or"})
_CONVERSIONS = frozenset({"float", "float32", "floor", "ceil", "trunc", "round"})


def step_bounds(term: Term, args: Sequence[Any]) -> Interval | None:
    """For values that may be NaN. None, as an argument or as the result, is any value at all."""
    if term.op == "ite" and args[0][0] == args[0][1]:
        return args[1] if args[0][0] else args[2]
    if None in args:
        return _EITHER if term.sort == "bool" else None
    result = step_interval(term, args)
    if term.sort == "float":  # infinities can meet inside the box and give NaN
        ends = [end for interval in (*args, result) for end in interval if isinstance(end, float)]
        return result if all(map(math.isfinite, ends)) else None
    return None if isinstance(result[0], float) or isinstance(result[1], float) else result


def step_interval(term: Term, args: Sequence[Interval]) -> Interval:
    """For values that are not NaN. An end is infinite where there is no bound."""
    try:
        result = _interval(term, args)
    except (ArithmeticError, ValueError, TooLargeError):
        result = None
    if result is None or result[0] != result[0] or result[1] != result[1]:
        return _EITHER if term.sort == "bool" else EVERYTHING
    return result


def _interval(term: Term, args: Sequence[Interval]) -> Interval | None:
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
        return max(low, -high, 0.0 if term.sort == "float" else 0), max(-low, high)
    if op in _CONVERSIONS:
        return rising(function, args[0])
    if op in ("isqrt", "sqrt"):
        return rising(function, (max(low, 0), high))
    if op == "ite":
        return min(args[1][0], last[0]), max(args[1][1], last[1])
    if op in ("floordiv", "mod") and term.sort == "int":
        return _integer_division(op, args[0], last)
    is_monotone = op == "mul" or (op == "truediv" and not last[0] <= 0 <= last[1])
    if op == "pow" and math.inf not in (high, last[1]):
        is_point = low == high and last[0] == last[1]
        is_monotone = is_point or (low >= 0 and last[0] >= 0 and (low > 0 or last[0] > 0))
    if not is_monotone or any(type(end) is int and end.bit_length() > _MAX_BITS for end in (low, high, *last)):
        return None
    corners = [function(a, b) for a in args[0] for b in last]
    corners = [corner if corner == corner else 0 for corner in corners]  # 0 * inf and inf / inf
    return min(corners), max(corners)


def rising(function: Callable[[Any], Any], interval: Interval) -> Interval:
    """The values of a function that never falls. An end at which it fails is no bound."""

    def end(value: Any, otherwise: float) -> Any:
        try:
            return function(value)
        except (ArithmeticError, ValueError, TypeError):
            return otherwise

    return end(interval[0], -math.inf), end(interval[1], math.inf)


def _integer_division(op: str, dividend: Interval, divisor: Interval) -> Interval:
    low, high = divisor
    divisors = [d for d in (low, -1, 1, high) if d and low <= d <= high]
    quotients = [a // d if type(a) is type(d) is int else _far_quotient(a, d) for a in dividend for d in divisors]
    least, most = min(quotients), max(quotients)
    if op == "floordiv":
        return least, most
    ends = min(low + 1, 0), max(high - 1, 0)
    if least != most:
        return ends
    products = (least * low, least * high) if least else (0, 0)
    return max(ends[0], dividend[0] - max(products)), min(ends[1], dividend[1] - min(products))


def _far_quotient(a: Any, d: Any) -> Any:
    """What `a // d` tends to, where either may be infinite."""
    if abs(a) == math.inf:
        return a if d > 0 else -a
    return int(a // d)
