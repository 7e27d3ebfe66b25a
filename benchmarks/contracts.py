"""Measures contracts: `python benchmarks/contracts.py speed`, or `corpus FOLDER`, or `assumptions FOLDER`."""

import argparse
import random
import statistics
import time
import timeit
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser

from shapegate.datasets import read_corpus
from shapegate.frontends import parse
from shapegate.guards import InputError, Trace, assume, weigh_assumptions
from shapegate.guards.contracts import Contract, NoValidInputError, edges, make_contract, nearest, sample
from shapegate.solver import Evaluator

IMAGE = """{"inputs": {"x": {"dtype": "float32", "shape": ["b", 3, "h", "w"]}},
"asserts": ["1 <= b <= 64", "h % 16 == 0", "w % 16 == 0", "h >= 32", "w >= 32"],
"outputs": {"y": ["b", "h // 16", "w // 16"]}}"""


def rules_by_hand(inputs: Mapping[str, Any]) -> bool:
    """Only the rules: it trusts that the request is well formed."""
    b, c, h, w = inputs["x"]
    return 1 <= b <= 64 and c == 3 and h >= 32 and h % 16 == 0 and w >= 32 and w % 16 == 0


def all_by_hand(inputs: Mapping[str, Any]) -> bool:
    """The checks that a contract makes: names, rank, integers within int64, and the rules."""
    shape = inputs.get("x")
    if len(inputs) != 1 or type(shape) is not list or len(shape) != 4:
        return False
    b, c, h, w = shape
    if not (type(b) is int and type(c) is int and type(h) is int and type(w) is int):
        return False
    return 1 <= b <= 64 and c == 3 and 32 <= h < 2**63 and h % 16 == 0 and 32 <= w < 2**63 and w % 16 == 0


def typed_by_hand(inputs: Mapping[str, Any]) -> bool:
    """The same for a request that gives its dtype."""
    entry = inputs.get("x")
    if len(inputs) != 1 or type(entry) is not dict or entry.get("dtype") not in ("float32", "FP32"):
        return False
    shape = entry.get("shape")
    if type(shape) is not list or len(shape) != 4:
        return False
    b, c, h, w = shape
    if not (type(b) is int and type(c) is int and type(h) is int and type(w) is int):
        return False
    return 1 <= b <= 64 and c == 3 and 32 <= h < 2**63 and h % 16 == 0 and 32 <= w < 2**63 and w % 16 == 0


def embedding_model() -> bytes:
    header = '<ir_version: 10, opset_import: ["" : 20]>'
    body = "size = Constant<value_ints = [30522, 4]>() table = ConstantOfShape(size) y = Gather(table, ids)"
    return onnx.parser.parse_model(f"{header} g (int64[b, n] ids) => (y) {{ {body} }}").SerializeToString()


def speed() -> None:
    contract, rng = make_contract(parse(IMAGE)), random.Random(0)
    valid = sample(contract, 200).requests
    invalid = [{"x": [rng.randint(1, 80), 3, 2 * rng.randint(0, 999) + 1, rng.randint(1, 2000)]} for _ in range(200)]
    mixed = [*valid, *invalid, *(edge.inputs for edge in edges(contract).edges)]
    assert all(contract.admits(request) == all_by_hand(request) == rules_by_hand(request) for request in mixed)
    typed = [{"x": {"shape": request["x"], "dtype": "FP32"}} for request in valid]
    assert all(map(typed_by_hand, typed)) and all(map(contract.admits, typed))
    text = make_contract(parse(embedding_model()))
    ids = [rng.randrange(30522) for _ in range(512)]
    shaped, listed, arrays = (
        [{"ids": entry}] * 200 for entry in ([1, 512], {"shape": [1, 512], "data": ids}, np.array([ids]))
    )
    assert text.check(listed[0]).certain and text.check(arrays[0]).certain and not text.check(shaped[0]).certain
    runs: dict[str, tuple[Callable[[Any], Any], list[Any], int]] = {
        "by hand, the same checks": (all_by_hand, valid, 100),
        "by hand, the rules alone": (rules_by_hand, valid, 100),
        "admits": (contract.admits, valid, 100),
        "by hand, with a dtype": (typed_by_hand, typed, 100),
        "admits, with a dtype": (contract.admits, typed, 100),
        "admits, the shape of 512 ids": (text.admits, shaped, 5),
        "admits, 512 ids in an array": (text.admits, arrays, 5),
        "admits, 512 ids in a list": (text.admits, listed, 5),
        "check, admitted": (contract.check, valid, 30),
        "check, refused, with the nearest and a suggestion": (contract.check, invalid, 1),
        "nearest": (lambda request: nearest(contract, request), invalid, 1),
    }
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(15):  # in turn, so that a busy moment costs each alike
        for name, (function, requests, number) in runs.items():
            timer = timeit.Timer("for r in requests: f(r)", timer=time.process_time, globals=locals() | {"f": function})
            best[name] = min(best[name], timer.timeit(number) / number / len(requests))
    print("| Call | Microseconds | Times the same checks by hand |\n|---|---|---|")
    for name, seconds in best.items():
        print(f"| {name} | {seconds * 1e6:.2f} | {seconds / best['by hand, the same checks']:.1f} |")


def satisfies(trace: Trace, request: Mapping[str, Any]) -> bool:
    """Evaluates a corpus trace's own assertions. Tensors without strides are contiguous."""
    point = {}
    for name, given in request.items():
        entry, stride = given if isinstance(given, dict) else {"shape": given}, 1
        for axis, size in reversed(list(enumerate(entry["shape"]))):
            point[f"{name}_size{axis}"] = size
            point[f"{name}_stride{axis}"] = entry["strides"][axis] if "strides" in entry else stride
            stride *= max(size, 1)
        point[f"{name}_storage_offset"] = entry.get("storage_offset", 0)
    evaluator = Evaluator({name: point[symbol.label or name] for name, symbol in trace.symbols.items()})
    return all(evaluator.holds(assertion.term) for assertion in trace.assertions)


def moved(request: Mapping[str, Any], rng: random.Random) -> dict[str, Any]:
    """The request with the sizes of one tensor changed a little."""
    shapes = {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in request.items()}
    name = rng.choice(list(shapes))
    return dict(request) | {name: [max(0, size + rng.randint(-5, 5)) for size in shapes[name]]}


def corpus(folder: Path) -> None:
    counts: Counter[str] = Counter()
    seconds: dict[str, list[float]] = {"make": [], "sample 10": [], "check a refused request": [], "nearest": []}
    rng = random.Random(0)

    def timed(name: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = time.process_time()
        result = function(*arguments, **options)
        seconds[name].append(time.process_time() - started)
        return result

    def count(path: Path, what: str, is_expected: bool = True) -> None:
        counts[what if is_expected else f"NOT: {what}"] += 1
        if not is_expected:
            print(f"{path.name}: NOT: {what}", flush=True)

    for path, trace in read_corpus(folder):
        try:
            made = timed("make", make_contract, trace)
            count(path, "contracts")
        except NoValidInputError as error:
            made = timed("make", make_contract, trace, strided=True)
            count(path, "contracts with --strided, as the error advised", "--strided" in error.message)
        contract = Contract.parse(made.to_text())
        count(path, "round trips that change nothing", contract.to_text() == made.to_text())
        samples = timed("sample 10", sample, contract, 10)
        count(path, "samplings that gave 10, or all there are", len(samples.requests) == 10 or samples.complete)
        for request in samples.requests:
            count(path, "samples that satisfy the trace", satisfies(trace, request))
        for request in [moved(request, rng) for request in samples.requests[:3] if request]:
            count(path, "verdicts that are the trace's", contract.admits(request) == satisfies(trace, request))
            if not contract.admits(request):
                verdict = timed("check a refused request", contract.check, request)
                counts[f"refusals whose nearest shapes were: {verdict.nearest_status}"] += 1
                found = timed("nearest", nearest, contract, request)
                counts[f"calls of nearest with the status: {found.status}"] += 1
                for answer in filter(None, (verdict.nearest, verdict.suggestion, found.nearest)):
                    count(path, "nearest and suggested shapes that satisfy the trace", satisfies(trace, answer))
    for what, number in sorted(counts.items()):
        print(f"{number:6,} {what}")
    for name, times in seconds.items():
        print(f"{name}: median {1000 * statistics.median(times):.1f} ms, most {1000 * max(times):.0f} ms of CPU")


def assumptions(folder: Path) -> None:
    """Each assumption alone: on the trace as it is, and on the contiguous trace, as in a contract."""
    rows: dict[str, Counter[str]] = {}
    for _, trace in read_corpus(folder):
        [layout] = weigh_assumptions(trace, ["contiguous"])
        effects = {"`contiguous`": layout}
        bases = {"": trace} | ({} if layout.saves is None else {" after `contiguous`": assume(trace, ["contiguous"])})
        for label, base in bases.items():
            for name in ("positive", "specialize-01", "duck"):
                try:
                    [effects[f"`{name}`{label}"]] = weigh_assumptions(base, [name])
                except InputError:  # it has no example
                    continue
        for name, effect in effects.items():
            row = rows.setdefault(name, Counter())
            row.update(traces=1, impossible=effect.saves is None)
            if effect.saves is not None:
                row.update(before=effect.guards_before, after=effect.guards_after or 0)
                row.update(fewer=effect.saves > 0, more=effect.saves < 0, **{effect.status: 1})
    columns = {
        "traces": "Traces", "impossible": "No valid input left", "before": "Guards before", "after": "Guards after",
        "fewer": "Fewer guards", "more": "More guards", "found": "Costs inputs", "none": "Free", "unknown": "Unknown",
    }  # fmt: skip
    print(f"| Assumption | {' | '.join(columns.values())} |\n|---|{'---|' * len(columns)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[key]:,}' for key in columns)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "corpus", "assumptions"])
    parser.add_argument("folder", type=Path, nargs="?", help="of traces; speed needs none")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        speed()
    elif arguments.folder is None:
        parser.error(f"{arguments.part} needs a folder of traces")
    else:
        {"corpus": corpus, "assumptions": assumptions}[arguments.part](arguments.folder)
