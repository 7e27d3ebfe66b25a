"""The requests that the model server has from this process, by whichever protocol, and those that it fails."""

import logging

from ..errors import UnavailableError
from ..server.metrics import UPSTREAM_FAILURES

log = logging.getLogger("shapegate.gate")


class Slots:
    def __init__(self, count: int) -> None:
        self.count = self.free = count

    def take(self) -> None:
        if self.free <= 0:
            record_failure("full")
            raise UnavailableError("too many requests are waiting for the model server; try again shortly")
        self.free -= 1

    def release(self) -> None:
        self.free += 1


def record_failure(failure: str) -> None:
    UPSTREAM_FAILURES.labels(failure).inc()
    log.warning("the model server gave no answer", extra={"failure": failure})
