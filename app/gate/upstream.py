"""HTTP/1.1 connections to the model server, parsed by httptools.

A general client, such as aiohttp, costs more for each request than all the rest of the gate.
"""

import asyncio
import ssl
from collections import deque
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from ..server.connections import MAX_HEAD_BYTES

Headers = list[tuple[bytes, bytes]]

# Shorter than servers keep an idle connection (5 s is common), so that none closes under a request.
_IDLE_SECONDS = 2
_UNREAD_BYTES = 1 << 18


class Link(asyncio.Protocol):
    """One connection, and as much as has come of the response to its present request."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._parser = HttpResponseParser(self)
        self._waiter: asyncio.Future[bool] | None = None
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._timer_at = 0.0
        self.is_lost = self.is_full = self._is_paused = False
        self.idle_since = 0.0
        self.begin(is_head=False)
        self.is_complete = True

    def begin(self, is_head: bool) -> None:
        self.status = 0
        self.headers: Headers = []
        self.is_complete = self._can_go_on = False
        self._is_head = is_head
        self._chunks: list[bytes] = []
        self._unread = 0

    @property
    def is_reusable(self) -> bool:
        """Servers often drop the connection after a 5xx without saying so."""
        is_clean = self._can_go_on and not (self.is_lost or self.transport.get_write_buffer_size())
        return is_clean and self.status < 500

    def take(self) -> bytes:
        """The body since the last call."""
        chunks, self._chunks, self._unread = self._chunks, [], 0
        if self._is_paused and not self.is_lost:
            self._is_paused = False
            self.transport.resume_reading()
        return b"".join(chunks)

    def news(self, deadline: float) -> asyncio.Future[bool]:
        """Waits until anything happens. False if nothing has by that `monotonic` time.

        The timer of an earlier wait is left running, since most requests are done before it ends.
        """
        self._waiter, self._deadline = self._loop.create_future(), deadline
        if self._timer is None or deadline < self._timer_at:
            self._set_timer()
        return self._waiter

    def _set_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._timer_at = self._loop.call_later(self._deadline - monotonic(), self._ring), self._deadline

    def _ring(self) -> None:
        self._timer = None
        if self._deadline > self._timer_at:
            self._set_timer()
        else:
            self._wake(has_news=False)

    def abort(self) -> None:
        """Closing would keep a body until a stalled server has taken all of it."""
        self.is_lost = True
        self.transport.abort()
        self._wake()

    def _wake(self, has_news: bool = True) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(has_news)

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        if self.status and exc is None and not self.is_lost:  # a body without a length ends with the connection
            self.is_complete |= all(name not in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        self.is_lost = True
        del self._parser  # it refers to us
        if self._timer is not None:
            self._timer.cancel()
        self._wake()

    def pause_writing(self) -> None:
        self.is_full = True

    def resume_writing(self) -> None:
        self.is_full = False
        self._wake()

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.abort()
        self._unread += len(data)
        if not self.status:
            return self.abort() if self._unread > MAX_HEAD_BYTES else None
        if self._unread > _UNREAD_BYTES and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        return self._wake()

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise HttpParserError("nobody asked for this response")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status > 599:
            raise HttpParserError("there is no such status")
        if status < 200:
            self.headers = []
        else:
            self.status, self.is_complete = status, self._is_head  # the parser would wait for the body of a HEAD

    def on_body(self, body: bytes) -> None:
        self._chunks.append(body)

    def on_message_complete(self) -> None:
        if self.status:
            self.is_complete, self._can_go_on = True, self._parser.should_keep_alive()


class Links:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._address = parts.hostname or "", parts.port or (443 if self._tls else 80)
        self.host, self.prefix = parts.netloc.encode(), parts.path.rstrip("/").encode()
        self._idle: deque[Link] = deque()  # the oldest first
        self._sweep: asyncio.TimerHandle | None = None

    def idle(self) -> Link | None:
        while self._idle:
            link = self._idle.pop()
            if not link.is_lost:
                return link
        return None

    async def new(self) -> Link:
        return (await asyncio.get_running_loop().create_connection(Link, *self._address, ssl=self._tls))[1]

    def give_back(self, link: Link) -> None:
        if not link.is_reusable:
            return link.abort()
        link.idle_since = monotonic()
        self._idle.append(link)
        if self._sweep is None:
            self._close_stale(asyncio.get_running_loop())
        return None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().abort()

    def _close_stale(self, loop: asyncio.AbstractEventLoop) -> None:
        stale = monotonic() - _IDLE_SECONDS / 2
        while self._idle and self._idle[0].idle_since < stale:
            self._idle.popleft().abort()
        self._sweep = loop.call_later(_IDLE_SECONDS / 2, self._close_stale, loop) if self._idle else None
