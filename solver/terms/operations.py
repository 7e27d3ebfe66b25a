"""What each operation of the term language means, and how Python spells it.

The meaning is Python's own: `//` and `%` round down, and floats are IEEE doubles. Readers translate other
conventions (Euclidean or truncating division, exact reals) into these.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

Sort = Literal["int", "bool", "float"]
Value = int | bool | float

MAX_BITS = 1 << 16


class TooLargeError(Exception):
    """A number would pass `MAX_BITS`. Its value exists, so this is never the same as undefined."""


class Operation(NamedTuple):
    function: Callable[..., Any]  # raises ArithmeticError or ValueError where it is undefined
    spelling: str  # an infix or prefix operator, or a call with a `{}` for each argument
    sort: Sort | None = None  # None: that of the last argument


def multiply(a: Any, b: Any) -> Any:
    is_too_large = type(a) is type(b) is int and a and b and a.bit_length() + b.bit_length() > MAX_BITS + 1
    product = 0 if is_too_large else a * b
    if is_too_large or (type(product) is int and product.bit_length() > MAX_BITS):
        raise TooLargeError(f"a product has more than {MAX_BITS} bits")
    return product


def _natural_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError("negative exponent")
    if (base.bit_length() - 1) * exponent > MAX_BITS:
        raise TooLargeError(f"a power has more than {MAX_BITS} bits")
    return base**exponent


def _negative_power(base: int, exponent: int) -> float:
    if exponent >= 0:
        raise ValueError("non-negative exponent")
    return base**exponent


def _round_to_float32(x: float) -> float:
    """Keeps 24 significant bits, ties to even: the same as a cast to float32 within that type's normal range."""
    return x - math.remainder(x, math.ulp(x) * 2**29)


OPERATIONS: dict[str, Operation] = {
    # Two integers or two floats.
    "add": Operation(operator.add, "+"),
    "sub": Operation(operator.sub, "-"),
    "mul": Operation(multiply, "*"),
    "floordiv": Operation(operator.floordiv, "//"),
    "mod": Operation(operator.mod, "%"),
    "truediv": Operation(operator.truediv, "/", "float"),
    "neg": Operation(operator.neg, "-"),
    "abs": Operation(abs, "abs({0})"),
    "min": Operation(min, "min({0}, {1})"),
    "max": Operation(max, "max({0}, {1})"),
    # Integers.
    "pow": Operation(_natural_power, "**"),
    "negative_pow": Operation(_negative_power, "**", "float"),
    "isqrt": Operation(math.isqrt, "math.isqrt({0})"),
    "float": Operation(float, "float({0})", "float"),
    # Floats. `float_pow` needs a constant exponent or a positive constant base.
    "float_pow": Operation(math.pow, "**"),
    "sqrt": Operation(math.sqrt, "math.sqrt({0})"),
    "float32": Operation(_round_to_float32, "({0} - math.remainder({0}, math.ulp({0}) * 2**29))"),
    "floor": Operation(math.floor, "math.floor({0})", "int"),
    "ceil": Operation(math.ceil, "math.ceil({0})", "int"),
    "trunc": Operation(math.trunc, "int({0})", "int"),
    "round": Operation(round, "round({0})", "int"),
    "isfinite": Operation(math.isfinite, "math.isfinite({0})", "bool"),
    # Any two numbers, compared exactly. `in` takes a number and then its options.
    "eq": Operation(operator.eq, "==", "bool"),
    "ne": Operation(operator.ne, "!=", "bool"),
    "lt": Operation(operator.lt, "<", "bool"),
    "le": Operation(operator.le, "<=", "bool"),
    "gt": Operation(operator.gt, ">", "bool"),
    "ge": Operation(operator.ge, ">=", "bool"),
    "in": Operation(lambda x, *options: any(x == option for option in options), "in", "bool"),
    # `and`, `or` and `ite` short-circuit: an argument that is not reached may be undefined.
    "not": Operation(operator.not_, "not", "bool"),
    "and": Operation(lambda *args: all(args), "and", "bool"),
    "or": Operation(lambda *args: any(args), "or", "bool"),
    "ite": Operation(lambda condition, a, b: a if condition else b, "if"),
}

DIVISIONS = frozenset({"floordiv", "mod", "truediv"})
POWERS = frozenset({"pow", "negative_pow", "float_pow"})

# The operations that some arguments leave undefined. `definedness.py` says which arguments.
PARTIAL = DIVISIONS | POWERS | {"isqrt", "float", "sqrt", "float32", "floor", "ceil", "trunc", "round"}
