"""Reads an `ExportedProgram` or a `ShapeEnv` in memory. They say what an archive or a log would, in the same words."""

import json
import operator
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils import _pytree as pytree

from ....guards import InputError, Origin, Trace
from ..builder import Builder
from ..dialects import sympy_term
from ..references import place_name
from .graph import Call, Leaf, Number, Size
from .programs import Program, Step, node_origin, read_inputs, read_program, runs_always
from .spans import is_integer


def read_exported_program(exported: Any) -> Trace:
    if not isinstance(exported, torch.export.ExportedProgram):
        raise InputError(f"expected an ExportedProgram, not a {type(exported).__name__}")
    nodes = {node.name: node for node in exported.graph.nodes}

    def leaf(argument: Any) -> Leaf:
        is_constant = isinstance(argument, ConstantArgument)
        return _leaf(argument.name, argument.value if is_constant else nodes[argument.name].meta.get("val"))

    signature, call = exported.graph_signature, exported.module_call_graph[0].signature
    program = Program(
        [leaf(spec.arg) for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT],
        [leaf(spec.arg) for spec in signature.output_specs if spec.kind == OutputKind.USER_OUTPUT],
        call and call.forward_arg_names,
        _spec(exported.call_spec.in_spec),
        _spec(exported.call_spec.out_spec),
        {},
        {str(size): (_end(ends.lower), _end(ends.upper)) for size, ends in exported.range_constraints.items()},
        list(exported._guards_code),
    )
    if not any(
        is_integer(leaf(spec.arg)) for spec in signature.output_specs if spec.kind == OutputKind.BUFFER_MUTATION
    ):
        state = {**exported.state_dict, **exported.constants}
        own = (spec for spec in signature.input_specs if spec.kind != InputKind.USER_INPUT)
        program.constants = {spec.arg.name: _extremes(state.get(spec.target or "")) for spec in own}
    _add_steps(exported.graph_module, program, always=True, scope=0)
    builder = Builder()
    read_program(program, builder)
    return replace(builder.finish(), compilation="model")


def _extremes(value: Any) -> tuple[int, int] | None:
    is_known = type(value) is torch.Tensor and not value.is_meta and value.layout == torch.strided and value.numel()
    return (int(value.min()), int(value.max())) if is_known and value.dtype in (torch.int32, torch.int64) else None


def read_shape_env(environment: Any, inputs: Mapping[str, Any] | None) -> Trace:
    if not isinstance(environment, ShapeEnv):
        raise InputError(f"expected a ShapeEnv, not a {type(environment).__name__}")
    builder = Builder()
    builder.lack_graph()
    read_inputs({name: _leaf(name, value) for name, value in (inputs or {}).items()}, builder)
    has_tensors = any("[" in source.name for sources in environment.var_to_sources.values() for source in sources)
    for node, sources in environment.var_to_sources.items():
        example = environment.backed_var_to_val.get(node)
        if not node.is_integer:
            builder.floats[node.name] = None if example is None else float(example)
        elif inputs is None:
            for source in sources:
                is_hidden = source.is_ephemeral() or (
                    has_tensors and source.name.isidentifier() and "_size" not in source.name
                )
                term = builder.hidden(node.name) if is_hidden else builder.term(builder.slot(source.name))
                builder.set_example(term, _end(example))
                builder.bind(node.name, term, Origin("duck sizing"))
    for node, value in environment.replacements.items():
        builder.guard(
            f"Eq({node}, {sympy.srepr(value)})", sympy_term, _origin(environment.replacements_slocs.get(node))
        )
    for guard in environment.guards:
        builder.guard(sympy.srepr(guard.expr), sympy_term, _origin(guard.sloc))
    for checks in environment.deferred_runtime_asserts.values():
        for check in checks:
            builder.guard(sympy.srepr(check.expr), sympy_term, node_origin("assertion", "".join(check.stack.format())))
    for node, ends in environment.var_to_range.items():
        origin = Origin(f"the range of {node}")
        if node.is_integer and (term := builder.read(node.name, sympy_term, origin)) is not None:
            builder.require_range(term, _end(ends.lower), _end(ends.upper), origin)
    return replace(builder.finish(), compilation="1")


def _origin(location: Any) -> Origin:
    return Origin(place_name(str(location)) or "guard")


def _end(value: Any) -> int | None:
    return int(value) if isinstance(value, int | sympy.Integer) else None


def _number(value: Any) -> Number:
    if isinstance(value, int) or value.node.expr.is_Integer:
        return value if isinstance(value, int) else int(value.node.expr)
    return Size(sympy.srepr(value.node.expr), _end(value.node.hint))


def _leaf(name: str, value: Any) -> Leaf:
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided else ()
        return Leaf(name, str(value.dtype), [_number(size) for size in value.shape], [_number(n) for n in strides])
    return Leaf(name, scalar=_number(value) if type(value) in (int, torch.SymInt) else None)


def _spec(spec: Any) -> Any:
    """As in an archive, but also for classes that have no registered name."""
    if spec is None or spec.is_leaf():
        return spec and {"type": None, "context": None, "children_spec": []}
    context = getattr(spec.context, "_fields", spec.context)
    kind = "tuple" if hasattr(spec.context, "_fields") else str(spec.type)
    try:
        context = json.loads(json.dumps(context))
    except TypeError:
        context = None
    return {"type": kind, "context": context, "children_spec": [_spec(child) for child in spec.children()]}


def _argument(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_argument(item) for item in value]
    if isinstance(value, torch.fx.Node):
        return _leaf(value.name, value.meta.get("val"))
    return Leaf(scalar=value) if type(value) is int else value


def _call(node: Any, origin: Origin, scope: int, always: bool) -> Call:
    """As in an archive, a node's several results go by the names of the nodes that pick them."""
    schema = getattr(node.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else map(str, range(len(node.args)))
    given = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
    value = node.meta.get("val")
    picked = {user.args[1]: user.name for user in node.users if user.target is operator.getitem}
    is_many = isinstance(value, list | tuple)
    results = [_leaf(picked.get(n, ""), each) for n, each in enumerate(value)] if is_many else [_leaf(node.name, value)]
    target = f"higher_order.{node.target}" if isinstance(node.target, torch._ops.HigherOrderOperator) else node.target
    return Call(str(target), {name: _argument(each) for name, each in given.items()}, results, origin, scope, always)


def _add_steps(module: Any, program: Program, always: bool, scope: int) -> None:
    for node in module.graph.nodes:
        if node.op != "call_function":
            continue
        target = str(node.target)
        for argument in node.all_input_nodes:
            if argument.op == "get_attr" and isinstance(
                inner := getattr(module, argument.target, None), torch.fx.GraphModule
            ):
                _add_steps(inner, program, always and runs_always(target), id(inner))
        is_assertion = "_assert_scalar" in target
        program.has_conditional_checks |= is_assertion and not always
        origin = node_origin(node.name, node.meta.get("stack_trace"))
        if node.target is not operator.getitem:
            program.calls.append(_call(node, origin, scope, always))
        if always:
            first = node.args[0] if node.args else None
            first = first.meta.get("val") if isinstance(first, torch.fx.Node) else first
            condition = (
                sympy.srepr(first.node.expr if isinstance(first, torch.SymBool) else first) if is_assertion else None
            )
            results = [_leaf(node.name, value) for value in pytree.tree_leaves(node.meta.get("val"))]
            counted = _leaf("", first).sizes if target == "aten.nonzero.default" else None
            program.steps.append(Step.of(origin, condition, results, counted))
