"""JSON responses, the same from the service, the gate and the middleware."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from ..errors import error_json, failure_of
from ..json_text import json_text
from ..memory import drop_tracebacks


def json_response(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_text(document), status, headers, "application/json")


def error_response(error: Exception) -> Response:
    drop_tracebacks(error)
    failure = failure_of(error)
    return json_response(error_json(error), failure.http_status, failure.http_headers)
