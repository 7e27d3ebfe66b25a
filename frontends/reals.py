"""Exact real arithmetic, lowered to integer terms.

A `Real` is `(whole + factor * sqrt(radicand)) / denominator` over integer terms. That form is closed under arithmetic
with one square root, and its comparisons, floor and ceiling are integer terms. It is undefined where one of its terms
is, where the denominator is 0 and where the radicand is negative; every result here is undefined in the same places.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

from ..guards import InputError
from ..guards.syntax.descent import UNDEFINED, is_constant
from ..guards.syntax.limits import check_constant, check_exponent, check_power
from ..solver import Term, apply, const, eq, ite

ZERO, ONE = const(0), const(1)


class InexactError(InputError):
    """Valid input that has no exact form in integer arithmetic."""


@dataclass(eq=False, slots=True)
class Real:
    whole: Term
    denominator: Term = ONE  # positive if it is a constant
    factor: Term = ZERO
    radicand: Term | None = None

    sort = "real"

    @property
    def integer(self) -> Term | None:
        """The same number as an integer term, if its form shows that it is one."""
        return self.whole if self.radicand is None and is_constant(self.denominator, 1) else None

    @property
    def constant(self) -> Fraction | None:
        if self.radicand is None and self.whole.op == self.denominator.op == "const":
            return Fraction(self.whole.value, self.denominator.value)
        return None


def from_fraction(value: Fraction) -> Real:
    return _real(const(value.numerator), const(value.denominator))


def _real(whole: Term, denominator: Term, factor: Term = ZERO, radicand: Term | None = None) -> Real:
    if denominator.op == "const":
        if denominator.value == 0:
            return Real(UNDEFINED)
        if denominator.value < 0:
            whole, denominator, factor = -whole, -denominator, -factor
        if whole.op == factor.op == "const":
            common = math.gcd(whole.value, factor.value, denominator.value)
            whole, denominator, factor = whole // common, denominator // common, factor // common
        check_constant(whole)
        check_constant(denominator)
        check_constant(factor)
    return Real(whole, denominator, factor, radicand)


def _times(a: Term, b: Term) -> Term:
    if is_constant(b, 1):
        return a
    if is_constant(a, 1):
        return b
    if (is_constant(a, 0) and not b.partial) or (is_constant(b, 0) and not a.partial):
        return ZERO
    return a * b


def _plus(a: Term, b: Term) -> Term:
    return b if is_constant(a, 0) else a if is_constant(b, 0) else a + b


def _minus(a: Term, b: Term) -> Term:
    return a if is_constant(b, 0) else a - b


def _unless_zero(divisor: Term, term: Term) -> Term:
    """`term`, but undefined where `divisor` is 0."""
    return term if divisor.op == "const" else term + 0 // divisor


def _unless_negative(radicand: Term) -> Term:
    return _plus(radicand, _times(ZERO, apply("isqrt", radicand)))


def _over_one_denominator(x: Real, y: Real) -> tuple[Real, Real]:
    if x.denominator is y.denominator:
        return x, y
    x_scale, y_scale = y.denominator, x.denominator
    if x_scale.op == y_scale.op == "const":
        common = math.gcd(x_scale.value, y_scale.value)
        x_scale, y_scale = const(x_scale.value // common), const(y_scale.value // common)
    denominator = _times(x.denominator, x_scale)
    return (
        Real(_times(x.whole, x_scale), denominator, _times(x.factor, x_scale), x.radicand),
        Real(_times(y.whole, y_scale), denominator, _times(y.factor, y_scale), y.radicand),
    )


def _roots_differ(x: Real, y: Real) -> bool:
    if x.radicand is None or y.radicand is None or x.radicand is y.radicand:
        return False
    return not (x.radicand.op == "const" and is_constant(y.radicand, x.radicand.value))


def _shared_radicand(x: Real, y: Real) -> Term | None:
    if _roots_differ(x, y):
        raise InexactError("a sum that involves two different square roots has no exact integer form")
    return y.radicand if x.radicand is None else x.radicand


def _are_bare_roots(x: Real, y: Real) -> bool:
    return _roots_differ(x, y) and is_constant(x.whole, 0) and is_constant(y.whole, 0)


def negate(x: Real) -> Real:
    return Real(-x.whole, x.denominator, -x.factor, x.radicand)


def add(x: Real, y: Real) -> Real:
    x, y = _over_one_denominator(x, y)
    return _real(_plus(x.whole, y.whole), x.denominator, _plus(x.factor, y.factor), _shared_radicand(x, y))


def subtract(x: Real, y: Real) -> Real:
    x, y = _over_one_denominator(x, y)
    return _real(_minus(x.whole, y.whole), x.denominator, _minus(x.factor, y.factor), _shared_radicand(x, y))


def multiply(x: Real, y: Real) -> Real:
    denominator = _times(x.denominator, y.denominator)
    if x.radicand is not None and y.radicand is not None and _are_bare_roots(x, y):
        radicand = _unless_negative(x.radicand) * _unless_negative(y.radicand)
        return _real(ZERO, denominator, _times(x.factor, y.factor), radicand)
    whole, radicand = _times(x.whole, y.whole), _shared_radicand(x, y)
    if radicand is None:
        return _real(whole, denominator)
    factor = _plus(_times(x.whole, y.factor), _times(x.factor, y.whole))
    if x.radicand is not None and y.radicand is not None:
        whole = _plus(whole, _times(_times(x.factor, y.factor), _unless_negative(radicand)))
        if is_constant(factor, 0):
            return _real(whole, denominator)
    return _real(whole, denominator, factor, radicand)


def divide(x: Real, y: Real) -> Real:
    scale = _unless_zero(y.denominator, y.denominator)
    if y.radicand is None:
        return _real(_times(x.whole, scale), _times(x.denominator, y.whole), _times(x.factor, scale), x.radicand)
    if not is_constant(y.whole, 0):
        raise InexactError("dividing by a sum that involves a square root has no exact integer form")
    return multiply(x, _real(ZERO, _times(y.factor, y.radicand), scale, y.radicand))


def sqrt(x: Real) -> Real:
    if x.radicand is not None:
        raise InexactError("a square root of a square root has no exact integer form")
    radicand, denominator = _times(x.whole, x.denominator), apply("abs", x.denominator)
    if radicand.op == "const" and radicand.value >= 0 and math.isqrt(radicand.value) ** 2 == radicand.value:
        return _real(apply("isqrt", radicand), denominator)
    return _real(ZERO, denominator, ONE, radicand)


def power(base: Real, exponent: Real) -> Real:
    value = exponent.constant
    if value is None:
        if exponent.integer is None or base.radicand is not None:
            raise InexactError("a power whose exponent is neither a constant nor an integer has no exact integer form")
        size = apply("abs", exponent.integer)
        raised = _natural_power(base, size)
        return choose(exponent.integer >= 0, raised, divide(Real(ONE), raised))
    if value.denominator > 2:
        raise InexactError("of the roots, only the square root has an exact integer form")
    count = abs(value.numerator)
    for term in (base.whole, base.denominator, base.radicand):
        if term is not None:
            check_power(term, count)
    if value.denominator == 2:
        raised = sqrt(base) if count == 1 else multiply(_natural_power(base, const(count // 2)), sqrt(base))
    elif base.radicand is None:
        raised = _natural_power(base, const(count))
    else:
        check_exponent(count)
        raised = reduce(multiply, [base] * count) if count else Real(1 + 0 * floor(base))
    return raised if value >= 0 else divide(Real(ONE), raised)


def _natural_power(x: Real, exponent: Term) -> Real:
    denominator = ONE if is_constant(x.denominator, 1) else apply("pow", x.denominator, exponent)
    return _real(_unless_zero(x.denominator, apply("pow", x.whole, exponent)), denominator)


def choose(condition: Term, x: Real, y: Real) -> Real:
    if condition.op == "const":
        return x if condition.value else y
    if x.denominator.op == y.denominator.op == "const":
        x, y = _over_one_denominator(x, y)
        denominator = x.denominator
    else:
        denominator = ite(condition, x.denominator, y.denominator)
    whole = ite(condition, x.whole, y.whole)
    if x.radicand is None and y.radicand is None:
        return _real(whole, denominator)
    radicands = [ZERO if z.radicand is None else z.radicand for z in (x, y)]
    radicand = radicands[0] if x.radicand is y.radicand else ite(condition, *radicands)
    return _real(whole, denominator, ite(condition, x.factor, y.factor), radicand)


def absolute(x: Real) -> Real:
    if x.radicand is None:
        return _real(apply("abs", x.whole), apply("abs", x.denominator))
    return choose(compare("ge", x, Real(ZERO)), x, negate(x))


def _signed_square(term: Term) -> Term:
    """`t * |t|` is increasing, so it keeps every comparison and removes a square root."""
    return _times(term, apply("abs", term))


def compare(op: str, x: Real, y: Real) -> Term:
    """`op` is "eq", "ne", "lt", "le", "gt" or "ge"."""
    if op in ("eq", "ne"):
        for rounded, exact in ((x, y), (y, x)):
            if _is_floor_of(rounded, exact):
                return apply(op, exact.whole % exact.denominator, 0)
    x, y = _over_one_denominator(x, y)
    if x.radicand is not None and y.radicand is not None and _are_bare_roots(x, y):
        left = _times(_signed_square(x.factor), _unless_negative(x.radicand))
        right = _times(_signed_square(y.factor), _unless_negative(y.radicand))
    elif (radicand := _shared_radicand(x, y)) is not None:
        left = _times(_signed_square(_minus(x.factor, y.factor)), _unless_negative(radicand))
        right = _signed_square(_minus(y.whole, x.whole))
    else:
        left, right = x.whole, y.whole
    if op in ("eq", "ne"):
        return apply(op, _unless_zero(x.denominator, left), right)
    return ite(_unless_zero(x.denominator, x.denominator) > 0, apply(op, left, right), apply(op, right, left))


def _is_floor_of(rounded: Real, exact: Real) -> bool:
    term = rounded.integer
    if term is None or exact.radicand is not None:
        return False
    return term.op == "floordiv" and term.args == (exact.whole, exact.denominator)


def floor(x: Real) -> Term:
    whole, denominator = x.whole, x.denominator
    if x.radicand is not None:
        factor = x.factor
        if denominator.op != "const":
            whole, factor = (ite(denominator > 0, term, -term) for term in (whole, factor))
            denominator = apply("abs", denominator)
        whole = _plus(whole, _floor_of_root(factor, x.radicand))
    return whole if is_constant(denominator, 1) else whole // denominator


def _floor_of_root(factor: Term, radicand: Term) -> Term:
    plain = factor.op == "const" and factor.value != 0
    square = _times(_times(factor, factor), radicand if plain else _unless_negative(radicand))
    root = apply("isqrt", square)
    return ite(factor >= 0, root, -ite(eq(root * root, square), root, root + 1))


def ceil(x: Real) -> Term:
    return ceiling_quotient(x.whole, x.denominator) if x.radicand is None else -floor(negate(x))


def ceiling_quotient(a: Term, b: Term) -> Term:
    if b.op == "const" and b.value > 0:
        return a if b.value == 1 else (a + (b.value - 1)) // b
    return -(-a // b)
