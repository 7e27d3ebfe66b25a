"""Operators that give the same elements another shape or order."""

from ....solver import Term, and_, eq, ite, ne, not_, or_
from ..baked_sizes import suspect
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import (
    ONE,
    ZERO,
    Shape,
    fixed,
    flat_index,
    is_empty,
    maximum,
    product,
    same,
    total,
    unflatten_index,
)
from ..symbolic.signals import NeverRunsError
from ..symbolic.values import Item, Value
from .creation import sizes_from


@rule("Identity")
def identity(node: Node) -> Item:
    return node.item(0)


def reshaped(node: Node, x: Value, dims: list[Term] | Shape) -> Value:
    """The same elements in row-major order. Axes that keep their size at either end keep their coordinate."""

    def formula(index: Shape) -> Term | None:
        old = [(axis, dim) for axis, dim in enumerate(map(node.scope.simplify, x.shape)) if fixed(dim) != 1]
        new = [(i, dim) for i, dim in zip(index, map(node.simplify, dims), strict=True) if fixed(dim) != 1]
        source = [ZERO] * x.rank
        for end in (0, -1):
            while old and new and same(old[end][1], new[end][1]):
                source[old.pop(end)[0]] = new.pop(end)[0]
        position = flat_index(tuple(i for i, _ in new), tuple(dim for _, dim in new))
        for (axis, _), i in zip(old, unflatten_index(position, tuple(dim for _, dim in old)), strict=True):
            source[axis] = i
        return x.at(source)

    return Value(dims, x.dtype, formula, rearranges=x.rearranges or x, source=x.source)


@rule("Reshape")
def reshape(node: Node) -> Value:
    x = node.input(0)
    node.shape(1, 1)
    target, allow_zero = node.integers(1), node.flag("allowzero")
    if x.dims is None:
        return Value([size if node.known(size >= 1) else node.fresh_size() for size in target], x.dtype)
    if any(node.depends_on_data(size) and not node.known(size >= 0) for size in target):
        return reshaped(node, x, _sizes_from_data(node, x.shape, target))
    dims = []
    for axis, size in enumerate(target):
        node.require(size >= -1, "a size is below -1")
        if not allow_zero and axis >= x.rank:
            node.require(ne(size, 0), "it copies an axis that its input lacks")
        dims.append(node.simplify(ite(eq(size, 0), x.shape[axis], size)) if not allow_zero and axis < x.rank else size)
    if baked := suspect(node.scope, node.name, x.shape, dims):
        node.frame.model.baked.append(baked)
    open_axes = [axis for axis, dim in enumerate(dims) if not node.known(dim >= 0)]
    node.require(total(ite(dims[axis] < 0, 1, 0) for axis in open_axes) <= 1, "more than one size is -1")
    if all(fixed(dims[axis]) == -1 for axis in open_axes):
        _match_sizes(node, x.shape, dims, open_axes[0] if open_axes else None)
    else:
        count, given = product(x.shape), product(ite(dim < 0, 1, dim) for dim in dims)
        inferred = or_(*[dims[axis] < 0 for axis in open_axes])
        node.require(ite(inferred, and_(given > 0, eq(count % given, 0)), eq(count, given)))
        dims = [ite(dim < 0, count // given, dim) for dim in dims]
    return reshaped(node, x, dims)


def _match_sizes(node: Node, shape: Shape, dims: list[Term], inferred: int | None) -> None:
    """Requires as many elements after as before, and fills in the size given as -1."""
    before = [node.simplify(dim) for dim in shape]
    after = [node.simplify(dim) for axis, dim in enumerate(dims) if axis != inferred]
    for dim in list(after):
        if dim.op != "const" and dim in before and node.known(dim >= 1):
            before.remove(dim)
            after.remove(dim)
    count, given = product(before), node.simplify(product(after))
    reason = "the number of elements never matches"
    if inferred is None:
        node.require(eq(count, given), reason)
    elif node.known(given >= 1) or not node.flag("allowzero"):
        node.require(and_(given >= 1, eq(count % given, 0)), reason)
        dims[inferred] = count // given
    else:
        # Where a size is 0 on both sides, onnxruntime infers from the sizes that are not.
        count, given = (product(ite(eq(dim, 0), 1, dim) for dim in side) for side in (before, after))
        emptied = and_(is_empty(before), not_(is_empty(after)))
        node.require(or_(is_empty(before), not_(is_empty(after))), reason)
        node.require(or_(emptied, eq(count % given, 0)), reason)
        dims[inferred] = ite(emptied, 0, count // given)


def _sizes_from_data(node: Node, shape: Shape, target: list[Term]) -> list[Term]:
    count = node.simplify(product(shape))
    low, high = (1, count) if node.known(count >= 1) else (0, None)
    copies = [] if node.flag("allowzero") else shape
    given = [ite(eq(size, 0), copies[axis], size) if axis < len(copies) else size for axis, size in enumerate(target)]
    rest = count // maximum(product(ite(size < 0, 1, size) for size in given), 1)
    for axis, size in enumerate(target):
        node.require(size >= -1, "a size is below -1")
        node.require(
            node.flag("allowzero") or axis < len(shape) or ne(size, 0), "it copies an axis that its input lacks"
        )
    node.require(total(ite(size < 0, 1, 0) for size in target) <= 1, "more than one size is -1")
    # With no elements, what -1 stands for is the kernel's own affair.
    exact = [ite(size < 0, rest, size) if low else None for size in given]
    node.require(not low or eq(product(size for size in exact if size is not None), count))
    dims = [
        size if node.known(size >= 1) else node.fresh_size(low, high, decided_by=total(target), equals=formula)
        for size, formula in zip(target, exact, strict=True)
    ]
    if not low or not node.scope.pool.is_readable(*target):
        node.require(eq(product(dims), count))
    node.require(or_(eq(count, 0), eq(count % product(size for size in target if node.known(size >= 1)), 0)))
    return dims


@rule("Flatten")
def flatten(node: Node) -> Value:
    x, axis = node.input(0), node.attribute("axis", int, 1)
    node.expect(-x.rank <= axis <= x.rank, f"its axis is out of range for rank {x.rank}")
    return reshaped(node, x, [product(x.shape[:axis]), product(x.shape[axis:])])


@rule("Squeeze")
def squeeze(node: Node) -> Value:
    x, listed = node.input(0), node.constants(1, "axes")
    axes = node.axes(listed, x.rank) if listed else [i for i, dim in enumerate(x.shape) if node.decide(eq(dim, 1))]
    for axis in axes if listed else ():
        node.require(eq(x.shape[axis], 1), "it removes an axis whose size is not 1")
    kept = [axis for axis in range(x.rank) if axis not in axes]

    def formula(index: Shape) -> Term | None:
        return x.at(index[kept.index(axis)] if axis in kept else 0 for axis in range(x.rank))

    return Value([x.shape[axis] for axis in kept], x.dtype, formula, rearranges=x.rearranges, source=x.source)


@rule("Unsqueeze")
def unsqueeze(node: Node) -> Value:
    listed = node.constants(1, "axes")
    if listed is None:
        raise NeverRunsError("it has no axes")
    if node.optional(1):
        node.shape(1, 0, 1)
    return unsqueezed(node, node.input(0), listed)


def unsqueezed(node: Node, x: Value, listed: list[int]) -> Value:
    rank = x.rank + len(listed)
    axes = node.axes(listed, rank)
    node.expect(len(set(axes)) == len(axes), "it names an axis twice")
    kept = [axis for axis in range(rank) if axis not in axes]
    dims = [x.shape[kept.index(axis)] if axis in kept else ONE for axis in range(rank)]
    return Value(
        dims, x.dtype, lambda index: x.at(index[axis] for axis in kept), rearranges=x.rearranges, source=x.source
    )


@rule("Transpose")
def transpose(node: Node) -> Value:
    x = node.input(0)
    order = node.attribute("perm", list, list(reversed(range(x.rank))))
    node.expect(sorted(order) == list(range(x.rank)), f"its permutation does not fit rank {x.rank}")

    def formula(index: Shape) -> Term | None:
        return x.at(index[order.index(axis)] for axis in range(x.rank))

    return Value([x.shape[axis] for axis in order], x.dtype, formula, rearranges=x.rearranges)


@rule("Expand")
def expand(node: Node) -> Value:
    x = node.input(0)
    shape = node.broadcast(x.shape, tuple(sizes_from(node, 1)))

    def formula(index: Shape) -> Term | None:
        return x.at(node.stretched_index(index, x.shape, shape))

    return Value(shape, x.dtype, formula, rearranges=x.rearranges, source=x.source)


@rule("Tile")
def tile(node: Node) -> Value:
    x = node.input(0)
    node.require_shape(1, x.rank)
    repeats = sizes_from(node, 1)

    def formula(index: Shape) -> Term | None:
        return x.at(i if fixed(n) == 1 else i % dim for i, dim, n in zip(index, x.shape, repeats, strict=True))

    dims = [dim * count for dim, count in zip(x.shape, repeats, strict=True)]
    return Value(dims, x.dtype, formula, rearranges=x.rearranges or x, source=x.source)


@rule("DepthToSpace", "SpaceToDepth")
def move_blocks(node: Node) -> Value:
    batch, channels, height, width = node.shape(0, 4)
    block = node.attribute("blocksize", int)
    node.expect(block >= 1, "its block size is not positive")
    if node.op == "DepthToSpace":
        node.require(eq(channels % block**2, 0), "its channels do not divide into blocks")
        return Value([batch, channels // block**2, height * block, width * block], node.input(0).dtype)
    node.require(and_(eq(height % block, 0), eq(width % block, 0)), "its image does not divide into blocks")
    return Value([batch, channels * block**2, height // block, width // block], node.input(0).dtype)
