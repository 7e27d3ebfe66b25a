"""The Gather and Scatter families. An index past the end of its table is where position limits come from."""

from collections.abc import Callable

from ....solver import Term, and_, eq, ite, ne, or_
from ..index_limits import require_each, require_in_range
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ZERO, Shape, fixed, is_empty, product, shapes_equal, with_axis
from ..symbolic.elements import KINDS
from ..symbolic.values import Formula, Source, Value, either, source_of
from ..symbolic.values import indices as all_indices

_MAX_UPDATES = 8


def _from_start(node: Node, index: Term, size: Term) -> Term:
    if not node.scope.pool.varies(index) and node.known(index >= 0):
        return index
    return ite(index < 0, index + size, index)


@rule("Gather")
def gather(node: Node) -> Value:
    table, indices = node.input(0), node.input(1)
    axis = node.axis(table.rank)
    size, end = table.shape[axis], axis + indices.rank
    require_in_range(node, indices, size)

    def formula(index: Shape) -> Term | None:
        chosen = indices.at(index[axis:end])
        return None if chosen is None else table.at((*index[:axis], _from_start(node, chosen, size), *index[end:]))

    return Value(with_axis(table.shape, axis, *indices.shape), table.dtype, formula)


def _along_axis(node: Node, table: Value, indices: Value) -> int:
    node.expect(table.rank == indices.rank >= 1, "its data and indices differ in rank")
    axis = node.axis(table.rank)
    for wanted, size in zip(with_axis(indices.shape, axis), with_axis(table.shape, axis), strict=True):
        node.require(wanted <= size, "its indices are larger than its data")
    require_in_range(node, indices, table.shape[axis])
    return axis


@rule("GatherElements")
def gather_elements(node: Node) -> Value:
    table, indices = node.input(0), node.input(1)
    axis = _along_axis(node, table, indices)

    def formula(index: Shape) -> Term | None:
        chosen = indices.at(index)
        return (
            None if chosen is None else table.at(with_axis(index, axis, _from_start(node, chosen, table.shape[axis])))
        )

    return Value(indices.shape, table.dtype, formula)


def _coordinate(indices: Value, number: int) -> Value:
    return Value(indices.shape[:-1], indices.dtype, lambda index: indices.at((*index, number)), source=indices.source)


@rule("GatherND")
def gather_nd(node: Node) -> Value:
    table, indices, batch = node.input(0), node.input(1), node.attribute("batch_dims", int, 0)
    node.expect(0 <= batch < min(table.rank, indices.rank), "it has too few axes for its batch axes")
    node.require(indices.shape[-1] <= table.rank - batch, "its indices have too many coordinates")
    depth, outer = node.constant(indices.shape[-1]), indices.rank - 1
    shape = (*indices.shape[:-1], *table.shape[batch + depth :])
    # onnxruntime deals the indices out evenly to the batch entries, whatever the indices' own batch axes are.
    batches, slices = product(table.shape[:batch]), product(indices.shape[:-1])
    aligned = node.known(shapes_equal(table.shape[:batch], indices.shape[:batch]))
    if not aligned:
        node.require(or_(is_empty(shape), eq(slices % batches, 0)), "its batch axes differ")
    sizes = table.shape[batch : batch + depth]
    for number, size in enumerate(sizes):
        require_in_range(node, _coordinate(indices, number), size, is_empty(shape))

    def formula(index: Shape) -> Term | None:
        chosen = [(indices.at((*index[:outer], number)), size) for number, size in enumerate(sizes)]
        inner = [_from_start(node, i, size) for i, size in chosen if i is not None]
        return table.at((*index[:batch], *inner, *index[outer:])) if len(inner) == depth else None

    return Value(shape, table.dtype, formula if aligned else None)


def _scattered(node: Node, target: Callable[[Shape], list[Term | None]]) -> Value:
    """`target` gives the place of each update. With a few, as when a shape is edited, every element is followed."""
    data, updates, reduction = node.input(0), node.input(2), node.attribute("reduction", str, "none")

    def formula(index: Shape) -> Term | None:
        element = data.at(index)
        for source in all_indices(updates.shape):
            place, new = target(source), updates.at(source)
            hits = [
                eq(i, _from_start(node, p, n))
                for i, p, n in zip(index, place, data.shape, strict=True)
                if p is not None
            ]
            if len(hits) < len(place):
                return None
            element = either(and_(*hits), lambda new=new: new, lambda old=element: old)
        return element

    if reduction == "none" and (updates.fixed_size() or _MAX_UPDATES + 1) <= _MAX_UPDATES:
        return Value(data.shape, data.dtype, formula)
    return Value(
        data.shape, data.dtype, _overwritten(node, data, updates) if reduction in ("none", "min", "max") else None
    )


def _overwritten(node: Node, data: Value, updates: Value) -> Formula:
    """Each element is the old one or one of the updates. That is enough to bound a table of indices."""
    pool, places = node.scope.pool, source_of(node.input(1))

    def anywhere(size: Term, varies: bool) -> Term:
        unknown = pool.create("scattered", KINDS[places], node.name, ZERO, size - 1)
        unknown.varies = varies
        return ZERO if fixed(size) == 1 else unknown.term

    def formula(index: Shape) -> Term | None:
        if not any(map(pool.varies, index)) or max(source_of(data), source_of(updates)) is not Source.SHAPES:
            return None
        old, new = data.at(index), updates.at(anywhere(size, True) for size in updates.shape)
        return None if old is None or new is None else ite(ne(anywhere(ZERO + 2, True), 0), old, new)

    return formula


@rule("ScatterElements", "Scatter")
def scatter_elements(node: Node) -> Value:
    indices = node.input(1)
    node.require_shape(2, *indices.shape)
    axis = _along_axis(node, node.input(0), indices)
    return _scattered(node, lambda source: [*source[:axis], indices.at(source), *source[axis + 1 :]])


@rule("ScatterND")
def scatter_nd(node: Node) -> Value:
    data, indices, updates = node.input(0), node.input(1), node.input(2)
    node.expect(data.rank >= 1 and indices.rank >= 1, "its data and indices need at least one axis")
    depth = data.rank + indices.rank - 1 - updates.rank
    node.expect(0 <= depth <= data.rank, "its updates have the wrong rank")
    node.require(eq(indices.shape[-1], depth), "its updates have the wrong rank")
    node.require_shape(2, *indices.shape[:-1], *data.shape[depth:])
    for number, size in enumerate(data.shape[:depth]):
        require_in_range(node, _coordinate(indices, number), size)
    outer = indices.rank - 1
    return _scattered(node, lambda source: [*[indices.at((*source[:outer], n)) for n in range(depth)], *source[outer:]])


@rule("TensorScatter")
def tensor_scatter(node: Node) -> Value:
    cache, update = node.input(0), node.input(1)
    axis = node.axis(cache.rank, -2)
    node.expect(axis > 0 and update.rank == cache.rank, "its axis or ranks do not fit")
    room, steps = cache.shape[axis], update.shape[axis]
    node.require_shape(1, *with_axis(cache.shape, axis, steps))
    node.require(steps <= room, "its update is longer than its cache")
    node.require_shape(2, cache.shape[0])
    if starts := node.optional(2):
        circular = node.attribute("mode", str, "linear") == "circular"
        require_each(node, starts, lambda start: and_(start >= 0, or_(circular, start + steps <= room)))
    return Value(cache.shape, cache.dtype)
