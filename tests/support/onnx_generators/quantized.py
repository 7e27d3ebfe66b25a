"""Quantized operators."""

import numpy as np
from onnx_cases import Case, Input, SizesOf

from .common import F32, MS, an_axis, cases, dims, maybe, sizes, stretchable
from .images import conv_parts, window
from .reducing import gemm, matmul_shapes

ONE, ZERO = F32(1), np.uint8(0)


def u8(shape):
    return Input(shape, "uint8")


@cases("QuantizeLinear", "DequantizeLinear")
def linear(rng, op, blocks=True):
    shape = dims(rng, 1, 3)
    axis, block = an_axis(rng, len(shape)), maybe(rng, 2) if blocks else None
    each = rng.choice([[], [1], [shape[axis]]])
    if block:
        each = [(size + 1) // 2 if a == axis % len(shape) else size for a, size in enumerate(shape)]
    x, zero = Input(shape) if op == "QuantizeLinear" else Input(shape, "int8"), Input(each, "int8")
    return Case([x, Input(each), maybe(rng, zero) if blocks else zero], {"axis": axis, "block_size": block})


@cases("QuantizeLinear", "DequantizeLinear", domain=MS)
def contrib_linear(rng, op):
    return linear(rng, op, blocks=False)


@cases("DynamicQuantizeLinear")
def dynamic_quantize(rng, op):
    return Case([Input(dims(rng))], outputs=3)


@cases("MatMulInteger", "QLinearMatMul")
@cases("DynamicQuantizeMatMul", "MatMulIntegerToFloat", domain=MS)
def quantized_matmul(rng, op):
    a, b = matmul_shapes(rng)
    each = rng.choice([[], b[-1:] if len(b) == 2 else [*b[:-2], 1, b[-1]] if len(b) > 2 else []])
    scale, zero, bias = (
        np.ones(each, F32),
        np.zeros(each, "uint8"),
        maybe(rng, np.ones(b[-1:], F32)) if len(b) > 1 else None,
    )
    weights = Input(b, "uint8", nonempty=True, fixed=op in ("DynamicQuantizeMatMul", "MatMulIntegerToFloat"))
    inputs = {
        "MatMulInteger": [u8(a), weights, maybe(rng, ZERO), maybe(rng, zero)],
        "QLinearMatMul": [u8(a), ONE, ZERO, weights, scale, zero, ONE, ZERO],
        "DynamicQuantizeMatMul": [Input(a), weights, scale, maybe(rng, zero), bias],
        "MatMulIntegerToFloat": [u8(a), weights, ONE, scale, maybe(rng, ZERO), maybe(rng, zero), bias],
    }
    return Case(inputs[op])


@cases("MatMulNBits", domain=MS)
def matmul_n_bits(rng, op):
    blocks, columns = sizes(rng, 2, 1, 3)
    inputs = [
        Input([*dims(rng, 0, 2), 16 * blocks]),
        np.zeros([columns, blocks, 8], "uint8"),
        np.ones([columns, blocks], F32),
    ]
    attributes = {"K": 16 * blocks, "N": columns, "bits": 4, "block_size": 16}
    return Case([*inputs, None, None, maybe(rng, np.ones(columns, F32))], attributes)


@cases("GatherBlockQuantized", domain=MS)
def gather_block_quantized(rng, op):
    bits, chosen = rng.choice([4, 8]), rng.choice([Input(dims(rng, 1, 2), "int64"), SizesOf([1, 2], 6)])
    inputs = [np.zeros([4, 4 * bits], "uint8"), chosen, np.ones([4, 2], F32)]
    return Case(inputs, {"bits": bits, "block_size": 16, "gather_axis": 0, "quantize_axis": 1})


@cases("QGemm", domain=MS)
def quantized_gemm(rng, op):
    case = gemm(rng, op)
    a, b, bias = case.inputs
    tail = [bias and Input(bias.shape, "int32"), *rng.choice([[], [ONE, ZERO]])]
    return Case([u8(a.shape), ONE, ZERO, u8(b.shape), ONE, ZERO, *tail], case.attributes)


@cases("ConvInteger", "QLinearConv")
def quantized_conv(rng, op):
    x, shape, attributes = conv_parts(rng)
    weights, each = np.ones(shape, "uint8"), rng.choice([[], shape[:1]])
    if op == "ConvInteger":
        return Case([u8(x), weights, maybe(rng, ZERO), maybe(rng, ZERO)], attributes)
    bias = maybe(rng, np.ones(shape[0], "int32"))
    return Case([u8(x), ONE, ZERO, weights, np.ones(each, F32), np.zeros(each, "uint8"), ONE, ZERO, bias], attributes)


def channels_last(rng, case):
    if rng.random() < 0.5:
        batch, channels, *rest = case.inputs[0].shape
        case.inputs[0].shape, case.attributes["channels_last"] = [batch, *rest, channels], 1
    return case


@cases("QLinearConv", domain=MS)
def contrib_conv(rng, op):
    return channels_last(rng, quantized_conv(rng, op))


@cases("QLinearAveragePool", "QLinearGlobalAveragePool", domain=MS)
def quantized_pool(rng, op):
    rank = rng.randint(1, 3)
    attributes = {} if "Global" in op else window(rng, rank, dilations=False) | {"ceil_mode": maybe(rng, 1)}
    return channels_last(rng, Case([u8([2, 3, *sizes(rng, rank, 2, 7)]), ONE, ZERO, ONE, ZERO], attributes))


@cases("QLinearAdd", "QLinearMul", domain=MS)
def quantized_binary(rng, op):
    shape = dims(rng)
    return Case([u8(stretchable(rng, shape)), ONE, ZERO, u8(stretchable(rng, shape)), ONE, ZERO, ONE, ZERO])


@cases("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", domain=MS)
def quantized_unary(rng, op):
    shape = dims(rng, 1)
    attributes = {"opset": 13, "axis": an_axis(rng, len(shape))} if op == "QLinearSoftmax" else {}
    return Case([Input(shape, "uint8", fixed=bool(attributes)), ONE, ZERO, ONE, ZERO], attributes)


@cases("QLinearConcat", domain=MS)
def quantized_concat(rng, op):
    shape = dims(rng, 1, 3)
    return Case([ONE, ZERO, *[u8(shape), ONE, ZERO] * rng.randint(2, 3)], {"axis": an_axis(rng, len(shape))})


@cases("DynamicQuantizeLSTM", domain=MS)
def quantized_lstm(rng, op):
    steps, batch, features, hidden = sizes(rng, 4)
    weights = [np.ones([1, rows, 4 * hidden], "uint8") for rows in (features, hidden)]
    state, scaling = maybe(rng, Input([1, batch, hidden])), [np.ones(1, F32), np.zeros(1, "uint8")] * 2
    inputs = [Input([steps, batch, features]), *weights, None, None, state, state, None, *scaling]
    return Case(inputs, {"hidden_size": hidden}, 3)


@cases("MatMulInteger16", domain=MS)
def matmul_int16(rng, op):
    return Case([Input(shape, "int16") for shape in matmul_shapes(rng)])


@cases("MatMulBnb4", domain=MS)
def matmul_bnb4(rng, op):
    columns = rng.randint(1, 3)
    inputs = [Input([*dims(rng, 0, 2), 16]), np.zeros(8 * columns, "uint8"), np.ones(columns, F32)]
    return Case(inputs, {"K": 16, "N": columns, "block_size": 16, "quant_type": 1})


@cases("QLinearWhere", domain=MS)
def quantized_where(rng, op):
    shape = dims(rng, 1)
    sides = [each for _ in range(2) for each in (u8(stretchable(rng, shape)), ONE, ZERO)]
    return Case([Input(stretchable(rng, shape), "bool"), *sides, ONE, ZERO])
