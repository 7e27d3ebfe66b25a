"""Mixtures of experts, in the com.microsoft domain."""

from ....solver import Term, and_, eq, or_
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import product, shapes_equal
from ..symbolic.signals import NotUnderstoodError
from ..symbolic.values import Value


def _routed(node: Node, weights: int) -> tuple[Term, Term]:
    """Every token has a score for each expert. Gives the numbers of experts and of features."""
    *tokens, hidden = node.shape(0, 2, 3)
    experts = node.shape(weights, 3)[0]
    node.require_shape(1, product(tokens), experts)
    node.require(node.attribute("k", int, 1) <= experts, "it selects more experts than it has")
    return experts, hidden


def _require_weights(
    node: Node, up: int, down: int, hidden: Term, packed: tuple[int, int] = (1, 1)
) -> tuple[Term, Term]:
    """Older files store both matrices transposed. Gives the sizes that the two layers put out."""
    first, second = node.shape(up, 3), node.shape(down, 3)
    node.require(hidden >= 1, "its tokens have no features")
    inner = second[1] * second[2] * packed[1] // hidden
    fused = 2 if node.attribute("activation_type", str, "relu") == "swiglu" else 1
    layouts = [
        (fused * inner, hidden // packed[0], hidden, inner // packed[1]),
        (hidden, fused * inner // packed[0], inner, hidden // packed[1]),
    ]
    fits = or_(*[shapes_equal((*first[1:], *second[1:]), layout) for layout in layouts])
    node.require(and_(eq(first[0], second[0]), fits), "its experts' weights do not match its input")
    return fused * inner, hidden


@rule("MoE", domain=MICROSOFT)
def mixture(node: Node) -> Value:
    experts, hidden = _routed(node, 2)
    if node.optional(6):
        raise NotUnderstoodError("onnxruntime has no CPU kernel for a third layer")
    for bias, size in zip((3, 5), _require_weights(node, 2, 4, hidden), strict=True):
        node.require_shape(bias, experts, size)
    return Value(node.shape(0), node.input(0).dtype)


@rule("QMoE", domain=MICROSOFT)
def quantized_mixture(node: Node) -> Value:
    bits = node.attribute("expert_weight_bits", int, 4)
    widths = [node.attribute(f"fc{layer}_expert_weight_bits", int, bits) for layer in (1, 2)]
    if node.attribute("quant_type", str, "int") != "int" or node.optional(8) or not {2, 4, 8}.issuperset(widths):
        raise NotUnderstoodError("its rule covers two layers of integers of 2, 4 or 8 bits")
    experts, hidden = _routed(node, 2)
    sizes = _require_weights(node, 2, 5, hidden, (8 // widths[0], 8 // widths[1]))
    for (scales, bias), size in zip(((3, 4), (6, 7)), sizes, strict=True):
        node.require(shapes_equal(node.shape(scales, 2, 3)[:2], (experts, size)), "its scales do not fit its weights")
        node.require_shape(bias, experts, size)
    node.require_shape(14, *node.shape(1))
    return Value(node.shape(0), node.input(0).dtype)


@rule("MoEGroupRouter", domain=MICROSOFT)
def group_router(node: Node) -> Value:
    if node.optional(2) or node.wants(1) or node.wants(2):
        raise NotUnderstoodError("its rule covers neither a projection nor the full scores")
    node.expect(node.input(0).rank >= 1, "its input is a scalar")
    (*tokens, experts), groups = node.shape(0), node.attribute("n_group", int, 1)
    node.require_shape(1, experts)
    node.require(eq(experts % groups, 0), "its experts do not divide into groups")
    node.require(node.attribute("top_k", int) <= experts, "it selects more experts than it has")
    return Value((product(tokens), experts), node.input(0).dtype)
