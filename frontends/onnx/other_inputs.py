"""The inputs that are not plain tensors: sequences, optionals, maps, and initializers that a request may replace."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import onnx

from ...guards import Symbol, Tensor
from ...guards.identifiers import short_stem
from ...guards.trace import Initializer, Premise
from ...solver import Term, and_, const, eq, or_, symbol
from ..options import ModelOptions
from .declarations import declared_dims
from .inputs import Inputs, input_dims, input_dtype
from .symbolic.elements import Elements, record
from .symbolic.scope import Scope
from .symbolic.values import DTYPE_NAMES, Item, Maybe, Source, TensorList, Value, unknown_value


class _Container:
    def __init__(self, name: str, inputs: Inputs, scope: Scope, options: ModelOptions) -> None:
        self._name, self._inputs, self._scope, self._options = name, inputs, scope, options
        self._stem = scope.pool.unique(short_stem(name))
        self.premises: list[Premise] = []

    def _symbol(self, suffix: str, low: int, high: int | None = None, example: int | None = None) -> Term:
        size = symbol(name := self._scope.pool.unique(f"{self._stem}_{suffix}"))
        self._inputs.symbols[name] = Symbol(name, low, high, example)
        self._scope.solver.assume(and_(size >= low, high is None or size <= high))
        return size

    def _content(self, declared: onnx.TypeProto, first_axis: int) -> tuple[Value, Tensor]:
        info, low = onnx.ValueInfoProto(name=self._name, type=declared), int(not self._options.allow_empty)
        dims = enumerate(input_dims(info, self._options.ranks.get(self._name)), first_axis)
        shape = tuple(const(dim) if isinstance(dim, int) else self._symbol(f"size{axis}", low) for axis, dim in dims)
        dtype = input_dtype(info, self._options.dtypes.get(self._name))
        return Value(shape, dtype), Tensor(shape, dtypes=frozenset([dtype]) if dtype else None)

    def _gap(self, reason: str) -> None:
        self._scope.findings.gaps[f"{self._name} (input)"] = reason

    def read(self, declared: onnx.TypeProto) -> tuple[Item, Tensor]:
        if (element := declared.sequence_type.elem_type).HasField("tensor_type"):
            return self._sequence(element)
        if (content := declared.optional_type.elem_type).HasField("tensor_type"):
            return self._optional(content)
        if dtype := DTYPE_NAMES.get(declared.map_type.value_type.tensor_type.elem_type):
            entries = (self._symbol("size0", 1),)
            return Value(entries, dtype), Tensor(entries, container="map")
        self._gap("a contract describes tensors, and sequences, optionals and maps of them")
        anything = Tensor((), ranked=False, presumed=frozenset({"presence"}), container="anything")
        return unknown_value(), replace(anything, default_shape=() if declared.HasField("optional_type") else None)

    def _sequence(self, element: onnx.TypeProto) -> tuple[Item, Tensor]:
        length = self._symbol("size0", 0, example=1)
        if declared_dims(element) is None and self._name not in self._options.ranks:
            self._gap(f"the model does not give the rank of its tensors; supply it: --rank {self._name}=N")
            each = unknown_value(DTYPE_NAMES.get(element.tensor_type.elem_type))
            tensor = Tensor((length,), dtypes=frozenset([each.dtype]) if each.dtype else None, container="any-sequence")
        else:
            each, tensor = self._content(element, 1)
            # onnxruntime does not hold a sequence's tensors to the declared shape.
            presumed = frozenset({"rank", "sizes"})
            tensor = replace(tensor, shape=(length, *tensor.shape), container="sequence", presumed=presumed)
        return TensorList(each.dtype, length, (each, each), listed=False), tensor

    def _optional(self, content: onnx.TypeProto) -> tuple[Item, Tensor]:
        value, tensor = self._content(content, 0)
        given = self._symbol("given", 0, 1, example=1)
        named = self._inputs.names.sizes
        pairs = zip(declared_dims(content) or (), value.shape, strict=False)
        if same := [eq(size, named[dim][0]) for dim, size in pairs if isinstance(dim, str) and dim in named]:
            remark = f"it is certain only where the axes of {self._name} equal those that share their names"
            self.premises.append(Premise("named-dims", or_(eq(given, 0), and_(*same)), remark, False, False))
        absent = (*(size.value if size.op == "const" else 1 for size in value.shape), 0)
        tensor = replace(tensor, shape=(*value.shape, given), default_shape=absent, container="optional")
        presumed = frozenset({"rank"} if declared_dims(content) is None else ())
        return Maybe(eq(given, 1), value), replace(tensor, presumed=presumed)


def add_containers(graph: onnx.GraphProto, inputs: Inputs, scope: Scope, options: ModelOptions) -> list[Premise]:
    """Completes the plain inputs, and gives what the others take for granted."""
    premises = []
    for info in graph.input:
        if info.type.WhichOneof("value") not in (None, "tensor_type"):
            container = _Container(info.name, inputs, scope, options)
            item, inputs.tensors[info.name] = container.read(info.type)
            inputs.values[info.name] = record(item, scope, f"{info.name} (input)", info.name, Source.DATA, 0)
            premises += container.premises
    inputs.tensors = {info.name: inputs.tensors[info.name] for info in graph.input if info.name in inputs.tensors}
    return premises


def can_feed_initializers(model: onnx.ModelProto) -> bool:
    """Before IR version 4, every initializer had to be listed as an input, and none is one."""
    return model.ir_version >= 4


def replaceable(
    model: onnx.ModelProto, inputs: Mapping[str, Tensor], values: Mapping[str, Item | None]
) -> Iterator[tuple[str, Initializer]]:
    """Call it after the pass, which takes these for constants."""
    for info in model.graph.input if can_feed_initializers(model) else ():
        if info.name not in inputs and isinstance(value := values.get(info.name), Value):
            dims = declared_dims(info.type)
            shape = None if dims is None else tuple(dim for dim in dims if isinstance(dim, int))
            was_read = isinstance(value.formula, Elements) and value.formula.was_read
            yield info.name, Initializer(shape, value.dtype, relied_on=was_read or shape is None)
