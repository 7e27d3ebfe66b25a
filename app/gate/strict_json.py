"""JSON that every parser reads alike, without building the numbers of its tensors.

Nearly all of a request is arrays of numbers under the key "data". Those are validated and counted where they lie, and
only the few hundred bytes around them are parsed.
"""

import json
import math
import re
from typing import Any, NamedTuple

import msgspec

from ...guards import InputError

MAX_ARRAYS = 4096
MAX_VALUES = 1_000_000  # outside arrays of numbers, where each becomes an object
MAX_RANK = 64

_DATA_KEY = re.compile(rb'"data"[ \t\r\n]*:[ \t\r\n]*\[')
_EMPTY_ARRAY = re.compile(rb"\[[ \t\r\n]*\]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[],"))
_PLACEHOLDER = b"NaN"  # not JSON, so the parser asks us what each one means
_validate = msgspec.json.Decoder(msgspec.Raw).decode


class Numbers(NamedTuple):
    """An array without strings or objects, left unparsed."""

    size: int | None  # None if its rows differ in length or depth
    text: bytes


def quoted(value: object) -> str:
    """A piece of a request, short enough for a message or a log."""
    text = json.dumps(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 80 else text[:77] + "..."


def parse_strictly(text: bytes) -> Any:
    """The document, with `Numbers` for the arrays of numbers under "data"."""
    outline, arrays = _lift_arrays(text) if b'"data"' in text else (text, [])
    if len(outline) > MAX_VALUES and sum(map(outline.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise InputError(f"the request has more than {MAX_VALUES:,} values outside its arrays of numbers")
    try:
        return (_decoder(arrays[::-1]) if arrays else _PLAIN_DECODER).decode(outline.decode())
    except UnicodeDecodeError:
        raise InputError("the request is not JSON: it is not UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"the request is not JSON: {error.msg.partition(' (')[0].lower()}") from None
    except RecursionError:
        raise InputError("the request's JSON is nested too deeply") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        seen: set[str] = set()
        repeated = next(key for key, _ in pairs if key in seen or seen.add(key))
        raise InputError(f"the key {quoted(repeated)} appears twice in one object")
    return members


def _integer(text: str) -> int | float:
    # Some parsers make floats of these two kinds, so they must not pass for integers.
    return float(text) if text == "-0" or len(text) > 20 else int(text)


def _decoder(arrays: list[Numbers]) -> json.JSONDecoder:
    def next_array(_: str) -> Numbers:
        # A NaN of the sender's own takes an array's turn, and leaves none for the last placeholder.
        if not arrays:
            raise InputError("the request is not JSON: it has NaN or Infinity outside an array of numbers")
        return arrays.pop()

    return json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer, parse_constant=next_array)


_PLAIN_DECODER = _decoder([])


def _lift_arrays(text: bytes) -> tuple[bytes, list[Numbers]]:
    """The text with a placeholder for each array of numbers, and those arrays."""
    pieces: list[bytes] = []
    arrays: list[Numbers] = []
    copied = position = 0
    for _ in range(MAX_ARRAYS + 1):
        key = _DATA_KEY.search(text, position)
        if key is None:
            return b"".join([*pieces, text[copied:]]), arrays
        # The key's last quote is not escaped, so in valid JSON this bracket is outside any string.
        start, position = key.end() - 1, key.end()
        stop = len(text)
        for boundary in (b'"', b"}"):
            found = text.find(boundary, start, stop)
            stop = stop if found < 0 else found
        end = text.rfind(b"]", start, stop) + 1
        array = text[start:end]
        if _is_json(array):
            pieces += (text[copied:start], _PLACEHOLDER)
            arrays.append(Numbers(_size(array), array))
            copied = position = end
    raise InputError(f'the request has more than {MAX_ARRAYS:,} "data" arrays')


def _is_json(array: bytes) -> bool:
    if b"N" in array or b"I" in array:
        # Clients write these for floats that are not finite, and model servers take them.
        for word in (b"-Infinity", b"Infinity", b"NaN"):
            array = array.replace(word, b"null")
    try:
        _validate(array)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _size(array: bytes) -> int | None:
    """How many values a valid array holds, if it is rectangular."""
    if array.find(b"[", 1) < 0:
        return 0 if _EMPTY_ARRAY.match(array) else array.count(b",") + 1

    structure = array.translate(None, _NOT_STRUCTURE)
    rank = len(structure) - len(structure.lstrip(b"["))
    if rank > MAX_RANK:
        return None
    # The first block of each depth must be its own first row, repeated.
    row, lengths = b"", []
    for depth in range(1, rank + 1):
        block = structure[rank - depth : structure.find(b"]" * depth) + depth]
        length = (len(block) - 1) // (len(row) + 1)
        if length < 1 or block != b"[" + (row + b",") * (length - 1) + row + b"]":
            return None
        row = block
        lengths.append(length)
    if len(row) != len(structure):
        return None
    if lengths[0] == 1 and _EMPTY_ARRAY.search(array):  # `[]` and `[7]` have the same structure
        return 0 if len(array.translate(None, b" \t\r\n")) == len(structure) else None
    return math.prod(lengths)
