"""The nodes that the pass has read, and which of them feeds which, through calls and nodes that change nothing."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

import onnx

from ...solver import Term, and_
from .symbolic.scope import Scope
from .symbolic.values import Item, Value


@dataclass(eq=False)
class GraphRun:
    """One reading of a graph. A loop's body has several."""

    graph: onnx.GraphProto
    is_nested: bool


@dataclass(eq=False, slots=True)
class Step:
    op: str
    name: str
    proto: onnx.NodeProto
    attributes: Mapping[str, onnx.AttributeProto]
    inputs: list[Value | None]
    outputs: list[Value | None]
    scope: Scope
    span: slice  # of its scope's requirements: those that it added
    run: GraphRun | None  # None in a function

    @property
    def requires(self) -> Term:
        """What it added to the requirements before it."""
        return and_(*[each.term for each in self.scope.requirements[self.span]])

    @property
    def operands(self) -> list[tuple[Value, Value]]:
        """Its two inputs, in either order."""
        a, b = self.input(0), self.input(1)
        return [(a, b), (b, a)] if a and b and len(self.inputs) == 2 else []

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def attribute(self, name: str) -> object:
        return onnx.helper.get_attribute_value(self.attributes[name]) if name in self.attributes else None


def tensors(items: list[Item | None]) -> list[Value | None]:
    return [item if isinstance(item, Value) and item.dims is not None else None for item in items]


class Flow:
    """Tensors that are the same under two names share their formula, so that is what edges go by."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps: list[Step] = []
        self.renamings: list[Step] = []
        self._producers: dict[object, Step] = {}
        self._users: dict[object, list[Step]] = {}
        self._returned: set[object] = set()
        self._variable: set[Step] = set()
        returned: dict[GraphRun, set[str]] = {}
        for step in steps:
            if step.run and step.run not in returned:
                returned[step.run] = {info.name for info in step.run.graph.output}
            named = zip(step.proto.output, step.outputs, strict=True)
            self._returned.update(x.formula for name, x in named if x and step.run and name in returned[step.run])
            made = [x.formula for x in step.outputs if x and x.formula not in self._producers]
            given = dict.fromkeys(x.formula for x in step.inputs if x)
            if any(step.outputs) and all(formula in given for formula in made):
                self.renamings.append(step)
                continue
            self.steps.append(step)
            if step.op == "Shape" or not all(map(self.is_constant, step.inputs)):
                self._variable.add(step)
            self._producers.update(dict.fromkeys(made, step))
            for formula in given:
                self._users.setdefault(formula, []).append(step)

    def of_tensors(self, ops: Container[str]) -> Iterator[Step]:
        """The steps of these operators whose first input and output have a known rank."""
        return (step for step in self.steps if step.op in ops and step.input(0) and step.outputs and step.outputs[0])

    def is_constant(self, value: Value | None) -> bool:
        step = self.producer(value)
        return value is None or (step not in self._variable if step else not value.source)

    def is_returned(self, value: Value) -> bool:
        return value.formula in self._returned

    def producer(self, value: Value | None, *skipping: str) -> Step | None:
        """The step that makes a tensor, looking past any of these operators to their first input."""
        step = self._producers.get(value.formula) if value else None
        while step and step.op in skipping:
            step = self.producer(step.input(0))
        return step

    def made_by(self, value: Value | None, *ops: str) -> Step | None:
        step = self.producer(value, *({"Cast", "Dropout"} - set(ops)))
        return step if step and step.op in ops else None

    def users(self, value: Value | None) -> list[Step]:
        return self._users.get(value.formula, []) if value else []

    def feeds(self, step: Step, *ops: str) -> list[Step]:
        """The users of a step's result that are one of these operators, looking past casts."""
        found, users = [], list(self.users(step.outputs[0]))
        while users:
            user = users.pop()
            if user.op in ops:
                found.append(user)
            elif user.op in ("Cast", "Dropout"):
                users += self.users(user.outputs[0])
        return found
