"""Routes for whoever runs the service."""

from fastapi import APIRouter, Response

from ..server.metrics import metrics_response
from ..server.responses import json_response
from .common import StoredContracts

router = APIRouter(tags=["operations"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """Answers while the process is alive."""
    return {"status": "ok"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses={503: {"description": "The contracts are not loaded yet"}})
async def readyz(catalog: StoredContracts) -> Response:
    """Ready once the stored contracts are in memory. It stays so if the database goes down, since checks go on."""
    state = {"ready": catalog.loaded, "database": "up" if catalog.reachable else "down"}
    return json_response(state, 200 if catalog.loaded else 503)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics() -> Response:
    """Prometheus metrics."""
    return metrics_response()
