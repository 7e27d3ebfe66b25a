"""The route that adds a version to the registry."""

import json
import logging
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from ....guards import InputError
from ....guards.contracts import Contract, diff
from ....guards.contracts.check.verdict import request_text
from ...errors import ConflictError, NotFoundError
from ...server.responses import json_response
from ...sources import SourceOptions, contract_in
from ...store.catalog import compiled
from ...store.database import Store, SupersededError, Version
from ..common import ERROR_RESPONSES, SourceBody, SourceQuery, StoredContracts, WorkerPool, file_body
from ..contracts import EXAMPLE_TRACE
from ..workers import ClientJobs
from .versions import NO_OTHER_PARAMETERS, Name, VersionBody, version_headers

log = logging.getLogger("shapegate.registry")
router = APIRouter(prefix="/v1/contracts", tags=["registry"], responses=ERROR_RESPONSES)

_ATTEMPTS = 5
CONTRACT_BODY = file_body("A contract, or any source to make one from.", {"A JSON trace": json.dumps(EXAMPLE_TRACE)})


@router.put(
    "/{name}",
    status_code=201,
    response_model=VersionBody,
    responses={200: {"model": VersionBody, "description": "The latest version is the same, so none was added"}},
    dependencies=[NO_OTHER_PARAMETERS],
    openapi_extra=CONTRACT_BODY,
)
async def put_contract(
    catalog: StoredContracts,
    workers: WorkerPool,
    name: Name,
    body: SourceBody,
    options: SourceQuery,
    refuse_narrowing: Annotated[
        bool, Query(description="Answer 409 unless `diff` proves it compatible with the latest version.")
    ] = False,
) -> Response:
    """Adds a version. Once this has answered, the version is on disk and this process checks with it."""
    document, basis = await workers.run(_document, body, options)
    if refuse_narrowing:
        version, is_new = await _put_unless_narrower(catalog.store, workers, name, document, basis, options.z3)
    else:
        version, is_new = await run_in_threadpool(catalog.store.put, name, document, basis)
    if is_new:
        log.info("stored a contract", extra={"model": name, "version": version.version})
    await run_in_threadpool(catalog.refresh)
    return json_response(version._asdict(), 201 if is_new else 200, version_headers(version))


def _document(data: bytes, options: SourceOptions) -> tuple[str, str]:
    contract = contract_in(data, options)
    if not (contract.inputs or contract.integers or contract.outputs):
        raise InputError("this describes no inputs, so its contract would refuse every request that has one")
    document = contract.to_text()
    return document, compiled(document).basis  # every replica will compile it, so see that it can within the limits


async def _put_unless_narrower(
    store: Store, workers: ClientJobs, name: str, document: str, basis: str, z3: bool
) -> tuple[Version, bool]:
    """The comparison holds no lock, so it is made again if another write comes in between."""
    for _ in range(_ATTEMPTS):
        try:
            latest, old = await run_in_threadpool(store.get, name)
        except NotFoundError:
            replacing = 0
        else:
            replacing = latest.version
            if old != document:
                await workers.run(_refuse_narrowing, old, replacing, document, z3)
        with suppress(SupersededError):
            return await run_in_threadpool(store.put, name, document, basis, replacing)
    raise ConflictError(f"the contract {name!r} keeps being changed by others; try again")


def _refuse_narrowing(old: str, number: int, new: str, z3: bool) -> None:
    difference = diff(Contract.parse(old), Contract.parse(new), z3=z3)
    if difference.status == "narrowed":
        lost = request_text(difference.inputs or {}, 8)
        raise ConflictError(f"this narrows version {number}, which admits {lost}: {difference.reason}")
    if difference.status == "changed":
        raise ConflictError(f"this changes the outputs of version {number}: {difference.reason}")
    if difference.status == "unknown":
        raise ConflictError(f"it could not be proved compatible with version {number}: {difference.reason}")
