"""A request that one Reshape lets through in a session often fails at a later node. A second reading shows that."""

from collections.abc import Mapping

import onnx

from ....guards import Trace
from ....guards.conditions import fails, total
from ....guards.trace import assumption_behind
from ....solver import TRUE, Term, and_


def with_inferred_sizes(model: onnx.ModelProto, targets: Mapping[str, list[str | None]]) -> onnx.ModelProto:
    """`targets` has, by a Reshape's result, the parts of its new target. None stands for -1."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    nodes, open_size = copy.graph.node, "\x1fopen"
    copy.graph.initializer.append(onnx.helper.make_tensor(open_size, onnx.TensorProto.INT64, [1], [-1]))
    for number, node in reversed(list(enumerate(nodes))):
        if node.op_type == "Reshape" and (parts := targets.get(node.output[0])):
            node.input[1] = f"\x1f{node.output[0]}"
            joined = onnx.helper.make_node("Concat", [part or open_size for part in parts], node.input[1:], axis=0)
            nodes.insert(number, joined)
    return copy


def sure_to_fail(trace: Trace) -> Term:
    """Where one of the model's own rules is broken, and nothing of ours is."""
    own, ours = [], [total(premise.condition) for premise in trace.premises if premise.of_refusals]
    for assertion in trace.assertions:
        (ours if assumption_behind([assertion.origin]) else own).append(total(assertion.term))
    return and_(*ours, fails(and_(TRUE, *own)))
