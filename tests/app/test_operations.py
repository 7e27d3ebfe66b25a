"""Replicas, outages, kills and overload. A server has a process of its own where that is what is tested."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from recording_upstream import RecordingUpstream
from served_contracts import audio_contract, json_request
from servers import PATIENCE, SHAPEGATE, eventually, metric, service

from shapegate.app.api import create_app
from shapegate.app.gate.application import Gate
from shapegate.app.settings import GateSettings
from shapegate.app.store.database import Store

URL = "/v1/contracts/audio"


@contextmanager
def in_this_process(app):
    with TestClient(app) as client:
        yield SimpleNamespace(http=client)


def put(server, multiple):
    return server.http.put(URL, content=audio_contract(multiple).to_text())


def check(server, samples):
    return server.http.post(f"{URL}/check", json={"inputs": {"x": [1, 2, samples]}})


def infer(server, samples):
    return server.http.post("/v2/models/audio/infer", content=json_request(samples))


def test_replicas_and_a_gate_follow_a_write_that_survives_a_kill(database, monkeypatch):
    with RecordingUpstream() as upstream, service("--database", database) as first:
        monkeypatch.setenv("SHAPEGATE_DATABASE", database)
        with (
            in_this_process(create_app()) as second,
            in_this_process(Gate(GateSettings(upstream=upstream.url))) as front,
        ):
            eventually(lambda: front.http.get("/readyz").is_success)
            assert "has no contract" in infer(front, 4).json()["error"]
            assert put(first, 4).status_code == 201
            eventually(lambda: check(second, 4).json().get("admitted") and infer(front, 4).is_success)

            assert put(first, 8).json()["version"] == 2
            first.kill()
            eventually(lambda: check(second, 4).json()["version"] == 2)
            eventually(lambda: "multiple of 8" in infer(front, 4).text)

            assert second.http.delete(URL).status_code == 204
            eventually(lambda: "has no contract" in infer(front, 4).text)


def test_checks_go_on_while_the_database_is_down(postgres, monkeypatch):
    monkeypatch.setenv("SHAPEGATE_DATABASE", postgres.new_database())
    with RecordingUpstream() as upstream, in_this_process(create_app()) as server, ExitStack() as later:
        put(server, 4).raise_for_status()
        failures = metric(server, "shapegate_database_failures_total")
        postgres.stop()
        try:
            eventually(lambda: metric(server, "shapegate_database_failures_total") > failures)
            eventually(lambda: server.http.get("/readyz").json() == {"ready": True, "database": "down"})
            assert [check(server, samples).json()["admitted"] for samples in (4, 5)] == [True, False]
            refused = put(server, 8)
            assert refused.status_code == 503 and str(postgres.port) not in refused.text
            # A gate that starts now cannot know which models are guarded.
            late = later.enter_context(in_this_process(Gate(GateSettings(upstream=upstream.url, allow_unknown=True))))
            assert (late.http.get("/readyz").status_code, infer(late, 5).status_code) == (503, 503)
        finally:
            postgres.start()
        eventually(lambda: infer(late, 5).status_code == 400)
        assert put(server, 8).json()["version"] == 2


@pytest.mark.slow
def test_workers_share_the_default_store_the_token_and_the_metrics(tmp_path):
    with service("--workers", 2, "--write-token", "w", XDG_DATA_HOME=str(tmp_path)) as server:
        eventually(lambda: server.log.count("Application startup complete") == 2)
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
    with closing(Store(str(tmp_path / "db"))) as store:
        store.put("audio", audio_contract().to_text(), "model")
    limits = "--jobs", 1, "--queue", 1, "--shutdown-seconds", PATIENCE
    with ThreadPoolExecutor() as pool, service("--database", tmp_path / "db", *limits) as server:
        children = psutil.Process(server.process.pid).children
        [forking] = eventually(lambda: [child for child in children() if "forkserver" in str(child.cmdline())])
        forking.suspend()  # so that the jobs take as long as the test needs
        jobs = [pool.submit(server.http.post, "/v1/minimize", content="n > 1") for _ in range(2)]
        eventually(lambda: metric(server, "shapegate_jobs_pending") == 2)
        full = server.http.post("/v1/minimize", content="n > 1")
        assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
        for path, status in (("/v1/minimize", 503), (f"{URL}/check", 413)):  # before the body is sent
            with socket.create_connection(("127.0.0.1", server.port), timeout=20) as upload:
                upload.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n".encode())
                assert upload.recv(12) == b"HTTP/1.1 %d" % status
        assert all(check(server, 4).json()["admitted"] for _ in range(10))
        assert not any(job.done() for job in jobs)

        server.process.send_signal(signal.SIGTERM)  # those that it has accepted are still answered
        eventually(lambda: "Shutting down" in server.log)
        forking.resume()
        assert [job.result().json()["guards"][0]["expr"] for job in jobs] == ["n >= 2"] * 2
        server.process.wait(30)
        with pytest.raises(httpx.TransportError):
            check(server, 4)


@pytest.mark.parametrize(
    ("flags", "starts"),
    [([], True), (["--host", "0.0.0.0"], False), (["--host", "::"], False)]
    + [(["--host", "0.0.0.0", flag], True) for flag in ("--allow-open", "--write-token=w", "--read-token=r")],
)
def test_it_leaves_loopback_only_with_a_token_or_when_told(shapegate, monkeypatch, flags, starts):
    hosts = []
    monkeypatch.setattr("shapegate.app.server.runner.run", lambda _, settings: hosts.append(settings.host))
    status, _, err = shapegate("serve", *flags)
    if starts:
        assert (status, hosts) == (0, [flags[1] if flags else "127.0.0.1"])
    else:
        assert (status, hosts) == (2, []) and "SHAPEGATE_WRITE_TOKEN" in err


def test_a_flag_wins_over_its_variable(shapegate, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("a.json", "b.json"):
        (tmp_path / name).write_text('{"asserts": ["n > 1"]}')
    started = []
    monkeypatch.setattr("shapegate.app.server.runner.run", lambda _, settings: started.append(settings))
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
        command = [*SHAPEGATE, "gate", "--shadow", "--upstream", f"127.0.0.1:{port}", "--port", port]
        run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.returncode == 5
    assert "address already in use" in run.stderr and "Traceback" not in run.stderr
