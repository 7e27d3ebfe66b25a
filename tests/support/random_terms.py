"""Random terms, each with Python source that is written independently of the printer."""

import math
import struct
from typing import NamedTuple

from shapegate.solver import Term, and_, apply, const, ite, or_, symbol

NAMES = ("x", "y", "z")
SMALL_FLOATS = (0.0, 0.1, 0.5, -0.5, 1.0, 1.5, 2.5, -3.0, 7.0)
EXTREME_FLOATS = (-0.0, 5e-324, 1e-200, 1e200, -1e200, 1.7e308, math.inf, -math.inf, math.nan)
EXTREME_INTEGERS = (2**53 + 1, 2**63, 2**1023, 2**1024 - 2**970 - 1, 2**1024 - 2**970, -(2**1024), 10**400)
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%"}
FLOAT_STEPS = ("truediv", "truediv", "float", "sqrt", "float32", "float_pow", "negative_pow")
ROUNDINGS = {"floor": "math.floor", "ceil": "math.ceil", "trunc": "int", "round": "round"}


def _power(base, exponent, expected_type):
    result = base**exponent
    if type(result) is not expected_type:
        raise ValueError("outside this kind of power")
    return result


def _float32(x):
    """A real cast of the mantissa, so that the exponent's range plays no part."""
    if not math.isfinite(x):
        raise ValueError("not finite")
    mantissa, exponent = math.frexp(x)
    return math.ldexp(struct.unpack("f", struct.pack("f", mantissa))[0], exponent)


def python_value(source, point):
    """What Python makes of the source, or None if it raises."""
    try:
        return eval(source, {"math": math, "power": _power, "float32": _float32, **point})
    except (ArithmeticError, ValueError):
        return None


def same_value(a, b):
    return type(a) is type(b) and (a == b or (a != a and b != b))


class Sample(NamedTuple):
    term: Term
    source: str


def _combine(op, template, *parts):
    build = {"and": and_, "or": or_, "ite": ite}.get(op, lambda *args: apply(op, *args))
    return Sample(build(*(part.term for part in parts)), f"({template.format(*(part.source for part in parts))})")


def _constant(value):
    return Sample(const(value), f"float('{value}')" if isinstance(value, float) else f"({value})")


class RandomTerms:
    """`exact` leaves out floats and symbolic powers; `extreme` adds constants at the edges of the float range."""

    def __init__(self, rng, *, exact=False, extreme=False):
        self.rng, self.exact, self.extreme = rng, exact, extreme

    def point(self):
        return {name: self.rng.randint(-4, 4) for name in NAMES}

    def any(self, depth):
        return self.rng.choice([self.integer, self.condition] + [self.float] * (not self.exact))(depth)

    def integer(self, depth):
        rng = self.rng
        if depth <= 0 or rng.random() < 0.15:
            if rng.random() < 0.6:
                name = rng.choice(NAMES)
                return Sample(symbol(name), name)
            return _constant(
                rng.choice(EXTREME_INTEGERS) if self.extreme and rng.random() < 0.4 else rng.randint(-4, 5)
            )
        op = rng.choice([*ARITHMETIC, "neg", "abs", "min", "max", "ite", "pow", "isqrt", *ROUNDINGS])
        if op in ROUNDINGS:
            if self.exact:
                return self.integer(depth)
            return _combine(op, ROUNDINGS[op] + "({})", self.float(depth - 1))
        if op == "isqrt":
            return _combine(op, "math.isqrt({})", self.integer(depth - 1))
        if op == "pow":
            exponent = _constant(rng.randint(-1, 3)) if self.exact else self._small_integer()
            return _combine(op, "power({}, {}, int)", self.integer(min(depth - 1, 1)), exponent)
        return self._numeric(op, self.integer, depth - 1)

    def float(self, depth):
        rng = self.rng
        if depth <= 0 or rng.random() < 0.15:
            if rng.random() < 0.5:
                return _combine("float", "float({})", self.integer(0))
            return _constant(rng.choice(EXTREME_FLOATS if self.extreme and rng.random() < 0.6 else SMALL_FLOATS))
        depth -= 1
        op = rng.choice([*ARITHMETIC, "neg", "abs", "min", "max", "ite", *FLOAT_STEPS])
        match op:
            case "truediv":
                number = rng.choice([self.integer, self.float])
                return _combine(op, "{} / {}", number(depth), number(depth))
            case "float":
                return _combine(op, "float({})", self.integer(depth))
            case "sqrt":
                return _combine(op, "math.sqrt({})", self.float(depth))
            case "float32":  # kept within float32's range, where a real cast is the reference
                return _combine(op, "float32({})", RandomTerms(rng).float(min(depth, 2)))
            case "negative_pow":
                return _combine(op, "power({}, {}, float)", self.integer(depth), self._small_integer())
            case "float_pow" if rng.random() < 0.5:
                exponent = _constant(rng.choice([0.0, 0.5, 2.0, 3.0, -1.0, -0.5, -2.0, 1.5]))
                return _combine(op, "math.pow({}, {})", self.float(depth), exponent)
            case "float_pow":
                return _combine(op, "math.pow({}, {})", _constant(rng.choice([0.5, 1.0, 2.0])), self.float(depth))
        return self._numeric(op, self.float, depth)

    def condition(self, depth):
        rng = self.rng
        op = rng.choice([*COMPARISONS, "in", "isfinite"] + ["and", "or", "not", "ite", "iff"] * (depth > 1))
        depth -= 1

        def number():
            return self.float(depth) if not self.exact and rng.random() < 0.3 else self.integer(depth)

        match op:
            case "and" | "or":
                parts = [self.condition(depth) for _ in range(rng.randint(2, 3))]
                return _combine(op, f" {op} ".join(["{}"] * len(parts)), *parts)
            case "not":
                return _combine(op, "not {}", self.condition(depth))
            case "ite":
                return self._numeric(op, self.condition, depth)
            case "iff":
                return _combine("eq", "{} == {}", self.condition(depth), self.condition(depth))
            case "in":
                options = [self.integer(min(depth, 1)) for _ in range(rng.randint(1, 3))]
                return _combine(op, "{} in (" + "{}, " * len(options) + ")", number(), *options)
            case "isfinite":
                return self.condition(depth + 1) if self.exact else _combine(op, "math.isfinite({})", self.float(depth))
        return _combine(op, f"{{}} {COMPARISONS[op]} {{}}", number(), number())

    def _small_integer(self):
        return RandomTerms(self.rng).integer(0)

    def _numeric(self, op, operand, depth):
        match op:
            case "ite":
                return _combine(op, "{1} if {0} else {2}", self.condition(depth), operand(depth), operand(depth))
            case "neg" | "abs":
                return _combine(op, "-{}" if op == "neg" else "abs({})", operand(depth))
            case "min" | "max":
                return _combine(op, op + "({}, {})", operand(depth), operand(depth))
        return _combine(op, f"{{}} {ARITHMETIC[op]} {{}}", operand(depth), operand(depth))


def samples(rng, count, **options):
    """Triples of a term, a point and Python's value there."""
    terms = RandomTerms(rng, **options)
    for _ in range(count):
        sample = terms.any(rng.randint(1, 4))
        code = compile(sample.source, "sample", "eval")
        for _ in range(4):
            point = terms.point()
            yield sample.term, point, python_value(code, point)


def deep_term(depth):
    """A chain far deeper than Python's stack, and the function that it computes."""
    term = symbol("x")
    for step in range(depth):
        term = (term + step) // 2 if step % 2 else term * 2

    def function(x):
        for step in range(depth):
            x = (x + step) // 2 if step % 2 else x * 2
        return x

    return term, function


def shared_term(depth):
    """A graph of `2**depth` paths that is undefined at y == 0, and the function that it computes."""
    term = symbol("x")
    for _ in range(depth):
        term = (term + term + 1) % symbol("y")

    def function(x, y):
        for _ in range(depth):
            x = (x + x + 1) % y
        return x

    return term, function
