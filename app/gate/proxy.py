"""Passes a request to the model server and its response back, unchanged, and never sends one twice."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from typing import Self

import aiohttp
from aiohttp.connector import Connection
from starlette.types import Receive, Scope, Send
from yarl import URL

from ...guards import InputError
from ..errors import UnavailableError, UpstreamError, UpstreamTimeoutError
from ..server.bodies import next_chunk
from ..server.metrics import UPSTREAM_FAILURES
from .protocol import ENCODING, JSON_LENGTH

log = logging.getLogger("shapegate.gate")

_HOP_BY_HOP = frozenset({
    b"connection", b"expect", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection", b"te",
    b"trailer", b"transfer-encoding", b"upgrade",
})  # fmt: skip
# What was checked must be what the server reads, whatever a `Connection` header asks us to drop.
_FRAMING = frozenset({JSON_LENGTH, ENCODING, b"content-length"})
# Shorter than servers keep an idle connection (5 s is common), so that none closes under a request.
_IDLE_SECONDS = 2
_CONNECT_SECONDS = 5


class _Response(aiohttp.ClientResponse):
    """Servers often drop the connection after a 5xx without saying so. The next request must not find it pooled."""

    async def start(self, connection: Connection) -> Self:
        protocol, transport = connection.protocol, connection.transport
        try:
            await super().start(connection)
        except BaseException:
            if transport is not None:
                transport.abort()  # closing it would keep the body until a stalled server has taken all of it
            raise
        if self.status >= 500 and protocol is not None:
            protocol.force_close()
            if connection.closed:  # the whole response was here already, and the pool has it back
                protocol.close()
        return self


class Proxy:
    """An ASGI application for HTTP. Enter it with `async with` before the first request."""

    _session: aiohttp.ClientSession

    def __init__(self, upstream: str, timeout: float, max_requests: int) -> None:
        self._upstream = URL(upstream)
        self._timeout = timeout
        self._room = max_requests

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(connect=min(_CONNECT_SECONDS, self._timeout), sock_read=self._timeout),
            response_class=_Response,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def upstream_is_ready(self) -> bool:
        try:
            async with self._session.get(
                self._url(b"/v2/health/ready", b""), timeout=aiohttp.ClientTimeout(total=2), allow_redirects=False
            ) as response:
                return response.status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises what keeps it from starting a response, such as an `UpstreamError`."""
        counts = scope["method"] == "POST"  # health must be told even under overload
        if counts and self._room <= 0:
            _record("full")
            raise UnavailableError("too many requests are waiting for the model server; try again shortly")
        self._room -= counts
        try:
            await self._relay(scope, receive, send)
        finally:
            self._room += counts

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._ask(scope, receive)
        except TimeoutError:
            _record("timeout")
            raise UpstreamTimeoutError("the model server did not answer in time") from None
        except aiohttp.ClientConnectorError:
            _record("unreachable")
            raise UpstreamError("the model server cannot be reached") from None
        except aiohttp.ClientError:
            _record("dropped")
            raise UpstreamError("the model server closed the connection without a valid response") from None

        async with response:
            headers = _end_to_end((name.lower(), value) for name, value in response.raw_headers)
            await send({"type": "http.response.start", "status": response.status, "headers": headers})
            try:
                more = True
                while more:
                    chunk = await response.content.readany()
                    more = not response.content.at_eof()
                    await send({"type": "http.response.body", "body": chunk, "more_body": more})
            except (aiohttp.ClientError, TimeoutError):
                # The status is out. An unfinished response makes the server close the connection, which clients see.
                _record("truncated")

    async def _ask(self, scope: Scope, receive: Receive) -> aiohttp.ClientResponse:
        try:
            headers = [(name.decode(), value.decode()) for name, value in _end_to_end(scope["headers"])]
        except UnicodeDecodeError:
            raise InputError("a header is not UTF-8") from None
        url = self._url(scope["raw_path"], scope["query_string"])
        first, more = await next_chunk(receive)
        body = _streamed(first, receive) if more else first or None
        # The read timeout starts only when the body is sent, and a stalled server may never take it.
        async with asyncio.timeout(self._timeout):
            return await self._session.request(scope["method"], url, headers=headers, data=body, allow_redirects=False)

    def _url(self, raw_path: bytes, query: bytes) -> URL:
        if not (raw_path.startswith(b"/") and (raw_path + query).isascii()):
            raise InputError("the request's target must be a path in ASCII")
        return URL.build(
            scheme=self._upstream.scheme,
            authority=self._upstream.raw_authority,
            path=self._upstream.raw_path.rstrip("/") + raw_path.decode(),
            query_string=query.decode(),
            encoded=True,
        )


def _record(failure: str) -> None:
    UPSTREAM_FAILURES.labels(failure).inc()
    log.warning("the model server gave no answer", extra={"failure": failure})


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    headers = list(headers)
    dropped = _HOP_BY_HOP
    for name, value in headers:
        if name == b"connection":
            dropped |= {word.strip() for word in value.lower().split(b",")} - _FRAMING
    return [header for header in headers if header[0] not in dropped]


async def _streamed(first: bytes, receive: Receive) -> AsyncIterator[bytes]:
    yield first
    more = True
    while more:
        chunk, more = await next_chunk(receive)
        yield chunk
