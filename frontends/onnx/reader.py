"""From an ONNX model to a trace."""

from collections import ChainMap
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

from ...guards import Origin, Tensor, Trace
from ...guards.deferred import forced_assertions
from ...guards.inner_sizes import note_inner_sizes
from ...solver import Solver, Term, and_, symbol
from ..options import ModelOptions
from .baked_sizes import baked_warnings
from .calls import opsets_of, require_few_nodes
from .declarations import Declarations
from .frame import Frame, Model
from .inputs import read_inputs
from .interpreter import run_graph
from .model_file import check_model, parse_model
from .other_inputs import add_containers, can_feed_initializers, replaceable
from .registry import standard_domain
from .session.reported import with_declarations
from .session.safeguards import Safeguards
from .symbolic.scope import NAMED_DIMS, NON_EMPTY, Findings, Scope
from .symbolic.signals import DeadPathError
from .symbolic.unknowns import Kind, Pool, Unknown
from .symbolic.values import Item, Value, unknown_value


def read_onnx(
    model: bytes | onnx.ModelProto, options: ModelOptions | None = None, *, folder: Path | None = None
) -> Trace:
    """The input shapes that onnxruntime runs a model on, and its outputs. The model is never run.

    Small shape constants that were saved as external data are read from `folder`. Without one, no file is opened.
    """
    proto = parse_model(model) if isinstance(model, bytes) else model
    check_model(proto)
    read = partial(_read, options=options or ModelOptions(), folder=folder)
    return read(proto, again=read)


def _read(
    proto: onnx.ModelProto,
    options: ModelOptions,
    folder: Path | None,
    again: Callable[[onnx.ModelProto], Trace] | None = None,
) -> Trace:
    scope = Scope(Findings(), Solver(z3=False))
    functions = {(standard_domain(f.domain), f.name, f.overload): f for f in proto.functions}
    require_few_nodes(proto, functions)
    inputs = read_inputs(proto.graph, functions, scope, options, can_feed_initializers(proto))
    of_containers = add_containers(proto.graph, inputs, scope, options)
    shared = Model(functions, folder, Declarations(scope))
    scope.findings.filled_in += inputs.filled_in
    scope.findings.namesakes = {} if options.as_written else inputs.names.sure_equations()
    scope.findings.caches = set() if options.allow_empty else inputs.caches
    trace = Trace(inputs.symbols, [], basis="model", inputs=inputs.tensors)
    if filled := [symbol(name) >= 1 for name, declared in inputs.symbols.items() if declared.min]:
        scope.findings.premises[NON_EMPTY.assumption] = NON_EMPTY._replace(condition=and_(*filled))
    try:
        results = run_graph(proto.graph, Frame(shared, opsets_of(proto.opset_import), ChainMap(inputs.values)), scope)
        trace.warnings += shared.declarations.mismatches(inputs.names.sizes, {info.name for info in proto.graph.output})
        paths = dict.fromkeys(step.scope for step in shared.steps)
        inputs.names.spare_the_cache([each.term for each in path.requirements] for path in paths)
        Safeguards(trace, scope, inputs, options.as_written).apply(proto, shared, again)
    except DeadPathError:
        results = [unknown_value()] * len(proto.graph.output)
        trace.warnings.append(f"The model runs on no input. {scope.failure}")
    trace.outputs = {info.name: _output(item, scope) for info, item in zip(proto.graph.output, results, strict=True)}
    trace.outputs = with_declarations(proto, trace.outputs, not scope.findings.gaps)
    trace.initializers = dict(replaceable(proto, inputs.tensors, inputs.values))
    trace.premises += of_containers
    trace.warnings += baked_warnings(shared.baked, proto.graph, trace.outputs, inputs.names.sizes)
    _add_requirements(trace, scope)
    note_inner_sizes(trace, (size for step in shared.steps for made in step.outputs if made for size in made.shape))
    for premise in scope.findings.premises.values():
        trace.presume(premise)
    trace.notes += scope.findings.notes
    if scope.findings.gaps and scope.failure is None:
        trace.basis = "partial"
        trace.not_understood = [Origin(node) for node in scope.findings.gaps]
        trace.warnings += [f"{node} is not understood: {reason}" for node, reason in scope.findings.gaps.items()]
    return trace


def _output(item: Item, scope: Scope) -> Tensor:
    if not isinstance(item, Value):
        return Tensor((), ranked=False)
    dtypes = frozenset([item.dtype]) if item.dtype else None
    return Tensor(tuple(map(scope.simplify, item.dims or ())), dtypes=dtypes, ranked=item.dims is not None)


def _add_requirements(trace: Trace, scope: Scope) -> None:
    pool, is_named = scope.pool, NAMED_DIMS.assumption in scope.findings.premises
    for requirement in scope.requirements:
        if not pool.mentioned(requirement.term):
            trace.assertions.append(requirement)
        elif not (is_named and scope.known(requirement.term)):  # most of a branch's rules follow from the names
            trace.deferred.append(requirement)
    terms = [each.term for each in trace.deferred] + [dim for tensor in trace.outputs.values() for dim in tensor.shape]
    for unknown in _needed(pool, terms):
        trace.add_data_symbol(unknown.term.value, *_bounds(pool, unknown), Origin(unknown.node), unknown.meaning)
    trace.assertions += forced_assertions(trace)


def _bounds(pool: Pool, unknown: Unknown) -> tuple[Term | None, Term | None]:
    """Those that mean something outside the loop or the tensor that the symbol comes from."""

    def usable(end: Term | None) -> Term | None:
        inner = end is None or any(other.varies or other.kind is Kind.ITERATION for other in pool.mentioned(end))
        return None if inner else end

    return usable(unknown.low), usable(unknown.high)


def _needed(pool: Pool, terms: list[Term]) -> list[Unknown]:
    found: set[Unknown] = set()
    while terms:
        for unknown in pool.mentioned(terms.pop()) - found:
            found.add(unknown)
            terms += [end for end in _bounds(pool, unknown) if end is not None]
            terms += [*unknown.meaning.terms, *map(symbol, unknown.meaning.over)] if unknown.meaning else []
    return sorted(found, key=lambda unknown: unknown.serial)
