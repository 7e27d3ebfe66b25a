"""Shapes, ranges and request lines, as people type and save them."""

import math
import re
import sys
from collections.abc import Container, Iterable, Iterator
from typing import Any

from ...guards import InputError
from ...guards.slots import shown_name

_ENTRY = re.compile(r"(?P<shape>[^/+:]*)(?:/(?P<strides>[^/+:]*))?(?:\+(?P<offset>[^/+:]*))?(?::(?P<dtype>.*))?")
_MAX_FILLED = 1 << 24
_INTEGER = re.compile(r"-?[0-9]{1,1000}")
_RANGE = re.compile(r"\s*(-?[0-9]{1,19})?\s*(?:(\.\.|:|-)\s*(-?[0-9]{1,19})?\s*)?")


def named_shapes(arguments: Iterable[str], integers: Container[str] = (), *, wildcards: bool = False) -> dict[str, Any]:
    """Reads `x=1x3x224x224`, and after it `/STRIDES`, `+OFFSET`, `:DTYPE` and `@VALUES`.

    With `wildcards`, `?` is any size.
    """
    found: dict[str, Any] = {}
    for argument in arguments:
        name, equals, text = argument.rpartition("=")
        text, at, values = text.partition("@")
        if name in found:
            raise InputError(f"{shown_name(name)} is given twice")
        try:
            if not equals or not (match := _ENTRY.fullmatch(text)):
                raise ValueError
            entry: dict[str, Any] = {"shape": _sizes(match["shape"], wildcards)}
            if match["strides"] is not None:
                entry["strides"] = _sizes(match["strides"], False)
            if match["offset"] is not None:
                [entry["storage_offset"]] = _sizes(match["offset"], False)
            if match["dtype"] is not None:
                entry["dtype"] = match["dtype"]
            if at:
                entry["data"] = _values(values, entry["shape"])
        except ValueError:
            example = "y=?x14x14" if wildcards else "ids=1x3@101,7,102" if at else "x=1x3x224x224"
            raise InputError(f"cannot read {argument!r:.80}; write a shape as {example}") from None
        is_integer = name in integers and len(entry["shape"]) == 1
        found[name] = entry if len(entry) > 1 else entry["shape"][0] if is_integer else entry["shape"]
    return found


def _sizes(text: str, wildcards: bool) -> list[int | None]:
    text = text.strip().lower()
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1].strip()
    if text in ("", "scalar"):
        return []
    sizes = [size.strip() for size in re.split("[x,\N{MULTIPLICATION SIGN}]", text.removesuffix(","))]
    if not all(_INTEGER.fullmatch(size) or (wildcards and size in ("?", "_", "*")) for size in sizes):
        raise ValueError
    return [int(size) if size[-1].isdigit() else None for size in sizes]


def _values(text: str, shape: list[int]) -> list[int | None]:
    """One value stands for all of them."""
    values = _sizes(text.lower().replace("true", "1").replace("false", "0"), False)
    count = math.prod(size or 0 for size in shape)
    return values * count if len(values) == 1 and count <= _MAX_FILLED else values


def named_ranges(arguments: Iterable[str]) -> dict[str, tuple[int | None, int | None]]:
    """Reads `x:2=360..1080`. Either end may be left out, and one number is both."""
    ranges = {}
    for argument in arguments:
        axes, _, text = argument.rpartition("=")
        match = _RANGE.fullmatch(text)
        if not axes or match is None or not text.strip():
            raise InputError(f"cannot read {argument!r:.80}; write a range as x:2=360..1080")
        if axes in ranges:
            raise InputError(f"the range of {axes:.80} is given twice")
        low, high = (None if end is None else int(end) for end in (match[1], match[3]))
        ranges[axes] = low, high if match[2] else low
    return ranges


def numbered_lines(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, as they arrive."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as lines:
            yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
