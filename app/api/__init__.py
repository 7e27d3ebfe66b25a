"""The HTTP service. Each module holds a group of routes; reasoning happens in `Workers`, never in the event loop."""

from importlib.metadata import version

from fastapi import FastAPI

from ..settings import MEGABYTE, ServiceSettings
from ..workers import Workers
from . import health, minimizing
from .failures import BodyLimit, handle_failures

__all__ = ["create_app"]


def create_app(settings: ServiceSettings | None = None) -> FastAPI:
    settings = settings or ServiceSettings()
    app = FastAPI(
        title="shapegate",
        summary="Minimal input-shape preconditions of deep-learning models",
        version=version("shapegate"),
    )
    app.state.workers = Workers(settings)
    app.add_middleware(BodyLimit, limit=int(settings.max_body_mb * MEGABYTE))
    handle_failures(app)

    app.include_router(minimizing.router)
    app.include_router(health.router)
    return app
