"""The gate's gRPC port. It has no serializers, so admitted bytes pass as they came, and it never sends them twice."""

import asyncio
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import grpc

from ...errors import MEGABYTE, UnavailableError
from ...memory import drop_tracebacks
from ...settings import GateSettings
from ..admission import Admission
from ..routes import Route
from ..slots import Slots, record_failure
from .doorway import WINDOW, Doorway
from .messages import says_ready
from .room import Room
from .screen import INFER, SERVICE, STREAM_INFER, Refusal, Screening
from .streams import GuardedStream

_READING = "ServerLive ServerReady ModelReady ServerMetadata ModelMetadata ModelConfig ModelStatistics RepositoryIndex"
_PASSED = {"/grpc.health.v1.Health/Check", *(SERVICE + name for name in _READING.split())}
_SHARED_MEMORY = {
    f"{SERVICE}{kind}SharedMemory{verb}" for kind in ("System", "Cuda") for verb in ("Status", "Register", "Unregister")
}
_NO_ROOM = "too many large requests are in progress; try again shortly"
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_retries": 0,
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,  # by default a server that is back goes unused for up to two minutes
}
_COPIES = 2  # of a message at once: Python's, and that of grpcio on its way in or out
_READY_SECONDS = 2
_FLUSH_SECONDS = 0.2  # for the ends of the last answers to pass the doorway
_IDLE_SECONDS = 75
_MAX_STREAMS = 512  # of one connection


class GrpcProxy(grpc.GenericRpcHandler):
    def __init__(self, settings: GateSettings, admission: Admission, slots: Slots) -> None:
        self._settings, self._admission, self._slots = settings, admission, slots
        self._limit = int(settings.max_body_mb * MEGABYTE)
        self._room = Room(int(settings.buffer_mb * MEGABYTE) // _COPIES)
        self._handlers = {
            INFER: grpc.unary_unary_rpc_method_handler(self._infer),
            STREAM_INFER: grpc.stream_stream_rpc_method_handler(self._stream_infer),
        }

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        settings = self._settings
        server = grpc.aio.server(handlers=[self], options=self._server_options())
        with tempfile.TemporaryDirectory(prefix="shapegate-grpc-") as folder:
            async with _channel(settings.grpc_upstream or "") as self._channel:
                self._infer_upstream = self._channel.unary_unary(INFER)
                server.add_insecure_port(f"unix:{folder}/socket")
                await server.start()
                try:
                    door = await self._listen(partial(Doorway, f"{folder}/socket", self._room, settings.body_seconds))
                    try:
                        yield
                    finally:
                        door.close()
                finally:
                    await server.stop(settings.shutdown_seconds)
                    await asyncio.sleep(_FLUSH_SECONDS)

    async def upstream_is_ready(self) -> bool:
        try:
            return says_ready(await self._channel.unary_unary(f"{SERVICE}ServerReady")(b"", timeout=_READY_SECONDS))
        except grpc.RpcError:
            return False

    def service(self, handler_call_details: Any) -> Any:
        method = handler_call_details.method
        return self._handlers.get(method) or grpc.stream_stream_rpc_method_handler(partial(self._other, method))

    async def _listen(self, doorway: Callable[[], Doorway]) -> asyncio.Server:
        host, port, is_shared = self._settings.host, self._settings.grpc_port or 0, self._settings.workers > 1
        try:
            return await asyncio.get_running_loop().create_server(
                doorway, host, port, reuse_port=is_shared, backlog=2048
            )
        except OSError as error:
            raise UnavailableError(f"cannot serve gRPC on {host}:{port}: {error.strerror}") from None

    def _server_options(self) -> list[tuple[str, int]]:
        patience = min(int(self._settings.body_seconds * 1000), 1 << 30)
        options = {
            "grpc.max_receive_message_length": -1 if self._settings.shadow else min(self._limit, (1 << 31) - 1),
            "grpc.max_concurrent_streams": _MAX_STREAMS,
            "grpc.http2.bdp_probe": 0,  # it would widen the window that the doorway relies on
            "grpc.http2.lookahead_bytes": WINDOW,
            "grpc.http2.max_frame_size": WINDOW,
            "grpc.server_handshake_timeout_ms": min(patience, 30_000),
            "grpc.max_connection_idle_ms": _IDLE_SECONDS * 1000,
            "grpc.keepalive_time_ms": patience,
            "grpc.http2.ping_timeout_ms": patience,
            "grpc.keepalive_timeout_ms": patience,
            "grpc.keepalive_permit_without_calls": 1,
            "grpc.http2.max_pings_without_data": 0,
            "grpc.http2.max_ping_strikes": 0,  # whatever keepalive the model server allowed its clients
        }
        return list(options.items())

    async def _screen(self, message: bytes) -> Screening:
        is_too_much = self._room.overflows(len(message))
        screening = await Screening(self._admission, message, self._limit).check()
        if is_too_much and screening.refusal is None:
            screening.refusal = Refusal.of(UnavailableError(_NO_ROOM), screening.request_id)
        return screening

    def _record(self, code: grpc.StatusCode, is_our_deadline: bool) -> None:
        if code == grpc.StatusCode.DEADLINE_EXCEEDED and is_our_deadline:
            record_failure("timeout")
        elif code == grpc.StatusCode.UNAVAILABLE and self._channel.get_state() != grpc.ChannelConnectivity.READY:
            record_failure("unreachable")

    async def _infer(self, message: bytes, context: Any) -> bytes | None:
        size = len(message)
        self._room.take(size)
        try:
            refusal = (await self._screen(message)).refusal
            if refusal is None:
                return await self._ask(message, context)
        except UnavailableError as error:
            refusal = Refusal.of(error)
        finally:
            self._room.release(size)
        return _end(context, refusal.code, refusal.message)

    async def _ask(self, message: bytes, context: Any) -> bytes | None:
        remaining, most = context.time_remaining(), self._settings.upstream_seconds
        self._slots.take()
        try:
            timeout = most if remaining is None else min(remaining, most)
            call = self._infer_upstream(message, timeout=timeout, metadata=context.invocation_metadata())
            try:
                response = await call  # cancelling the handler cancels it
            except grpc.RpcError as error:
                drop_tracebacks(error)
                response = None
                self._record(await call.code(), timeout == most)
        finally:
            self._slots.release()
        await _pass_headers(call, context)
        await _pass_status(call, context)
        return response

    async def _stream_infer(self, messages: AsyncIterable[bytes], context: Any) -> None:
        outlet = _Outlet(context, self._settings.body_seconds)
        async with GuardedStream(self._screen, outlet.write, self._settings.upstream_seconds, self._slots) as stream:
            await self._relay(STREAM_INFER, stream.requests(self._counted(messages)), stream.answer, outlet)

    async def _other(self, method: str, messages: AsyncIterable[bytes], context: Any) -> None:
        """On the wire, a call of any kind is a stream."""
        is_passed = method in _PASSED or method in self._settings.pass_path
        route = Route("passed" if is_passed else "shared memory" if method in _SHARED_MEMORY else "unknown")
        try:
            self._admission.guard_for(route)
        except Exception as error:
            if self._admission.refuses(route, error):
                return _end(context, *Refusal.of(error)[:2])
        outlet = _Outlet(context, self._settings.body_seconds)
        most = self._settings.upstream_seconds if method in _PASSED else None
        return await self._relay(method, self._counted(messages), outlet.write, outlet, most)

    async def _relay(
        self,
        method: str,
        requests: AsyncIterator[bytes],
        answer: Callable[[bytes], Awaitable[None]],
        outlet: "_Outlet",
        most: float | None = None,
    ) -> None:
        context = outlet.context
        timeout = min((seconds for seconds in (context.time_remaining(), most) if seconds is not None), default=None)
        call = self._channel.stream_stream(method)(timeout=timeout, metadata=context.invocation_metadata())
        sending = asyncio.create_task(_send_all(requests, call, self._settings.upstream_seconds))
        try:
            await outlet.pass_headers(call)
            with suppress(grpc.RpcError):
                async for response in call:
                    await answer(response)
            self._record(await call.code(), timeout == most)
            await _pass_status(call, context)
        except asyncio.CancelledError as cancelled:
            cause = sending.exception() if sending.done() and not sending.cancelled() else None
            if not isinstance(cause, TimeoutError):
                raise cause or cancelled from None
            record_failure("timeout")
            _end(context, grpc.StatusCode.DEADLINE_EXCEEDED, "the model server did not take the request in time")
        finally:
            sending.cancel()
            call.cancel()

    async def _counted(self, messages: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        async for message in messages:
            size = len(message)
            self._room.take(size)
            try:
                yield message
            finally:
                self._room.release(size)
            del message


class _Outlet:
    """A stream's way to the client. Headers that the model server sends after a refusal has gone out come too late."""

    def __init__(self, context: Any, seconds: float) -> None:
        self.context, self._seconds = context, seconds
        self._lock, self._has_begun = asyncio.Lock(), False

    async def pass_headers(self, call: Any) -> None:
        await call.initial_metadata()
        async with self._lock:
            if not self._has_begun:
                await _pass_headers(call, self.context)

    async def write(self, message: bytes) -> None:
        async with self._lock, asyncio.timeout(self._seconds * (1 + len(message) / MEGABYTE)):
            self._has_begun = True
            await self.context.write(message)


def _channel(address: str) -> Any:
    url, options = urlsplit(address), list(_CHANNEL_OPTIONS.items())
    if url.scheme in ("grpcs", "https"):
        return grpc.aio.secure_channel(url.netloc, grpc.ssl_channel_credentials(), options)
    return grpc.aio.insecure_channel(url.netloc, options)


async def _send_all(requests: AsyncIterator[bytes], call: Any, seconds: float) -> None:
    try:
        async with aclosing(requests):  # type: ignore[type-var]
            async for message in requests:
                async with asyncio.timeout(seconds):
                    await call.write(message)
                del message
        await call.done_writing()
    except (grpc.RpcError, asyncio.InvalidStateError):
        pass  # the call has ended, and its reader learns how
    except Exception:
        call.cancel()
        raise


async def _pass_headers(call: Any, context: Any) -> None:
    if headers := await call.initial_metadata():
        await context.send_initial_metadata(tuple(headers))


async def _pass_status(call: Any, context: Any) -> None:
    if trailers := await call.trailing_metadata():
        context.set_trailing_metadata(tuple(trailers))
    if (code := await call.code()) != grpc.StatusCode.OK:
        _end(context, code, await call.details())


def _end(context: Any, code: grpc.StatusCode, details: str) -> None:
    """`abort` would raise, and its traceback keep the message until the next collection."""
    context.set_code(code)
    context.set_details(details)
