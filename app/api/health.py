"""Routes for whoever runs the service."""

from fastapi import APIRouter

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """Answers while the process is alive."""
    return {"status": "ok"}
