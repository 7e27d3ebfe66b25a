"""Float steps in shape computations. They stay IEEE floats, and become integer steps only where that is the same."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ....solver import Term, and_, apply, const
from ....solver.terms.term import postorder
from .arithmetic import ONE, ceil_div, fixed, truncating_div

FLOAT32_INTEGERS = 2**24  # every integer up to here is a float32
_FLOAT32_ROOTS = 2**22  # up to here, rounding a square root to float32 never reaches the next integer
_SHORT_NUMERATOR = 64  # 1.5 and 0.25 are worth lowering; 0.7 is 11744051 / 2**24, exact only for a size of 1
_MAX_DENOMINATOR = 100
_USEFUL_RANGE = 2**20  # below this, a limit costs more than the plainer formula gains
_ORDERS = ("lt", "le", "gt", "ge")
ROUNDINGS = ("floor", "ceil", "trunc")


def has_non_finite(root: Term) -> bool:
    return any(t.op == "const" and t.sort == "float" and not math.isfinite(t.value) for t in postorder((root,)))


def for_comparing(a: Term, b: Term) -> tuple[Term, Term]:
    """Beside an infinity or NaN, all finite numbers compare alike, so 0 stands for one."""

    def beside(term: Term, other: Term) -> Term:
        alike = other.op == "const" and has_non_finite(other) and _exact(term) is not None
        return const(0.0) if alike else term

    return beside(a, b), beside(b, a)


def rounded(term: Term, dtype: str | None) -> Term | None:
    """A double, as a float type holds it."""
    if dtype == "float64":
        return term
    if term.op == "const" and dtype in ("float32", "float16"):
        with np.errstate(over="ignore"):
            return const(float(np.dtype(dtype).type(term.value)))
    if dtype != "float32":
        return None
    return term if term.op == "float32" else apply("float32", term)


def to_float32(integer: Term) -> Term:
    return apply("float32", apply("float", integer))


def scaled(size: Term, scale: Term) -> Term:
    """`(int64) (scale * size)` in float32 arithmetic."""
    return apply("trunc", apply("float32", to_float32(size) * scale))


class _Exact(NamedTuple):
    """A float that equals `numerator / denominator` while the limits hold. The denominator is a power of two."""

    numerator: Term
    denominator: int
    limits: tuple[Term, ...] = ()


def lowered(rounding: Term, is_natural: Callable[[Term], bool]) -> tuple[Term, tuple[Term, ...]] | None:
    """`floor`, `ceil` or `trunc` of a float as an integer term, and the limits within which they are equal."""
    op, argument = rounding.op, rounding.args[0]
    if exact := _exact(argument):
        return _divide(op, exact.numerator, const(exact.denominator)), exact.limits
    single = argument.op == "float32"
    step = argument.args[0] if single else argument
    if single and (fraction := _by_a_fraction(op, step, is_natural)):
        return fraction
    operands = [exact for arg in step.args if (exact := _exact(arg))]
    if len(operands) != len(step.args):
        return None
    limits = tuple(limit for operand in operands for limit in operand.limits)
    if step.op == "truediv":
        # A quotient that is no integer is 1/b or more from one: further than rounding moves it, while a is exact.
        a, b = operands[0].numerator * operands[1].denominator, operands[1].numerator * operands[0].denominator
        return _divide(op, a, b), (*limits, _within(a, FLOAT32_INTEGERS)) if single else limits
    if step.op == "sqrt" and op != "ceil" and operands[0].denominator == 1:
        square = operands[0].numerator
        return apply("isqrt", square), (*limits, square <= _FLOAT32_ROOTS) if single else limits
    return None


def denominator_of(term: Term) -> int | None:
    """A power of two that makes the float a whole number, if it is exact arithmetic on integers."""
    return exact.denominator if (exact := _exact(term)) else None


def whole_comparison(comparison: Term, counts: Callable[[Term], bool]) -> Term:
    """An order between floats as one between integers, if one side is exact. A side that `counts` must be that one."""
    if comparison.op not in _ORDERS or comparison.args[0].sort != "float" or has_non_finite(comparison):
        return comparison
    sides = sorted(enumerate(comparison.args), key=lambda each: (not counts(each[1]), each[1].op != "const"))
    position, scale = next(((n, scale) for n, side in sides if (scale := denominator_of(side))), (0, None))
    if scale is None:
        return comparison
    # For a whole k: k < x is k < ceil(x), and k <= x is k <= floor(x).
    rounding = "ceil" if (comparison.op in ("lt", "ge")) == (position == 0) else "floor"
    scaled = [side if scale == 1 else side * float(scale) for side in comparison.args]
    return apply(comparison.op, *[apply(rounding, side) for side in scaled])


def _by_a_fraction(
    rounding: str, step: Term, is_natural: Callable[[Term], bool]
) -> tuple[Term, tuple[Term, ...]] | None:
    """A size times a constant such as 0.7, as `7 * size // 10`, as far as trying every size shows them equal."""
    if step.op != "mul":
        return None
    variable, factor = sorted(step.args, key=lambda arg: arg.op == "const")
    exact = _exact(variable)
    if not exact or exact.denominator != 1 or factor.op != "const" or not 1 / _MAX_DENOMINATOR <= factor.value <= 1024:
        return None
    if not is_natural(exact.numerator):
        return None
    fraction = Fraction(factor.value).limit_denominator(_MAX_DENOMINATOR)
    last = _agree_up_to(rounding == "ceil", factor.value, fraction)
    if last < _USEFUL_RANGE:
        return None
    size = exact.numerator
    limits = (size <= last, *exact.limits)
    return _divide(rounding, size * fraction.numerator, const(fraction.denominator)), limits


@functools.lru_cache(maxsize=256)
def _agree_up_to(upwards: bool, factor: float, fraction: Fraction) -> int:
    chunk, sign = 2**17, -1 if upwards else 1
    for start in range(0, FLOAT32_INTEGERS, chunk):
        sizes = sign * np.arange(start, start + chunk, dtype=np.int64)
        real = np.floor(sizes.astype(np.float32) * np.float32(factor))
        wrong = np.flatnonzero(real != sizes * fraction.numerator // fraction.denominator)
        if wrong.size:
            return start + int(wrong[0]) - 1
    return FLOAT32_INTEGERS - 1


def _divide(rounding: str, a: Term, b: Term) -> Term:
    if rounding == "floor" or fixed(b) == 1:
        return a // b
    if rounding == "trunc":
        return truncating_div(a, b)
    return ceil_div(a, b) if (fixed(b) or 0) > 0 else -(-a // b)


def _within(integer: Term, limit: int) -> Term:
    return and_(integer <= limit, integer >= -limit)


def _exact(root: Term, depth: int = 12) -> _Exact | None:
    """Doubles need no limit of their own: no tensor comes near 2**53 elements."""
    if root.sort != "float" or depth == 0:
        return None
    if root.op == "const":
        if not math.isfinite(root.value):
            return None
        numerator, denominator = root.value.as_integer_ratio()
        short = abs(numerator) <= (FLOAT32_INTEGERS if denominator == 1 else _SHORT_NUMERATOR) and denominator <= 2**16
        return _Exact(const(numerator), denominator) if short else None
    if root.op == "float":
        return _Exact(root.args[0], 1)
    parts = [part for arg in root.args if (part := _exact(arg, depth - 1))]
    if not parts or len(parts) != len(root.args):
        return None
    limits = tuple(limit for part in parts for limit in part.limits)
    (a, p, _), (b, q, _) = parts[0], parts[-1]
    match root.op:
        case "float32":
            return _Exact(a, p, (*limits, _within(_odd_multiple(a), FLOAT32_INTEGERS)))
        case "neg" | "abs":
            return _Exact(apply(root.op, a), p, limits)
        case "add" | "sub" | "min" | "max":
            common = max(p, q)
            return _Exact(apply(root.op, a * (common // p), b * (common // q)), common, limits)
        case "mul":
            return _Exact(a * b, p * q, limits)
        case "truediv" if (divisor := fixed(b)) and divisor > 0 and divisor.bit_count() == 1:
            return _Exact(a * q, p * divisor, limits)
    return None


def _odd_multiple(integer: Term) -> Term:
    """Without a constant factor's powers of two, which only move the exponent."""
    if integer.op == "mul" and (factor := fixed(integer.args[1])):
        return integer.args[0] * (factor // (factor & -factor))
    return integer if fixed(integer) != 0 else ONE
