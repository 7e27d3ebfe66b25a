"""ASGI middleware that bounds request bodies: each one's size and time, and the memory that all of them hold."""

import asyncio
import math
from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import BodyTooLargeError, SlowBodyError, UnavailableError, megabytes

MAX_WAITING = 256
_SMALL = 1 << 16  # so much of a body is read without waiting, so that small requests pass large ones
SIFTING = "shapegate.sifting"


@dataclass
class Sifting:
    """What a route puts in the scope, under `SIFTING`, while it reads a body of which it keeps only a part."""

    limit: int  # of the whole body, in place of the usual one
    stretch: int  # each time that so much is dropped, the sender gets the time for a body again
    dropped: int = 0


def declared_length(scope: Scope) -> int:
    for name, value in scope["headers"]:
        if name == b"content-length":
            return int(value)  # the HTTP server has validated it
    return 0


def too_large(limit: int) -> BodyTooLargeError:
    return BodyTooLargeError(f"the body is larger than the limit of {megabytes(limit)}")


async def next_chunk(receive: Receive) -> tuple[bytes, bool]:
    """A piece of the body, and whether more is to come."""
    message = await receive()
    if message["type"] != "http.request":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


class BodyLimit:
    """Makes `receive` raise for a body that is, or says that it is, too large. Starlette's limit answers in text."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app = app
        self._limit = limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            limit = scope[SIFTING].limit if SIFTING in scope else self._limit
            if received or declared_length(scope) <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise too_large(limit)

        return await self._app(scope, receive_within_limit, send)


class _Lane:
    """The bodies of up to `largest` bytes. Together they may hold `reserve`, however much the others hold."""

    def __init__(self, largest: float, reserve: int) -> None:
        self.largest, self.reserve = largest, reserve
        self.used = 0
        self.waiting = 0
        self.holders: dict[object, None] = {}  # the oldest first


class BodyBudget:
    """Stops reading while the bodies of unanswered requests fill `capacity`, which makes their senders wait.

    Smaller bodies have a reserve of their own, so that stalled uploads hold up only their like. The oldest request of
    each lane reads on regardless, or partial bodies could wait for each other for ever. Only bytes that have arrived
    count, so announcing a large body takes nothing from anyone.
    """

    def __init__(self, app: ASGIApp, capacity: int, seconds: float) -> None:
        self._app = app
        self._capacity = capacity
        self._seconds = seconds
        self._used = 0
        self._lanes = [_Lane(capacity // 128, capacity // 8), _Lane(capacity // 16, capacity // 8), _Lane(math.inf, 0)]
        self._released = asyncio.Event()
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        held, dropped, patience, complete = 0, 0, self._seconds, False
        deadline: float | None = None
        lane = self._lanes[0]

        async def receive_within_budget() -> Message:
            nonlocal held, dropped, patience, complete, deadline, lane
            if complete:
                return await receive()
            if deadline is not None and SIFTING in scope and (freed := scope[SIFTING].dropped - dropped):
                held, dropped = held - freed, dropped + freed
                deadline += self._seconds * freed / scope[SIFTING].stretch
                self._release(lane, freed)
            if deadline is None:
                deadline = asyncio.get_running_loop().time() + self._seconds
            elif held > _SMALL and self._used > self._capacity:
                # Only the sender's own time counts against it.
                waited = await self._wait_for_room(lane, receive, patience)
                deadline, patience = deadline + waited, patience - waited
            message = await self._receive_by(receive, deadline)
            size = len(message.get("body", b""))
            held += size
            self._take(lane, size)
            complete = not message.get("more_body")
            if not complete:
                if (expected := max(held, declared_length(scope))) > lane.largest:
                    lane.holders.pop(receive, None)
                    self._release(lane, held)
                    lane = next(wider for wider in self._lanes if expected <= wider.largest)
                    self._take(lane, held)
                lane.holders[receive] = None
            return message

        try:
            return await self._app(scope, receive_within_budget, send)
        finally:
            lane.holders.pop(receive, None)
            self._release(lane, held)

    def _take(self, lane: _Lane, size: int) -> None:
        self._used += size
        lane.used += size

    def _release(self, lane: _Lane, size: int) -> None:
        self._take(lane, -size)
        if self._waiting:
            self._released.set()
            self._released.clear()

    async def _receive_by(self, receive: Receive, deadline: float) -> Message:
        try:
            async with asyncio.timeout_at(deadline):
                return await receive()
        except TimeoutError:
            raise SlowBodyError(f"the body did not arrive within the limit of {self._seconds:g} seconds") from None

    async def _wait_for_room(self, lane: _Lane, holder: object, patience: float) -> float:
        """Returns how long it waited."""
        started = asyncio.get_running_loop().time()
        self._waiting += 1
        lane.waiting += 1
        try:
            async with asyncio.timeout(patience):
                while (
                    self._used > self._capacity and lane.used > lane.reserve and next(iter(lane.holders)) is not holder
                ):
                    if lane.waiting > MAX_WAITING:
                        raise TimeoutError
                    await self._released.wait()
        except TimeoutError:
            raise UnavailableError("too many large requests are in progress; try again shortly") from None
        finally:
            self._waiting -= 1
            lane.waiting -= 1
        return asyncio.get_running_loop().time() - started
