"""The service as real processes: replicas, outages, kills and overload."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from recording_upstream import RecordingUpstream
from served_contracts import audio_contract, json_request
from servers import SHAPEGATE, eventually, gate, metric, service

URL = "/v1/contracts/audio"


def put(server, multiple):
    return server.http.put(URL, content=audio_contract(multiple).to_text())


def check(server, samples):
    return server.http.post(f"{URL}/check", json={"inputs": {"x": [1, 2, samples]}})


def test_replicas_and_a_gate_follow_a_write_that_survives_a_kill(database):
    with (
        RecordingUpstream() as upstream,
        service("--database", database) as first,
        service(SHAPEGATE_DATABASE=database) as second,
        gate(upstream.url, "--database", database, ready="/readyz") as front,
    ):

        def infer():
            return front.http.post("/v2/models/audio/infer", content=json_request(4))

        assert "has no contract" in infer().json()["error"]
        assert put(first, 4).status_code == 201
        eventually(lambda: check(second, 4).json().get("admitted") and infer().status_code == 200, seconds=5)

        assert put(first, 8).json()["version"] == 2
        first.kill()
        eventually(lambda: check(second, 4).json()["version"] == 2 and "multiple of 8" in infer().text, seconds=5)

        assert second.http.delete(URL).status_code == 204
        eventually(lambda: "has no contract" in infer().text, seconds=5)


def test_checks_go_on_while_the_database_is_down(postgres):
    database = postgres.new_database()
    with RecordingUpstream() as upstream, service("--database", database) as server:
        put(server, 4).raise_for_status()
        postgres.stop()
        with gate(upstream.url, "--database", database, "--allow-unknown") as late:
            try:
                eventually(lambda: server.http.get("/readyz").json() == {"ready": True, "database": "down"})
                assert [check(server, samples).json()["admitted"] for samples in (4, 5)] == [True, False]
                refused = put(server, 8)
                assert refused.status_code == 503 and str(postgres.port) not in refused.text
                # It cannot know yet which models are guarded.
                assert late.http.get("/readyz").status_code == 503
                assert late.http.post("/v2/models/audio/infer", content=json_request(5)).status_code == 503
            finally:
                postgres.start()
            eventually(lambda: late.http.post("/v2/models/audio/infer", content=json_request(5)).status_code == 400)
        assert put(server, 8).json()["version"] == 2
        assert metric(server, "shapegate_database_failures_total") > 0


def test_workers_share_the_default_store_the_token_and_the_metrics(tmp_path):
    with service("--workers", 2, "--write-token", "w", XDG_DATA_HOME=str(tmp_path)) as server:
        eventually(lambda: server.log.count("Application startup complete") == 2, seconds=60)
        assert put(server, 4).status_code == 401
        server.http.headers.update({"Authorization": "Bearer w", "Connection": "close"})
        put(server, 4).raise_for_status()
        eventually(lambda: server.log.count("loaded a contract") == 2)
        with ThreadPoolExecutor(4) as pool:
            assert all(response.json()["admitted"] for response in pool.map(check, [server] * 40, [4] * 40))
        assert metric(server, "shapegate_verdicts_total", model="audio", verdict="admitted") == 40
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(20) == 0
        assert {event["level"] for event in server.events()} == {"info"}
    assert (tmp_path / "shapegate" / "contracts.db").exists()


def test_checks_are_answered_while_jobs_fill_the_workers(tmp_path):
    long_trace = json.dumps({"asserts": [f"(a{i} * a{i + 1} + {i}) % 7 < 6" for i in range(100_000)]})
    with service("--database", tmp_path / "db", "--jobs", 1, "--queue", 1, "--job-seconds", 1) as server:
        put(server, 4).raise_for_status()
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(server.http.post, "/v1/minimize", content=long_trace) for _ in range(2)]
            eventually(lambda: metric(server, "shapegate_jobs_pending") == 2)
            full = server.http.post("/v1/minimize", content="n > 1")
            assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
            with socket.create_connection(("127.0.0.1", server.port), timeout=20) as upload:  # before it is sent
                upload.sendall(b"POST /v1/minimize HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\n\r\n")
                assert upload.recv(99).startswith(b"HTTP/1.1 503")
            assert all(check(server, 4).json()["admitted"] for _ in range(10))
            assert not jobs[0].done() or not jobs[1].done()
            server.process.send_signal(signal.SIGTERM)  # those that it has accepted are still answered
            assert all(job.result().is_success or "limit of 1 seconds" in job.result().text for job in jobs)
        server.process.wait(20)
        with pytest.raises(httpx.TransportError):
            check(server, 4)


@pytest.mark.parametrize(
    ("flags", "starts"),
    [([], True), (["--host", "0.0.0.0"], False), (["--host", "::"], False)]
    + [(["--host", "0.0.0.0", flag], True) for flag in ("--allow-open", "--write-token=w", "--read-token=r")],
)
def test_it_leaves_loopback_only_with_a_token_or_when_told(shapegate, monkeypatch, flags, starts):
    hosts = []
    monkeypatch.setattr("shapegate.app.server.run", lambda _, settings: hosts.append(settings.host))
    status, _, err = shapegate("serve", *flags)
    if starts:
        assert (status, hosts) == (0, [flags[1] if flags else "127.0.0.1"])
    else:
        assert (status, hosts) == (2, []) and "SHAPEGATE_WRITE_TOKEN" in err


def test_a_flag_wins_over_its_variable(shapegate, monkeypatch):
    started = []
    monkeypatch.setattr("shapegate.app.server.run", lambda _, settings: started.append(settings))
    for name, value in {"PORT": "1", "UPSTREAM": "127.0.0.1:2", "CONTRACT": "a=a.json, b=b.json"}.items():
        monkeypatch.setenv(f"SHAPEGATE_{name}", value)
    shapegate("gate", "--port", 3, "--pass-path", "/a,b")
    [settings] = started
    assert (settings.host, settings.port, settings.upstream) == ("127.0.0.1", 3, "http://127.0.0.1:2")
    assert settings.contract == ["a=a.json", "b=b.json"]
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert type(settings)() == settings


def test_a_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        run = subprocess.run([*SHAPEGATE, "serve", "--port", port], capture_output=True, text=True, timeout=60)
    assert run.returncode == 5
    assert "address already in use" in run.stderr and "Traceback" not in run.stderr
