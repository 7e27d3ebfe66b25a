"""Decoders with several residual streams: their mixing, their norms, and the n-gram memory that feeds them."""

from ....solver import Term, and_, const
from ..index_limits import require_each
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import Shape
from ..symbolic.values import Value
from .fused_attention import head_size, require_one_of


def _streams(node: Node) -> tuple[Shape, Term, Term]:
    """The leading axes, and the numbers of streams and of features, whether or not these share an axis."""
    shape, count = node.shape(0), node.attribute("num_branches", int, 0)
    node.expect(len(shape) >= (1 if count else 2), "its input has too few axes")
    outer, streams = (shape[:-1], const(count)) if count else (shape[:-2], shape[-2])
    features = head_size(node, shape[-1], count or 1)
    node.require(and_(streams >= 1, features >= 1), "its streams are empty")
    return outer, streams, features


def _require_gates(node: Node, position: int, outer: Shape, streams: Term, features: Term) -> None:
    endings: list[tuple[Term | int, ...]] = [(streams,), (streams, 1), (streams, features)]
    if node.op == "HyperConnectionPreMix" and node.flag("num_branches"):
        endings.append((streams * features,))
    require_one_of(node, position, *[(*outer, *ending) for ending in endings])


@rule("BranchwiseRMSNorm", domain=MICROSOFT)
def branchwise_norm(node: Node) -> Value:
    _, streams, features = _streams(node)
    require_one_of(node, 1, (streams * features,), (streams, features), (features,))
    return Value(node.shape(0), node.input(0).dtype)


@rule("HyperConnectionPreMix", domain=MICROSOFT)
def pre_mix(node: Node) -> Value:
    outer, streams, features = _streams(node)
    _require_gates(node, 1, outer, streams, features)
    return Value((*outer, features), node.input(0).dtype)


@rule("HyperConnectionPostMix", domain=MICROSOFT)
def post_mix(node: Node) -> Value:
    outer, streams, features = _streams(node)
    node.require_shape(1, *outer, features)
    _require_gates(node, 2, outer, streams, features)
    node.require_shape(3, *outer, streams, streams)
    return Value(node.shape(0), node.input(0).dtype)


@rule("ScaledSiLU", domain=MICROSOFT)
def scaled_silu(node: Node) -> Value:
    node.require_shape(1)
    return Value(node.shape(0), node.input(0).dtype)


@rule("EngramGate", domain=MICROSOFT)
def engram_gate(node: Node) -> list[Value]:
    batch, length, streams, features = shape = node.shape(0, 4)
    node.require_shape(1, *shape)
    node.require_shape(2, batch, length, features)
    for position in (3, 4, 5):
        node.require_shape(position, streams, features)
    node.expect(bool(node.optional(5)) or not node.wants(1), "it has no scale for its second output")
    return [Value(shape, node.input(0).dtype)] * 2


@rule("NGramHashMapping", domain=MICROSOFT)
def n_gram_hashes(node: Node) -> list[Value]:
    (batch, length), longest, dtype = node.shape(0, 2), node.attribute("max_ngram_size", int), node.input(0).dtype
    heads = (longest - 1) * node.attribute("n_head_per_ngram", int)
    node.require(node.shape(1, 1)[0] >= longest, "it has too few multipliers")
    for position, shape in {2: [heads], 3: [batch, longest - 1], 4: [heads], 6: [batch, length]}.items():
        node.require_shape(position, *shape)
    node.require_single(5)
    require_each(node, node.input(2), lambda size: size >= 1)
    if offsets := node.optional(4):
        require_each(node, offsets, lambda offset: offset >= 0)
    return [Value((batch, length, heads), dtype), Value((batch, longest - 1), dtype)]
