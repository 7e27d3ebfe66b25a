"""Configs as sources, and in front of a model's contract. test_gate_with_triton.py has Triton judge the usual kinds."""

import pytest
from needs import need_module
from served_contracts import onnx_model
from triton_models import tensors

from shapegate.frontends import parse, read
from shapegate.frontends.triton.config import ModelConfig
from shapegate.frontends.triton.pbtxt import read_config
from shapegate.frontends.triton.serving import Stage, served_contract
from shapegate.guards import InputError
from shapegate.guards.contracts import make_contract

AS_PEOPLE_WRITE_IT = """# An image model [v2]
name: "detector"  platform: "onnxruntime_onnx"
max_batch_size : 8
input [
  { name: "image [rgb]" data_type: TYPE_FP32 format: FORMAT_NCHW dims: [ 3, -1, -1 ] },
  { name: 'top', data_type: TYPE_INT32, dims: 1, reshape: { shape: [ ] }, optional: true }
]
output { name: "scores"; data_type: TYPE_FP16; dims: [1000]; label_filename: "labels.txt" }
instance_group  # two of them
[ { count: 2 kind: KIND_GPU gpus: [ 0, 1 ] } ]
dynamic_batching { preferred_batch_size: [ 4, 8 ] }
optimization { execution_accelerators { gpu_execution_accelerator [ { name: "tensorrt"
  parameters { key: "precision_mode" value: "FP16 \\" [" } } ] } }
parameters [ { key: "max_batch_sise" value: { string_value: "1" } } ]
model_warmup [ { batch_size: 1 inputs { key: "image [rgb]" value: { dims: [ 3, 8, 8 ] zero_data: true } } } ]
version_policy: { latest { num_versions: 2 } }
"""


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_config_is_a_source(tmp_path, saved):
    (path := tmp_path / "config.pbtxt").write_bytes(saved(AS_PEOPLE_WRITE_IT))
    contract = make_contract(read(path))
    assert contract == make_contract(parse(path.read_bytes()))
    verdict = contract.check({"image [rgb]": [8, 3, 5, 7]})
    assert (verdict.admitted, verdict.certain, verdict.outputs) == (True, False, {"scores": [8, 1000]})
    assert [contract.admits({"image [rgb]": [2, 3, 5, 7], "top": top}) for top in ([2, 1], [1, 1], [2])] == [1, 0, 0]
    refusals = [
        contract.check({"image [rgb]": shape}) for shape in ([9, 3, 5, 7], [0, 3, 5, 7], [1, 4, 5, 7], [3, 5, 7])
    ]
    assert [(verdict.admitted, verdict.certain) for verdict in refusals] == [(False, True)] * 4


def test_it_reads_what_tritons_own_schema_does():
    schema = need_module("tritonclient.grpc").model_config_pb2.ModelConfig
    from google.protobuf import json_format, text_format

    message = text_format.Parse(AS_PEOPLE_WRITE_IT, schema())
    theirs = ModelConfig.from_json(json_format.MessageToDict(message, preserving_proto_field_name=True))
    assert read_config(AS_PEOPLE_WRITE_IT) == read_config(text_format.MessageToString(message)) == theirs

    seen, waiting = set(), [schema.DESCRIPTOR]
    while waiting:
        fields = [field for field in waiting.pop().fields if field not in seen]
        seen.update(fields)
        waiting += [field.message_type for field in fields if field.message_type]
    read_config("".join(f"unread {{ {field.name}: 1 }}" for field in seen))  # none is taken for a misspelling


@pytest.mark.parametrize(
    ("policy", "served"),
    [
        ("", [10]),
        ("all {}", [1, 2, 10]),
        ("latest { num_versions: 2 }", [2, 10]),
        ("specific { versions: [1, 5] }", [1]),
    ],
)
def test_the_version_policy(policy, served):
    assert read_config(policy and f"version_policy {{ {policy} }}").served([2, 10, 1]) == served


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name: "m"\ninput [{ name: "x"', "line 2"),
        ('name: "m"\nmax_batchsize: 8', "line 2.*is max_batch_size meant"),
        ('name: "m"', "lists no input"),
        (tensors("input", x=("FP33", [1])), "TYPE_FP33"),
        (tensors("input", x=("FP32", [])), "needs dims"),
        (tensors("input", x=("FP32", [0])), "at least 1"),
        (tensors("input", x=("FP32", [4], "reshape { shape: [3] }")), "cannot be reshaped"),
        (tensors("input", x=("FP32", [1], "reshape { shape: [] }")), "needs a max_batch_size"),
    ],
)
def test_a_faulty_config_is_told_why(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, "triton")


def served(config, model):
    need_module("onnx")
    return served_contract(read_config(config), [Stage("m", make_contract(parse(onnx_model(model))))])


def test_the_model_gets_what_reshape_makes_of_a_request():
    model = """m (float[n, 2, 3] x) => (y) <int64[2] shape = {4, -1}> { y = Reshape(x, shape) }"""
    contract = served(tensors("input", x=("FP32", [-1, 6], "reshape { shape: [-1, 2, 3] }")), model)
    assert [n for n in range(1, 7) if contract.admits({"x": [n, 6]})] == [2, 4, 6]
    assert not contract.admits({"x": [2, 2, 3]})


def test_a_ragged_batch_is_not_the_request_and_its_offsets_are_in_none():
    config = "max_batch_size: 2 " + tensors("input", x=("FP32", [-1], "allow_ragged_batch: true"))
    config += 'batch_input [{ kind: BATCH_ACCUMULATED_ELEMENT_COUNT target_name: "ends" source_input: "x" }]'
    model = """m (float[n] x, float[b] ends) => (y) <int64[2] shape = {4, -1}> { y = Reshape(x, shape) }"""
    verdict = served(config, model).check({"x": [1, 3]})
    assert (verdict.admitted, verdict.certain) == (True, False)


def test_a_shape_tensor_may_carry_the_batch():
    config = "max_batch_size: 2 " + tensors("input", x=("FP32", [4]), s=("INT32", [2], "is_shape_tensor: true"))
    contract = served_contract(read_config(config))
    assert [n for n in range(1, 6) if contract.admits({"x": [1, 4], "s": [n]})] == [2, 3]


def test_a_config_that_the_model_cannot_meet():
    with pytest.raises(InputError, match="int64 to the input x of m, which must be float32"):
        served(tensors("input", x=("INT64", [-1])), "m (float[n] x) => (y) { y = Relu(x) }")
