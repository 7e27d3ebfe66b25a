"""Operators whose output sizes depend on the values of their inputs."""

from ....solver import Term, and_, eq, ite, ne, or_
from ..index_limits import everywhere
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, ZERO, Shape, fixed, maximum, minimum, product, total, unflatten_index, with_axis
from ..symbolic.extremes import summary
from ..symbolic.unknowns import Kind
from ..symbolic.values import Source, Value, choose, source_of

_MAX_COUNTED = 64


def _is_set(element: Term) -> Term:
    return element if element.sort == "bool" else ne(element, 0 if element.sort == "int" else 0.0)


def _count(node: Node, x: Value, limit: Term) -> tuple[Term, bool]:
    """How many of the first `limit` elements are set, and whether that is plainly all of them."""
    if x.source is Source.SHAPES:
        element = x.at(everywhere(node.scope, x.shape)[0])
        if element is not None and not node.scope.pool.varies(element):
            return ite(_is_set(element), limit, 0), bool(node.known(_is_set(element)))
        size = x.fixed_size()
        elements = x.elements() if size is not None and size <= _MAX_COUNTED else [None]
        flags = [and_(limit > number, _is_set(e)) for number, e in enumerate(elements) if e is not None]
        if len(flags) == len(elements):
            return total(ite(flag, 1, 0) for flag in flags), False
    return node.fresh_size(0, limit, decided_by=x, equals=_counted(node, x, limit)), False


def _counted(node: Node, x: Value, limit: Term) -> Term | None:
    """The count, where a request's values give it, as they do for a mask."""
    index, box = everywhere(node.scope, x.shape)
    element = x.at(index) if x.source is Source.DATA and node.known(eq(limit, product(x.shape))) else None
    if element is None or not box or not node.scope.pool.is_readable(element):
        return None
    return summary(node.scope, node.name, "sum", ite(_is_set(element), 1, 0), box)


def _coordinate(node: Node, axis: Term, shape: Shape, index: Shape) -> Term | None:
    """One that only running the model gives. That it is in range shows that gathering by it is safe."""
    if fixed(axis) not in range(len(shape)) or max(map(source_of, node.inputs)) is not Source.DATA:
        return None
    coordinate = node.scope.pool.create("coordinate", Kind.DATA, node.name, ZERO, shape[axis.value] - 1)
    coordinate.varies = any(map(node.scope.pool.varies, index))
    return coordinate.term


@rule("NonZero")
def non_zero(node: Node) -> Value:
    x = node.input(0)
    count, everything = _count(node, x, product(x.shape))

    def formula(index: Shape) -> Term | None:
        if everything:  # older exporters write arange this way
            return choose(index[0], list(unflatten_index(index[1], x.shape)))
        size = x.fixed_size()
        if x.source is not Source.SHAPES:
            return _coordinate(node, index[0], x.shape, index)
        if size is None or size > _MAX_COUNTED:
            return None
        flags = [None if element is None else node.known(_is_set(element)) for element in x.elements()]
        place = (
            None if None in flags else choose(index[1], [ZERO + number for number, flag in enumerate(flags) if flag])
        )
        return None if place is None else choose(index[0], list(unflatten_index(place, x.shape)))

    return Value([max(x.rank, 1), count], "int64", formula, bounds=lambda: (ZERO, None))


@rule("Compress")
def compress(node: Node) -> Value:
    x, condition = node.input(0), node.input(1)
    shape = x.shape if "axis" in node.attributes else (product(x.shape),)
    axis = node.axis(len(shape))
    count, _ = _count(node, condition, node.simplify(minimum(product(condition.shape), shape[axis])))
    return Value(with_axis(shape, axis, count), x.dtype)


@rule("Unique")
def unique(node: Node) -> list[Value]:
    x = node.input(0)
    shape = x.shape if "axis" in node.attributes else (product(x.shape),)
    axis = node.axis(len(shape))
    size = shape[axis]
    node.require(or_(eq(size, 0), product(shape[axis + 1 :]) >= 1), "it compares empty slices")
    count = node.fresh_size(minimum(size, 1), size)
    return [
        Value(with_axis(shape, axis, count), x.dtype),
        Value([count], "int64", bounds=lambda: (ZERO, size - 1)),
        Value([size], "int64", bounds=lambda: (ZERO, count - 1)),
        Value([count], "int64", bounds=lambda: (ONE, size)),
    ]


@rule("NonMaxSuppression")
def non_max_suppression(node: Node) -> Value:
    (batch, boxes, corners), (images, classes, scored) = node.shape(0, 3), node.shape(1, 3)
    node.require(and_(eq(batch, images), eq(boxes, scored), eq(corners, 4)), "its boxes do not match its scores")
    limit = node.input(2).at([0] * node.input(2).rank) if node.optional(2) else ZERO
    each = boxes if limit is None or (fixed(limit) or 0) >= 2**31 - 1 else minimum(boxes, maximum(limit, 0))
    most = batch * classes * (boxes if node.depends_on_data(each) else each)

    def formula(index: Shape) -> Term | None:
        return _coordinate(node, index[1], (batch, classes, boxes), index)

    return Value([node.fresh_size(0, most), 3], "int64", formula, bounds=lambda: (ZERO, None))
