"""The gate's check as ASGI middleware."""

import logging
from collections.abc import Collection, Mapping

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...guards.contracts import Contract
from ..errors import EXPECTED, MEGABYTE
from ..server.bodies import BodyBudget, declared_length, next_chunk, too_large
from ..server.responses import error_response
from .admission import Admission, warn_of_doubts

log = logging.getLogger("shapegate.gate")


class AdmissionMiddleware:
    """Lets an Open Inference Protocol request reach `app` only if its model's contract admits it.

    `contracts` maps model names to contracts, and may change while it runs. The options are those of `shapegate gate`.
    """

    def __init__(
        self,
        app: ASGIApp,
        contracts: Mapping[str, Contract],
        *,
        shadow: bool = False,
        allow_unknown: bool = False,
        pass_paths: Collection[str] = (),
        max_body_mb: float = 64,
        buffer_mb: float = 256,
        body_seconds: float = 60,
    ) -> None:
        self._app = app
        self._shadow = shadow
        self._limit = int(max_body_mb * MEGABYTE)
        self._admission = Admission(contracts, allow_unknown, pass_paths, self._limit)
        self._budgeted = BodyBudget(self._admit, int(buffer_mb * MEGABYTE), body_seconds)
        for model, contract in contracts.items():
            warn_of_doubts(model, contract)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and not self._shadow:
            return await send({"type": "websocket.close"})
        return await (self._budgeted if scope["type"] == "http" else self._app)(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        admission, body = self._admission, _Body(receive)
        route = admission.route(scope)
        try:
            contract = admission.contract_for(route, scope)
            content = await body.read(declared_length(scope), self._limit)
            if contract is not None:
                admission.check(route.model, contract, scope, content)
        except ClientDisconnect:
            return None
        except EXPECTED as error:
            admission.record(route, error, "would_refuse" if self._shadow else "refused")
            if not self._shadow:
                return await error_response(error)(scope, receive, send)
        except Exception:
            if not self._shadow:
                raise
            log.exception("the check failed, which is a bug; the request passes, since this is shadow mode")
        return await self._app(scope, body.replay, send)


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
