"""Reads back what `shapegate minimize --json` prints, so that it can be checked against its trace."""

import json
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import PurePath
from typing import Any

from ..guards import Guard, InputError, Origin, Result, Tensor, Trace, assume
from ..guards.json_input import member
from ..guards.result import Stats
from ..guards.syntax.limits import number_too_large
from ..guards.syntax.parser import Resolver, parse_expression
from ..solver import Point, Term, symbol
from ..solver.terms.operations import MAX_BITS
from .json_trace import at, expect_integer, expect_list, expect_object

_MAX_WITNESS_DIGITS = MAX_BITS // 3


def find_report(data: bytes, source: str) -> Mapping[str, Any]:
    """The only JSON object in the data, or that of its lines which is about the file `source`."""
    try:
        text = data.decode("utf-8-sig")
        decoder, reports, position = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal), [], 0
        while (position := len(text) - len(text[position:].lstrip())) < len(text):
            report, position = decoder.raw_decode(text, position)
            reports.append(expect_object(report, "the result"))
    except UnicodeDecodeError:
        raise InputError("the result is not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"the result is not JSON: {error.msg}", error.lineno, error.colno) from None
    except RecursionError:
        raise InputError("the result is nested too deeply") from None
    except InvalidOperation:
        raise number_too_large() from None
    if len(reports) > 1:
        same_name = [r for r in reports if PurePath(str(r.get("source"))).name == PurePath(source).name]
        reports = [report for report in same_name if report.get("source") == source] or same_name
    if len(reports) != 1:
        raise InputError(f"expected one result for {source}, and found {len(reports)}")
    return reports[0]


def assumed_trace(report: Mapping[str, Any], trace: Trace) -> Trace:
    """The trace under the assumptions that a report says it was minimized with."""
    with at("assumptions"):
        return assume(trace, [_string(text) for text in expect_list(report.get("assumptions", []), "assumptions")])


def read_result(report: Mapping[str, Any], trace: Trace) -> Result:
    """What a report says, over the symbols of a trace. None of it is checked here."""
    if "guards" not in report:
        raise InputError("this is not a result of `shapegate minimize --json`: it has no guards")
    resolve = {name: symbol(name) for name in trace.symbols}.get
    entries = expect_list(report["guards"], "guards")
    guards = [_guard(entry, f"guards[{index}]", resolve) for index, entry in enumerate(entries)]
    layouts = expect_object(report.get("layouts", {}), "layouts")
    outputs = {}
    for name, shape in expect_object(report.get("outputs", {}), "outputs").items():
        path = member("layouts", name)
        layout = expect_object(layouts.get(name, {}), path)
        strides, offset = layout.get("strides"), layout.get("storage_offset")
        outputs[name] = Tensor(
            _sizes(shape, member("outputs", name), resolve),
            None if strides is None else _sizes(strides, f"{path}.strides", resolve),
            None if offset is None else _size(offset, f"{path}.storage_offset", resolve),
        )
    conflict = _origins(report["conflict"], "conflict") if "conflict" in report else None
    example = _point(report["example"], "example") if "example" in report else None
    stats = Stats(len(trace.assertions), 0, 0)
    return Result(guards, outputs, trace.symbols, trace.basis, stats, example, conflict=conflict)


def _guard(entry: Any, path: str, resolve: Resolver) -> Guard:
    fields = expect_object(entry, path)
    with at(f"{path}.expr"):
        term = parse_expression(_string(fields.get("expr")), resolve, sort="bool")
    witness = None if fields.get("witness") is None else _point(fields["witness"], f"{path}.witness")
    return Guard(term, _origins(fields.get("from", []), f"{path}.from"), witness)


def _point(value: Any, path: str) -> Point:
    point = {}
    for name, number in expect_object(value, path).items():
        # A witness may be larger than any number that a trace may spell out.
        is_whole = isinstance(number, Decimal) and number.as_tuple().exponent == 0
        fits = is_whole and number.adjusted() < _MAX_WITNESS_DIGITS
        point[name] = int(number) if fits else expect_integer(number, member(path, name))
    return point


def _origins(value: Any, path: str) -> tuple[Origin, ...]:
    origins = []
    for index, entry in enumerate(expect_list(value, path)):
        place = f"{path}[{index}]"
        fields = expect_object(entry, place)
        line = None if fields.get("line") is None else expect_integer(fields["line"], f"{place}.line")
        with at(f"{place}.name"):
            origins.append(Origin(_string(fields.get("name")), line))
    return tuple(origins)


def _sizes(value: Any, path: str, resolve: Resolver) -> tuple[Term, ...]:
    return tuple(_size(size, f"{path}[{axis}]", resolve) for axis, size in enumerate(expect_list(value, path)))


def _size(value: Any, path: str, resolve: Resolver) -> Term:
    with at(path):
        return parse_expression(_string(value), resolve, sort="int")


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError("expected a string")
    return value
