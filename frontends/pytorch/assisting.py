"""Answers the questions on data-dependent numbers that a `ShapeEnv` gives up on."""

import functools
import re
import traceback
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sympy
import torch
from torch._guards import TracingContext
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.utils._sympy.value_ranges import ValueRanges

from ...guards import InputError
from ...guards.branches import Decision, decide, related_facts
from ...guards.complaints import Branch
from ...guards.conditions import solver_within
from ...guards.syntax import values
from ...solver import Term, not_, symbol
from ...solver.terms.term import symbols_of
from .dialects import sympy_term
from .references import is_in_torch

_HOOKS = {ShapeEnv: ("_evaluate_expr", "_maybe_guard_rel", "guard_or_defer_runtime_assert"), SymNode: ("expect_true",)}
_PLUMBING = re.compile(r"torch.(?:__init__|fx.experimental.(?:symbolic_shapes|sym_node|recording))\.py$")
_BRANCH_IN_DYNAMO = re.compile(r"torch._dynamo.variables.tensor\.py$")
_PRESUMED_MIN = 2  # PyTorch takes an input's size for at least this, and its programs do not check that


@contextmanager
def assisted(z3: bool) -> Iterator[list[Decision]]:
    if missing := [f"{owner.__name__}.{n}" for owner, names in _HOOKS.items() for n in names if not hasattr(owner, n)]:
        raise RuntimeError(
            f"assist() cannot work with torch {torch.__version__}, which lacks the hook {missing[0]}; "
            "it is tested with torch 2.13. `shapegate minimize` explains the error of any release from 2.3 on"
        )
    assistant = _Assistant(z3)
    evaluate, learn, expect = ShapeEnv._evaluate_expr, ShapeEnv._maybe_guard_rel, SymNode.expect_true

    def _evaluate_expr(environment: Any, expr: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            answer = evaluate(environment, expr, *args, **kwargs)
        except GuardOnDataDependentSymNode as error:
            if (value := assistant.settle(environment, expr, error)) is None:
                raise
            return value
        if isinstance(answer, bool):  # the default of `guard_or_false` or `guard_or_true`
            return assistant.correct(environment, expr, answer)
        if _mixes_data_and_sizes(environment, expr) and _is_asked_by_the_user():
            assistant.audit(environment, expr)
        return answer

    @functools.wraps(learn)
    def _maybe_guard_rel(environment: Any, expr: Any) -> None:
        with _true_minimums(environment, expr):
            learn(environment, expr)

    def expect_true(node: Any, *args: Any, **kwargs: Any) -> bool:
        if holds := expect(node, *args, **kwargs):
            assistant.note_check(node.shape_env, node.expr)
        return holds

    with (
        mock.patch.multiple(ShapeEnv, _evaluate_expr=_evaluate_expr, _maybe_guard_rel=_maybe_guard_rel),
        mock.patch.object(SymNode, "expect_true", expect_true),
    ):
        yield assistant.decisions


class _Assistant:
    def __init__(self, z3: bool) -> None:
        self.decisions: list[Decision] = []
        self._z3 = z3
        # PyTorch forgets a check on the inputs' sizes that follows from their presumed minimum.
        self._checks: weakref.WeakKeyDictionary[Any, dict[Any, None]] = weakref.WeakKeyDictionary()
        self._term, self._is_exact = functools.cache(_term), functools.cache(_is_exact)

    def note_check(self, environment: Any, expr: Any) -> None:
        if expr.free_symbols and not _is_data_dependent(environment, expr):
            self._checks.setdefault(environment, {})[expr] = None

    def settle(self, environment: Any, expr: Any, error: Exception) -> Any:
        """The value that the expression always has. Otherwise None, and the error says what is known."""
        decision, tried = Decision(str(expr), "unknown", place=_place()), None
        for is_exact in (True, False):  # floats prove nothing, but the values on each side must respect them
            branch = self._branch(environment, expr, is_exact)
            if branch and decision.value is None and (tried is None or len(tried.facts) != len(branch.facts)):
                decision, tried = decide(branch._replace(place=decision.place), z3=self._z3), branch
        self.decisions.append(decision)
        if decision.value is not None:
            return _asserted(environment, expr, decision.value)
        _explain(error, decision, tried.sizes if tried else (), environment)
        return None

    def audit(self, environment: Any, expr: Any) -> None:
        """Stops at a guard that PyTorch decided, if that is wrong for a size of 0 or 1."""
        if (branch := self._branch(environment, expr, is_exact=True)) is None:
            return
        decision = decide(branch._replace(place=_place()), z3=self._z3)
        if any(point[size] < _PRESUMED_MIN for _, point in decision.sides for size in branch.sizes):
            self.decisions.append(decision)
            error = environment._make_data_dependent_error(expr.xreplace(environment.backed_var_to_val), expr)
            _explain(error, decision, branch.sizes, environment)
            raise error

    def correct(self, environment: Any, expr: Any, default: bool) -> Any:
        """PyTorch asks these by the thousand and can do without an answer, so z3 is left out."""
        if (branch := self._branch(environment, expr, is_exact=True)) is None or branch.term.sort != "bool":
            return default
        agrees = branch.term if default else not_(branch.term)
        if solver_within((), branch.facts, z3=False).find(agrees).status != "none":
            return default
        if (decision := decide(branch._replace(place=_place()), z3=False)).value is None:
            return default
        self.decisions.append(decision)
        return _asserted(environment, expr, decision.value)

    def _branch(self, environment: Any, expr: Any, is_exact: bool) -> Branch | None:
        if (term := self._term(expr)) is None or (is_exact and not self._is_exact(expr)):
            return None
        conditions = [
            *(check.expr for checks in environment.deferred_runtime_asserts.values() for check in checks),
            *(guard.expr for guard in environment.guards),
            *(sympy.Eq(*pair, evaluate=False) for pair in environment.replacements.items()),
            *self._checks.get(environment, ()),
        ]
        terms = (self._term(each) for each in conditions if not is_exact or self._is_exact(each))
        facts = related_facts(term, [fact for fact in terms if fact is not None])
        names = set(symbols_of(term, *facts))
        symbols = [each for each in environment.var_to_range if each.name in names and each.is_integer]
        facts += [bound for each in symbols for bound in _bounds(environment, each)]
        sizes = [each.name for each in symbols if not _is_data_dependent(environment, each)]
        return Branch(term, facts, is_sampled=not is_exact, sizes=sizes)


def _explain(error: Exception, decision: Decision, sizes: Sequence[str], environment: Any) -> None:
    named = environment.var_to_sources.items()
    legend = "".join(f" {each} is {sources[0].name}." for each, sources in named if sources and each.name in sizes)
    if any(point[size] < _PRESUMED_MIN for _, point in decision.sides for size in sizes):
        legend += " If a size is never that small, use Dim(name, min=...), or torch._check(size >= 2)."
    error.args = (f"{error.args[0]}\n\nshapegate: {decision}.{legend}", *error.args[1:])


def _term(expr: Any) -> Term | None:
    """Without SymPy's assumptions, such as that a size is positive."""
    floats = {each.name for each in expr.free_symbols if not each.is_integer}
    try:
        term = sympy_term(sympy.srepr(expr), lambda n: values.to_float(symbol(n)) if n in floats else symbol(n))
    except InputError:
        return None
    return term if term.sort in ("int", "bool") else None


def _is_exact(expr: Any) -> bool:
    """SymPy reorders the sums and products of floats, so they are no longer what the program computes."""
    return all(each.is_integer for each in expr.atoms(sympy.Add, sympy.Mul, sympy.Symbol))


def _is_data_dependent(environment: Any, expr: Any) -> bool:
    return not expr.free_symbols <= environment.backed_var_to_val.keys()


def _mixes_data_and_sizes(environment: Any, expr: Any) -> bool:
    return _is_data_dependent(environment, expr) and not expr.free_symbols.isdisjoint(environment.backed_var_to_val)


def _bounds(environment: Any, number: Any) -> list[Term]:
    ends, term = _true_range(environment, number), symbol(number.name)
    low, high = (int(end) if isinstance(end, sympy.Integer) else None for end in (ends.lower, ends.upper))
    return ([] if low is None else [term >= low]) + ([] if high is None else [term <= high])


def _true_range(environment: Any, number: Any) -> Any:
    """A size starts at its `Dim`'s minimum, or else at 0."""
    ends = environment.var_to_range[number]
    if _is_data_dependent(environment, number) or not (number.is_integer and 0 < ends.lower <= _PRESUMED_MIN):
        return ends
    for tracked in environment.tracked_fakes or ():
        constraints = getattr(tracked.symbolic_context, "constraint_sizes", None) or ()
        for size, constraint in zip(getattr(tracked.fake, "shape", ()), constraints, strict=False):
            if hasattr(constraint, "vr") and isinstance(size, torch.SymInt) and size.node.expr == number:
                return ValueRanges(min(ends.lower, max(0, constraint.vr.lower)), ends.upper)
    return ValueRanges(0, ends.upper)


@contextmanager
def _true_minimums(environment: Any, check: Any) -> Iterator[None]:
    """From `u0 >= size`, PyTorch would learn `u0 >= 2`, and make a program that fails where the size is 1."""
    ranges = environment.var_to_range
    sizes = check.free_symbols & environment.backed_var_to_val.keys()
    presumed = {size: ranges[size] for size in sizes} if _mixes_data_and_sizes(environment, check) else {}
    ranges |= {size: _true_range(environment, size) for size in presumed}
    try:
        yield
    finally:
        ranges |= {size: ranges[size] & ends for size, ends in presumed.items()}


def _asserted(environment: Any, expr: Any, value: bool | int) -> Any:
    """The program checks the answer when it runs, as if by `torch._check`. So later passes know it too."""
    answer = sympy.sympify(value)
    claim = (expr if value else sympy.Not(expr)) if isinstance(value, bool) else sympy.Eq(expr, answer)
    environment.guard_or_defer_runtime_assert(claim, "proved by shapegate")
    return answer


def _is_asked_by_the_user() -> bool:
    """An operator's own guards only choose between ways to the same result."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    caller = next(file for file in files if file != __file__ and not _PLUMBING.search(file))
    if not _BRANCH_IN_DYNAMO.search(caller):
        return not is_in_torch(caller)
    return not any(is_in_torch(frame.filename) for frame in TracingContext.extract_stack()[-1:])


def _place() -> str | None:
    """The last frame of the user's code, which Dynamo interprets and a non-strict export runs."""
    frames = TracingContext.extract_stack() or traceback.extract_stack()
    own = [f for f in frames if f.filename != __file__ and not is_in_torch(f.filename)]
    return f"{own[-1].filename}:{own[-1].lineno} in {own[-1].name}" if own else None
