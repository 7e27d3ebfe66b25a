"""The tests that one run has made on its sizes."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import torch

from ....solver import Solver, Term, apply, const, ne, symbol
from ....solver.terms.sharing import Interner
from ....solver.terms.term import node, rebuild

_LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# PyTorch's functions that only choose strides or indices, and ours.
_LAYOUT_FUNCTIONS = words(
    """is_contiguous is_contiguous_or_false check_contiguous_sizes_strides is_channels_last_contiguous_2d
    is_channels_last_contiguous_3d are_strides_like_channels_last_or_false suggest_memory_format
    compute_elementwise_output_logical_to_physical_perm compute_elementwise_output_strides make_contiguous_strides_for
    is_non_overlapping_and_dense_or_false _is_non_overlapping_and_dense_or_false _layout_test
    _compute_upsample_nearest_indices strides_of_view _order_of_result"""
)
_BROADCASTING_FUNCTIONS = frozenset({"infer_size", "_broadcast_shapes", "should_expand", "_broadcast_in_dim_meta"})
_DEPTH = 9  # frames from a test to the function that makes it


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
    place: Place | None = None
    steers: bool = False  # False: had it come out otherwise, the run would have failed, or gone on with the same sizes
    matters: bool = False  # False: it only chose strides, on which nothing has depended since


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def user_frame() -> FrameType | None:
    frame = sys._getframe(1)
    while frame is not None and is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def assuming(solver: Solver, *conditions: Term) -> Solver:
    """A copy that knows the conditions too."""
    solver = solver.copy()
    for condition in conditions:
        solver.assume(condition)
    return solver


def conjuncts(term: Term) -> list[Term]:
    return [part for part in (term.args if term.op == "and" else [term]) if part.op != "const"]


class Terms:
    """Builds terms over non-negative sizes. Equal ones are one object, in every run that shares this."""

    def __init__(self, names: list[str], assumed: Sequence[Term] = ()) -> None:
        self._built: dict[tuple[Any, ...], Term] = {}
        self._intern = Interner()
        self._solver = Solver(z3=False)
        for name in names:
            self._solver.assume(symbol(name) >= 0)
        self._solver = assuming(self._solver, *assumed)
        self.symbols = {name: self._solver.simplify(symbol(name)) for name in names}

    def solver(self, *conditions: Term) -> Solver:
        return assuming(self._solver, *conditions)

    def constant(self, value: int | float) -> Term:
        return self._intern(const(value))

    def is_just_below(self, term: Term, bound: Term) -> bool:
        """Whether it is never above the bound, and never far from it."""
        low, high = self._solver.bounds(self.apply("sub", bound, term))
        return low is not None and low >= 0 and high is not None

    def apply(self, op: str, *args: Term) -> Term:
        key = (op, *args)
        if key not in self._built:
            term = rebuild(node(op, (), "bool"), args) if op in ("and", "or", "ite") else apply(op, *args)
            solver = self._solver
            if op in ("floordiv", "mod") and args[1].op != "const":
                solver = self.solver(ne(args[1], 0))  # or else the run has failed; so (a * b) // a is b
            if term.sort != "float":
                term = solver.simplify(term)
            self._built[key] = self.constant(term.value) if term.op == "const" else term
        return self._built[key]


@dataclass
class Call:
    """One of PyTorch's functions, while it runs."""

    broadcasts: bool = False  # it asks whether a size is 1 only to broadcast it, or to take a shortcut
    tests: list[Test] = field(default_factory=list)  # those that are not about layout
    not_ones: list[Test] = field(default_factory=list)  # if it succeeds, it also would with 1 for these sizes
    made: list[Test] = field(default_factory=list)  # of any kind


class Mark(NamedTuple):
    """A path as it was."""

    tests: list[tuple[Test, bool, bool]]  # each with whether it steered and mattered
    branches: int


class Path:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.tests: dict[Term, Test] = {}
        self.pinned_in: list[FrameType] = []  # the user's frames that made a plain number of a size
        self.call: Call | None = None
        self.branches: list[Test] = []  # that the user's code made, and that no layer has tried to join

    def note(self, condition: Term, outcome: bool, says_not_one: bool = False) -> None:
        term = condition if outcome else self.terms.apply("not", condition)
        if term.op == "const":
            return
        test = self.tests.get(term) or self.tests.setdefault(term, Test(term))
        if self.call is not None:
            self.call.made.append(test)
        if test.steers:
            return
        if self.call is not None and _is_within(_LAYOUT_FUNCTIONS):
            return
        if not test.matters:
            test.place = user_place()
        if self.call is None:
            self.branches.append(test)
            steer([test])
        elif says_not_one and (self.call.broadcasts or _is_within(_BROADCASTING_FUNCTIONS)):
            self.call.not_ones.append(test)
        else:
            test.matters = True
            self.call.tests.append(test)

    def mark(self) -> Mark:
        return Mark([(test, test.steers, test.matters) for test in self.tests.values()], len(self.branches))

    def changed_since(self, mark: Mark) -> list[Test]:
        """The tests that have come to matter, or to steer."""
        before = {test: (steers, matters) for test, steers, matters in mark.tests}
        return [test for test in self.tests.values() if before.get(test, (False, False)) != (test.steers, test.matters)]

    def demote_since(self, mark: Mark) -> None:
        """Keeps the later tests, as if they had only chosen strides."""
        for test in self.tests.values():
            test.steers = test.matters = False
        for test, steers, matters in mark.tests:
            test.steers, test.matters = steers, matters

    def restore(self, mark: Mark) -> None:
        self.tests = {test.term: test for test, _, _ in mark.tests}
        self.demote_since(mark)
        del self.branches[mark.branches :]


def steer(tests: Iterable[Test]) -> None:
    for test in tests:
        test.steers = test.matters = True


def user_place() -> Place | None:
    frame = user_frame()
    return frame and Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def _is_within(functions: frozenset[str]) -> bool:
    frame = sys._getframe(2)
    for _ in range(_DEPTH):
        if frame is None or frame.f_code.co_name in functions:
            return frame is not None
        frame = frame.f_back
    return False
