"""The HTTP service. Each module holds a group of routes; reasoning happens in `Workers`, never in the event loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from ..errors import MEGABYTE
from ..server.bodies import BodyBudget, BodyLimit
from ..server.hosts import OwnHosts, RequireOwnHost
from ..settings import ServiceSettings
from ..store.catalog import Catalog
from ..store.database import Store
from . import claims, contracts, docs, health, minimize, page
from .failures import handle_failures
from .registry import check, questions, uploads, versions
from .tokens import RequireToken, describe_tokens
from .workers import Workers

__all__ = ["create_app"]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.workers.warm_up()
    async with app.state.catalog.following():
        yield


def create_app(settings: ServiceSettings | None = None) -> FastAPI:
    settings = settings or ServiceSettings()
    app = FastAPI(
        title="shapegate",
        summary="Minimal input-shape preconditions of deep-learning models",
        version=version("shapegate"),
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.state.settings = settings
    app.state.catalog = Catalog(Store(settings.database_location))
    app.state.workers = Workers(settings)
    app.add_middleware(check.CheckShortcut)
    app.add_middleware(BodyLimit, limit=int(settings.max_body_mb * MEGABYTE))
    app.add_middleware(BodyBudget, capacity=int(settings.buffer_mb * MEGABYTE), seconds=settings.body_seconds)
    handle_failures(app)

    app.include_router(check.router)
    app.include_router(questions.router)
    app.include_router(uploads.router)
    app.include_router(versions.router)
    app.include_router(minimize.router)
    app.include_router(claims.router)
    app.include_router(contracts.router)
    app.include_router(health.router)
    app.include_router(page.router)
    app.include_router(docs.router)

    has_token = bool(settings.write_token or settings.read_token)
    if has_token:
        app.add_middleware(RequireToken, write=settings.write_token, read=settings.read_token)
        describe_tokens(app.openapi())
    if settings.allow_host or not has_token:  # another site does not know the token
        app.add_middleware(RequireOwnHost, hosts=OwnHosts(settings.host, settings.allow_host))
    return app
