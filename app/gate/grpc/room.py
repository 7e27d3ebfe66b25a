"""The memory that gRPC messages hold, from when they are let in until the model server has them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

Claim = tuple[int, Callable[[], None]]  # a size, and what to call once it is granted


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

    def take(self, size: int) -> None:
        """For a message that is here already."""
        self._used += size
        self._lane(size).used += size

    def overflows(self, size: int) -> bool:
        """Whether a message that was taken is too much. Compressed ones come in small, without a claim."""
        lane = self._lane(size)
        return self._used > 2 * self._capacity and lane.used > 2 * max(size, lane.reserve)

    def release(self, size: int) -> None:
        self._used -= size
        self._lane(size).used -= size
        self._grant()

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
                self.take(size)
                granted()
