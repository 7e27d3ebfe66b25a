"""An input of a request, by whichever protocol it came: its size in bytes, and its values."""

import math
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from ...guards import InputError
from .strict_json import MAX_RANK, MAX_VALUES, Numbers, quoted

ELEMENT_BYTES = {
    "BOOL": 1, "UINT8": 1, "UINT16": 2, "UINT32": 4, "UINT64": 8, "INT8": 1, "INT16": 2, "INT32": 4, "INT64": 8,
    "FP16": 2, "BF16": 2, "FP32": 4, "FP64": 8, "BYTES": None,
}  # fmt: skip
_INTEGER_CODES = {
    "BOOL": "B", "UINT8": "B", "UINT16": "H", "UINT32": "I", "UINT64": "Q", "INT8": "b", "INT16": "h", "INT32": "i",
    "INT64": "q",
}  # fmt: skip
QUICK_BYTES = 1 << 16  # so much of a request is read within a few milliseconds, whatever it holds
_PIECE = 1 << 18  # so much text becomes Python's integers at once


class InputTensor(NamedTuple):
    shape: list[int]
    datatype: str
    data: Any = None  # as it came: a memoryview, `Numbers` or a flat sequence. None if it is in shared memory

    def values(self) -> Any:
        """A flat NumPy array, or None if they cannot be seen or are no integers or Booleans."""
        code = _INTEGER_CODES.get(self.datatype)
        if code is None or self.data is None:
            return None
        import numpy as np

        if isinstance(self.data, memoryview):
            return np.frombuffer(self.data, f"<{code}")
        values = array(code)
        try:
            for piece in _pieces(self.data.text) if isinstance(self.data, Numbers) else [self.data]:
                values.extend(piece)
        except (TypeError, OverflowError, msgspec.DecodeError):  # a server might round or wrap these
            raise InputError(f"its data has values that are no plain integers within {self.datatype}") from None
        return np.frombuffer(values, code)


Inputs = dict[str, InputTensor]


def _pieces(text: bytes) -> Iterator[list[Any]]:
    flat, start = text.translate(None, b"[] \t\r\n").strip(b","), 0
    while start < len(flat):
        end = flat.find(b",", start + _PIECE)
        end = len(flat) if end < 0 else end
        yield msgspec.json.decode(b"[%s]" % flat[start:end])
        start = end + 1


def checked_shape(shape: Any) -> list[int]:
    if len(shape) > MAX_RANK:
        raise InputError(f"its shape has more than {MAX_RANK} dimensions")
    for axis, size in enumerate(shape):
        if type(size) is not int or not 0 <= size < 1 << 63:
            found = "not a number" if isinstance(size, list | dict | Numbers) else quoted(size)
            raise InputError(f"shape[{axis}] is {found}, but must be a plain integer from 0 to 2**63 - 1")
    return list(shape)


def checked_datatype(datatype: Any) -> str:
    if not isinstance(datatype, str) or datatype not in ELEMENT_BYTES:
        raise InputError(f'its "datatype" must be one of {", ".join(ELEMENT_BYTES)}')
    return datatype


def check_count(shape: list[int], found: int) -> None:
    if found != math.prod(shape):
        raise InputError(f"its shape {shape} holds {math.prod(shape)} values, but its data has {found}")


def check_byte_size(shape: list[int], datatype: str, size: Any, what: str) -> None:
    if type(size) is not int or size < 0:
        raise InputError(f'its "{what}" must be a plain integer from 0')
    width = ELEMENT_BYTES[datatype]
    if width is not None and size != math.prod(shape) * width:
        raise InputError(f"{datatype} of shape {shape} is {math.prod(shape) * width} bytes, but {what} is {size}")


def check_strings(data: memoryview, count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"it has more than {MAX_VALUES:,} strings")
    offset, remaining = 0, count
    while remaining and offset + 4 <= len(data):
        offset += 4 + int.from_bytes(data[offset : offset + 4], "little")
        remaining -= 1
    if remaining or offset != len(data):
        raise InputError(f"its binary data is not {count} strings, each after its 4-byte length")
