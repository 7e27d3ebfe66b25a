"""How a contract's cost grows with a model's depth, and with the size of its weights."""

import argparse
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

import onnx
from measuring import Run, Worker, measured, print_table
from onnx_models import write_with_inline_weights
from servers import service

from shapegate.frontends import read
from shapegate.guards.contracts import make_contract


def contract_cost(path: Path) -> Run:
    return measured(lambda: len(make_contract(read(path), source=path).guards))


def export_transformer(kind: str, layers: int, path: Path) -> Run:
    from onnx_architectures import TEXT, WORDS, published
    from onnx_export import export

    warnings.simplefilter("ignore")
    return measured(export, published(kind, TEXT, WORDS | {"num_hidden_layers": layers}), path, False)


def write_wide_model(path: Path, layers: int, width: int) -> int:
    """The size of its weights, which go in a sparse file."""
    helper, each = onnx.helper, 4 * width * width
    nodes = [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(layers)]
    inputs = [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["batch", "width"])]
    graph = helper.make_graph(nodes, "wide", inputs, [onnx.ValueInfoProto(name=f"x{layers}")])
    for n in range(layers):
        tensor = graph.initializer.add(name=f"w{n}", data_type=onnx.TensorProto.FLOAT, dims=[width, width])
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": "weights.bin", "offset": n * each, "length": each}.items():
            tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString())
    with path.with_name("weights.bin").open("wb") as weights:
        return weights.truncate(layers * each)


def row(name: str, path: Path, nodes: int | None = None) -> list[object]:
    with Worker() as worker:
        run = worker.run(contract_cost, path)
    assert run is not None
    return [
        name,
        nodes or len(onnx.load(path, load_external_data=False).graph.node),
        run.value,
        run.seconds,
        run.peak_mb,
    ]


def upload_row(path: Path) -> list[object]:
    """Wall time, and the server process's peak memory before and after."""

    def peak_mb(pid: int) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024

    with service("--database", path.with_name("registry.db")) as server, path.open("rb") as file:
        before, started = peak_mb(server.process.pid), time.perf_counter()
        answer = server.http.post("/v1/contract", content=file).raise_for_status().text
        seconds, after = time.perf_counter() - started, peak_mb(server.process.pid)
    return [seconds, before, after, answer == make_contract(read(path), source=path).to_text()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="*", default=[4, 40])
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, Worker() as exporter:
        path = Path(folder) / "model.onnx"
        for kind in ("roberta", "llama"):
            for layers in arguments.layers:
                exporter.run(export_transformer, kind, layers, path)
                rows.append(row(f"{kind}, {layers} layers", path))
        size = write_wide_model(path, 32, 8192)
        rows.append(row(f"{size / 1e9:.1f} GB of external weights", path))
        path.with_name("weights.bin").unlink()
        rows.append(row("The same, with the weights missing", path))
        write_with_inline_weights(path, 32, 4064)
        rows.append(row(f"{path.stat().st_size / 1e9:.1f} GB of weights inside the file", path, 33))
        upload = upload_row(path)
    print_table(
        "From a file to its contract, in a new process", ["Model", "Nodes", "Guards", "Seconds", "Peak MB"], rows
    )
    print_table("The last one over HTTP", ["Seconds", "Peak MB before", "Peak MB after", "The same contract"], [upload])


if __name__ == "__main__":
    main()
