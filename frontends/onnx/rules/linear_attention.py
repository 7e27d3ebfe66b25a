"""The layers of decoders that carry a state of fixed size in place of a growing cache."""

from ....solver import Term, and_, eq, or_
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import product, shapes_equal
from ..symbolic.signals import NotUnderstoodError
from ..symbolic.values import Value
from .fused_attention import head_size, heads_of, require_one_of


def _updates(node: Node, decay: int, rate: int) -> None:
    update = node.attribute("update_rule", str, "gated_delta")
    node.expect("gated" not in update or bool(node.optional(decay)), "its update rule needs a decay")
    node.expect("delta" not in update or bool(node.optional(rate)), "its update rule needs a rate")


@rule("LinearAttention", domain=MICROSOFT)
def linear_attention(node: Node) -> list[Value]:
    if node.attribute("state_window", int, 0):
        raise NotUnderstoodError("onnxruntime has no CPU kernel for a window of states")
    (batch, length, queries), dtype = node.shape(0, 3), node.input(0).dtype
    heads, groups = heads_of(node, "q_num_heads"), heads_of(node, "kv_num_heads")
    node.expect(max(heads, groups) % min(heads, groups) == 0, "its heads do not divide into groups")
    keys, values = node.shape(1, 3)[2], node.shape(2, 3)[2]
    size, value_size = head_size(node, queries, heads), head_size(node, values, groups)
    node.require(and_(size >= 1, value_size >= 1), "its heads are empty")
    shared = [eq(keys, count * size) for count in range(1, groups + 1) if groups % count == 0]
    node.require(or_(*shared), "its keys do not divide into heads")
    node.require_shape(1, batch, length, keys)
    node.require_shape(2, batch, length, values)
    node.require_shape(3, batch, groups, size, value_size)
    _updates(node, 4, 5)
    require_one_of(node, 4, (batch, length, groups), (batch, length, groups * size))
    require_one_of(node, 5, (batch, length, groups), (batch, length, 1))
    state = Value((batch, groups, size, value_size), (node.optional(3) or node.input(0)).dtype)
    return [Value((batch, length, max(heads, groups) * value_size), dtype), state]


@rule("GatedDeltaNet", domain=MICROSOFT)
def gated_delta_net(node: Node) -> list[Value]:
    if node.optional(3) or node.attribute("state_update_capacity", int, 0):
        raise NotUnderstoodError("its rule covers neither ragged batches nor captured updates")
    if node.optional(1):
        *tokens, heads, size = node.shape(0, 3, 4)
        groups, value_size = node.shape(2, len(tokens) + 2)[-2:]
        node.require_shape(1, *tokens, heads, size)
        node.require_shape(2, *tokens, groups, value_size)
    else:
        (*tokens, packed), (_, groups, value_size, size) = node.shape(0, 2, 3), node.shape(6, 4)
        node.require(and_(size >= 1, eq((packed - groups * value_size) % (2 * size), 0)), "its input is not packed")
        heads = (packed - groups * value_size) // (2 * size)
    node.require(and_(*[dim >= 1 for dim in (heads, groups, size, value_size)]), "its heads are empty")
    node.require(eq(groups % heads, 0), "its heads do not divide into groups")
    node.expect(len(tokens) == 2 or bool(node.optional(6)), "nothing gives its batch size")
    batch = tokens[0] if len(tokens) == 2 else node.shape(6, 4)[0]
    node.require(and_(batch >= 1, product(tokens) >= 1, eq(tokens[0] % batch, 0)), "its tokens do not fill its batch")
    node.require_shape(6, batch, groups, value_size, size)
    _updates(node, 4, 5)
    require_one_of(node, 4, (*tokens, groups), (*tokens, groups, size))
    node.require_shape(5, *tokens, groups)
    node.require_shape(7, groups)
    by_key = [(groups, size), (groups * size,)] if node.optional(4) and node.input(4).rank > len(tokens) + 1 else []
    require_one_of(node, 8, (groups,), *by_key)
    return [
        Value((*tokens, groups, value_size), node.input(0).dtype),
        Value((batch, groups, value_size, size), "float32"),
    ]


def _features(node: Node) -> Term:
    node.expect(node.input(0).rank >= 1, "its input is a scalar")
    return node.shape(0)[-1]


@rule("LinearAttentionGate", domain=MICROSOFT)
def linear_attention_gate(node: Node) -> list[Value]:
    heads, shape = _features(node), node.shape(0)
    node.require(heads >= 1, "it has no heads")
    for position in (1, 2):
        node.require(eq(product(node.shape(position)), heads), f"input {position} needs a number for each head")
    if node.wants(1):
        node.require_shape(3, *shape)
    return [Value(shape, node.input(0).dtype)] * 2


@rule("GatedRMSNorm", domain=MICROSOFT)
def gated_rms_norm(node: Node) -> Value:
    features, group = _features(node), product(node.shape(1))
    node.require(and_(group >= 1, eq(features % group, 0)), "its features do not divide into groups")
    node.require_shape(2, *node.shape(0))
    return Value(node.shape(0), node.input(0).dtype)


@rule("GatedAdd", domain=MICROSOFT)
def gated_add(node: Node) -> Value:
    if node.optional(3):
        raise NotUnderstoodError("onnxruntime has no CPU kernel for a projected gate")
    node.require(_features(node) >= 1, "it has no features")
    node.require_shape(1, *node.shape(0))
    node.require_shape(2, *node.shape(0)[:-1], 1)
    return Value(node.shape(0), node.input(0).dtype)


@rule("CausalConvWithState", domain=MICROSOFT)
def causal_convolution(node: Node) -> list[Value]:
    unusual = ("state_window", "state_length", "state_update_capacity", "input_channels", "input_channel_offset")
    if node.attribute("ndim", int, 1) != 1 or any(map(node.flag, unusual)):
        raise NotUnderstoodError("onnxruntime has no CPU kernel for these attributes")
    last, dtype = node.flag("channels_last"), node.input(0).dtype
    shape, width = node.shape(0) if last else node.shape(0, 3), node.shape(1, 3)[2]
    node.expect(len(shape) >= 3, "its input has too few axes")
    channels, kept = shape[2:] if last else shape[1:2], (width - 1) * node.attribute("dilation", int, 1)
    node.require(and_(width >= 1, shapes_equal(node.shape(1)[:2], (product(channels), 1))), "its kernel does not fit")
    node.require_shape(2, product(channels))
    state = (shape[0], kept, *channels) if last else (shape[0], *channels, kept)
    node.require_shape(3, *state)
    return [Value(shape, dtype), Value(state, dtype)]
