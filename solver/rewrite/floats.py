"""Float steps. One becomes integer arithmetic only where that provably gives the same; else it stays as written."""

import math
from typing import Any

from ..algebra.factors import factor
from ..algebra.polynomial import Poly
from ..algebra.valuation import total_value
from ..knowledge.bounds import bounds
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import strict_sign
from ..terms.operations import OPERATIONS
from .choices import extreme
from .division import quotient

Ratio = tuple[Poly, Poly]  # the denominator is positive

_DOUBLE, _SINGLE = 1 << 53, 1 << 24  # integers up to these are exact
_TINY = 1 << 120  # dividing by less cannot underflow, even in float32

OPAQUE: RuleSet[Poly] = RuleSet("opaque operations")


def opaque(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly:
    """An operation outside the integers' ring and order. A truth value is 0 or 1."""
    sort = OPERATIONS[op].sort or args[-1].sort
    return OPAQUE.first(facts, op, args) or facts.algebra.atom(op, args, "int" if sort == "bool" else sort).poly


def _constant(poly: Poly) -> Any:
    return poly.atom.payload if poly.atom is not None and poly.atom.kind == "const" else poly.value


def _within(facts: Facts, poly: Poly, limit: int) -> bool:
    lo, hi = bounds(facts, poly)
    return -limit < lo and hi < limit


def exact_value(facts: Facts, number: Poly) -> tuple[Poly, int] | None:
    """(n, d) with d a power of two, if no step in computing the number rounds and its value is n/d."""
    atom = number.atom
    if atom is None or atom.sort == "int":
        return number, 1
    key = "exact", atom
    if key not in facts.simplified:
        args = [exact_value(facts, arg) for arg in atom.args] if atom.kind != "ite" else [None]
        if atom.kind == "const" and math.isfinite(atom.payload):
            top, bottom = atom.payload.as_integer_ratio()
            result = facts.algebra.const(top), bottom
        else:
            result = _exact_step(atom.kind, *args) if args and None not in args else None
        limit = _SINGLE if atom.kind == "float32" else _DOUBLE
        facts.simplified[key] = result if result and result[1] < _TINY and _within(facts, result[0], limit) else None
    return facts.simplified[key]


def _exact_step(op: str, first: Any, second: Any = None) -> tuple[Poly, int] | None:
    a, b = first
    if second is None:
        return (a, b) if op in ("float", "float32") else (-a, b) if op == "neg" else None
    c, d = second
    if op in ("add", "sub"):
        common = max(b, d)
        return (a * (common // b)).plus(c * (common // d), 1 if op == "add" else -1), common
    if op == "mul":
        return a * c, b * d
    if op == "truediv" and c.value and c.value.bit_count() == 1:
        return a * (d if c.value > 0 else -d), b * abs(c.value)
    return None


def _like_ratio(facts: Facts, number: Poly) -> Ratio | None:
    """A ratio that compares with every integer just as the number does.

    Rounding a/b moves it by less than |a/b| / 2**53. For |a| < 2**53 that is under 1/|b|, its least distance
    from any integer other than itself.
    """
    if exact := exact_value(facts, number):
        return exact[0], facts.algebra.const(exact[1])
    atom = number.atoms[0]
    if atom.kind != "truediv":
        return None
    top, bottom = (exact_value(facts, arg) for arg in atom.args)
    if top is None or bottom is None:
        return None
    a, b = top[0] * bottom[1], bottom[0] * top[1]
    sign = strict_sign(facts, b)
    return (a * sign, b * sign) if sign and _within(facts, a, _DOUBLE) and _within(facts, b, _TINY) else None


def exact_difference(facts: Facts, left: Poly, right: Poly) -> Poly | None:
    """An integer with the sign of `left - right`, where at least one of them is a float."""
    for whole, other, sign in ((left, right, -1), (right, left, 1)):
        if whole.sort == "int" and _constant(other) in (math.inf, -math.inf):
            return facts.algebra.const(sign if _constant(other) > 0 else -sign)
    a, b = exact_value(facts, left), exact_value(facts, right)
    if a and b:
        return a[0] * b[1] - b[0] * a[1]
    for whole, other, sign in ((b, left, 1), (a, right, -1)):
        if whole and whole[1] == 1 and (ratio := _like_ratio(facts, other)):
            return (ratio[0] - whole[0] * ratio[1]) * sign
    return None


@OPAQUE.add
def fold_constants(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly | None:
    """An operation on constants is its value."""
    values = [_constant(arg) for arg in args]
    return None if None in values else facts.algebra.number(total_value(op, values))


@OPAQUE.add
def expand_power(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly | None:
    """x ** k is k factors of x."""
    if op != "pow" or args[1].value is None or not 0 <= args[1].value <= 16:
        return None
    result = facts.algebra.const(1)
    for _ in range(args[1].value):
        result *= args[0]
    return result


@OPAQUE.add
def round_a_ratio(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly | None:
    """floor(a / b) == a // b for |a| < 2**53, and likewise for ceil and trunc."""
    ratio = _like_ratio(facts, args[0]) if op in ("floor", "ceil", "trunc", "round") else None
    if ratio is None:
        return None
    top, bottom = ratio
    if op == "round":
        return top if bottom.value == 1 else None
    down, up = quotient(facts, top, bottom), -quotient(facts, -top, bottom)
    if op != "trunc":
        return down if op == "floor" else up
    return extreme(facts, "max", down, extreme(facts, "min", up, facts.algebra.const(0)))


@OPAQUE.add
def round_a_root(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly | None:
    """floor(sqrt(n)) == isqrt(n) for 0 <= n < 2**52."""
    root = args[0].atom
    if op not in ("floor", "trunc") or root is None or root.kind != "sqrt":
        return None
    square = exact_value(facts, root.args[0])
    if square is None or square[1] != 1 or bounds(facts, square[0])[0] < 0:
        return None
    return opaque(facts, "isqrt", (square[0],)) if _within(facts, square[0], _DOUBLE // 2) else None


@OPAQUE.add
def root_of_a_square(facts: Facts, op: str, args: tuple[Poly, ...]) -> Poly | None:
    """isqrt(f*f) == abs(f)."""
    if op != "isqrt" or not args[0].terms:
        return None
    scale, factors, rest = factor(args[0])
    if rest or scale < 0 or math.isqrt(scale) ** 2 != scale or any(factors.count(each) % 2 for each in factors):
        return None
    root = facts.algebra.const(math.isqrt(scale))
    for each in dict.fromkeys(factors):
        for _ in range(factors.count(each) // 2):
            root *= each
    return extreme(facts, "max", root, -root)
