"""The ONNX rules against onnxruntime, on more random one-node models and random graphs than the tests run."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from onnx_cases import compare, judge_empty_tensors
from onnx_fusable import judge_fusable
from onnx_generators import GENERATORS
from onnx_programs import judge_program
from onnx_values import judge_fed_operator, judge_value_program

Judgement = tuple[Mapping[str, int], list[Any]]  # counts of verdicts, and the wrong ones
Trial = Callable[[], Judgement]


def judge_empty(*arguments: Any) -> Judgement:
    count, found = judge_empty_tensors(*arguments)
    return {"certain": count}, found


def count_wrong(title: str, trials: list[Trial]) -> int:
    tally = Counter[str]()
    for trial in trials:
        counts, found = trial()
        tally.update(counts, wrong=len(found))
        for wrong in found[:1]:
            print(trial, *wrong, flush=True)
    print(f"{title}: {dict(tally)}", flush=True)
    return tally["wrong"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--models", type=int, default=40, help="for each operator")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--chains", type=int, default=1000, help="of patterns that onnxruntime fuses")
    arguments, single = parser.parse_args(), Counter[str]()
    models, graphs, chains = (
        range(arguments.seed, arguments.seed + count)
        for count in (arguments.models, arguments.graphs, arguments.chains)
    )
    for (domain, op), generate in GENERATORS.items():
        tally = compare(domain, op, generate, models, 14)
        single.update(valid=tally.valid, invalid=tally.invalid, wrong=len(tally.wrong))
        for wrong in tally.wrong[:1]:
            print(domain, op, *wrong, flush=True)
    print(f"{len(GENERATORS)} operators: {dict(single)}", flush=True)

    def on_operators(judge: Callable[..., Judgement]) -> list[Trial]:
        return [partial(judge, *key, generate, seed) for key, generate in GENERATORS.items() for seed in models]

    parts = {
        f"{len(graphs)} graphs": [partial(judge_program, seed) for seed in graphs],
        "The same operators and as many graphs, with values": [
            *on_operators(judge_fed_operator),
            *(partial(judge_value_program, seed) for seed in graphs),
        ],
        "The same operators, with empty tensors": on_operators(judge_empty),
        f"{len(chains)} chains of fusable patterns": [partial(judge_fusable, seed) for seed in chains],
    }
    sys.exit(any([single["wrong"], *(count_wrong(title, trials) for title, trials in parts.items())]))


if __name__ == "__main__":
    main()
