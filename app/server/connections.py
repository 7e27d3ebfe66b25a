"""uvicorn's HTTP/1.1, with three gaps closed.

It loses the body after an `Upgrade` header, takes endless headers, and waits for ever for a client that has stalled.
"""

import asyncio
from time import monotonic
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from .bodies import ARRIVED

MAX_HEAD_BYTES = 1 << 16
MAX_HEAD_SECONDS = 30
_LOOKS_PER_LIMIT = 8
_LARGE_PIECE = 1 << 14


class Connection(HttpToolsProtocol):
    """A client gets `seconds` to read on in its answer, and as long, up to `MAX_HEAD_SECONDS`, to send a head."""

    def __init__(self, *args: Any, seconds: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.parser = _Parser(self)
        self.head_bytes = 0  # since the last complete head or piece of a body
        self._read_seconds, self._head_seconds = seconds, min(seconds, MAX_HEAD_SECONDS)
        self._running: RequestResponseCycle | None = None  # `cycle` may be a later one, which is queued behind it
        self._progress = 0  # counts requests, and the times that the client has read all that was written
        self._last_seen: tuple[int, int] | None = None
        self._stalled_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        if self._running is not None and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._progress += 1
        super().resume_writing()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        cycle.transport = _Corked(self.transport, self.loop)  # type: ignore[assignment]
        self._progress += 1
        super()._start_asgi_task(cycle, app)

    def _watch(self) -> None:
        """Looking now and then costs a request nothing, as a timer for each would."""
        unread, now = self.transport.get_write_buffer_size(), monotonic()
        is_answered = self.cycle is None or self.cycle.response_complete
        owes_a_head = is_answered and self.timeout_keep_alive_task is None  # an idle connection has uvicorn's timer
        seen = (self._progress, unread) if unread or owes_a_head else None
        if seen is None or seen != self._last_seen:
            self._last_seen, self._stalled_since = seen, now
        self._next_look = self.loop.call_later(self._head_seconds / _LOOKS_PER_LIMIT, self._watch)
        if now - self._stalled_since >= (self._read_seconds if unread else self._head_seconds):
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self.head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
        elif self.parser.get_method() == b"CONNECT":
            raise HttpParserError("there are no tunnels")

    def on_body(self, body: bytes) -> None:
        self.head_bytes, cycle = 0, self.cycle
        if len(body) > _LARGE_PIECE and not (cycle.body or cycle.response_complete):
            cycle.body = b""  # type: ignore[assignment]  # adding to this copies nothing, and nor does handing it on
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            if len(self.cycle.body) <= _LARGE_PIECE:
                self.scope[ARRIVED] = True  # type: ignore[typeddict-item]

    def head_without_upgrade(self) -> bytes:
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([first, *(b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"), b"\r\n"])


class _Corked:
    """Sends a response's head with the start of its body, if that follows at once, which saves a system call."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self.is_closing = transport, loop, transport.is_closing
        self._held: bytes | None = None  # empty, once it is sent

    def write(self, data: bytes) -> None:
        if self._held is None:
            self._held = data
            self._loop.call_soon(self._flush)
        else:
            self._transport.writelines([piece for piece in (self._held, data) if piece])
            self._held = b""

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self.write(b"")


class _Parser(HttpRequestParser):
    """Java's HttpClient and `curl --http2` offer HTTP/2 with each request. That is read again, without the offer."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does: such data is ignored
        self._connection = connection

    def feed_data(self, data: Any) -> None:
        connection = self._connection
        connection.head_bytes += len(data)
        while True:
            try:
                HttpRequestParser.feed_data(connection.parser, data)
                break
            except HttpParserUpgrade as offer:
                data = connection.head_without_upgrade() + data[offer.args[0] :]
                connection.parser = _Parser(connection)
        if connection.head_bytes > MAX_HEAD_BYTES:
            raise HttpParserError("the headers are too long")
