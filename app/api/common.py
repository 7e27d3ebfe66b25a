"""What routes share: the raw body, the workers, and pieces of the OpenAPI description."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel

from ...frontends import ModelOptions
from ...frontends.formats import Format
from ...guards import InputError
from ..errors import UnsupportedEncodingError
from ..server.responses import json_response as json_response
from ..sources import SourceOptions
from ..store.catalog import Catalog
from .source_bodies import read_source_body
from .workers import ClientJobs


def require_plain_body(request: Request) -> None:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("send the file's bytes as the body, not in a form, as `curl --data-binary @FILE` does")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise UnsupportedEncodingError("send the body uncompressed")


def _require_readable(request: Request) -> None:
    require_plain_body(request)
    request.app.state.workers.require_room()  # it is a job's input, and an upload should not wait to be refused


async def _body(request: Request) -> bytes:
    _require_readable(request)
    return await request.body()


async def _source_body(request: Request) -> bytes:
    _require_readable(request)
    return await read_source_body(request)


async def _workers(request: Request) -> ClientJobs:
    return ClientJobs(request.app.state.workers, request.receive)


async def _catalog(request: Request) -> Catalog:
    return request.app.state.catalog


StoredContracts = Annotated[Catalog, Depends(_catalog)]
RawBody = Annotated[bytes, Depends(_body)]
SourceBody = Annotated[bytes, Depends(_source_body)]
WorkerPool = Annotated[ClientJobs, Depends(_workers)]
FormatQuery = Annotated[Format | None, Query(description="The source's format. By default its content decides.")]
Z3Query = Annotated[bool, Query(description="Ask z3 what our own solver leaves undecided.")]
AssumeQuery = Annotated[
    list[str] | None, Query(description="An assumption, such as positive or x.shape[0] <= 32. Repeatable.")
]


async def _trace_options(
    format: FormatQuery = None,
    assume: AssumeQuery = None,
    z3: Z3Query = True,
    as_written: Annotated[
        bool, Query(description="ONNX: admit all that the graph runs on, though a default session may fail.")
    ] = False,
    allow_empty: Annotated[bool, Query(description="ONNX: let dynamic axes be 0.")] = False,
    rank: Annotated[list[str] | None, Query(description="A rank that the source omits, as x=4.")] = None,
    dtype: Annotated[list[str] | None, Query(description="A dtype that the source omits, as x=int64.")] = None,
    compilation: Annotated[str | None, Query(description="PyTorch: one such as 0/1, several to unite, or all.")] = None,
) -> SourceOptions:
    model = ModelOptions.parse(allow_empty, rank, dtype, compilation, as_written)
    return SourceOptions(format=format, assume=tuple(assume or ()), z3=z3, model=model)


TraceQuery = Annotated[SourceOptions, Depends(_trace_options)]


async def _source_options(
    options: TraceQuery,
    strided: Annotated[bool, Query(description="Do not assume contiguous: requests carry strides.")] = False,
) -> SourceOptions:
    return replace(options, strided=strided)


SourceQuery = Annotated[SourceOptions, Depends(_source_options)]


class ErrorBody(BaseModel):
    error: str
    line: int | None = None
    column: int | None = None
    path: str | None = None


# For `APIRouter(responses=...)`.
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "Input that cannot be read (400), or is past a limit (413, 422)"},
    503: {"model": ErrorBody, "description": "The work queue is full, a worker died, or the database is down"},
}


def file_body(description: str, examples: dict[str, str]) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes a file's bytes as its `SourceBody`."""
    content = {
        "text/plain": {"schema": {"type": "string"}, "examples": {k: {"value": v} for k, v in examples.items()}},
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
    }
    return {"requestBody": {"description": description, "required": True, "content": content}}


def json_body(schema: dict[str, Any], examples: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that parses its `RawBody` as JSON itself, whatever its Content-Type."""
    content = {"schema": schema, "examples": {name: {"value": value} for name, value in examples.items()}}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}
