"""Reads a .pt2 archive with zipfile and json alone. Its pickles are never opened."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, TypeVar

from ....guards import InputError, LimitError
from ....guards.slots import Slot
from ....guards.syntax.descent import placed
from ....guards.syntax.limits import check_number
from ..builder import Builder
from .graph import Call, Leaf, Number, Size
from .programs import Program, Step, node_origin, read_program, runs_always
from .spans import is_integer
from .tables import Extremes, IntegerTables

T = TypeVar("T")

MAX_GRAPH_BYTES = 128 << 20

_MODEL = re.compile(r"(?:[^/]+/)?models/([^/]+)\.json|serialized_exported_program\.json")
_DTYPES = {
    1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float32", 8: "float64",
    9: "complex32", 10: "complex64", 11: "complex128", 12: "bool", 13: "bfloat16", 28: "uint16", 29: "float8_e4m3fn",
    30: "float8_e5m2", 31: "float8_e4m3fnuz", 32: "float8_e5m2fnuz", 33: "float8_e8m0", 34: "uint32", 35: "uint64",
}  # fmt: skip


def read_archive(file: Path | IO[bytes]) -> dict[str, Builder]:
    """Each program, by its name."""
    names: dict[Slot, str] = {}
    builders = {}
    for name, (path, data, extremes) in _graphs(file).items():
        builders[name] = builder = Builder(names)
        try:
            read_program(_program(json.loads(data), extremes), builder)
        except InputError as error:
            raise placed(error, path=path) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"this is not a program as torch.export.save writes it ({error!r:.100})", path=path
            ) from None
    return builders


def _graphs(file: Path | IO[bytes]) -> dict[str, tuple[str, bytes, Extremes]]:
    graphs, room = {}, MAX_GRAPH_BYTES
    try:
        with zipfile.ZipFile(file) as archive:
            members, tables = archive.infolist(), IntegerTables(archive)
            for member in members:
                if match := _MODEL.fullmatch(member.filename):
                    room -= member.file_size
                    if room < 0:
                        raise LimitError(f"the archive's graphs are past the limit of {MAX_GRAPH_BYTES >> 20} MB")
                    with archive.open(member) as graph:
                        data = graph.read(member.file_size)
                    graphs[match[1] or "model"] = member.filename, data, tables.extremes(member.filename)
    except LimitError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"cannot read the archive: {getattr(error, 'strerror', None) or error}") from None
    if not graphs:
        is_compiled = any("aotinductor" in member.filename for member in members)
        what = "only code compiled by AOTInductor" if is_compiled else "no models/*.json"
        raise InputError(f"the archive has {what}; write one with torch.export.save")
    return graphs


def _program(document: Any, extremes: Extremes) -> Program:
    module = document["graph_module"]
    graph, signature = module["graph"], module["signature"]
    call = (module.get("module_call_graph") or [{}])[0].get("signature") or {}
    inputs = []
    for spec in signature["input_specs"]:
        if spec.get("user_input"):
            inputs.append(_leaf(spec["user_input"]["arg"], graph))
        elif constant := spec.get("constant_input"):
            inputs.append(_leaf(constant["value"], graph)._replace(placeholder=_typed(constant["name"], str)))
    in_spec, out_spec = (json.loads(call[key])[1] if call.get(key) else None for key in ("in_spec", "out_spec"))
    guards = document.get("guards_code")
    program = Program(
        inputs,
        [_leaf(spec["user_output"]["arg"], graph) for spec in signature["output_specs"] if spec.get("user_output")],
        call.get("forward_arg_names"),
        in_spec,
        out_spec,
        {name: each["field_names"] for name, each in module.get("treespec_namedtuple_fields", {}).items()},
        {text: (_end(ends["min_val"]), _end(ends["max_val"])) for text, ends in document["range_constraints"].items()},
        None if guards is None else [_typed(guard, str) for guard in _typed(guards, list)],
    )
    changed = [spec["buffer_mutation"]["arg"] for spec in signature["output_specs"] if spec.get("buffer_mutation")]
    if not any(is_integer(_leaf({"as_tensor": tensor}, graph)) for tensor in changed):
        program.constants = {
            own["arg"]["name"]: extremes.get(own.get(f"{kind}_name"))
            for spec in signature["input_specs"]
            for kind in ("parameter", "buffer", "tensor_constant")
            if (own := spec.get(kind))
        }
    _add_steps(graph, program, always=True, scope=0)
    return program


def _typed(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def _end(value: Any) -> int | None:
    return None if value is None else check_number(_typed(value, int))


def _number(value: Any) -> Number:
    if value.get("as_int") is not None:
        return check_number(_typed(value["as_int"], int))
    return Size(_typed(value["as_expr"]["expr_str"], str), _end((value["as_expr"].get("hint") or {}).get("as_int")))


def _leaf(argument: Any, graph: Any) -> Leaf:
    if tensor := argument.get("as_tensor"):
        meta = graph["tensor_values"][tensor["name"]]
        sizes, strides = ([_number(number) for number in meta[key]] for key in ("sizes", "strides"))
        return Leaf(tensor["name"], _DTYPES.get(meta["dtype"]), sizes, strides)
    integer = argument.get("as_sym_int") or argument
    if name := integer.get("as_name"):
        return Leaf(name, scalar=_number(graph["sym_int_values"][name]))
    return Leaf(scalar=_end(integer.get("as_int")))


def _argument(argument: Any, graph: Any) -> Any:
    if (items := argument.get("as_optional_tensors") or argument.get("as_sym_ints")) is not None:
        return [_argument(item, graph) for item in items]
    if (tensors := argument.get("as_tensors")) is not None:
        return [_leaf({"as_tensor": tensor}, graph) for tensor in tensors]
    if any(argument.get(key) is not None for key in ("as_tensor", "as_sym_int", "as_int", "as_name")):
        return _leaf(argument, graph)
    if argument.get("as_sym_float") or argument.get("as_sym_bool"):
        return Leaf()
    return None if argument.get("as_none") is not None else argument.get("as_string", argument)


def _add_steps(graph: Any, program: Program, always: bool, scope: int) -> None:
    for node in graph["nodes"]:
        target, arguments = node["target"], [each["arg"] for each in node["inputs"]]
        for argument in arguments:
            if argument.get("as_graph"):
                inner = argument["as_graph"]["graph"]
                _add_steps(inner, program, always and runs_always(target), id(inner))
        results = [{"as_tensor": t} for each in node["outputs"] for t in each.get("as_tensors") or ()]
        outputs = [each for each in node["outputs"] if not each.get("as_tensors")]
        leaves = [_leaf(result, graph) for result in (*outputs, *results)] or [Leaf()]
        name = node.get("name") or leaves[0].placeholder or target
        origin = node_origin(name, (node.get("metadata") or {}).get("stack_trace"))
        is_assertion = "_assert_scalar" in target
        program.has_conditional_checks |= is_assertion and not always
        given = {each.get("name") or str(n): _argument(each["arg"], graph) for n, each in enumerate(node["inputs"])}
        program.calls.append(Call(target, given, leaves, origin, scope, always))
        if always:
            condition = _condition(arguments[0], graph) if is_assertion else None
            counted = _leaf(arguments[0], graph).sizes if target.endswith("aten.nonzero.default") else None
            program.steps.append(Step.of(origin, condition, leaves, counted))


def _condition(argument: Any, graph: Any) -> str:
    value = argument.get("as_sym_bool") or argument
    value = graph["sym_bool_values"][value["as_name"]] if value.get("as_name") else value
    return _typed(value["as_expr"]["expr_str"], str) if value.get("as_expr") else str(_typed(value["as_bool"], bool))
