"""The fused attention operators of the com.microsoft domain."""

from ....solver import FALSE, Term, and_, const, eq, ite, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import ZERO, Shape, is_empty, maximum, minimum, product, shapes_equal
from ..symbolic.signals import NotUnderstoodError
from ..symbolic.values import Value
from .attention import require_positions
from .slicing import piece


def heads_of(node: Node, name: str = "num_heads") -> int:
    heads = node.attribute(name, int)
    node.expect(heads >= 1, f"{name} is not positive")
    return heads


def head_size(node: Node, hidden: Term, heads: int) -> Term:
    node.require(eq(hidden % heads, 0), "its hidden size does not divide into heads")
    return hidden // heads


def require_one_of(node: Node, position: int, *shapes: tuple[Term | int, ...]) -> None:
    if node.optional(position):
        fits = [shapes_equal(node.shape(position), shape) for shape in shapes]
        node.require(or_(*fits), f"input {position} has the wrong shape")


def _require_bias(node: Node, position: int, scores: Shape) -> None:
    if node.optional(position):
        bias = node.shape(position, 4)
        node.require_stretches(bias[:2], scores[:2])
        node.require(shapes_equal(bias[2:], scores[2:]), "its attention bias does not fit")


@rule("Attention", "QAttention", domain=MICROSOFT)
def packed_attention(node: Node) -> list[Value]:
    mask_at, past_at = (3, 4) if node.op == "Attention" else (5, 8)
    if node.flag("past_present_share_buffer") or node.flag("do_rotary"):
        raise NotUnderstoodError("onnxruntime has no CPU kernel for these attributes")
    (batch, length, features), (rows, columns), heads = node.shape(0, 3), node.shape(1, 2), heads_of(node)
    node.require(eq(rows, features), "its weights do not match its input")
    node.require(or_(node.op == "Attention", batch >= 1), "its batch is empty")
    node.require_shape(2, columns)
    query, key, value = [const(size) for size in node.attribute("qkv_hidden_sizes", list, [])] or [columns // 3] * 3
    node.require(and_(eq(query, key), eq(query + key + value, columns)), "its weights do not divide into three")
    size, _ = head_size(node, key, heads), head_size(node, value, heads)
    past = node.shape(past_at, 5)[3] if node.optional(past_at) else ZERO
    if node.optional(past_at):
        node.require(eq(key, value), "a past needs keys and values of one size")
        node.require_shape(past_at, 2, batch, heads, past, size)
        node.expect(node.wants(1), "it has a past but no present")
    seen = past + length
    by_batch = [(batch,), (2 * batch,), (3 * batch + 2,), (batch, 1), (1, 1)]
    require_one_of(node, mask_at, *by_batch, (batch, seen), (batch, length, seen))
    if (ends := node.optional(mask_at)) and ends.rank == 1:
        require_each(node, piece(ends, 0, ZERO, batch), lambda end: end >= 0)
    if node.op == "Attention":
        _require_bias(node, 5, (batch, const(heads), length, seen))
    dtype = node.input(2).dtype if node.optional(2) else node.input(0).dtype
    return [Value((batch, length, value), dtype), Value((2, batch, heads, seen, size), dtype)]


@rule("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: Node) -> list[Value]:
    if node.optional(8) or node.optional(9):
        raise NotUnderstoodError("its rule does not cover a cache that is updated in place")
    (batch, length, hidden), heads, dtype = node.shape(0, 3), heads_of(node), node.input(0).dtype
    size = head_size(node, hidden, heads)
    node.expect(bool(node.optional(1) and node.optional(2)), "onnxruntime has no CPU kernel for packed inputs")
    if len(key := node.shape(1, 3, 4)) == 3:
        keys, width = key[1], node.shape(2, 3)[2]
        node.require_shape(1, batch, keys, hidden)
        node.require_shape(2, batch, keys, width)
    else:
        keys, width = key[2], hidden
        node.require_shape(1, batch, heads, keys, size)
        node.require_shape(2, batch, heads, keys, size)
    value_size = head_size(node, width, heads)
    node.require_shape(3, 2 * hidden + width)
    node.expect(bool(node.optional(6)) == bool(node.optional(7)), "it needs both a past key and a past value")
    past = node.shape(6, 4)[2] if node.optional(6) else ZERO
    node.require_shape(6, batch, heads, past, size)
    node.require_shape(7, batch, heads, past, size)
    seen = past + keys
    require_one_of(node, 4, (batch,), (3 * batch + 2,), (batch, seen), (batch, length, seen))
    _require_bias(node, 5, (batch, const(heads), length, seen))
    shapes = [(batch, length, width), (batch, heads, seen, size), (batch, heads, seen, value_size)]
    return [Value(shape, dtype) for shape in (*shapes, (batch, heads, length, seen))]


@rule("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: Node) -> list[Value]:
    if node.flag("sliding_window_cache") or node.attribute("kv_cache_bit_width", int, 8) < 8:
        raise NotUnderstoodError("its rule does not cover a sliding or packed cache")
    if node.optional(16):
        raise NotUnderstoodError("its rule does not cover padded queries")
    (batch, length, hidden), dtype = node.shape(0, 3), node.input(0).dtype
    heads, groups = heads_of(node), heads_of(node, "kv_num_heads")
    node.expect(heads % groups == 0, "its query heads do not divide into groups")
    size = head_size(node, hidden, heads if node.optional(1) else heads + 2 * groups)
    node.require(and_(size >= 1, eq(size % 8, 0)), "its head size is not a multiple of 8")
    node.require(and_(batch >= 1, length >= 1), "it has no queries")
    keys = node.shape(1, 3)[1] if node.optional(1) else length
    node.require(or_(eq(keys, length), eq(keys, 0)), "it needs a key for each query, or none to share a cache")
    for position in (1, 2):
        node.require_shape(position, batch, keys, groups * size)
    past = node.shape(3, 4)[2] if node.optional(3) else ZERO
    for position in (3, 4):
        node.require_shape(position, batch, groups, past, size)
    node.require(eq(product(node.shape(5)), batch), "it needs one length for each batch entry")
    seen = node.integer(6)
    node.require(and_(seen >= 1, seen >= length), "its total length is too small")
    node.require(or_(eq(seen, past + keys), seen <= past), "its total length does not fit its cache")
    node.require(or_(eq(batch, 1), eq(length, 1), eq(length, seen)), "only one batch entry can continue a prompt")
    room = maximum(seen, past)
    first = ite(eq(length, seen), 0, maximum(length - 1, 0))
    require_each(node, node.input(5), lambda last: and_(last >= first, last < room))
    if node.optional(7):
        rows, columns = node.shape(7, 2)
        node.require_shape(8, rows, columns)
        node.require(and_(eq(size % 16, 0), eq(columns % 8, 0), 2 * columns <= size), "its rotary tables do not fit")
        node.require(rows >= seen, "its sequence is longer than its rotary tables")
        if node.optional(9):
            require_positions(node, 9, rows, FALSE)
        else:
            require_each(node, node.input(5), lambda last: last < rows)
    _require_bias(node, 10, (batch, const(heads), length, seen))
    node.require_shape(11, heads)
    if node.optional(14):
        node.gap("onnxruntime has no CPU kernel that normalizes queries and keys")
    present = Value((batch, groups, room, size), node.input(3).dtype if node.optional(3) else dtype)
    return [Value((batch, length, heads * size), dtype), present, present, Value((batch, heads, length, seen), dtype)]


def _rotated(node: Node) -> tuple[Term, Term, Term, Term]:
    """The batch, the length, the rows of the tables, and how many of a head's features are turned."""
    x, (rows, columns) = node.shape(0, 3, 4), node.shape(2, 2)
    batch, length, hidden = x if len(x) == 3 else (x[0], x[2], x[1] * x[3])
    node.require_shape(3, rows, columns)
    needed = minimum(length, 1) if node.flag("is_packed_batching") else length
    node.require(needed <= rows, "its sequence is longer than its tables")
    rotated, heads = node.attribute("rotary_embedding_dim", int, 0), node.attribute("num_heads", int, 0)
    if not (rotated or heads or len(x) == 4):
        node.require(and_(columns >= 1, eq(hidden % (2 * columns), 0)), "its tables do not fit its head size")
        return batch, length, rows, 2 * columns
    size = x[3] if len(x) == 4 else head_size(node, hidden, max(heads, 1))
    rotated = const(rotated) if rotated else size
    node.require(and_(size >= rotated, or_(eq(columns, rotated // 2), eq(columns, size // 2))), "its tables do not fit")
    return batch, length, rows, rotated


@rule("RotaryEmbedding", domain=MICROSOFT)
def rotary_embedding(node: Node) -> Value:
    x, (batch, length, rows, _) = node.shape(0), _rotated(node)
    if len(node.shape(1, 0, 1, 2)) == 2:
        node.require_shape(1, batch, length)
        require_positions(node, 1, rows, is_empty(x))
    else:
        node.require_single(1)
        require_positions(node, 1, rows - length + 1, FALSE)
    return Value(x, node.input(0).dtype)


@rule("MRotaryEmbedding", domain=MICROSOFT)
def multimodal_rotary_embedding(node: Node) -> Value:
    batch, length, rows, turned = _rotated(node)
    node.expect(node.input(0).rank == 4 or node.flag("num_heads"), "it needs num_heads for an input of three axes")
    covered = sum(node.attribute("mrope_section", list))
    node.require(and_(eq(turned, 2 * covered), eq(node.shape(2)[1], covered)), "its sections do not cover a head")
    node.require_shape(1, 3, batch, length)
    require_positions(node, 1, rows, is_empty(node.shape(0)))
    return Value(node.shape(0), node.input(0).dtype)
