"""Judges an ONNX trace by evaluating it at concrete shapes, and runs onnxruntime for the truth."""

import atexit
import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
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


class Truth(NamedTuple):
    loads: bool = True
    shapes: dict | None = None  # of each output: None for one that is no tensor
    dtypes: dict | None = None
    error: str = ""
    crashed: bool = False  # the process died, or was stopped


class Declared(NamedTuple):
    name: str
    type: str
    shape: list


class RuntimeFailedError(Exception):
    """onnxruntime refused a model or a request."""


class CrashError(RuntimeFailedError):
    pass


class _Child:
    """One process serves every session, and is started again after it dies."""

    _PATIENCE = 20  # wall-clock seconds for each CPU second, for a kernel that blocks
    _START_SECONDS = 60  # the child may still be loading

    def __init__(self):
        self._process = self._connection = self._owner = None
        atexit.register(self._stop)

    def ask(self, method, *arguments, seconds):
        if self._owner != os.getpid():
            self._start()
        try:
            with suppress(EOFError, ConnectionError):
                self._connection.send((method, arguments, seconds))
                if self._connection.poll(self._START_SECONDS + self._PATIENCE * seconds):
                    answer, error = self._connection.recv()
                    if error is None:
                        return answer
                    raise RuntimeFailedError(error)
                self._process.kill()
        except KeyboardInterrupt:
            self._stop()
            raise
        status = self._process.wait()
        self._stop()
        raise CrashError(f"onnxruntime crashed: {signal.Signals(-status).name if status < 0 else status}")

    def _start(self):
        need_module("onnxruntime")
        self._connection, far = multiprocessing.Pipe()
        with far:
            command = [sys.executable, str(Path(__file__).with_name("onnx_child.py")), str(far.fileno())]
            self._process, self._owner = subprocess.Popen(command, pass_fds=[far.fileno()]), os.getpid()

    def _stop(self):
        if self._owner == os.getpid():
            self._owner = None
            self._connection.close()
            self._process.kill()
            self._process.wait()


_CHILD, _KEYS = _Child(), itertools.count()


def _array(declared, given):
    if isinstance(given, np.ndarray | np.generic):
        return np.asarray(given)
    element = declared.type.rstrip(")").rpartition("(")[2]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, element.upper()))
    if isinstance(given, dict) and "data" in given:
        return np.array(given["data"], dtype).reshape(given["shape"])
    fill = "a" if dtype.kind == "O" else int("mask" in declared.name or dtype.kind in "fb")
    return np.full(given["shape"] if isinstance(given, dict) else given, fill, dtype)


class Runtime:
    """A model or its path in a default onnxruntime session on the CPU, in a child process.

    `as_written` turns off graph optimizations and the reuse of buffers. A run gets `seconds` of CPU time.
    A request has for each input a shape, `{"shape", "data"}` or an array; for a sequence, a list of those.
    Where no values are given, ids are zeros and masks are ones.
    """

    def __init__(self, model, *, as_written=False, seconds=5):
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        self._key, self._model, self._seconds, self.error = next(_KEYS), (source, as_written), seconds, None
        self.inputs, self.initializers = [[Declared(*each) for each in group] for group in self._load()]

    def _load(self):
        return _CHILD.ask("load", self._key, *self._model, seconds=12 * self._seconds)

    def feed(self, request):
        declared, feed = {each.name: each for each in self.inputs + self.initializers}, {}
        for name, given in request.items():
            info = declared.get(name) or Declared(name, "tensor(float)", [])  # onnxruntime is the one to refuse it
            if given is None or info.type.startswith("map("):
                feed[name] = given
                continue
            feed[name] = [_array(info, each) for each in given] if "seq(" in info.type else _array(info, given)
        return feed

    def _run(self, request):
        feed = self.feed(request)
        while (outputs := _CHILD.ask("run", self._key, feed, seconds=self._seconds)) is None:
            self._load()
        return outputs

    def outputs(self, request, /, **given):
        """None if it fails or crashes, and then `error` says how."""
        try:
            return self._run(request | given)
        except RuntimeFailedError as error:
            self.error = str(error)
            return None

    def shapes(self, request, /, **given):
        outputs = self.outputs(request, **given)
        return outputs and {name: list(np.shape(value)) for name, value in outputs.items() if hasattr(value, "shape")}

    def truth(self, request):
        try:
            outputs = self._run(request)
        except RuntimeFailedError as error:
            return Truth(error=str(error)[-170:], crashed=isinstance(error, CrashError))
        tensors = {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}
        shapes = {name: list(tensors[name].shape) if name in tensors else None for name in outputs}
        return Truth(True, shapes, {name: onnx.helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in tensors.items()})


def run_apart(trials, *, as_written=False):
    """The truth for each pair of a model and a request. A kernel that takes its process down counts as failing."""
    truths = []
    for _, group in itertools.groupby(trials, key=lambda trial: id(trial[0])):
        models, requests = zip(*group, strict=True)
        try:
            runtime = Runtime(models[0], as_written=as_written)
        except RuntimeFailedError as error:
            truths += [Truth(loads=False, error=str(error), crashed=isinstance(error, CrashError))] * len(requests)
        else:
            truths += map(runtime.truth, requests)
    return truths
