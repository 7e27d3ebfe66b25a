"""What the onnx package's operator schemas say: the dtypes that a node takes, and the bodies of function operators."""

import functools
from typing import NamedTuple

import onnx
import onnx.defs

from ...guards.dtypes import find_dtype
from .symbolic.signals import NeverRunsError
from .symbolic.values import DTYPE_NAMES, Item, Maybe, TensorList, Value

_DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items()}


class _Parameter(NamedTuple):
    variable: str | None  # parameters with the same one have the same dtype
    dtypes: frozenset[str]


@functools.lru_cache(maxsize=4096)
def find_schema(domain: str, op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


@functools.lru_cache(maxsize=4096)
def _signature(schema: onnx.defs.OpSchema) -> tuple[list[_Parameter], list[_Parameter]]:
    def parameter(formal: onnx.defs.OpSchema.FormalParameter) -> _Parameter:
        dtypes = frozenset(name for text in formal.types if (name := find_dtype(text)))
        return _Parameter(formal.type_str if formal.is_homogeneous else None, dtypes)

    return list(map(parameter, schema.inputs)), list(map(parameter, schema.outputs))


def check_dtypes(schema: onnx.defs.OpSchema, inputs: list[Item | None]) -> dict[str | None, str]:
    """The dtype that each type variable stands for."""
    parameters, _ = _signature(schema)
    if len(inputs) > schema.max_input:
        raise NeverRunsError("it has too many inputs")
    bound: dict[str | None, str] = {}
    for position, item in enumerate(inputs):
        variable, allowed = parameters[min(position, len(parameters) - 1)]
        if isinstance(item, Value) and item.dtype is not None and variable is not None:
            if allowed and item.dtype not in allowed:
                raise NeverRunsError(f"input {position} cannot be {item.dtype}")
            if bound.setdefault(variable, item.dtype) != item.dtype:
                raise NeverRunsError(f"its inputs mix {bound[variable]} and {item.dtype}")
    return bound


def output_dtype(schema: onnx.defs.OpSchema, position: int, bound: dict[str | None, str]) -> str | None:
    _, parameters = _signature(schema)
    variable, allowed = parameters[min(position, len(parameters) - 1)]
    return next(iter(allowed)) if len(allowed) == 1 else bound.get(variable)


def function_body(
    schema: onnx.defs.OpSchema, node: onnx.NodeProto, opset: int, inputs: list[Item | None]
) -> onnx.FunctionProto | None:
    """The operator in terms of others. onnxruntime runs this body where it has no kernel."""
    plain = [v for v in schema.function_opset_versions if v <= opset]  # pyright: ignore[reportAttributeAccessIssue]
    typed = [v for v in schema.context_dependent_function_opset_versions if v <= opset]  # pyright: ignore[reportAttributeAccessIssue]
    try:
        if plain:
            data = schema.get_function_with_opset_version(max(plain))  # pyright: ignore[reportAttributeAccessIssue]
        else:
            types = [_type_of(item).SerializeToString() for item in inputs]
            build = schema.get_context_dependent_function_with_opset_version  # pyright: ignore[reportAttributeAccessIssue]
            data = build(max(typed), node.SerializeToString(), types)
    except (ValueError, RuntimeError, IndexError):
        return None
    return onnx.FunctionProto.FromString(data) if data else None


def _type_of(item: Item | None) -> onnx.TypeProto:
    if item is None or isinstance(item, Maybe):
        return onnx.TypeProto()
    code = _DTYPE_CODES.get(item.dtype or "", 0)
    if isinstance(item, TensorList):
        return onnx.helper.make_sequence_type_proto(onnx.helper.make_tensor_type_proto(code, None))
    shape = None if item.dims is None else [dim.value if dim.op == "const" else None for dim in item.dims]
    return onnx.helper.make_tensor_type_proto(code, shape)
