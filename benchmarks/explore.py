"""`explore` and `export` on small models, judged by eager runs of edge-seeking shapes, beside PyTorch's own fixes."""

import argparse
import contextlib
import io
import random
import sys
from pathlib import Path
from typing import Any

import torch
from torch.export.dynamic_shapes import refine_dynamic_shapes_from_suggested_fixes

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from eager_shapes import edge_seeking, runs
from measuring import measured, print_table

from shapegate.datasets import torch_models
from shapegate.frontends.pytorch.concolic.subject import Subject
from shapegate.frontends.pytorch.concolic.traced_run import quietly
from shapegate.frontends.pytorch.concolic.trees import output_tensors
from shapegate.frontends.pytorch.exploring import explore, load_example
from shapegate.frontends.pytorch.exporting import ExportError, export_module
from shapegate.frontends.pytorch.exporting.recipe import Recipe

COLUMNS = [
    "Model", "Complete", "CPU s", "Shapes that run", "False admits", "False refusals", "Unusual, refused",
    "`export` keeps", "Suggested fixes keep",
]  # fmt: skip
UNUSUAL = ("non-empty", "mask-follows-tokens", "uniform-cache")
ROUNDS, COMPARED = 5, 40


def loaded(target: str) -> tuple[Any, Any, dict[str, Any]]:
    """A module, its examples, and its file's globals: DYNAMIC gives the axes that vary, and EXTRA more shapes."""
    if not target.endswith(".py"):
        return *getattr(torch_models, target)(), {}
    return *load_example(f"{target}:make"), vars(sys.modules[f"_explored_{Path(target).stem}"])


def labelled_shapes(subject: Subject, extra: list[Any], count: int, seed: int) -> list[tuple[Any, bool]]:
    def call(**tensors: torch.Tensor) -> Any:
        return subject.fresh_module()(**subject.arguments(tensors))

    axes = {(name, at) for name, shape in subject.shapes.items() for at, size in enumerate(shape) if type(size) is str}
    walked = edge_seeking(call, subject.tensors, count, seed, dynamic=axes)
    if "attention_mask" in subject.tensors:  # the walk seldom keeps a mask fitting, so each shape is also tried so
        extra = extra + [fitted(shapes, subject.tensors, axes) for shapes, _ in walked]
    more = {str(shapes): shapes for shapes in extra if all(shapes != other for other, _ in walked)}
    return walked + [(shapes, runs(call, subject.tensors, shapes)) for shapes in more.values()]


def fitted(shapes: Any, examples: Any, axes: set[tuple[str, int]]) -> Any:
    """With one batch size, and a mask as long as the tokens and the past."""
    (batch, length), example = shapes["input_ids"], examples["input_ids"].shape
    past, result = examples["attention_mask"].shape[1] - example[1], {name: [*shape] for name, shape in shapes.items()}
    for name, axis in sorted(axes):
        if name not in ("input_ids", "attention_mask") and examples[name].shape[axis] == past:
            length = shapes["input_ids"][1] + shapes[name][axis]
        elif name != "input_ids" and examples[name].shape[axis] == example[0]:
            result[name][axis] = batch
    return result | {"attention_mask": [batch, length]}


def with_suggested_fixes(subject: Subject) -> Any:
    """A `Dim` for each axis, refined as PyTorch's errors say. It gets the same help with caches and `**kwargs`."""
    scope: dict[str, Any] = {}
    exec(Recipe(subject, subject.example, True, {name: f"Dim({name!r})" for name in subject.example}).code, scope)
    for _ in range(ROUNDS):
        try:
            return scope["export"](subject.fresh_module(), subject.examples)
        except Exception as error:
            fixes = str(error).partition("The error above")[0]  # PyTorch's reader trips over its own closing words
            try:
                scope["dynamic_shapes"] = refine_dynamic_shapes_from_suggested_fixes(fixes, scope["dynamic_shapes"])
            except Exception:
                break
    return None


def results(module: Any, subject: Subject, shapes: Any) -> list[torch.Tensor]:
    try:
        with torch.no_grad():
            return [*output_tensors(module(**subject.arguments(subject.tensors_at(subject.point_of(shapes))))).values()]
    except Exception:
        return []


def kept(program: Any, subject: Subject, expected: list[tuple[Any, list[torch.Tensor]]]) -> str:
    """The share of the shapes on which the program gives the module's values."""
    if program is None:
        return "fails"
    module, count = program.module(), 0
    for shapes, wanted in expected:
        given = results(module, subject, shapes)
        pairs = list(zip(given, wanted, strict=False))
        count += bool(pairs) and all(a.shape == b.shape and torch.allclose(a, b, 1e-3, 1e-3, True) for a, b in pairs)
    return f"{count / len(expected):.0%}"


def row(target: str, options: argparse.Namespace) -> list[Any]:
    torch.manual_seed(options.seed)
    module, examples, scope = loaded(target)
    subject = Subject(module, examples, dynamic := scope.get("DYNAMIC"))
    found, cpu, _ = measured(lambda: explore(module, examples, dynamic=dynamic, budget=options.budget))
    admits = refusals = unusual = 0
    usual = []
    labelled = labelled_shapes(subject, scope.get("EXTRA", []), options.shapes, options.seed)
    for shapes, valid in labelled:
        verdict = found.contract.check(shapes, nearest=False)
        is_unusual = not verdict.admitted and any(name in doubt for doubt in verdict.doubts for name in UNUSUAL)
        admits += verdict.admitted and not valid
        refusals += valid and not verdict.admitted and not is_unusual
        unusual += valid and is_unusual
        usual += [shapes] * (valid and not is_unusual and shapes not in scope.get("EXTRA", []))
    cells = [Path(target).stem, "yes" if found.complete else "no", cpu, sum(valid for _, valid in labelled)]
    cells += [admits, refusals, unusual]
    if options.no_export:
        return [*cells, None, None]
    chosen = random.Random(options.seed).sample(usual, min(COMPARED, len(usual)))
    expected = [(shapes, results(subject.fresh_module(), subject, shapes)) for shapes in chosen]
    ours = None
    with contextlib.suppress(ExportError):
        ours = export_module(module, examples, dynamic=dynamic, explored=found).program
    return [*cells, kept(ours, subject, expected), kept(with_suggested_fixes(subject), subject, expected)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    meaning = "of datasets/torch_models.py, or files with a function `make`"
    parser.add_argument("models", nargs="*", default=torch_models.__all__, help=meaning)
    parser.add_argument("--shapes", type=int, default=300)
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-export", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for target in options.models:
        with quietly(), contextlib.redirect_stderr(io.StringIO()):
            rows.append(row(target, options))
        print(rows[-1], file=sys.stderr, flush=True)
    print_table(f"{options.shapes} shapes a model", COLUMNS, rows)
    sys.exit(any(each[4] or (each[5] and each[1] == "yes") for each in rows))


if __name__ == "__main__":
    main()
