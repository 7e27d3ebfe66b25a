"""Reading a ModelInferRequest, against protobuf with Triton's own schema."""

import math
import random

import numpy as np
import pytest
from needs import need_module

Request = need_module("tritonclient.grpc").service_pb2.ModelInferRequest

from shapegate.app.gate.grpc.messages import InferRequest  # noqa: E402
from shapegate.guards import InputError  # noqa: E402

X = {"name": "x", "datatype": "INT64", "shape": [1, 2]}
TWO = {"int64_contents": [5, -6]}
REGION = {"shared_memory_region": {"string_param": "r"}, "shared_memory_byte_size": {"int64_param": 16}}


def encoded(*inputs, raw=()):
    return Request(model_name="m", model_version="3", id="i", inputs=inputs, raw_input_contents=raw).SerializeToString()


def test_whatever_is_read_of_a_damaged_message_is_what_protobuf_reads():
    second = {"name": "y", "datatype": "INT64", "shape": [1]}
    seeds = [
        encoded(X | {"contents": TWO}, second | {"contents": {"int64_contents": [300]}}),
        encoded(
            X, second | {"shape": [2], "parameters": REGION}, second | {"name": "z"}, raw=[bytes(range(16)), bytes(8)]
        ),
    ]
    rng, read = random.Random(1), 0
    for _ in range(6000):
        message = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(0, 2)):
            at, start = rng.randrange(len(message)), rng.randrange(len(message))
            message[at : at + rng.randint(0, 1)] = rng.choice(
                [rng.randbytes(1), message[start : start + rng.randint(0, 9)]]
            )
        try:
            ours = InferRequest(bytes(message))
            found = [(name, t.shape, t.datatype, t.values()) for name, t in ours.inputs().items()]
            theirs = Request.FromString(bytes(message))
        except InputError:
            continue
        except need_module("google.protobuf.message").DecodeError:
            continue  # in a part that plays no role, and Triton refuses it too
        raw, read = iter(theirs.raw_input_contents), read + 1
        assert (ours.model, ours.version, ours.id) == (theirs.model_name, theirs.model_version, theirs.id)
        for (name, shape, datatype, values), each in zip(found, theirs.inputs, strict=True):
            assert (name, shape, datatype) == (each.name, each.shape, each.datatype)
            assert (values is None) == ("shared_memory_region" in each.parameters)
            if values is not None:
                data = np.frombuffer(next(raw), np.int64) if theirs.raw_input_contents else each.contents.int64_contents
                assert list(values) == list(data) and len(data) == math.prod(shape)
    assert 2000 < read < 5000


@pytest.mark.parametrize(
    ("datatype", "field", "value"), [("INT64", "int64", -1), ("FP32", "fp32", 0.5), ("BYTES", "bytes", b"ab")]
)
@pytest.mark.parametrize("count", [3, 30_000])
def test_typed_contents_are_counted(datatype, field, value, count):
    def read(size):
        entry = {"name": "x", "datatype": datatype, "shape": [size], "contents": {f"{field}_contents": [value] * count}}
        return InferRequest(encoded(entry)).inputs()["x"]

    assert read(count).shape == [count] and (datatype != "INT64" or read(count).values().tolist() == [value] * count)
    with pytest.raises(InputError, match=f"its data has {count}"):
        read(count + 1)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (encoded(X | {"contents": {}}, raw=[bytes(16)]), "has contents"),
        (encoded(X, raw=[bytes(15)]), "is 16 bytes"),
        (encoded(X, raw=[bytes(16)] * 2), "belongs to no input"),
        (encoded(X, X | {"name": "y"}, raw=[bytes(16)]), "no entry"),
        (encoded(X, X, raw=[bytes(16)] * 2), "given twice"),
        (encoded(X | {"name": "x\0y"}, raw=[bytes(16)]), "NUL"),
        (encoded(X | {"shape": [-1, 2]}, raw=[bytes(16)]), r"shape\[0\] is -1"),
        (encoded(X | {"contents": {"int_contents": [1, 2]}}), "goes in int64_contents"),
        (encoded(X | {"datatype": "FP16"}), "only in raw"),
        (encoded(X | {"datatype": "BYTES"}, raw=[bytes(4)]), "not 2 strings"),
        (encoded(X | {"shape": [3], "parameters": REGION}), "is 24 bytes"),
        (encoded(X | {"contents": TWO}) + b"\x4b\x0a\x01n\x4c", "wire type 3"),
        (b"\x1a\x00" * 20_000, "more than"),
    ],
    ids=range(13),
)
def test_what_servers_refuse_or_read_differently(message, reason):
    with pytest.raises(InputError, match=reason):
        InferRequest(message).inputs()
