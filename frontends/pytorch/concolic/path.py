"""The tests that one run has made on its sizes."""

import os
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import torch

from ....solver import Solver, Term, apply, const, ne, symbol
from ....solver.terms import rebuild

_LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)

# PyTorch's functions that only choose strides, and ours.
_LAYOUT_FUNCTIONS = frozenset(
    """is_contiguous is_contiguous_or_false check_contiguous_sizes_strides is_channels_last_contiguous_2d
    is_channels_last_contiguous_3d are_strides_like_channels_last_or_false suggest_memory_format
    compute_elementwise_output_logical_to_physical_perm compute_elementwise_output_strides make_contiguous_strides_for
    is_non_overlapping_and_dense_or_false _is_non_overlapping_and_dense_or_false _layout_test
    strides_of_view""".split()  # noqa: SIM905
)
_LAYOUT_DEPTH = 9


class TracingLimit(BaseException):
    """Tracing cannot go on, which says nothing of the module. No `except Exception` in the module may catch it."""


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str

    @property
    def name(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line} in {self.function}"


@dataclass(slots=True, eq=False)
class Test:
    """A condition that held on the path."""

    term: Term
    place: Place | None
    steers: bool = False  # False: had it come out otherwise, the run would have failed, or gone on with the same sizes
    matters: bool = False  # False: it only chose strides, on which nothing has depended since


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def user_frame() -> FrameType | None:
    frame = sys._getframe(1)
    while frame is not None and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


class Terms:
    """Builds terms over non-negative sizes. Equal ones are one object, in every run that shares this."""

    def __init__(self, names: list[str]) -> None:
        self._built: dict[tuple[Any, ...], Term] = {}
        self._solver = Solver(z3=False)
        for name in names:
            self._solver.assume(symbol(name) >= 0)
        self.symbols = {name: self._solver.simplify(symbol(name)) for name in names}

    def constant(self, value: int | float) -> Term:
        key = (type(value), repr(value))
        if key not in self._built:
            self._built[key] = const(value)
        return self._built[key]

    def apply(self, op: str, *args: Term) -> Term:
        key = (op, *args)
        if key not in self._built:
            term = rebuild(Term(op, (), "bool"), args) if op in ("and", "or", "ite") else apply(op, *args)
            solver = self._solver
            if op in ("floordiv", "mod") and args[1].op != "const":
                solver = solver.copy()
                solver.assume(ne(args[1], 0))  # or else the run has failed; so (a * b) // a is b
            if term.sort != "float":
                term = solver.simplify(term)
            self._built[key] = self.constant(term.value) if term.op == "const" else term
        return self._built[key]


class Path:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.tests: dict[Term, Test] = {}
        self.pinned_in: list[FrameType] = []  # the user's frames that made a plain number of a size
        self.in_call: list[Test] | None = None  # within a PyTorch function: its tests that are not about layout

    def note(self, condition: Term, outcome: bool) -> None:
        term = condition if outcome else self.terms.apply("not", condition)
        if term.op == "const":
            return
        test = self.tests.get(term)
        if test is None:
            test = self.tests[term] = Test(term, None)
        if test.steers or (self.in_call is not None and _is_choosing_layout()):
            return
        if not test.matters and (frame := user_frame()):
            test.place = Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
        test.matters = True
        if self.in_call is None:
            test.steers = True
        else:
            self.in_call.append(test)

    def depend_on_everything(self, steers: bool) -> None:
        for test in self.tests.values():
            test.matters = True
            test.steers |= steers


def _is_choosing_layout() -> bool:
    frame = sys._getframe(2)
    for _ in range(_LAYOUT_DEPTH):
        if frame is None or frame.f_code.co_name in _LAYOUT_FUNCTIONS:
            return frame is not None
        frame = frame.f_back
    return False
