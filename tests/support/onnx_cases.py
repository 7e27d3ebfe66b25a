"""One-node models with random attributes, and random shapes for them: some valid, some a little off."""

import random
from dataclasses import dataclass, field

import numpy as np
from onnx_judge import agrees, onnx, predict, run_apart
from onnx_labelling import moved

from shapegate.frontends import ModelOptions
from shapegate.frontends.onnx import read_onnx
from shapegate.frontends.onnx.symbolic.values import DTYPE_NAMES
from shapegate.guards.contracts import NoValidInputError, make_contract

helper = onnx.helper


@dataclass
class Input:
    """A graph input whose every axis is dynamic. `shape` is one that should work."""

    shape: list
    dtype: str = "float32"
    fixed: bool = False  # its shape is not varied
    nonempty: bool = False  # it stands for weights, which no request can make empty


@dataclass
class SizesOf:
    """An int64 vector that is the shape of another input, so that the rule sees symbolic values."""

    sizes: list
    minus: int = 0  # the input's sizes are larger by this much, which lets the values be 0 or negative
    scalar: bool = False
    dtype: str = "int64"


@dataclass
class Case:
    inputs: list  # each an Input, a SizesOf, an array or list (a constant), or None
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21
    smallest: int = 0  # onnxruntime's kernel crashes or misbehaves on sizes below this
    ml_opset: int = 3


def code_of(dtype):
    return next(code for code, name in DTYPE_NAMES.items() if name == dtype)


def constant(name, value):
    array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, "int64")
    return onnx.numpy_helper.from_array(np.asarray(array), name)


def build(domain, op, case):
    """The model, input shapes that should work, and the axes that may vary."""
    nodes, inputs, constants, names, shapes, axes = [], [], [], [], {}, []

    def add_input(name, shape, dtype, fixed):
        dims = [f"{name}_{axis}" for axis in range(len(shape))]
        inputs.append(helper.make_tensor_value_info(name, code_of(dtype), shape if fixed else dims))
        shapes[name] = list(shape)
        axes.extend((name, axis) for axis in range(0 if fixed else len(shape)))

    for position, given in enumerate(case.inputs):
        name = "" if given is None else f"in{position}"
        names.append(name)
        if isinstance(given, Input):
            add_input(name, given.shape, given.dtype, given.fixed)
        elif isinstance(given, SizesOf):
            add_input(f"{name}_like", [size + given.minus for size in given.sizes], "uint8", False)
            constants.append(constant(f"{name}_minus", given.minus))
            nodes.append(helper.make_node("Shape", [f"{name}_like"], [f"{name}_shape"]))
            nodes.append(helper.make_node("Sub", [f"{name}_shape", f"{name}_minus"], [f"{name}_sizes"]))
            nodes.append(helper.make_node("Squeeze" if given.scalar else "Identity", [f"{name}_sizes"], [f"{name}_64"]))
            nodes.append(helper.make_node("Cast", [f"{name}_64"], [name], to=code_of(given.dtype)))
        elif given is not None:
            constants.append(constant(name, given))
    while names and not names[-1]:
        names.pop()
    outputs = [f"out{position}" for position in range(case.outputs)]
    attributes = {name: value for name, value in case.attributes.items() if value is not None and value != []}
    nodes.append(helper.make_node(op, names, outputs, domain=domain, **attributes))
    graph = helper.make_graph(nodes, op, inputs, [onnx.ValueInfoProto(name=name) for name in outputs], constants)
    opsets = [helper.make_opsetid("", case.opset), helper.make_opsetid("com.microsoft", 1)]
    opsets.append(helper.make_opsetid("ai.onnx.ml", case.ml_opset))
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), shapes, axes


@dataclass
class Tally:
    valid: int = 0
    invalid: int = 0
    wrong: list = field(default_factory=list)


def compare(domain, op, generate, seeds, requests):
    """Judges the rule against onnxruntime. Odd seeds allow empty tensors."""
    tally, trials = Tally(), []
    for seed in seeds:
        rng = random.Random(f"{op} {seed}")
        case = generate(rng, op)
        model, shapes, axes = build(domain, op, case)
        smallest = max(case.smallest, 1 - seed % 2)
        trace = read_onnx(model, ModelOptions(allow_empty=smallest == 0))
        varied = [moved(rng, shapes, axes, smallest) for _ in range(requests if axes else 0)]
        weights = [f"in{position}" for position, given in enumerate(case.inputs) if getattr(given, "nonempty", False)]
        varied = [request for request in varied if all(0 not in request[name] for name in weights)]
        trials += [(model, request, case, trace) for request in (shapes, *varied)]
    for (_, request, case, trace), truth in zip(trials, run_apart([trial[:2] for trial in trials]), strict=True):
        if truth.loads:
            tally.valid += truth.shapes is not None
            tally.invalid += truth.shapes is None
            predicted = predict(trace, request)
            dtypes = {name: set(output.dtypes or ()) for name, output in trace.outputs.items()}
            if trace.basis != "model" or (predicted and None in predicted.values() and op != "ZipMap"):
                tally.wrong.append((case, trace.warnings))
            elif not agrees(predicted, truth.shapes):
                tally.wrong.append((case, request, "predicted", predicted, "actual", truth.shapes or truth.error))
            elif truth.dtypes and dtypes != {name: {DTYPE_NAMES[code]} for name, code in truth.dtypes.items()}:
                tally.wrong.append((case, dtypes, truth.dtypes))
    return tally


def judge_empty_tensors(domain, op, generate, seed, requests=6):
    """The requests with an empty axis that fail or crash, though `allow_empty` admits them for certain."""
    rng = random.Random(f"{op} {seed} empty")
    case = generate(rng, op)
    model, example, axes = build(domain, op, case)
    try:
        contract, trials = make_contract(read_onnx(model, ModelOptions(allow_empty=True))), []
    except NoValidInputError:
        return 0, []
    for name, axis in rng.sample(axes, min(requests, len(axes))):
        size = example[name][axis]
        alone = example | {name: [0 if at == axis else n for at, n in enumerate(example[name])]}
        together = {
            other: [0 if n == size and (other, at) in axes else n for at, n in enumerate(shape)]
            for other, shape in example.items()
        }
        for request in (alone, together):
            if (verdict := contract.check(request, nearest=False)).admitted and verdict.certain:
                trials.append((model, request, verdict.outputs))
    judged = zip(trials, run_apart([trial[:2] for trial in trials]), strict=True)
    wrong = [(case, trial[1], truth) for trial, truth in judged if truth.loads and not agrees(trial[2], truth.shapes)]
    return len(trials), wrong
