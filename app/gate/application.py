"""`shapegate gate` as an ASGI application: the middleware, the proxies behind it, and the gate's own routes."""

import asyncio
import ctypes
import importlib.util
import logging
import os
import pickle
import platform
from collections import ChainMap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from ...guards import InputError
from ...guards.contracts import Contract
from ..errors import EXPECTED, UnavailableError
from ..server.hosts import OwnHosts
from ..server.metrics import metrics_response
from ..server.responses import error_response, json_response
from ..settings import GateSettings
from ..sources import SourceOptions
from .directory import Directory
from .following.files import ContractFiles
from .following.follower import Follower
from .guard import prepare
from .middleware import AdmissionMiddleware
from .proxy import Proxy
from .slots import Slots

log = logging.getLogger("shapegate.gate")

FILES_VARIABLE = "_SHAPEGATE_FILES"


class Gate:
    def __init__(self, settings: GateSettings | None = None, files: ContractFiles | None = None) -> None:
        """`files` has the contracts that the settings name, if they are read already."""
        self._settings = settings = settings or GateSettings()
        _check(settings)
        files = files or _files(settings)
        for model, contract in files.contracts.items():
            prepare(model, contract)
        contracts: Any = files.contracts
        self._catalog = None
        if settings.database is not None:
            from ..store.catalog import Catalog
            from ..store.database import Store

            self._catalog = Catalog(Store(settings.database.get_secret_value()), on_load=prepare)
            contracts = ChainMap(contracts, self._catalog)  # type: ignore[arg-type]
        directory, slots = Directory(contracts), Slots(settings.max_requests)
        self._follower = Follower(settings, files, directory)
        self._hosts = OwnHosts(settings.host, settings.allow_host)
        self._proxy = Proxy(settings.upstream, settings.upstream_seconds, slots)
        self._guarded = AdmissionMiddleware(
            self._proxy,
            directory,
            shadow=settings.shadow,
            allow_unknown=settings.allow_unknown,
            allow_shared_memory=settings.allow_shared_memory,
            pass_paths=settings.pass_path,
            max_body_mb=settings.max_body_mb,
            buffer_mb=settings.buffer_mb,
            body_seconds=settings.body_seconds,
        )
        self._grpc = None
        if settings.grpc_port is not None:
            from .grpc.proxy import GrpcProxy

            self._grpc = GrpcProxy(settings, self._guarded.admission, slots)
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
        _reuse_buffers()
        async with AsyncExitStack() as stack:
            stack.callback(self._proxy.close)
            if self._catalog is not None:
                await stack.enter_async_context(self._catalog.following())
                if self._catalog.loaded and not self._catalog:  # a mistyped SQLite path makes a new file
                    log.warning("the database has no contracts yet; is it the registry's?")
            await stack.enter_async_context(self._follower.following())
            if self._grpc is not None:
                await stack.enter_async_context(self._grpc.serving())
            yield

    async def _health(self) -> Response:
        return json_response({"status": "ok"})

    async def _readiness(self) -> Response:
        proxies = {"upstream": self._proxy} | ({} if self._grpc is None else {"grpc_upstream": self._grpc})
        answers = await asyncio.gather(*(proxy.upstream_is_ready() for proxy in proxies.values()))
        details: dict[str, Any] = {
            name: "ready" if answer else "not ready" for name, answer in zip(proxies, answers, strict=True)
        }
        is_loaded = self._follower.is_loaded
        if self._settings.models is not None:
            details |= {"models": "loaded" if is_loaded else "loading", "broken": self._follower.failures}
        if self._catalog is not None:
            is_loaded = is_loaded and self._catalog.loaded
            details["database"] = "up" if self._catalog.reachable else "down"
        ready = all(answers) and (is_loaded or self._settings.shadow)
        return json_response({"ready": ready} | details, 200 if ready else 503)

    async def _metrics(self) -> Response:
        return await run_in_threadpool(metrics_response)


def _reuse_buffers() -> None:
    """glibc hands a freed body back to the kernel, and faulting in the next one costs more than copying it."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 32 << 20)
        mallopt(mmap_threshold, 4 << 20)


def _check(settings: GateSettings) -> None:
    if not (settings.contract or settings.models or settings.database or settings.allow_unknown or settings.shadow):
        raise InputError("the gate needs --contract MODEL=FILE, --models DIR or --database URL")
    if (settings.grpc_port is None) != (settings.grpc_upstream is None):
        raise InputError("gRPC needs both --grpc-upstream HOST:PORT and --grpc-port PORT")
    if settings.grpc_port is not None and importlib.util.find_spec("grpc") is None:
        raise UnavailableError("gRPC needs the grpcio package, which is the extra grpc: pip install grpcio")


def _files(settings: GateSettings) -> ContractFiles:
    if FILES_VARIABLE in os.environ:  # from the process that started this one
        return pickle.loads(Path(os.environ[FILES_VARIABLE]).read_bytes())
    return ContractFiles.read(settings.contract, lambda paths: list(map(Contract.load, paths)), SourceOptions())
