"""Stands between a client's connection and grpcio, to bound the memory and the time that messages take.

grpcio receives a whole message before Python learns its size, from any number of calls at once. But a client sends only
the first `WINDOW` bytes of one until the server grants it more. The doorway reads each message's size from its first
bytes, and holds those grants back until there is room. A call whose message stalls, either way, is reset.
"""

import asyncio
from functools import partial
from time import monotonic
from typing import Any

from .frames import CALM_DOWN, CANCEL, GRANT, HEADERS, Message, Side, reset_frame
from .room import Room

WINDOW = 1 << 18  # and the largest frame that the server takes

_PREFACE = len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
_DROP_SECONDS = 0.05  # until grpcio is rid of bytes that no handler will get as they are
_LOOKS_PER_LIMIT = 8


class Doorway(Side):
    """The client's side. `socket` is where grpcio listens."""

    def __init__(self, socket: str, room: Room, seconds: float) -> None:
        super().__init__(WINDOW, _PREFACE)
        self._socket, self._room, self.seconds = socket, room, seconds
        self._open: set[int] = set()
        self._unread, self._read_at = 0, monotonic()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._connecting = asyncio.create_task(self._connect())
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connecting.cancel()
        self._next_look.cancel()
        for stream in list(self.messages):
            self.forget(stream)
        if self.other is not None:
            self.other.transport.abort()

    def passes(self, kind: int, flags: int, stream: int, frame: memoryview) -> bool:
        if kind == HEADERS:
            self._open.add(stream)
        return super().passes(kind, flags, stream, frame)

    def is_open(self, stream: int) -> bool:
        """Data that was on its way when its stream was reset is no message."""
        return stream in self._open

    def close(self, stream: int) -> None:
        self._open.discard(stream)
        self.forget(stream)

    def forget(self, stream: int) -> None:
        message = self.messages.pop(stream, None)
        if message is None or message.claim is None:
            return
        if message.grants is not None:
            self._room.withdraw(message.claim)
            self.other.add(message.grants)
        elif message.missing or message.is_compressed:
            asyncio.get_running_loop().call_later(_DROP_SECONDS, self._room.release, message.size)
        else:
            self._room.hand_over(message.size)

    def holds_back(self, stream: int, grant: memoryview) -> bool:
        message = self.messages.get(stream)
        if message is None or message.size <= WINDOW:
            return False
        if message.claim is None:
            message.claim, message.grants = (message.size, partial(self._let_in, message)), []
            message.deadline = monotonic() + self.seconds
            self._room.claim(message.claim)
        if message.grants is not None:
            message.grants.append(bytes(grant))
        return message.grants is not None

    def _let_in(self, message: Message) -> None:
        if message.grants:
            self.other.add(message.grants)
        message.grants, message.deadline = None, monotonic() + self.seconds

    async def _connect(self) -> None:
        try:
            await asyncio.get_running_loop().create_unix_connection(partial(_Inside, self), self._socket)
        except OSError:
            self.transport.abort()

    def _watch(self) -> None:
        self._next_look = asyncio.get_running_loop().call_later(self.seconds / _LOOKS_PER_LIMIT, self._watch)
        unread, now = self.transport.get_write_buffer_size(), monotonic()
        if not unread or unread != self._unread:
            self._unread, self._read_at = unread, now
        if now > self._read_at + self.seconds:
            self.transport.abort()
        sides = () if self.other is None else (self, self.other)
        for stream in {stream for side in sides for stream, each in side.messages.items() if each.deadline < now}:
            had_no_room = stream in self.messages and self.messages[stream].grants is not None
            for side in sides:
                side.add([reset_frame(stream, CALM_DOWN if had_no_room else CANCEL)])
                side.close(stream)


class _Inside(Side):
    def __init__(self, doorway: Doorway) -> None:
        super().__init__(1 << 24)
        self.other = doorway

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.other.other = self
        if not self.other.transport.is_closing():
            self.other.transport.resume_reading()
            self.other.data_received(b"")

    def connection_lost(self, exc: Exception | None) -> None:
        self.other.transport.close()

    def passes(self, kind: int, flags: int, stream: int, frame: memoryview) -> bool:
        if kind == GRANT:
            return not self.other.holds_back(stream, frame)
        return super().passes(kind, flags, stream, frame)

    def grew(self, message: Message) -> None:
        message.deadline = monotonic() + self.other.seconds
