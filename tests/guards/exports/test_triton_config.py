"""Configs load in a real Triton, and whatever they drop is listed."""

import math

import pytest
from contract_cases import from_trace, written
from exported import onnxruntime_backend_faults, triton_config
from needs import need_module
from triton_server import Triton, add_model

from shapegate.guards.exports import emit

onnxruntime = need_module("onnxruntime")
need_module("onnx")
from onnx_models import contract_of, model  # noqa: E402

ARGMAX = "g (float[b, 4] x) => (int64[b] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }"
MODELS = {
    "scalars": "g (float[b, 4] x, float k) => (float y) { t = Mul(x, k) y = ReduceSum<keepdims = 0>(t) }",
    "argmax": ARGMAX,
    "empty": "g (float[b, 0] x, float[b, 2] z) => (float[b, 2] y) { y = Concat<axis = 1>(x, z) }",
    "free": "g (float[b, 3, h, w] x) => (float[b, c, h, w] y) { y = Relu(x) }",
    "more_exact": "g (float[b, n] x) => (float[b, m] y) <int64[1] s = {0}, int64[1] e = {5}, int64[1] a = {1}> "
    "{ y = Slice(x, s, e, a) }",
    "resized": "g (float[b, 3, h, w] x) => (float[b, c, h, w] y) { s = Shape(x) y = Resize(x, , , s) }",
    "folded": "g (float[1, 3, 4, 4] x) => (float[b, c, h, w] y) { s = Shape(x) y = Resize(x, , , s) }",
    "misdeclared": "g (float[b, n] x) => (float[1, n] y) { u = Shape(x) y = Reshape(x, u) }",
    "contradicted": "g (float[b, 4] x) => (float[b, 5] y) { y = Relu(x) }",
}
RANGES = {"argmax": {"x:0": (1, 8)}, "more_exact": {"x:1": (5, None)}}


def exported(name):
    return emit(contract_of(MODELS[name]), "triton", ranges=RANGES.get(name))


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    for name in ("scalars", "argmax", "empty"):
        add_model(repository, name, exported(name).text, {1: model(MODELS[name]).SerializeToString()})
    open_dtypes = written({"x": ["b", "n"], "t": {"shape": ["c", 2], "default_shape": [1, 2]}}, [], {"y": ["b", 0]})
    add_model(repository, "open", emit(open_dtypes, "triton").text)
    with Triton(repository) as server:
        yield server


def infer(triton, name, **shapes):
    inputs = [
        {"name": key, "datatype": "FP32", "shape": shape, "data": [1.0] * math.prod(shape)}
        for key, shape in shapes.items()
    ]
    return triton.http.post(f"/v2/models/{name}/infer", json={"inputs": inputs})


def test_they_load_and_run(triton):
    assert triton.failures() == {}
    assert infer(triton, "scalars", x=[3, 4], k=[1]).json()["outputs"][0]["data"] == [12.0]
    assert infer(triton, "empty", x=[3, 0], z=[3, 2]).json()["outputs"][0]["shape"] == [3, 2]
    assert exported("empty").lost == ["x.shape[1] == 0"]


def test_a_range_limits_the_batch_though_an_output_is_a_vector(triton):
    assert infer(triton, "argmax", x=[8, 4]).json()["outputs"][0]["shape"] == [8, 1]
    assert infer(triton, "argmax", x=[9, 4]).status_code == 400
    assert exported("argmax").lost == []


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"empty"}))
def test_shapes_are_those_that_the_onnxruntime_backend_demands(name):
    session = onnxruntime.InferenceSession(model(MODELS[name]).SerializeToString())
    assert list(onnxruntime_backend_faults(triton_config(exported(name)), session)) == []


def test_a_size_that_only_we_know_is_not_written():
    contract = contract_of(MODELS["more_exact"], assumptions=["x.shape[1] >= 5"])
    assert contract.check({"x": [2, 9]}).outputs == {"y": [2, 5]}
    reloaded = type(contract).parse(contract.to_text())
    assert triton_config(emit(reloaded, "triton")).output[0].dims == [-1]


def test_a_bounded_first_axis_is_the_batch():
    export = emit(from_trace(), "triton")
    config = triton_config(export)
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (32, [3, -1, -1], [-1, -1])
    assert "TYPE_FP32" in str(config.input[0]) and not export.notes
    assert set(export.lost) == {f"x.shape[{axis}] {rule}" for axis in (2, 3) for rule in (">= 32", "% 16 == 0")}


@pytest.mark.parametrize(
    ("shape", "guards", "ranges", "limit"),
    [
        (["b", 3, 224, 224], ["b <= 16777216"], {}, 64),
        (["b", 3, 224, 224], [], {"b": (None, 5000)}, 5000),
        (["b", 4], [], {}, 256),
        (["b", 3, 4000, 4000], [], {}, 8),
        (["b", 4], ["b >= 300"], {}, 0),
        (["seq_len", 4], [], {}, 0),
        (["b"], [], {}, 0),
    ],
)
def test_a_limit_that_nobody_would_reach_is_replaced_and_noted(shape, guards, ranges, limit):
    tensor = {"dtype": "float32", "shape": shape}
    export = emit(written({"x": tensor}, guards, {"y": tensor}), "triton", ranges=ranges)
    assert triton_config(export).max_batch_size == limit
    assert any(f"above {limit}" in note for note in export.notes) == bool(limit and not ranges)


def test_an_optional_input_rules_out_batching():
    inputs = {"x": ["b", "n"], "t": {"shape": ["b", 2], "default_shape": [1, 2]}}
    export = emit(written(inputs, ["b <= 4", "n == 8"], {"y": ["b", "n // 2"]}), "triton")
    config = triton_config(export)
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (0, [-1, 8], [-1, 4])
    assert config.input[1].optional and "x.shape[0] <= 4" in export.lost


def test_ranges_and_guards_on_values_are_listed_in_the_file_too():
    text = "g (int64[b, n] ids) => (float[b, n] y) <float[3] table = {1, 2, 3}> { y = Gather(table, ids) }"
    export = emit(contract_of(text), "triton", ranges={"ids:0": (2, 8), "ids:1": (None, 50)})
    for part in (">= 2", "<= 50", "max(ids) <= 2"):
        assert any(part in rule for rule in export.lost)
    assert [line.removeprefix("# Lost: ") for line in export.text.splitlines() if "# Lost" in line] == export.lost
