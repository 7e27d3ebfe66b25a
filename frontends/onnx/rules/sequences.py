"""Sequences and optionals."""

from ....solver import FALSE, TRUE, Term, and_, eq, ite, or_
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, Shape, ceil_div, fixed, same, shapes_equal, with_axis
from ..symbolic.branch_values import merge_tensors
from ..symbolic.signals import NeverRunsError, NotUnderstoodError, UnknownInputError
from ..symbolic.values import Item, Maybe, Source, TensorList, Value, source_of
from .creation import sizes_from
from .reshaping import unsqueezed
from .slicing import joined, piece, pieces

_MAX_LISTED = 256


@rule("SequenceEmpty")
def sequence_empty(node: Node) -> TensorList:
    return TensorList.of(node.dtype_attribute("dtype", "float32"), [])


@rule("SequenceConstruct")
def sequence_construct(node: Node) -> TensorList:
    return TensorList.of(node.input(0).dtype, node.tensors())


@rule("SequenceLength")
def sequence_length(node: Node) -> Value:
    length = node.sequence(0).length
    return Value((), "int64", lambda _: length, source=Source.SHAPES)


def _position(node: Node, input_: int, length: Term, last: Term) -> Term:
    """Counted from the start. Without the input, it is the last one allowed."""
    given = node.integer(input_) if node.optional(input_) else last
    node.require(and_(given >= -length, given <= last, last >= 0), "its position is outside the sequence")
    return node.simplify(ite(given < 0, given + length, given))


def _forgetting_elements(value: Value) -> Value:
    return Value(value.dims, value.dtype, source=source_of(value))


def _alike(node: Node, values: tuple[Value, ...]) -> Value:
    """One description of tensors that must be alike, if a sequence of unknown length is to hold them."""
    if not all(node.known(shapes_equal(values[0].shape, value.shape)) for value in values):
        raise NotUnderstoodError("a sequence of varying length holds tensors of different shapes")
    return Value(values[0].dims, values[0].dtype, source=max(map(source_of, values)))


@rule("SequenceAt")
def sequence_at(node: Node) -> Value:
    sequence = node.sequence(0)
    position, source = _position(node, 1, sequence.length, sequence.length - 1), source_of(node.input(1))
    if not sequence.listed:
        each, last = map(_forgetting_elements, sequence.items)
        return merge_tensors(node.simplify(position < sequence.length - 1), each, last, source)
    if (number := fixed(position)) is not None:
        return sequence.items[number]
    result = sequence.items[-1]
    if len({len(item.shape) for item in sequence.items}) > 1:
        return sequence.items[node.constant(position)]
    for number, item in enumerate(sequence.items[:-1]):
        result = merge_tensors(eq(position, number), item, result, source)
    return result if len(sequence.items) <= 16 else _forgetting_elements(result)


@rule("SequenceInsert")
def sequence_insert(node: Node) -> TensorList:
    sequence, tensor = node.sequence(0), node.input(1)
    node.expect(
        None in (sequence.dtype, tensor.dtype) or sequence.dtype == tensor.dtype, "its tensor has another dtype"
    )
    position = _position(node, 2, sequence.length, sequence.length)
    if sequence.listed and (number := fixed(position)) is not None:
        return TensorList.of(sequence.dtype, (*sequence.items[:number], tensor, *sequence.items[number:]))
    each = _alike(node, (*sequence.items, tensor))
    return TensorList(sequence.dtype, sequence.length + 1, (each, each), listed=False)


@rule("SequenceErase")
def sequence_erase(node: Node) -> TensorList:
    sequence = node.sequence(0)
    position = _position(node, 1, sequence.length, sequence.length - 1)
    if sequence.listed and (number := fixed(position)) is not None:
        return TensorList.of(sequence.dtype, sequence.items[:number] + sequence.items[number + 1 :])
    each = _alike(node, sequence.items)
    return TensorList(sequence.dtype, sequence.length - 1, (each, each), listed=False)


@rule("SplitToSequence")
def split_to_sequence(node: Node) -> TensorList:
    x, split = node.input(0), node.optional(1)
    axis = node.axis(x.rank)
    if split and len(node.shape(1, 0, 1)) == 1:
        return TensorList.of(x.dtype, pieces(node, x, axis, sizes_from(node, 1)))
    size, chunk = x.shape[axis], node.integer(1) if split else ONE
    node.require(chunk >= 1, "its pieces have no length")
    count = node.simplify(ceil_div(size, chunk))
    listed = count.op == "const" and count.value <= _MAX_LISTED
    last = piece(x, axis, (count - 1) * chunk, size - (count - 1) * chunk)
    if listed:
        items = [piece(x, axis, n * chunk, chunk) if n < count.value - 1 else last for n in range(count.value)]
    else:
        items = [Value(with_axis(x.shape, axis, chunk), x.dtype), Value(last.dims, x.dtype)]
    if not split and not node.flag("keepdims", True):
        items = [_without_axis(item, axis) for item in items]
    return TensorList(x.dtype, count, tuple(items), listed)


def _without_axis(x: Value, axis: int) -> Value:
    def formula(index: Shape) -> Term | None:
        return x.at((*index[:axis], 0, *index[axis:]))

    return Value(with_axis(x.shape, axis), x.dtype, formula)


@rule("ConcatFromSequence")
def concat_from_sequence(node: Node) -> Value:
    sequence, stacks = node.sequence(0), node.flag("new_axis")
    node.require(sequence.length >= 1, "its sequence is empty")
    parts = list(sequence.items)
    axis = node.axis(parts[0].rank + stacks, None)
    if stacks:
        for part in parts[1:]:
            node.require(or_(eq(sequence.length, 1), shapes_equal(parts[0].shape, part.shape)), "its tensors differ")
        parts = [unsqueezed(node, part, [axis]) for part in parts]
    if sequence.listed:
        return joined(node, parts, axis)
    each, last = parts[0].shape, parts[1].shape
    if not all(map(same, with_axis(each, axis), with_axis(last, axis))):
        node.require(or_(eq(sequence.length, 1), shapes_equal(with_axis(each, axis), with_axis(last, axis))))
    return Value(with_axis(last, axis, (sequence.length - 1) * each[axis] + last[axis]), sequence.dtype)


@rule("Optional")
def optional(node: Node) -> Maybe:
    content = node.inputs[0] if node.inputs else None
    if isinstance(content, Maybe):
        raise NeverRunsError("its input is already an optional")
    return Maybe(FALSE if content is None else TRUE, content)


@rule("OptionalHasElement")
def optional_has_element(node: Node) -> Value:
    item = node.inputs[0] if node.inputs else None
    if isinstance(item, Value) and item.dims is None:
        raise UnknownInputError
    present = item.present if isinstance(item, Maybe) else FALSE if item is None else TRUE
    return Value((), "bool", lambda _: present, source=Source.SHAPES)


@rule("OptionalGetElement")
def optional_get_element(node: Node) -> Item:
    item = node.item(0)
    if not isinstance(item, Maybe):
        return item
    node.require(item.present, "its optional is empty")
    if item.content is None:
        raise NeverRunsError("its optional is empty")
    return item.content
