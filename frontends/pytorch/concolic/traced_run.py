"""One traced run of a module."""

import logging
import math
import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor

from ....guards import Tensor
from ....solver import Point, Term
from .attention import fused_attention
from .conversions import Conversions
from .modes import Functions, Operators, size_term
from .nodes import Environment, hint_of
from .path import Call, Path, Terms, Test, TracingLimit, is_library, steer
from .subject import Failure, Subject, dtypes_of, output_tensors

_LIMITS = (
    TracingLimit,
    NotImplementedError,
    RecursionError,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedFakeTensorException,
    fake_tensor.UnsupportedOperatorException,
)


@dataclass
class Run:
    """Wherever all the tests hold, a traced run goes the same way."""

    tests: list[Test]
    shapes: list[tuple[Term, ...]]  # of every tensor that was made
    outputs: dict[str, Tensor] = field(default_factory=dict)
    failure: Failure | None = None
    hit_limit: bool = False  # the failure is certainly the tracer's, not the module's
    nonzero: list[Test] = field(default_factory=list)  # that sizes in the call that failed are not 0
    indexes_with_data: bool = False


class Tracer:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.terms = Terms(list(subject.example))
        self._conversions = Conversions()

    def run(self, point: Point, deadline: float = math.inf) -> Run:
        while True:
            path = Path(self.terms)
            run = self._run(path, point, deadline)
            if not self._conversions.learn(path.pinned_in):
                return run

    def _run(self, path: Path, point: Point, deadline: float) -> Run:
        environment = Environment(path)
        functions, operators = Functions(path, deadline), Operators(environment)
        sizes = {name: environment.size(name, value) for name, value in point.items()}
        tensors = {}
        path.call = Call()
        for name, shape in self._subject.shapes_at(sizes).items():
            example = self._subject.tensors[name]
            with operators.fake_mode:
                tensors[name] = torch.empty(shape, dtype=example.dtype, device=example.device)
            operators.note_shape(shape)
        path.call = None
        module, arguments = self._subject.fresh(tensors)

        run = Run([], [])
        try:
            with _quietly(), self._conversions.shadowing(), torch.no_grad(), enable_python_dispatcher():
                with fused_attention(), operators, functions:
                    result = module(**arguments)
                run.outputs = {name: _described(path, tensor) for name, tensor in output_tensors(result).items()}
        except (Exception, TracingLimit) as error:
            run.failure = Failure.of(error)
            run.hit_limit = isinstance(error, _LIMITS) or _is_about_tracing(error)
            if _is_about_tracing(error):
                frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
                path.pinned_in += [frame for frame in frames if not is_library(frame.f_code.co_filename)][-1:]
            if functions.raised is error:
                run.nonzero = functions.nonzero
            elif functions.raised is not None:
                steer(path.tests.values())
        run.tests, run.shapes = [test for test in path.tests.values() if test.matters], list(operators.shapes)
        run.indexes_with_data = operators.spans.indexes_with_data
        return run


def _is_about_tracing(error: BaseException) -> bool:
    """Code that cannot take a symbolic size or a fake tensor says so with errors of any class."""
    return bool(re.search(r"Sym(Int|Float|Bool)|symbolic|[Ff]ake ?(Tensor|impl)|tensor subclass|\bmeta\b", str(error)))


def _described(path: Path, tensor: torch.Tensor) -> Tensor:
    if any(hint_of(size) is None for size in tensor.shape):
        return Tensor((), dtypes=dtypes_of(tensor), ranked=False)
    return Tensor(tuple(size_term(path, size) for size in tensor.shape), dtypes=dtypes_of(tensor))


@contextmanager
def _quietly() -> Iterator[None]:
    """Fake tensors log each shape error with its traceback, and here those are expected."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
