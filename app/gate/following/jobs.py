"""Work in the background, which is done again whenever what it was done from changes."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from ...errors import EXPECTED, UnavailableError

log = logging.getLogger("shapegate.gate")

_THREADS = 8
_SETTLE_SECONDS = 0.2  # a file that has just changed may still be being written
_RETRY_SECONDS = 30


@dataclass(eq=False)
class Job:
    """`result` and `failure` are those of the last run that ended. A failure leaves the result as it was."""

    result: Any = None
    failure: str | None = None
    wanted: object = None
    started: object = None
    due: float = 0.0
    is_running: bool = False


class Jobs:
    """For one thread, which asks for every job that it still needs, and then calls `sweep`."""

    def __init__(self, on_done: Callable[[], None]) -> None:
        self._on_done = on_done
        self._turns = threading.Semaphore(_THREADS)
        self._jobs: dict[Hashable, Job] = {}
        self._asked: dict[Hashable, Job] = {}

    @property
    def are_done(self) -> bool:
        return not any(job.is_running or job.started is not job.wanted for job in self._jobs.values())

    def run(self, name: Hashable, inputs: object, work: Callable[[], Any]) -> Job:
        job, now = self.kept(name), time.monotonic()
        if inputs != job.wanted:
            job.wanted, job.due = inputs, now + _SETTLE_SECONDS * (job.started is not None)
        if not job.is_running and now >= job.due:
            job.started, job.due, job.is_running = job.wanted, float("inf"), True
            threading.Thread(target=self._work, args=(job, work), name="shapegate-contract", daemon=True).start()
        return job

    def knows(self, name: Hashable) -> bool:
        return name in self._jobs

    def kept(self, name: Hashable) -> Job:
        """A job as it is, without inputs to compare."""
        return self._asked.setdefault(name, self._jobs.get(name) or Job())

    def sweep(self) -> None:
        self._jobs, self._asked = self._asked, {}

    def _work(self, job: Job, work: Callable[[], Any]) -> None:
        try:
            with self._turns:
                job.result, job.failure = work(), None
        except (OSError, UnavailableError) as error:
            job.failure, job.due = str(error), min(job.due, time.monotonic() + _RETRY_SECONDS)
        except EXPECTED as error:
            job.failure = str(error)
        except Exception as error:
            log.exception("making a contract failed, which is a bug")
            job.failure = f"a bug in shapegate: {type(error).__name__}"
        job.is_running = False
        self._on_done()
