"""How small the numbers that a network computes can be, where they go on to decide a size.

A speech model gives each token a duration of at least one frame, so it has at least as many frames as tokens. These
bounds are whole numbers, and take the network's numbers to be finite.
"""

import functools
import math

from ...solver import Term, const
from .node import Node
from .symbolic.arithmetic import ZERO, fixed, maximum, minimum, product
from .symbolic.floats import FLOAT32_INTEGERS
from .symbolic.values import Source, Value

# Each element of the result is one of the first input's, or that rounded.
_KEEPING = frozenset({
    "Ceil", "Expand", "Flatten", "Floor", "Gather", "Identity", "Reshape", "Round", "Slice", "Squeeze", "Tile",
    "Transpose", "Unsqueeze",
})  # fmt: skip
_NOT_NEGATIVE = frozenset({"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus"})
_WIDE = frozenset({"float32", "float64", "int32", "int64"})


def least_element(node: Node, result: Value) -> Term | None:
    """A lower bound on the elements of a standard operator's first output."""
    if result.dims is None or result.dtype not in _WIDE or node.proto.domain not in ("", "ai.onnx"):
        return None
    if node.op in _NOT_NEGATIVE or (node.op == "Cast" and node.input(0).dtype == "bool"):
        return ZERO
    if node.op in _KEEPING or node.op == "Cast":
        return _least(node.optional(0))
    if node.op == "ReduceSum":
        return _least_sum(node, result)
    if node.op not in ("Add", "Mul", "Max", "Min", "Clip", "Concat", "Where"):
        return None
    operands = [node.optional(position) for position in range(int(node.op == "Where"), len(node.inputs))]
    if node.op not in ("Max", "Clip") and any(x and x.source is Source.DATA and x.least is None for x in operands):
        return None  # without reading a constant, on which the contract would then seem to rest
    bounds = list(map(_least, operands))
    if node.op == "Clip" and node.opset < 11:
        ends = [node.attribute(name, float, None) for name in ("min", "max")]
        bounds += [None if end is None else _whole(end) for end in ends]
    if node.op == "Clip":
        bounds = [_greatest(bounds[:2]), *bounds[2 : 3 if node.optional(2) or "max" in node.attributes else 2]]
    if node.op == "Max":
        return _greatest(bounds)
    known = [bound for bound in bounds if bound is not None]
    if len(known) < len(bounds):
        return None
    if node.op == "Mul" and not all(node.known(bound >= 0) for bound in known):
        return None
    if node.op in ("Add", "Mul"):
        return _as_rounded(node, known[0] + known[1] if node.op == "Add" else known[0] * known[1])
    return functools.reduce(minimum, known)


def _least(value: Value | None) -> Term | None:
    if value is None or value.dtype not in _WIDE:
        return None
    if value.source is not Source.SHAPES or value.fixed_size() != 1:
        return value.least
    [element] = value.elements()
    return _whole(element.value) if element is not None and element.op == "const" else None


def _whole(number: float) -> Term | None:
    return const(math.floor(min(number, FLOAT32_INTEGERS))) if number >= -FLOAT32_INTEGERS else None


def _greatest(bounds: list[Term | None]) -> Term | None:
    known = [bound for bound in bounds if bound is not None]
    return functools.reduce(maximum, known) if known else None


def _least_sum(node: Node, result: Value) -> Term | None:
    each, shape = _least(node.input(0)), node.input(0).dims
    if each is None or fixed(each) == 0:
        return each
    if shape is None or not node.known(each >= 0) or not node.known(product(result.shape) >= 1):
        return None
    return _as_rounded(node, each * node.simplify(product(shape) // product(result.shape)))


def _as_rounded(node: Node, bound: Term) -> Term | None:
    """Rounding keeps the order of numbers, and leaves whole ones alone as far as float32 has them all."""
    usable = not node.scope.pool.mentioned(bound) and node.known(bound >= -FLOAT32_INTEGERS)
    return node.scope.simplify(minimum(bound, FLOAT32_INTEGERS)) if usable else None
