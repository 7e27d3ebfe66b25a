"""The inputs of a `ModelInferRequest`, as Triton would read them.

Protobuf's parser reads each input. Only the outermost fields are walked here, since it would copy every tensor twice.
"""

import math
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ....frontends.triton.schemas import message_classes
from ....guards import InputError
from ..strict_json import MAX_ARRAYS, quoted
from ..tensors import (
    QUICK_BYTES,
    Inputs,
    InputTensor,
    check_byte_size,
    check_count,
    check_strings,
    checked_datatype,
    checked_shape,
)

_NAME, _VERSION, _ID, _INPUT, _RAW = 1, 2, 3, 5, 7
_VARINT, _SIZED = 0, 2  # wire types
_MAX_FIELDS = 3 * MAX_ARRAYS
_QUICK_FIELDS = 200
_MESSAGES = message_classes({
    "Input": "name=1:string datatype=2:string shape=3:[int64] parameters=4:{Parameter} contents=5:[bytes]",
    "Parameter": "bool=1:[bool] int64=2:[int64] string=3:[string] double=4:[double] uint64=5:[uint64]",
    "Contents": "bool=1:[bool] int=2:[int32] int64=3:[int64] uint=4:[uint32] uint64=5:[uint64] fp32=6:[float]"
    " fp64=7:[double] bytes=8:[bytes]",
    # The same, with each run of packed numbers left as it is.
    "Packed": "bool=1:[bytes] int=2:[bytes] int64=3:[bytes] uint=4:[bytes] uint64=5:[bytes] fp32=6:[bytes]"
    " fp64=7:[bytes] bytes=8:[bytes]",
    "StreamResponse": "error_message=1:string infer_response=2:Response",
    "Response": "model_name=1:string model_version=2:string id=3:string",
    "Readiness": "ready=1:bool",
})  # fmt: skip
_FIELDS = {
    "BOOL": "bool", "INT8": "int", "INT16": "int", "INT32": "int", "INT64": "int64", "UINT8": "uint", "UINT16": "uint",
    "UINT32": "uint", "UINT64": "uint64", "FP32": "fp32", "FP64": "fp64", "BYTES": "bytes",
}  # fmt: skip
_FIXED_WIDTHS = {"fp32": 4, "fp64": 8}
_VARINT_GOES_ON = bytes(range(128, 256))


def _malformed(reason: str) -> InputError:
    return InputError(f"this is no ModelInferRequest: {reason}")


class InferRequest:
    def __init__(self, message: bytes) -> None:
        texts, view = {_NAME: b"", _VERSION: b"", _ID: b""}, memoryview(message)
        self._inputs: list[memoryview] = []
        self._raw: list[memoryview] = []
        for number, start, end in _sized_fields(message):
            if number == _INPUT:
                self._inputs.append(view[start:end])
            elif number == _RAW:
                self._raw.append(view[start:end])
            elif number in texts:
                texts[number] = message[start:end]  # the last one counts
        try:
            self.model, self.version, self.id = (text.decode() for text in texts.values())
        except UnicodeDecodeError:
            raise _malformed("a name is not UTF-8") from None
        self._size = len(message)

    @property
    def is_quick_to_read(self) -> bool:
        """Raw tensors cost nothing to read, unless they are strings."""
        if len(self._inputs) > _QUICK_FIELDS or sum(map(len, self._inputs)) > QUICK_BYTES:
            return False
        return self._size <= QUICK_BYTES or not any(b"BYTES" in entry.tobytes() for entry in self._inputs)

    def inputs(self) -> Inputs:
        if len(self._inputs) > MAX_ARRAYS:
            raise InputError(f"the request has more than {MAX_ARRAYS:,} inputs")
        inputs: Inputs = {}
        raw = iter(self._raw) if self._raw else None
        for encoded in self._inputs:
            entry = _parsed("Input", encoded)
            name = entry.name
            if "\0" in name:
                raise InputError(f"the input name {quoted(name)} has a NUL, at which Triton would cut it")
            if name in inputs:
                raise InputError(f"the input {quoted(name)} is given twice")
            try:
                inputs[name] = _tensor(entry, raw)
            except InputError as error:
                raise InputError(f"input {quoted(name)}: {error}") from None
        if raw is not None and next(raw, None) is not None:
            raise InputError("raw_input_contents has an entry that belongs to no input")
        return inputs


def stream_error(message: str, request_id: str) -> bytes:
    return _MESSAGES["StreamResponse"](error_message=message, infer_response={"id": request_id}).SerializeToString()


def says_ready(response: bytes) -> bool:
    return _parsed("Readiness", response).ready


def _parsed(kind: str, encoded: bytes | memoryview) -> Any:
    try:
        return _MESSAGES[kind].FromString(encoded)
    except DecodeError:
        raise _malformed("a part of it cannot be decoded") from None


def _sized_fields(message: bytes) -> Iterator[tuple[int, int, int]]:
    """Each field's number, start and end. Parsers differ on groups and on tags or lengths that overflow."""
    position = 0
    for _ in range(_MAX_FIELDS):
        if position == len(message):
            return
        tag, position = _varint(message, position, 4)
        if tag & 7 == _VARINT and tag >> 3 > _RAW:  # a field of a later protocol
            _, position = _varint(message, position, 10)
            continue
        if tag & 7 != _SIZED or tag < 8:
            raise _malformed(f"the field {tag >> 3} has the wire type {tag & 7}")
        length, start = _varint(message, position, 5)
        position = start + length
        if position > len(message):
            raise _malformed("it is cut short")
        yield tag >> 3, start, position
    raise InputError(f"the request has more than {_MAX_FIELDS:,} inputs, outputs and parameters")


def _varint(message: bytes, position: int, most: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[position : position + most]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, position + count + 1
    raise _malformed("a number is too long, or cut short")


def _tensor(entry: Any, raw: Iterator[memoryview] | None) -> InputTensor:
    shape, datatype, parameters = checked_shape(entry.shape), checked_datatype(entry.datatype), entry.parameters
    if any("\0" in key for key in parameters):
        raise InputError("the name of a parameter has a NUL")
    is_shared = "shared_memory_region" in parameters
    if entry.contents and (is_shared or raw is not None):
        raise InputError("it has contents, though the data is raw or in shared memory")
    if is_shared:
        sizes = parameters["shared_memory_byte_size"].int64
        check_byte_size(shape, datatype, sizes[0] if len(sizes) == 1 else None, "shared_memory_byte_size")
        return InputTensor(shape, datatype)
    if raw is None:
        return InputTensor(shape, datatype, _typed_data(b"".join(entry.contents), shape, datatype))  # pieces merge
    data = next(raw, None)
    if data is None:
        raise InputError("raw_input_contents has no entry for it")
    check_byte_size(shape, datatype, len(data), "its entry in raw_input_contents")
    if datatype == "BYTES":
        check_strings(data, math.prod(shape))
    return InputTensor(shape, datatype, data)


def _typed_data(contents: bytes, shape: list[int], datatype: str) -> Iterator[Any]:
    """The values are counted now, and decoded only if the contract reads them."""
    field = _FIELDS.get(datatype)
    if field is None:
        if contents or math.prod(shape):
            raise InputError(f"{datatype} can be sent only in raw_input_contents")
        return iter(())
    message = _parsed("Packed", contents)
    if field == "bytes" or len(contents) <= QUICK_BYTES or len(UnknownFieldSet(message)):
        message = _parsed("Contents", contents)
        count = len(getattr(message, field))
    elif field in _FIXED_WIDTHS:
        count = sum(map(len, getattr(message, field))) // _FIXED_WIDTHS[field]
    else:
        count = sum(len(run.translate(None, _VARINT_GOES_ON)) for run in getattr(message, field))
    for other, _ in message.ListFields():
        if other.name != field:
            raise InputError(f"{datatype} goes in {field}_contents, but it has {other.name}_contents")
    check_count(shape, count)
    return _values(contents, field)


def _values(contents: bytes, field: str) -> Iterator[Any]:
    yield from getattr(_parsed("Contents", contents), field)
