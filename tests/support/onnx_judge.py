"""Judges an ONNX trace by evaluating it at concrete shapes, and runs onnxruntime for the truth."""

import faulthandler
import json
import multiprocessing
import signal
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from needs import need_module

from shapegate.solver import Evaluator

onnx = need_module("onnx")


def point_of(trace, shapes):
    """The symbols' values for a request, or None if the signature refuses it."""
    point = {}
    for name, tensor in trace.inputs.items():
        if len(tensor.shape) != len(shapes[name]):
            return None
        for dim, size in zip(tensor.shape, shapes[name], strict=True):
            if dim.op == "symbol" and size >= trace.symbols[dim.value].min:
                point[dim.value] = size
            elif dim.value != size:
                return None
    return point


def predict(trace, shapes):
    """The output shapes, or None for a refusal. A data-dependent size is None, and so is a shape of unknown rank."""
    point = point_of(trace, shapes)
    if point is None:
        return None
    evaluator = Evaluator(point)
    if not all(evaluator.holds(assertion.term) for assertion in trace.assertions):
        return None

    def size(dim):
        try:
            value = Evaluator(point).value(dim) if trace.data_symbols else evaluator.value(dim)
        except KeyError:
            return None
        return "undefined" if value is None else value

    return {name: [size(dim) for dim in out.shape] if out.ranked else None for name, out in trace.outputs.items()}


def agrees(predicted, actual):
    if predicted is None or actual is None:
        return predicted is None and actual is None
    return all(
        shape is None or (len(shape) == len(actual[name]) and all(a in (None, b) for a, b in zip(shape, actual[name])))  # noqa: B905
        for name, shape in predicted.items()
    )


def read_labels(path):
    """Each labelled request's input shapes, and its output shapes or None."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [(row["inputs"], row["outputs"] if row["runs"] else None) for row in rows]


class Runtime:
    """A model on onnxruntime's CPU kernels, as written: no graph optimizations and no reuse of buffers."""

    def __init__(self, model):
        ort = need_module("onnxruntime")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_reuse = options.enable_mem_pattern = False
        options.log_severity_level = 4
        data = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        self.session = ort.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        self.error = None

    def feed(self, shapes):
        """Zero ids, masks of ones."""
        feed = {}
        for info in self.session.get_inputs():
            code = getattr(onnx.TensorProto, info.type[len("tensor(") : -1].upper())
            dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
            fill = 1 if "mask" in info.name or dtype.kind in "fb" else 0
            feed[info.name] = np.full(shapes[info.name], "a" if dtype.kind == "O" else fill, dtype)
        return feed

    def outputs(self, shapes, **given):
        try:
            results = self.session.run(None, self.feed(shapes) | given)
        except Exception as error:  # onnxruntime's errors share no other base class
            self.error = str(error)
            return None
        return dict(zip([info.name for info in self.session.get_outputs()], results, strict=True))

    def shapes(self, shapes, **given):
        outputs = self.outputs(shapes, **given)
        return outputs and {name: list(np.shape(value)) for name, value in outputs.items() if hasattr(value, "shape")}


class Truth(NamedTuple):
    loads: bool = True
    shapes: dict | None = None
    dtypes: dict | None = None
    error: str = "onnxruntime crashed"


def run_apart(trials):
    """The truth for each pair of a model and input shapes. A kernel that takes its process down counts as failing."""
    need_module("onnxruntime")
    context, truths = multiprocessing.get_context("fork"), []
    while len(truths) < len(trials):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_run_all, args=(trials[len(truths) :], sender))
        process.start()
        sender.close()
        with suppress(EOFError), receiver:
            while True:
                truths.append(receiver.recv())
        process.join()
        truths += [Truth()] if len(truths) < len(trials) else []
    return truths


def _run_all(trials, sender):
    faulthandler.disable()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    loaded = runtime = None
    for model, shapes in trials:
        signal.setitimer(signal.ITIMER_PROF, 5)  # a kernel that never ends is stopped
        try:
            loaded, runtime = model, runtime if model is loaded else Runtime(model)
        except Exception as error:  # onnxruntime's errors share no other base class
            sender.send(Truth(loads=False, error=str(error)))
            continue
        outputs = runtime.outputs(shapes)
        if outputs is None:
            sender.send(Truth(error=runtime.error[-170:]))
        else:
            dtypes = {name: onnx.helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in outputs.items()}
            sender.send(Truth(True, {name: list(value.shape) for name, value in outputs.items()}, dtypes, ""))
