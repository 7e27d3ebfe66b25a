"""One direction of an HTTP/2 connection, passed on in whole frames, and the gRPC messages that are under way in it."""

import asyncio
import struct
from dataclasses import dataclass
from typing import Any

from .room import Claim

DATA, HEADERS, RESET, GRANT, CONTINUATION = 0, 1, 3, 8, 9  # GRANT is WINDOW_UPDATE

_HEADER = struct.Struct(">IBI")  # the length with the type, the flags, the stream
_END_STREAM, _END_HEADERS, _PADDED = 1, 4, 8
CANCEL, CALM_DOWN = 8, 11  # clients report the second as RESOURCE_EXHAUSTED
_PREFIX = 5  # bytes before a gRPC message: whether it is compressed, and its size


@dataclass
class Message:
    prefix: bytes = b""
    size: int = 0
    missing: int = 0
    deadline: float = float("inf")
    claim: Claim | None = None
    grants: list[bytes] | None = None  # held back, while the claim waits

    @property
    def is_compressed(self) -> bool:
        return self.prefix[0] != 0


def reset_frame(stream: int, code: int) -> bytes:
    return _HEADER.pack(4 << 8 | RESET, 0, stream) + code.to_bytes(4, "big")


class Side(asyncio.Protocol):
    """What its peer sends goes to the `other` side's. `preface` bytes come before the first frame."""

    transport: asyncio.Transport
    other: Any = None

    def __init__(self, max_frame: int, preface: int = 0) -> None:
        self._max_frame, self._preface = max_frame, preface
        self._rest, self._needed = bytearray(), preface
        self._is_in_headers = False  # no other frame may come between those of one block
        self._added: list[bytes] = []
        self.messages: dict[int, Message] = {}

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def pause_writing(self) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        if self._rest or self._preface:
            self._rest += data
            if self.other is None:
                return self.transport.pause_reading()
            if len(self._rest) < self._needed:
                return None
            data, self._rest = bytes(self._rest), bytearray()
        view, passed, start, position, self._preface = memoryview(data), [], 0, self._preface, 0
        while (end := position + _HEADER.size) <= len(data):
            first, flags, stream = _HEADER.unpack_from(data, position)
            if first >> 8 > self._max_frame:
                return self.transport.abort()
            if (end := end + (first >> 8)) > len(data):
                break
            if not self.passes(first & 255, flags, stream & 0x7FFFFFFF, view[position:end]):
                passed.append(view[start:position])
                start = end
            position = end
        self._rest, self._needed = bytearray(view[position:]), end - position
        return self._write([*passed, view[start:position]])

    def add(self, frames: list[bytes]) -> None:
        """As if the peer had sent them."""
        self._added += frames
        asyncio.get_running_loop().call_soon(self._write, [])

    def passes(self, kind: int, flags: int, stream: int, frame: memoryview) -> bool:
        if kind == DATA and self.is_open(stream):
            data = frame[_HEADER.size :]
            self._follow(stream, data[1 : len(data) - data[0]] if flags & _PADDED and data else data)
        elif kind in (HEADERS, CONTINUATION):
            self._is_in_headers = not flags & _END_HEADERS
        if kind == RESET:
            self.other.close(stream)
        if kind == RESET or (kind in (DATA, HEADERS) and flags & _END_STREAM):
            self.close(stream)
        return True

    def is_open(self, stream: int) -> bool:
        return True

    def close(self, stream: int) -> None:
        self.forget(stream)

    def forget(self, stream: int) -> None:
        self.messages.pop(stream, None)

    def grew(self, message: Message) -> None:
        """A piece has come, and more is missing."""

    def _write(self, pieces: list[Any]) -> None:
        if self._added and not self._is_in_headers:
            pieces, self._added = pieces + self._added, []
        if any(pieces) and not self.other.transport.is_closing():
            self.other.transport.writelines(pieces)

    def _follow(self, stream: int, data: memoryview) -> None:
        while data:
            message = self.messages.get(stream) or self.messages.setdefault(stream, Message())
            if lacking := _PREFIX - len(message.prefix):
                message.prefix, data = message.prefix + data[:lacking], data[lacking:]
                if len(message.prefix) < _PREFIX:
                    return
                message.size = message.missing = int.from_bytes(message.prefix[1:], "big")
            if len(data) < message.missing:
                message.missing -= len(data)
                self.grew(message)
                return
            data, message.missing = data[message.missing :], 0
            self.forget(stream)
