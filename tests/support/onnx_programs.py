"""Random graphs that compute with shapes and indices, as exporters' graphs do. Each runs on one example."""

import random
from collections import Counter

import numpy as np
from onnx_cases import constant
from onnx_judge import Runtime, agrees, onnx, predict, run_apart
from onnx_labelling import moved

from shapegate.frontends.onnx import read_onnx

helper = onnx.helper
INT64, FLOAT, BOOL = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL


class Program:
    def __init__(self, rng):
        self.rng, self.nodes, self.names = rng, [], 0
        self.example = {name: [rng.choice([2, 3, 4, 6]) for _ in range(rng.randint(1, 3))] for name in "xy"}
        self.arrays = {name: np.ones(shape, "float32") for name, shape in self.example.items()}  # at the example

    def model(self, *more):
        inputs = [helper.make_tensor_value_info(name, FLOAT, [None] * len(s)) for name, s in self.example.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in [*self.arrays, *more]]
        graph = helper.make_graph(self.nodes, "program", inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)

    def grow(self):
        """Adds a step, if it runs on the example."""
        start = len(self.nodes)
        try:
            name = self.rng.choice(_STEPS)(self)
            array = Runtime(self.model(name)).outputs(self.example)[name]
        except Exception:  # no operand fits, or onnxruntime refuses the step
            array = None
        if array is not None and 0 < array.size <= 300 and array.ndim <= 4 and abs(array.astype(float)).max() < 100:
            self.arrays[name] = array
        else:
            del self.nodes[start:]

    def name(self):
        self.names += 1
        return f"t{self.names}"

    def op(self, op, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.op("Constant", value=constant("", each)) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [self.name()], **attributes))
        return self.nodes[-1].output[0]

    def graph(self, inputs, build):
        outer, self.nodes = self.nodes, []
        try:
            outputs = [onnx.ValueInfoProto(name=self.op("Identity", each)) for each in build()]
            return helper.make_graph(self.nodes, self.name(), inputs, outputs)
        finally:
            self.nodes = outer

    def pick(self, kind=None, ranks=range(5)):
        fits = [name for name, a in self.arrays.items() if kind in (None, a.dtype.kind) and a.ndim in ranks]
        return self.rng.choice(fits + fits[-2:] * 2)

    def with_axis(self, kind=None):
        name = self.pick(kind, range(1, 5))
        return name, self.rng.randrange(self.arrays[name].ndim)

    def number(self, low=-2, high=5):
        scalars = [name for name, array in self.arrays.items() if array.dtype.kind == "i" and not array.ndim]
        choice = self.rng.random()
        return (
            self.rng.randint(low, high)
            if choice < 0.3
            else self.pick("i", [0])
            if scalars and choice < 0.7
            else size(self)
        )

    def vector(self, count=1, low=-2):
        return self.op("Concat", *[self.op("Unsqueeze", self.number(low), [0]) for _ in range(count)], axis=0)

    def integers(self):
        return self.pick("i") if self.rng.random() < 0.6 else self.number()

    def condition(self, a, b):
        return self.op(self.rng.choice(["Less", "Equal", "GreaterOrEqual"]), a, b)


def size(p):
    name, axis = p.with_axis()
    return p.op("Gather", p.op("Shape", name), axis)


def arithmetic(p):
    return p.op(
        p.rng.choice(["Add", "Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"]), p.integers(), p.integers()
    )


def through_floats(p):
    x = p.op("Cast", p.integers(), to=FLOAT)
    x = p.op(p.rng.choice(["Mul", "Div", "Add"]), x, np.float32(p.rng.choice([0.5, 0.7, 2, 3, 1.1])))
    return p.op("Cast", p.op(p.rng.choice(["Floor", "Ceil", "Identity", "Round", "Abs"]), x), to=INT64)


def where(p):
    return p.op("Where", p.condition(p.integers(), p.number()), p.integers(), p.integers())


def arange(p):
    return p.op("Range", p.rng.choice([0, 0, p.number()]), p.number(), p.rng.choice([1, 1, 2, -1]))


def look_up(p):
    table, axis = p.with_axis()
    if p.rng.random() < 0.4:
        table, axis = p.rng.choice([np.ones(9, "float32"), np.arange(9), np.array([3, 1, 4, 1, 5, 9, 2])]), 0
    return p.op("Gather", table, p.integers(), axis=axis)


def cut(p):
    name, axis = p.with_axis()
    end = p.rng.choice([p.vector(), [2**63 - 1], [-(2**63)]])
    return p.op("Slice", name, p.vector(), end, [axis], [p.rng.choice([1, 1, 2, -1])])


def reshape(p):
    return p.op("Reshape", p.pick(), p.op("Concat", p.vector(p.rng.randint(1, 2), 0), [-1], axis=0))


def stretch(p):
    name = p.pick()
    if p.rng.random() < 0.5:
        return p.op("Expand", name, p.vector(p.rng.randint(1, 2), 1))
    return p.op("Tile", name, p.vector(p.arrays[name].ndim, 1))


def join(p):
    name, axis = p.with_axis()
    return p.op("Concat", name, p.pick(p.arrays[name].dtype.kind, [p.arrays[name].ndim]), axis=axis)


def rearrange(p):
    name, axis = p.with_axis()
    match p.rng.randrange(5):
        case 0:
            return p.op("Unsqueeze", name, [axis + 1])
        case 1:
            return p.op("Pad", name, p.vector(2), "", [axis], mode=p.rng.choice(["constant", "edge", "reflect"]))
        case 2:
            return p.op("Trilu", name, p.number(), upper=p.rng.randint(0, 1))
    return p.op(p.rng.choice(["Transpose", "Flatten"]), name)


def reduce(p):
    name, axis = p.with_axis("i")
    if p.rng.random() < 0.4:
        return p.op("CumSum", name, axis, reverse=p.rng.randint(0, 1), exclusive=p.rng.randint(0, 1))
    return p.op(p.rng.choice(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"]), name, [axis], keepdims=0)


def scatter(p):
    name, places, values = p.pick("i", [1]), p.vector(), p.vector()
    if p.rng.random() < 0.5:
        return p.op("ScatterElements", name, places, values)
    return p.op("ScatterND", name, p.op("Unsqueeze", places, [0]), values)


def periodic(p):
    if p.rng.random() < 0.5:
        return p.op("BitwiseAnd", p.integers(), p.rng.choice([1, 3, -2, -4]))
    return p.op("Gather", np.arange(3), p.op("Mod", p.integers(), p.rng.randint(2, 5)))


def filled(p):
    return p.op("ConstantOfShape", p.vector(p.rng.randint(1, 2), 1), value=constant("", [p.rng.randint(0, 2)]))


def add(p):
    return p.op(p.rng.choice(["Add", "MatMul"]), p.pick("f"), p.pick("f"))


def branch(p):
    def side():
        return p.graph([], lambda: [p.op("Cast", p.rng.choice([cut, reshape, look_up, arange])(p), to=FLOAT)])

    return p.op("If", p.condition(p.number(), p.number()), then_branch=side(), else_branch=side())


def loop(p):
    (first, axis), names = p.with_axis(), [p.name() for _ in range(3)]
    kind = helper.np_dtype_to_tensor_dtype(p.arrays[first].dtype)
    inputs = [
        helper.make_tensor_value_info(*each) for each in zip(names, (INT64, BOOL, kind), ([], [], None), strict=True)
    ]

    def body():
        iteration, goes_on, state = names
        row = p.op("Gather", first, p.op("Unsqueeze", p.op("Add", iteration, p.rng.randint(0, 1)), [0]), axis=axis)
        state = p.rng.choice([p.op("Concat", state, row, axis=axis), p.op("Slice", state, [1], [999], [axis]), state])
        return [p.op("Less", iteration, p.number()) if p.rng.random() < 0.4 else goes_on, state]

    return p.op("Loop", p.number(), np.bool_(True), first, body=p.graph(inputs, body))


_STEPS = [size, arithmetic, arithmetic, through_floats, where, arange, arange, look_up, look_up, look_up, cut, cut]
_STEPS += [reshape, stretch, join, rearrange, rearrange, reduce, scatter, periodic, filled, add, branch, loop]


def judge_program(seed, steps=14, requests=25):
    """Counts of what was compared, and the requests on which the trace is wrong. A partial one may admit too much."""
    rng = random.Random(seed)
    program = Program(rng)
    for _ in range(steps):
        program.grow()
    model, example = program.model(), program.example
    trace = read_onnx(model)
    axes = [(name, axis) for name, shape in example.items() for axis in range(len(shape))]
    trials = [(model, example)] + [(model, moved(rng, example, axes)) for _ in range(requests)]
    tally, wrong = Counter([trace.basis]), []
    for (_, shapes), truth in zip(trials, run_apart(trials), strict=True):
        predicted, excused = predict(trace, shapes), truth.shapes is None and trace.basis == "partial"
        tally["valid" if truth.shapes else "invalid"] += 1
        if not agrees(predicted, truth.shapes) and not excused:
            wrong.append((seed, shapes, predicted, truth))
    return tally, wrong
