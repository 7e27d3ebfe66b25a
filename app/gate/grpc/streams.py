"""`ModelStreamInfer`: admitted messages go on, and each refusal is answered after the requests before it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from time import monotonic

from ...errors import UnavailableError
from ..slots import Slots
from .screen import Refusal, Screening

MAX_WAITING = 64  # refusals that a stream holds back


class Turns:
    """The requests that await their answers, each with the refusals that come after it.

    A request loses its turn after `seconds`, since a model that is decoupled may never answer.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._turns: deque[tuple[float, list[bytes]]] = deque()
        self.waiting = 0

    def __len__(self) -> int:
        return len(self._turns)

    @property
    def patience(self) -> float:
        """How long until the first turn is lost."""
        return max(self._turns[0][0] - monotonic(), 0) if self._turns else self._seconds

    def admitted(self) -> None:
        self._turns.append((monotonic() + self._seconds, []))

    def refused(self, refusal: Refusal) -> list[bytes]:
        """Like `answered`, it returns the messages that are now due."""
        if not self._turns:
            return [refusal.as_message()]
        self._turns[-1][1].append(refusal.as_message())
        self.waiting += 1
        return []

    def answered(self) -> list[bytes]:
        due = self._turns.popleft()[1] if self._turns else []
        self.waiting -= len(due)
        return due


class GuardedStream:
    """The server reads `requests()`, and gives its responses to `answer`. Run it with `async with`."""

    def __init__(
        self,
        screen: Callable[[bytes], Awaitable[Screening]],
        write: Callable[[bytes], Awaitable[None]],
        seconds: float,
        slots: Slots,
    ) -> None:
        self._screen, self._write, self._slots = screen, write, slots
        self._turns = Turns(seconds)
        self._share = max(slots.count // 4, 1)  # past it a stream waits, and leaves the other slots to other clients
        self._changed = asyncio.Condition()  # held while writing, so that nothing overtakes

    async def __aenter__(self) -> "GuardedStream":
        self._expiring = asyncio.create_task(self._expire())
        return self

    async def __aexit__(self, kind: type | None, *_: object) -> None:
        self._expiring.cancel()
        due = [message for _ in range(len(self._turns)) for message in self._answered()]
        if kind is None:
            await self._write_all(due)

    async def requests(self, messages: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        async for message in messages:
            screening = await self._screen(message)
            async with self._changed:
                await self._changed.wait_for(self._has_room)
                refusal = screening.refusal or self._take_turn(screening)
                if refusal is not None:
                    await self._write_all(self._turns.refused(refusal))
            if refusal is None:
                yield message
            del message, screening  # the next may be long in coming

    async def answer(self, response: bytes) -> None:
        async with self._changed:
            await self._write(response)
            await self._end_turn()

    def _has_room(self) -> bool:
        turns = self._turns
        return not turns or (len(turns) < self._share and turns.waiting < MAX_WAITING and self._slots.free > 0)

    def _take_turn(self, screening: Screening) -> Refusal | None:
        if not screening.is_decoupled:
            try:
                self._slots.take()
            except UnavailableError as error:
                return Refusal.of(error, screening.request_id)
            self._turns.admitted()
        return None

    def _answered(self) -> list[bytes]:
        if self._turns:
            self._slots.release()
        return self._turns.answered()

    async def _end_turn(self) -> None:
        self._changed.notify_all()
        await self._write_all(self._answered())

    async def _write_all(self, messages: list[bytes]) -> None:
        for message in messages:
            await self._write(message)

    async def _expire(self) -> None:
        with suppress(Exception):  # a write that fails ends the call, which its owner sees
            while True:
                await asyncio.sleep(self._turns.patience)
                async with self._changed:
                    if self._turns and not self._turns.patience:
                        await self._end_turn()
