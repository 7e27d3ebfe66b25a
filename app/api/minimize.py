"""The route that minimizes a trace."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from ...guards.trace import Basis
from ..sources import SourceOptions, results_json
from .common import ERROR_RESPONSES, SourceBody, TraceQuery, WorkerPool, file_body, json_response

router = APIRouter(prefix="/v1", tags=["traces"], responses=ERROR_RESPONSES)

TRACE_EXAMPLES = {
    "Python expressions": "h % 4 == 0\n(h // 4) % 4 == 0\nh >= 1\nh // 16 >= 2\n",
    "JSON": '{"symbols": {"n": {"min": 1, "max": 4096, "example": 64}}, "asserts": ["n % 8 == 0", "n % 4 == 0"], '
    '"outputs": {"y": ["n // 8"]}}',
    "SMT-LIB": "(declare-const x_size0 Int)\n(assert (> x_size0 1))\n(assert (distinct x_size0 0))\n",
}


class OriginBody(BaseModel):
    name: str
    line: int | None


class GuardBody(BaseModel):
    expr: str = Field(description="A Python expression over the trace's symbols")
    origins: list[OriginBody] = Field(alias="from", description="The assertions that it came from")
    witness: dict[str, int] | None = Field(
        description="An input that fails this guard alone, as changes to the example"
    )


class StatsBody(BaseModel):
    asserts: int
    z3_calls: int
    seconds: float


class TraceResultBody(BaseModel):
    guards: list[GuardBody]
    outputs: dict[str, Any] = Field(description="Each output's dimensions, as Python expressions")
    minimal: bool = Field(description="Whether every guard has a witness")
    basis: Basis
    stats: StatsBody
    example: dict[str, int] | None = Field(default=None, description="Ours, if whole witnesses would be huge")
    conflict: list[OriginBody] | None = Field(default=None, description="Assertions that contradict each other")
    assumptions: list[str] | None = None
    not_understood: list[OriginBody] | None = Field(default=None, description="What the trace lacks")
    warnings: list[str] | None = None
    compilation: str | None = Field(default=None, description="PyTorch: which compilation this is")
    function: str | None = Field(default=None, description="PyTorch: the function that was compiled")
    inputs: dict[str, Any] | None = Field(default=None, description="For PyTorch, or with no guards: the inputs")
    deferred: list[dict[str, Any]] | None = Field(default=None, description="PyTorch: checks on data-dependent sizes")
    diagnosis: dict[str, Any] | None = Field(default=None, description="What holds of a PyTorch error's conditions")
    recompiles: list[dict[str, Any]] | None = Field(default=None, description="PyTorch: why each function recompiled")


class ResultBody(TraceResultBody):
    source: str


class CompilationsBody(BaseModel):
    """The answer for a PyTorch log with several compilations, unless `compilation` chooses or unites them."""

    source: str
    compilations: list[TraceResultBody]
    recompiles: list[dict[str, Any]] | None = None


@router.post(
    "/minimize",
    response_model=ResultBody | CompilationsBody,
    openapi_extra=file_body("A trace file, in any format. The Content-Type is ignored.", TRACE_EXAMPLES),
)
async def minimize_trace(
    body: SourceBody,
    workers: WorkerPool,
    options: TraceQuery,
    source: Annotated[str, Query(description="A name for the trace, which the answer repeats.")] = "-",
) -> Response:
    """The few guards that admit exactly the inputs that the trace admits."""
    return json_response({"source": source} | await workers.run(_minimize, body, options))


def _minimize(data: bytes, options: SourceOptions) -> dict[str, Any]:
    return results_json(options.minimized(data))
