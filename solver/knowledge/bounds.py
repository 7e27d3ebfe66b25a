"""Interval arithmetic: a range that holds every value that a polynomial takes where the facts hold."""

import math
from itertools import product

from ..algebra.intset import INF, NEG_INF
from ..algebra.polynomial import Atom, Poly
from ..terms.operations import OPERATIONS, TooLargeError
from .facts import Facts
from .rule_set import RuleSet

Interval = tuple[int, int]
UNBOUNDED: Interval = (NEG_INF, INF)  # a float with these bounds may also be NaN; with any others it is finite
_HUGE = 1 << 4096

# Their extremes over a box lie at its corners, because rounding is monotone too.
MONOTONE = frozenset(
    {"add", "sub", "mul", "neg", "min", "max", "truediv", "float", "float32", "sqrt", "lt", "le", "gt", "ge"}
    | {"floor", "ceil", "trunc", "round"}
)

ATOM_BOUNDS: RuleSet[Interval] = RuleSet("bounds")


def bounds(facts: Facts, poly: Poly) -> Interval:
    if not poly.terms:
        return poly.const, poly.const
    interval = facts.bounds.get(poly)
    if interval is None:
        interval = facts.bounds[poly] = _compute(facts, poly)
    return interval


def _compute(facts: Facts, poly: Poly) -> Interval:
    if poly.sort == "float":
        return atom_bounds(facts, poly.atoms[0])
    lo = hi = poly.const
    cached = facts.bounds.get
    for monomial, coefficient in poly.terms:
        low = high = coefficient
        for atom in monomial:
            interval = cached(atom) or atom_bounds(facts, atom)
            if low > 0 and interval[0] > 0:  # as sizes are
                low *= interval[0]
                high = INF if high is INF or interval[1] is INF else high * interval[1]
            else:
                low, high = times((low, high), interval)
        lo = NEG_INF if lo is NEG_INF else lo + low
        hi = INF if hi is INF or (high is INF and hi is not NEG_INF) else hi + high
    if lo is INF or hi is NEG_INF:  # an atom has no value, so the facts have no point
        return 1, 0
    if facts.relations:
        scale, body = poly.primitive()
        if known := facts.relations.get(body):
            low, high = times((scale, scale), (known.values.lo, known.values.hi))
            return max(lo, low + poly.const), min(hi, high + poly.const)
    return lo, hi


def times(a: Interval, b: Interval) -> Interval:
    if b[0] >= 0:
        return a[0] * b[a[0] < 0], a[1] * b[a[1] >= 0]
    corners = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return min(corners), max(corners)


def atom_bounds(facts: Facts, atom: Atom) -> Interval:
    interval = facts.bounds.get(atom)
    if interval is None:
        if atom.kind == "symbol":
            values = facts.values(atom)
            interval = values.lo, values.hi
        else:
            lo, hi = ATOM_BOUNDS.first(facts, atom) or UNBOUNDED
            if known := facts.relations.get(atom.poly):
                lo, hi = max(lo, known.values.lo), min(hi, known.values.hi)
            interval = NEG_INF if lo < -_HUGE else min(lo, _HUGE), INF if hi > _HUGE else max(hi, -_HUGE)
        facts.bounds[atom] = interval
    return interval


@ATOM_BOUNDS.add
def quotient_bounds(facts: Facts, atom: Atom) -> Interval | None:
    """n // d is monotone in n, and in d on each side of 0. If it is exact and both are positive, it is at least 1."""
    if atom.kind != "floordiv" or atom.sort != "int":
        return None
    if atom.divisor and atom.divisor > 0 and atom not in facts.equations:
        low, high = bounds(facts, atom.args[0])
        if low <= high:
            return low // atom.divisor, high // atom.divisor
    (low, high), (least, greatest) = (bounds(facts, arg) for arg in atom.args)
    ends = [0] if least <= 0 <= greatest else []
    for lo, hi, near, far in ((low, high, max(least, 1), greatest), (-high, -low, max(-greatest, 1), -least)):
        if near <= far:
            ends += [n // near for n in (lo, hi)]
            ends += [-(n < 0) if far is INF else n // far for n in (lo, hi)]
    if not ends:  # the divisor has no value, so the facts have no point
        return None
    if low > 0 and least > 0 and is_exact(facts, atom):
        return max(min(ends), 1), max(ends)
    return min(ends), max(ends)


def is_exact(facts: Facts, quotient: Atom) -> bool:
    """Whether a quotient is known to leave no remainder."""
    if quotient not in facts.equations:
        return False
    excess = quotient.args[0] - quotient.args[1] * quotient.poly
    scale, body = excess.primitive() if excess.terms else (1, excess)
    return body in facts.equations[quotient] and scale * facts.relations[body].values.lo == -excess.const


@ATOM_BOUNDS.add
def choice_bounds(facts: Facts, atom: Atom) -> Interval | None:
    """min, max and if-then-else take the value of an argument, and max(x, -x) is not negative."""
    if atom.kind not in ("min", "max", "ite", "group") or (atom.sort == "float" and atom.kind != "ite"):
        return None
    options = atom.args[atom.kind == "ite" :]
    lows, highs = zip(*[bounds(facts, option) for option in options], strict=True)
    if atom.kind == "min":
        return min(lows), min(highs)
    if atom.kind == "max":
        return max(*lows, 0 if options[0] is -options[1] else NEG_INF), max(highs)
    return min(lows), max(highs)


@ATOM_BOUNDS.add
def root_and_power_bounds(facts: Facts, atom: Atom) -> Interval | None:
    """isqrt rises with its argument; a power of a positive base rises with both of its own."""
    if atom.kind not in ("isqrt", "pow"):
        return None
    lo, hi = bounds(facts, atom.args[0])
    if atom.kind == "isqrt":
        return math.isqrt(max(lo, 0)), INF if hi is INF else math.isqrt(max(hi, 1))
    least, greatest = bounds(facts, atom.args[1])
    if lo < 1:
        return (0, INF) if lo == 0 else None
    small = max(greatest, 1) * (INF if hi is INF else hi.bit_length()) <= 4096
    return lo ** min(max(least, 0), 64), hi ** max(greatest, 0) if small else INF


@ATOM_BOUNDS.add
def float_bounds(facts: Facts, atom: Atom) -> Interval | None:
    """A monotone float step that is finite at the corners of its arguments' box stays between its values there."""
    if atom.kind == "const":
        return (atom.payload, atom.payload) if math.isfinite(atom.payload) else None
    if atom.kind not in OPERATIONS:
        return None
    box = [bounds(facts, arg) for arg in atom.args]
    fallback = (0, 1) if OPERATIONS[atom.kind].sort == "bool" else None
    if any(lo is NEG_INF or hi is INF for lo, hi in box):
        return fallback
    if atom.kind == "isfinite":
        return 1, 1
    if atom.kind == "abs":
        return max(box[0][0], -box[0][1], 0.0), max(-box[0][0], box[0][1])  # pyright: ignore[reportReturnType]
    if atom.kind not in MONOTONE or (atom.kind == "truediv" and box[1][0] <= 0 <= box[1][1]):
        return fallback
    try:
        ends = [OPERATIONS[atom.kind].function(*corner) * 1 for corner in product(*box)]
    except (ArithmeticError, ValueError, TooLargeError):
        return None
    return (min(ends), max(ends)) if all(NEG_INF < end < INF for end in ends) else None
