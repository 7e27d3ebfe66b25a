"""Contracts judged on requests with values: random graphs of integer inputs, and operators whose constants are fed."""

import math
import random
from collections import Counter

import numpy as np
from onnx_cases import build
from onnx_judge import agrees, onnx, run_apart
from onnx_labelling import moved
from onnx_programs import FLOAT, INT64, Program

from shapegate import Contract, InputError, make_contract
from shapegate.frontends.onnx import read_onnx

helper = onnx.helper


class ValueProgram(Program):
    """It has ids of one or two axes and a scalar besides."""

    def __init__(self, rng):
        super().__init__(rng)
        shapes = {"ids": [rng.choice([2, 3, 4]) for _ in range(rng.randint(1, 2))], "k": []}
        self.integer_inputs = {name: np.ones(shape, "int64") for name, shape in shapes.items()}
        self.arrays |= self.integer_inputs
        self.example = {name: self.arrays[name] for name in ("x", "y", *shapes)}

    def model(self, *more):
        inputs = [
            helper.make_tensor_value_info(name, INT64 if name in self.integer_inputs else FLOAT, [None] * array.ndim)
            for name, array in self.example.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in [*self.arrays, *more]]
        graph = helper.make_graph(self.nodes, "program", inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def judged(model, requests):
    """Counts of the verdicts, and those that are wrong: certain and untrue, or with an untrue shape."""
    try:
        contract = Contract.parse(make_contract(read_onnx(model)).to_text())
    except InputError:
        contract = None
    tally, wrong = Counter(), []
    for request, truth in zip(requests, run_apart([(model, request) for request in requests]), strict=True):
        if not truth.loads:
            break
        verdict = contract and contract.check(request, nearest=False)
        admitted, certain, runs = bool(verdict), verdict is None or verdict.certain, truth.shapes is not None
        tally["valid" if runs else "invalid"] += 1
        tally["certain"] += certain
        if (certain and admitted != runs) or (admitted and runs and not agrees(verdict.outputs, truth.shapes)):
            wrong.append((request, verdict, truth.shapes or truth.error))
    return tally, wrong


def judge_value_program(seed, steps=12, requests=25):
    rng = random.Random(f"values {seed}")
    program = ValueProgram(rng)
    for _ in range(steps):
        program.grow()
    example = {name: list(array.shape) for name, array in program.example.items()}
    axes = [(name, axis) for name, shape in example.items() for axis in range(len(shape))]

    def request():
        shapes, (low, high) = moved(rng, example, axes if rng.random() < 0.5 else []), rng.choice(_RANGES)
        data = {name: [rng.randint(low, high) for _ in range(math.prod(shapes[name]))] for name in ("ids", "k")}
        return shapes | {name: {"shape": shapes[name], "data": values} for name, values in data.items()}

    return judged(program.model(), [request() for _ in range(requests)])


_RANGES = [(1, 1), (0, 1), (1, 2), (0, 3), (-2, 5)]


def judge_fed_operator(domain, op, generate, seed, requests=10):
    """A one-node model whose integer constants and inputs are all given by the request, each a little changed."""
    rng = random.Random(f"fed {op} {seed}")
    model, shapes, _ = build(domain, op, generate(rng, op))
    graph, arrays = model.graph, {}
    for tensor in [tensor for tensor in graph.initializer if tensor.data_type in (INT64, onnx.TensorProto.INT32)]:
        arrays[tensor.name] = onnx.numpy_helper.to_array(tensor)
        graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        graph.initializer.remove(tensor)
    for info in graph.input:
        if info.name in shapes and info.type.tensor_type.elem_type in (INT64, onnx.TensorProto.INT32):
            arrays[info.name] = np.zeros(shapes[info.name], "int64")

    def request(changes):
        data = {name: array.ravel().tolist() for name, array in arrays.items()}
        for values in rng.choices(filled, k=changes) if (filled := [each for each in data.values() if each]) else ():
            values[rng.randrange(len(values))] = rng.randint(-7, 9)
        return shapes | {name: {"shape": list(arrays[name].shape), "data": data[name]} for name in data}

    return judged(model, [request(min(n, 1) + (n % 3 == 2)) for n in range(requests)]) if arrays else (Counter(), [])
