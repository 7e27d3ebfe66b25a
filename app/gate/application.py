"""`shapegate gate` as an ASGI application: the middleware, the proxy behind it, and the gate's own routes."""

import logging
from collections import ChainMap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from ...guards import InputError
from ...guards.contracts import Contract
from ..errors import EXPECTED
from ..server.hosts import OwnHosts
from ..server.metrics import metrics_response
from ..server.responses import error_response, json_response
from ..settings import GateSettings
from .guard import warn_of_doubts
from .middleware import AdmissionMiddleware
from .proxy import Proxy
from .routes import is_model_name

log = logging.getLogger("shapegate.gate")


class Gate:
    def __init__(self, settings: GateSettings | None = None, given: dict[str, Contract] | None = None) -> None:
        """`given` has the contracts that the settings name, if they are read already."""
        settings = settings or GateSettings()
        if not (settings.contract or settings.database or settings.allow_unknown or settings.shadow):
            raise InputError("the gate needs --contract MODEL=FILE or --database URL")
        contracts: Any = _load(settings.contract) if given is None else given
        self._catalog = None
        if settings.database is not None:
            from ..store.catalog import Catalog
            from ..store.database import Store

            self._catalog = Catalog(Store(settings.database.get_secret_value()), on_load=warn_of_doubts)
            contracts = ChainMap(contracts, self._catalog)  # type: ignore[arg-type]
        self._shadow = settings.shadow
        self._hosts = OwnHosts(settings.host, settings.allow_host)
        self._proxy = Proxy(settings.upstream, settings.upstream_seconds, settings.max_requests)
        self._guarded = AdmissionMiddleware(
            self._proxy,
            contracts,
            shadow=settings.shadow,
            allow_unknown=settings.allow_unknown,
            pass_paths=settings.pass_path,
            max_body_mb=settings.max_body_mb,
            buffer_mb=settings.buffer_mb,
            body_seconds=settings.body_seconds,
        )
        self._own_routes = {b"/healthz": self._health, b"/readyz": self._readiness, b"/metrics": self._metrics}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Router(lifespan=self._lifespan).lifespan(scope, receive, send)
        elif objection := self._hosts.objection(scope):
            await error_response(objection)(scope, receive, send)
        elif scope["raw_path"] in self._own_routes and scope["method"] in ("GET", "HEAD"):
            response = await self._own_routes[scope["raw_path"]]()
            await response(scope, receive, send)
        else:
            try:
                await self._guarded(scope, receive, send)
            except ClientDisconnect:
                pass
            except EXPECTED as error:
                await error_response(error)(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self._proxy, AsyncExitStack() as stack:
            if self._catalog is not None:
                await stack.enter_async_context(self._catalog.following())
                if self._catalog.loaded and not self._catalog:  # a mistyped SQLite path makes a new file
                    log.warning("the database has no contracts yet; is it the registry's?")
            yield

    async def _health(self) -> Response:
        return json_response({"status": "ok"})

    async def _readiness(self) -> Response:
        ready = await self._proxy.upstream_is_ready()
        details = {"upstream": "ready" if ready else "not ready"}
        if self._catalog is not None:
            ready = ready and (self._catalog.loaded or self._shadow)
            details["database"] = "up" if self._catalog.reachable else "down"
        return json_response({"ready": ready} | details, 200 if ready else 503)

    async def _metrics(self) -> Response:
        return await run_in_threadpool(metrics_response)


def contract_files(assignments: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for assignment in assignments:
        model, _, path = assignment.partition("=")
        if not path or not is_model_name(model):
            raise InputError(f"--contract takes MODEL=FILE, with a name that can be part of a path, not {assignment!r}")
        if model in files:
            raise InputError(f"the model {model!r} is given two contracts")
        files[model] = path
    return files


def _load(assignments: list[str]) -> dict[str, Contract]:
    contracts: dict[str, Contract] = {}
    for model, path in contract_files(assignments).items():
        try:
            contracts[model] = Contract.load(path)
        except InputError as error:
            raise type(error)(f"the contract of {model}: {error}") from None
    return contracts
