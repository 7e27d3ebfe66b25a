"""`explore` beside torch.export's guards, on small models, judged by eager runs of edge-seeking shapes."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from eager_shapes import edge_seeking
from measuring import measured, print_table

from shapegate.datasets import torch_models
from shapegate.frontends.pytorch import trace_from_exported_program
from shapegate.frontends.pytorch.exploring import explore
from shapegate.guards.contracts import Contract, make_contract

COLUMNS = [
    "Model", "Shapes that run", "export: false admits", "export: false rejects", "explore: false admits",
    "explore: false rejects", "Complete", "Guards", "Regions", "CPU s", "Wall s",
]  # fmt: skip


def exported_contract(module: torch.nn.Module, examples: dict[str, torch.Tensor]) -> Contract:
    """Static sizes, ranges, guards and runtime assertions, with every axis left to torch.export."""
    axes = {name: [torch.export.Dim.AUTO] * tensor.dim() for name, tensor in examples.items()}
    return make_contract(trace_from_exported_program(torch.export.export(module, (), examples, dynamic_shapes=axes)))


def errors(contract: Contract, labelled: list[tuple[Any, bool]]) -> list[int]:
    """False admits and false rejects."""
    answers = [(contract.admits(shapes), valid) for shapes, valid in labelled]
    return [answers.count((True, False)), answers.count((False, True))]


def row(name: str, count: int, seed: int) -> list[Any]:
    torch.manual_seed(seed)
    module, examples = getattr(torch_models, name)()
    labelled = edge_seeking(module, examples, count, seed)
    started = time.monotonic()
    found, cpu, _ = measured(explore, module, examples)
    wall = time.monotonic() - started
    ours, theirs = (errors(each, labelled) for each in (found.contract, exported_contract(module, examples)))
    regions = found.progress.valid + found.progress.failing + found.progress.unknown
    valid = sum(label for _, label in labelled)
    print(f"{name}: {len(labelled)} shapes", file=sys.stderr)
    return [
        name,
        valid,
        *theirs,
        *ours,
        "yes" if found.complete else "no",
        len(found.contract.guards),
        regions,
        cpu,
        wall,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=torch_models.__all__, help="of datasets/torch_models.py")
    parser.add_argument("--shapes", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = [row(name, options.shapes, options.seed) for name in options.models]
    totals = [sum(each[column] for each in rows) for column in range(1, 6)]
    complete = f"{sum(each[6] == 'yes' for each in rows)} of {len(rows)}"
    print_table(f"{options.shapes} shapes a model", COLUMNS, [*rows, ["All", *totals, complete, *[None] * 4]])
    sys.exit(any(each[4] or (each[5] and each[6] == "yes") for each in rows))


if __name__ == "__main__":
    main()
