"""The fused operators of the com.microsoft domain."""

import numpy as np
from onnx_cases import Case, Input, SizesOf

from .common import F32, MS, cases, dims, maybe, sizes
from .elementwise import unary
from .images import conv
from .layers import rotary_embedding
from .quantized import ONE, ZERO, u8
from .rearranging import by_coordinates, trilu
from .reducing import gemm, matmul_shapes

cases("Gelu", "QuickGelu", domain=MS)(unary)
cases("Trilu", domain=MS)(trilu)


@cases("GatherND", domain=MS)
def contrib_gather(rng, op):
    return by_coordinates(rng, op, batches=False)


@cases("GridSample", domain=MS)
def contrib_grid_sample(rng, op):
    return Case([Input([2, 3, *sizes(rng, 2)]), Input([2, *sizes(rng, 2), 2])])


@cases("FusedGemm", "FusedConv", domain=MS)
def with_activation(rng, op):
    case = (gemm if op == "FusedGemm" else conv)(rng, op)
    case.attributes["activation"] = "Relu"
    return case


@cases("BiasGelu", "FastGelu", domain=MS)
def bias_gelu(rng, op):
    shape = dims(rng, 1)
    return Case([Input(shape), Input(shape[-1:]) if op == "BiasGelu" else maybe(rng, Input(shape[-1:]))])


@cases("FusedMatMul", "TransposeMatMul", domain=MS)
def fused_matmul(rng, op):
    shapes, attributes = list(matmul_shapes(rng)), {}
    for position, letter in enumerate("AB"):
        shape = shapes[position]
        if rng.random() < 0.5:
            shape, attributes[f"trans{letter}"] = shape[:-2] + shape[-2:][::-1], 1
        if op == "FusedMatMul" and len(shapes[0]) == len(shapes[1]) > 2 and rng.random() < 0.7:
            shape, attributes[f"transBatch{letter}"] = [shape[-2], *shape[:-2], shape[-1]], 1
        shapes[position] = shape
    return Case([Input(shape) for shape in shapes], attributes)


@cases("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", domain=MS)
def skip_layer_normalization(rng, op):
    shape = dims(rng, 2, 3)
    vector = Input(shape[-1:])
    extras = [maybe(rng, vector) for _ in range(1 if "Simplified" in op else 2)]
    return Case([Input(shape), Input(rng.choice([shape, shape[-2:]])), vector, *extras], outputs=rng.choice([1, 4]))


@cases("EmbedLayerNormalization", "QEmbedLayerNormalization", domain=MS)
def embed_layer_normalization(rng, op):
    ids, segments, dtype = Input(sizes(rng, 2), "int32"), rng.random() < 0.5, "uint8" if op[0] == "Q" else F32
    tables = [np.ones([5, 4], dtype), np.ones([6, 4], dtype), np.ones([2, 4], dtype) if segments else None]
    inputs = [ids, ids if segments else None, *tables, np.ones(4, dtype), np.ones(4, dtype), maybe(rng, ids)]
    if op[0] == "Q":
        scaling = [each if position != 2 or segments else None for each in (ONE, ZERO) for position in range(5)]
        return Case(inputs + scaling, outputs=2)
    return Case([*inputs, maybe(rng, ids)], outputs=rng.randint(2, 3))


@cases("Attention", "QAttention", domain=MS)
def packed_attention(rng, op):
    (batch, length, features, past), heads = sizes(rng, 4), rng.randint(1, 2)
    cache = maybe(rng, Input([2, batch, heads, past, 2]))
    seen, columns = length + (past if cache else 0), 6 * heads
    mask = maybe(rng, Input(rng.choice([[batch], [2 * batch], [batch, seen], [batch, length, seen]]), "int32"))
    bias, attributes = np.ones(columns, F32), {"num_heads": heads, "unidirectional": maybe(rng, 1)}
    if op == "QAttention":
        inputs = [
            u8([batch, length, features]),
            np.ones([features, columns], "uint8"),
            bias,
            ONE,
            ONE,
            mask,
            ZERO,
            ZERO,
            cache,
        ]
    else:
        scores = None if cache else maybe(rng, Input([rng.choice([1, batch]), heads, length, seen]))
        inputs = [Input([batch, length, features]), np.ones([features, columns], F32), bias, mask, cache, scores]
    return Case(inputs, attributes, 2 if cache else 1)


@cases("MultiHeadAttention", domain=MS)
def multi_head_attention(rng, op):
    (batch, length, keys, past), heads, split = sizes(rng, 4), rng.randint(1, 2), rng.random() < 0.25
    cache = None if split else maybe(rng, Input([batch, heads, past, 2]))
    seen, key = keys + (past if cache else 0), Input([batch, heads, keys, 2] if split else [batch, keys, 2 * heads])
    mask = maybe(rng, Input(rng.choice([[batch], [batch, seen], [batch, length, seen]]), "int32"))
    scores = maybe(rng, Input([rng.choice([1, batch]), heads, length, seen]))
    inputs = [
        Input([batch, length, 2 * heads]),
        key,
        key,
        maybe(rng, np.ones(6 * heads, F32)),
        mask,
        scores,
        cache,
        cache,
    ]
    return Case(inputs, {"num_heads": heads}, 3 if cache else 1, smallest=int(bool(cache)))


@cases("GroupQueryAttention", domain=MS)
def group_query_attention(rng, op):
    (batch, length, past), groups, rotary = sizes(rng, 3, 1, 3), rng.randint(1, 2), maybe(rng, 1)
    heads, cache = groups * rng.randint(1, 2), maybe(rng, Input([batch, groups, past, 16]))
    key, seen = maybe(rng, Input([batch, length, 16 * groups])), length + (past if cache else 0)
    if key and cache and past >= length and (batch == 1 or length in (1, past)) and rng.random() < 0.5:
        key, seen = np.ones([batch, 0, 16 * groups], F32), past  # it shares another layer's cache
    query = Input([batch, length, 16 * (heads if key is not None else heads + 2 * groups)])
    lengths = [SizesOf([seen - 1] * batch, 1, dtype="int32"), SizesOf([seen], scalar=True, dtype="int32")]
    tables = [np.ones([6, 8], F32) if rotary else None] * 2
    return Case(
        [query, key, key, cache, cache, *lengths, *tables, None, None, maybe(rng, np.ones(heads, F32))],
        {"num_heads": heads, "kv_num_heads": groups, "do_rotary": rotary},
        3,
    )


@cases("RotaryEmbedding", domain=MS)
def contrib_rotary_embedding(rng, op):
    case = rotary_embedding(rng, op)
    x, table = case.inputs[0], Input([5, case.inputs[1].shape[-1]])
    each = [x.shape[0], x.shape[-2]]
    case.inputs = [x, rng.choice([Input(each, "int64"), np.full(each, 3), SizesOf([1], 2)]), table, table]
    case.opset, case.attributes["is_packed_batching"] = 21, maybe(rng, 1)
    return case
