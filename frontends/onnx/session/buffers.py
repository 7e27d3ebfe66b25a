"""A session gives a tensor the buffer of a dead one that it believes as large, and fails if that is too small."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from ....solver import FALSE, Term, eq, not_, or_
from ..steps import Flow, Step
from ..symbolic.arithmetic import fixed, product, same
from ..symbolic.values import Value
from .beliefs import Beliefs
from .facts import Facts
from .hazard import Effect, Hazard

_VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Constant"}  # they have no buffer of their own
# An optimizer may write the believed sizes of these nodes' inputs or results into the graph.
_FOLDED = {"Shape", "Size", "Expand", "Reshape", "Squeeze", "Unsqueeze", "MatMul", "Gather", "Slice", "Transpose"}
_REORDERED = {"Conv", "QLinearConv", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_BROADCASTING = {"Add", "Sub", "Mul", "Div", "Sum", "Max", "Min"}
_MAX_ORDERED = 30_000  # steps, for each of which a set of steps is kept
_MAX_SIZES = 12  # among tensors that are believed alike

_Tensors = list[tuple[Step, Value]]


def _width(dtype: str | None) -> str:
    return "8" if dtype == "bool" else "".join(re.findall(r"\d+", dtype or "")[:1])


def _is_reordered(step: Step) -> bool:
    x = step.input(0)
    if step.op not in _REORDERED or not x or x.rank != 4:
        return False
    return "Conv" in step.op or x.dtype != "float32" or (fixed(x.shape[1]) or 0) % 8 == 0


class Buffers:
    def __init__(self, flow: Flow, beliefs: Beliefs, facts: Facts) -> None:
        self._flow, self._beliefs, self._facts = flow, beliefs, facts

    def wrong_sizes(self) -> Iterator[Hazard]:
        for step, value, is_returned in self._results:
            yield from self._wrong_sizes(step, value, is_returned and bool(step.run and step.run.is_nested))

    def clashes(self) -> Iterator[Hazard]:
        held = [(step, x) for step, x, is_returned in self._results if step.op not in _VIEWS and not is_returned]
        # Another layout takes copies of a node's input and of its result.
        for step in filter(_is_reordered, self._flow.of_tensors(_REORDERED)) if self._beliefs.claims else ():
            held += [(step, x) for x in (step.inputs[0], step.outputs[0]) if x]
        alike: dict[object, dict[Term, _Tensors]] = {}
        for step, value in held:
            labels = self._beliefs.of(value)
            if labels is not None and None not in labels and not any(map(step.scope.pool.mentioned, value.shape)):
                count = step.scope.pool.share(self._facts.simplify(step.scope, product(value.shape)))
                group = alike.setdefault((step.run, labels, _width(value.dtype)), {})
                group.setdefault(count, []).append((step, value))
        for group in alike.values():
            yield from self._clashes(group)

    def stretched_namesakes(self, is_trusted: Callable[[str], bool]) -> Iterator[Term]:
        """That a broadcast does not stretch an axis that is named like the result's, or like the other input's."""
        for step in self._flow.of_tensors(_BROADCASTING):
            for a, b in [*step.operands[:1], *((x, step.outputs[0]) for x in step.inputs)]:
                if not (a and b):
                    continue
                columns = (a.shape, b.shape, self._beliefs.of(a) or (), self._beliefs.of(b) or ())
                for x, y, label, other in zip(*map(reversed, columns), strict=False):
                    is_open = x.op != "const" and not same(x, y) and not step.scope.pool.mentioned(x + y)
                    if is_open and y.op != "const" and isinstance(label, str) and label == other and is_trusted(label):
                        yield or_(*map(not_, step.scope.path), eq(x, y))

    @cached_property
    def _results(self) -> list[tuple[Step, Value, bool]]:
        """Those that a false claim could mislead a session about, and whether the graph returns each."""
        found, returned = [], {}
        for step in self._flow.steps if self._beliefs.claims else ():
            if step.run is None:
                continue
            if step.run not in returned:
                returned[step.run] = {info.name for info in step.run.graph.output}
            for name, x in zip(step.proto.output, step.outputs, strict=True):
                if x and self._beliefs.of(x) is not None and not any(map(step.scope.pool.mentioned, x.shape)):
                    found.append((step, x, name in returned[step.run]))
        return found

    def _wrong_sizes(self, step: Step, value: Value, is_allocated: bool) -> Iterator[Hazard]:
        labels, users = self._beliefs.of(value) or (), {user.op for user in self._flow.users(value)}
        if len(labels) != value.rank:
            claims = [FALSE] if users & {"Shape", "Size"} else []
        elif is_allocated or users & _FOLDED or (step.op in _VIEWS and (users or self._follows_a_view(step))):
            claims = [eq(dim, said) for said, dim in zip(labels, value.shape, strict=True) if isinstance(said, int)]
        else:
            return
        for claim in claims:
            if not self._facts.hold(step.scope, claim):
                for effect in (Effect.MAY_FAIL, Effect.MAY_RUN):
                    yield Hazard(effect, claim, step.scope, step.name, "takes a wrongly declared size for granted")

    def _follows_a_view(self, step: Step) -> bool:
        return bool(self._flow.made_by(step.input(0), "Reshape", "Squeeze", "Unsqueeze"))

    def _clashes(self, group: dict[Term, _Tensors]) -> Iterator[Hazard]:
        reason = "may reuse too small a buffer, misled by the names of axes"
        first = next(iter(group))
        for needed, takers in group.items():
            step = takers[0][0]
            if len(group) > _MAX_SIZES:
                yield Hazard(Effect.MAY_FAIL, eq(needed, first), step.scope.root, step.name, reason)
                continue
            for held, givers in group.items():
                if held is not needed and self._may_pass_on(givers, takers):
                    scope = step.scope if all(each.scope is step.scope for each, _ in takers) else step.scope.root
                    yield Hazard(Effect.MAY_FAIL, needed <= held, scope, step.name, reason)

    def _may_pass_on(self, givers: _Tensors, takers: _Tensors) -> bool:
        """Whether one of the first can be dead by the time that one of the second is made."""
        if len(self._flow.steps) > _MAX_ORDERED:
            return True
        wanted = 0
        for step, _ in takers:
            wanted |= self._bits[step]
        for step, value in givers:
            alive = self._ancestry[step]
            for user in self._flow.users(value) if not _is_reordered(step) else ():
                alive |= self._ancestry[user]
            if wanted & ~alive:
                return True
        return False

    @cached_property
    def _bits(self) -> dict[Step, int]:
        return {step: 1 << number for number, step in enumerate(self._flow.steps)}

    @cached_property
    def _ancestry(self) -> dict[Step, int]:
        """For each step, itself and those that must run before it."""
        found: dict[Step, int] = {}
        for step in self._flow.steps:
            found[step] = self._bits[step]
            for parent in filter(None, map(self._flow.producer, step.inputs)):
                found[step] |= found.get(parent, 0)
        return found
