"""Operators that cut tensors apart, join them or pad them."""

from collections.abc import Callable

from ....solver import FALSE, Term, and_, apply, const, eq, ite, ne, not_, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import (
    ONE,
    ZERO,
    Shape,
    ceil_div,
    clamp,
    fixed,
    is_empty,
    maximum,
    shapes_equal,
    total,
    with_axis,
)
from ..symbolic.signals import NotUnderstoodError
from ..symbolic.values import Value, either
from .creation import at_least, sizes_from

_ENDLESS = 2**62  # no axis is this long
_INT32_MAX = 2**31 - 1


def _listed(node: Node, position: int, attribute: str) -> list[Term]:
    """A vector that opsets before 10 or 11 give as an attribute."""
    if attribute in node.attributes:
        return list(map(const, node.attribute(attribute, list)))
    node.shape(position, 1)
    return node.integers(position)


@rule("Slice")
def slice_(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank > 0, "it slices a scalar")
    starts, ends = _listed(node, 1, "starts"), _listed(node, 2, "ends")
    axes = node.axes(node.constants(3, "axes") or range(len(starts)), x.rank)
    steps = (node.integers(4) if node.optional(4) else None) or [ONE] * len(starts)
    node.expect(
        len(starts) == len(ends) == len(axes) == len(steps), "its starts, ends, axes and steps differ in length"
    )
    node.expect(len(set(axes)) == len(axes), "it names an axis twice")
    dims, walks = list(x.shape), {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        node.require(ne(step, 0), "a step is 0")
        forwards = node.simplify(step > 0)
        (first, count), (last, back) = (_walk(dims[axis], start, end, step, way) for way in (True, False))
        walks[axis] = (node.simplify(ite(forwards, first, last)), step)
        count = node.simplify(ite(forwards, count, back))
        from_data = any(map(node.depends_on_data, (start, end, step))) and not node.known(and_(start >= 0, end >= 0))
        dims[axis] = _from_data(node, count, dims[axis]) if from_data else count

    def formula(index: Shape) -> Term | None:
        return x.at(walks[axis][0] + i * walks[axis][1] if axis in walks else i for axis, i in enumerate(index))

    return Value(dims, x.dtype, formula)


def _from_data(node: Node, count: Term, size: Term) -> Term:
    """One symbol with plain bounds says more than a formula of clamped run-time values."""
    return node.fresh_size(0, size, decided_by=count, equals=count) if node.depends_on_data(count) else count


def _walk(size: Term, start: Term, end: Term, step: Term, forwards: bool) -> tuple[Term, Term]:
    """The first position and the number of positions."""

    def position(given: Term, low: Term, high: Term) -> Term:
        if abs(fixed(given) or 0) >= _ENDLESS:
            return maximum(high, low) if given.value > 0 else low
        return ite(given < 0, maximum(given + size, low), clamp(given, low, high))

    to_the_end = fixed(end) in (_INT32_MAX, 2**63 - 1)
    if forwards:
        first, stop = position(start, ZERO, size), size if to_the_end else position(end, ZERO, size)
        return first, maximum(ceil_div(stop - first, step), 0)
    first, stop = position(start, ZERO, size - 1), const(-1) if to_the_end else position(end, const(-1), size - 1)
    return first, ite(eq(size, 0), 0, maximum(ceil_div(first - stop, -step), 0))


def piece(x: Value, axis: int, start: Term, size: Term) -> Value:
    def formula(index: Shape) -> Term | None:
        return x.at(with_axis(index, axis, index[axis] + start))

    return Value(with_axis(x.shape, axis, size), x.dtype, formula, source=x.source)


def pieces(node: Node, x: Value, axis: int, sizes: list[Term]) -> list[Value]:
    result, start = [], ZERO
    for size in sizes:
        result.append(piece(x, axis, start, size))
        start = node.simplify(start + size)
    node.require(eq(start, x.shape[axis]), "its pieces never add up to the axis")
    return result


@rule("Split")
def split(node: Node) -> list[Value]:
    x, count = node.input(0), len(node.proto.output)
    axis = node.axis(x.rank)
    size = x.shape[axis]
    sizes = sizes_from(node, 1) if node.optional(1) else list(map(const, node.attribute("split", list, [])))
    if not sizes and "num_outputs" in node.attributes:
        node.expect(node.attribute("num_outputs", int) == count, "num_outputs is not its number of outputs")
        chunk = ceil_div(size, count)
        sizes = [chunk] * (count - 1) + [size - chunk * (count - 1)]
        node.require(sizes[-1] >= 0, "the axis is too short for its outputs")
    elif not sizes:
        node.require(eq(size % count, 0), "the axis does not divide evenly")
        sizes = [size // count] * count
    node.expect(len(sizes) == count, "it needs one size for each output")
    return pieces(node, x, axis, sizes)


@rule("Concat")
def concat(node: Node) -> Value:
    parts = node.tensors()
    return joined(node, parts, node.axis(parts[0].rank, None))


def joined(node: Node, parts: list[Value], axis: int) -> Value:
    """onnxruntime skips an empty tensor, whatever its other sizes, and follows the first one that is not."""
    empty = [node.simplify(is_empty(part.shape)) for part in parts]
    if any(part.rank != parts[0].rank for part in parts):
        node.expect(any(fixed(each) is not False for each in empty), "its inputs differ in rank")
        raise NotUnderstoodError("its inputs differ in rank, which onnxruntime lets pass for some empty ones")
    others = [with_axis(part.shape, axis) for part in parts]
    solid = next((shape for shape, skipped in zip(others, empty, strict=True) if fixed(skipped) is False), None)
    reference = solid or others[0]
    for number, shape in enumerate(others):
        rivals = zip(others[:number], empty, strict=False) if solid is None else [(solid, FALSE)]
        for rival, skipped in rivals:
            node.require(or_(empty[number], skipped, shapes_equal(shape, rival)), "its inputs differ on another axis")
    for shape, skipped in zip(reversed(others), reversed(empty), strict=True) if solid is None else ():
        reference = tuple(a if a is b else ite(skipped, a, b) for a, b in zip(reference, shape, strict=True))
    sizes = [part.shape[axis] for part in parts]

    def formula(index: Shape) -> Term | None:
        position, start, cases = index[axis], ZERO, []
        for part, size in zip(parts, sizes, strict=True):
            end = node.simplify(start + size)
            cases.append((position < end, _element(part, with_axis(index, axis, position - start))))
            if fixed(cases[-1][0]):
                break
            start = end
        result = cases.pop()[1]()
        for inside, element in reversed(cases):
            result = either(inside, element, lambda later=result: later)
        return result

    # A skipped tensor that is long on the axis shifts the others, and leaves part of the output unwritten.
    plain = all(node.known(or_(not_(skipped), eq(size, 0))) for skipped, size in zip(empty, sizes, strict=True))
    aligned = plain or all(node.known(shapes_equal(shape, others[0])) for shape in others)
    return Value((*reference[:axis], total(sizes), *reference[axis:]), parts[0].dtype, formula if aligned else None)


def _element(x: Value, index: Shape) -> Callable[[], Term | None]:
    return lambda: x.at(index)


@rule("Pad")
def pad(node: Node) -> Value:
    x, mode = node.input(0), node.attribute("mode", str, "constant")
    node.expect(x.rank > 0, "it pads a scalar")
    amounts = list(map(const, node.attribute("pads", list))) if "pads" in node.attributes else node.integers(1)
    axes = node.axes(node.constants(3, "axes") or range(x.rank), x.rank)
    node.expect(len(amounts) == 2 * len(axes), "it needs two amounts for each axis")
    fill = node.optional(2)
    for dim in fill.shape if fill else ():
        node.require(eq(dim, 1), "its fill is not a single number")
    margins = [(ZERO, ZERO)] * x.rank
    for number, axis in enumerate(axes):
        margins[axis] = (amounts[number], amounts[number + len(axes)])
    dims = [node.simplify(dim + before + after) for dim, (before, after) in zip(x.shape, margins, strict=True)]
    for dim in dims:
        node.require(dim >= 0, "it cuts off more than there is")
    if mode != "constant":
        _require_something_to_copy(node, mode, x.shape, dims, margins)

    def formula(index: Shape) -> Term | None:
        source = tuple(i - before for i, (before, _) in zip(index, margins, strict=True))
        if mode == "edge":
            return x.at(clamp(i, 0, dim - 1) for i, dim in zip(source, x.shape, strict=True))
        element = x.at(source)
        if mode != "constant" or element is None or node.opset < 11:
            return None
        outside = fill.at([0] * fill.rank) if fill else const({"int": 0, "float": 0.0, "bool": False}[element.sort])
        for i, dim, (before, after) in zip(source, x.shape, margins, strict=True):
            for beyond in (i < 0 if fixed(before) != 0 else FALSE, i >= dim if fixed(after) != 0 else FALSE):
                element = either(beyond, lambda: outside, lambda inner=element: inner)
        return element

    return Value([at_least(node, dim, 0) for dim in dims], x.dtype, formula)


def _require_something_to_copy(
    node: Node, mode: str, shape: Shape, dims: list[Term], margins: list[tuple[Term, Term]]
) -> None:
    nothing_in = is_empty(shape)
    node.require(or_(mode != "wrap", not_(nothing_in)), "it wraps an empty tensor")
    for size, dim, (before, after) in zip(shape, dims, margins, strict=True):
        node.require(or_(size > 0, eq(dim, 0)), "it extends an empty axis")
        kept = size + apply("min", before, 0) + apply("min", after, 0)
        node.require(or_(nothing_in, kept >= 1), "it keeps nothing to copy")
        for amount in (before, after) if mode == "reflect" else ():
            node.require(or_(nothing_in, amount < kept), "it reflects more than there is")


@rule("Trilu")
def trilu(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank >= 2, "its input is not a matrix")
    node.require_single(1)

    def formula(index: Shape) -> Term | None:
        element, offset = x.at(index), node.input(1).at([0] * node.input(1).rank) if node.optional(1) else ZERO
        if element is None or offset is None:
            return None
        kept = apply("ge" if node.flag("upper", True) else "le", index[-1] - index[-2], offset)
        return ite(kept, element, {"int": 0, "float": 0.0, "bool": False}[element.sort])

    return Value(x.shape, x.dtype, formula)


@rule("ReverseSequence")
def reverse_sequence(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank >= 2, "its input needs a time axis and a batch axis")
    node.require_shape(1, x.shape[node.axis(2, 1, "batch_axis")])
    steps = x.shape[node.axis(2, 0, "time_axis")]
    require_each(node, node.input(1), lambda length: and_(length >= 0, length <= steps))
    return Value(x.shape, x.dtype)
