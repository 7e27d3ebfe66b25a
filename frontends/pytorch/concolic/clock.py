"""Budgets count the calling thread's CPU time, so that a busy machine gives the same contract as an idle one."""

import math
import time
from dataclasses import dataclass, field, replace

_PATIENCE = 10  # a module that waits uses no CPU, so this many seconds on the wall count as one


@dataclass(frozen=True)
class Deadline:
    seconds: float = math.inf
    _cpu: float = field(default_factory=time.thread_time)
    _wall: float = field(default_factory=time.monotonic)

    @property
    def spent(self) -> float:
        return max(time.thread_time() - self._cpu, (time.monotonic() - self._wall) / _PATIENCE)

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @property
    def has_passed(self) -> bool:
        return self.left <= 0

    def share(self, part: float) -> "Deadline":
        return replace(self, seconds=self.seconds * part)
