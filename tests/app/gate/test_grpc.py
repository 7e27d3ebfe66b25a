"""The gate's gRPC port as a process, and the interceptors, before a server that records what reaches it."""

import asyncio
import itertools
import queue
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest
from needs import need_module
from recording_upstream import RecordingUpstream
from served_contracts import audio_contract, json_request
from servers import eventually, free_port, gate, metric

grpc, schema = need_module("grpc"), need_module("tritonclient.grpc").service_pb2

from grpc_upstream import ANSWER, INFER, SERVICE, STREAM_INFER, UNLIMITED, GrpcUpstream, infer_request  # noqa: E402

from shapegate.app.gate.grpc import AdmissionInterceptor, AsyncAdmissionInterceptor  # noqa: E402

GOOD, BAD = infer_request(8), infer_request(7, id="second")
HOLD = [("x-do", "hold")]


@pytest.fixture(scope="module")
def running_upstream():
    with GrpcUpstream() as server:
        yield server


@pytest.fixture
def upstream(running_upstream):
    running_upstream.seen.clear()
    running_upstream.released.clear()
    running_upstream.cancelled = 0
    return running_upstream


@contextmanager
def started(upstream, folder, *flags):
    audio_contract().save(path := folder / "audio.json")
    flags += ("--contract", f"audio={path}", "--grpc-upstream", upstream.address, "--grpc-port", port := free_port())
    with (
        RecordingUpstream() as rest,
        gate(rest.url, *flags, ready="/readyz") as server,
        grpc.insecure_channel(f"127.0.0.1:{port}", UNLIMITED) as server.channel,
    ):
        server.infer, server.grpc_port = server.channel.unary_unary(INFER), port
        yield server


@pytest.fixture(scope="module")
def front(running_upstream, tmp_path_factory):
    limits = "--max-requests", 8, "--max-body-mb", 16, "--buffer-mb", 64
    with started(running_upstream, tmp_path_factory.mktemp("grpc"), "--allow-unknown", *limits) as server:
        yield server


def status(call, *arguments, **options):
    return call.future(*arguments, **options).code().name


@pytest.mark.parametrize(("action", "code"), [("label", "OK"), ("fail", "DATA_LOSS")])
@pytest.mark.parametrize("is_stream", [False, True])
def test_bytes_metadata_deadline_and_status_pass(front, upstream, action, code, is_stream):
    message, metadata = b"\x1a\x01a" + GOOD + b"\xf8\x07\x01", {"x-do": action, "token-bin": b"\0\1"}
    options = {"metadata": [*metadata.items()], "timeout": 40}
    if is_stream:
        call = front.channel.stream_stream(STREAM_INFER)(iter([message]), **options)
    else:
        call = front.infer.future(message, **options)
    assert code != "OK" or (list(call) if is_stream else [call.result()]) == [ANSWER]
    assert (call.code().name, call.details() or "") == (code, "" if code == "OK" else "ça va mal")
    assert list(call.initial_metadata()) == [("first", "1")]
    assert list(call.trailing_metadata()) == [("last-bin", b"\0\xff"), ("last-bin", b"2")]
    arrived, remaining = upstream.calls[-1]
    assert upstream.seen == [message] and metadata.items() <= arrived.items() and 20 < remaining < 41


@pytest.mark.parametrize(
    "message",
    [
        BAD,
        *(infer_request(7, model_name=name) for name in ("audio\0zz", "AUDIO", "", "other/../audio", "é" * 9000)),
        *(infer_request(8, model_version=version) for version in ("02", "+2", " 2", "2x", "2.9", "-1", "latest")),
        infer_request(7, model_name="other") + b"\x0a\x05audio",
        GOOD[:-1],
        b"",
    ],
    ids=range(16),
)
def test_what_is_invalid_or_ambiguous_never_arrives(front, upstream, message):
    assert (status(front.infer, message), upstream.seen) == ("INVALID_ARGUMENT", [])


def test_limits_and_methods(front, upstream):
    assert status(front.infer, infer_request(4 << 20)) == "RESOURCE_EXHAUSTED"
    for method in ("LogSettings", "SystemSharedMemoryRegister", "modelinfer"):
        assert status(front.channel.unary_unary(f"/{SERVICE}/{method}"), BAD) == "UNIMPLEMENTED"
    assert upstream.seen == []
    assert front.infer(infer_request(7, model_name="other")) == ANSWER
    assert len(front.infer(GOOD, metadata=[("x-do", "flood")])) == 30 << 20


def test_both_protocols_share_the_slots_and_a_cancelled_call_frees_its_own(front, upstream):
    def by_rest():
        return front.http.post("/v2/models/audio/infer", content=json_request(8)).status_code

    calls = [front.infer.future(GOOD, metadata=HOLD) for _ in range(7)]
    calls.append(front.channel.stream_stream(STREAM_INFER)(iter([GOOD]), metadata=HOLD))
    eventually(lambda: len(upstream.seen) == 8)
    assert (by_rest(), status(front.infer, GOOD)) == (503, "UNAVAILABLE")
    for call in calls:
        call.cancel()
    eventually(lambda: upstream.cancelled == 8)
    calls = [front.infer.future(GOOD, metadata=HOLD) for _ in range(8)]
    eventually(lambda: len(upstream.seen) == 16)
    upstream.released.set()
    assert [call.result() for call in calls] == [ANSWER] * 8 and by_rest() == 200


def converse(channel, upstream):
    outbox = queue.Queue()
    answers = channel.stream_stream(STREAM_INFER)(iter(outbox.get, None), metadata=HOLD, timeout=30)
    outbox.put(BAD)
    refusal = next(answers)
    told = schema.ModelStreamInferResponse.FromString(refusal)
    assert "multiple of 4" in told.error_message and told.infer_response.id == "second"
    messages = [GOOD, BAD, *[GOOD] * 30, *[BAD] * 100, GOOD, BAD]
    for message in (*messages, None):
        outbox.put(message)
    eventually(lambda: upstream.seen)
    upstream.released.set()
    assert list(answers) == [ANSWER if message == GOOD else refusal for message in messages]
    assert upstream.seen == [GOOD] * 32


def test_a_stream_keeps_its_order(front, upstream):
    converse(front.channel, upstream)


def test_large_messages_wait_outside_while_small_ones_pass(front, upstream):
    large, process = infer_request(15 << 17), psutil.Process(front.process.pid)
    before = process.memory_info().rss
    calls = [front.infer.future(large, metadata=HOLD) for _ in range(16)]
    eventually(lambda: len(upstream.seen) == 2)
    assert front.infer(infer_request(50_000), timeout=45) == ANSWER
    assert len(upstream.seen) == 3 and process.memory_info().rss < before + 8 * len(large)
    upstream.released.set()
    assert [call.result() for call in calls] == [ANSWER] * 16


def raw_call(front, data, *metadata):
    """A connection that has sent the start of a call, and then neither sends nor acknowledges anything but pings."""

    def frame(kind, flags, stream, payload):
        return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload

    fields = [(":method", "POST"), (":scheme", "http"), (":path", INFER), (":authority", "localhost")]
    fields += [("content-type", "application/grpc"), ("te", "trailers"), *metadata]
    block = b"".join(b"\0%c%s%c%s" % (len(key), key.encode(), len(value), value.encode()) for key, value in fields)
    with closing(socket.create_connection(("127.0.0.1", front.grpc_port), 20)) as connection:
        start = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"") + frame(4, 1, 0, b"")
        connection.sendall(start + frame(1, 4, 1, block) + frame(0, bool(metadata), 1, data))
        reader = connection.makefile("rb")
        while header := reader.read(9):
            first, flags, _ = struct.unpack(">IBI", header)
            payload = reader.read(first >> 8)
            if first & 255 == 6 and not flags:
                connection.sendall(frame(6, 1, 0, payload))
            if first & 255 == 3:
                return "reset"
    return "closed"


def test_a_stalled_upload_an_unread_answer_and_a_silent_connection_are_ended(upstream, tmp_path):
    with (
        started(upstream, tmp_path, "--body-seconds", 2) as front,
        socket.create_connection(("127.0.0.1", front.grpc_port), 20) as silent,
        ThreadPoolExecutor() as pool,
    ):
        upload = pool.submit(raw_call, front, struct.pack(">BI", 0, 15 << 20) + bytes(1000))
        assert raw_call(front, struct.pack(">BI", 0, len(GOOD)) + GOOD, ("x-do", "flood")) == upload.result() == "reset"
        while silent.recv(1000):
            pass


def test_a_model_server_that_stalls_holds_nothing_for_long(upstream, tmp_path):
    with started(upstream, tmp_path, "--upstream-seconds", 0.5) as front:
        stream = front.channel.stream_stream(STREAM_INFER)
        assert status(front.infer, GOOD, metadata=HOLD) == "DEADLINE_EXCEEDED"
        assert "multiple of 4" in str(next(stream(iter([GOOD, BAD]), metadata=HOLD, timeout=20)))
        call = stream(itertools.repeat(infer_request(1 << 20)), metadata=HOLD, timeout=20)
        assert (call.code().name, call.details()[-7:]) == ("DEADLINE_EXCEEDED", "in time")
        assert metric(front, "shapegate_upstream_failures_total", failure="timeout") == 2


def test_shadow_mode_passes_everything_and_counts(upstream, tmp_path):
    with started(upstream, tmp_path, "--shadow", "--max-body-mb", 1, "--workers", 2) as server:
        messages = [BAD, b"\xff", infer_request(1 << 18), GOOD]
        assert [server.infer(message) for message in messages] == [ANSWER] * 4
        assert list(server.channel.stream_stream(STREAM_INFER)(iter([BAD]))) == [ANSWER]
        assert server.channel.unary_unary(f"/{SERVICE}/LogSettings")(b"") == ANSWER
        assert upstream.seen == [*messages, BAD, b""]
        assert metric(server, "shapegate_verdicts_total", model="audio", verdict="would_refuse") == 3


def assert_it_guards(address, upstream):
    with grpc.insecure_channel(address) as channel:
        converse(channel, upstream)
        assert [status(channel.unary_unary(INFER), message) for message in (BAD, GOOD)] == ["INVALID_ARGUMENT", "OK"]
        assert BAD not in upstream.seen


def test_the_interceptor():
    with GrpcUpstream(AdmissionInterceptor({"audio": audio_contract()})) as upstream:
        assert_it_guards(upstream.address, upstream)


@pytest.mark.parametrize("style", ["ModelStreamInfer", "by_context"])
def test_the_async_interceptor(upstream, style):
    from tritonclient.grpc import service_pb2_grpc as services

    class Servicer(services.GRPCInferenceServiceServicer):
        async def ModelInfer(self, request, context):
            upstream.seen.append(request.SerializeToString())
            await asyncio.to_thread(upstream.released.wait)
            return schema.ModelInferResponse()

        async def ModelStreamInfer(self, requests, context):
            async for request in requests:
                yield schema.ModelStreamInferResponse(infer_response=await self.ModelInfer(request, context))

        async def by_context(self, _, context):
            while (request := await context.read()) is not grpc.aio.EOF:
                await context.write(
                    schema.ModelStreamInferResponse(infer_response=await self.ModelInfer(request, context))
                )

    async def scenario():
        server, servicer = (
            grpc.aio.server(interceptors=[AsyncAdmissionInterceptor({"audio": audio_contract()})]),
            Servicer(),
        )
        servicer.ModelStreamInfer = getattr(servicer, style)
        services.add_GRPCInferenceServiceServicer_to_server(servicer, server)
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        await server.start()
        try:
            await asyncio.to_thread(assert_it_guards, address, upstream)
        finally:
            upstream.released.set()
            await server.stop(0)

    asyncio.run(scenario())
