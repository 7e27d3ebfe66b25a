"""tritonclient, through the gate or the middleware, to KServe running a model on onnxruntime."""

import itertools
import sys
from pathlib import Path

import needs
import numpy as np
import pytest
from servers import Server, gate

from shapegate.datasets import example_path
from shapegate.guards.contracts import make_contract

MODEL = example_path("masked.onnx")
KSERVE = [sys.executable, Path(needs.__file__).with_name("kserve_server.py"), MODEL]
DATATYPES = {"float32": "FP32", "float64": "FP64"}


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    for name in ("kserve", "onnx", "onnxruntime", "tritonclient"):
        needs.need_module(name, load=False)
    from shapegate.frontends import ModelOptions
    from shapegate.frontends.onnx import read_onnx

    path = tmp_path_factory.mktemp("contract") / "masked.json"
    make_contract(read_onnx(MODEL.read_bytes(), ModelOptions(as_written=True))).save(path)
    return path


@pytest.fixture(scope="module")
def direct(contract):
    with Server(*KSERVE, ready="/v2/health/ready") as server:
        yield server


@pytest.fixture(scope="module", params=["gate", "middleware"])
def guarded(request, contract, direct):
    """The server to ask, and the one that runs the model."""
    if request.param == "gate":
        with gate(direct.url, "--contract", f"masked={contract}", ready="/readyz") as server:
            yield server, direct
    else:
        with Server(*KSERVE, "--contract", contract, ready="/v2/health/ready") as server:
            yield server, server


def tensors(x, mask, dtype="float32"):
    generator = np.random.default_rng(0)
    return {name: generator.random(shape).astype(dtype) for name, shape in (("x", x), ("mask", mask)) if shape}


def infer(server, arrays, binary, **options):
    from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput

    inputs = [
        InferInput(name, list(array.shape), DATATYPES[array.dtype.name]).set_data_from_numpy(array, binary)
        for name, array in arrays.items()
    ]
    with InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        headers = {} if binary else {"Content-Type": "application/json"}  # KServe needs it; the gate does not
        outputs = [InferRequestedOutput("y", binary)]
        return client.infer("masked", inputs, outputs=outputs, headers=headers, **options).as_numpy("y")


def refusal(server, arrays, binary, **options):
    """The status and the text that tritonclient shows, or None."""
    from tritonclient.utils import InferenceServerException

    try:
        infer(server, arrays, binary, **options)
    except InferenceServerException as error:
        return error.status(), error.message()
    return None


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.slow
def test_valid_requests_give_the_same_results(guarded, direct, binary):
    large = (224, 224) if binary else (64, 64)  # either way, more than one read from the socket
    for x, mask in [((1, 3, 8, 12), (1, 1, 8, 12)), ((2, 3, 4, 4), (1, 1, 1, 4)), ((1, 3, *large), (1, 1, *large))]:
        arrays = tensors(x, mask)
        result = infer(guarded[0], arrays, binary)
        assert result.shape == (x[0], 6, *x[2:])
        assert np.array_equal(result, infer(direct, arrays, binary))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (tensors((1, 3, 10, 8), (1, 1, 10, 8)), "Nearest valid: x=1x3x12x8 mask=1x1x12x8"),
        (tensors((1, 3, 8, 8), (1, 1, 12, 8)), "mask.shape[2]"),
        (tensors((1, 4, 8, 8), (1, 1, 8, 8)), "x.shape[1] is 4"),
        (tensors((3, 8, 8), (1, 1, 8, 8)), "x has rank 3"),
        (tensors((1, 3, 8, 8), (1, 1, 8, 8), "float64"), "x is float64"),
        (tensors((1, 3, 8, 8), None), "mask is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_invalid_requests_get_a_400_and_never_arrive(guarded, direct, arrays, message, binary):
    server, behind = guarded
    assert refusal(direct, arrays, binary)[0] == "500"
    seen = behind.http.get("/seen").json()
    for compression in (None, "gzip", "deflate"):
        status, text = refusal(server, arrays, binary, request_compression_algorithm=compression)
        assert status == "400" and message in text
    assert behind.http.get("/seen").json() == seen


@pytest.mark.slow
def test_the_gate_admits_exactly_what_the_model_runs(guarded, direct):
    outcomes = set()
    for batch, height, mask_batch, mask_height in itertools.product((1, 2), (1, 4, 6, 8), (1, 2), (1, 4, 8)):
        arrays = tensors((batch, 3, height, 4), (mask_batch, 1, mask_height, 4))
        runs, answer = refusal(direct, arrays, True) is None, refusal(guarded[0], arrays, True)
        assert answer is None if runs else answer[0] == "400", (batch, height, mask_batch, mask_height, answer)
        outcomes.add(runs)
    assert outcomes == {True, False}


@pytest.mark.slow
def test_health_and_metadata(guarded):
    from tritonclient.http import InferenceServerClient

    with InferenceServerClient(f"127.0.0.1:{guarded[0].port}") as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("masked")
        assert client.get_server_metadata()["name"] == "kserve"
        assert client.get_model_metadata("masked")["name"] == "masked"


@pytest.mark.slow
def test_the_older_protocol_is_no_way_in(guarded):
    server, behind = guarded
    seen = behind.http.get("/seen").json()
    assert server.http.post("/v1/models/masked:predict", json={"instances": [[1]]}).status_code == 404
    assert behind.http.get("/seen").json() == seen


@pytest.mark.slow
def test_valid_requests_survive_the_servers_own_failures(direct):
    """KServe drops the connection after a 500."""
    good, bad = tensors((1, 3, 4, 4), (1, 1, 4, 4)), tensors((1, 3, 6, 4), (1, 1, 6, 4))
    with gate(direct.url, "--allow-unknown") as server:
        for _ in range(10):
            assert refusal(server, bad, True)[0] == "500"
            assert refusal(server, good, True) is None
