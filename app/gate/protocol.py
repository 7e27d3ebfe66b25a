"""The inputs of an Open Inference Protocol request over REST, if all servers would read the same ones."""

import contextlib
import json
import math
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any

from ...guards import InputError
from ..errors import BodyTooLargeError, UnsupportedEncodingError, megabytes
from .strict_json import MAX_ARRAYS, MAX_VALUES, Numbers, parse_strictly, quoted
from .tensors import (
    QUICK_BYTES,
    Inputs,
    InputTensor,
    check_byte_size,
    check_count,
    check_strings,
    checked_datatype,
    checked_shape,
)

JSON_LENGTH = b"inference-header-content-length"
ENCODING = b"content-encoding"

_ZLIB_WINDOWS = {b"gzip": 16 + zlib.MAX_WBITS, b"deflate": zlib.MAX_WBITS}
_REQUEST_KEYS = frozenset({"inputs"})
_INPUT_KEYS = frozenset({"name", "shape", "datatype", "data", "parameters"})
_PARAMETER_KEYS = frozenset({"binary_data_size", "shared_memory_region", "shared_memory_byte_size"})
_JSON_OBJECT_START = re.compile(rb'[\s\0\xef\xbb\xbf\xfe\xff]*+\{[\s\0]*+"')  # in any Unicode encoding
# The characters that show a value of another kind in an array's text, such as the l of null and false.
_NOT_NUMBERS = (b"l", b"r")
_NOT_INTEGERS = (*_NOT_NUMBERS, b".", b"e", b"E", b"N", b"I")
_NOT_BOOLEANS = (b"n", b"N", *(b"%d" % digit for digit in range(10)))


def is_quick_to_read(framing: dict[bytes, bytes], body: bytes) -> bool:
    """Binary tensors cost nothing to read, unless they are strings."""
    if ENCODING in framing or len(body) <= QUICK_BYTES:
        return ENCODING not in framing
    json_length = _json_length(framing, body)
    return json_length <= QUICK_BYTES and b"BYTES" not in (head := body[:json_length]) and b"\\u" not in head


def read_inputs(
    framing: dict[bytes, bytes], body: bytes, limit: int, raw_inputs: Callable[[bytes], Inputs], exact_kinds: bool
) -> Inputs:
    """`limit` caps the inflated size. `raw_inputs` says what a bare tensor would be.

    With `exact_kinds`, JSON values must be written as Triton demands: 1.0 is no integer, and 1 no Boolean.
    """
    if ENCODING in framing:
        body = _inflated(body, framing[ENCODING].lower(), limit)
    json_length = _json_length(framing, body)
    if json_length == 0 and JSON_LENGTH in framing:
        _refuse_json_as_raw(body)
        return raw_inputs(body)

    document = _members(parse_strictly(body[:json_length]), "the request", _REQUEST_KEYS)
    if not isinstance(document.get("inputs"), list):
        raise InputError('the request needs a list of "inputs"')
    if len(document["inputs"]) > MAX_ARRAYS:
        raise InputError(f"the request has more than {MAX_ARRAYS:,} inputs")
    inputs: Inputs = {}
    rest = memoryview(body)[json_length:]
    for position, entry in enumerate(document["inputs"]):
        name = _members(entry, f"input {position}", _INPUT_KEYS).get("name")
        if not isinstance(name, str):
            raise InputError(f'input {position} needs a "name" that is a string')
        if name in inputs:
            raise InputError(f"the input {quoted(name)} is given twice")
        try:
            inputs[name] = tensor = _tensor(entry, rest, exact_kinds)
        except InputError as error:
            raise InputError(f"input {quoted(name)}: {error}") from None
        if isinstance(tensor.data, memoryview):
            rest = rest[len(tensor.data) :]
    if rest:
        raise InputError(f"the body has {len(rest)} bytes that belong to no input")
    return inputs


def framing_headers(headers: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    framing: dict[bytes, bytes] = {}
    for name, value in headers:
        # Some servers take underscores for hyphens.
        if name.replace(b"_", b"-") in (JSON_LENGTH, ENCODING):
            if name in framing or b"_" in name:
                raise InputError(f"the header {name.decode()} is repeated or misspelled")
            framing[name] = value.strip(b" \t")
    return framing


def _json_length(framing: dict[bytes, bytes], body: bytes) -> int:
    text = framing.get(JSON_LENGTH)
    if text is None:
        return len(body)
    if not text.isdigit() or len(text) > 18 or (len(text) > 1 and text.startswith(b"0")):
        raise InputError("Inference-Header-Content-Length must be a plain decimal number")
    if int(text) > len(body):
        raise InputError(f"Inference-Header-Content-Length is {int(text)}, but the body has {len(body)} bytes")
    return int(text)


def _inflated(body: bytes, encoding: bytes, limit: int) -> bytes:
    if encoding == b"identity":
        return body
    if encoding not in _ZLIB_WINDOWS:
        raise UnsupportedEncodingError(f"Content-Encoding {quoted(encoding.decode('latin-1'))} is not gzip or deflate")
    stream = zlib.decompressobj(_ZLIB_WINDOWS[encoding])
    try:
        inflated = stream.decompress(body, limit + 1)
    except zlib.error:
        raise InputError(f"the body is not valid {encoding.decode()}") from None
    if len(inflated) > limit:
        raise BodyTooLargeError(f"the body inflates to more than the limit of {megabytes(limit)}")
    # Some servers read a second stream, and others ignore it.
    if not stream.eof or stream.unused_data:
        raise InputError(f"the body must be exactly one complete {encoding.decode()} stream")
    return inflated


def _refuse_json_as_raw(body: bytes) -> None:
    """A server without raw mode ignores the header, and would find a request here that nobody checked."""
    if not _JSON_OBJECT_START.match(body) or not body.rstrip(b" \t\r\n\0").endswith(b"}"):
        return
    if len(body) <= MAX_VALUES:  # a longer one is not worth the memory of telling apart
        with contextlib.suppress(RecursionError):
            try:
                json.loads(body)
            except (json.JSONDecodeError, UnicodeDecodeError):
                return
            except ValueError:  # an integer too long for Python
                pass
    raise InputError("Inference-Header-Content-Length is 0, which announces a bare tensor, but the body is JSON")


def _members(value: Any, what: str, keys: frozenset[str]) -> dict[str, Any]:
    """An object in which nothing else could be taken for one of the `keys` that we read."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a JSON object")
    for key in value:
        # Go's parser ignores case, and C's strings end at a NUL.
        if key not in keys and (meant := key.partition("\0")[0].casefold()) in keys:
            raise InputError(f'{what} has the key {quoted(key)}, which some servers would read as "{meant}"')
    return value


def _tensor(entry: dict[str, Any], rest: memoryview, exact_kinds: bool) -> InputTensor:
    """Checks that there is as much data as the shape says. Binary data is taken from the start of `rest`."""
    if not isinstance(entry.get("shape"), list):
        raise InputError('it needs a "shape" that is a list')
    shape, datatype = checked_shape(entry["shape"]), checked_datatype(entry.get("datatype"))
    given = entry.get("parameters")
    parameters = {} if given is None else _members(given, '"parameters"', _PARAMETER_KEYS)
    binary, shared = "binary_data_size" in parameters, "shared_memory_region" in parameters
    if ("data" in entry) + binary + shared != 1:
        raise InputError('it needs exactly one of "data", "binary_data_size" and "shared_memory_region"')
    if "data" in entry:
        return InputTensor(shape, datatype, _json_data(entry["data"], shape, datatype, exact_kinds))

    key = "binary_data_size" if binary else "shared_memory_byte_size"
    size: Any = parameters.get(key)
    check_byte_size(shape, datatype, size, key)
    if shared:
        return InputTensor(shape, datatype)
    if size > len(rest):
        raise InputError(f"it has {size} bytes of binary data, but the body has {len(rest)} left for it")
    if datatype == "BYTES":
        check_strings(rest[:size], math.prod(shape))
    return InputTensor(shape, datatype, rest[:size])


def _json_data(data: Any, shape: list[int], datatype: str, exact_kinds: bool) -> Numbers | list[Any]:
    if isinstance(data, list):
        data = _flat_list(data, datatype)
    elif not isinstance(data, Numbers):
        raise InputError('its "data" must be a list')
    size = data.size if isinstance(data, Numbers) else len(data)
    if size is None:
        raise InputError("the rows of its data differ in length or depth")
    check_count(shape, size)
    if isinstance(data, Numbers) and size:
        _check_kinds(data.text, datatype, exact_kinds)
    return data


def _flat_list(data: list[Any], datatype: str) -> Numbers | list[Any]:
    kinds = set(map(type, data))
    while kinds == {list} and len(set(map(len, data))) == 1:
        data = [value for row in data for value in row]
        kinds = set(map(type, data))
    if list in kinds:
        raise InputError("the rows of its data differ in length or depth")
    if datatype == "BYTES":
        if kinds - {str, dict}:  # KServe takes objects, such as {"b64": ...}
            raise InputError("its BYTES data has values that are not strings")
        return data
    if kinds & {str, dict, Numbers}:
        raise InputError(f"its {datatype} data has values that are not numbers")
    return Numbers(len(data), json.dumps(data).encode())  # its key was spelled with an escape


def _check_kinds(text: bytes, datatype: str, exact: bool) -> None:
    if datatype == "BYTES":
        raise InputError("its BYTES data has values that are not strings")
    if exact and datatype in ("FP16", "BF16"):
        raise InputError(f"Triton takes {datatype} only as binary data")
    if datatype == "BOOL":
        marks, kind = _NOT_BOOLEANS if exact else (b"n",), "true or false"
    elif exact and "INT" in datatype:
        marks, kind = (*_NOT_INTEGERS, b"-") if datatype[0] == "U" else _NOT_INTEGERS, "plain integers of that type"
    else:
        marks, kind = _NOT_NUMBERS, "numbers"
    for mark in marks:
        if mark in text:
            raise InputError(f"its {datatype} data has values that are not {kind}")
