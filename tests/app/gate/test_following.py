"""The gate follows files and a repository on disk, before a server that does not say what it serves."""

import shutil
import signal

import pytest
from fastapi.testclient import TestClient
from needs import need_module
from recording_upstream import RecordingUpstream
from served_contracts import audio_contract, binary_request, json_request
from servers import eventually, gate
from triton_models import frames_config, frames_model, tensors
from triton_server import add_model, add_version

from shapegate.app.api import create_app
from shapegate.app.gate.application import Gate
from shapegate.app.gate.following.making import Maker
from shapegate.app.settings import GateSettings, ServiceSettings
from shapegate.app.sources import SourceOptions
from shapegate.frontends import parse
from shapegate.guards.contracts import make_contract


@pytest.fixture(scope="module")
def upstream():
    with RecordingUpstream() as server:
        yield server


def admitted(server, path):
    """The lengths that pass, or else the one error that all get."""
    answers = {}
    for length in range(3, 8):
        body, headers = binary_request(1, length)
        answers[length] = server.http.post(f"/v2/models/{path}/infer", content=body, headers=headers)
    return [length for length, answer in answers.items() if answer.is_success] or answers[3].json()["error"]


def test_a_repository_is_followed(upstream, tmp_path):
    need_module("onnx")
    models, given = tmp_path / "models", tmp_path / "given.onnx"
    add_model(models, "a", frames_config("latest { num_versions: 2 }"), {1: frames_model(3), 2: frames_model(4)})
    add_model(models, "faulty", "max_batch_size: many")
    add_model(models, "loop", 'ensemble_scheduling { step { model_name: "loop" model_version: -1 } }')
    add_model(models, "plain", tensors("input", x=("FP32", [1, 5])))
    add_model(models, "named", frames_config(), {1: frames_model(3), 2: frames_model(3)})
    add_version(models / "bare", 1, frames_model(4))
    given.write_bytes(frames_model(7))
    flags = "--models", models, "--cache", tmp_path / "cache", "--contract", f"named:1={given}"
    with gate(upstream.url, *flags, ready="/readyz") as server:
        paths = "a", "a/versions/1", "plain", "bare", "named", "named/versions/1"
        assert [admitted(server, path) for path in paths] == [[4], [3, 6], [5], [4], [3, 6], [7]]
        assert set(server.http.get("/readyz").json()["broken"]) == {"faulty", "loop:1"}
        assert "config.pbtxt: line 1" in admitted(server, "faulty") and "step of itself" in admitted(server, "loop")
        assert "plain decimal" in admitted(server, "a/versions/01")
        assert [server.http.post(f"/v2/models/{m}/generate").status_code for m in ("a", "plain")] == [400, 200]

        add_version(models / "a", 10, frames_model(5))
        add_version(models / "a", 2, frames_model(6))
        make_contract(parse(frames_model(7))).save(models / "bare" / "1" / "contract.json")
        add_model(models, "faulty", frames_config(), {1: frames_model(3)})
        shutil.rmtree(models / "plain")
        paths = "a", "a/versions/2", "bare", "faulty"
        eventually(lambda: [admitted(server, path) for path in paths] == [[5], [6], [7], [3, 6]])
        assert "no version 1" in admitted(server, "a/versions/1")
        eventually(lambda: "no contract" in admitted(server, "plain"))

        (models / "bare" / "1" / "contract.json").write_text("{")
        (models / "a" / "10" / "model.onnx").write_bytes(frames_model(5)[:50])
        eventually(lambda: "has no contract" in admitted(server, "a") and "earlier one stays" in server.log)
        assert admitted(server, "bare") == [7] and server.http.get("/readyz").is_success


def test_a_contract_is_made_once_for_each_content_and_options(tmp_path, monkeypatch):
    need_module("onnx")
    made = []
    monkeypatch.setattr(Maker, "_made", lambda _, make, *args: made.append(make(*args)) or made[-1])

    def multiple(version, length, cache="cache", **options):
        add_version(tmp_path, version, frames_model(length))
        contract = Maker(tmp_path / cache, SourceOptions(**options)).from_model(tmp_path / f"{version}/model.onnx")
        return next(n for n in range(1, 9) if contract.admits({"x": [1, n]})), len(made)

    assert [multiple(1, 3), multiple(2, 3), multiple(1, 4)] == [(3, 1), (3, 1), (4, 2)]
    assert multiple(1, 4, assume=("x.shape[1] > 4",)) == (8, 3)
    for path in (tmp_path / "cache").glob("*.json"):
        path.write_text(path.read_text()[:99])
    assert [multiple(1, 3), multiple(1, 3), multiple(1, 3, cache="1/model.py")] == [(3, 4), (3, 4), (3, 5)]


def test_replaced_files_are_followed_by_version_and_a_hangup_signal_does_no_harm(upstream, tmp_path):
    def lengths(path="m"):
        return [
            n for n in range(3, 8) if server.http.post(f"/v2/models/{path}/infer", content=json_request(n)).is_success
        ]

    audio_contract(3).save(old := tmp_path / "old.json")
    audio_contract(4).save(new := tmp_path / "new.json")
    with gate(upstream.url, "--contract", f"m:9={old}", "--contract", f"m:10={new}", "--allow-unknown") as server:
        assert [lengths(path) for path in ("m", "m/versions/9", "m/versions/8", "m/versions/09")] == [
            [4],
            [3, 6],
            [],
            [],
        ]
        server.process.send_signal(signal.SIGHUP)
        new.write_text("Unauthorized")
        eventually(lambda: "the earlier one stays" in server.log)
        assert lengths() == [4]
        audio_contract(5).save(tmp_path / "next")
        (tmp_path / "next").replace(new)
        eventually(lambda: lengths() == [5])


def test_the_registry_can_name_a_version(upstream, tmp_path):
    database = str(tmp_path / "contracts.db")
    with TestClient(create_app(ServiceSettings(database=database))) as registry:
        for name, multiple in (("m", 4), ("m:1", 3)):
            registry.put(f"/v1/contracts/{name}", content=audio_contract(multiple).to_text()).raise_for_status()
    with TestClient(Gate(GateSettings(upstream=upstream.url, database=database))) as front:
        paths = [f"/v2/models/m{version}/infer" for version in ("", "/versions/1", "/versions/2", "/versions/01")]
        assert [front.post(path, content=json_request(3)).status_code for path in paths] == [400, 200, 400, 400]
        assert [front.post(path, content=json_request(4)).status_code for path in paths] == [200, 400, 200, 400]
