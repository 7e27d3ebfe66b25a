"""Exports the architectures: python benchmarks/onnx_export.py FOLDER [NAME...]

Each goes through both of PyTorch's exporters, and through onnxruntime's graph optimizer and its quantizer.
"""

import argparse
import contextlib
import io
import json
import logging
import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from onnx_architectures import ARCHITECTURES, Architecture
from onnxruntime.quantization import quantize_dynamic


def example(name: str, shape: list[int]) -> torch.Tensor:
    if "mask" in name or "ids" in name:
        return torch.full(shape, int("mask" in name))
    return torch.randn(shape)


def export(architecture: Architecture, path: Path, dynamo: bool, opset: int = 20) -> None:
    """Also writes the shapes that it was exported at, which the labelling starts from."""
    torch.manual_seed(0)
    inputs = architecture.inputs
    shapes = {name: [architecture.sizes.get(str(dim), dim) for dim in dims] for name, dims in inputs.items()}
    axes = {name: {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, str)} for name, dims in inputs.items()}
    free = (tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes.values()),)
    torch.onnx.export(
        architecture.build().eval(),
        tuple(example(name, shape) for name, shape in shapes.items()),
        path,
        input_names=list(inputs),
        dynamo=dynamo,
        external_data=False,
        opset_version=opset,
        **({"dynamic_shapes": free} if dynamo else {"dynamic_axes": axes}),
    )
    path.with_suffix(".example.json").write_text(json.dumps(shapes))


def optimize(source: Path, path: Path) -> None:
    """onnxruntime's graph optimizer writes its fused operators."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(path), 4
    onnxruntime.InferenceSession(source, options)


def derive(change: Callable[[Path, Path], None], source: Path, path: Path) -> None:
    change(source, path)
    shutil.copy(source.with_suffix(".example.json"), path.with_suffix(".example.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(ARCHITECTURES))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    logging.disable()
    for name in arguments.names:
        traced = arguments.folder / f"{name}_ts.onnx"
        variants = {
            "ts": partial(export, ARCHITECTURES[name], dynamo=False),
            "dynamo": partial(export, ARCHITECTURES[name], dynamo=True),
            "fused": partial(derive, optimize, traced),
            "quantized": partial(derive, quantize_dynamic, traced),
        }
        if "input_ids" in ARCHITECTURES[name].inputs:  # opset 23 has Attention and RotaryEmbedding
            variants["dynamo23"] = partial(export, ARCHITECTURES[name], dynamo=True, opset=23)
        else:
            variants["ts11"] = partial(export, ARCHITECTURES[name], dynamo=False, opset=11)
        for variant, write in variants.items():
            path = arguments.folder / f"{name}_{variant}.onnx"
            try:
                with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                    if not path.exists():
                        write(path)
            except Exception as error:  # neither exporter can do every model
                print(f"{path.stem} does not export: {str(error.__cause__ or error)[:200]!r}", flush=True)


if __name__ == "__main__":
    main()
