"""Judges the contracts of published ONNX models against requests that a default onnxruntime session has run.

    python benchmarks/onnx_published.py LABELS FOLDER...

LABELS holds NAME.jsonl for each NAME.onnx in the folders. A line has `inputs` (for each a shape, or its `shape` and
`data`), `runs`, `outputs`, and `usual`: axes of one name are equal, and only a cache is empty.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

from shapegate import Contract, make_contract, read
from shapegate.frontends import ModelOptions

_COLUMNS = ("requests", "wrong and certain", "false admits", "usual", "usual, falsely refused", "usual, certain")


def _fits(predicted: dict[str, Any], actual: dict[str, Any]) -> bool:
    return all(
        shape is None
        or actual.get(name) is None
        or (len(shape) == len(actual[name]) and all(a in (None, b) for a, b in zip(shape, actual[name], strict=True)))
        for name, shape in predicted.items()
    )


def judge(contract: Contract, label: dict[str, Any]) -> dict[str, bool]:
    verdict, runs, usual = contract.check(label["inputs"], nearest=False), label["runs"], label.get("usual", True)
    is_wrong = verdict.admitted != runs or (runs and not _fits(verdict.outputs, label["outputs"]))
    counts = (True, is_wrong and verdict.certain, verdict.admitted and is_wrong)
    counts += (usual, usual and runs and not verdict.admitted, usual and verdict.certain)
    return dict(zip(_COLUMNS, counts, strict=True))


def _row(name: str, tally: Counter[str], seconds: float) -> str:
    return f"| {name} | {' | '.join(str(tally[column]) for column in _COLUMNS)} | {seconds:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these models alone")
    parser.add_argument("--mode", choices=["default", "as-written"], help="this mode alone")
    parser.add_argument("--wrong", action="store_true", help="list the lines with a wrong or uncertain usual verdict")
    arguments = parser.parse_args()
    models = {path.stem: path for folder in arguments.folders for path in folder.glob("*.onnx")}
    for mode in [arguments.mode] if arguments.mode else ["default", "as-written"]:
        print(f"\n| {mode} | {' | '.join(_COLUMNS)} | CPU s |\n|---|{'--:|' * (len(_COLUMNS) + 1)}")
        total, spent = Counter[str](), 0.0
        for path in sorted(arguments.labels.glob("*.jsonl")):
            name = path.name.removesuffix(".jsonl").removesuffix(".labels")
            if arguments.only and name not in arguments.only:
                continue
            if name not in models:
                parser.error(f"no folder has {name}.onnx")
            started = time.process_time()
            contract = make_contract(read(models[name], options=ModelOptions(as_written=mode == "as-written")))
            seconds, tally = time.process_time() - started, Counter[str]()
            for line, label in enumerate(map(json.loads, path.read_text().splitlines()), 1):
                found = judge(contract, label)
                tally.update(column for column in _COLUMNS if found[column])
                faults = [column for column in (*_COLUMNS[1:3], _COLUMNS[4]) if found[column]]
                if arguments.wrong and (faults or found["usual"] > found["usual, certain"]):
                    doubts = contract.check(label["inputs"], nearest=False).doubts
                    print(f"  {path.name}:{line}: {'; '.join((*faults, *doubts))}")
            print(_row(name, tally, seconds), flush=True)
            total, spent = total + tally, spent + seconds
        print(_row("all", total, spent))
        print(f"\n{total['usual, certain'] / max(total['usual'], 1):.1%} of usual verdicts are certain.")


if __name__ == "__main__":
    main()
