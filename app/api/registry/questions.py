"""The other questions on stored contracts. They run as jobs, on the contracts in memory."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import StringConstraints

from ....guards import InputError
from ....guards.contracts import Contract, compose, diff
from ....guards.contracts.file.schema import validated
from ....guards.json_input import parse_json
from ...server.responses import json_response
from ...sources import SourceOptions, contract_in
from ...store.catalog import Catalog
from ..common import ERROR_RESPONSES, RawBody, SourceQuery, StoredContracts, WorkerPool, Z3Query, json_body
from ..contracts import Wiring
from ..questions import QUESTIONS, ask
from .check import stored_contract
from .uploads import CONTRACT_BODY
from .versions import NAME, Name, VersionQuery

router = APIRouter(prefix="/v1/contracts", tags=["registry"], responses=ERROR_RESPONSES)

Reference = Annotated[str, StringConstraints(pattern=f"^{NAME}(?:@[1-9][0-9]{{0,8}})?$")]  # NAME or NAME@VERSION


def _optional(extra: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": extra["requestBody"] | {"required": False}}


async def _referred_to(catalog: Catalog, reference: str) -> Contract:
    name, _, version = reference.partition("@")
    return (await stored_contract(catalog, name, int(version) if version else None))[1]


@router.post("/{name}/diff", openapi_extra=_optional(CONTRACT_BODY))
async def diff_stored(
    catalog: StoredContracts,
    workers: WorkerPool,
    name: Name,
    body: RawBody,
    options: SourceQuery,
    version: VersionQuery = None,
    new: Annotated[Reference | None, Query(description="A stored NAME or NAME@VERSION, in place of a body.")] = None,
) -> Response:
    """Whether a new contract, or a source's, admits all that the stored one does. Nothing is stored."""
    if bool(body) == bool(new):
        raise InputError("give the new contract either as the body, or as new=NAME or new=NAME@VERSION")
    number, old = await stored_contract(catalog, name, version)
    candidate = await _referred_to(catalog, new) if new else body
    return json_response(await workers.run(_diff, old, candidate, options) | {"version": number})


def _diff(old: Contract, new: Contract | bytes, options: SourceOptions) -> dict[str, Any]:
    return diff(old, contract_in(new, options) if isinstance(new, bytes) else new, z3=options.z3).to_json()


@router.post("/{name}/compose", openapi_extra=_optional(json_body(Wiring.model_json_schema(), {})))
async def compose_stored(
    catalog: StoredContracts,
    workers: WorkerPool,
    name: Name,
    body: RawBody,
    then: Annotated[list[Reference], Query(max_length=64, description="The later stages: NAME or NAME@VERSION.")],
    version: VersionQuery = None,
    z3: Z3Query = True,
) -> Response:
    """The contract of a pipeline that starts with this one. Nothing is stored."""
    _, first = await stored_contract(catalog, name, version)
    stages = [first, *[await _referred_to(catalog, reference) for reference in then]]
    return Response(await workers.run(_compose, stages, body, z3), media_type="application/json")


def _compose(stages: list[Contract], body: bytes, z3: bool) -> str:
    wiring = validated(Wiring, parse_json(body.strip() or b"{}"))
    return compose(stages, wiring.connect, wiring.declare, z3=z3).to_text()


def _question_route(kind: str) -> Callable[..., Any]:
    async def route(
        catalog: StoredContracts,
        workers: WorkerPool,
        name: Name,
        body: RawBody,
        version: VersionQuery = None,
        z3: Z3Query = True,
    ) -> Response:
        number, contract = await stored_contract(catalog, name, version)
        return json_response(await workers.run(ask, kind, contract, body, z3) | {"version": number})

    return route


for _kind, _question in QUESTIONS.items():
    if _kind != "check":  # which needs no job
        router.add_api_route(
            f"/{{name}}/{_kind}",
            _question_route(_kind),
            methods=["POST"],
            name=f"{_kind}_stored",
            description=_question.__doc__,
            openapi_extra=json_body(_question.model_json_schema(), {"Example": _question.example()}),
        )
