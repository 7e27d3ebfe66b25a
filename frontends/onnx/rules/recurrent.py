"""Recurrent layers."""

from ....solver import and_
from ..index_limits import require_each
from ..node import Node
from ..registry import MICROSOFT, rule
from ..symbolic.values import Value

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "DynamicQuantizeLSTM": 4}


@rule("RNN", "GRU", "LSTM")
@rule("DynamicQuantizeLSTM", domain=MICROSOFT)
def recurrent(node: Node) -> list[Value]:
    batch_first = node.flag("layout")
    steps, batch, features = node.shape(0, 3)
    if batch_first:
        steps, batch = batch, steps
    directions = 2 if node.attribute("direction", str, "forward") == "bidirectional" else 1
    hidden = node.attribute("hidden_size", int)
    rows = _GATES[node.op] * hidden
    for position, columns in ((1, features), (2, hidden)):
        matrix = (columns, rows) if node.op == "DynamicQuantizeLSTM" else (rows, columns)
        node.require_shape(position, directions, *matrix)
    node.require_shape(3, directions, 2 * rows)
    node.require_shape(4, batch)
    if lengths := node.optional(4):
        require_each(node, lengths, lambda length: and_(length >= 0, length <= steps))
    elif node.op != "RNN":  # onnxruntime does not refuse these, but takes its whole process down
        node.require(and_(batch >= 1, node.op != "GRU" or steps >= 1), "its input is empty")
    state = (batch, directions, hidden) if batch_first else (directions, batch, hidden)
    node.require_shape(5, *state)
    node.require_shape(6, *state)
    node.require_shape(7, directions, 3 * hidden)
    outputs = (batch, steps, directions, hidden) if batch_first else (steps, directions, batch, hidden)
    return [Value(shape, node.input(0).dtype) for shape in (outputs, state, state)]
