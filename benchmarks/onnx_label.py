"""Labels exported models by running them on onnxruntime: python benchmarks/onnx_label.py FOLDER

Most requests come from a random walk that knows nothing of the contract. The rest are the contract's own edges and
samples, since those are where it would be wrong.
"""

import argparse
import json
import math
import random
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from onnx_judge import Runtime
from onnx_labelling import is_modest, walk

from shapegate.frontends import read
from shapegate.guards.contracts import edges, make_contract, sample

Shapes = dict[str, list[int]]


def _mask_row(rng: random.Random, length: int) -> list[int]:
    ones = rng.choice([length, length, rng.randint(0, length)])
    return ([1] * ones + [0] * (length - ones))[:: rng.choice([1, 1, -1])]


def with_values(rng: random.Random, runtime: Runtime, shapes: Shapes) -> dict[str, Any]:
    """Masks are padded on either side. Ids are small, or mostly padding, and now and then one is far out."""
    request: dict[str, Any] = dict(shapes)
    for info in runtime.inputs:
        shape = shapes[info.name]
        if "int" not in info.type and "bool" not in info.type:
            continue
        if "mask" in info.name:
            data = [bit for _ in range(math.prod(shape[:-1])) for bit in _mask_row(rng, shape[-1])]
        else:
            data = rng.choices(rng.choice([range(8), range(8), [1, 1, 1, 5]]), k=math.prod(shape))
            if data and rng.random() < 0.2:
                data[rng.randrange(len(data))] = rng.choice([-1, -32, -33, 23, 24, 31, 32, 1000])
        request[info.name] = {"shape": shape, "data": data}
    return request


def is_usual(runtime: Runtime, shapes: Shapes) -> bool:
    """Axes of one name are equal, and only a cache's length is 0."""
    named: dict[str, int] = {}
    for info in runtime.inputs:
        for axis, (name, size) in enumerate(zip(info.shape, shapes[info.name], strict=True)):
            is_cache = "past" in info.name and axis == len(info.shape) - 2
            if (not size and not is_cache) or (isinstance(name, str) and named.setdefault(name, size) != size):
                return False
    return True


def label(path: Path, count: int) -> None:
    runtime, example = Runtime(str(path), seconds=60), json.loads(path.with_suffix(".example.json").read_text())
    walked = [shapes for shapes, _ in walk(runtime, example, count)]
    contract, rng, lines = make_contract(read(path)), random.Random(0), []
    aimed = [edge.inputs for edge in edges(contract, count // 4).edges] + sample(contract, count // 10).requests
    for shapes in walked + [shapes for shapes in aimed if is_modest(shapes)]:
        inputs = with_values(rng, runtime, shapes)
        outputs = runtime.shapes(inputs)
        row = {"inputs": inputs, "runs": bool(outputs), "outputs": outputs, "usual": is_usual(runtime, shapes)}
        lines.append(json.dumps(row))
    path.with_suffix(".labels.jsonl").write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=300, help="requests in each model's random walk")
    arguments = parser.parse_args()
    paths = [path for path in sorted(arguments.folder.glob("*.onnx")) if not path.with_suffix(".labels.jsonl").exists()]
    for path in paths:
        try:
            label(path, arguments.count)
        except Exception as error:  # onnxruntime's errors share no other base class
            print(f"{path.stem} is left out: {str(error)[:300]!r}", flush=True)


if __name__ == "__main__":
    main()
