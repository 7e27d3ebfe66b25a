"""tritonclient, through the gate, to a real Triton. Triton itself judges what is valid."""

import itertools
import os
import queue
import shutil
from pathlib import Path

import numpy as np
import pytest
from manual import follow
from needs import need_module, need_program
from servers import eventually, free_port, gate, metric
from triton_models import fill, floats, frames_model, inputs_for
from triton_server import Triton, add_version, tritonserver_in

need_module("onnxruntime", load=False)
grpc, rest, rpc = need_module("grpc"), need_module("tritonclient.http"), need_module("tritonclient.grpc")
Refused = need_module("tritonclient.utils").InferenceServerException
ALONE = {"sequence_id": 7, "sequence_start": True, "sequence_end": True}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    fill(folder := tmp_path_factory.mktemp("models"))
    (folder / "broken" / "1").mkdir(parents=True)
    (folder / "broken" / "1" / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    return folder


@pytest.fixture(scope="module")
def triton(repository):
    with Triton(repository, "--model-control-mode=explicit", "--load-model=*", "--log-verbose=1") as server:
        assert set(server.failures()) == {"broken"}, server.log
        yield server


@pytest.fixture(scope="module")
def front(triton, repository, tmp_path_factory):
    port, flags = free_port(), ("--models", repository, "--cache", tmp_path_factory.mktemp("cache"))
    flags += ("--grpc-upstream", triton.grpc, "--grpc-port", port, "--allow-shared-memory")
    with gate(triton.url, *flags, ready="/readyz") as server:
        server.grpc = f"127.0.0.1:{port}"
        yield server


def client_of(server, library):
    return library.InferenceServerClient(server.grpc if library is rpc else f"127.0.0.1:{server.port}")


def answer(server, library, name, arrays):
    """The response's bytes, or the error."""
    model, _, version = name.partition(":")
    with client_of(server, library) as client:
        try:
            result = client.infer(model, inputs_for(library, arrays), version, **(ALONE if model == "running" else {}))
        except Refused as error:
            return error
    if library is rpc:
        return result.get_response().SerializeToString(deterministic=True)
    return repr(result.get_response()).encode() + result._buffer


def step(ids, past, total):
    return {"ids": np.int64(ids), "past": floats(1, past, 2), "mask": floats(1, total)}


VALID = [
    ("frames:1", {"x": floats(2, 8)}),
    ("frames:2", {"x": floats(2, 9)}),
    ("frames", {"x": floats(4, 300_000)}),
    ("embed", {"ids": np.int64([[0, 49, -50]]), "scale": np.int64([3])}),
    ("decoder", step([[1, 2, 3]], past=0, total=3)),
    ("decoder", step([[4]], past=3, total=4)),
    ("running", {"x": floats(1, 6)}),
    ("trim", {"x": floats(2, 3), "gain": floats(2, 1)}),
    ("pipeline", {"audio": floats(2, 9), "gain": floats(2, 1)}),
    ("plain", {"text": np.array([[b"a\0b"]], object)}),
    ("plain", {"text": np.array([[b""]], object), "hint": np.int32([[1, 2]])}),
]
INVALID = [
    ("frames:1", {"x": floats(2, 9)}, "x.shape[1] is 9, but samples must be a multiple of 4"),
    ("frames:2", {"x": floats(2, 8)}, "multiple of 3"),
    ("frames", {"x": floats(2, 8)}, "multiple of 3"),
    ("frames", {"x": floats(5, 9)}, "max_batch_size"),
    ("frames:7", {"x": floats(2, 12)}, "no version 7"),
    ("embed", {"ids": np.int64([[0, 50]]), "scale": np.int64([3])}, "ids[0, 1] is 50"),
    ("embed", {"ids": np.int64([[0]]), "scale": np.int64([3, 3])}, "scale.shape[0] is 2"),
    ("decoder", step([[1, 2, 3]], past=0, total=4), "Suggested: ids=1x3 past=1x0x2 mask=1x3"),
    ("decoder", step([[5]], past=3, total=4), "ids[0, 0] is 5"),
    ("running", {"x": floats(1, 5)}, "multiple of 2"),
    ("running", {"x": floats(2, 6)}, "sequence_batching"),
    ("trim", {"x": floats(2, 3), "gain": floats(2)}, "rank"),
    ("trim", {"x": floats(2, 3), "gain": floats(1, 1)}, "one batch for all inputs"),
    ("pipeline", {"audio": floats(2, 8), "gain": floats(2, 1)}, "1 more than a multiple of 4"),
    ("plain", {"text": np.int32([[1]])}, "text is int32"),
    ("plain", {"text": np.array([[b""]], object), "hint": np.int32([[1, 2, 3]])}, "hint"),
]


@pytest.mark.parametrize("library", [rest, rpc], ids=["rest", "grpc"])
@pytest.mark.parametrize(("name", "arrays"), VALID, ids=[case[0] for case in VALID])
def test_a_valid_request_gets_the_bytes_that_a_direct_one_does(front, triton, library, name, arrays):
    direct = answer(triton, library, name, arrays)
    assert isinstance(direct, bytes), direct
    assert answer(front, library, name, arrays) == direct


@pytest.mark.parametrize(("name", "arrays", "reason"), INVALID, ids=[case[0] for case in INVALID])
def test_an_invalid_request_never_arrives(front, triton, name, arrays, reason):
    before = triton.arrivals()
    by_rest, by_grpc = answer(front, rest, name, arrays), answer(front, rpc, name, arrays)
    assert (by_rest.status(), by_grpc.status()) == ("400", "StatusCode.INVALID_ARGUMENT")
    assert reason in by_rest.message() and by_grpc.message() == by_rest.message()
    assert triton.arrivals() == before
    assert all(isinstance(answer(triton, library, name, arrays), Refused) for library in (rest, rpc))
    assert triton.arrivals() == before + 2


def test_an_ensemble_admits_what_triton_runs(front, triton):
    verdicts = set()
    for batch, samples, gains in itertools.product((1, 4, 5), range(2, 11), (1, 4)):
        arrays = {"audio": floats(batch, samples), "gain": floats(gains, 1)}
        direct, guarded = (answer(server, rpc, "pipeline", arrays) for server in (triton, front))
        assert guarded == direct if isinstance(direct, bytes) else "must" in guarded.message()
        verdicts.add(type(direct))
    assert len(verdicts) == 2


def streamed(server, lengths):
    answers = queue.Queue()
    with client_of(server, rpc) as client:
        client.start_stream(lambda result, error: answers.put(error.message()[:15] if error else result.get_response()))
        for number, length in enumerate(lengths):
            flags = {"sequence_id": 9, "sequence_start": number == 0, "sequence_end": number == len(lengths) - 1}
            client.async_stream_infer("running", inputs_for(rpc, {"x": floats(1, length)}), **flags)
        return [answers.get(timeout=30) for _ in lengths]


def test_a_stream_goes_on_after_a_refusal_which_comes_in_its_turn(front, triton):
    first, second, third = streamed(triton, [2, 200_000, 4])
    before = triton.arrivals()
    refusals = [f"x.shape[1] is {length}" for length in (3, 5, 7)]
    assert streamed(front, [2, 3, 200_000, 5, 7, 4]) == [first, refusals[0], second, *refusals[1:], third]
    assert triton.arrivals() == before + 3


def test_typed_contents_and_compression(front, triton):
    def request(last):
        inputs = [
            {"name": name, "datatype": "INT64", "shape": shape, "contents": {"int64_contents": values}}
            for name, shape, values in (("ids", [1, 2], [3, last]), ("scale", [1], [2]))
        ]
        return rpc.service_pb2.ModelInferRequest(model_name="embed", inputs=inputs)

    with grpc.insecure_channel(front.grpc, compression=grpc.Compression.Gzip) as channel:
        stub = rpc.service_pb2_grpc.GRPCInferenceServiceStub(channel)
        assert stub.ModelInfer(request(49)).raw_output_contents == [np.int64([6, 98]).tobytes()]
        with pytest.raises(grpc.RpcError, match=r"ids\[0, 1\] is 50"):
            stub.ModelInfer(request(50))


def test_raw_mode_follows_the_config(front, triton):
    for samples, status in ((9, 200), (8, 400)):
        request = {"content": floats(samples).tobytes(), "headers": {"Inference-Header-Content-Length": "0"}}
        direct, guarded = (server.http.post("/v2/models/frames/infer", **request) for server in (triton, front))
        assert guarded.status_code == status and direct.is_success == (direct.content == guarded.content)


@pytest.mark.parametrize("library", [rest, rpc], ids=["rest", "grpc"])
def test_metadata_the_index_and_shared_memory_pass_and_loading_does_not(front, library):
    memory = need_module("tritonclient.utils.shared_memory")
    region = memory.create_shared_memory_region("in", f"/shapegate{front.port}", 36)
    with client_of(front, library) as client:
        try:
            assert client.is_model_ready("frames") and "frames" in str(client.get_model_repository_index())
            client.register_system_shared_memory("in", f"/shapegate{front.port}", 36)
            memory.set_shared_memory_region(region, [floats(9)])
            inputs = [library.InferInput("x", [1, 9], "FP32").set_shared_memory("in", 36)]
            assert (client.infer("frames", inputs).as_numpy("y") == floats(1, 3, 3)).all()
            with pytest.raises(Refused, match="multiple of 4"):
                client.infer("frames", inputs, "1")
            client.unregister_system_shared_memory("in")
        finally:
            memory.destroy_shared_memory_region(region)
        with pytest.raises(Refused, match="--pass-path"):
            client.unload_model("frames")


def test_a_broken_model_stops_no_other(front):
    assert list(front.http.get("/readyz").raise_for_status().json()["broken"]) == ["broken:1"]
    assert answer(front, rest, "broken", {"x": floats(1)}).status() == "503"
    assert metric(front, "shapegate_verdicts_total", model="broken", verdict="refused") == 1


def test_a_request_without_a_version_follows_what_triton_has_loaded(front, triton, repository):
    def runs(name, samples):
        return isinstance(answer(front, rpc, name, {"x": floats(1, samples)}), bytes)

    add_version(repository / "frames", 10, frames_model(5))
    eventually(lambda: "multiple of 5" in answer(front, rest, "frames:10", {"x": floats(1, 3)}).message())
    assert runs("frames", 3)  # Triton has not been told yet
    shutil.rmtree(repository / "frames" / "2")
    triton.http.post("/v2/repository/models/frames/load").raise_for_status()
    eventually(lambda: runs("frames", 5))
    assert "multiple of 5" in answer(front, rest, "frames", {"x": floats(1, 3)}).message()
    eventually(lambda: "no version 2" in str(answer(front, rest, "frames:2", {"x": floats(1, 3)})))


def test_the_walk_through(tmp_path, monkeypatch):
    need_program("curl")
    root = Path(__file__).parents[3]
    (tmp_path / "datasets").symlink_to(root / "datasets")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SHAPEGATE_CACHE", str(tmp_path / "cache"))
    with tritonserver_in(tmp_path):
        assert follow(root / "docs" / "triton.md", tmp_path) == 6
