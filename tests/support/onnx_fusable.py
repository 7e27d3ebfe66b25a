"""Random chains of the patterns that onnxruntime's optimizers rewrite, with axes that are named well or badly."""

import math
import random
from collections import Counter

import numpy as np
from onnx_cases import constant
from onnx_judge import Runtime, RuntimeFailedError, agrees, onnx
from onnx_labelling import dynamic_axes, moved
from onnx_models import contract_of

from shapegate.frontends import ModelOptions

helper, FLOAT, END = onnx.helper, onnx.TensorProto.FLOAT, 2**63 - 1
MODES = {
    "default": ModelOptions(),
    "as-written": ModelOptions(as_written=True),
    "allow-empty": ModelOptions(allow_empty=True),
}
_NAMINGS = ["shared", "shared", "own", "none", "placeholder", "fixed"]


class Chain:
    """Each pattern takes the last tensor and its shape at the example, and returns the next."""

    def __init__(self, rng):
        self.rng, self.nodes, self.inputs, self.constants, self.example = rng, [], [], [], {}
        self._namings = rng.sample(_NAMINGS, rng.randint(1, 3))

    def input(self, shape):
        name = f"in{len(self.inputs)}"
        dims = [
            {"shared": f"n{size}", "own": f"{name}_{axis}", "none": None, "placeholder": "?", "fixed": size}[
                "fixed" if size in (1, 16) and self.rng.random() < 0.7 else self.rng.choice(self._namings)
            ]
            for axis, size in enumerate(shape)
        ]
        self.inputs.append(helper.make_tensor_value_info(name, FLOAT, dims))
        self.example[name] = list(shape)
        return name

    def weights(self, *shape):
        return np.full(shape, 0.5, "float32")

    def operand(self, shape):
        return self.rng.choice([self.input, self.input, lambda shape: self.weights(*shape)])(shape)

    def broadcasting(self, shape):
        return self.operand(self.rng.choice([shape, shape, shape[-1:], [1, *shape[1:]], [*shape[:-1], 1]]))

    def op(self, op, *inputs, **attributes):
        names = []
        for each in inputs:
            if not isinstance(each, str):
                value = np.float32(each) if isinstance(each, float) else each
                self.constants.append(constant(f"c{len(self.constants)}", value))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(op, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def either_way(self, op, a, b):
        return self.op(op, *self.rng.choice([(a, b), (a, b), (b, a)]))

    def size(self, x, axis):
        return self.op("Gather", self.op("Shape", x), axis)

    def vector(self, *sizes):
        parts = [self.op("Unsqueeze", size, [0]) if isinstance(size, str) else [size] for size in sizes]
        return self.op("Concat", *parts, axis=0)

    def model(self, last, shape):
        self.nodes.append(helper.make_node(self.rng.choice(["Neg", "Identity"]), [last], ["y"]))
        declared = self.rng.choice([None, None, None, [f"n{size}" for size in shape], [None, *shape[1:]], shape])
        output = helper.make_tensor_value_info("y", FLOAT, declared)
        graph = helper.make_graph(self.nodes, "chain", self.inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", self.rng.choice([13, 17])), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        if any(node.op_type == "LayerNormalization" for node in self.nodes):
            model.opset_import[0].version = 17
        return onnx.shape_inference.infer_shapes(model) if self.rng.random() < 0.3 else model


def product(c, x, shape):
    result = [*shape[:-1], c.rng.choice([4, 16])]
    weights = c.operand([shape[-1], result[-1]])
    if len(shape) == 2 and c.rng.random() < 0.4:
        return c.either_way("Sum", c.op("Gemm", x, weights), c.broadcasting(result)), result
    y = c.op("MatMul", c.op("Mul", x, 0.5) if c.rng.random() < 0.2 else x, weights)
    return c.either_way("Add", y, c.broadcasting(result)), result


def transposed_product(c, x, shape):
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    y = c.op("MatMul", x, c.op("Transpose", c.input(shape), perm=order))
    result = [*shape[:-1], shape[-2]]
    return c.op("Softmax", c.op("Add", c.op("Div", y, 2.0), c.broadcasting(result))), result


def gelu(c, x, shape):
    x = c.either_way("Add", x, c.operand(shape[-1:]))
    if c.rng.random() < 0.4:
        return c.op(c.rng.choice(["Gelu", "FastGelu"]), x, domain="com.microsoft"), shape
    erf = c.op("Add", c.op("Erf", c.op("Div", x, math.sqrt(2))), 1.0)
    return c.op("Mul", c.op("Mul", x, erf), 0.5), shape


def gated(c, x, shape):
    return c.either_way("Mul", c.op("Mul", x, c.op("Sigmoid", x)), c.broadcasting(shape)), shape


def normalization(c, x, shape):
    for other in c.rng.choice([[], [shape], [shape], [shape[-1:], shape], [[1, *shape[1:]]], [shape[1:]]]):
        x = c.either_way("Add", x, c.operand(other))
    scale, bias, kind = c.operand(shape[-1:]), c.operand(shape[-1:]), c.rng.choice(["node", "mean", "rms"])
    if kind == "node":
        return c.op("LayerNormalization", x, scale, bias), shape
    if kind == "mean":
        x = c.op("Sub", x, c.op("ReduceMean", x, axes=[-1]))
    deviation = c.op("Sqrt", c.op("Add", c.op("ReduceMean", c.op("Pow", x, 2.0), axes=[-1]), 1e-5))
    y = c.either_way("Mul", c.op("Div", x, deviation), scale)
    return c.op("Add", y, bias) if kind == "mean" else y, shape


def positions(c, x, shape):
    length, start = c.size(x, len(shape) - 2), c.rng.choice([0, 0, 2, None])
    start = c.size(c.input([3]), 0) if start is None else start
    rows = c.op("Gather", c.weights(shape[-2] + 4, shape[-1]), c.op("Range", start, c.op("Add", length, start), 1))
    return (c.op("Add", x, rows), shape) if c.rng.random() < 0.7 else (rows, shape[-2:])


def heads(c, x, shape):
    source = c.rng.choice([x, x, None]) or c.input(shape)
    kept = [c.size(source, axis) if c.rng.random() < 0.8 else size for axis, size in enumerate(shape[:-1])]
    last = c.rng.choice([-1, shape[-1], c.size(x, len(shape) - 1)])
    y = c.op("Reshape", x, c.vector(*kept, 1, last))
    if c.rng.random() < 0.5:
        return c.op("Squeeze", y, [-2]), shape
    return c.op("Reshape", y, c.rng.choice([shape, [-1, *shape[1:]]])), shape


def flattened(c, x, shape):
    rows = c.size(x, 0) if len(shape) == 2 else c.op("Mul", c.size(x, 0), c.size(x, 1))
    result = [math.prod(shape[: min(2, len(shape) - 1)]), math.prod(shape[min(2, len(shape) - 1) :])]
    return c.op("Reshape", x, c.vector(rows, result[1])), result


def trivial(c, x, shape):
    """Nodes that an optimizer drops, or merges with the next."""
    match c.rng.randrange(6):
        case 0:
            return c.op("Expand", x, c.rng.choice([[1] * len(shape), shape, c.op("Shape", c.input(shape))])), shape
        case 1:
            return c.op("Add", x, np.zeros(c.rng.choice([[], [1], shape[-1:]]), "float32")), shape
        case 2:
            return c.op("Mul", c.op("Div", 1.0, x), c.broadcasting(shape)), shape
        case 3:
            return c.op("Slice", x, [0], [c.rng.choice([END, shape[-1]])], [-1]), shape
        case 4:
            filler = c.op("ConstantOfShape", c.op("Shape", c.op("Add", x, c.weights(*shape))))
            return filler, shape
    rows = [c.op("Gather", x, [row], axis=0) for row in range(shape[0])]
    return c.op("Concat", *rows, axis=0), shape


def transposes(c, x, shape):
    order = c.rng.sample(range(len(shape)), len(shape))
    y = c.op("Add", c.op("Transpose", x, perm=order), c.broadcasting([shape[axis] for axis in order]))
    return c.op("Transpose", y, perm=np.argsort(order).tolist()), shape


def _convolved(c, x, shape):
    channels, window = c.rng.choice([16, 8, 4]), c.rng.choice([1, 3])
    if window == 3 and c.rng.random() < 0.3:
        x, pads = c.op("Pad", x, [0, 0, 1, 1] * 2), 0
    else:
        pads = window // 2
    y = c.op("Conv", x, c.weights(channels, shape[1], window, window), pads=[pads] * 4)
    return y, [shape[0], channels, *shape[2:]]


def convolution(c, x, shape):
    y, result = _convolved(c, x, shape)
    match c.rng.randrange(6):
        case 0:
            y = c.op("BatchNormalization", y, *[c.weights(result[1])] * 4)
        case 1:
            y = c.op(c.rng.choice(["Add", "Mul"]), y, c.weights(result[1], 1, 1))
        case 2:
            y = c.either_way("Add", y, c.input(result))
        case 3:
            other = c.op("Conv", c.input(shape), c.weights(result[1], shape[1], 1, 1))
            y = c.op(c.rng.choice(["Add", "Sum", "Mul"]), y, other)
        case 4:
            y = c.op("Mul", y, c.op("Sigmoid", c.op("GlobalAveragePool", y)))
    return c.op("Relu", y), result


def joined(c, x, shape):
    (a, first), (b, second) = _convolved(c, x, shape), _convolved(c, c.input(shape), shape)
    return c.op("Concat", a, b, axis=1), [shape[0], first[1] + second[1], *shape[2:]]


def pooling(c, x, shape):
    window = min(c.rng.choice([2, 3]), *shape[2:])
    if padding := int(c.rng.random() < 0.3):
        x = c.op("Pad", x, [0, 0, 1, 1] * 2)
    y = c.op(c.rng.choice(["MaxPool", "AveragePool"]), x, kernel_shape=[window] * 2, strides=[2, 2])
    return y, [*shape[:2], *[(size + 2 * padding - window) // 2 + 1 for size in shape[2:]]]


def resizing(c, x, shape):
    mode = c.rng.choice(["nearest", "linear", "cubic"])
    if c.rng.random() < 0.5:
        return c.op("Resize", x, "", np.float32([1, 1, 2, 2]), mode=mode), [*shape[:2], 2 * shape[2], 2 * shape[3]]
    sizes = c.op("Concat", c.op("Slice", c.op("Shape", x), [0], [2]), [6, 6], axis=0)
    return c.op("Resize", x, "", "", sizes, mode=mode), [*shape[:2], 6, 6]


def channels_last(c, x, shape):
    x = c.op("Transpose", x, perm=[0, 3, 1, 2])
    x = c.op("Mul", x, 0.5) if c.rng.random() < 0.5 else x
    x, shape = c.rng.choice([resizing, resizing, pooling])(c, x, [shape[0], shape[3], *shape[1:3]])
    x = c.op("Relu", x) if c.rng.random() < 0.3 else x
    if c.rng.random() < 0.3:
        return x, shape
    return c.op("Transpose", x, perm=[0, 2, 3, 1]), [shape[0], *shape[2:], shape[1]]


def focus(c, x, shape):
    if shape[2] % 2 or shape[3] % 2:
        return x, shape
    corners = c.rng.choice([[(0, 0), (0, 1), (1, 0), (1, 1)], [(0, 0), (1, 0), (0, 1), (1, 1)]])
    if c.rng.random() < 0.5:
        parts = [c.op("Slice", x, list(corner), [END, END], [2, 3], [2, 2]) for corner in corners]
    else:
        rows = [c.op("Slice", x, [row], [END], [2], [2]) for row in (0, 1)]
        parts = [c.op("Slice", rows[row], [column], [END], [3], [2]) for row, column in corners]
    return c.op("Concat", *parts, axis=1), [shape[0], 4 * shape[1], shape[2] // 2, shape[3] // 2]


def quantized(c, x, shape):
    def rounded(tensor):
        return c.op("DequantizeLinear", c.op("QuantizeLinear", tensor, 0.5, np.uint8(0)), 0.5, np.uint8(0))

    def weights(*sizes):
        return c.op("DequantizeLinear", np.ones(sizes, "uint8"), 0.5, np.uint8(0))

    x = rounded(x)
    for _ in range(c.rng.randint(1, 3)):
        kind = c.rng.randrange(5 if len(shape) == 4 else 3)
        if kind == 0:
            x = c.op(c.rng.choice(["Add", "Mul"]), x, rounded(c.broadcasting(shape)))
        elif kind == 1:
            x = c.op("Conv", x, weights(shape[1], shape[1], 1, 1)) if len(shape) == 4 else c.op("Softmax", x)
        elif kind == 2 and c.rng.random() < 0.5:
            x, shape = c.op("Concat", x, rounded(c.input(shape)), axis=-1), [*shape[:-1], 2 * shape[-1]]
        elif kind == 2:
            x = c.op("MatMul", x, weights(shape[-1], shape[-1]))
        else:
            x, shape = (pooling if kind == 3 else resizing)(c, x, shape)
        x = rounded(x)
    return x, shape


def dynamically_quantized(c, x, shape):
    names = [f"q{len(c.nodes)}_{part}" for part in range(3)]
    c.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], names))
    y = c.op("MatMulInteger", names[0], np.ones([shape[-1]] * 2, "uint8"), names[2], np.uint8(0))
    y = c.op("Mul", c.op("Cast", y, to=FLOAT), c.op("Mul", names[1], 0.5))
    return c.op("Add", y, c.broadcasting(shape)), shape


def appended(c, x, shape):
    past = c.input([*shape[:-2], 7, shape[-1]])
    return c.op("Concat", past, x, axis=-2), [*shape[:-2], shape[-2] + 7, shape[-1]]


_ANY_RANK = [product, product, transposed_product, gelu, gated, normalization, normalization, positions, heads]
_ANY_RANK += [flattened, trivial, trivial, transposes, quantized, dynamically_quantized, appended]
_IMAGES = [convolution, convolution, convolution, joined, pooling, pooling, resizing, focus, quantized, quantized]
_IMAGES += [transposes, trivial, channels_last]


def fusable_model(rng):
    chain = Chain(rng)
    shape = rng.choice([[3, 4], [2, 5, 4], [2, 5, 16], [2, 16, 6, 8], [2, 3, 6, 8]])
    x = chain.input(shape)
    for _ in range(rng.randint(1, 3)):
        x, shape = rng.choice(_IMAGES if len(shape) == 4 else _ANY_RANK)(chain, x, shape)
    return chain.model(x, shape), chain.example


def judge_fusable(seed, requests=30):
    """Counts of what was compared, each certain verdict that is wrong, and each crash that the default admits."""
    rng, tally, wrong = random.Random(f"fusable {seed}"), Counter(), []
    model, example = fusable_model(rng)
    try:
        runtime = Runtime(model)
    except RuntimeFailedError:
        return Counter(unloadable=1), []
    contracts = {mode: contract_of(model, options) for mode, options in MODES.items()}
    axes, valid = dynamic_axes(runtime), [example]
    for number in range(requests if axes else 1):
        shapes = moved(rng, rng.choice(valid), axes, smallest=int(rng.random() < 0.8), reach=12) if number else example
        truth = runtime.truth(shapes)
        valid += [shapes] if truth.shapes and all(map(all, shapes.values())) else []
        tally.update(requests=1, crashes=truth.crashed)
        for mode, contract in contracts.items():
            verdict = contract.check(shapes, nearest=False)
            is_right = agrees(verdict.outputs if verdict.admitted else None, truth.shapes)
            if mode == "default":
                tally.update(admitted=verdict.admitted, certain=verdict.admitted and verdict.certain)
                tally["admitted in doubt, and wrongly"] += verdict.admitted and not is_right
            is_fatal = truth.crashed and verdict.admitted and mode == "default"
            if is_fatal or (verdict.certain and not is_right):
                wrong.append((seed, mode, shapes, verdict.outputs or verdict.message, truth.shapes or truth.error))
    return tally, wrong
