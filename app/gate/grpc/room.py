"""The memory that gRPC messages hold, from when they are let in until the model server has them."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

Claim = tuple[int, Callable[[], None]]  # a size, and what to call once it is granted

_HANDOVER_SECONDS = 5  # a call that is cancelled may reach no handler


@dataclass
class _Lane:
    largest: float
    reserve: int  # which its messages get, however much the other lanes hold
    used: int = 0
    waiting: deque[Claim] = field(default_factory=deque)


class Room:
    """As for REST bodies, smaller messages have a reserve of their own, so stalled uploads hold up only their like."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._used = capacity, 0
        self._handovers: dict[int, deque[asyncio.TimerHandle]] = {}  # by size
        self._lanes = [
            _Lane(capacity // 64, capacity // 4),
            _Lane(capacity // 8, capacity // 4),
            _Lane(float("inf"), 0),
        ]

    def claim(self, claim: Claim) -> None:
        self._lane(claim[0]).waiting.append(claim)
        self._grant()

    def withdraw(self, claim: Claim) -> None:
        self._lane(claim[0]).waiting.remove(claim)

    def hand_over(self, size: int) -> None:
        """A message that was granted has come whole. It keeps its room until its handler calls `take`."""
        timer = asyncio.get_running_loop().call_later(_HANDOVER_SECONDS, self._end_handover, size)
        self._handovers.setdefault(size, deque()).append(timer)

    def take(self, size: int) -> None:
        """For a message that is here already."""
        self._count(size)
        if size in self._handovers:
            self._end_handover(size)

    def overflows(self, size: int) -> bool:
        """Whether a message that was taken is too much. Compressed ones come in small, without a claim."""
        lane = self._lane(size)
        return self._used > 2 * self._capacity and lane.used > 2 * max(size, lane.reserve)

    def release(self, size: int) -> None:
        self._count(size, -1)
        self._grant()

    def _count(self, size: int, sign: int = 1) -> None:
        self._used += sign * size
        self._lane(size).used += sign * size

    def _end_handover(self, size: int) -> None:
        self._handovers[size].popleft().cancel()
        if not self._handovers[size]:
            del self._handovers[size]
        self.release(size)

    def _lane(self, size: int) -> _Lane:
        small, medium, large = self._lanes
        return small if size <= small.largest else medium if size <= medium.largest else large

    def _grant(self) -> None:
        for lane in self._lanes:
            while lane.waiting:
                size, granted = lane.waiting[0]
                if lane.used and self._used + size > self._capacity and lane.used + size > lane.reserve:
                    break
                lane.waiting.popleft()
                self._count(size)
                granted()
