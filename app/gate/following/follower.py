"""The thread that looks for changes, and hands the guards to the serving path."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...settings import GateSettings
from ..directory import Directory, model_and_version
from .files import ContractFiles
from .jobs import Jobs
from .making import Maker
from .repository import Repository
from .server_state import ServerState

log = logging.getLogger("shapegate.gate")

_POLL_SECONDS = 0.5
_LOADING_SECONDS = 0.05  # the version that a request gets is about to change
_REST_SECONDS = 10  # without work, after which the processes that make contracts end
_REST_PER_WORK = 10  # so that looking at a large repository takes a tenth of the time at most


class Follower:
    def __init__(self, settings: GateSettings, files: ContractFiles, directory: Directory) -> None:
        self._files, self._directory = files, directory
        self._wake, self._stop = threading.Event(), threading.Event()
        self._server, self._jobs = ServerState(settings.upstream), Jobs(self._wake.set)
        self._maker = Maker(settings.cache, files.options)
        self._repository, self._trouble, self._busy_at = None, None, 0.0
        self.is_loaded = settings.models is None  # it stays true: a new model must not take the gate out of service
        if settings.models is not None:
            self._repository = Repository(settings.models, directory.named, self._server, self._maker, self._jobs)
            directory.followed, directory.is_triton = None, True

    @property
    def failures(self) -> dict[str, str]:
        return {} if self._repository is None else self._repository.failures

    @property
    def _is_pending(self) -> bool:
        return self._repository is not None and self._repository.is_pending

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        thread = threading.Thread(target=self._follow, name="shapegate-follower", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._wake.set()
            await asyncio.to_thread(thread.join, _POLL_SECONDS)
            await asyncio.to_thread(self._maker.rest)

    def _follow(self) -> None:
        while not self._stop.is_set():
            self._wake.clear()
            started, trouble = time.thread_time(), None
            try:
                self._look()
            except Exception as error:
                if (trouble := str(error)) != self._trouble:
                    bug = None if isinstance(error, OSError) else error
                    log.error("cannot look for changes; the contracts stay", extra={"reason": trouble}, exc_info=bug)
            self._trouble = trouble
            self._stop.wait(_REST_PER_WORK * (time.thread_time() - started))
            self._wake.wait(_LOADING_SECONDS if self._server.is_loading else _POLL_SECONDS)

    def _look(self) -> None:
        directory, server, jobs = self._directory, self._server, self._jobs
        self._files.refresh(self._maker, jobs)
        if self._repository is not None:
            server.refresh(self._repository.scan())
            directory.followed = self._repository.guards()
        elif any(model_and_version(name)[1] for name in directory.named):
            server.refresh()
        directory.picked = {model: str(versions[-1]) for model, versions in server.ready.items()}
        jobs.sweep()
        if not jobs.are_done:
            self._busy_at = time.monotonic()
        elif time.monotonic() > self._busy_at + _REST_SECONDS:
            self._maker.rest()
        # A Triton that starts later may yet complete the configs.
        self.is_loaded = self.is_loaded or (jobs.are_done and not (server.is_absent or self._is_pending))
