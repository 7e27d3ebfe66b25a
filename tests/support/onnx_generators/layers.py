"""Normalization, losses, recurrent layers, signals and attention."""

import numpy as np
from onnx_cases import Case, Input

from .common import F32, an_axis, cases, dims, ints, maybe, scalar, sizes, stretchable


@cases("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalization(rng, op):
    shape = dims(rng, 1)
    axis, full = an_axis(rng, len(shape)), op == "LayerNormalization"
    scale = rng.choice([shape[axis:], stretchable(rng, shape)])
    inputs = [Input(shape), Input(scale), maybe(rng, Input(scale)) if full else None]
    return Case(inputs, {"axis": axis}, rng.randint(1, 3) if full else 1, 23 if op == "RMSNormalization" else 21)


@cases("BatchNormalization", "InstanceNormalization", "GroupNormalization")
def by_channel(rng, op):
    shape = [2, 4, *dims(rng, op == "InstanceNormalization", 3)]
    if op == "BatchNormalization":
        training = maybe(rng, 1)
        return Case([Input(shape), *[Input([4])] * 4], {"training_mode": training}, 3 if training else 1)
    return Case([Input(shape), Input([4]), Input([4])], {"num_groups": 2} if op == "GroupNormalization" else {})


@cases("MeanVarianceNormalization", "LRN")
def on_images(rng, op):
    return Case([Input(sizes(rng, 4))], {"size": 3} if op == "LRN" else {"axes": maybe(rng, [1, 2])})


@cases("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(rng, op):
    rest = dims(rng, 0, 2)
    inputs = [Input([2, 3, *rest]), Input([2, *rest], "int64"), maybe(rng, Input([3]))]
    return Case(inputs, {"reduction": rng.choice(["none", "sum", "mean"]), "ignore_index": maybe(rng, 1)})


@cases("RNN", "GRU", "LSTM")
def recurrent(rng, op):
    direction, (steps, batch, features, hidden) = rng.choice(["forward", "reverse", "bidirectional"]), sizes(rng, 4)
    ways, rows = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * hidden
    state = Input([ways, batch, hidden])
    optional = [Input([ways, 2 * rows]), rng.choice([Input([batch], "int32"), np.full(batch, steps, "int32")]), state]
    optional += [state, Input([ways, 3 * hidden])] * (op == "LSTM")
    inputs = [Input([steps, batch, features]), *[Input([ways, rows, n], nonempty=True) for n in (features, hidden)]]
    attributes = {"direction": direction, "hidden_size": hidden}
    return Case(inputs + [maybe(rng, each) for each in optional], attributes, 2 + (op == "LSTM"))


@cases("HannWindow", "HammingWindow", "BlackmanWindow")
def signal_window(rng, op):
    return Case([scalar(rng, rng.randint(1, 6), 2)], {"output_datatype": maybe(rng, 11)})


@cases("MelWeightMatrix")
def mel(rng, op):
    return Case([scalar(rng, 4), np.int64(rng.randint(8, 20)), np.int64(8192), F32(0), F32(2000)])


@cases("DFT")
def dft(rng, op):
    shape, half, inverse = [*dims(rng, 2, 3), rng.randint(1, 2)], maybe(rng, 1), maybe(rng, 1)
    axis, length = rng.randrange(1, len(shape) - 1), maybe(rng, scalar(rng, rng.randint(1, 6), 1))
    attributes = {"onesided": half, "inverse": inverse}
    if rng.random() < 0.5:
        return Case([Input(shape), length], attributes | {"axis": axis}, opset=17)
    return Case([Input(shape), length, maybe(rng, np.int64(axis))], attributes)


@cases("STFT")
def stft(rng, op):
    length = rng.randint(2, 5)
    frame = rng.choice([[Input([length])], [None, scalar(rng, length)], [Input([length]), np.int64(length)]])
    return Case(
        [Input([2, rng.randint(5, 12), 1]), scalar(rng, rng.randint(1, 3)), *frame], {"onesided": maybe(rng, 0)}
    )


@cases("Attention")
def attention(rng, op):
    (batch, queries, keys, size, value_size, past), groups = sizes(rng, 6), rng.randint(1, 2)
    heads, has_past, attributes = groups * rng.randint(1, 2), rng.random() < 0.5, {"is_causal": maybe(rng, 1)}
    shapes = [[batch, heads, queries, size], [batch, groups, keys, size], [batch, groups, keys, value_size]]
    if rng.random() < 0.5:
        shapes = [[b, length, count * each] for b, count, length, each in shapes]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    mask = Input([*stretchable(rng, [batch, heads]), queries, keys + past * has_past], rng.choice(["bool", "float32"]))
    inputs, opset = [*map(Input, shapes), maybe(rng, mask)], rng.choice([23, 24, 25])
    if has_past:
        inputs += [Input([batch, groups, past, size]), Input([batch, groups, past, value_size])]
    elif opset > 23:
        inputs += [None, None, maybe(rng, ints(rng, [keys] * batch))]
    return Case(inputs, attributes, rng.randint(3, 4) if has_past else 1, opset)


@cases("RotaryEmbedding")
def rotary_embedding(rng, op):
    (batch, heads, length), size, rotated = sizes(rng, 3, 1, 3), rng.choice([4, 6]), maybe(rng, 2)
    folded, by_position = rng.random() < 0.5, rng.random() < 0.5
    x = Input([batch, length, heads * size] if folded else [batch, heads, length, size])
    table = Input([*([5] if by_position else [batch, length]), (rotated or size) // 2])
    positions = rng.choice([Input([batch, length], "int64"), np.full([batch, length], 3)]) if by_position else None
    attributes = {"num_heads": heads if folded or rotated else None, "rotary_embedding_dim": rotated}
    return Case([x, table, table, positions], attributes, opset=23)


@cases("CausalConvWithState")
def causal_convolution(rng, op):
    batch, channels, length, kernel = sizes(rng, 4, 2)
    weights, bias = np.ones([channels, 1, kernel], F32), maybe(rng, np.ones(channels, F32))
    state = maybe(rng, Input([batch, channels, kernel - 1]))
    return Case([Input([batch, channels, length]), weights, bias, state], outputs=2, opset=27, smallest=1)
