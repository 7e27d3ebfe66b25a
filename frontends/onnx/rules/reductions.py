"""Operators that combine or order the elements along axes."""

import itertools

from ....solver import Term, and_, const, eq, or_
from ..index_limits import everywhere
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, ZERO, Shape, fixed, is_empty, with_axis
from ..symbolic.extremes import extreme, summary
from ..symbolic.intervals import Intervals
from ..symbolic.quantifiers import Trend, instance, trend_of
from ..symbolic.values import INTEGERS, Source, Value
from .creation import at_least
from .elementwise import arithmetic_step, fold, wrapped

_STEPS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMax": "Max", "ReduceMin": "Min"}
_MAX_FOLDED = 64


def _reduced(node: Node, shape: Shape, axes: list[int]) -> list[Term]:
    keep = node.flag("keepdims", True)
    return [ONE if axis in axes else dim for axis, dim in enumerate(shape) if keep or axis not in axes]


@rule(*_STEPS, "ReduceMean", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")
def reduce(node: Node) -> Value:
    x, listed = node.input(0), node.constants(1, "axes")
    if not listed and node.flag("noop_with_empty_axes"):
        return Value(x.dims, x.dtype, x.at if node.op in _STEPS else None)
    axes = sorted(set(node.axes(listed or range(x.rank), x.rank)))

    def formula(index: Shape) -> Term | None:
        kept = iter(i for axis, i in enumerate(index) if axis not in axes or not node.flag("keepdims", True))
        source = [None if axis in axes else next(kept) for axis in range(x.rank)]
        size = Value([x.shape[axis] for axis in axes], None).fixed_size()
        if x.source is Source.DATA and size != 1:
            return _reduce_values(node, x, source)
        if size is None or size > _MAX_FOLDED:
            return _reduce_symbolically(node, x, source)
        if size == 0:
            return {"ReduceSum": ZERO, "ReduceProd": ONE}.get(node.op) if x.dtype in INTEGERS else None
        options = [range(dim.value) if i is None else [i] for i, dim in zip(source, x.shape, strict=True)]
        elements = [x.at(each) for each in itertools.product(*options)]
        return fold(arithmetic_step(_STEPS[node.op], x.dtype), elements) if x.dtype in INTEGERS or size <= 2 else None

    tracked = node.op in _STEPS and x.source is not Source.UNKNOWN
    return Value(_reduced(node, x.shape, axes), x.dtype, formula if tracked else None)


def _reduce_values(node: Node, x: Value, source: list[Term | None]) -> Term | None:
    """Of integers that a request gives, such as a mask or lengths."""
    scope, box = node.scope, {}
    if x.dtype not in INTEGERS or node.op == "ReduceProd":
        return None
    index = [ZERO if i is None else i for i in source]
    for axis, dim in enumerate(x.shape):
        if source[axis] is None and fixed(dim) != 1:
            index[axis] = scope.pool.new_position().term
            box[index[axis]] = ZERO, scope.simplify(dim - 1)
    element = x.at(index)
    if element is None or not scope.pool.is_readable(element, *(last for _, last in box.values())):
        return None
    if node.op == "ReduceSum":
        return wrapped(summary(scope, node.name, "sum", element, box), x.dtype)
    is_filled = all(node.known(last >= 0) for _, last in box.values())
    return extreme(scope, node.name, "max" if node.op == "ReduceMax" else "min", element, box) if is_filled else None


def _reduce_symbolically(node: Node, x: Value, source: list[Term | None]) -> Term | None:
    """The sum of equal integers, or the end of a monotone run of them."""
    pool = node.scope.pool
    if x.dtype not in INTEGERS or any(i is not None and pool.varies(i) for i in source):
        return None
    whole, box = everywhere(node.scope, x.shape)
    element = x.at(free if i is None else i for i, free in zip(source, whole, strict=True))
    if element is None or any(u.varies and u.term not in box for u in pool.mentioned(element)):
        return None
    for i, free, dim in zip(source, whole, x.shape, strict=True):
        if i is None and free in box:
            trend = trend_of(element, free, Intervals(node.scope, box))
            if node.op == "ReduceSum" and trend is Trend.FLAT:
                element = instance(element, free, ZERO) * dim
            elif (
                node.op in ("ReduceMax", "ReduceMin")
                and trend in (Trend.FLAT, Trend.UP, Trend.DOWN)
                and node.known(dim >= 1)
            ):
                element = instance(element, free, dim - 1 if (trend is Trend.UP) == (node.op == "ReduceMax") else ZERO)
            else:
                return None
    return element


@rule("ArgMax", "ArgMin")
def arg_extreme(node: Node) -> Value:
    shape = node.shape(0)
    axis = node.axis(len(shape))
    node.require(or_(shape[axis] >= 1, is_empty(with_axis(shape, axis))), "its axis is empty")
    return Value(_reduced(node, shape, [axis]), "int64", bounds=lambda: (ZERO, shape[axis] - 1))


@rule("CumSum", "CumProd")
def cumulative(node: Node) -> Value:
    x, pool = node.input(0), node.scope.pool
    node.expect(x.rank > 0, "its input is a scalar")
    node.require_single(1)
    given = node.integer(1)
    node.require(or_(is_empty(x.shape), and_(given >= -x.rank, given < x.rank)), "its axis is out of range")
    if node.op != "CumSum" or fixed(given) is None or x.dtype not in INTEGERS:
        return Value(x.shape, x.dtype)
    axis = given.value % x.rank
    size, skipped = x.shape[axis], int(node.flag("exclusive"))

    def formula(index: Shape) -> Term | None:
        i = index[axis]
        count = (size - i if node.flag("reverse") else i + 1) - skipped
        element = x.at(everywhere(node.scope, x.shape)[0])
        if element is not None and not pool.varies(element):
            return count * element
        if x.source is Source.SHAPES and count.op == "const" and count.value <= _MAX_FOLDED:
            first = i + skipped if node.flag("reverse") else ZERO
            elements = [x.at(with_axis(index, axis, first + k)) for k in range(count.value)]
            return fold(arithmetic_step("Add", x.dtype), [ZERO, *elements])
        position = pool.new_position().term
        step = x.at(with_axis(index, axis, size - 1 - position if node.flag("reverse") else position))
        if step is None or x.source is not Source.DATA or not pool.is_readable(step, count):
            return None
        return summary(node.scope, node.name, "sum", step, {position: (ZERO, count - 1)})

    return Value(x.shape, x.dtype, formula)


@rule("TopK")
def top_k(node: Node) -> list[Value]:
    x = node.input(0)
    axis = node.axis(x.rank, -1)
    if node.opset >= 10:
        node.require_shape(1, 1)
    count = node.integer(1) if node.opset >= 10 else const(node.attribute("k", int))
    node.require(and_(count >= 0, count <= x.shape[axis]), "k is larger than the axis")
    shape = with_axis(x.shape, axis, at_least(node, count, 0))
    sorts = (x.rearranges or x) if node.known(eq(count, x.shape[axis])) else None
    return [Value(shape, x.dtype, rearranges=sorts), Value(shape, "int64", bounds=lambda: (ZERO, x.shape[axis] - 1))]


@rule("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: Node) -> Value:
    x = node.input(0)
    node.axis(x.rank, -1 if node.opset >= 13 else 1)
    return Value(x.shape, x.dtype)


@rule("Det")
def determinant(node: Node) -> Value:
    shape = node.shape(0)
    node.expect(len(shape) >= 2, "its input is not a matrix")
    node.require(eq(shape[-1], shape[-2]), "its matrix is not square")
    return Value(shape[:-2], node.input(0).dtype)
