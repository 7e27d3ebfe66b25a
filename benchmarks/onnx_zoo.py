"""Contracts, a signature check and ONNX's strict shape inference, judged on labelled requests.

python benchmarks/onnx_zoo.py FOLDER, where each NAME.onnx has its NAME.labels.jsonl.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

import onnx
from measuring import measured, print_table
from onnx_judge import agrees, read_labels

from shapegate.frontends import read
from shapegate.frontends.onnx.declarations import declared_dims
from shapegate.guards.contracts import Contract, make_contract

Request = dict[str, Any]
Judge = Callable[[Request], Any]  # the output shapes, or None for a refusal
_ERRORS = ("False admits", "False rejects", "Wrong output shapes")


def sizes_of(infos: Any) -> dict[str, Any]:
    declared = {info.name: declared_dims(info.type) for info in infos}
    return {name: dims and [dim if isinstance(dim, int) else None for dim in dims] for name, dims in declared.items()}


def shapes_of(request: Request) -> dict[str, list[int]]:
    return {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in request.items()}


def signature_check(model: onnx.ModelProto) -> Judge:
    inputs, outputs = sizes_of(model.graph.input), sizes_of(model.graph.output)
    return lambda request: outputs if agrees({name: inputs[name] for name in request}, shapes_of(request)) else None


def strict_inference(model: onnx.ModelProto) -> Judge:
    """On the request's concrete shapes, with data propagation, and without the exporter's annotations."""
    fits, bare = signature_check(model), onnx.ModelProto.FromString(model.SerializeToString())
    del bare.graph.value_info[:]
    for info in bare.graph.output:
        info.type.tensor_type.ClearField("shape")

    def judge(request: Request) -> Any:
        shapes = shapes_of(request)
        if fits(shapes) is None:
            return None
        for info in bare.graph.input:
            for dim, size in zip(info.type.tensor_type.shape.dim, shapes.get(info.name, ()), strict=False):
                dim.dim_value = size
        try:
            return sizes_of(onnx.shape_inference.infer_shapes(bare, strict_mode=True, data_prop=True).graph.output)
        except onnx.shape_inference.InferenceError:
            return None

    return judge


def by_contract(contract: Contract) -> Judge:
    return lambda shapes: verdict.outputs if (verdict := contract.check(shapes, nearest=False)).admitted else None


def errors_of(judge: Judge, labels: list[tuple[Request, Any]]) -> Counter[str]:
    errors: Counter[str] = Counter()
    for shapes, actual in labels:
        if not agrees(predicted := judge(shapes), actual):
            errors[_ERRORS[0 if actual is None else 1 if predicted is None else 2]] += 1
    return errors


def median_microseconds(judge: Judge, labels: list[tuple[Request, Any]], repeats: int) -> float:
    def once(shapes: Request) -> float:
        started = time.process_time()
        for _ in range(repeats):
            judge(shapes)
        return (time.process_time() - started) / repeats * 1e6

    return statistics.median(once(shapes) for shapes, _ in labels[:: max(len(labels) // 40, 1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = [p for p in sorted(parser.parse_args().folder.glob("*.onnx")) if p.with_suffix(".labels.jsonl").exists()]
    totals = {tool: Counter[str]() for tool in ("Signature check", "Strict inference", "shapegate")}
    rows, speedups, requests = [], [], Counter[bool]()
    for path in paths:
        model, labels = onnx.load(path), read_labels(path.with_suffix(".labels.jsonl"))
        contract, seconds, _ = measured(lambda path: make_contract(read(path)), path)
        judges = [signature_check(model), strict_inference(model), by_contract(contract)]
        errors = [errors_of(judge, labels) for judge in judges]
        for total, found in zip(totals.values(), errors, strict=True):
            total.update(found)
        requests.update(actual is not None for _, actual in labels)
        inference, verdict = median_microseconds(judges[1], labels, 1), median_microseconds(contract.admits, labels, 50)
        explained = median_microseconds(judges[2], labels, 5)
        speedups.append((inference / verdict, inference / explained))
        name = path.stem + " (partial)" * (contract.basis == "partial") + " (deferred checks)" * bool(contract.deferred)
        counts = [" / ".join(str(found[kind]) for kind in _ERRORS) for found in errors]
        rows.append(
            [name, len(model.graph.node), len(contract.guards), seconds, *counts, inference, verdict, explained]
        )
    columns = ["Model", "Nodes", "Guards", "Seconds", *totals, "Inference µs", "admits µs", "check µs"]
    print_table(" / ".join(_ERRORS), columns, rows)
    title = f"{len(paths)} models, {requests.total():,} requests, {requests[True]:,} of them valid"
    print_table(title, ["", *_ERRORS], [[tool, *(found[kind] for kind in _ERRORS)] for tool, found in totals.items()])
    print(f"The slowest contract takes {max(row[3] for row in rows):.2f} s of CPU time.")
    for method, ratios in zip(("admits", "check"), zip(*speedups, strict=True), strict=True):
        median, least = statistics.median(ratios), min(ratios)
        print(f"{method} is {median:,.0f} times as fast as strict inference on the median model (least: {least:,.1f})")


if __name__ == "__main__":
    main()
