"""Files, options and declarations, through the library, the command and HTTP."""

import json
import random

import numpy as np
import pytest
from onnx_judge import Runtime, onnx
from onnx_models import contract_of, guards, model

from shapegate.datasets import example_path
from shapegate.frontends import ModelOptions, parse, read
from shapegate.guards import InputError
from shapegate.guards.contracts import make_contract

MASKED = example_path("masked.onnx")
ADD = "g (float[n, 3] x, float[n, 3] z) => (y) { y = Add(x, z) }"


def untyped():
    proto = model("g (x) => (y) { k = Constant<value_int = 2>() y = Gather(x, k) }")
    return proto.SerializeToString()


def test_axes_of_one_name_are_equal_unless_the_graph_is_read_as_written():
    loose, tight = contract_of(ADD, ModelOptions(as_written=True)), contract_of(ADD)
    request = {"x": [4, 3], "z": [1, 3]}
    assert Runtime(model(ADD)).shapes(request) and loose.admits(request) and not tight.admits(request)
    assert ["may differ" in note for note in loose.notes] == [True]
    assert tight.notes == ()


def test_empty_tensors_are_admitted_only_if_allowed():
    request = {"x": [0, 3], "z": [0, 3]}
    assert not contract_of(ADD).admits(request)
    assert contract_of(ADD, ModelOptions(allow_empty=True)).check(request).outputs == {"y": [0, 3]}


def test_an_input_with_a_default_is_optional():
    proto = model(
        "g (float[n] x, float[m] z, float[1] w) => (y) <float[2] z = {1, 2}, float[1] w = {1}> {y = Sum(x, z, w)}"
    )
    contract, runtime = contract_of(proto), Runtime(proto)
    assert (list(contract.inputs), list(contract.initializers)) == (["x", "z"], ["w"])
    assert [contract.admits({"x": [n]}) for n in (2, 3)] == [bool(runtime.shapes({"x": [n]})) for n in (2, 3)]
    assert contract.admits({"x": [3], "z": [3]}) and runtime.shapes({"x": [3]}, z=np.ones(3, "float32"))


def test_the_command_takes_a_rank_and_a_dtype(shapegate, tmp_path):
    path = tmp_path / "model.bin"
    path.write_bytes(untyped())
    status, _, err = shapegate("contract", path)
    assert status == 2 and "--rank x=N" in err
    options = ["--rank", "x=2", "--dtype", "x=int32", "--allow-empty"]
    assert shapegate("contract", path, *options, "-o", tmp_path / "c.json").status == 0
    verdict = json.loads(shapegate("check", tmp_path / "c.json", "x=3x0", "--json").out)
    assert (verdict["outputs"], verdict["output_dtypes"]) == ({"y": [0]}, {"y": "int32"})
    assert "x_size0 >= 3" in shapegate("minimize", path, *options).out


def test_an_upload_gives_the_same_contract_as_the_command(shapegate, client):
    assert client.post("/v1/contract", content=MASKED.read_bytes()).json() == json.loads(
        shapegate("contract", MASKED).out
    )
    assert client.post("/v1/contract", content=untyped()).status_code == 400
    assert client.post("/v1/contract?rank=x=1&dtype=x=bool&allow_empty=true", content=untyped()).status_code == 200
    assert "whole number" in client.post("/v1/contract?rank=x=two", content=untyped()).json()["error"]


def test_as_written_on_the_command_line_and_over_http(shapegate, client):
    written = json.loads(shapegate("contract", "--as-written", MASKED).out)
    assert client.post("/v1/contract?as_written=true", content=MASKED.read_bytes()).json() == written
    request = ("x=2x3x8x8", "mask=1x1x8x8")
    assert shapegate("check", MASKED, *request).out.startswith("refused")
    assert shapegate("check", "--as-written", MASKED, *request).out.startswith("admitted")


@pytest.mark.parametrize(
    ("ranks", "dtypes", "error"),
    [
        (["w=2"], [], "no input 'w'; its inputs are x, z"),
        (["x=3"], [], "cannot have rank 3"),
        (["x"], [], "write NAME=RANK"),
        (["x=2", "x=3"], [], "twice"),
        ([], ["x=int64"], "says it is float32"),
        ([], ["x=real"], "real"),
    ],
)
def test_options_that_do_not_fit(ranks, dtypes, error):
    with pytest.raises(InputError, match=error):
        contract_of(ADD, ModelOptions.parse(False, ranks, dtypes))


def test_declarations_that_mislead_nobody_give_no_warning():
    contract = contract_of("""g (float[n] x, float[m] z) => (float[n] y) <int64 one> {
        one = Constant<value_ints = [1]>() n = Shape(x) m = Shape(z) both = Max(n, m, one)
        y = ConstantOfShape(both) }""")
    assert contract.check({"x": [2], "z": [3]}).outputs == {"y": [3]} and not contract.warnings


def test_declarations_are_compared_and_never_believed():
    contract = contract_of("""g (float[n, 4] x) => (int32[n, 4] y, float[n, 4] right) <float[7, 4] middle> {
        middle = Relu(x) y = Concat<axis = 0>(middle, x) right = Neg(x) }""")
    assert guards(contract) == []
    assert contract.check({"x": [2, 4]}).outputs["y"] == [4, 4]
    assert sorted(contract.warnings) == [
        "'middle' is declared with shape [7, 4], but has shape [n, 4]",
        "'y' is declared as int32, but is float32; and with shape [n, 4], but has shape [2 * n, 4]",
    ]


def test_a_model_that_never_runs_names_the_node():
    with pytest.raises(InputError, match=r"no input is valid.*y \(MatMul\)"):
        contract_of("g (float[n, 3] x, float[4, 5] w) => (y) { y = MatMul(x, w) }")


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", "not an ONNX model"),
        (MASKED.read_bytes()[:200], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (model("g (float[n] x) => (y) { a = Add(x, y) y = Relu(a) }").SerializeToString(), r"cycle, through a \(Add\)"),
        (model("g (float[n] x) => (y) { y = Add(x, lost) }").SerializeToString(), "nothing produces 'lost'"),
    ],
)
def test_what_is_not_a_model(tmp_path, data, error):
    (tmp_path / "m.onnx").write_bytes(data)
    with pytest.raises(InputError, match=error):
        read(tmp_path / "m.onnx")


def test_nodes_may_come_in_any_order():
    contract = contract_of("g (float[n] x) => (y) { y = Gather(x, k) k = Constant<value_int = 2>() }")
    assert guards(contract) == ["x_size0 >= 3"]


def damage(data, seed, rounds):
    """How many damaged copies were still models. The only exception that may come out is an `InputError`."""
    rng, accepted = random.Random(seed), 0
    for _ in range(rounds):
        damaged = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 5])):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 2, 7, 127, 255, rng.randrange(256)])
        try:
            parse(bytes(damaged), "onnx")
            accepted += 1
        except InputError:
            pass
    return accepted


def test_a_damaged_file_gives_a_trace_or_an_input_error():
    assert 50 < damage(MASKED.read_bytes(), seed=0, rounds=600) < 550


@pytest.fixture
def external(tmp_path):
    """A model whose 8 GB of weights are missing, and whose shape constant is in a file beside it."""
    proto = model("g (float[n, k] x) => (y) { wide = MatMul(x, weights) y = Reshape(wide, shape) }")
    np.array([2, -1, 2**16], "int64").tofile(tmp_path / "shape.bin")
    for name, kind, dims, length in (("weights", 1, [2**15, 2**16], 2**33), ("shape", 7, [3], 24)):
        tensor = proto.graph.initializer.add(name=name, data_type=kind, dims=dims, data_location=1)
        tensor.external_data.add(key="location", value=f"{name}.bin")
        tensor.external_data.add(key="length", value=str(length))
    (tmp_path / "m.onnx").write_bytes(proto.SerializeToString())
    return tmp_path / "m.onnx"


def test_external_weights_are_not_needed(shapegate, external):
    document = json.loads(shapegate("contract", external).out)
    assert document["basis"] == "model"
    assert sorted(guard["expr"] for guard in document["guards"]) == ["x_size0 % 2 == 0", "x_size1 == 32768"]


def test_an_upload_opens_no_external_data(external, monkeypatch):
    monkeypatch.chdir(external.parent)
    trace = parse(external.read_bytes())
    assert trace.basis == "partial" and "external data" in trace.warnings[0]


def test_external_data_outside_the_folder_is_not_read(external):
    proto = onnx.load(external, load_external_data=False)
    proto.graph.initializer[1].external_data[0].value = "../shape.bin"
    (external.parent / "inner").mkdir()
    (external.parent / "inner" / "m.onnx").write_bytes(proto.SerializeToString())
    assert read(external.parent / "inner" / "m.onnx").basis == "partial"


def test_a_shape_constant_without_a_length_is_read_no_further_than_it_goes(external):
    proto = onnx.load(external, load_external_data=False)
    del proto.graph.initializer[1].external_data[1]
    external.write_bytes(proto.SerializeToString())
    with open(external.parent / "shape.bin", "ab") as file:
        file.write(bytes(1000))
    assert "x_size0 % 2 == 0" in guards(make_contract(read(external)))


def test_a_static_model_is_not_said_to_admit_every_input(shapegate, tmp_path):
    onnx.save(model("g (float[2, 7] x) => (y) { y = Neg(x) }"), tmp_path / "m.onnx")
    out = shapegate("minimize", tmp_path / "m.onnx").out
    assert "x: float32 [2, 7]" in out and "every input is admitted" not in out


@pytest.mark.parametrize(
    ("before", "target", "after", "is_baked"),
    [
        ("b, 8, h, w", "-1, 200", "", True),
        ("1, 3, h, w", "1, 3, 4, 2, 4, 2", "", True),
        ("b, s, 8", "-1, 5, 2, 4", "float[b, s, 2, 4]", True),
        ("b, s, 8", "-1, 2, 4", "float[b, 2, 4]", False),
        ("b, h, w, 8", "-1, 4", "", False),
        ("b, t", "-1, 160", "float[frames, 160]", False),
        ("b, 8, h, w", "0, -1", "float[b, k]", False),
        ("n", "-1, 4", "float[n, 4]", False),
    ],
)
def test_a_reshape_with_the_sizes_of_an_example_is_reported(before, target, after, is_baked):
    text = f"g (float[{before}] x) => ({after} y) {{ s = Constant<value_ints = [{target}]>() y = Reshape(x, s) }}"
    assert any("baked in" in warning for warning in contract_of(text).warnings) == is_baked
