"""Python's arithmetic on terms, with its conversions between bools, ints and floats spelled out.

A term has one sort, but `max(1, n / 2)` and `2 ** n` are an int at some points and a float at others. Such a value is
a `Mixed`, and each operation takes it apart into cases. Errors raised here have no place yet: the caller knows it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from ...solver import FALSE, TRUE, Term, and_, apply, const, eq, ite, ne, not_, or_
from ..errors import InputError, LimitError
from .descent import UNDEFINED, iff, strict_and, strict_or, xor
from .limits import MAX_EXPONENT, check_power


@dataclass(frozen=True, eq=False)
class Mixed:
    """`integer` where `is_int` holds, and `floating` elsewhere. The one that is not meant may be anything."""

    is_int: Term
    integer: Term
    floating: Term

    sort = "mixed"


Value = Term | Mixed


def _number(value: Term) -> Term:
    return ite(value, 1, 0) if value.sort == "bool" else value


def _by_case(value: Value, function: Callable[[Term], Value]) -> Value:
    """Applies a function that takes an int term or a float term."""
    if isinstance(value, Mixed):
        return choose(value.is_int, function(value.integer), function(value.floating))
    return function(_number(value))


def _term(value: Value) -> Term:
    assert isinstance(value, Term)
    return value


def _parts(value: Value) -> tuple[Term, Term | None, Term | None]:
    if isinstance(value, Mixed):
        return value.is_int, value.integer, value.floating
    return (FALSE, None, value) if value.sort == "float" else (TRUE, _number(value), None)


def choose(condition: Term, then: Value, otherwise: Value) -> Value:
    if condition.op == "const":
        return then if condition.value else otherwise
    if isinstance(then, Term) and isinstance(otherwise, Term) and then.sort == otherwise.sort:
        return ite(condition, then, otherwise)

    def merge(a: Term | None, b: Term | None) -> Term | None:
        return b if a is None else a if b is None else ite(condition, a, b)

    first, second = _parts(then), _parts(otherwise)
    integer, floating = merge(first[1], second[1]), merge(first[2], second[2])
    assert integer is not None
    if floating is None:
        return integer
    if first[0].op == second[0].op == "const":
        return Mixed(condition if first[0].value else not_(condition), integer, floating)
    return Mixed(ite(condition, first[0], second[0]), integer, floating)


def truth(value: Value) -> Term:
    if isinstance(value, Term) and value.sort == "bool":
        return value
    return _term(_by_case(value, lambda x: ne(x, 0)))


def connect(op: str, operands: Sequence[Value]) -> Value:
    """`op` is "and" or "or", whose value is one of its operands."""
    if all(operand.sort == "bool" for operand in operands):
        return (and_ if op == "and" else or_)(*map(truth, operands))
    result = operands[-1]
    for operand in reversed(operands[:-1]):
        branches = (result, operand) if op == "and" else (operand, result)
        result = choose(truth(operand), *branches)
    return result


def to_float(value: Value) -> Term:
    return _term(_by_case(value, lambda x: x if x.sort == "float" else apply("float", x)))


def to_index(value: Value) -> Term:
    """The value where Python demands an int. It is undefined wherever it is a float."""
    if isinstance(value, Mixed):
        return ite(value.is_int, value.integer, UNDEFINED)
    if value.sort == "float":
        raise InputError("expected an integer, not a float; use // or round it with int()")
    return _number(value)


def _promote(a: Value, b: Value, on_ints: Callable[[Term, Term], Value], on_floats: Callable[..., Term]) -> Value:
    (a_is_int, a_integer, _), (b_is_int, b_integer, _) = _parts(a), _parts(b)
    if a_integer is None or b_integer is None:
        return on_floats(to_float(a), to_float(b))
    if isinstance(a, Term) and isinstance(b, Term):
        return on_ints(a_integer, b_integer)
    return choose(and_(a_is_int, b_is_int), on_ints(a_integer, b_integer), on_floats(to_float(a), to_float(b)))


def arithmetic(op: str, a: Value, b: Value) -> Value:
    """`op` is "add", "sub", "mul", "truediv", "floordiv" or "mod"."""

    def operate(x: Term, y: Term) -> Term:
        return apply(op, x, y)

    return _promote(a, b, operate, operate)


def unary(op: str, value: Value) -> Value:
    """`op` is "neg", "abs" or "pos"."""
    return _by_case(value, lambda x: x if op == "pos" else apply(op, x))


def power(base: Value, exponent: Value) -> Value:
    """A complex result counts as undefined, as a negative square root does."""
    return _promote(base, exponent, _integer_power, float_power)


def _integer_power(base: Term, exponent: Term) -> Value:
    if exponent.op == "mod" and exponent.args[1].op == "const" and exponent.args[1].value > 0:
        return apply("pow", base, exponent)
    if exponent.op != "const":
        return choose(exponent >= 0, apply("pow", base, exponent), apply("negative_pow", base, exponent))
    check_power(base, exponent.value)
    return apply("pow" if exponent.value >= 0 else "negative_pow", base, exponent)


def float_power(base: Term, exponent: Term) -> Term:
    if exponent.op != "const" and not (base.op == "const" and base.value > 0):
        raise InputError("a power of floats needs a constant exponent or a positive constant base")
    return apply("float_pow", base, exponent)


def shift(op: str, a: Value, b: Value) -> Term:
    """`op` is "mul" for `<<` and "floordiv" for `>>`."""
    count = to_index(b)
    if count.op == "const":
        check_power(const(2), count.value)
    return apply(op, to_index(a), apply("pow", 2, count))


def bitwise(op: str, a: Value, b: Value) -> Term:
    """`op` is "&", "|" or "^": between conditions, or `&` with a mask of low bits."""
    if a.sort == b.sort == "bool":
        pair = [truth(a), truth(b)]
        return strict_and(pair) if op == "&" else strict_or(pair) if op == "|" else xor(*pair)
    if op == "&":
        for number, mask in ((to_index(a), to_index(b)), (to_index(b), to_index(a))):
            if mask.op == "const" and mask.value >= 0 and mask.value & (mask.value + 1) == 0:
                return number % (mask + 1)
    hint = {"&": "use 'and', or a mask such as 7 or 15", "|": "use 'or'", "^": "a power is written **"}[op]
    raise InputError(f"'{op}' on numbers is not supported; {hint}")


def compare(op: str, a: Value, b: Value) -> Term:
    """Exact between an int and a float, as in Python: neither is converted."""
    if a.sort == b.sort == "bool" and op in ("eq", "ne"):
        return (iff if op == "eq" else xor)(truth(a), truth(b))
    return _term(_by_case(a, lambda x: _by_case(b, lambda y: apply(op, x, y))))


def contains(item: Value, options: Sequence[Value]) -> Term:
    if not options:
        return and_(truth(item), FALSE)
    if any(isinstance(option, Mixed) for option in options):
        return strict_or([compare("eq", item, option) for option in options])
    numbers = [_number(_term(option)) for option in options]
    return _term(_by_case(item, lambda x: apply("in", x, *numbers)))


def in_range(item: Value, arguments: Sequence[Value]) -> Term:
    bounds = [to_index(argument) for argument in arguments]
    start, stop, step = (const(0), *bounds, const(1)) if len(bounds) == 1 else (*bounds, const(1))[:3]
    if step.op != "const" or step.value == 0:
        raise InputError("the step of a range must be a constant other than 0")
    if item.sort == "float":
        raise InputError("only an integer can be looked up in a range")

    def is_member(x: Term) -> Term:
        if x.sort == "float":  # one case of a `Mixed`
            return and_(apply("isfinite", x), eq(x, whole := apply("trunc", x)), is_member(whole))
        inside = [start <= x, x < stop] if step.value > 0 else [stop < x, x <= start]
        return strict_and(inside if abs(step.value) == 1 else [*inside, eq((x - start) % abs(step.value), 0)])

    return _term(_by_case(item, is_member))


def extreme(op: str, *values: Value) -> Value:
    """`op` is "min" or "max". Of equal values Python keeps the first, with its type."""

    def step(a: Value, b: Value) -> Value:
        if isinstance(a, Term) and isinstance(b, Term) and (a.sort == "float") == (b.sort == "float"):
            return apply(op, _number(a), _number(b))
        return choose(compare("lt" if op == "min" else "gt", b, a), b, a)

    return reduce(step, values)


def to_integer(op: str, value: Value) -> Term:
    """`op` is "floor", "ceil", "trunc" or "round"."""
    return _term(_by_case(value, lambda x: x if x.sort == "int" else apply(op, x)))


def round_(value: Value, digits: Value | None = None) -> Value:
    if digits is None:
        return to_integer("round", value)
    places = to_index(digits)
    if places.op != "const":
        raise InputError("the second argument of round must be a constant")
    if abs(places.value) > MAX_EXPONENT:
        raise LimitError(f"the number of digits in round is past the limit of {MAX_EXPONENT}")
    return _by_case(value, lambda x: (_round_integer if x.sort == "int" else _round_float)(x, places.value))


def _nearest_quotient(a: Term, b: int) -> Term:
    """`a / b` to the nearest integer, ties to even. `b` is even and positive."""
    rounded_up = (a + b // 2) // b
    return ite(eq(a % (2 * b), b // 2), rounded_up - 1, rounded_up)


def _round_integer(x: Term, places: int) -> Term:
    return x if places >= 0 else _nearest_quotient(x, 10**-places) * 10**-places


def _round_float(x: Term, places: int) -> Term:
    """Python rounds the float's exact value to a decimal, and that to the nearest float."""
    # Scaling by this is exact, and leaves a whole number for every float that does not round to 0.
    scale = 2 ** (55 + (10 ** max(places, 0)).bit_length())
    is_small = apply("abs", x) < 2.0**53
    scaled = apply("trunc", x * float(scale))
    if places >= 0:
        return ite(is_small, apply("truediv", _nearest_quotient(scaled * 10**places, scale), 10**places), x)
    scaled = ite(is_small, scaled, apply("trunc", x) * scale)
    return ite(apply("isfinite", x), apply("float", _nearest_quotient(scaled, scale * 10**-places) * 10**-places), x)
