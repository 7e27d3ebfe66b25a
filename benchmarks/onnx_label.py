"""Labels exported models by running them on onnxruntime: python benchmarks/onnx_label.py FOLDER

Most requests come from a random walk that knows nothing of the contract. The rest are the contract's own edges and
samples, since those are where it would be wrong.
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from onnx_judge import Runtime
from onnx_labelling import is_modest, walk

from shapegate.frontends import read
from shapegate.guards.contracts import edges, make_contract, sample


def label(path: Path, count: int) -> None:
    runtime, example = Runtime(str(path), seconds=60), json.loads(path.with_suffix(".example.json").read_text())
    rows = list(walk(runtime, example, count))
    contract = make_contract(read(path))
    aimed = [edge.inputs for edge in edges(contract, count // 4).edges] + sample(contract, count // 10).requests
    aimed = [shapes for shapes in aimed if is_modest(shapes) and all(0 not in shape for shape in shapes.values())]
    rows += [(shapes, runtime.shapes(shapes)) for shapes in aimed]
    lines = [json.dumps({"inputs": shapes, "runs": bool(outputs), "outputs": outputs}) for shapes, outputs in rows]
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
