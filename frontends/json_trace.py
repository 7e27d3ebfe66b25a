"""Reads a JSON trace: symbols with their ranges, assertions in Python's syntax, and output shapes."""

import difflib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from ..guards import InputError, LimitError, Tensor, Trace
from ..guards.dtypes import parse_dtypes
from ..guards.json_input import member, parse_json
from ..guards.json_places import located
from ..guards.slots import MAX_RANK, MAX_SIZE
from ..guards.syntax.descent import is_constant, placed
from ..guards.syntax.limits import check_number, number_too_large, read_integer
from ..guards.syntax.parser import parse_expression
from ..guards.wording import excerpt
from ..solver import Term, const
from .text_trace import Range, TraceBuilder


def read_json(text: str) -> Trace:
    """In a document of several lines, an error has its line as well as its path."""
    try:
        return from_json(parse_json(text, exact=True))
    except InputError as error:
        raise (located(error, text) if error.line or "\n" in text.strip() else error) from None


def from_json(document: Any) -> Trace:
    """The trace that a parsed JSON document describes."""
    if isinstance(document, Mapping) and "format" in document and "guards" in document:
        raise InputError("this is a contract already, and not a trace")
    sections = expect_object(document, "", _SECTIONS)
    if sections.get("asserts") is None and sections.get("inputs") is None:
        raise InputError("a JSON trace needs this key, with a list of expressions", path="asserts")
    builder = TraceBuilder()
    for key, read in _SECTIONS.items():
        builder.is_closed = bool(sections.get("symbols")) and key != "inputs"  # an input's shape declares its sizes
        if sections.get(key) is not None:
            read(builder, sections[key])
    return builder.trace()


class Declaration(NamedTuple):
    label: str
    path: str
    range: Range | None  # None if it gives neither end
    example: int | None


def declarations(section: Any) -> Iterator[Declaration]:
    for label, entry in expect_object(section, "symbols").items():
        path = member("symbols", label)
        if isinstance(entry, list | tuple) and len(entry) == 2:
            entry = {"min": entry[0], "max": entry[1]}
        fields = expect_object({} if entry is None else entry, path, ("min", "max", "example"))
        low = _bound(fields.get("min", 0), f"{path}.min", unbounded="-Infinity")
        high = _bound(fields.get("max"), f"{path}.max", unbounded="Infinity")
        example = None if fields.get("example") is None else expect_integer(fields["example"], f"{path}.example")
        yield Declaration(label, path, (low, high) if "min" in fields or "max" in fields else None, example)


def read_symbols(builder: TraceBuilder, section: Any) -> None:
    for label, path, bounds, example in declarations(section):
        with at(path):
            if bounds is None:
                builder.declare(label, example=example)
            else:
                builder.declare_range(label, *bounds, example, path)


def _read_asserts(builder: TraceBuilder, section: Any) -> None:
    for index, text in enumerate(expect_list(section, "asserts")):
        path = f"asserts[{index}]"
        with at(path):
            if not isinstance(text, str | bool):
                raise InputError(f"expected an expression in a string, not {_describe(text)}")
            builder.add(str(text), path)


def _read_outputs(builder: TraceBuilder, section: Any) -> None:
    for name, entry in expect_object(section, "outputs").items():
        tensor, shape, path = _declared_tensor(entry, member("outputs", name), builder.inputs)
        builder.outputs[name] = replace(tensor, shape=read_shape(builder, shape, path))


def _read_inputs(builder: TraceBuilder, section: Any) -> None:
    entries = expect_object(section, "inputs")
    for name, entry in entries.items():
        tensor, shape, path = _declared_tensor(entry, member("inputs", name), entries)
        if len(expect_list(shape, path)) > MAX_RANK:
            raise LimitError(f"this is past the limit of {MAX_RANK} axes", path=path)
        given = read_shape(builder, [-1 if size is None else size for size in shape], path)
        sizes = []
        for axis, size in enumerate(given):
            if size.op == "const" and not -1 <= size.value <= MAX_SIZE:
                raise InputError("a size is from 0 to 2**63 - 1, or null for any", path=f"{path}[{axis}]")
            sizes.append(builder.symbol(f"{name}_size{axis}") if is_constant(size, -1) else size)
        builder.declare_input(name, replace(tensor, shape=tuple(sizes)))


def _declared_tensor(entry: Any, path: str, inputs: Collection[str]) -> tuple[Tensor, Any, str]:
    """A tensor is its shape, or an object with one. Returns it without the shape, the shape, and the shape's path."""
    if not isinstance(entry, Mapping):
        return Tensor(()), entry, path
    fields = expect_object(entry, path, ("shape", "dtype", "dtype_of"))
    source = fields.get("dtype_of")
    if source is not None and (not isinstance(source, str) or source not in inputs):
        raise InputError("expected the name of an input", path=f"{path}.dtype_of")
    dtypes = parse_dtypes(fields.get("dtype"), f"{path}.dtype")
    return Tensor((), dtypes=dtypes, dtype_of=source), fields.get("shape"), f"{path}.shape"


# The keys of a trace, in the order in which they are read.
_SECTIONS: dict[str, Callable[[TraceBuilder, Any], None]] = {
    "symbols": read_symbols,
    "inputs": _read_inputs,
    "asserts": _read_asserts,
    "outputs": _read_outputs,
}


def read_shape(builder: TraceBuilder, shape: Any, path: str) -> tuple[Term, ...]:
    """A list of sizes, each an integer or an expression."""
    sizes = []
    for axis, size in enumerate(expect_list(shape, path)):
        place = f"{path}[{axis}]"
        with at(place):
            is_text = isinstance(size, str)
            sizes.append(
                parse_expression(size, builder.resolve, sort="int") if is_text else const(expect_integer(size, place))
            )
    return tuple(sizes)


@contextmanager
def at(path: str) -> Iterator[None]:
    """Gives this path to errors that have none."""
    try:
        yield
    except InputError as error:
        raise placed(error, path=path) from None


def expect_object(value: Any, path: str, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        example = "" if path else ' such as {"asserts": ["n % 8 == 0"]}'
        raise InputError(f"expected an object{example}, not {_describe(value)}", path=path or None)
    for key in value:
        if not isinstance(key, str) or not key.isprintable():
            raise InputError(f"the key {excerpt(str(key))} is not printable text", path=path or None)
        if keys is not None and key not in keys:
            close = difflib.get_close_matches(key[:100].lower(), keys, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(keys)}"
            raise InputError(f"unknown key; {hint}", path=member(path, key))
    return value


def expect_list(value: Any, path: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise InputError(f"expected a list, not {_describe(value)}", path=path)
    return list(value)


def expect_integer(value: Any, path: str) -> int:
    """`4096.0` and `1e6` are integers too."""
    with at(path):
        if isinstance(value, int) and not isinstance(value, bool):
            return check_number(value)
        number = Decimal(value) if isinstance(value, float) else value
        if not isinstance(number, Decimal) or not number.is_finite() or number != number.to_integral_value():
            raise InputError(f"expected an integer, not {_describe(value)}")
        if number and number.adjusted() > 10_000:  # before it is written out
            raise number_too_large()
        return read_integer(f"{number:.0f}") if number else 0


def _bound(value: Any, path: str, unbounded: str) -> int | None:
    return None if value is None or value in (unbounded, float(unbounded)) else expect_integer(value, path)


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the string {excerpt(value)}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Decimal | float):
        return f"the number {value:.20g}" if isinstance(value, Decimal) else f"the number {value}"
    return "an object" if isinstance(value, Mapping) else "a list" if isinstance(value, list | tuple) else "a number"
