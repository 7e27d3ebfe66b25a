"""A model's inputs: a symbol for each dynamic axis, and what the user supplies where the model is silent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import onnx

from ...guards import InputError, LimitError, Symbol, Tensor
from ...guards.dtypes import parse_dtype
from ...guards.identifiers import short_stem
from ...guards.trace import Meaning, Trait
from ...solver import Term, const, symbol
from ..options import ModelOptions
from .caches import Caches
from .calls import Functions
from .declarations import declared_dims
from .names import Axis, Names, is_name
from .symbolic.arithmetic import Shape
from .symbolic.elements import Elements, record_tensor
from .symbolic.scope import Scope
from .symbolic.unknowns import Unknown
from .symbolic.values import DTYPE_NAMES, Item, Source, Value

MAX_RANK = 64


@dataclass
class Inputs:
    symbols: dict[str, Symbol] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    values: dict[str, Item | None] = field(default_factory=dict)
    axes: list[Axis] = field(default_factory=list)
    filled_in: list[tuple[onnx.GraphProto, Term]] = field(default_factory=list)  # a branch, and a size that it needs

    @property
    def caches(self) -> set[str]:
        """The symbols of the axes that the graph only appends to."""
        return {axis.size.value for axis in self.axes if axis.is_appended}

    @cached_property
    def names(self) -> Names:
        return Names(self.axes)


def read_inputs(
    graph: onnx.GraphProto, functions: Functions, scope: Scope, options: ModelOptions, can_feed_initializers: bool
) -> Inputs:
    caches, ranks, dtypes = Caches(graph, functions), options.ranks, options.dtypes
    defaults = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    defaults |= {sparse.values.name: tuple(sparse.dims) for sparse in graph.sparse_initializer}
    # Some files list every weight as an input too. One with a dynamic axis is a real input, which has a default.
    declared = [
        info for info in graph.input if info.name not in defaults or (can_feed_initializers and _is_dynamic(info))
    ]
    names = [info.name for info in declared]
    for name in (*ranks, *dtypes):
        if name not in names:
            raise InputError(f"the model has no input {name!r}; its inputs are {', '.join(names) or 'none'}")
    inputs = Inputs()
    for info in declared:
        if info.name in inputs.values:
            raise InputError(f"the model has two inputs named {info.name!r}")
        if info.type.WhichOneof("value") not in (None, "tensor_type"):
            continue  # see `other_inputs.py`
        dims, dtype = input_dims(info, ranks.get(info.name)), input_dtype(info, dtypes.get(info.name))
        stem = scope.pool.unique(short_stem(info.name))
        shape = []
        for axis, dim in enumerate(dims):
            if isinstance(dim, int):
                shape.append(const(dim))
                continue
            name, cache = f"{stem}_size{axis}", caches.emptiable(info.name, axis, len(dims))
            smallest = 0 if options.allow_empty or cache else 1
            inputs.symbols[name] = Symbol(name, smallest, label=None if stem == info.name else f"{info.name}[{axis}]")
            shape.append(symbol(name))
            scope.solver.assume(shape[-1] >= smallest)
            is_appended, branches = (cache.is_appended, cache.needed_in) if cache else (False, [])
            inputs.axes.append(Axis(shape[-1], info.name, axis, len(dims), dim, is_appended, bool(branches)))
            inputs.filled_in += [] if options.allow_empty else [(branch, shape[-1]) for branch in branches]
        dim_names = tuple(dim if isinstance(dim, str) and is_name(dim) else None for dim in dims)
        inputs.tensors[info.name] = Tensor(
            tuple(shape),
            dtypes=frozenset([dtype]) if dtype else None,
            dim_names=dim_names,
            default_shape=defaults.get(info.name),
            presumed=frozenset(_supplied(info, options)),
        )
        inputs.values[info.name] = _value(info.name, tuple(shape), dtype, scope)
    return inputs


def _supplied(info: onnx.ValueInfoProto, options: ModelOptions) -> Iterator[Trait]:
    if declared_dims(info.type) is None:
        yield "rank"
    if info.name in options.dtypes and info.type.tensor_type.elem_type not in DTYPE_NAMES:
        yield "dtype"


def _is_dynamic(info: onnx.ValueInfoProto) -> bool:
    return any(not isinstance(dim, int) for dim in declared_dims(info.type) or ())


def input_dims(info: onnx.ValueInfoProto, rank: int | None) -> list[int | str | None]:
    dims = declared_dims(info.type)
    if dims is None and rank is None:
        raise InputError(
            f"the model does not give the rank of its input {info.name!r}; supply it: --rank {info.name}=N"
        )
    if rank is not None and (rank < 0 or (dims is not None and len(dims) != rank)):
        raise InputError(
            f"the input {info.name!r} cannot have rank {rank}" + (f": it has {len(dims)} axes" if dims else "")
        )
    if max(rank or 0, len(dims or ())) > MAX_RANK:
        raise LimitError(f"the input {info.name!r} has more than {MAX_RANK} axes")
    return [None] * (rank or 0) if dims is None else dims


def input_dtype(info: onnx.ValueInfoProto, supplied: str | None) -> str | None:
    declared = DTYPE_NAMES.get(info.type.tensor_type.elem_type)
    dtype = declared if supplied is None else parse_dtype(supplied)
    if declared not in (None, dtype):
        raise InputError(f"the input {info.name!r} cannot be {dtype}: the model says it is {declared}")
    return dtype


def _value(name: str, shape: Shape, dtype: str | None, scope: Scope) -> Value:
    def describe(element: Unknown, index: Shape) -> None:
        scope.pool.explain(element, Meaning("at", name, index))

    scope.findings.input_shapes[name] = shape
    value = record_tensor(Value(shape, dtype), scope, f"{name} (input)", name, Source.DATA)
    assert isinstance(value.formula, Elements)
    value.formula.describe = describe
    return value
