"""Loop and Scan: the body is read for an arbitrary iteration, and what it requires must hold in all of them."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import onnx

from ....guards.identifiers import short_stem
from ....solver import TRUE, Term, and_, const, eq, ite, not_, or_
from ..declarations import declared_dims
from ..interpreter import run_subgraph
from ..node import Node
from ..registry import rule
from ..symbolic import floats
from ..symbolic.arithmetic import ONE, ZERO, Shape, fixed, maximum, minimum, product, shapes_equal, with_axis
from ..symbolic.branch_values import merge, same_form
from ..symbolic.loop_state import Carried
from ..symbolic.quantifiers import instance, require_for_all, threshold
from ..symbolic.scope import Scope
from ..symbolic.signals import DeadPathError, NeverRunsError, NotUnderstoodError
from ..symbolic.unknowns import Kind, Unknown
from ..symbolic.values import DTYPE_NAMES, Item, Value, source_of
from .branching import truth

_MAX_UNROLLED = 64
_ENDLESS = 2**62


def hoist(scope: Scope, body: Scope, iteration: Unknown, first: Term, last: Term) -> None:
    """Requires of the inputs what the body requires in each iteration from `first` to `last`."""
    variable = iteration.term
    for term, origin, _ in body.requirements:
        if any(each.serial > iteration.serial and not each.meaning for each in scope.pool.mentioned(term)):
            # Its run-time values are new in each iteration, so one symbol can only speak for one of them.
            scope.require(or_(first > last, instance(term, variable, first)), origin)
            if iteration in scope.pool.mentioned(term):
                scope.defer(origin, "bad_iterations", first >= last)
        elif not require_for_all(scope, term, {variable: (first, last)}, origin):
            scope.findings.gaps.setdefault(origin, "what it requires is only checked in the first and last iteration")


def _on_integers(scope: Scope, condition: Term) -> Term:
    """TensorFlow's loops compare their counters as floats. Iterations can be counted only from integers."""
    if condition.op == "and":
        return and_(*[_on_integers(scope, part) for part in condition.args])
    return floats.whole_comparison(condition, lambda side: bool(scope.pool.mentioned(side)))


def _iteration(node: Node) -> Unknown:
    return node.scope.pool.create("iteration", Kind.ITERATION, node.name)


class _Turn(NamedTuple):
    """What one iteration gives."""

    goes_on: Term
    state: list[Item]
    scanned: list[Value]
    scope: Scope


def _any_later_turn(
    node: Node,
    turn: Callable[[Scope, Term, list[Item]], _Turn],
    iteration: Unknown,
    reached: Term,
    first: _Turn,
    second: _Turn,
) -> tuple[Carried, Scope, _Turn]:
    carried = Carried(node.scope, node.name, iteration, first.state, second.state, second.scope)
    while True:  # each round gives up part of the guess, so this ends
        body = node.scope.branch(reached)
        try:
            later = turn(body, iteration.term, carried.before(iteration.term))
        except DeadPathError as error:
            raise NotUnderstoodError("its iterations differ too much to be read as one") from error
        if carried.confirm(body, later.state):
            return carried, body, later


class _Loop:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._initial = [node.item(position) for position in range(2, len(node.inputs))]
        limit = node.integer(0) if node.optional(0) else None
        self._limit = None if limit is None or (fixed(limit) or 0) >= _ENDLESS else limit
        starts = truth(node, node.input(1)) if node.optional(1) else TRUE
        self._runs = node.simplify(and_(_on_integers(node.scope, starts), self._limit is None or self._limit >= 1))

    def _turn(self, scope: Scope, number: Term, state: list[Item]) -> _Turn:
        node = self._node
        shapes = [[ONE] if declared_dims(info.type) else [] for info in self._body.input[:2]]
        counters = [
            Value(shape, dtype, lambda _, term=term: term)
            for shape, dtype, term in zip(shapes, ("int64", "bool"), (number, TRUE), strict=False)
        ]
        condition, *results = run_subgraph(node, "body", [*counters, *state], scope)
        scanned = [item for item in results[len(state) :] if isinstance(item, Value)]
        if not isinstance(condition, Value) or len(state) + len(scanned) != len(results):
            raise NeverRunsError("its body has the wrong outputs")
        goes_on = condition.at([0] * len(condition.dims or ()))
        if goes_on is None or goes_on.sort != "bool":
            goes_on = scope.pool.create("goes_on", Kind.UNKNOWN, node.name).term > 0
        return _Turn(scope.settle(_on_integers(scope, goes_on), node.name), results[: len(state)], scanned, scope)

    @property
    def _body(self) -> onnx.GraphProto:
        return self._node.attribute("body", onnx.GraphProto)

    def outputs(self) -> list[Item]:
        node, results = self._node, None
        if fixed(self._runs) is not False:
            scope = node.scope if self._runs.op == "const" else node.scope.branch(self._runs)
            with node.scope.adopting(scope, self._runs):
                results = self._if_it_runs(
                    Node(node.proto, node.name, node.opset, node.inputs, node.attributes, node.frame, scope)
                )
        skipped = self._if_it_is_skipped()
        if results is None or node.known(self._runs):
            return results or skipped
        if not all(map(same_form, results, skipped)) and not node.depends_on_data(self._runs):
            return results if node.decide(self._runs) else skipped
        if not all(map(same_form, results, skipped)):
            node.gap("the rank of a result depends on whether it runs at all")
        source = max(map(source_of, node.inputs[:2]))
        return [merge(self._runs, a, b, source) for a, b in zip(results, skipped, strict=False)]

    def _if_it_is_skipped(self) -> list[Item]:
        """With no iteration to go by, onnxruntime takes a scan output's declared shape, with 0 where it is open."""
        declared = [output.type for output in self._body.output[1 + len(self._initial) :]]
        shapes = [[dim if isinstance(dim, int) else 0 for dim in declared_dims(each) or ()] for each in declared]
        dtypes = [DTYPE_NAMES.get(each.tensor_type.elem_type) for each in declared]
        return [*self._initial, *[Value([0, *shape], dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]]

    def _if_it_runs(self, node: Node) -> list[Item]:
        first = self._turn(node.scope, ZERO, self._initial)
        again = node.simplify(and_(first.goes_on, self._limit is None or self._limit >= 2))
        if fixed(again) is False:
            return self._results(first.state, ONE, first)
        try:
            second = self._turn(node.scope.branch(again), ONE, first.state)
        except DeadPathError:
            node.require(not_(again), "its second iteration never runs")
            return self._results(first.state, ONE, first)
        iteration, gaps = _iteration(node), node.scope.findings.gaps.copy()
        reached = and_(again, iteration.term >= 1, self._limit is None or iteration.term < self._limit)
        carried, body, later = _any_later_turn(node, self._turn, iteration, reached, first, second)
        count = self._count(node, again, later.goes_on, iteration)
        if not node.depends_on_data(count) and not body.known(iteration.term < count):
            # Now that the last iteration is known, the body need not make sense beyond it.
            node.scope.findings.gaps = gaps.copy()
            reached = and_(reached, iteration.term < count)
            carried, body, later = _any_later_turn(node, self._turn, iteration, reached, first, second)
        lost = carried.lost_a_shape or node.scope.findings.gaps != gaps
        if lost and self._limit is not None and (fixed(self._limit) or _ENDLESS) <= _MAX_UNROLLED:
            found, node.scope.findings.gaps = node.scope.findings.gaps, gaps.copy()
            with suppress(NotUnderstoodError):
                return self._unrolled(node, first, self._limit.value)
            node.scope.findings.gaps |= found
        for a, b in zip(first.scanned, later.scanned, strict=True):
            if a.dims is not None and b.dims is not None:
                with suppress(DeadPathError):
                    body.require(eq(product(a.dims), product(b.dims)), node.name, "its outputs change size")
        hoist(node.scope, body, iteration, ONE, node.simplify(count - 1))
        carried.report()
        return self._results(carried.before(count), count, first)

    def _count(self, node: Node, again: Term, later: Term, iteration: Unknown) -> Term:
        """How many iterations there are, given when there is a second one and when a later one has a successor."""
        unknowns = node.scope.pool.mentioned(later)
        changing = [unknown for unknown in unknowns if unknown.serial > iteration.serial]
        stops = None if changing else self._stop(later, iteration)
        if stops is None:
            kind = max((unknown.kind for unknown in changing), key=lambda kind: kind.value, default=Kind.LOST)
            stem = f"{short_stem(node.proto.output[0])}_iterations"
            return node.scope.pool.create(stem, kind, node.name, ONE, self._limit).term
        stops = node.scope.branch(again).simplify(stops)
        return stops if node.scope.branch(not_(again)).known(eq(stops, 1)) else node.simplify(ite(again, stops, 1))

    def _stop(self, condition: Term, iteration: Unknown) -> Term | None:
        counts = [] if self._limit is None else [self._limit]
        invariant = []
        for part in condition.args if condition.op == "and" else [condition]:
            if iteration not in self._node.scope.pool.mentioned(part):
                invariant.append(part)
            elif (found := threshold(self._node.scope, part, iteration.term)) and found[1]:
                counts.append(maximum(found[0], 1) + 1)
            else:
                return None
        if not counts:
            return const(2) if fixed(and_(*invariant)) is False else None
        count = functools.reduce(minimum, counts)
        return ite(and_(*invariant), count, minimum(count, 2))

    def _unrolled(self, node: Node, first: _Turn, count: int) -> list[Item]:
        turn = first
        for number in range(1, count):
            if not node.known(turn.goes_on):
                raise NotUnderstoodError("it may stop early")
            turn = self._turn(node.scope, const(number), turn.state)
            for a, b in zip(first.scanned, turn.scanned, strict=True):
                node.require(eq(product(a.shape), product(b.shape)), "its outputs change size")
        return self._results(turn.state, const(count), first)

    def _results(self, state: list[Item], count: Term, first: _Turn) -> list[Item]:
        return [*state, *[_stacked(value, 0, count) for value in first.scanned]]


def _stacked(value: Value, axis: int, count: Term) -> Value:
    dims = None if value.dims is None else (*value.dims[:axis], count, *value.dims[axis:])
    return Value(dims, value.dtype, source=value.source)


@rule("Loop")
def loop(node: Node) -> list[Item]:
    return _Loop(node).outputs()


@rule("Scan")
def scan(node: Node) -> list[Item]:
    if node.opset < 9:
        raise NotUnderstoodError("Scan had a batch axis before opset 9")
    inputs, count = node.tensors(), node.attribute("num_scan_inputs", int)
    node.expect(1 <= count <= len(inputs), "it has too few inputs to scan")
    initial, sequences = inputs[:-count], inputs[-count:]
    listed = node.attribute("scan_input_axes", list, [0] * count)
    axes = [node.axes([axis], x.rank)[0] for axis, x in zip(listed, sequences, strict=True)]
    steps = sequences[0].shape[axes[0]]
    for axis, x in zip(axes, sequences, strict=True):
        node.require(eq(x.shape[axis], steps), "its sequences differ in length")
    node.require(steps >= 1, "its sequences are empty")
    backwards = node.attribute("scan_input_directions", list, [0] * count)

    def turn(scope: Scope, number: Term, state: list[Item]) -> _Turn:
        places = [steps - 1 - number if back else number for back in backwards]
        slices = [_slice(*each) for each in zip(sequences, axes, places, strict=True)]
        results = run_subgraph(node, "body", [*state, *slices], scope)
        for before, after in zip(initial, results, strict=False):
            _require_same_shape(scope, node, before, after, "its state changes shape")
        scanned = [item for item in results[len(state) :] if isinstance(item, Value)]
        return _Turn(TRUE, results[: len(state)], scanned, scope)

    first = turn(node.scope, ZERO, list(initial))
    state = _final_state(node, turn, first, steps)
    places = node.attribute("scan_output_axes", list, [0] * len(first.scanned))
    stacked = [
        _stacked(value, 0 if value.dims is None else node.axes([axis], value.rank + 1)[0], steps)
        for axis, value in zip(places, first.scanned, strict=True)
    ]
    return [*state, *stacked]


def _final_state(node: Node, turn: Callable[[Scope, Term, list[Item]], _Turn], first: _Turn, steps: Term) -> list[Item]:
    if node.known(steps <= 1):
        return first.state
    try:
        second = turn(node.scope.branch(steps >= 2), ONE, first.state)
    except DeadPathError:
        node.require(steps <= 1, "its second iteration never runs")
        return first.state
    iteration = _iteration(node)
    reached = and_(iteration.term >= 1, iteration.term < steps)
    carried, body, later = _any_later_turn(node, turn, iteration, reached, first, second)
    with suppress(DeadPathError):
        for a, b in zip(first.scanned, later.scanned, strict=True):
            _require_same_shape(body, node, a, b, "its outputs change shape")
    hoist(node.scope, body, iteration, ONE, node.simplify(steps - 1))
    return carried.before(steps)


def _require_same_shape(scope: Scope, node: Node, a: Value, b: Item, reason: str) -> None:
    if a.dims is not None and isinstance(b, Value) and b.dims is not None:
        scope.require(shapes_equal(a.dims, b.dims), node.name, reason)


def _slice(x: Value, axis: int, position: Term) -> Value:
    def formula(index: Shape) -> Term | None:
        return x.at((*index[:axis], position, *index[axis:]))

    return Value(with_axis(x.shape, axis), x.dtype, formula, source=x.source)
