"""The page's files, and the bundled examples. Routes under /page serve the page alone, and may change with it."""

import json
from pathlib import Path as FilePath
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from ...datasets import example_names, example_path
from ...guards import InputError
from ...guards.contracts import Contract
from ...guards.contracts.questions.examples import witness
from ...guards.digests import Abridged, digest_of
from ...guards.json_places import located
from ..errors import NotFoundError
from ..sources import SourceOptions, is_contract
from .common import ERROR_RESPONSES, RawBody, SourceBody, TraceQuery, WorkerPool, json_response
from .contracts import answer_in_body
from .overviews import contract_overview, source_overview
from .trials import FormQuestion, assumption_effects

router = APIRouter(responses=ERROR_RESPONSES)

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
PAGE_FILES = {
    "/" if file.name == "index.html" else f"/page/{file.name}": file
    for file in (FilePath(__file__).parents[1] / "web").iterdir()
    if file.suffix in _MEDIA_TYPES
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def _serve(path: str, file: FilePath) -> None:
    @router.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)
    def page_file() -> Response:
        return Response(file.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[file.suffix])


for _path, _file in PAGE_FILES.items():
    _serve(_path, _file)


@router.get("/v1/examples", tags=["traces"])
def list_examples() -> dict[str, list[str]]:
    """The names of the bundled traces and models."""
    return {"examples": example_names()}


@router.get("/v1/examples/{name}", tags=["traces"], response_class=Response)
def get_example(name: Annotated[str, Path(examples=["unet.smt2"])]) -> Response:
    """A bundled file's bytes."""
    try:
        return Response(example_path(name).read_bytes(), media_type="application/octet-stream")
    except InputError as error:
        raise NotFoundError(error.message) from None


@router.post("/page/graph", include_in_schema=False)
async def graph(body: SourceBody) -> Response:
    """A model without its weights, which the page sends from then on, with the digest of the whole."""
    return Response(body, media_type="application/octet-stream", headers={"Shapegate-Digest": digest_of(body)})


@router.post("/page/overview", include_in_schema=False)
async def overview(
    body: SourceBody,
    workers: WorkerPool,
    options: TraceQuery,
    digest: Annotated[str | None, Query(pattern="^sha256:[0-9a-f]{64}$")] = None,
) -> Response:
    return json_response(await workers.run(_overview, Abridged.of(body, digest) if digest else body, options))


def _overview(body: bytes, options: SourceOptions) -> dict[str, Any]:
    try:
        if is_contract(body):
            return contract_overview(Contract.parse(body), options.z3)
        return source_overview(body, options)
    except InputError as error:
        raise (_with_line(error, body) if error.path and not error.line else error) from None


def _with_line(error: InputError, body: bytes) -> InputError:
    """The page marks a mistake in a contract too, and in JSON of one line."""
    try:
        json.loads(text := body.decode("utf-8-sig"), parse_int=str)
    except (ValueError, RecursionError):
        return error
    return located(error, text)


@router.post("/page/check", include_in_schema=False)
async def check_form(body: RawBody, workers: WorkerPool) -> Response:
    return json_response(await workers.run(answer_in_body, FormQuestion, body, True))


@router.post("/page/assumptions", include_in_schema=False)
async def assumptions(
    body: SourceBody, workers: WorkerPool, options: TraceQuery, weigh: Annotated[list[str], Query()]
) -> Response:
    return json_response(await workers.run(assumption_effects, body, options, weigh))


@router.post("/page/witness", include_in_schema=False)
async def guard_witness(body: RawBody, workers: WorkerPool, guard: Annotated[int, Query(ge=0)]) -> Response:
    return json_response(await workers.run(_witness, body, guard))


def _witness(body: bytes, guard: int) -> dict[str, Any]:
    contract = Contract.parse(body)
    if guard >= len(contract.guards):
        raise InputError(f"there are only {len(contract.guards)} guards")
    status, request = witness(contract, guard)
    return {"status": status, "inputs": request}
