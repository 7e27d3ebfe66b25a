import gzip
import json
import random
import zlib

import numpy as np
import pytest

from shapegate.app.errors import BodyTooLargeError, UnsupportedEncodingError
from shapegate.app.gate.protocol import framing_headers, is_quick_to_read, read_inputs
from shapegate.app.gate.routes import Route, route_of
from shapegate.app.gate.strict_json import parse_strictly
from shapegate.app.gate.tensors import InputTensor
from shapegate.guards import InputError

LENGTH = "inference-header-content-length"


def read(body, *headers, limit=1 << 20, values=False, exact_kinds=False):
    body = body.encode() if isinstance(body, str) else body
    framing = framing_headers((name.encode(), str(value).encode()) for name, value in headers)
    inputs = read_inputs(framing, body, limit, lambda raw: {"raw": InputTensor([len(raw)], "UINT8")}, exact_kinds)
    return {name: tensor.values() if values else tensor[:2] for name, tensor in inputs.items()}


def request(shape="[2]", data="[1,2]", datatype="FP32", more=""):
    return f'{{"inputs":[{{"name":"x","shape":{shape},"datatype":"{datatype}","data":{data}{more}}}]}}'


def binary(tail, *inputs):
    entries = [
        {"name": f"x{i}", "shape": shape, "datatype": datatype, "parameters": {"binary_data_size": size}}
        for i, (shape, datatype, size) in enumerate(inputs)
    ]
    head = json.dumps({"inputs": entries}).encode()
    return head + tail, (LENGTH, len(head))


@pytest.mark.parametrize(
    ("shape", "data", "datatype"),
    [
        ([2], "[1.5, -2e-3]", "FP32"),
        ([], "[7]", "INT64"),
        ([0, 3], "[ ]", "FP32"),
        ([2, 0], "[[], []]", "FP32"),
        ([2, 1], "[[1], [2]]", "FP32"),
        ([4], "[[1, 2],\n [3, 4]]", "FP32"),
        ([3], "[NaN, -Infinity, Infinity]", "FP32"),
        ([2], "[true, false]", "BOOL"),
        ([2], '["a,b]", "\\"data\\":[1,2]"]', "BYTES"),
        ([1, 2], '[["a", "b"]]', "BYTES"),
    ],
)
def test_valid_json(shape, data, datatype):
    assert read(request(shape, data, datatype)) == {"x": (shape, datatype)}


def test_key_order_and_escapes_do_not_matter():
    body = '{"id":"data","inputs":[{"d\\u0061ta":[[1],[2]],"datatype":"FP32","shape":[2],"name":"\\u0078"}]}'
    assert read(body) == {"x": ([2], "FP32")}


def test_a_clients_own_parameters_may_have_any_name():
    assert read(request(more=',"parameters":{"Name":"a","Shape":"b"}')) == {"x": ([2], "FP32")}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        *[(request(f"[{size}]"), r"shape\[0\] is") for size in ("-1", '"2"', "2.0", "true", "2e0", "-0", "null")],
        *[(request(f"[{size}]"), r"shape\[0\] is") for size in ("[2]", 2**63, 2**64 + 2, "9" * 5000)],
        (request("2"), "shape"),
        (request(str([1] * 65), "[1]"), "more than 64"),
        (request(data="[1]"), "holds 2 values, but its data has 1"),
        (request(data="[[1,2],[3,4]]"), "has 4"),
        (request("[1]", "[]"), "has 0"),
        (request("[1]", "[[]]"), "has 0"),
        (request(data="[[1],[]]"), "differ"),
        (request("[3]", "[[1,2],[3]]"), "differ"),
        (request(data="[1,[2]]"), "differ"),
        (request(data='["1","2"]'), "not numbers"),
        (request("[1]", "5"), "must be a list"),
        *[(request(data=data), "not JSON") for data in ("[1,]", "[,1]", "[1 2,3]", "[1/*,*/]", "[01,2]", "[1NaN,2]")],
        (request(datatype="fp32"), "datatype"),
        (request(more=',"shape":[2]'), '"shape" appears twice'),
        (request(more=',"sh\\u0061pe":[2]'), '"shape" appears twice'),
        (request(more=',"data":[1,2]'), '"data" appears twice'),
        (request(more=',"Shape":[9]'), "would read as"),
        (request(more=',"\\u017fhape":[9]'), "would read as"),
        (request(more=',"shape\\u0000":[9]'), "would read as"),
        (request(more=',"parameters":{"binary_data_size":8}'), "exactly one"),
        (request(more=',"parameters":{"a":NaN}'), "NaN"),
        (request(more='},{"name":"x","shape":[1],"datatype":"FP32","data":[1]'), "given twice"),
        ('{"inputs":[],"inputs":[]}', "appears twice"),
        ('{"id":NaN,' + request()[1:], "NaN"),
        (request() + "{}", "not JSON"),
        (request()[:-1], "not JSON"),
        ("\ufeff" + request(), "not JSON"),
        (request().encode("utf-16"), "not JSON"),
        ("", "not JSON"),
        ("[]", "must be a JSON object"),
        ('{"inputs":[],"Inputs":[]}', "would read as"),
        (request(more=',"parameters":{"Binary_data_size":8}'), "would read as"),
        (json.dumps({"inputs": [{}] * 5000}), "more than 4,096 inputs"),
        ('{"inputs":{}}', "list"),
        ('{"inputs":[{"name":1}]}', "name"),
    ],
    ids=lambda value: repr(value)[-50:],
)
def test_refused_json(body, message):
    with pytest.raises(InputError, match=message):
        read(body)


@pytest.mark.parametrize(
    "body",
    ["[" * 100_000, request(data="[" * 100_000 + "]" * 100_000), "[" + "[]," * 600_000, '"data":[1],' * 5000],
    ids=["deep", "deep data", "wide", "many arrays"],
)
def test_json_past_a_limit(body):
    with pytest.raises(InputError, match=r"more than|too deeply"):
        read(body)


def test_sizes_agree_with_numpy_on_damaged_arrays():
    generator = random.Random(1)
    sizes = set()
    for _ in range(6000):
        shape = [generator.choice([0, 1, 1, 2, 2, 3]) for _ in range(generator.randint(1, 4))]
        text = list(json.dumps(np.ones(shape, int).tolist()))
        for _ in range(generator.randint(0, 2)):
            at = generator.randrange(len(text))
            text[at : at + generator.randint(0, 3)] = generator.choice(["", "1,", "[1]", "[]", "[],", "],[", " "])
            text = text or ["1"]
        document = f'{{"data": {"".join(text)}}}'
        try:
            value = json.loads(document)["data"]
        except ValueError:
            with pytest.raises(InputError):
                parse_strictly(document.encode())
            continue
        try:
            size = np.array(value).size
        except ValueError:
            size = None
        if isinstance(value, list):
            assert parse_strictly(document.encode())["data"].size == size
        sizes.add(size)
    assert {None, 0, 1, 12} <= sizes


def test_damaged_requests_are_admitted_only_as_another_parser_reads_them():
    generator = random.Random(2)
    seeds = [
        request("[2,2]", "[[1,2],[3,4]]", more=',"parameters":{"data":[5]}'),
        request(data='["a","b"]', datatype="BYTES"),
    ]
    pieces = ['"data":[1],', '"', "\\", "NaN", "[", "]", "{", "}", ",", ":", "1", " ", ""]
    admitted = 0
    for _ in range(20_000):
        body = generator.choice(seeds)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(body))
            body = body[:at] + generator.choice(pieces) + body[at + generator.randint(0, 1) :]
        try:
            inputs = read(body)
        except InputError:
            continue
        admitted += 1
        entries = json.loads(body)["inputs"]
        assert inputs == {entry["name"]: (entry["shape"], entry["datatype"]) for entry in entries}
        assert all(np.array(entry["data"]).size == np.prod(entry["shape"]) for entry in entries)
    assert admitted > 500


def test_binary_tensors():
    strings = b"\2\0\0\0ab\0\0\0\0"
    inputs = read(*binary(bytes(12) + strings, ([2, 3], "FP16", 12), ([2], "BYTES", 10), ([0], "FP32", 0)))
    assert inputs == {"x0": ([2, 3], "FP16"), "x1": ([2], "BYTES"), "x2": ([0], "FP32")}


@pytest.mark.parametrize(
    ("tail", "entry", "message"),
    [
        (bytes(7), ([2], "FP32", 8), "has 7 left"),
        (bytes(9), ([2], "FP32", 8), "belong to no input"),
        (bytes(4), ([2], "FP32", 4), "is 8 bytes"),
        (bytes(8), ([2], "FP32", 8.0), "plain integer"),
        (bytes(1), ([1], "BOOL", True), "plain integer"),
        (b"", ([2**62, 4], "UINT8", 0), "bytes, but"),  # wraps to 0 in 64 bits
        (bytes(8), ([1], "BYTES", 8), "not 1 strings"),
        (bytes(4), ([2], "BYTES", 4), "not 2 strings"),
        (b"\5\0\0\0ab", ([1], "BYTES", 6), "not 1 strings"),
    ],
)
def test_refused_binary_tensors(tail, entry, message):
    with pytest.raises(InputError, match=message):
        read(*binary(tail, entry))


@pytest.mark.parametrize("shape", [(), (1, 1), (2, 0), (3, 4), (2, 40_000)])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint32", "int64", "uint64"])
def test_values_are_those_that_numpy_wrote(shape, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = np.random.default_rng(0).integers(low, high, shape, dtype, endpoint=True)
    bodies = [
        (request(list(shape), json.dumps(data.tolist()), dtype.upper()),)
        for data in (array.ravel(), np.atleast_1d(array))
    ]
    for body in (*bodies, binary(array.tobytes(), (shape, dtype.upper(), array.nbytes))):
        [values] = read(*body, values=True, exact_kinds=True).values()
        assert np.array_equal(values, array.ravel())


@pytest.mark.parametrize("data", ["[7.0]", "[1e1]", "[2147483648]", "[NaN]", f"[{2**64 + 1}]"])
def test_values_that_a_server_would_round_or_wrap_are_not_read(data):
    with pytest.raises(InputError, match="no plain integers within INT32"):
        read(request("[1]", data, "INT32"), values=True)


@pytest.mark.parametrize("key", ["data", "d\\u0061ta"])
@pytest.mark.parametrize(
    ("datatype", "value", "only_triton_minds"),
    [
        *[("FP32", value, False) for value in ("null", "true", "false")],
        *[("BYTES", value, False) for value in ("1", "null")],
        ("BOOL", "null", False),
        ("BOOL", "1", True),
        ("INT8", "1.0", True),
        ("UINT8", "-1", True),
        ("FP16", "1.0", True),
    ],
)
def test_values_of_another_kind(key, datatype, value, only_triton_minds):
    body = request("[1]", f"[{value}]", datatype).replace('"data"', f'"{key}"')
    if only_triton_minds:
        assert read(body) == {"x": ([1], datatype)}
    with pytest.raises(InputError, match=datatype):
        read(body, exact_kinds=only_triton_minds)


def test_long_json_strings_and_compression_are_not_quick_to_read():
    def is_quick(body, *headers):
        return is_quick_to_read({name.encode(): str(value).encode() for name, value in headers}, body)

    assert is_quick(b"{}") and is_quick(*binary(bytes(1 << 20), ([1 << 20], "UINT8", 1 << 20)))
    assert not is_quick(b" " * (1 << 20)) and not is_quick(b"{}", ("content-encoding", "gzip"))
    assert not is_quick(*binary(bytes(1 << 20), ([1 << 18], "BYTES", 1 << 20)))


def test_shared_memory_inputs_have_a_size_and_no_data():
    entry = {"name": "x", "shape": [2], "datatype": "FP32"}
    region = {"shared_memory_region": "r", "shared_memory_byte_size": 8}
    assert read(json.dumps({"inputs": [entry | {"parameters": region}]})) == {"x": ([2], "FP32")}
    with pytest.raises(InputError, match="is 12 bytes"):
        read(json.dumps({"inputs": [entry | {"shape": [3], "parameters": region}]}))


@pytest.mark.parametrize(
    "headers",
    [
        *[[(LENGTH, value)] for value in ("-1", "+72", "0x48", "072", "72, 72", "", "9999", "9" * 5000)],
        [(LENGTH, len(request())), (LENGTH, len(request()))],
        [(LENGTH.replace("-", "_"), 5)],
        [("content-encoding", "identity"), ("content-encoding", "gzip")],
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_ambiguous_headers(headers):
    with pytest.raises(InputError, match=r"(?i)header"):
        read(request(), *headers)


def test_raw_mode_cannot_hide_a_json_request():
    assert read(bytes(5), (LENGTH, 0)) == {"raw": ([5], "UINT8")}
    assert read(b'{"\x90}', (LENGTH, 0)) == {"raw": ([4], "UINT8")}
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32-be"):
        with pytest.raises(InputError, match="the body is JSON"):
            read(f"  {request()}\n".encode(encoding), (LENGTH, 0))


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)])
def test_compression(encoding, compress):
    header = ("content-encoding", encoding)
    body, length = binary(bytes(8), ([2], "FP32", 8))
    packed = compress(body)
    assert read(packed, length, header, limit=len(body)) == {"x0": ([2], "FP32")}
    with pytest.raises(BodyTooLargeError):
        read(packed, length, header, limit=len(body) - 1)
    for damaged in (packed[:-1], packed + packed, body):
        with pytest.raises(InputError, match=encoding.lower()):
            read(damaged, length, header)


@pytest.mark.parametrize("encoding", ["br", "gzip, gzip", ""])
def test_other_encodings(encoding):
    with pytest.raises(UnsupportedEncodingError):
        read(request(), ("content-encoding", encoding))


@pytest.mark.parametrize(
    ("method", "path", "route"),
    [
        ("POST", "/v2/models/u-net_1.5/infer", Route("infer", "u-net_1.5")),
        ("POST", "/v2/models/m/versions/3/infer", Route("infer", "m", "3")),
        ("POST", "/v2/models/my%20mod%C3%A8le/infer", Route("infer", "my modèle", is_escaped=True)),
        ("POST", "/v2/models/m/generate_stream", Route("opaque", "m")),
        ("GET", "/v2/models/m/versions/1/ready", Route("metadata", "m")),
        ("GET", "/v2/health/live", Route("metadata")),
        ("POST", "/v2/repository/index", Route("passed")),
        ("POST", "/v2/systemsharedmemory/region/input_0/register", Route("shared memory")),
        ("GET", "/v2/cudasharedmemory/status", Route("shared memory")),
        ("POST", "/v2/systemsharedmemory/region/../register", Route("unknown")),
    ],
)
def test_routes(method, path, route):
    assert route_of(method, path.encode()) == route
