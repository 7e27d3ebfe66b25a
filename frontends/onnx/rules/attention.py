"""Attention and rotary embeddings of the standard domain."""

from collections.abc import Sequence

from ....solver import Term, and_, const, eq
from ..index_limits import require_each
from ..interpreter import call_built_in
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ZERO, Shape, is_empty
from ..symbolic.values import Item, Value

_LAST_KERNEL = 24  # for a later opset, onnxruntime runs the function that defines Attention


def by_heads(node: Node, position: int, attribute: str) -> Shape:
    """An input's batch, heads, length and head size, whether or not its heads are folded into the last axis."""
    shape = node.shape(position, 3, 4)
    if len(shape) == 4:
        return shape
    heads = node.attribute(attribute, int, 0)
    node.expect(heads >= 1, f"it needs {attribute} for an input of three axes")
    node.require(eq(shape[2] % heads, 0), "its last axis does not divide into heads")
    return shape[0], const(heads), shape[1], shape[2] // heads


@rule("Attention")
def attention(node: Node) -> Sequence[Item]:
    if node.opset > _LAST_KERNEL:
        return call_built_in(node)
    q, k, v = node.input(0), node.input(1), node.input(2)
    node.expect(q.rank == k.rank == v.rank, "its query, key and value differ in rank")
    batch, heads, queries, size = by_heads(node, 0, "q_num_heads")
    key, value = by_heads(node, 1, "kv_num_heads"), by_heads(node, 2, "kv_num_heads")
    groups, keys, value_size = key[1], key[2], value[3]
    node.require(and_(eq(key[0], batch), eq(key[3], size)), "its query and key do not match")
    node.require(and_(eq(value[0], batch), eq(value[1], groups), eq(value[2], keys)), "its key and value do not match")
    node.require(and_(*[dim >= 1 for dim in (batch, heads, groups, queries, size, value_size)]), "an input is empty")
    node.require(eq(heads % groups, 0), "its query heads do not divide into groups")
    node.expect(bool(node.optional(4)) == bool(node.optional(5)), "it needs both a past key and a past value")
    past = node.shape(4, 4)[2] if node.optional(4) else ZERO
    node.require_shape(4, batch, groups, past, size)
    node.require_shape(5, batch, groups, past, value_size)
    seen = past + keys
    node.require(seen >= 1, "it has no keys")
    if node.optional(3):
        *outer, rows, columns = node.shape(3, 2, 3, 4)
        node.require(and_(eq(rows, queries), eq(columns, seen)), "its mask does not fit")
        node.require_stretches(tuple(outer), (batch, heads))
    if lengths := node.optional(6):
        node.expect(not node.optional(4), "it takes either a past or key lengths")
        node.require_shape(6, batch)
        require_each(node, lengths, lambda length: and_(length >= 0, length <= seen))
    return [
        Value((batch, heads, queries, value_size) if q.rank == 4 else (batch, queries, heads * value_size), q.dtype),
        Value((batch, groups, seen, size), q.dtype),
        Value((batch, groups, seen, value_size), v.dtype),
        Value((batch, heads, queries, seen), q.dtype),
    ]


def require_positions(node: Node, position: int, limit: Term, unless: Term) -> None:
    require_each(node, node.input(position), lambda place: and_(place >= 0, place < limit), unless)


@rule("RotaryEmbedding")
def rotary_embedding(node: Node) -> Value:
    x = node.input(0)
    batch, _, length, size = by_heads(node, 0, "num_heads")
    rotated = node.attribute("rotary_embedding_dim", int, 0) or size
    node.require(size >= rotated, "its head size does not fit its rotation")
    if node.optional(3):
        outer = node.shape(1, 2)[:1]
        node.require_shape(3, batch, length)
        node.require(length <= outer[0], "its sequence is longer than its tables")
        require_positions(node, 3, outer[0], is_empty(x.shape))
    else:
        outer = (batch, length)
    for table in (1, 2):
        node.require_shape(table, *outer, rotated // 2)
    return Value(x.shape, x.dtype)
