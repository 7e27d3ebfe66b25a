"""Reasoning runs in a process of its own for each job, so that it can neither block nor kill the server."""

import asyncio
import multiprocessing.forkserver
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import pebble
from pebble.concurrent import process
from starlette.types import Receive

from ...guards import LimitError
from ..errors import MEGABYTE, UnavailableError
from ..memory import relax_collector
from ..server.hangups import unless_hung_up
from ..server.metrics import JOBS, JOBS_PENDING
from ..server.orphans import end_with_parent
from ..settings import ServiceSettings

P = ParamSpec("P")
T = TypeVar("T")

_BACKGROUND_NICENESS = 10


class Workers:
    """Jobs are forked from a server process that has the modules loaded, and leave nothing behind."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.jobs)
        self.pending = 0  # running or waiting
        self._context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
        self._context.set_forkserver_preload(["shapegate.app.api", "shapegate.app.cli", "z3"])

    def warm_up(self) -> None:
        """Lets the modules load in the background, so that the first job is as quick as the rest."""
        if sys.platform != "win32":
            multiprocessing.forkserver.ensure_running()

    def require_room(self) -> None:
        if self.pending >= self._settings.jobs + self._settings.queue:
            JOBS.labels("queue_full").inc()
            raise UnavailableError("the work queue is full; try again shortly")

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in a worker. Its arguments and result are pickled, so use bytes and JSON."""
        settings = self._settings
        self.require_room()
        self.pending += 1
        JOBS_PENDING.inc()
        outcome = "finished"
        try:
            async with self._slots:
                return await self._in_process(function, args, kwargs)
        except asyncio.CancelledError:
            outcome = "abandoned"
            raise
        except TimeoutError:
            outcome = "out_of_time"
            raise LimitError(f"the work took longer than the limit of {settings.job_seconds:g} seconds") from None
        except MemoryError:
            outcome = "out_of_memory"
            raise LimitError(f"the work needs more memory than the limit of {settings.job_memory_mb} MB") from None
        except pebble.ProcessExpired as error:
            outcome = "died"
            raise UnavailableError(f"the worker process died (status {error.exitcode})") from None
        finally:
            self.pending -= 1
            JOBS_PENDING.dec()
            JOBS.labels(outcome).inc()

    async def _in_process(self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
        """Cancelling it ends the process, also one that is still being started."""
        limits = self._settings.job_seconds, self._settings.job_memory_mb
        in_process: Any = process  # its annotations misname `context`
        start = in_process(timeout=self._settings.job_seconds, context=self._context)(_confined)
        starting = asyncio.get_running_loop().run_in_executor(None, start, *limits, function, args, kwargs)
        try:
            future = await asyncio.shield(starting)
        except asyncio.CancelledError:
            starting.add_done_callback(lambda _: starting.exception() or starting.result().cancel())
            raise
        return await asyncio.wrap_future(future)


class ClientJobs(NamedTuple):
    """The workers, for one request whose body has been read. Its jobs end when its client hangs up."""

    workers: Workers
    receive: Receive

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await unless_hung_up(self.receive, self.workers.run(function, *args, **kwargs))


def _confined(
    seconds: float, memory_mb: int, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> T:
    end_with_parent()
    relax_collector()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy would reserve memory for a thread on each core
    if sys.platform != "win32":
        os.nice(_BACKGROUND_NICENESS)  # checks come first
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * MEGABYTE, memory_mb * MEGABYTE))
        # Ends the job of a killed server even in a step that lets no other thread run.
        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds) + 5, int(seconds) + 5))
    return function(*args, **kwargs)
