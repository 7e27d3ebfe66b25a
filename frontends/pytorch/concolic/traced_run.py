"""One traced run of a module."""

import logging
import re
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor

from ....guards import Tensor
from ....solver import Point, Term
from .attention import fused_attention
from .clock import Deadline
from .conversions import Conversions
from .indices import MayLeaveTable, Uses
from .joins import Finding, Joiner
from .layouts import DENSE
from .modes import Extension, Functions, Operators
from .nodes import Environment, hint_of, size_term
from .path import Call, Path, Terms, Test, TracingLimit, is_library, steer
from .subject import Failure, Subject, dtypes_of
from .trees import output_tensors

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
    needs_values: bool = False  # the failure may come for some of the inputs' values alone
    has_joins: bool = False
    uses: Uses = field(default_factory=Uses)
    passing: list[tuple[Term, ...]] = field(default_factory=list)  # shapes that are computed, but never held whole
    extensions: list[Extension] = field(default_factory=list)


class Tracer:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.terms = Terms(list(subject.example))
        self._conversions = Conversions()
        self._findings: dict[Any, Finding] = {}

    def confine(self, assumed: Sequence[Term]) -> None:
        """Every later point meets these, so tests that they decide are not recorded."""
        self.terms = Terms(list(self.subject.example), assumed)
        self._findings.clear()

    def learn_from(self, real: Failure) -> bool:
        """A check behind `isinstance(size, int)` passes over a symbolic size. Returns whether it now might not."""
        known = len(self._conversions)
        if real.scope is not None:
            self._conversions.learn_names(real.scope, ["int"])
        return self._has_learnt(known)

    def _has_learnt(self, known: int) -> bool:
        if len(self._conversions) > known:
            self._findings.clear()
        return len(self._conversions) > known

    def run(self, point: Point, deadline: Deadline, joins: bool = True) -> Run:
        while True:
            path, known = Path(self.terms), len(self._conversions)
            run = self._run(path, point, deadline, joins)
            self._conversions.learn(path.pinned_in)
            if not self._has_learnt(known) and run is not None:
                return run

    def _run(self, path: Path, point: Point, deadline: Deadline, joins: bool) -> Run | None:
        """None if it must be made again."""
        environment, subject = Environment(path, point), self.subject
        functions, operators = Functions(path, deadline), Operators(environment)
        tensors = {}
        path.call = Call()
        for name, shape in subject.shapes_at({name: environment.size(name) for name in point}).items():
            example = subject.tensors[name]
            with operators.fake_mode:
                tensors[name] = torch.empty(shape, dtype=example.dtype, device=example.device)
            operators.note_shape(shape)
            operators.spans.set_input(tensors[name], name, name in subject.masks)
            functions.layouts.set(tensors[name], DENSE)
        path.call = None
        module, arguments = subject.fresh_module(), subject.arguments(tensors)
        joiner = Joiner(environment, functions, operators, self._findings, deadline)
        if joins:
            joiner.watch(module)

        run = Run([], [], uses=operators.indices.uses, extensions=operators.extensions)
        try:
            with quietly(), self._conversions.shadowing(module), torch.no_grad(), enable_python_dispatcher():
                with fused_attention(), operators, functions:
                    result = module(**arguments)
                run.outputs = {name: _described(path, tensor) for name, tensor in output_tensors(result).items()}
        except (Exception, TracingLimit) as error:
            run.failure = Failure.of(error)
            run.needs_values = isinstance(error, MayLeaveTable)
            run.hit_limit = (isinstance(error, _LIMITS) and not run.needs_values) or _is_about_tracing(error)
            if _is_about_tracing(error):
                self._learn_from_limit(error)
            if functions.raised is error:
                run.nonzero = functions.nonzero
            elif functions.raised is not None:
                steer(path.tests.values())
        run.tests = [test for test in path.tests.values() if test.matters]
        run.shapes, run.passing = list(operators.shapes), list(operators.passing)
        run.has_joins = joiner.has_joined
        return None if joiner.is_spoiled else run

    def _learn_from_limit(self, error: BaseException) -> None:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        for frame in [frame for frame in frames if not is_library(frame.f_code.co_filename)][-1:]:
            if "unhashable" in str(error):
                self._conversions.learn_caches(frame)
            else:
                self._conversions.learn([frame])


def _is_about_tracing(error: BaseException) -> bool:
    """Code that cannot take a symbolic size or a fake tensor says so with errors of any class."""
    return bool(re.search(r"Sym(Int|Float|Bool)|symbolic|[Ff]ake ?(Tensor|impl)|tensor subclass|\bmeta\b", str(error)))


def _described(path: Path, tensor: torch.Tensor) -> Tensor:
    if any(hint_of(size) is None for size in tensor.shape):
        return Tensor((), dtypes=dtypes_of(tensor), ranked=False)
    return Tensor(tuple(size_term(path, size) for size in tensor.shape), dtypes=dtypes_of(tensor))


@contextmanager
def quietly() -> Iterator[None]:
    """Fake tensors log each shape error with its traceback, and here those are expected."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
