"""The registry's routes: fetch, list and delete contracts."""

import logging
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field

from ....guards import InputError
from ...server.responses import json_response
from ...store.database import Version
from ..common import ERROR_RESPONSES, StoredContracts

log = logging.getLogger("shapegate.registry")
router = APIRouter(prefix="/v1/contracts", tags=["registry"], responses=ERROR_RESPONSES)

# To the gate, `MODEL:2` is the contract of that version of the model.
NAME = r"[A-Za-z0-9_](?:[A-Za-z0-9._-]{0,126}[A-Za-z0-9_-]|[A-Za-z0-9._-]{0,108}:(?:0|[1-9][0-9]{0,17}))?"
NAME_PATTERN = f"^{NAME}$"
MAX_VERSION = 2**31 - 1

Name = Annotated[str, Path(pattern=NAME_PATTERN, description="The model's name, for a gate.", examples=["example"])]
VersionQuery = Annotated[int | None, Query(ge=1, le=MAX_VERSION, description="By default the latest.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most entries on a page.")]


async def _refuse_other_parameters(request: Request) -> None:
    """Ignoring a misspelled option, or the `version` of a DELETE, would change more than was meant."""
    operation = request.app.openapi()["paths"][f"{router.prefix}/{{name}}"][request.method.lower()]
    known = [parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            raise InputError(f"unknown parameter; this takes {', '.join(known) or 'none'}", path=f"query.{name[:80]}")


NO_OTHER_PARAMETERS = Depends(_refuse_other_parameters)


class VersionBody(BaseModel):
    name: str
    version: int
    digest: str = Field(description="The SHA-256 of the stored contract")
    basis: str
    created: str


class ContractsPage(BaseModel):
    contracts: list[VersionBody]
    next: str | None = Field(description="The `after` of the next page, if there is one")


class VersionsPage(BaseModel):
    versions: list[VersionBody]
    next: int | None = Field(description="The `after` of the next page, if there is one")


@router.get("", response_model=ContractsPage)
def list_contracts(
    catalog: StoredContracts, after: Annotated[str, Query(pattern=f"^(?:{NAME})?$")] = "", limit: Limit = 100
) -> Response:
    """The latest version of each contract, by name."""
    return _page("contracts", catalog.store.latest_versions(after, limit + 1), limit, "name")


@router.get("/{name}/versions", response_model=VersionsPage)
def list_versions(
    catalog: StoredContracts, name: Name, after: Annotated[int, Query(ge=0, le=MAX_VERSION)] = 0, limit: Limit = 100
) -> Response:
    """A contract's versions, the oldest first."""
    return _page("versions", catalog.store.history(name, after, limit + 1), limit, "version")


def _page(key: str, found: list[Version], limit: int, cursor: str) -> Response:
    entries = [version._asdict() for version in found[:limit]]
    return json_response({key: entries, "next": entries[-1][cursor] if len(found) > limit else None})


@router.get("/{name}")
def get_contract(catalog: StoredContracts, name: Name, version: VersionQuery = None) -> Response:
    """The contract itself, as a file that every command takes. The header `Shapegate-Version` has its number."""
    found, document = catalog.store.get(name, version)
    return Response(document, headers=version_headers(found), media_type="application/json")


@router.get("/{name}/versions/{version}")
def get_version(catalog: StoredContracts, name: Name, version: Annotated[int, Path(ge=1, le=MAX_VERSION)]) -> Response:
    """One version, which never changes."""
    return get_contract(catalog, name, version)


def version_headers(version: Version) -> dict[str, str]:
    return {"Shapegate-Version": str(version.version), "ETag": f'"{version.digest}"'}


@router.delete("/{name}", status_code=204, dependencies=[NO_OTHER_PARAMETERS])
def delete_contract(catalog: StoredContracts, name: Name) -> None:
    """Removes every version. Their numbers are not used again."""
    catalog.store.delete(name)
    log.info("deleted a contract", extra={"model": name})
    catalog.refresh()
