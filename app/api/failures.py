"""Every failure is answered as `{"error": "..."}`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...guards import InputError
from ..errors import EXPECTED, BodyTooLargeError, error_json, failure_of
from ..settings import MEGABYTE
from .common import json_response


def handle_failures(app: FastAPI) -> None:
    for kind in EXPECTED:
        app.add_exception_handler(kind, _expected)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_http)
    app.exception_handler(ClientDisconnect)(_disconnected)


async def _expected(request: Request, error: Exception) -> Response:
    status = failure_of(error).http_status
    return json_response(error_json(error), status, {"Retry-After": "1"} if status == 503 else None)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    where, *steps = first["loc"]
    if first["type"] == "json_invalid":
        return await _expected(request, InputError(f"the body is not JSON at character {steps[0]}"))
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return await _expected(request, InputError(first["msg"], path=("$" if where == "body" else where) + path))


async def _http(request: Request, error: HTTPException) -> Response:
    if isinstance(error.__cause__, EXPECTED):  # FastAPI wraps what is raised while it reads a body
        return await _expected(request, error.__cause__)
    return json_response({"error": error.detail}, error.status_code, error.headers)


async def _disconnected(request: Request, error: ClientDisconnect) -> Response:
    return json_response({"error": "the client left before its request was complete"}, 400)


class BodyLimit:
    """Stops reading a body that is, or says that it is, too large. Starlette's own limit does not answer in JSON."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app = app
        self._limit = limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= self._limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= self._limit:
                    return message
            raise BodyTooLargeError(f"the body is larger than the limit of {self._limit / MEGABYTE:g} MB")

        return await self._app(scope, receive_within_limit, send)
