import json

import pytest
from contract_cases import IMAGE_TRACE, from_trace, written

from shapegate.guards.contracts import Contract
from shapegate.guards.contracts.file.schema import json_schema

CONTRACT = from_trace().to_json()
TRACE = json.dumps(IMAGE_TRACE)


def test_a_contract_is_the_file_that_the_command_writes(client, shapegate, tmp_path):
    (tmp_path / "trace.json").write_text(TRACE)
    response = client.post("/v1/contract", content=TRACE, params={"assume": ["positive", "h == w"]})
    assert response.text == shapegate("contract", tmp_path / "trace.json", "--assume=positive", "--assume=h == w").out


def test_assumptions(client):
    [effect] = client.post("/v1/assumptions?assume=h == w", content=TRACE).json()["assumptions"]
    assert effect["saves"] == 1 and effect["inputs"]["x"][2] != effect["inputs"]["x"][3]
    assert client.post("/v1/minimize?assume=h == w", content=TRACE).json()["assumptions"] == ["h == w"]


def test_the_schema_is_served(client):
    assert client.get("/v1/contract/schema").json() == json_schema()


@pytest.mark.parametrize(
    ("route", "question", "arguments"),
    [
        ("check", {"inputs": {"x": [1, 3, 250, 32]}, "id": 7}, "check x=1x3x250x32"),
        ("nearest", {"inputs": {"x": [1, 3, 250, 32]}, "mode": "crop"}, "nearest x=1x3x250x32 --mode crop"),
        ("sizes", {"axis": "x:2", "ranges": {"x:2": [None, 99]}}, "sample --sizes x:2 --range x:2=..99"),
        ("solve", {"outputs": {"y": [None, 2, 2]}, "count": 3, "seed": 4}, "solve y=?x2x2 -n 3 --seed 4"),
        ("emit", {"to": "triton"}, "emit --to triton"),
        (
            "emit",
            {"to": "trtexec", "opt": {"x": [2, 3, None, 64]}, "ranges": {"h": [None, 99]}},
            "emit --to trtexec --opt x=2x3x?x64 --range h=..99",
        ),
    ],
)
def test_answers_are_those_of_the_commands(client, shapegate, tmp_path, route, question, arguments):
    from_trace().save(tmp_path / "C.json")
    command, *options = arguments.split()
    expected = json.loads(shapegate(command, tmp_path / "C.json", *options, "--json").out)
    assert client.post(f"/v1/{route}", json={"contract": CONTRACT} | question).json() == expected


def test_sample_edges_and_show(client):
    question = {"contract": CONTRACT, "aspect": "16:9", "ranges": {"b": [1, 1], "h": [700, 800]}}
    assert client.post("/v1/sample", json=question).json()["requests"] == [{"inputs": {"x": [1, 3, 720, 1280]}}]
    edges = client.post("/v1/edges", json={"contract": CONTRACT}).json()["edges"]
    assert {edge["admitted"] for edge in edges} == {True, False}
    assert "h % 16 == 0" in client.post("/v1/show", json={"contract": CONTRACT}).json()["text"]


def test_diff_and_compose(client):
    stages = [CONTRACT, written({"t": ["b", "p", "q"]}, ["p == q"]).to_json()]
    pipeline = client.post("/v1/compose", json={"stages": stages, "connect": [["y", "t"]]}).json()
    assert not Contract.from_json(pipeline).admits({"x": [1, 3, 32, 48]})
    assert client.post("/v1/diff", json={"old": CONTRACT, "new": pipeline}).json()["status"] == "narrowed"
    response = client.post("/v1/compose", json={"stages": stages, "declare": {"y": [1]}})
    assert response.status_code == 409 and "y is declared of rank 1" in response.json()["error"]


@pytest.mark.parametrize(
    ("route", "body", "path"),
    [
        ("check", [], None),
        ("check", {"inputs": {}}, "contract"),
        ("check", {"contract": CONTRACT | {"guards": [{"expr": "("}]}, "inputs": {}}, "contract.guards[0].expr"),
        ("sample", {"contract": CONTRACT, "count": True}, "count"),
        ("sample", {"contract": CONTRACT, "range": {}}, "range"),
        ("sample", {"contract": CONTRACT, "ranges": {"h": [1]}}, "ranges.h"),
        ("emit", {"contract": CONTRACT, "to": "rust"}, "to"),
        ("diff", {"old": CONTRACT, "new": {}}, "new"),
    ],
)
def test_bad_bodies(client, route, body, path):
    response = client.post(f"/v1/{route}", json=body)
    assert (response.status_code, response.json().get("path")) == (400, path)
