"""The route that asks whether a trace implies a claim."""

from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Response
from pydantic import BaseModel

from ...frontends import parse
from ...frontends.formats import Format
from ...guards import InputError, entails
from ..sources import parse_claim
from .common import ERROR_RESPONSES, FormatQuery, RawBody, WorkerPool, Z3Query, json_body, json_response

router = APIRouter(prefix="/v1", tags=["traces"], responses=ERROR_RESPONSES)


class EntailmentBody(BaseModel):
    verdict: Literal["implied", "not-implied", "unknown"]
    counterexample: dict[str, int] | None
    z3_calls: int


class _Question(msgspec.Struct, forbid_unknown_fields=True):
    trace: msgspec.Raw  # its own reader must see it as it was written
    claim: str


_QUESTION_SCHEMA = {
    "type": "object",
    "required": ["trace", "claim"],
    "additionalProperties": False,
    "properties": {
        "trace": {"type": ["string", "object"], "description": "A trace file's text in any format, or a JSON trace"},
        "claim": {"type": "string", "description": "A condition in Python's syntax over the trace's symbols"},
    },
}
_QUESTION_EXAMPLES = {
    "Implied": {"trace": {"symbols": {"n": {"min": 1}}, "asserts": ["n % 8 == 0"]}, "claim": "n >= 8"},
    "Not implied": {"trace": "h % 4 == 0\nh >= 4\n", "claim": "h % 8 == 0"},
}


@router.post("/entails", response_model=EntailmentBody, openapi_extra=json_body(_QUESTION_SCHEMA, _QUESTION_EXAMPLES))
async def entails_claim(body: RawBody, workers: WorkerPool, format: FormatQuery = None, z3: Z3Query = True) -> Response:
    """Whether a claim holds wherever the trace does."""
    return json_response(await workers.run(_entails, body, format, z3))


def _entails(body: bytes, format: Format | None, z3: bool) -> dict[str, Any]:
    try:
        question = msgspec.json.decode(body.decode("utf-8-sig"), type=_Question)
        written = bytes(question.trace)
        text = msgspec.json.decode(written, type=str) if written.startswith(b'"') else None
    except (ValueError, RecursionError) as error:
        raise InputError(f'the body must be JSON with "trace" and "claim": {error}') from None
    if text is None and not written.startswith(b"{"):
        raise InputError("expected a string or an object", path="trace")
    try:
        trace = parse(written, "json") if text is None else parse(text, format)
    except InputError as error:
        path = f"trace.{error.path}" if error.path else "trace"
        raise type(error)(error.message, error.line, error.column, path) from None
    return entails(trace, parse_claim(question.claim, trace), z3=z3).to_json()
