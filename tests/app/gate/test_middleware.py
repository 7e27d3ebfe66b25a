"""Admission without a proxy, and the bounds on bodies."""

import asyncio
import json
import pickle

import numpy as np
import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient
from needs import need_module
from recording_upstream import RecordingUpstream
from served_contracts import JSON_LENGTH, audio_contract, embedding_model, json_request

from shapegate.app.errors import UnavailableError
from shapegate.app.gate import AdmissionMiddleware, RefusedError, require
from shapegate.app.gate.application import Gate
from shapegate.app.gate.raw import raw_inputs
from shapegate.app.server import bodies, metrics
from shapegate.app.settings import GateSettings
from shapegate.frontends import parse
from shapegate.guards import InputError, Symbol, Tensor, Trace
from shapegate.guards.contracts import make_contract
from shapegate.solver import const, symbol

INFER = "/v2/models/m/infer"


def model_server(contracts, **options):
    app = FastAPI()

    @app.post("/v2/models/{model}/infer")
    async def infer(request: Request):
        return len(await request.body())

    app.add_middleware(AdmissionMiddleware, contracts=contracts, **options)
    return app


def test_the_middleware_follows_its_mapping():
    contracts = {"m": audio_contract(4)}
    with TestClient(model_server(contracts)) as client:
        assert client.post(INFER, content=json_request(4)).json() == len(json_request(4))
        contracts["m"] = audio_contract(8)
        assert "multiple of 8" in client.post(INFER, content=json_request(4)).json()["error"]


def test_the_middleware_under_a_mount():
    outer = FastAPI()
    outer.mount("/serving", model_server({"m": audio_contract()}))
    statuses = [TestClient(outer).post(f"/serving{INFER}", content=json_request(n)).status_code for n in (4, 5)]
    assert statuses == [200, 400]


def test_a_bug_in_the_check_closes_the_gate_except_in_shadow_mode(monkeypatch):
    monkeypatch.setattr("shapegate.app.gate.middleware.read_inputs", lambda *_: 1 / 0)
    for shadow, status in ((False, 500), (True, 200)):
        client = TestClient(model_server({"m": audio_contract()}, shadow=shadow), raise_server_exceptions=False)
        assert client.post(INFER, content=json_request(4)).status_code == status


def test_nothing_is_passed_on_for_a_client_that_left():
    async def left():
        return {"type": "http.disconnect"}

    async def scenario(upstream):
        settings = GateSettings(upstream=upstream.url, shadow=True)
        scope = {"type": "http", "method": "POST", "raw_path": b"/other", "query_string": b"", "headers": []}
        await Gate(settings)(scope, left, None)  # it would fail if it sent anything either way

    with RecordingUpstream() as upstream:
        asyncio.run(scenario(upstream))
        assert upstream.seen == []


def test_a_gate_warns_of_an_empty_database(tmp_path, caplog):
    with TestClient(Gate(GateSettings(upstream="127.0.0.1:1", database=str(tmp_path / "mistyped")))):
        assert "has no contracts" in caplog.text


def test_an_input_that_is_a_plain_integer_is_checked_by_its_value():
    client = TestClient(model_server({"m": make_contract(parse("steps % 8 == 0"))}))

    def status(datatype, *data):
        entry = {"name": "steps", "shape": [len(data)], "datatype": datatype, "data": data}
        return client.post(INFER, content=json.dumps({"inputs": [entry]})).status_code

    assert [status("INT64", 16), status("INT64", 17), status("FP32", 16), status("INT64", 8, 8)] == [200, 400, 400, 400]


def test_the_values_that_a_contract_needs_are_read_and_no_others():
    need_module("onnx")
    client = TestClient(model_server({"m": make_contract(parse(embedding_model(rows=50)))}))

    def post(ids, binary=None, **parameters):
        data = {"parameters": parameters} if parameters else {"data": ids}
        inputs = [
            {"name": "ids", "shape": [2, 2], "datatype": "INT64", **data},
            {"name": "scale", "shape": [1], "datatype": "INT64", "data": [2.5]},  # a scalar, whose value plays no part
        ]
        head = json.dumps({"inputs": inputs}).encode()
        return client.post(INFER, content=head + (binary or b""), headers={JSON_LENGTH: str(len(head))})

    for last, status in ((49, 200), (50, 400)):
        ids = np.int64([[0, 1], [last, 2]])
        for response in (post(ids.tolist()), post(ids.ravel().tolist()), post(0, ids.tobytes(), binary_data_size=32)):
            assert response.status_code == status
            assert status == 200 or "ids[1, 0] is 50" in response.json()["error"]
    assert post(0, shared_memory_region="r", shared_memory_byte_size=32).status_code == 200


def test_a_contract_can_be_for_one_version():
    contracts = {"m:2": audio_contract(2), "m:10": audio_contract(5)}
    client = TestClient(model_server(contracts, allow_unknown=True))

    def admitted(version):
        path = f"/v2/models/m/versions/{version}/infer" if version else INFER
        return [n for n in (2, 3, 5) if client.post(path, content=json_request(n)).status_code != 400]

    assert [admitted(version) for version in ("2", "10", "", "3", "02")] == [[2], [5], [5], [], []]
    contracts["m"] = audio_contract(3)
    assert [admitted(version) for version in ("2", "10", "", "3", "02")] == [[2], [5], [3], [3], []]


@pytest.mark.parametrize(
    ("shape", "dtypes", "size", "expected"),
    [
        (["b", 2, "n"], {"float32"}, 24, [1, 2, 3]),
        (["n"], {"uint8"}, 5, [5]),
        ([2, 3], {"int16"}, 12, [2, 3]),
        (["b", 1], {"string"}, 9, [1, 1]),
        (["b", 2, "n"], {"float32"}, 20, "no FP32 tensor"),
        (["n"], {"float32"}, 5, "no FP32 tensor"),
        ([2, 3], {"int16"}, 24, "no INT16 tensor"),
        (["b", "h", "w"], {"uint8"}, 4, "at most one variable"),
        (["n"], {"float16", "float32"}, 4, "datatype"),
    ],
)
def test_raw_mode_derives_the_shape(shape, dtypes, size, expected):
    tensor = Tensor(tuple(symbol(s) if isinstance(s, str) else const(s) for s in shape), dtypes=frozenset(dtypes))
    contract = make_contract(Trace({s: Symbol(s, 0) for s in shape if isinstance(s, str)}, [], inputs={"x": tensor}))
    if isinstance(expected, list):
        assert raw_inputs(contract, None, bytes(size))["x"].shape == expected
    else:
        response = TestClient(model_server({"m": contract})).post(
            INFER, content=bytes(size), headers={JSON_LENGTH: "0"}
        )
        assert response.status_code == 400 and expected in response.json()["error"]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_plain_call_on_arrays(library):
    convert, contract = need_module(library).asarray, audio_contract()
    assert require(contract, {"x": convert(np.zeros((3, 2, 8), np.float32))}).outputs == {"y": [3, 1]}
    with pytest.raises(InputError, match="x is float64"):
        require(contract, {"x": convert(np.zeros((3, 2, 8)))})
    with pytest.raises(RefusedError, match="multiple of 4") as refusal:
        require(contract, {"x": convert(np.zeros((3, 2, 7), np.float32))})
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (str(copy), copy.verdict.nearest) == (str(refusal.value), {"x": [3, 2, 8]})


@pytest.mark.parametrize("max_waiting", [100, 5])
def test_large_bodies_take_turns_within_the_budget(monkeypatch, max_waiting):
    monkeypatch.setattr(bodies, "MAX_WAITING", max_waiting)
    chunk, chunks, clients, capacity = bytes(100_000), 10, 30, 2_000_000
    held, peaks = {}, []

    async def app(scope, receive, send):
        try:
            while (await receive())["more_body"]:
                pass
            await asyncio.sleep(0.002)
        finally:
            del held[scope["client"]]

    async def upload(budget, client):
        async def receive():
            await asyncio.sleep(0)
            held[client] = held.get(client, 0) + 1
            peaks.append(sum(held.values()) * len(chunk))
            return {"body": chunk, "more_body": held[client] < chunks}

        await budget({"type": "http", "headers": [], "client": client}, receive, None)

    async def scenario():
        budget = bodies.BodyBudget(app, capacity, 30)
        return await asyncio.gather(*(upload(budget, client) for client in range(clients)), return_exceptions=True)

    kinds = {type(outcome) for outcome in asyncio.run(scenario())}
    assert kinds == ({type(None)} if max_waiting > clients else {type(None), UnavailableError})
    assert max(peaks) <= capacity + (chunks + clients) * len(chunk)  # unbounded, it would be 30 MB


def test_waiting_for_room_is_not_held_against_the_sender(monkeypatch):
    async def app(scope, receive, send):
        while (await receive())["more_body"]:
            pass
        await scope["released"].wait()

    def sender(*messages):
        async def receive():
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            return next(remaining)

        remaining = ({"body": bytes(100_000), "more_body": more} for more in messages)
        return receive

    async def scenario():
        loop, scope = asyncio.get_running_loop(), {"type": "http", "headers": [], "released": asyncio.Event()}
        budget, now = bodies.BodyBudget(app, 1, 30), [0]
        monkeypatch.setattr(loop, "time", lambda: now[0])
        uploads = asyncio.gather(*(budget(scope, sender(True, True, False), None) for _ in range(2)))
        for _ in range(20):
            await asyncio.sleep(0)
        now[0] = 29
        scope["released"].set()
        for _ in range(3):
            await asyncio.sleep(0)
        now[0] = 31
        return await uploads

    assert asyncio.run(scenario()) == [None, None]


def test_a_counter_has_a_bounded_number_of_series(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_SERIES", 3)
    counter = metrics.BoundedCounter("shapegate_test", "", ("model", "verdict"), closed=("verdict",))
    for number in range(50):
        counter.count(f"m{number}", "refused")
    lines = [
        line
        for line in metrics.metrics_response().body.decode().splitlines()
        if line.startswith("shapegate_test_total")
    ]
    assert len(lines) == 4 and lines[-1] == 'shapegate_test_total{model="(other)",verdict="refused"} 47.0'
