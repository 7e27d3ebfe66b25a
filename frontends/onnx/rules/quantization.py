"""Quantized operators of the standard domain, and onnxruntime's own."""

from ....solver import Term, and_, eq, not_, or_
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.arithmetic import ONE, Shape, ceil_div, product, shapes_equal, with_axis
from ..symbolic.values import Value
from .convolution import convolved
from .matrices import gemm_shape, product_shape
from .pooling import pooled
from .slicing import joined


def _is_single(shape: Shape) -> Term:
    return and_(len(shape) <= 1, *[eq(dim, 1) for dim in shape])


def _require_one_or_each(node: Node, count: Term, *positions: int) -> None:
    """Each of these inputs that is there has one number for all channels, or one for each."""
    for position in positions:
        for dim in node.shape(position, 0, 1) if node.optional(position) else ():
            node.require(or_(eq(dim, 1), eq(dim, count)), f"input {position} does not match the channels")


@rule("QuantizeLinear", "DequantizeLinear")
@rule("QuantizeLinear", "DequantizeLinear", domain=MICROSOFT)
def linear(node: Node) -> Value:
    x, scale, zero = node.input(0), node.input(1), node.optional(2)
    axis, block = node.attribute("axis", int, 1), node.attribute("block_size", int, 0)
    each = scale.shape
    if -x.rank <= axis < x.rank:
        size = x.shape[axis]
        wanted = with_axis(x.shape, axis % x.rank, ceil_div(size, block)) if block else (size,)
        by_axis = and_(shapes_equal(each, wanted), zero is None or shapes_equal(zero.shape, wanted))
    else:
        by_axis = and_(False)
    whole = and_(not block, zero is None or _is_single(zero.shape))
    single = _is_single(each)
    node.require(or_(and_(single, whole), and_(not_(single), by_axis)), "its scale or zero point has the wrong shape")
    default = scale.dtype if node.op == "DequantizeLinear" else zero.dtype if zero else "uint8"
    return Value(x.shape, node.dtype_attribute("output_dtype", default))


@rule("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> list[Value]:
    return [Value(node.input(0).dims, "uint8"), Value((), "float32"), Value((), "uint8")]


def _require_per_column(node: Node, matrix: Shape, *positions: int) -> None:
    for position in positions:
        if node.optional(position) and len(shape := node.shape(position)) > 1:
            node.require(
                shapes_equal(shape, with_axis(matrix, max(len(matrix) - 2, 0), 1)), f"input {position} does not fit"
            )
        else:
            _require_one_or_each(node, matrix[-1] if len(matrix) == 2 else ONE, position)


@rule("MatMulInteger")
@rule("MatMulInteger16", domain=MICROSOFT)
def matmul_integer(node: Node) -> Value:
    shape = product_shape(node, node.shape(0), node.shape(1))
    node.require_single(2)
    _require_per_column(node, node.shape(1), 3)
    return Value(shape, "int32")


@rule("QLinearMatMul")
def qlinear_matmul(node: Node) -> Value:
    shape = product_shape(node, node.shape(0), node.shape(3))
    node.require_single(1, 2, 6, 7)
    _require_per_column(node, node.shape(3), 4, 5)
    node.require(
        shapes_equal(node.shape(4) or (ONE,), node.shape(5) or (ONE,)), "its scale and zero point differ in shape"
    )
    return Value(shape, node.input(7).dtype)


@rule("DynamicQuantizeMatMul", "MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_to_float(node: Node) -> Value:
    shape = product_shape(node, node.shape(0), node.shape(1))
    scale, zero, bias = (2, 3, 4) if node.op == "DynamicQuantizeMatMul" else (3, 5, 6)
    if node.op == "MatMulIntegerToFloat":
        node.require_single(2, 4)
    _require_per_column(node, node.shape(1), scale, zero)
    if node.optional(bias):
        node.require(eq(product(node.shape(bias)), node.shape(1)[-1]), "its bias does not match its columns")
    return Value(shape, node.input(scale).dtype)


@rule("MatMulNBits", "MatMulBnb4", domain=MICROSOFT)
def matmul_n_bits(node: Node) -> Value:
    inner, columns = node.attribute("K", int), node.attribute("N", int)
    node.require_shape(5, columns)
    return Value(product_shape(node, node.shape(0), (ONE * inner, ONE * columns)), node.input(0).dtype)


@rule("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(node: Node) -> Value:
    """Unlike Gather, it runs on an index past the end of its table."""
    table, indices = node.input(0), node.input(1)
    axis = node.axis(table.rank, 0, "gather_axis")
    packed = 8 // node.attribute("bits", int, 4) if table.dtype == "uint8" else 1
    shape = with_axis(table.shape, axis, *indices.shape)
    return Value((*shape[:-1], shape[-1] * packed), node.input(2).dtype)


@rule("QGemm", domain=MICROSOFT)
def quantized_gemm(node: Node) -> Value:
    shape = gemm_shape(node, 0, 3, 6)
    node.require_single(1, 2, 7, 8)
    _require_one_or_each(node, shape[1], 4, 5)
    return Value(shape, node.input(8).dtype if node.optional(8) else "float32")


@rule("ConvInteger")
def conv_integer(node: Node) -> Value:
    shape = convolved(node, node.shape(0), node.shape(1))
    node.require_single(2)
    _require_one_or_each(node, shape[1], 3)
    return Value(shape, "int32")


def _channels_first(node: Node, shape: Shape) -> Shape:
    return (*shape[:1], *shape[-1:], *shape[1:-1]) if node.flag("channels_last") else shape


def _channels_back(node: Node, shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1]) if node.flag("channels_last") else shape


@rule("QLinearConv")
@rule("QLinearConv", domain=MICROSOFT)
def qlinear_conv(node: Node) -> Value:
    shape = convolved(node, _channels_first(node, node.shape(0)), node.shape(3), 8)
    node.require_single(1, 2, 6, 7)
    _require_one_or_each(node, shape[1], 4, 5)
    return Value(_channels_back(node, shape), node.input(7).dtype)


@rule("QLinearAveragePool", "QLinearGlobalAveragePool", domain=MICROSOFT)
def qlinear_pool(node: Node) -> Value:
    node.require_single(1, 2, 3, 4)
    x = _channels_first(node, node.shape(0))
    if "Global" in node.op:
        node.expect(len(x) >= 3, "its input needs at least three axes")
        node.require(product(x[2:]) >= 1, "its input is empty")
        shape = (*x[:2], *[ONE] * (len(x) - 2))
    else:
        shape = pooled(node, x)
        node.require(or_(not node.flag("channels_last"), product(shape[2:]) >= 1), "its output is empty")
    return Value(_channels_back(node, shape), node.input(0).dtype)


@rule("QLinearAdd", "QLinearMul", domain=MICROSOFT)
def qlinear_binary(node: Node) -> Value:
    node.require_single(1, 2, 4, 5, 6, 7)
    return Value(node.broadcast(node.shape(0), node.shape(3)), node.input(0).dtype)


@rule("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", domain=MICROSOFT)
def qlinear_unary(node: Node) -> Value:
    node.require_single(1, 2, 3, 4)
    if node.op == "QLinearSoftmax":
        node.axis(node.input(0).rank, -1)
    return Value(node.shape(0), node.input(0).dtype)


@rule("QLinearConcat", domain=MICROSOFT)
def qlinear_concat(node: Node) -> Value:
    parts = node.tensors()[2::3]
    return Value(joined(node, parts, node.axis(parts[0].rank, None)).shape, node.input(1).dtype)


@rule("QLinearWhere", domain=MICROSOFT)
def qlinear_where(node: Node) -> Value:
    node.require_single(2, 3, 5, 6, 7, 8)
    return Value(node.broadcast(node.shape(0), node.shape(1), node.shape(4)), node.input(1).dtype)
