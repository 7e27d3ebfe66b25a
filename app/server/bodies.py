"""ASGI middleware that bounds request bodies: each one's size and time, and the memory that all of them hold."""

import asyncio
from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import BodyTooLargeError, SlowBodyError, UnavailableError, megabytes

MAX_WAITING = 256
_SMALL = 1 << 16  # so much of a body is read without waiting, so that small requests pass large ones
SIFTING = "shapegate.sifting"
ARRIVED = "shapegate.arrived"  # in the scope of a request whose body is small, and here already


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


@dataclass
class _Lane:
    """Up to `largest` bytes of each of its bodies draw on `reserve`, however much the other lanes hold."""

    largest: int
    reserve: int
    holders: dict[object, None]  # the oldest first
    used: int = 0
    waiting: int = 0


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
        self._small = _Lane(capacity // 128, capacity // 8, {})
        self._medium = _Lane(capacity // 16, capacity // 8, {})
        self._large = _Lane(0, 0, {})
        self._undeclared = _Lane(capacity // 128, capacity // 8, self._large.holders)  # each may turn out large
        self._released = asyncio.Event()
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or ARRIVED in scope:
            return await self._app(scope, receive, send)
        held, dropped, patience, complete = 0, 0, self._seconds, False
        deadline: float | None = None
        declared = declared_length(scope)
        lane = self._small if declared <= self._small.largest else self._medium
        lane = self._large if declared > lane.largest else lane if declared else self._undeclared

        async def receive_within_budget() -> Message:
            nonlocal held, dropped, patience, complete, deadline
            if complete:
                return await receive()
            if deadline is not None and SIFTING in scope and (freed := scope[SIFTING].dropped - dropped):
                held, dropped = self._resized(lane, held, -freed), dropped + freed
                deadline += self._seconds * freed / scope[SIFTING].stretch
            if deadline is None:
                deadline = asyncio.get_running_loop().time() + self._seconds
            elif held > _SMALL and self._used > self._capacity:
                # Only the sender's own time counts against it.
                waited = await self._wait_for_room(lane, receive, held, patience)
                deadline, patience = deadline + waited, patience - waited
            message = await self._receive_by(receive, deadline)
            held = self._resized(lane, held, len(message.get("body", b"")))
            complete = not message.get("more_body")
            if not complete:
                lane.holders[receive] = None
            return message

        try:
            return await self._app(scope, receive_within_budget, send)
        finally:
            lane.holders.pop(receive, None)
            self._resized(lane, held, -held)

    def _resized(self, lane: _Lane, held: int, change: int) -> int:
        self._used += change
        lane.used += min(held + change, lane.largest) - min(held, lane.largest)
        if change <= 0 and self._waiting:
            self._released.set()
            self._released.clear()
        return held + change

    async def _receive_by(self, receive: Receive, deadline: float) -> Message:
        try:
            async with asyncio.timeout_at(deadline):
                return await receive()
        except TimeoutError:
            raise SlowBodyError(f"the body did not arrive within the limit of {self._seconds:g} seconds") from None

    async def _wait_for_room(self, lane: _Lane, holder: object, held: int, patience: float) -> float:
        """Returns how long it waited."""
        started = asyncio.get_running_loop().time()
        self._waiting += 1
        lane.waiting += 1
        try:
            async with asyncio.timeout(patience):
                while self._used > self._capacity and next(iter(lane.holders)) is not holder:
                    if held <= lane.largest and lane.used <= lane.reserve:
                        break
                    if lane.waiting > MAX_WAITING:
                        raise TimeoutError
                    await self._released.wait()
        except TimeoutError:
            raise UnavailableError("too many large requests are in progress; try again shortly") from None
        finally:
            self._waiting -= 1
            lane.waiting -= 1
        return asyncio.get_running_loop().time() - started
