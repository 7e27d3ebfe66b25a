"""Bearer tokens. The write token may do everything; the read token, all but change the registry."""

import hmac
from typing import Any

from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import ForbiddenError, UnauthorizedError
from ..server.responses import error_response
from .docs import DOCS_FILES
from .page import PAGE_FILES

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/openapi.json", *DOCS_FILES, *PAGE_FILES})
_READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "POST"})  # a POST asks a question, and stores nothing


class RequireToken:
    """Refuses before the body is read. A route that is not in `OPEN_PATHS` is protected without saying so."""

    def __init__(self, app: ASGIApp, write: SecretStr | None, read: SecretStr | None) -> None:
        self._app = app
        self._write, self._read = (None if t is None else t.get_secret_value().encode() for t in (write, read))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = None if scope["type"] != "http" or scope["path"] in OPEN_PATHS else self._objection(scope)
        await (self._app if error is None else error_response(error))(scope, receive, send)

    def _objection(self, scope: Scope) -> Exception | None:
        header = next((value for name, value in scope["headers"] if name == b"authorization"), b"")
        scheme, _, token = header.partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        if self._write is not None and hmac.compare_digest(token, self._write):
            return None
        if self._read is not None and hmac.compare_digest(token, self._read):
            return None if scope["method"] in _READING_METHODS else ForbiddenError("this needs the write token")
        return UnauthorizedError("this needs a valid token, as in `Authorization: Bearer TOKEN`")


def describe_tokens(description: dict[str, Any]) -> None:
    """Adds the scheme to an OpenAPI description, which gives /docs its Authorize button."""
    description.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in description["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
