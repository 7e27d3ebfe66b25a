"""The one symbolic pass: each node's rule in turn, through subgraphs and function calls."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import onnx

from ...guards import InputError
from ...solver import Term, not_, or_
from . import schemas
from .calls import MAX_NODES, called_function, opsets_of, too_many_nodes
from .frame import Frame
from .lower_bounds import least_element
from .model_file import in_running_order, node_name
from .node import Node
from .registry import NEWEST_OPSET, OLDEST_OPSET, Operator, all_rules, standard_domain
from .steps import GraphRun, Step, tensors
from .symbolic import constants
from .symbolic.branch_values import merge, same_form
from .symbolic.elements import depth_of, record
from .symbolic.scope import NON_EMPTY, Scope
from .symbolic.signals import DeadPathError, NeverRunsError, NotUnderstoodError, UndecidedError, UnknownInputError
from .symbolic.values import Item, Source, Value, source_of, unknown_value

_MAX_SPLITS = 24
_FUEL = 200_000

# What to do where the two sides of a branch give different ranks.
OtherRanks = Literal["note", "gap", "split"]


def run_graph(graph: onnx.GraphProto, frame: Frame, scope: Scope) -> list[Item]:
    """The frame already holds the graph's inputs."""
    found = [(tensor.name, constants.from_tensor(tensor, frame.model.folder)) for tensor in graph.initializer]
    found += [(sparse.values.name, constants.from_sparse(sparse)) for sparse in graph.sparse_initializer]
    external = {tensor.name for tensor in graph.initializer if tensor.data_location == onnx.TensorProto.EXTERNAL}
    for name, value in found:
        if name not in frame.values.maps[0]:  # an input, whose default this is
            kind = "initializer in external data" if name in external else "initializer"
            frame.values[name] = record(value, scope, f"{name} ({kind})", name, Source.SHAPES, 0)
    body = _Body(
        in_running_order(graph.node), [output.name for output in graph.output], [*graph.value_info, *graph.output]
    )
    return body.run(0, replace(frame, run=GraphRun(graph, frame.nesting > 0)), scope)


def run_subgraph(node: Node, attribute: str, inputs: Sequence[Item], scope: Scope) -> list[Item]:
    graph = node.attribute(attribute, onnx.GraphProto)
    names = [value.name for value in graph.input]
    if not len(inputs) <= len(names) <= len(inputs) + len(graph.initializer):
        raise NeverRunsError(f"its {attribute} takes {len(names)} inputs, not {len(inputs)}")
    frame = node.frame.inside(node.name, node.proto)
    for name, item in zip(names, inputs, strict=False):
        frame.values[name] = record(item, scope, node.name, name, source_of(item), 0)
    for branch, size in scope.findings.filled_in:
        if branch is graph:
            scope.assume(NON_EMPTY, size >= 1, node.name)
    return run_graph(graph, frame, scope)


def branches(
    scope: Scope, condition: Term, node: str, run: Callable[[Scope, bool], list[Item]], on_other_ranks: OtherRanks
) -> list[Item]:
    """Reads both sides of a condition, and joins their requirements and results."""
    key, condition = scope.pool.share(condition), scope.settle(condition, node)
    sides: list[list[Item]] = []
    inners = [(scope.branch(case), case) for case in (condition, not_(condition))]
    for (inner, _), taken in zip(inners, (True, False), strict=True):
        inner.decisions[key] = taken
        try:
            sides.append(run(inner, taken))
        except DeadPathError:
            continue
    if len(sides) == 2 and not all(map(same_form, *sides)):
        if on_other_ranks == "note":
            scope.findings.notes[f"The rank of an output depends on the request, at {node}."] = None
        elif on_other_ranks == "gap":
            scope.findings.gaps.setdefault(node, "the rank of a result is only known at run time")
        else:
            raise UndecidedError(key)
    for inner, case in inners:
        scope.adopt(inner, case)
    if not sides:
        scope.fail(node, f"neither case runs ({inners[0][0].failure}; {inners[1][0].failure})")
    if scope.depends_on_data(condition):  # the shapes do not tell which side runs, but one of them must
        scope.require(or_(*[inner.required_of_shapes() for inner, _ in inners]), node)
        for size in dict.fromkeys(size for _, size in scope.findings.filled_in):
            if not scope.known(size >= 1) and all(inner.failure or inner.known(size >= 1) for inner, _ in inners):
                scope.assume(NON_EMPTY, size >= 1, node)
    if len(sides) == 1:
        return sides[0]
    source = scope.source_of(condition)
    merged = [merge(condition, a, b, source) for a, b in zip(*sides, strict=False)]
    depth = max(map(depth_of, sides[0] + sides[1]), default=0)
    return [record(item, scope, node, "either", source, depth) for item in merged]


class _Body:
    def __init__(
        self, nodes: list[onnx.NodeProto], outputs: list[str], declared: Sequence[onnx.ValueInfoProto]
    ) -> None:
        self._nodes, self._outputs, self._declared = nodes, outputs, declared

    def run(self, start: int, frame: Frame, scope: Scope) -> list[Item]:
        for number in range(start, len(self._nodes)):
            node = _prepare(self._nodes[number], frame, scope)
            try:
                _run_node(node)
            except UndecidedError as undecided:
                return self._in_both_cases(number, node, undecided.condition)
        frame.model.declarations.add(self._declared, frame.values, scope)
        return [frame.look_up(name, "an output of the graph") or unknown_value() for name in self._outputs]

    def _in_both_cases(self, number: int, node: Node, condition: Term) -> list[Item]:
        frame = node.frame
        frame.model.splits += 1
        return branches(
            node.scope,
            condition,
            node.name,
            lambda inner, _: self.run(number, replace(frame, values=frame.values.new_child()), inner),
            # The caller can split on the condition too, unless its symbols are made anew each time this body is read.
            "note" if frame.nesting == 0 else "gap" if node.scope.pool.mentioned(condition) else "split",
        )


def _prepare(proto: onnx.NodeProto, frame: Frame, scope: Scope) -> Node:
    frame.model.nodes_read += 1
    if frame.model.nodes_read > MAX_NODES:
        raise too_many_nodes()
    name = frame.built_in or frame.path + node_name(proto)
    attributes = {}
    for attribute in proto.attribute:
        given = frame.arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if given is not None:
            attributes[attribute.name] = given
    inputs = [frame.look_up(value, name) for value in proto.input]
    return Node(proto, name, frame.opsets.get(standard_domain(proto.domain), 1), inputs, attributes, frame, scope)


def _run_node(node: Node) -> None:
    scope = node.scope
    scope.findings.fuel = _FUEL
    schema = schemas.find_schema(standard_domain(node.proto.domain), node.op, node.opset)
    dtypes: dict[str | None, str] = {}
    results: Sequence[Item | None] = ()
    start = len(scope.requirements)
    try:
        dtypes = schemas.check_dtypes(schema, node.inputs) if schema else {}
        results = _apply(node, schema)
        if any(name and (i >= len(results) or results[i] is None) for i, name in enumerate(node.proto.output)):
            raise NotUnderstoodError("its rule does not give all of its outputs")
    except NeverRunsError as error:
        scope.fail(node.name, str(error))
    except NotUnderstoodError as error:
        node.gap(str(error))
    except UnknownInputError:
        pass
    except UndecidedError:
        if node.frame.model.splits < _MAX_SPLITS:
            raise
        node.gap(f"ranks depend on the request in more than {_MAX_SPLITS} places")
    source = max(map(source_of, node.inputs), default=Source.SHAPES)
    depth = max(map(depth_of, node.inputs), default=0)
    if source is Source.DATA and results and isinstance(first := results[0], Value) and first.least is None:
        first.least = least_element(node, first)
    for position, name in enumerate(node.proto.output):
        if name:
            item = results[position] if position < len(results) else None
            item = item or unknown_value(schemas.output_dtype(schema, position, dtypes) if schema else None)
            node.frame.values[name] = record(item, scope, node.name, name, source, depth)
    if not node.frame.built_in or node.frame.run:
        given, made = tensors(node.inputs), tensors([node.frame.values.get(name) for name in node.proto.output])
        span = slice(start, len(scope.requirements))
        step = Step(node.op, node.name, node.proto, node.attributes, given, made, scope, span, node.frame.run)
        node.frame.model.steps.append(step)


def _apply(node: Node, schema: onnx.defs.OpSchema | None) -> Sequence[Item | None]:
    domain = standard_domain(node.proto.domain)
    if function := called_function(node.proto, node.frame.opsets, node.frame.model.functions):
        return _call(node, function, node.attributes, built_in=False)
    if not domain and (node.opset < OLDEST_OPSET or (schema and schema.since_version > NEWEST_OPSET)):
        raise NotUnderstoodError(f"the rules cover opsets {OLDEST_OPSET} to {NEWEST_OPSET}, not {node.opset}")
    if rule := all_rules().get(Operator(domain, node.op)):
        try:
            result = rule(node)
        except InputError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise NotUnderstoodError(f"its rule failed on it: {error!r}") from error
        return result if isinstance(result, Sequence) else [result]
    raise NotUnderstoodError(f"there is no rule for {domain}{'.' * bool(domain)}{node.op}")


def call_built_in(node: Node) -> list[Item]:
    """Reads a standard operator through the function that defines it."""
    if any(isinstance(item, Value) and item.dims is None for item in node.inputs):
        raise UnknownInputError
    resolved = onnx.NodeProto(op_type=node.op, input=node.proto.input, output=node.proto.output)
    for name, attribute in node.attributes.items():
        resolved.attribute.append(attribute)
        resolved.attribute[-1].name = name
    schema = schemas.find_schema(standard_domain(node.proto.domain), node.op, node.opset)
    function = schema and schemas.function_body(schema, resolved, node.opset, node.inputs)
    if schema is None or function is None:
        raise NotUnderstoodError("the onnx package has no definition of it for these inputs")
    defaults = {name: formal.default_value for name, formal in schema.attributes.items() if formal.default_value.type}
    return _call(node, function, {**defaults, **node.attributes}, built_in=True)


def _call(
    node: Node, function: onnx.FunctionProto, arguments: Mapping[str, onnx.AttributeProto], *, built_in: bool
) -> list[Item]:
    given = node.inputs + [None] * (len(function.input) - len(node.inputs))
    frame = replace(
        node.frame.inside(node.name, node.proto),
        opsets={**node.frame.opsets, **({} if built_in else opsets_of(function.opset_import))},
        # A standard operator's subgraph, as that of SequenceMap, can use the names around the node.
        values=ChainMap(dict(zip(function.input, given, strict=False)), node.frame.values if built_in else {}),
        arguments={**{default.name: default for default in function.attribute_proto}, **arguments},
        run=None,
        built_in=node.name if built_in else node.frame.built_in,
    )
    outputs = [name if node.wants(position) else "" for position, name in enumerate(function.output)]
    return _Body(in_running_order(function.node), outputs, function.value_info).run(0, frame, node.scope)
