"""The ONNX rules against onnxruntime, on more random one-node models and random graphs than the tests run."""

import argparse
import itertools
import sys
from collections import Counter
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from onnx_cases import compare, judge_empty_tensors
from onnx_fusable import judge_fusable
from onnx_generators import GENERATORS
from onnx_programs import judge_program
from onnx_values import judge_fed_operator, judge_value_program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--models", type=int, default=40, help="for each operator")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--chains", type=int, default=1000, help="of patterns that onnxruntime fuses")
    arguments, single, graphs = parser.parse_args(), Counter[str](), Counter[str]()
    for (domain, op), generate in GENERATORS.items():
        tally = compare(domain, op, generate, range(arguments.seed, arguments.seed + arguments.models), 14)
        single.update(valid=tally.valid, invalid=tally.invalid, wrong=len(tally.wrong))
        for wrong in tally.wrong[:1]:
            print(domain, op, *wrong, flush=True)
    print(f"{len(GENERATORS)} operators: {dict(single)}", flush=True)
    for seed in range(arguments.seed, arguments.seed + arguments.graphs):
        counts, found = judge_program(seed)
        graphs.update(counts, wrong=len(found))
        for wrong in found[:1]:
            print(*wrong, flush=True)
    print(f"{arguments.graphs} graphs: {dict(graphs)}")
    seeds, with_values = range(arguments.seed, arguments.seed + arguments.models), Counter[str]()
    trials = [
        partial(judge_fed_operator, *key, generate, seed) for key, generate in GENERATORS.items() for seed in seeds
    ]
    trials += [partial(judge_value_program, arguments.seed + number) for number in range(arguments.graphs)]
    for trial in trials:
        counts, found = trial()
        with_values.update(counts, wrong=len(found))
        for wrong in found[:1]:
            print(trial, *wrong, flush=True)
    print(f"The same operators and as many graphs, with values: {dict(with_values)}")
    empty, fusable = Counter[str](), Counter[str]()
    for (key, generate), seed in itertools.product(GENERATORS.items(), seeds):
        count, found = judge_empty_tensors(*key, generate, seed)
        empty.update(certain=count, wrong=len(found))
        for wrong in found[:1]:
            print(*key, *wrong, flush=True)
    print(f"The same operators, with empty tensors: {dict(empty)}")
    for seed in range(arguments.seed, arguments.seed + arguments.chains):
        counts, found = judge_fusable(seed)
        fusable.update(counts, wrong=len(found))
        for wrong in found[:1]:
            print(*wrong, flush=True)
    print(f"{arguments.chains} chains of fusable patterns: {dict(fusable)}")
    sys.exit(any(tally["wrong"] for tally in (single, graphs, with_values, empty, fusable)))


if __name__ == "__main__":
    main()
