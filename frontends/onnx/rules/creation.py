"""Operators that make a tensor from attributes, shapes or chance."""

import numpy as np
import onnx

from ....solver import Term, apply, const, eq, ite, ne
from ..node import Node
from ..registry import rule
from ..symbolic import constants, floats
from ..symbolic.arithmetic import ZERO, Shape, ceil_div, fixed, maximum, product, with_axis
from ..symbolic.signals import NeverRunsError
from ..symbolic.values import INTEGERS, Source, Value, listed_formula


@rule("Constant")
def constant(node: Node) -> Value:
    match list(node.attributes):
        case ["value"]:
            return constants.from_tensor(node.attribute("value", onnx.TensorProto), node.frame.model.folder)
        case ["sparse_value"]:
            return constants.from_sparse(node.attribute("sparse_value", onnx.SparseTensorProto))
        case [("value_int" | "value_ints" | "value_float" | "value_floats") as name]:
            return constants.from_array(np.array(node.attribute(name, object), "int64" if "int" in name else "float32"))
        case [("value_string" | "value_strings") as name]:
            return Value(np.shape(np.array(node.attribute(name, object))), "string")
    raise NeverRunsError("it needs exactly one value")


@rule("Shape")
def shape_of(node: Node) -> Value:
    dims = node.shape(0)[node.attribute("start", int, 0) : node.attribute("end", int, None)]
    shape = (const(len(dims)),)
    return Value(shape, "int64", listed_formula(list(dims), shape), source=Source.SHAPES)


@rule("Size")
def size_of(node: Node) -> Value:
    size = product(node.shape(0))
    return Value((), "int64", lambda _: size, source=Source.SHAPES)


def sizes_from(node: Node, position: int) -> list[Term]:
    sizes = node.integers(position)
    for size in sizes:
        node.require(size >= 0, "a size is negative")
    return [at_least(node, size, 0) for size in sizes]


def at_least(node: Node, size: Term, low: int) -> Term:
    """A size that is required to reach `low`. If that is only checked at run time, later rules can still rely on it."""
    return maximum(size, low) if node.depends_on_data(size) else size


@rule("ConstantOfShape")
def constant_of_shape(node: Node) -> Value:
    node.shape(0, 1)
    tensor = node.attribute("value", onnx.TensorProto, None)
    fill = constants.from_array(np.zeros(1, "float32")) if tensor is None else constants.from_tensor(tensor, None)
    node.expect(fill.fixed_size() == 1, "its value is not a single number")
    return Value(sizes_from(node, 0), fill.dtype, lambda _: fill.at([0] * fill.rank), source=Source.SHAPES)


@rule("Range")
def range_(node: Node) -> Value:
    node.require_single(0, 1, 2)
    dtype = node.input(0).dtype
    if dtype in INTEGERS:
        start, limit = node.integer(0), node.integer(1)
        delta = node.integer(2) if node.optional(2) else const(1)
        node.require(ne(delta, 0), "its step is 0")
        count = ite(delta > 0, ceil_div(limit - start, delta), ceil_div(start - limit, -delta))
        return Value([maximum(count, 0)], dtype, lambda index: start + index[0] * delta)
    start, limit, delta = (
        node.numbers(position)[0] if node.optional(position) else const(1.0) for position in range(3)
    )
    if start is None or limit is None or delta is None:
        if delta is None:
            node.defer("zero_steps")
        return Value([node.fresh_size()], dtype)
    node.require(ne(delta, 0.0), "its step is 0")
    span = limit if fixed(start) == 0 else limit - start
    count = maximum(apply("ceil", span if fixed(delta) == 1 else apply("truediv", span, delta)), 0)

    def formula(index: Shape) -> Term | None:
        # The kernel adds the step again and again, which is exact for whole numbers.
        whole = all(end.op == "const" and end.value % 1 == 0 for end in (start, delta))
        return floats.rounded(apply("float", int(start.value) + index[0] * int(delta.value)), dtype) if whole else None

    return Value([count], dtype, formula)


@rule("EyeLike")
def eye_like(node: Node) -> Value:
    dtype, offset = node.dtype_attribute("dtype", node.input(0).dtype), node.attribute("k", int, 0)

    def formula(index: Shape) -> Term | None:
        return ite(eq(index[1] - index[0], offset), 1, 0) if dtype in INTEGERS else None

    return Value(node.shape(0, 2), dtype, formula, source=Source.SHAPES)


@rule("OneHot")
def one_hot(node: Node) -> Value:
    shape = node.shape(0)
    node.require_single(1)
    node.require_shape(2, 2)
    (depth,) = node.numbers(1)
    if depth is None:
        depth = node.fresh_size(1, decided_by=node.input(1))
        node.defer("bad_depths")
    depth = node.simplify(depth if depth.sort == "int" else apply("trunc", depth))
    node.require(depth >= 1, "its depth is not positive")
    axis = node.axis(len(shape) + 1, -1)
    return Value(with_axis((*shape[:axis], ZERO, *shape[axis:]), axis, at_least(node, depth, 1)), node.input(2).dtype)


@rule("RandomNormal", "RandomUniform")
def random(node: Node) -> Value:
    return Value(node.attribute("shape", list), node.dtype_attribute("dtype", "float32"), source=Source.DATA)


@rule("RandomNormalLike", "RandomUniformLike", "Bernoulli")
def random_like(node: Node) -> Value:
    return Value(node.input(0).dims, node.dtype_attribute("dtype", node.input(0).dtype), source=Source.DATA)


@rule("Multinomial")
def multinomial(node: Node) -> Value:
    batch, classes = node.shape(0, 2)
    samples = node.attribute("sample_size", int, 1)
    node.require(batch >= 1)
    node.require(classes >= 1)
    node.expect(samples >= 1, "its sample size is not positive")
    dtype = node.dtype_attribute("dtype", "int32")
    return Value([batch, samples], dtype, bounds=lambda: (ZERO, classes - 1), source=Source.DATA)
