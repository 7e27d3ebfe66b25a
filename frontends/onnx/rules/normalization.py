"""Normalization layers."""

from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, product
from ..symbolic.values import Value


@rule("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalization(node: Node) -> list[Value]:
    x = node.input(0)
    axis = node.axis(x.rank, -1)
    node.require(product(x.shape[axis:]) >= 1, "it normalizes over no elements")
    for position in (1, 2):
        if node.optional(position):
            node.require_stretches(node.shape(position), x.shape)
    statistic = Value((*x.shape[:axis], *[ONE] * (x.rank - axis)), node.dtype_attribute("stash_type", "float32"))
    return [Value(x.shape, x.dtype if node.op == "LayerNormalization" else node.input(1).dtype), statistic, statistic]


@rule("BatchNormalization")
def batch_normalization(node: Node) -> list[Value]:
    x = node.input(0)
    node.expect(x.rank >= 1, "its input is a scalar")
    channels = x.shape[1] if x.rank > 1 else ONE
    per_feature = (channels,) if node.flag("spatial", True) else x.shape[1:]
    for position in range(1, 5):
        node.require_shape(position, *per_feature)
    return [Value(x.shape, x.dtype), *[Value(per_feature, node.input(3).dtype)] * 4]


@rule("InstanceNormalization")
def instance_normalization(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank >= 3, "its input needs at least three axes")
    node.require_shape(1, x.shape[1])
    node.require_shape(2, x.shape[1])
    return Value(x.shape, x.dtype)


@rule("LpNormalization")
def lp_normalization(node: Node) -> Value:
    x = node.input(0)
    node.axis(x.rank, -1)
    return Value(x.shape, x.dtype)


@rule("MeanVarianceNormalization")
def mean_variance_normalization(node: Node) -> Value:
    x = node.input(0)
    node.axes(node.attribute("axes", list, [0, 2, 3]), x.rank)
    return Value(x.shape, x.dtype)


@rule("LRN")
def local_response_normalization(node: Node) -> Value:
    return Value(node.shape(0, 4), node.input(0).dtype)
