"""Finds the input axes that may be empty: those that a graph only appends to, or leaves unused in a branch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx
from onnx import numpy_helper

from .calls import Functions
from .frame import MAX_NESTING
from .model_file import subgraphs
from .registry import MICROSOFT, standard_domain

# For each operator, its inputs that are a past, and the axis that grows.
_PASTS = {
    ("", "Attention"): {4: 2, 5: 2},
    (MICROSOFT, "Attention"): {4: 3},
    (MICROSOFT, "QAttention"): {8: 3},
    (MICROSOFT, "MultiHeadAttention"): {6: 2, 7: 2},
    (MICROSOFT, "GroupQueryAttention"): {3: 2, 4: 2},
}
_KEEP_AXES = {"Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "Slice", "Split", "Tile"}
_BY_A_CONSTANT = {"Add", "Sub", "Mul", "Div"}
_MAX_VISITS = 5_000  # for one axis


class _Axis(NamedTuple):
    """Where the axis is, in a tensor on its way from the input. Both are None after a Reshape."""

    position: int | None
    rank: int | None

    def is_at(self, axis: int) -> bool:
        return self.rank is None or axis % self.rank == self.position


@dataclass
class Emptiable:
    is_appended: bool = False
    needed_in: list[onnx.GraphProto] = field(default_factory=list)  # branches that do more than append to it
    joins: dict[tuple[object, str], int] = field(default_factory=dict)  # at which input it enters each Concat
    visits: int = 0


class _Index:
    """Who reads each name, in a graph or a function's body."""

    def __init__(self, body: onnx.GraphProto | onnx.FunctionProto, outer: "_Index | None") -> None:
        self.outer = outer
        self.outputs = [each if isinstance(each, str) else each.name for each in body.output]
        self.constants = {t.name: t for t in body.initializer} if isinstance(body, onnx.GraphProto) else {}
        self.readers: dict[str, list[tuple[onnx.NodeProto, int]]] = {}
        self.nested: list[tuple[onnx.NodeProto, list[tuple[onnx.GraphProto, _Index]]]] = []
        for node in body.node:
            for position, name in enumerate(node.input):
                self.readers.setdefault(name, []).append((node, position))
            if node.op_type == "Constant" and node.output and node.attribute:
                self.constants[node.output[0]] = _tensor_of(node.attribute[0])
            elif graphs := list(subgraphs(node)):
                self.nested.append((node, [(graph, _Index(graph, self)) for graph in graphs]))

    def constant(self, name: str) -> onnx.TensorProto | None:
        return self.constants[name] if name in self.constants else self.outer and self.outer.constant(name)

    def mentions(self, name: str) -> bool:
        inner = (index for _, graphs in self.nested for _, index in graphs)
        return name in self.readers or name in self.outputs or any(index.mentions(name) for index in inner)


def _tensor_of(attribute: onnx.AttributeProto) -> onnx.TensorProto:
    if attribute.name == "value_ints":
        return onnx.helper.make_tensor("", onnx.TensorProto.INT64, [len(attribute.ints)], attribute.ints)
    return attribute.t


def _attribute(node: onnx.NodeProto, name: str) -> onnx.AttributeProto:
    return next((each for each in node.attribute if each.name == name), onnx.AttributeProto())


def _listed_axes(node: onnx.NodeProto, index: _Index) -> list[int]:
    if len(node.input) < 2:
        return list(_attribute(node, "axes").ints)
    tensor = index.constant(node.input[1])
    if tensor is None or tensor.data_type != onnx.TensorProto.INT64 or tensor.external_data:
        return []
    try:
        return numpy_helper.to_array(tensor).ravel().tolist()
    except ValueError:
        return []


def _moved(node: onnx.NodeProto, axis: _Axis, index: _Index) -> _Axis | None:
    """Where the axis is in the result of a node that only moves or converts its first input."""
    op, (position, rank) = node.op_type, axis
    if op in _KEEP_AXES:
        return axis
    if op == "Reshape" or position is None or rank is None:
        return _Axis(None, None) if op in ("Reshape", "Transpose", "Squeeze", "Unsqueeze") else None
    order: list[int | None] = list(range(rank))
    if op == "Transpose":
        order = list(_attribute(node, "perm").ints or reversed(order))
    elif op == "Squeeze" and (listed := _listed_axes(node, index)):
        order = [each for each in order if each not in [gone % rank for gone in listed]]
    elif op == "Unsqueeze" and (listed := _listed_axes(node, index)):
        for new in sorted(each % (rank + len(listed)) for each in listed):
            order.insert(new, None)
    elif op == "Gather" and len(node.input) == 2:
        chosen, indices = _attribute(node, "axis").i % rank, index.constant(node.input[1])
        order[chosen : chosen + 1] = [None] * (1 if indices is None else len(indices.dims))
    else:
        return None
    return _Axis(order.index(position), len(order)) if position in order else None


class Caches:
    def __init__(self, graph: onnx.GraphProto, functions: Functions) -> None:
        self._main, self._functions = _Index(graph, None), functions
        self._inputs = {info.name for info in graph.input} - self._main.constants.keys()
        self._bodies: dict[int, _Index] = {}

    def emptiable(self, name: str, position: int, rank: int) -> Emptiable | None:
        """None for an axis that must not be empty."""
        found = Emptiable()
        if not self._passes(name, _Axis(position, rank), self._main, found, None):
            return None
        return found if found.is_appended or (found.needed_in and position > 0) else None

    def _passes(self, name: str, axis: _Axis, index: _Index, found: Emptiable, escapes: list | None) -> bool:
        """Whether nothing here needs the axis filled. `escapes` gets the body's outputs that still have it."""
        waiting = [(name, axis)]
        while waiting:
            name, axis = waiting.pop()
            found.visits += 1
            if found.visits > _MAX_VISITS:
                return False
            if escapes is not None:
                escapes += [(number, axis) for number, output in enumerate(index.outputs) if output == name]
            for node, position in index.readers.get(name, ()):
                onward = self._through(node, position, axis, index, found)
                if onward is None:
                    return False
                waiting += onward
            for node, graphs in index.nested:
                onward = self._through_branches(node, graphs, name, axis, found)
                if onward is None:
                    return False
                waiting += onward
        return True

    def _through(
        self, node: onnx.NodeProto, position: int, axis: _Axis, index: _Index, found: Emptiable
    ) -> list[tuple[str, _Axis]] | None:
        domain, op = standard_domain(node.domain), node.op_type
        if function := self._functions.get((domain, op, node.overload)):
            return self._through_call(node, function, position, axis, found)
        if op in ("Shape", "Size") or (op == "CastLike" and position == 1):
            return []
        grows = _PASTS.get((domain, op), {}).get(position)
        if op == "Concat":
            grows = _attribute(node, "axis").i
            if axis.is_at(grows) and found.joins.setdefault((index, node.output[0]), position) != position:
                return None  # its own parts are joined
            if not (axis.is_at(grows) and self._is_appended_to(node, position, index)):
                return [(output, axis) for output in node.output]
        if grows is not None and axis.is_at(grows):
            found.is_appended = True
            return []
        if op in _BY_A_CONSTANT:
            factor = index.constant(node.input[1 - position]) if len(node.input) == 2 else None
            moved = axis if factor is not None and not factor.dims else None
        else:
            moved = _moved(node, axis, index) if position == 0 else None
        return None if moved is None else [(output, moved) for output in node.output]

    def _is_appended_to(self, concat: onnx.NodeProto, position: int, index: _Index) -> bool:
        """Something follows it; or else it follows what the graph has made, and the whole is returned."""
        before = concat.input[:position]
        if any(name in self._inputs for name in before) or list(concat.input).count(concat.input[position]) > 1:
            return False
        if position < len(concat.input) - 1:
            return True
        return concat.output[0] in index.outputs and any(index.constant(name) is None for name in before)

    def _through_call(
        self, node: onnx.NodeProto, function: onnx.FunctionProto, position: int, axis: _Axis, found: Emptiable
    ) -> list[tuple[str, _Axis]] | None:
        if id(function) not in self._bodies:
            self._bodies[id(function)] = _Index(function, None)
        escapes: list[tuple[int, _Axis]] = []
        found.visits += _MAX_VISITS // (4 * MAX_NESTING)
        for name in function.input[position : position + 1]:
            if not self._passes(name, axis, self._bodies[id(function)], found, escapes):
                return None
        return list(_outputs(node, escapes))

    def _through_branches(
        self,
        node: onnx.NodeProto,
        graphs: list[tuple[onnx.GraphProto, _Index]],
        name: str,
        axis: _Axis,
        found: Emptiable,
    ) -> list[tuple[str, _Axis]] | None:
        users = [(graph, index) for graph, index in graphs if index.mentions(name)]
        if users and node.op_type != "If":
            return None
        escapes: list[tuple[int, _Axis]] = []
        needing = [graph for graph, index in users if not self._passes(name, axis, index, found, escapes)]
        found.needed_in += needing
        return None if len(needing) == len(graphs) else list(_outputs(node, escapes))


def _outputs(node: onnx.NodeProto, escapes: list[tuple[int, _Axis]]) -> Iterator[tuple[str, _Axis]]:
    return ((node.output[number], axis) for number, axis in dict.fromkeys(escapes) if number < len(node.output))
