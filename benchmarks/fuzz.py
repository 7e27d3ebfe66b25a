"""Differential fuzzing: `minimize` and `Solver` against Python's `eval` and z3, on seeded random traces.

Each kind of failure is printed shrunk to a small JSON trace. `--seed N --count 1` runs one of them again.
"""

import argparse
import math
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from fuzzing import Failure, judges, run, shrink
from random_traces import KINDS, kind_of

BATCH = 50


def _within(seconds: float, judge: Any, *case: Any) -> Any:
    """A trace this small that takes so long is a failure too."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"over {seconds} s of CPU time")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return judge(*case)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _judge(seed: int, name: str, options: argparse.Namespace) -> Any:
    return partial(_within, options.limit, judges(seed, options.z3_every)[name])


def _run_batch(seeds: list[int], options: argparse.Namespace) -> tuple[Counter[str], list[Failure]]:
    tally, failures = Counter(traces=len(seeds)), []
    for seed in seeds:
        for name in options.judges:
            outcome = run(seed, name, _judge(seed, name, options))
            if isinstance(outcome, Failure):
                failures.append(outcome)
            else:
                tally.update(outcome)
    return tally, failures


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="traces")
    parser.add_argument("--seed", type=int, default=0, help="that of the first trace; the others count up")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--judges", nargs="+", choices=["minimize", "solver"], default=["minimize", "solver"])
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS), help="of traces")
    parser.add_argument("--z3-every", type=int, default=10, metavar="N", help="use z3 on one trace in N; 0 is never")
    parser.add_argument("--show", type=int, default=2, metavar="N", help="failures to print of each kind")
    parser.add_argument("--limit", type=float, default=30, metavar="SECONDS", help="CPU time for one trace")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after so long, with the counts so far")
    return parser.parse_args()


def main() -> None:
    options, started = _options(), time.monotonic()
    seeds = list(islice((seed for seed in count(options.seed) if kind_of(seed) in options.kinds), options.count))
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    total: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        for tally, failures in pool.map(partial(_run_batch, options=options), batches):
            total.update(tally)
            for failure in failures:
                kind = f"{failure.judge}: {failure.kind}"
                kinds[kind] += 1
                if kinds[kind] <= options.show:
                    is_slow = "TimeoutError" in failure.kind + failure.details
                    judge = _judge(failure.seed, failure.judge, options)
                    print(failure if is_slow else shrink(failure, judge), end="\n\n", flush=True)
            if total["traces"] % 5000 == 0:
                print(f"{total['traces']:,} traces, {kinds.total()} failures", file=sys.stderr, flush=True)
            if time.monotonic() - started > 60 * options.minutes:
                pool.shutdown(cancel_futures=True)
                break

    print("| Count | Value |\n|---|--:|")
    rows = [*sorted(total.items()), ("failures", kinds.total()), *kinds.most_common()]
    for name, number in [*rows, ("seconds", round(time.monotonic() - started))]:
        print(f"| {name.replace('_', ' ')} | {number:,} |")
    sys.exit(1 if kinds else 0)


if __name__ == "__main__":
    main()
