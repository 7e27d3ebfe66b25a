"""The gate's check as ASGI middleware."""

from collections.abc import Collection, Mapping
from functools import partial

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...guards import InputError
from ...guards.contracts import Contract
from ..errors import MEGABYTE
from ..server.bodies import BodyBudget, declared_length, next_chunk, too_large
from ..server.responses import error_response
from .admission import Admission
from .directory import Directory
from .protocol import framing_headers, is_quick_to_read, read_inputs
from .routes import Route, route_of


class AdmissionMiddleware:
    """Lets an Open Inference Protocol request reach `app` only if its model's contract admits it.

    `contracts` maps model names to contracts, and may change while it runs. The options are those of `shapegate gate`.
    """

    def __init__(
        self,
        app: ASGIApp,
        contracts: Mapping[str, Contract] | Directory,
        *,
        shadow: bool = False,
        allow_unknown: bool = False,
        allow_shared_memory: bool = False,
        pass_paths: Collection[str] = (),
        max_body_mb: float = 64,
        buffer_mb: float = 256,
        body_seconds: float = 60,
    ) -> None:
        self._app = app
        self._shadow = shadow
        self._limit = int(max_body_mb * MEGABYTE)
        self.admission = Admission(contracts, shadow, allow_unknown, allow_shared_memory)
        self._pass_paths = {path.encode() for path in pass_paths}
        self._budgeted = BodyBudget(self._admit, int(buffer_mb * MEGABYTE), body_seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and not self._shadow:
            return await send({"type": "websocket.close"})
        return await (self._budgeted if scope["type"] == "http" else self._app)(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        admission, body, route = self.admission, _Body(receive), self._route(scope)
        try:
            guard = admission.guard_for(route)
            if route.kind == "metadata" and any(map(_announces_body, scope["headers"])):
                # A server that leaves it unread could take it for the next request.
                raise InputError("a request for health or metadata cannot have a body")
            content = await body.read(declared_length(scope), self._limit)
            if guard is not None:
                framing = framing_headers(scope["headers"])
                read = partial(read_inputs, framing, content, self._limit, guard.raw_inputs, guard.config is not None)
                await admission.check(route.model, guard, read, len(content), is_quick_to_read(framing, content))
        except ClientDisconnect:
            return None
        except Exception as error:
            if admission.refuses(route, error):
                return await error_response(error)(scope, receive, send)
        return await self._app(scope, body.replay, send)

    def _route(self, scope: Scope) -> Route:
        path = scope.get("raw_path") or scope["path"].encode()
        if root := scope.get("root_path"):
            path = path.removeprefix(root.encode())
        route = route_of(scope["method"], path)
        return Route("passed") if route.kind in ("unknown", "shared memory") and path in self._pass_paths else route


def _announces_body(header: tuple[bytes, bytes]) -> bool:
    name, value = header
    return name == b"transfer-encoding" or (name == b"content-length" and int(value) > 0)


class _Body:
    """Reads a request's body, and can then give the application what was read, followed by the rest."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._chunks: list[bytes] = []
        self._more = True

    async def read(self, declared: int, limit: int) -> bytes:
        size = 0
        while self._more and max(size, declared) <= limit:
            chunk, self._more = await next_chunk(self._receive)
            self._chunks.append(chunk)
            size += len(chunk)
        if max(size, declared) > limit:
            raise too_large(limit)
        self._chunks = [b"".join(self._chunks)]
        return self._chunks[0]

    async def replay(self) -> Message:
        if not self._chunks:
            return await self._receive()
        chunks, self._chunks = self._chunks, []
        return {"type": "http.request", "body": b"".join(chunks), "more_body": self._more}
