"""The gate as a process, between a client and an upstream that records what reaches it."""

import gzip
import http.client
import signal
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import recording_upstream
from recording_upstream import RecordingUpstream
from served_contracts import JSON_LENGTH, audio_contract, binary_request, json_request
from servers import eventually, free_port, gate, metric

from shapegate.app.server.connections import MAX_HEAD_BYTES

INFER = "/v2/models/audio/infer"
GOOD, BAD = json_request(8), json_request(7)


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "audio.json"
    audio_contract(basis="trace").save(path)
    return "--contract", f"audio={path}", "--max-body-mb", "1"


@pytest.fixture(scope="module")
def upstream():
    with RecordingUpstream() as server:
        yield server


@pytest.fixture
def seen(upstream):
    upstream.seen.clear()
    upstream.released.clear()
    return upstream.seen


@pytest.fixture(scope="module")
def strict(upstream, flags):
    with gate(upstream.url, *flags, "--max-requests", 2) as server:
        yield server


@pytest.fixture(scope="module")
def lenient(upstream, flags):
    with gate(upstream.url, *flags, "--allow-unknown", "--pass-path", "/v2/logging") as server:
        yield server


@pytest.fixture(scope="module")
def hasty(upstream, flags):
    """Only for the tests of its time limits, since a stall of the machine can exceed them."""
    with gate(upstream.url, *flags, "--upstream-seconds", 3, "--body-seconds", 2) as server:
        yield server


@pytest.fixture(scope="module")
def shadow(upstream, flags):
    with gate(upstream.url, *flags, SHAPEGATE_SHADOW="true") as server:
        yield server


def send(server, body=GOOD, headers=None, path=INFER, method="POST"):
    """Unlike most clients, this one leaves the path and the response as they are."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


def compressed(compress, encoding):
    body, headers = binary_request(1, 2, 8)
    return compress(body), headers | {"Content-Encoding": encoding}


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (GOOD, {}),
        (b" \n" + GOOD, {"Content-Type": "text/plain", "Authorization": "Bearer x", "Cookie": "c=3"}),
        binary_request(3, 2, 30_000),
        compressed(gzip.compress, "gzip"),
        compressed(zlib.compress, "deflate"),
        (bytes(4 * 2 * 8), {JSON_LENGTH: "0"}),
    ],
    ids=["json", "headers", "binary", "gzip", "deflate", "raw"],
)
def test_an_admitted_request_and_its_response_pass_unchanged(strict, seen, body, headers):
    target = "/v2/models/audio/versions/2/infer?a=%2f+b&a"
    response = send(strict, body, headers, target)
    implicit = {"Host": f"127.0.0.1:{strict.port}", "Accept-Encoding": "identity", "Content-Length": str(len(body))}
    [request] = seen
    assert (request.line, request.body) == (f"POST {target} HTTP/1.1", body)
    assert sorted(request.headers) == sorted((name.lower(), value) for name, value in (implicit | headers).items())
    assert (response.status, response.body) == (200, recording_upstream.BODY)
    lines = "".join(f"{name}: {value}\r\n" for name, value in response.getheaders() if name != "content-length")
    assert lines.encode() == recording_upstream.HEADERS.lower()


def test_a_chunked_request_passes_whole(strict, seen):
    assert send(strict, iter([GOOD[:9], GOOD[9:]])).status == 200
    assert seen[0].body == GOOD


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "Upgrade, HTTP2-Settings, close"])
def test_an_offer_of_http2_is_declined_and_the_body_kept(strict, seen, connection, chunked):
    offer = {"Connection": connection, "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    assert [send(strict, [body] if chunked else body, offer).status for body in (GOOD, BAD)] == [200, 400]
    [request] = seen
    assert request.body == GOOD and not {"upgrade", "http2-settings"} & set(dict(request.headers))


def test_headers_have_a_limit(strict, seen):
    assert send(strict, headers={"Authorization": "a" * 30_000}).status == 200
    with socket.create_connection(("127.0.0.1", strict.port), timeout=20) as connection:
        connection.sendall(b"GET /v2 HTTP/1.1\r\nA: ".ljust(MAX_HEAD_BYTES + 1, b"a"))
        assert connection.recv(99).startswith(b"HTTP/1.1 400")


def test_a_connection_header_cannot_strip_what_was_checked(strict, seen):
    body, headers = binary_request(1, 2, 8)
    assert send(strict, body, headers | {"Connection": f"{JSON_LENGTH}, X-Hop", "X-Hop": "1"}).status == 200
    assert JSON_LENGTH.lower() in dict(seen[0].headers) and "x-hop" not in dict(seen[0].headers)


def test_a_refusal_states_the_rule_and_the_nearest_shape(strict, seen):
    response = strict.http.post(INFER, content=BAD)
    assert (response.status_code, list(response.json()), seen) == (400, ["error"], [])
    assert "x.shape[2] is 7, but samples must be a multiple of 4" in response.json()["error"]
    assert "x=1x2x8" in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (*binary_request(1, 2, 7), 400),
        (gzip.compress(BAD), {"Content-Encoding": "gzip"}, 400),
        (bytes(4 * 2 * 7), {JSON_LENGTH: "0"}, 400),
        (GOOD.replace(b"0.5, ", b"", 1), {}, 400),
        (GOOD.replace(b"8]", b"8.0]"), {}, 400),
        (b"", {}, 400),
        (GOOD, {"Content-Encoding": "br"}, 415),
        (gzip.compress(GOOD + b" " * (2 << 20)), {"Content-Encoding": "gzip"}, 413),
        (GOOD + b" " * (1 << 20), {}, 413),
        ([GOOD, b" " * (1 << 20)], {}, 413),
    ],
    ids=range(10),
)
def test_refused_requests_never_arrive(strict, seen, body, headers, status):
    response = send(strict, body, headers)
    assert (response.status, seen) == (status, [])
    assert response.body.startswith(b'{"error": ')


@pytest.mark.parametrize(
    "target",
    [
        *(f"{method} {INFER}" for method in ("GET", "PUT", "PATCH", "OPTIONS")),
        *(f"POST /v2/models/audio/{verb}" for verb in ("generate", "generate_stream", "infer_stream", "INFER")),
        *(f"POST {INFER}{suffix}" for suffix in ("/", ";a", "%20", "%00", "/.", "/../infer")),
        *(f"POST /v2/models/{name}/infer" for name in ("%61udio", "%2561udio", "AUDIO", "audio;a", "audio%20")),
        *(f"POST /v2/models/{name}/infer" for name in ("audio.", "other/../audio", "other%2F..%2Faudio", "./audio")),
        *(f"POST /v2/models/{name}/infer" for name in ("other\\..\\audio", "audio/", "audio%00", "audio%3Fa", "..")),
        "POST /v2/models/other/versions/../infer",
        "POST /v2/models/other/versions/%2e%2e%2f%2e%2e%2faudio/infer",
        "POST //v2/models/audio/infer",
        "POST /V2/models/audio/infer",
        "POST /v1/models/audio:predict",
        "POST /v2/repository/models/audio/unload",
        "POST /inference.GRPCInferenceService/ModelInfer",
        f"CONNECT {INFER}",
        "GET /v2/health/live",  # with a body
    ],
)
def test_no_other_route_reaches_a_guarded_model(lenient, seen, target):
    method, path = target.split()
    assert 400 <= send(lenient, GOOD, path=path, method=method).status < 500
    assert seen == []


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("path", ["/v2", "/v2/health/ready", "/v2/models/audio", "/v2/models/other/versions/1/ready"])
def test_health_and_metadata_pass(strict, seen, method, path):
    assert send(strict, None, path=path, method=method).status == 200
    assert seen[0].line == f"{method} {path} HTTP/1.1"


@pytest.mark.parametrize("path", ["/v2/models/other/infer", "/v2/models/other/generate", "/v2/logging"])
def test_the_operator_decides_what_passes_unchecked(strict, lenient, seen, path):
    assert send(strict, BAD, path=path).status in (400, 404)
    assert seen == []
    assert send(lenient, BAD, path=path).status == 200
    assert seen[0].body == BAD


def test_shadow_mode_passes_everything_and_counts(shadow, seen):
    huge = GOOD + b" " * (3 << 20)
    bodies = [BAD, b"not json", huge, [huge[:999], huge[999:]], GOOD]
    assert [send(shadow, body).status for body in bodies] == [200] * 5
    assert send(shadow, GOOD, path="/v1/models/audio:predict").status == 200
    assert [request.body for request in seen] == [BAD, b"not json", huge, huge, GOOD, GOOD]
    assert metric(shadow, "shapegate_verdicts_total", model="audio", verdict="would_refuse") == 4
    assert metric(shadow, "shapegate_verdicts_total", model="audio", verdict="admitted") == 1
    reasons = [event["reason"] for event in shadow.events() if event["message"] == "would_refuse"]
    assert len(reasons) == 5 and "multiple of 4" in reasons[0]


def test_it_warns_of_a_contract_from_a_single_trace(strict):
    [warning] = [event for event in strict.events() if "basis" in event]
    assert (warning["level"], warning["model"]) == ("warning", "audio") and "single trace" in warning["message"]


def test_metrics_and_logs_hold_nothing_that_a_client_chose(strict):
    broken = {"model": "audio", "guard": "x.shape[2] % 4 == 0"}
    before = metric(strict, "shapegate_violations_total", **broken)
    send(strict, BAD.replace(b"0.5", b"0.987654"))
    send(strict, BAD.replace(b"0.5", b"0.987654.3"))
    send(strict, GOOD.replace(b'"x"', b'"invented"'))
    send(strict, path="/v2/models/invented/infer")
    assert metric(strict, "shapegate_violations_total", **broken) == before + 1
    assert "invented" not in strict.http.get("/metrics").text
    assert "987654" not in strict.log


@pytest.mark.parametrize(
    ("action", "status"), [("drop", 502), ("garbage", 502), ("hold", 504), ("fail", 500), ("redirect", 307)]
)
def test_an_upstream_failure_costs_that_request_alone(lenient, hasty, seen, action, status):
    server = hasty if action == "hold" else lenient
    statuses = [send(server, headers=headers).status for headers in ({}, {"X-Do": action}, {}, {})]
    assert statuses == [200, status, 200, 200]
    assert len(seen) == 4  # nothing was sent twice


def test_a_truncated_response_does_not_look_complete(strict):
    with pytest.raises(http.client.IncompleteRead):
        send(strict, headers={"X-Do": "truncate"})
    assert send(strict).status == 200


def test_a_full_queue_refuses_at_once(strict, upstream, seen):
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(send, strict, headers={"X-Do": "hold"}) for _ in range(2)]
        eventually(lambda: len(seen) == 2)
        assert send(strict).status == 503
        assert send(strict, None, path="/v2/health/live", method="GET").status == 200
        upstream.released.set()
        assert [future.result().status for future in slow] == [200, 200]


@pytest.mark.parametrize("action", ["chunks", "until closed", "twice"])
def test_an_answer_in_any_framing_passes_and_spoils_no_other(strict, action):
    odd, usual = send(strict, headers={"X-Do": action}), send(strict)
    assert (odd.status, odd.body, odd.getheader("link"), usual.body) == (200, b"abc", None, recording_upstream.BODY)


def started(server, action, body=GOOD, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    connection.request("POST", INFER, body, {"X-Do": action} | (headers or {}))
    return connection


@pytest.mark.parametrize("action", ["wait", "flood"])
def test_a_hang_up_frees_the_slot_and_reaches_the_model_server(strict, upstream, seen, action):
    before, clients = (
        upstream.hung_up,
        [started(strict, action), started(strict, action, *binary_request(1, 2, 90_000))],
    )
    eventually(lambda: len(seen) == 2)
    assert send(strict).status == 503
    for client in clients:
        client.close()
    eventually(lambda: upstream.hung_up == before + 2)
    assert send(strict).status == 200


def test_a_client_that_never_reads_is_cut_off(hasty, upstream):
    before, memory = upstream.hung_up, psutil.Process(hasty.process.pid).memory_info().rss
    with closing(started(hasty, "flood")):
        eventually(lambda: upstream.hung_up > before, seconds=45)  # less than the default limits
        assert psutil.Process(hasty.process.pid).memory_info().rss < memory + (20 << 20)


def test_a_body_that_stalls_or_never_starts_is_given_up(hasty, seen):
    head = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n" % INFER.encode()
    address = "127.0.0.1", hasty.port
    with socket.create_connection(address, 20) as stalled, socket.create_connection(address, 20) as silent:
        stalled.sendall(head + b"{")
        silent.sendall(head)
        assert [connection.recv(12) for connection in (stalled, silent)] == [b"HTTP/1.1 408"] * 2
    assert seen == []


def assert_no_body_is_kept(server, status):
    body, headers = binary_request(1, 2, 5 << 19)  # 20 MB
    before = psutil.Process(server.process.pid).memory_info().rss
    assert [send(server, body, headers).status for _ in range(10)] == [status] * 10
    assert psutil.Process(server.process.pid).memory_info().rss < before + 4 * len(body)


def test_an_upstream_that_comes_late_and_a_graceful_shutdown(flags):
    port = free_port()
    with gate(f"127.0.0.1:{port}", *flags[:2]) as server:
        assert (send(server).status, send(server, BAD).status) == (502, 400)
        assert_no_body_is_kept(server, 502)
        assert server.http.get("/readyz").status_code == 503
        with ThreadPoolExecutor() as pool, RecordingUpstream(port) as upstream:
            eventually(lambda: server.http.get("/readyz").status_code == 200)
            pending = pool.submit(send, server, headers={"X-Do": "hold"})
            eventually(lambda: any(request.body == GOOD for request in upstream.seen))
            server.process.send_signal(signal.SIGTERM)
            eventually(lambda: "Shutting down" in server.log)
            upstream.released.set()
            assert pending.result().status == 200
        assert server.process.wait(30) == 0
        assert "error" not in [event["level"] for event in server.events()]


def test_bodies_that_a_stalled_upstream_did_not_take_are_not_kept(flags):
    with (
        socket.create_server(("127.0.0.1", 0)) as deaf,
        gate(f"127.0.0.1:{deaf.getsockname()[1]}", *flags[:2], "--upstream-seconds", 0.1) as server,
    ):
        assert_no_body_is_kept(server, 504)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--contract", "m=c.json"], "--upstream"),
        (["--upstream", "ftp://127.0.0.1", "--shadow"], "--upstream"),
        (["--upstream", "127.0.0.1:1"], "needs --contract"),
        (["--upstream", "127.0.0.1:1", "--contract", "c.json"], "MODEL=FILE"),
        (["--upstream", "127.0.0.1:1", "--contract", "a/b=c.json"], "MODEL=FILE"),
        (["--upstream", "127.0.0.1:1", "--contract", "m=missing.json"], "cannot read missing.json"),
        (["--upstream", "127.0.0.1:1", "--database", "mysql://127.0.0.1/a"], "SQLite or PostgreSQL"),
        (["--upstream", "127.0.0.1:1", "--models", "missing"], "missing is no folder"),
        (["--upstream", "127.0.0.1:1", "--shadow", "--grpc-port", "1"], "needs both"),
        (["--upstream", "127.0.0.1:1", "--shadow", "--grpc-upstream", "127.0.0.1"], "--grpc-upstream"),
        (["--upstream", "127.0.0.1:1", "--shadow", "--port", "70000"], "--port"),
    ],
)
def test_mistakes_are_reported_before_it_starts(shapegate, monkeypatch, arguments, message):
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)
    status, _, err = shapegate("gate", *arguments)
    assert status == 2 and message in err
