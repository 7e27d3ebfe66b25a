"""Models lose their weights and nothing else, by any route, as the protobuf library sees them."""

import hashlib
import io
import json
import time
import tracemalloc

import numpy as np
import pytest
from fastapi.testclient import TestClient
from onnx_cases import constant
from onnx_judge import onnx
from onnx_models import contract_of, guards, model, write_with_inline_weights
from servers import service

from shapegate.app.api import create_app
from shapegate.app.settings import ServiceSettings
from shapegate.frontends import read
from shapegate.frontends.weight_sieve import LEFT_OUT, HashingSieve, without_weights
from shapegate.guards import InputError


def everywhere(weights):
    """A model with the tensor in each place that can hold one, beside constants that must stay."""
    helper = onnx.helper
    node = helper.make_node("Constant", [], ["c"], value=weights)
    inner = helper.make_graph([node], "inner", [], [], [weights, constant("table", np.arange(9000))])
    nodes = [node, helper.make_node("If", ["b"], ["y"], then_branch=inner, numbers=[0.5] * 900, sign=-1)]
    sparse = helper.make_sparse_tensor(weights, constant("", [1]), [9])
    graph = helper.make_graph(
        nodes, "g", [], [], [constant("bias", np.ones(999, "float32")), weights], "", [], [sparse]
    )
    return helper.make_model(graph, functions=[helper.make_function("local", "F", [], [], nodes, [])])


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "int8", "float64"])
@pytest.mark.parametrize("step", [7, 4096])
def test_only_weights_are_dropped(raw, dtype, step):
    array = np.ones(20_000, dtype)
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    data = everywhere(onnx.helper.make_tensor("w", code, [20_000], array, raw)).SerializeToString()
    hollow = onnx.TensorProto(name="w", data_type=code, dims=[20_000], external_data=[{"key": LEFT_OUT}])
    sieve = HashingSieve()
    for start in range(0, len(data), step):
        sieve.feed(data[start : start + step])
    kept = sieve.finish()
    assert onnx.ModelProto.FromString(kept) == everywhere(hollow)
    assert kept.digest == f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert without_weights(io.BytesIO(data)) == without_weights(io.BytesIO(kept)) == kept


@pytest.mark.parametrize(("dtype", "basis"), [("int64", "model"), ("int32", "model"), ("uint8", "partial")])
def test_a_table_of_indices_is_kept_or_else_missed(dtype, basis):
    proto = model("g (float[n] x) => (y) { at = Cast<to = 7>(table) y = Gather(x, at) }")
    proto.graph.initializer.append(constant("table", np.full(100_000, 20, dtype)))
    contract = contract_of(proto)
    assert (contract.basis, "x_size0 >= 21" in guards(contract)) == (basis, basis == "model")


@pytest.fixture
def large(tmp_path):
    write_with_inline_weights(tmp_path / "large.onnx", 3, 2048)
    return tmp_path / "large.onnx"


def test_a_file_is_read_without_its_weights(large):
    assert len(onnx.load(large).graph.initializer[-1].raw_data) == 16 << 20
    read(large)
    tracemalloc.start()
    trace = read(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert trace.basis == "model" and peak < 4 << 20


def test_a_file_that_ends_among_its_weights_is_cut_short(large):
    with open(large, "r+b") as file:
        file.truncate(large.stat().st_size - 1)
    with pytest.raises(InputError, match="cut short"):
        read(large)


def test_every_route_takes_a_model_past_the_limit_on_bodies(shapegate, large, tmp_path):
    expected, data = json.loads(shapegate("contract", large).out), large.read_bytes()
    settings = ServiceSettings(max_body_mb=1, buffer_mb=2, max_model_mb=50, database=str(tmp_path / "r.db"))
    with TestClient(create_app(settings)) as client:
        assert client.post("/v1/contract", content=data).json() == expected
        assert client.put("/v1/contracts/large", content=iter([data])).status_code == 201
        assert client.get("/v1/contracts/large").json() == expected
        for route in ("/v1/minimize", "/v1/assumptions"):
            assert client.post(route, content=data).status_code == 200
        wordy = model("g (float[n] x) => (y) { y = Neg(x) }")
        wordy.doc_string = "a" * (2 << 20)
        for body, limit in ((data + data, 50), (iter([data, data]), 50), (wordy.SerializeToString(), 1)):
            response = client.post("/v1/contract", content=body)
            assert (response.status_code, f"limit of {limit} MB" in response.json()["error"]) == (413, True)
        assert client.post("/v1/diff", content=data).status_code == 413


def test_weights_that_keep_coming_earn_their_sender_time(large, tmp_path):
    def slowly():
        with open(large, "rb") as file:
            yield file.read(16 << 20)
            time.sleep(4)
            yield file.read()

    with service("--database", tmp_path / "r.db", "--max-body-mb", 1, "--body-seconds", 3) as server:
        assert server.http.post("/v1/contract", content=slowly()).json()["basis"] == "model"
