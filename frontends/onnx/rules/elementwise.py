"""Operators that work element by element, with the formulas that shape computations and index tensors need."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ....guards.identifiers import short_stem
from ....solver import Term, and_, apply, const, eq, ite, ne, not_, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import rule
from ..symbolic import floats
from ..symbolic.arithmetic import Shape, fixed, truncating_div
from ..symbolic.unknowns import Kind
from ..symbolic.values import INTEGERS, Source, Value, either

Step = Callable[..., Term | None]


def pointwise(node: Node, operands: list[Value], dtype: str | None, step: Step | None) -> Value:
    shape = node.broadcast(*[operand.shape for operand in operands])

    def formula(index: Shape) -> Term | None:
        elements = [x.at(node.stretched_index(index, x.shape, shape)) for x in operands]
        return None if step is None or any(element is None for element in elements) else step(*elements)

    return Value(shape, dtype, formula if step else None)


def wrapped(integer: Term, dtype: str | None) -> Term:
    """Overflow. Signed sizes of 32 bits or more are taken to fit."""
    if dtype not in INTEGERS:
        return integer
    bits, signed = int(dtype.rpartition("int")[2]), not dtype.startswith("u")
    if bits >= 32 and signed and integer.op != "const":
        return integer
    offset = 2 ** (bits - 1) if signed else 0
    return (integer + offset) % 2**bits - offset


@rule(
    "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Celu", "Cos", "Cosh", "Elu", "Erf", "Exp", "Gelu",
    "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu", "Shrink", "Sigmoid", "Sin", "Sinh", "Softplus", "Softsign",
    "Swish", "Tan", "Tanh", "ThresholdedRelu",
)  # fmt: skip
def same_shape(node: Node) -> Value:
    return Value(node.input(0).dims, node.input(0).dtype)


@rule("IsNaN", "IsInf", "RegexFullMatch")
def test(node: Node) -> Value:
    return Value(node.input(0).dims, "bool")


@rule("Dropout")
def dropout(node: Node) -> list[Value]:
    x = node.input(0)
    for position in (1, 2):
        for dim in node.shape(position) if node.optional(position) else ():
            node.require(eq(dim, 1), f"input {position} is not a single number")
    return [
        Value(x.dims, x.dtype, source=Source.DATA),
        Value(x.dims, "bool" if node.opset >= 10 else x.dtype, source=Source.DATA),
    ]


def _sign(x: Term) -> Term:
    one = 1 if x.sort == "int" else 1.0
    return ite(x > 0, one, ite(x < 0, -one, 0 * one))


def _float_power(base: Term, exponent: Term) -> Term | None:
    return {0.5: apply("sqrt", base), 1: base, 2: base * base}.get(fixed(exponent) or 0)


def _integer_power(base: Term, exponent: Term) -> Term | None:
    if fixed(exponent) == 0.5:
        return apply("isqrt", base)
    if exponent.op != "const":
        return apply("pow", base, exponent) if fixed(base) == 2 and exponent.sort == "int" else None
    return apply("pow", base, int(exponent.value)) if exponent.value in range(64) else None


def _extreme(op: str) -> Step:
    def step(a: Term, b: Term) -> Term:
        neutral = math.inf if op == "min" else -math.inf
        return b if fixed(a) == neutral else a if fixed(b) == neutral else apply(op, a, b)

    return step


# For each operator: the step on integers, the step on floats before rounding, and NumPy's function for constants.
_ARITHMETIC: dict[str, tuple[Step | None, Step | None, np.ufunc]] = {
    "Add": (Term.__add__, Term.__add__, np.add),
    "Sum": (Term.__add__, Term.__add__, np.add),
    "Sub": (Term.__sub__, Term.__sub__, np.subtract),
    "Mul": (Term.__mul__, Term.__mul__, np.multiply),
    "Div": (truncating_div, functools.partial(apply, "truediv"), np.divide),
    "Min": (_extreme("min"), _extreme("min"), np.minimum),
    "Max": (_extreme("max"), _extreme("max"), np.maximum),
    "Pow": (_integer_power, _float_power, np.power),
    "Neg": (Term.__neg__, Term.__neg__, np.negative),
    "Abs": (functools.partial(apply, "abs"), functools.partial(apply, "abs"), np.abs),
    "Sign": (_sign, _sign, np.sign),
    "Sqrt": (None, functools.partial(apply, "sqrt"), np.sqrt),
    "Reciprocal": (None, functools.partial(apply, "truediv", 1.0), np.reciprocal),
}


def arithmetic_step(op: str, dtype: str | None) -> Step:
    on_integers, on_floats, on_constants = _ARITHMETIC[op]

    def step(*elements: Term) -> Term | None:
        if dtype in INTEGERS:
            result = on_integers(*elements) if on_integers else None
            return None if result is None else wrapped(result, dtype)
        if dtype not in ("float16", "float32", "float64") or on_floats is None:
            return None
        if all(element.op == "const" for element in elements):
            with np.errstate(all="ignore"):
                return const(float(on_constants(*[np.dtype(dtype).type(element.value) for element in elements])))
        result = on_floats(*elements)
        return None if result is None else floats.rounded(result, dtype)

    return step


@rule("Add", "Sub", "Mul", "Div", "Pow")
def binary(node: Node) -> Value:
    a, b = node.input(0), node.input(1)
    dtype = a.dtype if node.op == "Pow" else a.dtype or b.dtype
    result = pointwise(node, [a, b], dtype, arithmetic_step(node.op, dtype))
    if node.op == "Div":
        _require_divisor(node, b)
    return result


def _require_divisor(node: Node, divisor: Value) -> None:
    if divisor.dtype in INTEGERS:
        require_each(node, divisor, lambda element: ne(element, 0))


@rule("Neg", "Abs", "Sign", "Sqrt", "Reciprocal")
def unary(node: Node) -> Value:
    x = node.input(0)
    return pointwise(node, [x], x.dtype, arithmetic_step(node.op, x.dtype))


@rule("Min", "Max", "Sum", "Mean")
def variadic(node: Node) -> Value:
    operands = node.tensors()
    dtype = operands[0].dtype
    if node.op == "Mean":
        return pointwise(node, operands, dtype, None)
    step = arithmetic_step(node.op, dtype)
    return pointwise(node, operands, dtype, lambda *elements: fold(step, list(elements)))


def fold(step: Step, elements: list[Term | None]) -> Term | None:
    result = elements[0]
    for element in elements[1:]:
        result = None if result is None or element is None else step(result, element)
    return result


@rule("Mod")
def mod(node: Node) -> Value:
    a, b = node.input(0), node.input(1)

    def step(x: Term, y: Term) -> Term:
        return x - y * truncating_div(x, y) if node.flag("fmod") else x % y

    result = pointwise(node, [a, b], a.dtype, step if a.dtype in INTEGERS else None)
    _require_divisor(node, b)
    return result


@rule("Floor", "Ceil", "Round")
def rounding(node: Node) -> Value:
    def step(x: Term) -> Term:
        return x if floats.has_non_finite(x) else apply("float", apply(node.op.lower(), x))

    return pointwise(node, [node.input(0)], node.input(0).dtype, step)


@rule("Log")
def log(node: Node) -> Value:
    """Terms have no logarithm. Relative-position buckets need only its range, so a symbol stands for it."""
    x, pool = node.input(0), node.scope.pool

    def step(element: Term) -> Term | None:
        if not pool.varies(element):
            return None
        unknown = pool.create("logarithm", Kind.LOST, node.name)
        unknown.varies, unknown.definition = True, (math.log, element)
        return apply("float", unknown.term)

    return pointwise(node, [x], x.dtype, step)


@rule("Relu")
def relu(node: Node) -> Value:
    x = node.input(0)
    return pointwise(node, [x], x.dtype, lambda element: apply("max", element, 0 if element.sort == "int" else 0.0))


@rule("Clip")
def clip(node: Node) -> Value:
    x = node.input(0)
    node.require_single(1, 2)

    def formula(index: Shape) -> Term | None:
        element = x.at(index) if node.opset >= 11 else None
        for op, limit in (("max", node.optional(1)), ("min", node.optional(2))):
            element = fold(_extreme(op), [element, limit.at([0] * limit.rank)]) if limit else element
        return element

    return Value(x.dims, x.dtype, formula)


def _masked(a: Term, b: Term) -> Term | None:
    """Keeping the low bits is a remainder, and clearing them rounds down, as in `(n + 7) & -8`."""
    value, mask = (b, a.value) if a.op == "const" else (a, fixed(b))
    if mask is None or (mask + 1 if mask >= 0 else -mask).bit_count() != 1:
        return None if mask is None or value.op != "const" else const(value.value & mask)
    return value % (mask + 1) if mask >= 0 else value - value % -mask


@rule("BitwiseAnd")
def bitwise_and(node: Node) -> Value:
    return pointwise(node, [node.input(0), node.input(1)], node.input(0).dtype, _masked)


@rule("PRelu", "BitwiseOr", "BitwiseXor", "BitShift", "StringConcat")
def untracked_binary(node: Node) -> Value:
    return pointwise(node, [node.input(0), node.input(1)], node.input(0).dtype, None)


def _equal(a: Term, b: Term) -> Term:
    return ite(a, b, not_(b)) if a.sort == "bool" else eq(a, b)


_PREDICATES: dict[str, Step] = {
    "Equal": _equal,
    "Less": Term.__lt__,
    "LessOrEqual": Term.__le__,
    "Greater": Term.__gt__,
    "GreaterOrEqual": Term.__ge__,
    "And": and_,
    "Or": or_,
    "Xor": lambda a, b: ite(a, not_(b), b),
}


@rule(*_PREDICATES)
def predicate(node: Node) -> Value:
    step = _PREDICATES[node.op]
    return pointwise(node, [node.input(0), node.input(1)], "bool", lambda a, b: step(*floats.for_comparing(a, b)))


@rule("Not")
def negation(node: Node) -> Value:
    return pointwise(node, [node.input(0)], "bool", not_)


@rule("Where")
def where(node: Node) -> Value:
    condition, a, b = node.input(0), node.input(1), node.input(2)
    shape = node.broadcast(condition.shape, a.shape, b.shape)

    def formula(index: Shape) -> Term | None:
        def element(x: Value) -> Term | None:
            return x.at(node.stretched_index(index, x.shape, shape))

        chosen = element(condition)
        return None if chosen is None else either(chosen, lambda: element(a), lambda: element(b))

    return Value(shape, a.dtype or b.dtype, formula)


@rule("Cast", "CastLike")
def cast(node: Node) -> Value:
    x = node.input(0)
    dtype = node.dtype_attribute("to") if node.op == "Cast" else node.input(1).dtype
    if dtype == x.dtype:
        return x
    if x.dtype == "string" and x.source is Source.DATA:
        node.defer("non_numbers")
    return _cast(node, x, dtype)


def _cast(node: Node, x: Value, dtype: str | None) -> Value:
    def formula(index: Shape) -> Term | None:
        element = x.at(index)
        return None if element is None else _converted(node, element, dtype)

    simpler = _cast(node, x.rearranges, dtype) if x.rearranges and dtype in INTEGERS else None
    return Value(x.dims, dtype, formula, source=x.source, rearranges=simpler)


def _converted(node: Node, element: Term, dtype: str | None) -> Term | None:
    if dtype == "bool":
        return element if element.sort == "bool" else ne(element, 0 if element.sort == "int" else 0.0)
    if element.sort == "bool":
        element = ite(element, 1, 0)
    if dtype not in INTEGERS:
        return floats.rounded(apply("float", element) if element.sort == "int" else element, dtype)
    if element.sort == "int":
        return wrapped(element, dtype)
    if floats.has_non_finite(element):
        return node.scope.pool.create(short_stem(node.proto.output[0]), Kind.NOT_FINITE, node.name).term
    integer = (
        element.args[0] if element.op == "float" and not node.scope.pool.varies(element) else apply("trunc", element)
    )
    # Out of range, the result depends on the processor.
    return None if integer.op == "const" and fixed(wrapped(integer, dtype)) != integer.value else integer


@rule("BitCast")
def bit_cast(node: Node) -> Value:
    return Value(node.input(0).dims, node.dtype_attribute("to"))
