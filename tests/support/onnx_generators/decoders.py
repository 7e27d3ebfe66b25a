"""Mixtures of experts, linear attention and the other fused layers of recent decoders."""

import math

import numpy as np
from onnx_cases import Case, Input

from .common import F32, MS, cases, dims, maybe, sizes


def weights(rng, *shape):
    return Input(list(shape), nonempty=True) if rng.random() < 0.3 else np.ones(shape, F32)


@cases("MoE", "QMoE", domain=MS)
def mixture(rng, op):
    tokens, experts, hidden, inner = dims(rng, 1, 2), rng.randint(1, 3), 32, rng.choice([16, 32, 48])
    activation = rng.choice(["relu", "silu", "swiglu", "swiglu"])
    up = inner * (2 if activation == "swiglu" else 1)
    attributes = {"k": rng.randint(1, experts), "activation_type": activation, "swiglu_fusion": int(up > inner)}
    inputs = [Input([*tokens, hidden]), Input([math.prod(tokens), experts])]
    bits, block = rng.choice([2, 4, 8]), rng.choice([None, 16])
    transposed = block is None and rng.random() < 0.4
    for rows, columns in ((up, hidden), (hidden, inner)):
        outer, last = (columns, rows) if transposed else (rows, columns)
        if op == "MoE":
            inputs.append(np.ones([experts, outer, last], F32))
        else:
            scales = np.ones([experts, rows, columns // block] if block else [experts, rows], F32)
            inputs += [np.ones([experts, outer, last * bits // 8], "uint8"), scales]
        inputs.append(maybe(rng, weights(rng, experts, rows)))
    if op == "QMoE":
        attributes |= {"expert_weight_bits": bits, "block_size": block}
        inputs += [None] * 6 + [maybe(rng, inputs[1])]
    return Case(inputs, attributes)


@cases("MoEGroupRouter", domain=MS)
def group_router(rng, op):
    groups, each = sizes(rng, 2, 1, 3)
    kept = rng.randint(1, groups)
    attributes = {"n_group": groups, "topk_group": kept, "top_k": rng.randint(1, kept * each)}
    return Case([Input([*dims(rng, 0, 2), groups * each]), Input([groups * each])], attributes)


def update(rng, decay, rate):
    name = rng.choice(["linear", "gated", "delta", "gated_delta"])
    return name, [Input(decay) if "gated" in name else None, Input(rate) if "delta" in name else None]


@cases("LinearAttention", domain=MS)
def linear_attention(rng, op):
    heads, groups = rng.choices([1, 2, 4], k=2)
    keys = rng.choice([groups, min(heads, groups)])
    batch, length, size, value_size = sizes(rng, 4, 1, 3)
    name, gates = update(rng, [batch, length, groups * rng.choice([1, size])], [batch, length, rng.choice([1, groups])])
    inputs = [Input([batch, length, width]) for width in (heads * size, keys * size, groups * value_size)]
    attributes = {"q_num_heads": heads, "kv_num_heads": groups, "update_rule": name}
    return Case([*inputs, maybe(rng, Input([batch, groups, size, value_size])), *gates], attributes, 2)


@cases("GatedDeltaNet", domain=MS)
def gated_delta_net(rng, op):
    batch, length, heads, size, value_size = sizes(rng, 5, 1, 3)
    tokens, groups = rng.choice([[batch, length], [batch * length]]), heads * rng.randint(1, 2)
    name, gates = update(rng, [*tokens, groups, *[size] * rng.randint(0, 1)], [*tokens, groups])
    state, query = Input([batch, groups, value_size, size]), Input([*tokens, heads, size])
    inputs = [query, query, Input([*tokens, groups, value_size])]
    if rng.random() < 0.3:
        inputs = [Input([*tokens, 2 * heads * size + groups * value_size]), None, None]
    elif len(tokens) == 2:
        state = maybe(rng, state)
    activation = maybe(rng, "softplus") if gates[0] else None
    biases = [weights(rng, groups), weights(rng, groups)] if activation else []
    return Case([*inputs, None, *gates, state, *biases], {"update_rule": name, "gate_activation": activation}, 2)


@cases("LinearAttentionGate", domain=MS)
def linear_attention_gate(rng, op):
    shape, outputs = dims(rng, 1, 3), rng.randint(1, 2)
    each = weights(rng, shape[-1])
    return Case([Input(shape), each, each, Input(shape) if outputs == 2 else None], outputs=outputs)


@cases("GatedRMSNorm", domain=MS)
def gated_rms_norm(rng, op):
    heads, size = sizes(rng, 2, 1, 3)
    x = Input([*dims(rng, 0, 2), heads * size])
    return Case([x, weights(rng, size), x])


@cases("GatedAdd", domain=MS)
def gated_add(rng, op):
    shape = dims(rng, 1, 3)
    return Case([Input(shape), Input(shape), Input([*shape[:-1], 1])])


@cases("CausalConvWithState", domain=MS)
def causal_convolution(rng, op):
    (batch, length, width, dilation), last = sizes(rng, 4, 1, 3), rng.randint(0, 1)
    channels, kept = sizes(rng, rng.randint(1, 1 + last), 1, 3), (width - 1) * dilation
    x, state = [[batch, steps, *channels] if last else [batch, *channels, steps] for steps in (length, kept)]
    count = math.prod(channels)
    inputs = [Input(x), weights(rng, count, 1, width), maybe(rng, weights(rng, count))]
    return Case([*inputs, maybe(rng, Input(state)) if kept else None], {"channels_last": last, "dilation": dilation}, 2)


@cases("MRotaryEmbedding", domain=MS)
def multimodal_rotary(rng, op):
    (batch, length, heads), size = sizes(rng, 3, 1, 3), rng.choice([6, 8])
    x, table = rng.choice([[batch, length, heads * size], [batch, heads, length, size]]), Input([5, 3], nonempty=True)
    attributes = {"mrope_section": [1, 1, 1], "mrope_layout": rng.randint(0, 1), "is_packed_batching": maybe(rng, 1)}
    attributes |= {"rotary_embedding_dim": 6, "num_heads": heads} if size > 6 or rng.random() < 0.3 else {}
    each = [3, batch, length]
    return Case([Input(x), rng.choice([Input(each, "int64"), np.full(each, 3)]), table, table], attributes)


@cases("BranchwiseRMSNorm", "HyperConnectionPreMix", "HyperConnectionPostMix", domain=MS)
def streams(rng, op):
    outer, (count, features), flat = dims(rng, 0, 2), sizes(rng, 2, 1, 3), rng.random() < 0.5
    x = Input([*outer, count * features] if flat else [*outer, count, features])
    endings = [[count], [count, 1], [count, features], *[[count * features]] * (flat and "Pre" in op)]
    gates = Input(outer + rng.choice(endings))
    others = {
        "BranchwiseRMSNorm": [maybe(rng, Input(rng.choice([[count * features], [count, features], [features]])))],
        "HyperConnectionPreMix": [gates],
        "HyperConnectionPostMix": [Input([*outer, features]), gates, maybe(rng, Input([*outer, count, count]))],
    }
    return Case([x, *others[op]], {"num_branches": count if flat else None})


@cases("ScaledSiLU", domain=MS)
def scaled_silu(rng, op):
    return Case([Input(dims(rng)), maybe(rng, Input(sizes(rng, rng.random() < 0.3, 1, 1)))])


@cases("EngramGate", domain=MS)
def engram_gate(rng, op):
    shape, outputs = sizes(rng, 4, 1, 3), rng.randint(1, 2)
    scales = [weights(rng, *shape[2:]) for _ in range(1 + outputs)]
    return Case([Input(shape), Input(shape), Input([*shape[:2], shape[3]]), *scales], outputs=outputs)


@cases("NGramHashMapping", domain=MS)
def n_gram_hashes(rng, op):
    (batch, length, each), longest = sizes(rng, 3, 1, 3), rng.randint(2, 3)
    heads = [7] * ((longest - 1) * each)
    extras = [Input([batch, longest - 1], "int64"), heads, np.int64(2), Input([batch, length], "int32")]
    inputs = [Input([batch, length], "int64"), Input([longest], "int64"), heads, *(maybe(rng, x) for x in extras)]
    return Case(inputs, {"max_ngram_size": longest, "n_head_per_ngram": each, "pad_id": 0}, 2)
