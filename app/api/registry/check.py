"""Checks against stored contracts, answered from memory in the server's own process.

Admitting is quick, and happens in the event loop. Explaining a refusal, or computing indices, happens in a thread.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ....guards import InputError, LimitError
from ....guards.contracts import Contract
from ....guards.json_input import parse_json
from ...errors import EXPECTED, MEGABYTE
from ...server.bodies import declared_length, too_large
from ...server.hangups import unless_hung_up
from ...server.metrics import VERDICTS, count_violations
from ...server.responses import error_response, json_response
from ...store.catalog import Catalog
from ..common import ERROR_RESPONSES, json_body, require_plain_body
from .versions import MAX_VERSION, NAME, NAME_PATTERN

router = APIRouter(prefix="/v1/contracts", tags=["registry"], responses=ERROR_RESPONSES)

MAX_BATCH = 1000
MAX_CHECK_BYTES = MEGABYTE
_QUICK_BYTES = 1 << 15  # a body that is parsed within a millisecond or so
_MANY_SIZES = 100

# More threads would only take turns from the event loop. Large contracts have their own, since their searches are long.
_THREAD, _THREAD_FOR_LARGE = (ThreadPoolExecutor(1, "shapegate-refusals") for _ in range(2))

_CHECK_PATH = re.compile(f"{router.prefix}/(?P<name>{NAME})/check")
_REQUEST_SCHEMA = {
    "type": "object",
    "required": ["inputs"],
    "properties": {"inputs": {"type": "object", "description": 'Each input\'s shape, or {"shape": ..., "dtype": ...}'}},
}
_BATCH_SCHEMA = {"type": "array", "items": _REQUEST_SCHEMA, "maxItems": MAX_BATCH}
_EXAMPLES = {
    "One request": {"inputs": {"x": {"shape": [1, 3, 250, 256], "dtype": "float32"}}},
    "A batch": [{"inputs": {"x": [1, 3, 224, 224]}}, {"inputs": {"x": [1, 3, 250, 256]}}],
}
_PARAMETERS = [
    {
        "name": "name",
        "in": "path",
        "required": True,
        "schema": {"type": "string", "pattern": NAME_PATTERN, "examples": ["example"]},
    },
    {"name": "version", "in": "query", "schema": {"type": "integer", "minimum": 1, "maximum": MAX_VERSION}},
]


class CheckShortcut:
    """ASGI middleware that takes a check straight to its route. FastAPI's way there costs more than the check does."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _CHECK_PATH.fullmatch(scope["path"]) if scope.get("method") == "POST" else None
        if match is None:
            return await self._app(scope, receive, send)
        scope["path_params"] = match.groupdict()
        try:
            response = await check_stored(Request(scope, receive))
        except EXPECTED as error:
            response = error_response(error)
        except ClientDisconnect:
            return None
        return await response(scope, receive, send)


async def stored_contract(catalog: Catalog, name: str, version: int | None) -> tuple[int, Contract]:
    return catalog.find(name, version) or await run_in_threadpool(catalog.fetch, name, version or 0)


# It reads its own parameters, since `CheckShortcut` calls it too.
@router.post(
    "/{name}/check",
    openapi_extra=json_body({"oneOf": [_REQUEST_SCHEMA, _BATCH_SCHEMA]}, _EXAMPLES) | {"parameters": _PARAMETERS},
)
async def check_stored(request: Request) -> Response:
    """The verdict on a request, or a list of verdicts on a list of requests. A refusal is a 200 too."""
    name = request.path_params["name"]
    require_plain_body(request)
    number, contract = await stored_contract(request.app.state.catalog, name, _version(request))
    if declared_length(request.scope) > MAX_CHECK_BYTES or len(body := await request.body()) > MAX_CHECK_BYTES:
        raise too_large(MAX_CHECK_BYTES)
    document = parse_json(body) if len(body) <= _QUICK_BYTES else await run_in_threadpool(parse_json, body)
    if not isinstance(document, list):
        verdict = _verdict(name, number, contract, _inputs(document, "inputs"))
        return json_response(await (unless_hung_up(request.receive, verdict) if _is_large(contract) else verdict))

    if len(document) > MAX_BATCH:
        raise LimitError(f"a batch is past the limit of {MAX_BATCH:,} requests")
    batch = [_inputs(entry, f"[{position}].inputs") for position, entry in enumerate(document)]

    async def verdicts() -> list[dict[str, Any]]:
        return [await _verdict(name, number, contract, inputs) for inputs in batch]

    return json_response(await unless_hung_up(request.receive, verdicts()))


def _version(request: Request) -> int | None:
    text = request.query_params.get("version") if request.scope["query_string"] else None
    if text is not None and not (
        text.isascii() and text.isdigit() and len(text) <= 10 and 0 < int(text) <= MAX_VERSION
    ):
        raise InputError("expected a version number", path="query.version")
    return None if text is None else int(text)


def _inputs(request: Any, path: str) -> dict[str, Any]:
    inputs = request.get("inputs") if isinstance(request, dict) else None
    if not isinstance(inputs, dict):
        raise InputError('expected an object that maps names to shapes, as in {"inputs": {"x": [1, 3]}}', path=path)
    return inputs


def _is_large(contract: Contract) -> bool:
    return len(contract.space.slots) > _MANY_SIZES or contract.computes_indices


async def _verdict(name: str, number: int, contract: Contract, inputs: dict[str, Any]) -> dict[str, Any]:
    if not contract.computes_indices and contract.admits(inputs):
        verdict = contract.check(inputs)
    else:
        thread = _THREAD_FOR_LARGE if _is_large(contract) else _THREAD
        verdict = await asyncio.get_running_loop().run_in_executor(thread, contract.check, inputs)
    VERDICTS.count(name, "admitted" if verdict.admitted else "refused")
    if not verdict.admitted:
        count_violations(name, verdict)
    return verdict.to_json() | {"version": number}
