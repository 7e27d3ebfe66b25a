"""The gate's check inside a gRPC server of either kind. Other methods than the two for inference are left alone."""

import contextvars
import inspect
import queue
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import grpc

from ....guards.contracts import Contract
from ...errors import MEGABYTE
from ..admission import Admission
from ..slots import Slots
from .screen import INFER, STREAM_INFER, Screening
from .streams import MAX_WAITING, GuardedStream, Turns

_TURN_SECONDS = 60


class _Interceptor:
    def __init__(
        self,
        contracts: Mapping[str, Contract],
        *,
        shadow: bool = False,
        allow_unknown: bool = False,
        max_body_mb: float = 64,
    ) -> None:
        """`contracts` maps model names to contracts, and may change while it runs."""
        self._admission = Admission(contracts, shadow, allow_unknown, allow_shared_memory=True)
        self._limit = int(max_body_mb * MEGABYTE)

    def _screen(self, message: bytes) -> Screening:
        return Screening(self._admission, message, self._limit)


def _codec(handler: Any) -> tuple[Callable[[bytes], Any], Callable[[Any], bytes]]:
    return handler.request_deserializer or bytes, handler.response_serializer or bytes


class AdmissionInterceptor(_Interceptor, grpc.ServerInterceptor):
    """For `grpc.server`. Lets a request reach the servicer only if its model's contract admits it."""

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None or method not in (INFER, STREAM_INFER):
            return handler
        if method == STREAM_INFER:
            return grpc.stream_stream_rpc_method_handler(
                lambda *call: _ThreadedStream(self._screen, handler).run(*call)
            )

        def infer(message: bytes, context: Any) -> Any:
            if refusal := self._screen(message).check_here().refusal:
                context.abort(refusal.code, refusal.message)
            return handler.unary_unary(_codec(handler)[0](message), context)

        return grpc.unary_unary_rpc_method_handler(infer, response_serializer=handler.response_serializer)


class _ThreadedStream:
    """The servicer runs in a thread of its own, since a refusal must go out while it waits for its next request."""

    def __init__(self, screen: Callable[[bytes], Screening], handler: Any) -> None:
        self._screen, self._handler = screen, handler
        self._turns, self._lock = Turns(_TURN_SECONDS), threading.Lock()
        self._outbox: queue.Queue[bytes | Exception | None] = queue.Queue(1)

    def run(self, messages: Iterator[bytes], context: Any) -> Iterator[bytes]:
        self._context = context
        threading.Thread(target=contextvars.copy_context().run, args=(self._serve, messages), daemon=True).start()
        while context.is_active():
            with suppress(queue.Empty):
                item = self._outbox.get(timeout=1)
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                yield item

    def _serve(self, messages: Iterator[bytes]) -> None:
        try:
            for response in self._handler.stream_stream(self._requests(messages), self._context):
                with self._lock:
                    self._put(_codec(self._handler)[1](response), *self._turns.answered())
                if not self._context.is_active():
                    return
            with self._lock:
                self._put(*(message for _ in range(len(self._turns)) for message in self._turns.answered()), None)
        except Exception as error:
            self._put(error)

    def _requests(self, messages: Iterator[bytes]) -> Iterator[Any]:
        turns = self._turns
        for message in messages:
            refusal = self._screen(message).check_here().refusal
            with self._lock:
                if refusal is None:
                    turns.admitted()
                else:
                    self._put(*turns.refused(refusal))
                while turns.waiting > MAX_WAITING:
                    self._put(*turns.answered())
            if refusal is None:
                yield _codec(self._handler)[0](message)

    def _put(self, *items: bytes | Exception | None) -> None:
        for item in items:
            while self._context.is_active():
                with suppress(queue.Full):
                    self._outbox.put(item, timeout=1)
                    break


class AsyncAdmissionInterceptor(_Interceptor, grpc.aio.ServerInterceptor):
    """For `grpc.aio.server`, with a servicer whose inference methods are `async`."""

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if handler is None or method not in (INFER, STREAM_INFER):
            return handler
        decode, encode = _codec(handler)

        def screen(message: bytes) -> Awaitable[Screening]:
            return self._screen(message).check()

        async def infer(message: bytes, context: Any) -> Any:
            if refusal := (await screen(message)).refusal:
                await context.abort(refusal.code, refusal.message)
            response = handler.unary_unary(decode(message), context)
            return await response if inspect.isawaitable(response) else response

        async def stream_infer(messages: AsyncIterator[bytes], context: Any) -> None:
            async with GuardedStream(screen, context.write, _TURN_SECONDS, Slots(sys.maxsize)) as stream:
                requests = (decode(message) async for message in stream.requests(messages))
                inner = _Context(context, requests, lambda response: stream.answer(encode(response)))
                responses = handler.stream_stream(requests, inner)
                if inspect.isawaitable(responses):
                    await responses
                else:
                    async for response in responses:
                        await inner.write(response)

        if method == STREAM_INFER:
            return grpc.stream_stream_rpc_method_handler(stream_infer)
        return grpc.unary_unary_rpc_method_handler(infer, response_serializer=handler.response_serializer)


class _Context:
    """A servicer may use `read` and `write` in place of iterating and yielding."""

    def __init__(self, context: Any, requests: AsyncIterator[Any], write: Callable[[Any], Awaitable[None]]) -> None:
        self._context, self._requests, self.write = context, requests, write

    async def read(self) -> Any:
        return await anext(self._requests, grpc.aio.EOF)  # type: ignore[attr-defined]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)
