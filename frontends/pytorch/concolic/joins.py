"""Joins the paths through a layer that end in the same sizes.

A layer that pads odd sizes has four paths, and five such layers have 1,024. So where a layer branches, it is run again
at other points until all its paths are known. If one term gives each output size on all of them, the run goes on with
that term, and forgets which way it went.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.sym_node import wrap_node
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ....guards.quickxplain import smallest_sufficient
from ....solver import TRUE, Evaluator, Point, Solver, Term, and_, eq, holds, not_
from ....solver.terms.term import postorder
from .clock import Deadline
from .layer_state import LayerState, are_same
from .layouts import DENSE, Layout, depend_on
from .modes import Functions, Operators
from .nodes import Environment, Node, hint_of, is_same, size_term
from .path import Call, Mark, Place, Test, TracingLimit, assuming, conjuncts, is_library, steer
from .spans import Span
from .views import dense_strides

_MAX_WAYS = 48
_MAX_STEP = 65
_PLAIN = (int, float, str, type(None), torch.dtype, torch.device, torch.Tensor, torch.SymInt)
Order = tuple[int, ...]  # a dense tensor's axes, from the outermost in memory


@dataclass
class Way:
    """One path through a layer."""

    point: Point
    tests: list[Test]  # those that it made matter, or steer
    conditions: list[Term]
    form: Any = None  # all of its result but the sizes. None: it failed, or left other traces than its result
    sizes: list[Term] = field(default_factory=list)
    orders: list[Order | None] = field(default_factory=list)
    needs_strides: bool = False  # of the tensors that it was given


class Join(NamedTuple):
    conditions: list[tuple[Term, Place | None]]  # under which the layer goes one of the joined ways
    steering: set[Term]  # earlier tests that some way relies on
    form: Any
    sizes: list[Term]
    orders: list[Order | None]
    needs_strides: bool


class Finding(NamedTuple):
    join: Join | None
    is_final: bool  # no enclosing layer could do better


class Joiner:
    """Serves one traced run. `findings` is shared between runs."""

    def __init__(
        self,
        environment: Environment,
        functions: Functions,
        operators: Operators,
        findings: dict[Any, Finding],
        deadline: Deadline,
    ) -> None:
        self._environment, self._path = environment, environment.path
        self._functions, self._operators = functions, operators
        self._findings, self._deadline = findings, deadline
        self._calls: Counter[str] = Counter()
        self.has_joined = False
        self.is_spoiled = False  # a path that was only tried left traces, so the run must be made again

    def watch(self, module: Any) -> None:
        for name, layer in module.named_modules() if isinstance(module, torch.nn.Module) else ():
            code = getattr(type(layer).forward, "__code__", None)
            if name and code is not None and not is_library(code.co_filename) and "forward" not in vars(layer):
                layer.forward = functools.wraps(layer.forward)(
                    functools.partial(self._call, name, layer, layer.forward)
                )

    def _call(self, name: str, layer: Any, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        path = self._path
        leaves, structure = tree_flatten((args, kwargs))
        if path.call is not None or self._functions.raised or not all(map(_is_plain, leaves)):
            return forward(*args, **kwargs)
        self._calls[name] += 1
        entry, state, effects, calls = path.mark(), LayerState(layer), self._effects(), self._calls.copy()
        result = forward(*args, **kwargs)
        if len(path.branches) == entry.branches or self._effects() != effects or state.has_changed():
            return result
        first = self._way(entry, leaves, result)
        if first.form is None or state.has_hooks() or not are_same(leaves, tree_leaves((args, kwargs))):
            return result

        def run_at(point: Point) -> Way:
            with self._elsewhere(point, entry, calls):
                strides = Test(TRUE)  # stands for whatever chose those of the given tensors
                made = {id(leaf): self._alias(leaf, strides) for leaf in leaves}
                aliases = [made[id(leaf)] for leaf in leaves]
                try:
                    arguments = tree_unflatten(aliases, structure)
                    returned = forward(*arguments[0], **arguments[1])
                    is_clean = not state.has_changed() and are_same(aliases, tree_leaves(arguments))
                    way = self._way(entry, aliases, returned) if is_clean else self._dead_end(entry)
                    return replace(way, needs_strides=strides.matters)
                except (Exception, TracingLimit):
                    return self._dead_end(entry)
                finally:
                    state.restore()
                    self.is_spoiled |= self._effects() != effects

        prefix = tuple(test.term for test, _, matters in entry.tests if matters)
        given = tuple(term for leaf in leaves for term in self._terms(leaf))
        key = _Key(name, calls[name], prefix, given, tuple(term for leaf in leaves for term in self._strides(leaf)))
        if key not in self._findings:
            self._findings[key] = self._finding(path.terms.solver(*prefix), run_at(first.point), run_at, given)
        join, is_final = self._findings[key]
        if is_final:
            del path.branches[entry.branches :]
        if join is None or join.form != first.form or not holds(and_(*(c for c, _ in join.conditions)), first.point):
            return result
        return self._joined(join, entry, first, result, leaves)

    def _effects(self) -> tuple[Any, ...]:
        operators = self._operators
        counts = operators.writes, operators.indices.uses.count, self._environment.data_count
        return *counts, len(self._path.pinned_in), self._functions.raised

    @contextmanager
    def _elsewhere(self, point: Point, entry: Mark, calls: Counter[str]) -> Iterator[None]:
        """Back at the layer's start, with other sizes."""
        environment, path, functions = self._environment, self._path, self._functions
        here, now, counted, branches = environment.point, path.mark(), self._calls, path.branches.copy()
        environment.move_to(point)
        path.restore(entry)
        self._calls = calls.copy()
        try:
            yield
        finally:
            environment.move_to(here)
            path.restore(now)
            self._calls, path.branches, functions.raised = counted, branches, None

    def _way(self, entry: Mark, given: list[Any], result: Any) -> Way:
        tests = self._path.changed_since(entry)
        way = Way(self._environment.point, tests, [test.term for test in tests])
        leaves, structure = tree_flatten(result)
        if all(map(_is_plain, leaves)):
            forms = [_form(leaf, given) for leaf in leaves]
            way.form = None if None in forms else (structure, forms)
            way.sizes = [term for leaf in leaves for term in self._terms(leaf)]
            way.orders = [self._order(leaf) if _is_fake(leaf) else None for leaf in leaves]
        return way

    def _order(self, tensor: Any) -> Order | None:
        """At the point where the run is. Axes of size 1 are left out."""
        with self._unwatched():
            sizes, strides = ([hint_of(each) for each in part] for part in (tensor.shape, tensor.stride()))
        order = sorted((axis for axis, size in enumerate(sizes) if size != 1), key=lambda axis: -strides[axis])
        is_dense = all(strides[a] == math.prod(sizes[b] for b in order[at + 1 :]) for at, a in enumerate(order))
        return tuple(order) if is_dense else None

    def _dead_end(self, entry: Mark) -> Way:
        self._functions.raised = None
        tests = [test for test in self._path.changed_since(entry) if test.steers]
        return Way(self._environment.point, tests, [test.term for test in tests])

    def _terms(self, leaf: Any) -> list[Term]:
        sizes = leaf.shape if _is_fake(leaf) else [leaf] if type(leaf) in (int, torch.SymInt) else []
        return [size_term(self._path, size) for size in sizes]

    def _strides(self, leaf: Any) -> list[Term]:
        with self._unwatched():
            is_open = _is_fake(leaf) and not self._functions.layouts.of(leaf).is_dense
            return [size_term(self._path, stride) for stride in leaf.stride()] if is_open else []

    def _finding(self, before: Solver, first: Way, run_at: Callable[[Point], Way], given: tuple[Term, ...]) -> Finding:
        ways, rest = [first], before.copy()
        while True:
            ways[-1].conditions = _needed(before, ways[-1].conditions)
            rest.assume(not_(and_(*ways[-1].conditions)))
            found = rest.find(near=first.point)
            if self._deadline.has_passed:
                raise TracingLimit("the budget ran out")
            if found.status == "none":
                break
            if found.point is None or len(ways) == _MAX_WAYS or self.is_spoiled:
                return Finding(None, True)
            ways.append(run_at(found.point))
        joined = [way for way in ways if way.form is not None and way.form == first.form]
        if len(joined) <= 1 or self.is_spoiled:
            return Finding(None, True)
        solvers = [assuming(before, *way.conditions) for way in joined]
        sizes = []
        for own in zip(*(way.sizes for way in joined), strict=True):
            if (size := self._one_size(own, joined, solvers, given)) is None:
                return Finding(None, False)
            sizes.append(size)
        conditions: list[tuple[Term, Place | None]] = []
        for way in (way for way in ways if not any(way is each for each in joined)):
            if assuming(before, *(term for term, _ in conditions)).find(*way.conditions).status != "none":
                place = way.tests[-1].place if way.tests else None
                conditions.append((not_(and_(*_telling(way.conditions, joined, solvers))), place))
        steering = {test.term for way in joined for test in way.tests}
        orders = [_one_order(each) for each in zip(*(way.orders for way in joined), strict=True)]
        needs_strides = any(way.needs_strides for way in joined)
        return Finding(Join(conditions, steering, first.form, sizes, orders, needs_strides), True)

    def _one_size(self, own: Any, ways: list[Way], solvers: list[Solver], given: tuple[Term, ...]) -> Term | None:
        if all(term is own[0] for term in own):
            return own[0]
        evaluators = [Evaluator(way.point) for way in ways]
        values = [evaluator.value(term) for evaluator, term in zip(evaluators, own, strict=True)]
        for size in itertools.chain(dict.fromkeys(given), self._rounded_up(given, ways), dict.fromkeys(own)):
            if all(evaluator.value(size) == value for evaluator, value in zip(evaluators, values, strict=True)):
                answers = (solver.entails(eq(size, term)) for solver, term in zip(solvers, own, strict=True))
                if all(answer.verdict == "implied" for answer in answers):
                    return size
        return None

    def _rounded_up(self, given: tuple[Term, ...], ways: list[Way]) -> Iterator[Term]:
        """What padding tends to give: a size divided by a step and rounded up, its multiple, or two such multiplied."""
        terms = self._path.terms
        parts = postorder(test.term for way in ways for test in way.tests)
        steps = {t.args[1].value for t in parts if t.op in ("mod", "floordiv") and t.args[1].op == "const"}
        for step in sorted({part for step in steps for part in range(2, _MAX_STEP) if step % part == 0} | steps):
            divisor, more = terms.constant(step), terms.constant(step - 1)
            sizes = [size for size in dict.fromkeys(given) if size.op != "const"]
            counts = [terms.apply("floordiv", terms.apply("add", size, more), divisor) for size in sizes]
            yield from counts
            yield from (terms.apply("mul", count, divisor) for count in counts)
            yield from (terms.apply("mul", *pair) for pair in itertools.combinations(counts, 2))

    def _joined(self, join: Join, entry: Mark, way: Way, result: Any, given: list[Any]) -> Any:
        path, self.has_joined = self._path, True
        path.demote_since(entry)
        steer(test for test, _, matters in entry.tests if matters and test.term in join.steering)
        for term, place in join.conditions:
            steer([path.tests.setdefault(term, Test(term, place))])
        layouts = [self._functions.layouts.of(leaf) for leaf in given if _is_fake(leaf)]
        unsettled = [layout for layout in layouts if not layout.is_settled]
        if join.needs_strides:
            depend_on(Layout([], unsettled))
        leaves, structure = tree_flatten(result)
        sizes, rebuilt = iter(join.sizes), []
        for leaf, form, *orders in zip(leaves, join.form[1], join.orders, way.orders, strict=True):
            shape = [wrap_node(Node.at_point(self._environment, next(sizes))) for _ in self._terms(leaf)]
            if _is_fake(leaf) and form[0] != "given":
                leaf = self._resized(leaf, shape, _one_order(orders), way.tests, unsettled)
            rebuilt.append(shape[0] if form == ("size",) else leaf)
        return tree_unflatten(rebuilt, structure)

    def _resized(
        self, tensor: Any, shape: list[Any], order: Order | None, tests: list[Test], given: list[Layout]
    ) -> Any:
        """If its strides differ from way to way, what depends on them depends on the way's tests again."""
        layouts = self._functions.layouts
        with self._unwatched():
            if order is not None and len(order) == sum(not is_same(size, 1) for size in shape):
                made = tensor.new_empty_strided(shape, dense_strides(shape, order))
                is_dense = layouts.of(tensor).is_dense or not given
                layout = DENSE if is_dense and list(order) == sorted(order) else Layout([], given, False, not given)
            else:
                made, layout = tensor.as_strided(shape, tensor.stride()), Layout(tests.copy(), [layouts.of(tensor)])
        layouts.set(made, layout)
        self._operators.spans.set(made, Span())
        return made

    def _alias(self, leaf: Any, strides: Test) -> Any:
        """A tensor remembers whether it is contiguous, which at another point it may not be."""
        if not _is_fake(leaf):
            return leaf
        layouts, spans = self._functions.layouts, self._operators.spans
        with self._unwatched():
            alias = leaf.as_strided(leaf.shape, leaf.stride())
        layouts.set(alias, DENSE if layouts.of(leaf).is_dense else Layout([strides], []))
        spans.set(alias, spans.of(leaf))
        return alias

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        """For our own handling of tensors, whose tests say nothing of the module."""
        path = self._path
        mark, path.call = path.mark(), Call()
        try:
            with torch._C.DisableTorchFunction(), _disable_current_modes(), self._operators.fake_mode:
                yield
        finally:
            path.call = None
            path.demote_since(mark)


class _Key(NamedTuple):
    layer: str
    call: int
    prefix: tuple[Term, ...]
    sizes: tuple[Term, ...]
    strides: tuple[Term, ...]


def _is_fake(leaf: Any) -> bool:
    return isinstance(leaf, FakeTensor)


def _is_plain(leaf: Any) -> bool:
    sizes = leaf.shape if _is_fake(leaf) else [leaf]
    return isinstance(leaf, _PLAIN) and (leaf is None or all(hint_of(size) is not None for size in sizes))


def _form(leaf: Any, given: list[Any]) -> tuple[Any, ...] | None:
    """None for a new tensor whose values are followed."""
    if not isinstance(leaf, torch.Tensor):
        return ("size",) if type(leaf) in (int, torch.SymInt) else ("plain", leaf)
    if _is_fake(leaf) and leaf.is_floating_point():
        return "tensor", leaf.dim(), leaf.dtype
    return next((("given", at) for at, each in enumerate(given) if each is leaf), None)


def _one_order(orders: Sequence[Order | None]) -> Order | None:
    """The longest, if each of the others only leaves some of its axes out."""
    known = [order for order in orders if order is not None]
    longest = max(known, key=len, default=())
    agree = all(order == tuple(axis for axis in longest if axis in order) for order in known)
    return longest if agree and len(known) == len(orders) else None


def _needed(before: Solver, terms: list[Term]) -> list[Term]:
    solver, needed = before.copy(), []
    for term in terms:
        for part in conjuncts(solver.simplify(term)):
            needed.append(part)
            solver.assume(part)
    return needed


def _telling(conditions: list[Term], ways: list[Way], solvers: list[Solver]) -> list[Term]:
    """A few of the conditions, the last ones if possible, that still set their region apart from these ways."""
    latest_first = conditions[::-1]

    def sets_apart(chosen: Any) -> bool:
        terms = [latest_first[at] for at in sorted(chosen, reverse=True)]
        is_met = any(holds(and_(*terms), way.point) for way in ways)
        return not is_met and all(solver.find(*terms).status == "none" for solver in solvers)

    chosen = smallest_sufficient(range(len(conditions)), sets_apart)
    return [latest_first[at] for at in sorted(chosen, reverse=True)]
