"""The registry's routes. Those that touch the database run on SQLite and on PostgreSQL."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from needs import need_module
from served_contracts import audio_contract
from servers import eventually

from shapegate.app.api import create_app
from shapegate.app.api.registry.check import MAX_BATCH
from shapegate.app.settings import ServiceSettings
from shapegate.app.store.database import Store
from shapegate.app.store.engines import open_engine
from shapegate.datasets import example_path

URL = "/v1/contracts/audio"


@pytest.fixture
def registry(database):
    with TestClient(create_app(ServiceSettings(database=database, queue=32))) as client:
        yield client


@pytest.fixture(scope="module")
def stocked(client):
    """`audio` has the versions 1 (a multiple of 4) and 2 (of 8)."""
    for multiple in (4, 8):
        put(client, multiple).raise_for_status()
    return client


def put(client, multiple, **parameters):
    return client.put(URL, content=audio_contract(multiple).to_text(), params=parameters)


def request(samples):
    return {"inputs": {"x": [1, 2, samples]}}


def test_a_contracts_life(registry):
    answers = [put(registry, multiple) for multiple in (4, 4, 8)]
    assert [(answer.status_code, answer.json()["version"]) for answer in answers] == [(201, 1), (200, 1), (201, 2)]
    for suffix, multiple, version in (("", 8, 2), ("?version=1", 4, 1), ("/versions/1", 4, 1)):
        got = registry.get(URL + suffix)
        assert (got.text, got.headers["Shapegate-Version"]) == (audio_contract(multiple).to_text(), str(version))
        assert got.headers["ETag"] == f'"sha256:{hashlib.sha256(got.content).hexdigest()}"'
    assert registry.put(f"{URL}/versions/1", content=audio_contract(2).to_text()).status_code == 405
    assert registry.delete(f"{URL}?version=1").status_code == 400  # and not a deletion of every version
    assert registry.get(f"{URL}/versions").json()["versions"] == [answers[0].json(), answers[2].json()]

    assert [registry.delete(URL).status_code for _ in range(2)] == [204, 404]
    for suffix in ("", "/versions", "/versions/1"):
        assert registry.get(URL + suffix).status_code == 404
    for suffix in ("", "?version=1", "?version=2"):
        assert registry.post(f"{URL}/check{suffix}", json=request(8)).status_code == 404
    assert put(registry, 4).json()["version"] == 3


def test_a_database_of_the_first_release_opens(database):
    engine = open_engine(database)
    with closing(engine.raw_connection()) as connection:
        driver = connection.driver_connection
        run = driver.executescript if database.startswith("sqlite") else driver.execute
        run(Path(__file__).with_name("registry_0001.sql").read_text())
    engine.dispose()
    with TestClient(create_app(ServiceSettings(database=database))) as registry:
        assert [entry["name"] for entry in registry.get("/v1/contracts").json()["contracts"]] == ["audio"]
        for entry, admitted in zip(registry.get(f"{URL}/versions").json()["versions"], (True, False), strict=True):
            query = {"version": entry["version"]}
            assert entry["digest"] == f"sha256:{hashlib.sha256(registry.get(URL, params=query).content).hexdigest()}"
            assert registry.post(f"{URL}/check", params=query, json=request(4)).json()["admitted"] == admitted
        assert put(registry, 2, refuse_narrowing=True).json()["version"] == 3
        assert registry.put("/v1/contracts/gone", content="n > 1").json()["version"] == 2


def test_pages_hold_everything_once(registry):
    names = ["a", "A", "a-b", "a.b", "a_b", "ab", "0"]
    for name, multiple in [*((name, 4) for name in names), ("a", 8), ("a", 4)]:
        registry.app.state.catalog.store.put(name, audio_contract(multiple).to_text(), "model")

    def pages(url, key, **parameters):
        page = registry.get(url, params={"limit": 2} | parameters).json()
        return [page[key], *(pages(url, key, after=page["next"]) if page["next"] else [])]

    listed = pages("/v1/contracts", "contracts", after="")
    assert [len(page) for page in listed] == [2, 2, 2, 1]
    assert {entry["name"]: entry["version"] for page in listed for entry in page} == dict.fromkeys(names, 1) | {"a": 3}
    history = pages("/v1/contracts/a/versions", "versions")
    assert [[entry["version"] for entry in page] for page in history] == [[1, 2], [3]]


def test_writes_at_the_same_time_lose_nothing(registry):
    with ThreadPoolExecutor(8) as pool:
        versions = {
            m: answer.json()["version"] for m, answer in enumerate(pool.map(put, [registry] * 8, range(2, 10)), 2)
        }
    assert sorted(versions.values()) == list(range(1, 9))
    for multiple, version in versions.items():
        assert registry.get(f"{URL}/versions/{version}").text == audio_contract(multiple).to_text()


def test_questions_go_on_while_the_file_is_unreadable(tmp_path):
    path = tmp_path / "db"
    with TestClient(create_app(ServiceSettings(database=str(path)))) as registry:
        put(registry, 4).raise_for_status()
        whole = path.read_bytes()
        path.write_bytes(b"?" * len(whole))
        eventually(lambda: registry.get("/readyz").json() == {"ready": True, "database": "down"})
        assert [registry.get(URL).status_code, put(registry, 8).status_code] == [503, 503]
        assert registry.post(f"{URL}/check", json=request(4)).json()["admitted"]
        assert registry.post(f"{URL}/nearest", json=request(7)).json()["nearest"] == {"x": [1, 2, 8]}
        path.write_bytes(whole)
        assert put(registry, 8).json()["version"] == 2


def test_a_narrower_version_can_be_refused(registry):
    assert put(registry, 8, refuse_narrowing=True).status_code == 201
    assert put(registry, 4, refuse_narrowing=True).status_code == 201
    refused = put(registry, 8, refuse_narrowing=True)
    assert refused.status_code == 409 and "narrows version 2, which admits x=1x2x4" in refused.json()["error"]
    misspelled = put(registry, 8, **{"refuse-narrowing": True})
    assert misspelled.status_code == 400 and "refuse_narrowing" in misspelled.json()["error"]
    assert registry.get(URL).headers["Shapegate-Version"] == "2"


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"basis": "partial"}, "not understood"), ({"outputs": {"z": {"shape": ["batch", 1]}}}, "y is gone")],
)
def test_a_version_that_is_not_shown_compatible_is_not_stored(stocked, change, reason):
    refused = stocked.put(URL, json=audio_contract(8).to_json() | change, params={"refuse_narrowing": True})
    assert refused.status_code == 409 and reason in refused.json()["error"]
    assert stocked.get(URL).headers["Shapegate-Version"] == "2"


def test_a_write_that_comes_during_the_comparison_is_compared_too(registry, monkeypatch):
    put(registry, 8)
    real_put = Store.put

    def overtaken(store, *arguments):
        real_put(store, "audio", audio_contract(2).to_text(), "model")
        return real_put(store, *arguments)

    monkeypatch.setattr(Store, "put", overtaken)
    assert "narrows version 2" in put(registry, 4, refuse_narrowing=True).json()["error"]


@pytest.mark.parametrize("example", ["attention.json", "unet.smt2", "patches.txt", "masked.onnx"])
def test_a_source_becomes_the_contract_that_the_command_makes(client, shapegate, tmp_path, example):
    if example.endswith(".onnx"):
        need_module("onnx", load=False)
    assert shapegate("contract", example_path(example), "--assume", "positive", "-o", tmp_path / "c").status == 0
    client.put("/v1/contracts/made?assume=positive", content=example_path(example).read_bytes()).raise_for_status()
    assert client.get("/v1/contracts/made").content == (tmp_path / "c").read_bytes()


def test_a_contract_as_an_editor_saved_it_is_the_same_version(stocked):
    saved = json.dumps(audio_contract(8).to_json(), indent=4).replace("\n", "\r\n").encode("utf-8-sig")
    assert stocked.put(URL, content=saved).status_code == 200


@pytest.mark.parametrize(
    ("target", "body", "message"),
    [
        (URL, "", "empty"),
        (URL, "n % == 0", "line 1"),
        (URL, "n > 1\nn < 1", "contradict"),
        (URL, '{"format": 3}', "reads formats 1 to 2"),
        (URL, audio_contract().to_text()[:-20], "JSON"),
        (f"{URL}?assume=positive", audio_contract().to_text(), "only to a source"),
        ("/v1/contracts/a%20b", "n > 1", "path.name"),
    ],
    ids=range(7),
)
def test_a_bad_put_changes_nothing(stocked, target, body, message):
    before = stocked.get("/v1/contracts").json()
    answer = stocked.put(target, content=body)
    assert answer.status_code == 400 and message in answer.json()["error"]
    assert stocked.get("/v1/contracts").json() == before


def test_checks_of_one_request_or_a_batch(stocked):
    batch = [request(4), request(8), {"inputs": {}, "id": 7}]
    for query, multiple, version in (("", 8, 2), ("?version=1", 4, 1)):
        expected = [audio_contract(multiple).check(r["inputs"]).to_json() | {"version": version} for r in batch]
        assert stocked.post(f"{URL}/check{query}", json=batch).json() == expected
        assert [stocked.post(f"{URL}/check{query}", json=entry).json() for entry in batch] == expected
    assert [verdict["admitted"] for verdict in expected] == [True, True, False]
    assert stocked.post(f"{URL}/check", json=[]).json() == []


@pytest.mark.parametrize(
    ("target", "body", "status"),
    [
        (f"{URL}/check", "", 400),
        (f"{URL}/check", '{"x": [1, 2, 8]}', 400),
        (f"{URL}/check", '[{"inputs": {}}, 3]', 400),
        (f"{URL}/check", '{"inputs": {"x": [1, 2, 7], "x": [1, 2, 8]}}', 400),
        (f"{URL}/check", json.dumps([request(8)] * (MAX_BATCH + 1)), 422),
        (f"{URL}/check", " " * (2 << 20), 413),
        (f"{URL}/check?version=x", json.dumps(request(8)), 400),
        (f"{URL}/check?version=3", json.dumps(request(8)), 404),
        ("/v1/contracts/other/check", json.dumps(request(8)), 404),
        ("/v1/contracts/a%00/check?version=1", json.dumps(request(8)), 404),
        ("/v1/contracts/other/sample", "", 404),
        (f"{URL}/sample", '{"cuont": 3}', 400),
        (f"{URL}/sample", '{"ranges": {"x:2": [3]}}', 400),
        (f"{URL}/diff", "", 400),
        (f"{URL}/diff?new=audio@3", "", 404),
        (f"{URL}/compose", "", 400),
    ],
    ids=range(16),
)
def test_bad_questions(stocked, target, body, status):
    answer = stocked.post(target, content=body)
    assert answer.status_code == status and answer.json()["error"]


@pytest.mark.parametrize(
    ("kind", "question"),
    [
        ("show", {}),
        ("nearest", request(9) | {"mode": "pad"}),
        ("sample", {"count": 3, "seed": 1}),
        ("sizes", {"axis": "x:2", "count": 3}),
        ("edges", {}),
        ("solve", {"outputs": {"y": [1, 5]}}),
    ],
)
def test_questions_get_the_answers_that_a_contract_in_the_body_gets(stocked, kind, question):
    expected = stocked.post(f"/v1/{kind}", json={"contract": audio_contract(4).to_json()} | question).json()
    assert stocked.post(f"{URL}/{kind}?version=1", json=question).json() == expected | {"version": 1}


def test_diff_with_a_stored_contract_or_a_body(stocked):
    assert stocked.post(f"{URL}/diff?new=audio@1").json()["status"] == "compatible"
    narrowed = stocked.post(f"{URL}/diff?version=1&new=audio").json()
    assert (narrowed["status"], narrowed["inputs"]["x"][2] % 8) == ("narrowed", 4)
    assert stocked.post(f"{URL}/diff?version=1", content=audio_contract(8).to_text()).json() == narrowed


def test_stored_contracts_compose(stocked):
    head = {"inputs": {"frames": {"shape": ["b", "n"]}}, "asserts": ["n % 3 == 0"]}
    stocked.put("/v1/contracts/head", json=head).raise_for_status()
    pipeline = stocked.post(f"{URL}/compose?version=1&then=head", json={"connect": [["y", "frames"]]})
    stocked.put("/v1/contracts/pipeline", content=pipeline.content).raise_for_status()
    verdicts = stocked.post("/v1/contracts/pipeline/check", json=[request(n) for n in range(30)]).json()
    assert [samples for samples, verdict in enumerate(verdicts) if verdict["admitted"]] == [
        4,
        24,
        28,
    ]  # samples // 8 is 0 or 3


def test_tokens_separate_writing_from_reading_and_checking(tmp_path):
    settings = ServiceSettings(database=str(tmp_path / "db"), write_token="w", read_token="r\n")
    with TestClient(create_app(settings)) as client:
        client.app.state.catalog.store.put("audio", audio_contract().to_text(), "model")
        client.app.state.catalog.refresh()

        def statuses(header):
            client.headers["Authorization"] = header
            check = client.post(f"{URL}/check", json=request(8))
            answers = client.get("/healthz"), client.get(URL), check, put(client, 4), client.delete(URL)
            return [answer.status_code for answer in answers]

        for wrong in ("", "Bearer", "Bearer wr", "Basic w", "w"):
            assert statuses(wrong) == [200, 401, 401, 401, 401]
        assert statuses("bearer r") == [200, 200, 200, 403, 403]
        assert statuses("Bearer w") == [200, 200, 200, 200, 204]
