"""No request to the service hurts another."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from needs import need_module
from served_contracts import audio_contract
from servers import eventually, metric, service

from shapegate.guards.contracts import Contract
from shapegate.guards.contracts.check.deferred_checks import DeferredChecks

# Far more than a test waits for.
LONG_JOB = "".join(f"(a{n} * a{n + 1} + a{n + 2}) % {n + 7} != {n % 5}\n" for n in range(20_000)).encode()


def start_job(server):
    client = socket.create_connection(("127.0.0.1", server.port))
    client.sendall(b"POST /v1/minimize HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(LONG_JOB))
    client.sendall(LONG_JOB)
    return client


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_jobs_end_with_their_clients_and_with_the_service(tmp_path):
    with service("--database", tmp_path / "db", "--jobs", 1) as server:
        family = psutil.Process(server.process.pid)

        def jobs():
            return [job for child in family.children() for job in child.children()]

        clients = [start_job(server) for _ in range(3)]
        eventually(lambda: metric(server, "shapegate_jobs_pending") == 3)
        [running] = eventually(jobs)
        for client in reversed(clients):
            client.close()
        eventually(lambda: metric(server, "shapegate_jobs_total", outcome="abandoned") == 3)
        eventually(lambda: is_gone(running) and not jobs(), seconds=10)
        assert server.http.post("/v1/minimize", content="n > 1").is_success
        assert {event["level"] for event in server.events()} == {"info"}

        eventually(lambda: not jobs())
        with start_job(server):
            eventually(jobs)
            processes = family.children(recursive=True)
            server.process.kill()
            eventually(lambda: all(map(is_gone, processes)), seconds=10)


@pytest.fixture
def stored(client):
    client.put("/v1/contracts/audio", content=audio_contract().to_text()).raise_for_status()
    return "/v1/contracts/audio"


def test_a_long_refusal_delays_no_other_answer(client, stored, monkeypatch):
    check, searching, release = Contract.check, threading.Event(), threading.Event()

    def slow_to_refuse(contract, inputs, **options):
        if not contract.admits(inputs):
            searching.set()
            assert release.wait(20)
        return check(contract, inputs, **options)

    monkeypatch.setattr(Contract, "check", slow_to_refuse)
    with ThreadPoolExecutor() as pool:
        refused = pool.submit(client.post, f"{stored}/check", json=[{"inputs": {"x": [1, 2, 5]}}] * 3)
        assert searching.wait(20)
        assert client.get("/healthz").is_success
        assert client.post(f"{stored}/check", json={"inputs": {"x": [1, 2, 4]}}).json()["admitted"]
        assert not refused.done()
        release.set()
        assert [verdict["nearest"] for verdict in refused.result().json()] == [{"x": [1, 2, 4]}] * 3


def test_values_that_take_long_to_check_delay_no_other_answer(client, monkeypatch):
    need_module("onnx")
    from onnx_models import contract_of

    indices = "s = Shape(x) n = Squeeze(s) r = Range(zero, n, one) a = Mul(r, k) i = Mod(a, seven) y = Gather(x, i)"
    constants = "<int64 zero = {0}, int64 one = {1}, int64 seven = {7}>"
    contract = contract_of(f"g (float[n] x, int64 k) => (float[n] y) {constants} {{ {indices} }}")
    client.put("/v1/contracts/indices", content=contract.to_text()).raise_for_status()
    run, working, release = DeferredChecks.run, threading.Event(), threading.Event()

    def slow_to_run(checks, inputs):
        working.set()
        assert release.wait(20)
        return run(checks, inputs)

    monkeypatch.setattr(DeferredChecks, "run", slow_to_run)
    with ThreadPoolExecutor() as pool:
        request = {"inputs": {"x": [100], "k": {"shape": [], "data": [3]}}}
        answer = pool.submit(client.post, "/v1/contracts/indices/check", json=request)
        assert working.wait(20) and client.get("/healthz").is_success and not answer.done()
        release.set()
        assert answer.result().json()["certain"]


def test_a_compressed_check_is_told_so(client, stored):
    body = gzip.compress(json.dumps({"inputs": {"x": [1, 2, 4]}}).encode())
    assert client.post(f"{stored}/check", content=body, headers={"Content-Encoding": "gzip"}).status_code == 415


STRAYS = [
    *(
        "null",
        "Unauthorized\n",
        "404",
        "true",
        "not found",
        "Not Found",
        "404: Not Found",
        "n/a",
        "rate-limited",
        "(null)",
    ),
    *(
        "\ufeffOK\r\n",
        "# status=401\nForbidden",
        '"Unauthorized"',
        "",
        "[]",
        "{}",
        '{"error": "no"}',
        '{"asserts": []}',
    ),
    *('{"detail": "Not Found"}', '{"inputs": {}}', '{"guards": []}', "<html><body>502 Bad Gateway</body></html>"),
    pytest.param("null\n" * 1000, id="many nulls"),
    "version https://lfs.test/spec/v1\noid sha256:4d7a\nsize 12345\n",
]


@pytest.mark.parametrize("body", STRAYS)
def test_a_stray_body_replaces_no_contract(client, body):
    kept, _ = client.app.state.catalog.store.put("kept", audio_contract().to_text(), "model")
    assert client.put("/v1/contracts/kept", content=body).status_code == 400
    assert client.get("/v1/contracts/kept").headers["Shapegate-Version"] == str(kept.version)


@pytest.mark.parametrize(("query", "trace"), [("", "n % 2 == 1"), ("", "n in (1, 3)"), ("?format=text", "n % 2")])
def test_a_short_trace_is_still_stored(client, query, trace):
    assert client.put(f"/v1/contracts/odd{query}", content=trace).is_success
    verdicts = client.post("/v1/contracts/odd/check", json=[{"inputs": {"n": n}} for n in (3, 4)]).json()
    assert [verdict["admitted"] for verdict in verdicts] == [True, False]
