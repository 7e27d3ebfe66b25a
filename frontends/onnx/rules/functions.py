"""Operators that onnxruntime runs as the function that defines them, and so are read that way.

Having a function is not enough to be listed: a kernel can differ from it, so each of these is tested.
"""

from ..interpreter import call_built_in
from ..node import Node
from ..registry import rule
from ..symbolic.values import Item


@rule("CenterCropPad", "GroupNormalization", "NegativeLogLikelihoodLoss", "SequenceMap", "SoftmaxCrossEntropyLoss")
def by_definition(node: Node) -> list[Item]:
    return call_built_in(node)
