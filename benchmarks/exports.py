"""Tries the Triton configs and TensorRT profiles of published ONNX models.

    python benchmarks/exports.py LABELS FOLDER...

Each config is loaded in a real Triton, which is sent the smallest labelled request that runs. LABELS is as for
onnx_published.py. `make triton` installs the server.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime

from shapegate import Contract, make_contract, read
from shapegate.guards.exports import emit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from exported import holds, onnxruntime_backend_faults, profile, shell_words, triton_config
from triton_server import Triton, add_model


def _shapes(inputs: dict[str, Any]) -> dict[str, list[int]]:
    return {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in inputs.items()}


def _profile_row(contract: Contract, requests: list[dict[str, Any]]) -> str:
    export = emit(contract, "trtexec")
    if not shell_words(export):
        return "static | | "
    chosen = profile(export)
    first = ["x".join(map(str, next(iter(each.values())))) for each in chosen]
    held = sum(holds(chosen, _shapes(request)) for request in requests)
    return f"{', '.join(first)} | {all(map(contract.admits, chosen))} | {held}/{len(requests)}"


def _body(config: Any, request: dict[str, Any]) -> dict[str, Any]:
    inputs = []
    for tensor in config.input:
        entry, shape = request[tensor.name], _shapes(request)[tensor.name]
        kind = tensor.DESCRIPTOR.fields_by_name["data_type"].enum_type.values_by_number[tensor.data_type].name[5:]
        data = entry["data"] if isinstance(entry, dict) and "data" in entry else [1] * math.prod(shape)
        shape = [*shape, 1] if tensor.HasField("reshape") else shape or [1]
        values = [bool(value) for value in data] if kind == "BOOL" else data
        inputs.append({"name": tensor.name, "datatype": kind, "shape": shape, "data": values})
    return {"inputs": inputs, "parameters": {"binary_data_output": True}}


def _triton_row(triton: Triton, repository: Path, path: Path, contract: Contract, request: dict[str, Any]) -> str:
    export, name = emit(contract, "triton"), path.stem
    config = triton_config(export)
    try:
        faults = list(onnxruntime_backend_faults(config, onnxruntime.InferenceSession(path)))
        matches, model = "; ".join(faults) or True, path.read_bytes()
    except Exception:  # onnxruntime has no common class for its errors
        matches, model = "no weights", None
    add_model(repository, name, export.text, {1: model})
    loaded = triton.http.post(f"/v2/repository/models/{name}/load", timeout=300)
    answer = triton.http.post(f"/v2/models/{name}/infer", json=_body(config, request), timeout=300)
    triton.http.post(f"/v2/repository/models/{name}/unload")
    outcomes = [each.is_success or each.text[:200] for each in (loaded, answer)]
    return " | ".join(map(str, [config.max_batch_size, *outcomes, matches]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these models alone")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    print("| Model | max_batch_size | Loads | Answers | As its session | First input's profile | Admitted | Held |")
    print("|---|--:|---|---|---|---|---|--:|")
    with tempfile.TemporaryDirectory() as folder, Triton(folder, "--model-control-mode=explicit") as triton:
        for path in sorted(path for each in arguments.folders for path in each.glob("*.onnx")):
            if arguments.only and path.stem not in arguments.only:
                continue
            contract = make_contract(read(path))
            labels = map(json.loads, (arguments.labels / f"{path.stem}.jsonl").read_text().splitlines())
            requests = [label["inputs"] for label in labels if label["runs"] and label["usual"]]
            smallest = min(requests, key=lambda request: sum(map(math.prod, _shapes(request).values())))
            served = _triton_row(triton, Path(folder), path, contract, smallest)
            print(f"| {path.stem} | {served} | {_profile_row(contract, requests)} |", flush=True)


if __name__ == "__main__":
    main()
