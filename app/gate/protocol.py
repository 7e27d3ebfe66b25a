"""The names, shapes and datatypes in an Open Inference Protocol request, if all servers would read the same ones."""

import contextlib
import json
import math
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...guards import InputError
from ..errors import BodyTooLargeError, UnsupportedEncodingError, megabytes
from .strict_json import MAX_ARRAYS, MAX_RANK, MAX_VALUES, Numbers, parse_strictly, quoted

JSON_LENGTH = b"inference-header-content-length"
ENCODING = b"content-encoding"

ELEMENT_BYTES = {
    "BOOL": 1, "UINT8": 1, "UINT16": 2, "UINT32": 4, "UINT64": 8, "INT8": 1, "INT16": 2, "INT32": 4, "INT64": 8,
    "FP16": 2, "BF16": 2, "FP32": 4, "FP64": 8, "BYTES": None,
}  # fmt: skip

_ZLIB_WINDOWS = {b"gzip": 16 + zlib.MAX_WBITS, b"deflate": zlib.MAX_WBITS}
_REQUEST_KEYS = frozenset({"inputs"})
_INPUT_KEYS = frozenset({"name", "shape", "datatype", "data", "parameters"})
_PARAMETER_KEYS = frozenset({"binary_data_size", "shared_memory_region", "shared_memory_byte_size"})
_JSON_OBJECT_START = re.compile(rb'[\s\0\xef\xbb\xbf\xfe\xff]*+\{[\s\0]*+"')  # in any Unicode encoding


class InputTensor(NamedTuple):
    shape: list[int]
    datatype: str
    integer: int | None = None  # its value, if it is a single integer: a contract can have such inputs


Inputs = dict[str, InputTensor]


def read_inputs(
    headers: Iterable[tuple[bytes, bytes]], body: bytes, limit: int, raw_inputs: Callable[[int], Inputs]
) -> Inputs:
    """`limit` caps the inflated size. `raw_inputs` says what a bare tensor of so many bytes would be."""
    framing = _framing_headers(headers)
    if ENCODING in framing:
        body = _inflated(body, framing[ENCODING].lower(), limit)
    json_length = len(body)
    if JSON_LENGTH in framing:
        text = framing[JSON_LENGTH]
        if not text.isdigit() or len(text) > 18 or (len(text) > 1 and text.startswith(b"0")):
            raise InputError("Inference-Header-Content-Length must be a plain decimal number")
        json_length = int(text)
        if json_length > len(body):
            raise InputError(f"Inference-Header-Content-Length is {json_length}, but the body has {len(body)} bytes")
        if json_length == 0:
            _refuse_json_as_raw(body)
            return raw_inputs(len(body))

    document = _members(parse_strictly(body[:json_length]), "the request", _REQUEST_KEYS)
    if not isinstance(document.get("inputs"), list):
        raise InputError('the request needs a list of "inputs"')
    if len(document["inputs"]) > MAX_ARRAYS:
        raise InputError(f"the request has more than {MAX_ARRAYS:,} inputs")
    inputs: Inputs = {}
    offset = json_length
    for position, entry in enumerate(document["inputs"]):
        name = _members(entry, f"input {position}", _INPUT_KEYS).get("name")
        if not isinstance(name, str):
            raise InputError(f'input {position} needs a "name" that is a string')
        if name in inputs:
            raise InputError(f"the input {quoted(name)} is given twice")
        try:
            tensor = InputTensor(_shape(entry), _datatype(entry))
            size = _check_content(entry, tensor, body, offset)
        except InputError as error:
            raise InputError(f"input {quoted(name)}: {error}") from None
        if "INT" in tensor.datatype and math.prod(tensor.shape) == 1:
            tensor = tensor._replace(integer=_integer(entry.get("data"), body[offset : offset + size], tensor.datatype))
        inputs[name] = tensor
        offset += size
    if offset != len(body):
        raise InputError(f"the body has {len(body) - offset} bytes that belong to no input")
    return inputs


def _framing_headers(headers: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    framing: dict[bytes, bytes] = {}
    for name, value in headers:
        # Some servers take underscores for hyphens.
        if name.replace(b"_", b"-") in (JSON_LENGTH, ENCODING):
            if name in framing or b"_" in name:
                raise InputError(f"the header {name.decode()} is repeated or misspelled")
            framing[name] = value.strip(b" \t")
    return framing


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


def _shape(entry: dict[str, Any]) -> list[int]:
    shape = entry.get("shape")
    if not isinstance(shape, list):
        raise InputError('it needs a "shape" that is a list')
    if len(shape) > MAX_RANK:
        raise InputError(f"its shape has more than {MAX_RANK} dimensions")
    for axis, size in enumerate(shape):
        if type(size) is not int or not 0 <= size < 1 << 63:
            found = "not a number" if isinstance(size, list | dict | Numbers) else quoted(size)
            raise InputError(f"shape[{axis}] is {found}, but must be a plain integer from 0 to 2**63 - 1")
    return shape


def _datatype(entry: dict[str, Any]) -> str:
    datatype = entry.get("datatype")
    if not isinstance(datatype, str) or datatype not in ELEMENT_BYTES:
        raise InputError(f'its "datatype" must be one of {", ".join(ELEMENT_BYTES)}')
    return datatype


def _check_content(entry: dict[str, Any], tensor: InputTensor, body: bytes, offset: int) -> int:
    """Checks that there is as much data as the shape says. Returns how many bytes at `offset` are this input's."""
    given = entry.get("parameters")
    parameters = {} if given is None else _members(given, '"parameters"', _PARAMETER_KEYS)
    binary, shared = "binary_data_size" in parameters, "shared_memory_region" in parameters
    if ("data" in entry) + binary + shared != 1:
        raise InputError('it needs exactly one of "data", "binary_data_size" and "shared_memory_region"')
    elements = math.prod(tensor.shape)
    if "data" in entry:
        found = _count_values(entry["data"], tensor.datatype)
        if found != elements:
            raise InputError(f"its shape {tensor.shape} holds {elements} values, but its data has {found}")
        return 0

    key = "binary_data_size" if binary else "shared_memory_byte_size"
    size, width = parameters.get(key), ELEMENT_BYTES[tensor.datatype]
    if type(size) is not int or size < 0:
        raise InputError(f'its "{key}" must be a plain integer from 0')
    if width is not None and size != elements * width:
        raise InputError(f"{tensor.datatype} of shape {tensor.shape} is {elements * width} bytes, but {key} is {size}")
    if shared:
        return 0
    if offset + size > len(body):
        raise InputError(f"it has {size} bytes of binary data, but the body has {len(body) - offset} left for it")
    if width is None:
        _check_strings(body, offset, offset + size, elements)
    return size


def _integer(data: Any, binary: bytes, datatype: str) -> int | None:
    signed, bits = datatype.startswith("INT"), int(datatype.rpartition("T")[2])
    if binary:
        return int.from_bytes(binary, "little", signed=signed)
    value = data.integer if isinstance(data, Numbers) else None
    # A server might wrap one that does not fit.
    return value if value is not None and 0 <= value + (signed << (bits - 1)) < 1 << bits else None


def _count_values(data: Any, datatype: str) -> int:
    if isinstance(data, Numbers):
        size = data.size
    elif isinstance(data, list):
        kinds = set(map(type, data))
        while kinds == {list} and len(set(map(len, data))) == 1:
            data = [value for row in data for value in row]
            kinds = set(map(type, data))
        if datatype != "BYTES" and kinds & {str, dict}:
            raise InputError(f"its {datatype} data has values that are not numbers")
        size = None if list in kinds else len(data)
    else:
        raise InputError('its "data" must be a list')
    if size is None:
        raise InputError("the rows of its data differ in length or depth")
    return size


def _check_strings(body: bytes, offset: int, end: int, count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"it has more than {MAX_VALUES:,} strings")
    remaining = count
    while remaining and offset + 4 <= end:
        offset += 4 + int.from_bytes(body[offset : offset + 4], "little")
        remaining -= 1
    if remaining or offset != end:
        raise InputError(f"its binary data is not {count} strings, each after its 4-byte length")
