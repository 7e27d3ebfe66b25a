"""The fused operators that onnxruntime's optimizers write, other than attention."""

from ....solver import and_, eq, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import ONE, ZERO, Shape, product
from ..symbolic.values import Value
from .convolution import convolved
from .elementwise import same_shape
from .gathering import gather_nd
from .matrices import gemm, product_shape
from .resizing import grid_sample
from .slicing import trilu

rule("Gelu", "QuickGelu", domain=MICROSOFT)(same_shape)
rule("FusedGemm", domain=MICROSOFT)(gemm)
rule("GatherND", domain=MICROSOFT)(gather_nd)
rule("GridSample", domain=MICROSOFT)(grid_sample)
rule("Trilu", domain=MICROSOFT)(trilu)


@rule("BiasGelu", "FastGelu", domain=MICROSOFT)
def bias_gelu(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank >= 1, "its input is a scalar")
    node.require_shape(1, x.shape[-1])
    return Value(x.shape, x.dtype)


@rule("FusedConv", domain=MICROSOFT)
def fused_conv(node: Node) -> Value:
    shape = convolved(node, node.shape(0), node.shape(1), 2)
    node.require_shape(3, *shape)
    return Value(shape, node.input(0).dtype)


@rule("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: Node) -> Value:
    def operand(position: int, letter: str) -> Shape:
        shape = node.shape(position)
        if node.flag(f"transBatch{letter}"):
            node.expect(len(node.shape(0)) == len(node.shape(1)) >= 3, "it moves batch axes that its inputs lack")
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], *shape[-2:][::-1]) if node.flag(f"trans{letter}") else shape

    return Value(product_shape(node, operand(0, "A"), operand(1, "B")), node.input(0).dtype)


@rule("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(node: Node) -> list[Value]:
    x, dtype = node.shape(0, 2, 3), node.input(0).dtype
    skip = node.shape(1, 2, len(x))
    node.require(and_(eq(skip[-1], x[-1]), eq(skip[-2], x[-2])), "its skip input does not match")
    node.require(or_(product(skip) >= 1, eq(product(x), 0)), "its skip input is empty")  # its batch entries repeat
    node.require(x[-1] >= 1, "it normalizes over no elements")
    for position in (2, 3, 4):
        node.require_shape(position, x[-1])
    statistic = Value((*x[:-1], ONE), "float32")
    return [Value(x, dtype), statistic, statistic, Value(x, dtype)]


@rule("EmbedLayerNormalization", "QEmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(node: Node) -> list[Value]:
    batch, length = node.shape(0, 2)
    hidden, positions = node.shape(2, 2)[1], node.shape(3, 2)[0]
    for position in (1, 7):
        node.require_shape(position, batch, length)
    for position in (3, 4):
        if node.optional(position):
            node.require(eq(node.shape(position, 2)[1], hidden), "its embeddings differ in size")
    for position in (5, 6):
        node.require_shape(position, hidden)
    lookups = {0: 2, 1: 4}
    if node.op == "EmbedLayerNormalization" and node.optional(8):
        node.require_stretches(node.shape(8, 2)[:1], (batch,))
        node.require(eq(node.shape(8)[1], length), "its positions do not match its ids")
        lookups[8] = 3
    else:
        node.require(or_(length <= positions, eq(batch, 0)), "its sequence is longer than its position table")
    for ids, table in lookups.items():
        if node.optional(ids) and node.optional(table):
            rows = node.shape(table)[0]
            node.require(or_(rows >= 1, eq(product((batch, length)), 0)), "a table is empty")
            require_each(node, node.input(ids), lambda i, rows=rows: and_(i >= 0, i < rows))
    output = Value((batch, length, hidden), node.input(2).dtype if node.op == "EmbedLayerNormalization" else "float32")
    return [output, Value([batch], "int32", bounds=lambda: (ZERO, length)), output]
