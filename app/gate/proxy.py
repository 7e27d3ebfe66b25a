"""Passes a request to the model server and its response back, unchanged, and never sends one twice."""

import asyncio
from time import monotonic

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ...guards import InputError
from ..errors import UpstreamError, UpstreamTimeoutError
from ..server.bodies import declared_length, next_chunk
from ..server.hangups import hang_up
from .protocol import ENCODING, JSON_LENGTH
from .slots import Slots, record_failure
from .upstream import Headers, Link, Links

_HOP_BY_HOP = frozenset({
    b"connection", b"expect", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection", b"te",
    b"trailer", b"transfer-encoding", b"upgrade",
})  # fmt: skip
# What was checked must be what the server reads, whatever a `Connection` header asks us to drop.
_FRAMING = frozenset({JSON_LENGTH, ENCODING, b"content-length"})
_CONNECT_SECONDS = 5
_READY_SECONDS = 2
_UNWATCHED_SECONDS = 0.05  # watching for a hang-up takes a task, which a quick request is spared


class Proxy:
    """An ASGI application for HTTP."""

    def __init__(self, upstream: str, timeout: float, slots: Slots) -> None:
        self._links, self._timeout, self._slots = Links(upstream), timeout, slots

    def close(self) -> None:
        self._links.close()

    async def upstream_is_ready(self) -> bool:
        links, link = self._links, None
        try:
            async with asyncio.timeout(_READY_SECONDS):
                link = links.idle() or await links.new()
                link.begin(is_head=False)
                link.transport.write(
                    b"GET %s/v2/health/ready HTTP/1.1\r\nhost: %s\r\n\r\n" % (links.prefix, links.host)
                )
                while not (link.is_complete or link.is_lost):
                    await link.news(monotonic() + _READY_SECONDS)
                    link.take()
                return link.status == 200
        except OSError:
            return False
        finally:
            if link is not None:
                links.give_back(link)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises what keeps it from starting a response, such as an `UpstreamError`."""
        counts = scope["method"] == "POST"  # health must be told even under overload
        if counts:
            self._slots.take()
        exchange = None
        try:
            body, more = await next_chunk(receive)
            head = self._head(scope, len(body), more)
            exchange = _Exchange(self._links.idle() or await self._connect(), receive, self._timeout)
            exchange.link.begin(scope["method"] == "HEAD")
            if more:
                await exchange.stream(head, body, is_chunked=not declared_length(scope))
            else:
                exchange.link.transport.writelines((head, body))
            del body
            await exchange.relay(send)
        finally:
            if counts:
                self._slots.release()
            if exchange is not None:
                exchange.end()
                self._links.give_back(exchange.link)

    async def _connect(self) -> Link:
        try:
            async with asyncio.timeout(min(_CONNECT_SECONDS, self._timeout)):
                return await self._links.new()
        except TimeoutError:
            raise _timed_out() from None
        except OSError:
            record_failure("unreachable")
            raise UpstreamError("the model server cannot be reached") from None

    def _head(self, scope: Scope, length: int, more: bool) -> bytes:
        method, path, query = scope["method"], scope["raw_path"], scope["query_string"]
        if not (path.startswith(b"/") and path.isascii() and query.isascii()):
            raise InputError("the request's target must be a path in ASCII")
        lines = [b"%s %s%s%s HTTP/1.1" % (method.encode(), self._links.prefix, path, query and b"?" + query)]
        has_host = False
        for header in _end_to_end(scope["headers"]):
            if header[0] != b"content-length":
                lines.append(b": ".join(header))
                has_host = has_host or header[0] == b"host"
        if not has_host:
            lines.append(b"host: " + self._links.host)
        if more and not (length := declared_length(scope)):
            lines.append(b"transfer-encoding: chunked")
        elif length or method not in ("GET", "HEAD"):
            lines.append(b"content-length: %d" % length)
        lines.append(b"\r\n")
        return b"\r\n".join(lines)


class _Exchange:
    """A request on its link. A client's hang-up closes the link, which is how Triton learns to cancel."""

    def __init__(self, link: Link, receive: Receive, timeout: float) -> None:
        self.link, self._receive, self._timeout = link, receive, timeout
        self._watching: asyncio.Task[None] | None = None
        self._is_half_sent = False

    async def stream(self, head: bytes, chunk: bytes, is_chunked: bool) -> None:
        """For a body that is too large to hold, which only shadow mode passes."""
        link, more, self._is_half_sent = self.link, True, True
        link.transport.write(head)
        while not (link.is_lost or link.status):
            link.transport.writelines((b"%x\r\n" % len(chunk), chunk, b"\r\n") if is_chunked and chunk else (chunk,))
            if not more:
                link.transport.write(b"0\r\n\r\n" * is_chunked)
                self._is_half_sent = False
                return
            while link.is_full and not (link.is_lost or link.status):
                if not await link.news(monotonic() + self._timeout):
                    raise _timed_out()
            chunk, more = await next_chunk(self._receive)

    async def relay(self, send: Send) -> None:
        link, started = self.link, monotonic()
        watch_from = started + _UNWATCHED_SECONDS
        while not link.status:
            if link.is_lost:
                record_failure("dropped")
                raise UpstreamError("the model server closed the connection without a valid response")
            if not await self._news(watch_from, started + self._timeout):
                raise _timed_out()
        await send({"type": "http.response.start", "status": link.status, "headers": _end_to_end(link.headers)})
        while True:
            chunk, is_complete = link.take(), link.is_complete
            if chunk or is_complete:
                await send({"type": "http.response.body", "body": chunk, "more_body": not is_complete})
                if is_complete:
                    return None
            elif link.is_lost or not await self._news(watch_from, monotonic() + self._timeout):
                # The status is out. An unfinished response makes the server close the connection, which clients see.
                return None if self._has_hung_up else record_failure("truncated")

    def end(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
        if self._is_half_sent:
            self.link.abort()

    @property
    def _has_hung_up(self) -> bool:
        return self._watching is not None and self._watching.done()

    async def _news(self, watch_from: float, deadline: float) -> bool:
        if self._watching is None:
            if monotonic() < watch_from and await self.link.news(min(watch_from, deadline)):
                return True
            self._watching = asyncio.create_task(self._watch())
            return True  # the link may have changed since its time ran out
        has_news = await self.link.news(deadline)
        if self._has_hung_up:
            raise ClientDisconnect
        return has_news

    async def _watch(self) -> None:
        await hang_up(self._receive)
        self.link.abort()


def _timed_out() -> UpstreamTimeoutError:
    record_failure("timeout")
    return UpstreamTimeoutError("the model server did not answer in time")


def _end_to_end(headers: Headers) -> Headers:
    kept = [header for header in headers if header[0] not in _HOP_BY_HOP]
    if len(kept) == len(headers):
        return kept
    named = {word.strip() for name, value in headers if name == b"connection" for word in value.lower().split(b",")}
    return [header for header in kept if header[0] not in named or header[0] in _FRAMING]
