"""Takes the weights out of an ONNX model as its bytes go by, and keeps the constants that shapes can depend on.

It walks the protobuf wire format itself, since a protobuf library needs the whole message in memory. Every model that
comes as bytes passes through it, so a file and its upload give one contract. It does not need the onnx package.
"""

import hashlib
import os
from collections.abc import Generator
from typing import BinaryIO, Literal

from ..guards import InputError, LimitError
from ..guards.digests import Abridged

ONNX_START = b"\x08"  # the tag of a model's first field, and in no text
LEFT_OUT = "left_out"  # the key of the `external_data` entry that takes the place of a tensor's data
CHUNK = 1 << 20

_SMALL = 512  # a message of so few bytes is kept without a look inside
_MAX_FIELDS, _MAX_DEPTH = 8_000_000, 200
# For tables of 32- and 64-bit integers, and for all other tensors: the bytes kept of one, and of all together.
_TABLES, _OTHERS = (32 << 20, 32 << 20), (16 << 10, 4 << 20)
_TABLE_TYPES = {6, 7, 12, 13}

_Kind = Literal["model", "graph", "function", "node", "attribute", "sparse", "tensor"]
# The fields through which each message can hold tensors, by their numbers in onnx.proto.
_INSIDE: dict[_Kind, dict[int, _Kind]] = {
    "model": {7: "graph", 25: "function"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "function": {7: "node", 11: "attribute"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_LISTS: dict[_Kind, set[int]] = {"attribute": {7, 8, 9}, "tensor": {6}}  # a field for each of perhaps millions of items
_DATA, _DATA_TYPE, _EXTERNAL_DATA = {4, 5, 7, 9, 10, 11}, 2, 13
_VARINT, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}

_Steps = Generator[None, None, bytes]  # it pauses whenever it needs more of the file


def _damaged() -> InputError:
    return InputError("this is not an ONNX model, or the file is cut short")


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _field(number: int, content: bytes) -> bytes:
    return b"".join((_varint(number << 3 | _SIZED), _varint(len(content)), content))


class WeightSieve:
    """Give it the file's chunks in turn, and then `finish`."""

    def __init__(self) -> None:
        self._chunk, self._at, self._start = b"", 0, 0  # the last chunk, a place in it, and its place in the file
        self._fields = 0
        self._room = {_TABLES: _TABLES[1], _OTHERS: _OTHERS[1]}
        self._ended = False
        self.passing = 0  # how many of the next bytes are weights
        self.dropped = 0
        self._steps = self._message("model", None, 0)

    @property
    def kept(self) -> int:
        return self._start + len(self._chunk) - self.dropped

    def feed(self, chunk: bytes) -> None:
        self._start += len(self._chunk)
        self._chunk, self._at = chunk, 0
        next(self._steps)

    def pass_over(self, count: int) -> None:
        """In place of feeding it so many bytes, which must be no more than `passing`."""
        self._start, self.passing, self.dropped = self._start + count, self.passing - count, self.dropped + count

    def finish(self) -> bytes:
        self._ended = True
        try:
            self.feed(b"")
        except StopIteration as stop:
            return stop.value
        raise _damaged()

    def _take(self, count: int) -> _Steps:
        taken = bytearray()
        while True:
            piece = self._chunk[self._at : self._at + count - len(taken)]
            self._at += len(piece)
            if len(piece) == count:
                return piece
            taken += piece
            if len(taken) == count:
                return bytes(taken)
            yield

    def _drop(self, count: int) -> _Steps:
        self.passing = count
        while True:
            step = min(self.passing, len(self._chunk) - self._at)
            self._at, self.passing, self.dropped = self._at + step, self.passing - step, self.dropped + step
            if not self.passing:
                return _field(_EXTERNAL_DATA, _field(1, LEFT_OUT.encode()))
            yield

    def _number(self) -> Generator[None, None, int]:
        number = 0
        for shift in range(0, 70, 7):
            while self._at == len(self._chunk):
                yield
            byte = self._chunk[self._at]
            self._at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise _damaged()

    def _has_more(self, end: int | None) -> Generator[None, None, bool]:
        """The model itself has no stated end."""
        if end is None:
            while self._at == len(self._chunk) and not self._ended:
                yield
            return not self._ended
        if self._start + self._at > end:
            raise _damaged()
        return self._start + self._at < end

    def _is_worth_keeping(self, size: int, data_type: int) -> bool:
        budget = _TABLES if data_type in _TABLE_TYPES else _OTHERS
        fits = size <= min(budget[0], self._room[budget])
        self._room[budget] -= size * fits
        return fits or size <= _SMALL

    def _message(self, kind: _Kind, end: int | None, depth: int) -> _Steps:
        kept, data_type = bytearray(), 0
        while (yield from self._has_more(end)):
            self._fields += 1
            if self._fields > _MAX_FIELDS or depth > _MAX_DEPTH:
                raise LimitError(f"the model has more than {_MAX_FIELDS:,} parts, or nests over {_MAX_DEPTH} deep")
            number, wire = divmod(tag := (yield from self._number()), 8)
            is_data = kind == "tensor" and number in _DATA
            if end is not None and (number in _LISTS.get(kind, ()) or (is_data and wire != _SIZED)):
                kept += _varint(tag) + (yield from self._take(max(end - self._start - self._at, 0)))
            elif wire == _VARINT:
                value = yield from self._number()
                data_type = value if number == _DATA_TYPE else data_type
                kept += _varint(tag) + _varint(value)
            elif wire in _FIXED_SIZES:
                kept += _varint(tag) + (yield from self._take(_FIXED_SIZES[wire]))
            elif wire != _SIZED:
                raise _damaged()
            elif (size := (yield from self._number())) > _SMALL and (inner := _INSIDE[kind].get(number)):
                kept += _field(number, (yield from self._message(inner, self._start + self._at + size, depth + 1)))
            elif is_data and not self._is_worth_keeping(size, data_type):
                kept += yield from self._drop(size)
            else:
                kept += _field(number, (yield from self._take(size)))
        return bytes(kept)


class HashingSieve(WeightSieve):
    """For a stream, which cannot be read again for its digest."""

    def __init__(self) -> None:
        super().__init__()
        self._hash = hashlib.sha256()

    def feed(self, chunk: bytes) -> None:
        self._hash.update(chunk)
        super().feed(chunk)

    def finish(self) -> Abridged:
        return Abridged.of(super().finish(), f"sha256:{self._hash.hexdigest()}")


def without_weights(file: BinaryIO) -> bytes:
    """Of a file that can seek. Most of the weights are not even read."""
    sieve, size = WeightSieve(), file.seek(0, os.SEEK_END)
    file.seek(0)
    while chunk := file.read(CHUNK):
        sieve.feed(chunk)
        if skipped := min(sieve.passing, size - file.tell()):
            sieve.pass_over(skipped)
            file.seek(skipped, os.SEEK_CUR)
    return sieve.finish()


def read_source(stream: BinaryIO) -> bytes:
    """All of a stream, but for the weights if it is an ONNX model."""
    chunk = stream.read(CHUNK)
    if not chunk.startswith(ONNX_START):
        return chunk + stream.read()
    sieve = HashingSieve()
    while chunk:
        sieve.feed(chunk)
        chunk = stream.read(CHUNK)
    return sieve.finish()
