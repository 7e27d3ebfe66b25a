"""Routes that make a contract, and that answer questions on contracts given in the body. They store nothing."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from ...guards import InputError, weigh_assumptions
from ...guards.contracts import Contract, compose, diff
from ...guards.contracts.file.schema import json_schema, validated
from ...guards.json_input import parse_json
from ..sources import SourceOptions
from .common import (
    ERROR_RESPONSES,
    RawBody,
    SourceBody,
    SourceQuery,
    TraceQuery,
    WorkerPool,
    Z3Query,
    file_body,
    json_body,
    json_response,
)
from .questions import QUESTIONS, Question

router = APIRouter(prefix="/v1", tags=["contracts"], responses=ERROR_RESPONSES)

EXAMPLE_TRACE = {
    "inputs": {"x": {"dtype": "float32", "shape": ["b", 3, "h", "w"]}},
    "asserts": ["h % 16 == 0", "w % 16 == 0", "h * w > 0"],
    "outputs": {"y": ["b", "h // 16", "w // 16"]},
}
_SOURCE_BODY = file_body("A trace or a model, in any format.", {"A JSON trace": json.dumps(EXAMPLE_TRACE)})
_CONTRACT = {
    "format": 1,
    "basis": "model",
    "inputs": EXAMPLE_TRACE["inputs"],
    "guards": [{"expr": "h % 16 == 0"}, {"expr": "w % 16 == 0"}],
    "outputs": {"y": {"shape": EXAMPLE_TRACE["outputs"]["y"]}},
}
_LATER_STAGE = {
    "format": 1,
    "basis": "model",
    "inputs": {"y": {"shape": ["b", "n", "n"]}},
    "guards": [{"expr": "n % 2 == 0"}],
}

Document = Annotated[dict[str, Any], Field(description="A contract, as /v1/contract/schema describes it")]


class _WithContract(BaseModel):
    contract: Document


class DiffBody(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    old: Document
    new: Document


class Wiring(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    connect: list[Annotated[tuple[str, str], Field(strict=False)]] = Field(
        default=[], description="Pairs of an output and a later input that it feeds"
    )
    declare: dict[str, Any] = Field(default={}, description="The declared outputs, with null for a size that varies")


class ComposeBody(Wiring):
    stages: list[Document] = Field(description="In the order in which they run")


@router.post("/contract", openapi_extra=_SOURCE_BODY)
async def make_contract(body: SourceBody, workers: WorkerPool, options: SourceQuery) -> Response:
    """The contract of a source, as a file that every command takes."""
    return Response(await workers.run(_make, body, options), media_type="application/json")


def _make(body: bytes, options: SourceOptions) -> str:
    return options.contract(body).to_text()


@router.get("/contract/schema")
async def contract_schema() -> Response:
    """The JSON Schema of a contract."""
    return json_response(json_schema())


@router.post("/assumptions", openapi_extra=_SOURCE_BODY)
async def assumptions(body: SourceBody, workers: WorkerPool, options: TraceQuery) -> Response:
    """What each assumption saves in guards, and a valid input that it gives up. By default, the named ones."""
    return json_response(await workers.run(_weigh, body, options))


def _weigh(body: bytes, options: SourceOptions) -> dict[str, Any]:
    effects = weigh_assumptions(options.trace(body), options.assume or None, z3=options.z3)
    return {"assumptions": [effect.to_json() for effect in effects]}


@router.post(
    "/diff", openapi_extra=json_body(DiffBody.model_json_schema(), {"Same": {"old": _CONTRACT, "new": _CONTRACT}})
)
async def diff_contracts(body: RawBody, workers: WorkerPool, z3: Z3Query = True) -> Response:
    """Whether the new contract admits all that the old one does."""
    return json_response(await workers.run(_diff, body, z3))


def _diff(body: bytes, z3: bool) -> dict[str, Any]:
    question = validated(DiffBody, parse_json(body))
    return diff(_contract_at("old", question.old), _contract_at("new", question.new), z3=z3).to_json()


@router.post(
    "/compose",
    openapi_extra=json_body(ComposeBody.model_json_schema(), {"Two stages": {"stages": [_CONTRACT, _LATER_STAGE]}}),
)
async def compose_contracts(body: RawBody, workers: WorkerPool, z3: Z3Query = True) -> Response:
    """The contract of a pipeline. Stages that do not fit together are a 409."""
    return Response(await workers.run(_compose, body, z3), media_type="application/json")


def _compose(body: bytes, z3: bool) -> str:
    question = validated(ComposeBody, parse_json(body))
    stages = [_contract_at(f"stages[{number}]", stage) for number, stage in enumerate(question.stages)]
    return compose(stages, question.connect, question.declare, z3=z3).to_text()


def _contract_at(path: str, document: Any) -> Contract:
    try:
        return Contract.from_json(document)
    except InputError as error:
        raise type(error)(error.message, path=f"{path}.{error.path}" if error.path else path) from None


def answer_in_body(question: type[Question], body: bytes, z3: bool) -> dict[str, Any]:
    document = parse_json(body)
    contract = _contract_at("contract", validated(_WithContract, document).contract)
    del document["contract"]
    return validated(question, document).answer(contract, z3)


def _question_route(kind: str) -> Callable[..., Any]:
    async def route(body: RawBody, workers: WorkerPool, z3: Z3Query = True) -> Response:
        return json_response(await workers.run(answer_in_body, QUESTIONS[kind], body, z3))

    return route


def _question_body(question: type[Question]) -> dict[str, Any]:
    schema = question.model_json_schema()
    required = schema.get("required", [])
    example = {"contract": _CONTRACT} | question.example()
    schema["properties"] = _WithContract.model_json_schema()["properties"] | schema["properties"]
    return json_body(schema | {"required": ["contract", *required]}, {"Example": example})


for _kind, _question in QUESTIONS.items():
    router.add_api_route(
        f"/{_kind}",
        _question_route(_kind),
        methods=["POST"],
        name=_kind,
        description=_question.__doc__,
        openapi_extra=_question_body(_question),
    )
