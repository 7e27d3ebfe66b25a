"""Every failure is answered as `{"error": "..."}`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ...guards import InputError
from ..errors import EXPECTED
from ..server.responses import error_response, json_response


def handle_failures(app: FastAPI) -> None:
    for kind in EXPECTED:
        app.add_exception_handler(kind, _expected)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_http)
    app.exception_handler(ClientDisconnect)(_disconnected)
    app.exception_handler(Exception)(_bug)


async def _expected(request: Request, error: Exception) -> Response:
    return error_response(error)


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


async def _bug(request: Request, error: Exception) -> Response:
    """The server then logs the exception, and closes the connection."""
    return json_response({"error": "this is a bug in shapegate; the log has the cause"}, 500, {"connection": "close"})
