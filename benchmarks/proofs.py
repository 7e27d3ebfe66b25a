"""How much `verify` proves, at what cost beside minimizing, and whether it can be misled."""

import argparse
import json
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

import proof_fuzzing
import shapegate_runs
from measuring import Run, Worker, measured, print_table, share, spread
from random_traces import KINDS, kind_of, random_trace

from shapegate.frontends import parse, read
from shapegate.frontends.result_file import find_report, read_result
from shapegate.guards import Verification, minimize, verify
from shapegate.guards.verification.record_file import read_records, records_text


def _verify_file(path: Path, line: str, record: str | None) -> Verification:
    """All that `shapegate verify` does."""
    trace = read(path)
    result = read_result(find_report(line.encode(), str(path)), trace)
    return verify(trace, result, records=None if record is None else read_records(record))


def verify_file(path: Path, line: str, record: str | None) -> Run:
    run = measured(_verify_file, path, line, record)
    return run._replace(value=(run.value.to_json(), record or records_text(run.value.records)))


def corpus(folder: Path, sample: int | None) -> int:
    paths = spread(sorted(folder.glob("*.smt2"), key=lambda path: (path.stat().st_size, path.name)), sample)
    runs: dict[str, list[Any]] = {"`minimize --json`": [], "`verify`": [], "`verify --record`": []}
    made, found, replayed = runs.values()
    prepare = shapegate_runs.prepare
    with Worker(prepare) as minimizer, Worker(prepare) as verifier, Worker(prepare) as replayer:
        for path in paths:
            made.append(minimizer.run(shapegate_runs.minimize_file, path, True))
            found.append(verifier.run(verify_file, path, made[-1].value, None))
            replayed.append(replayer.run(verify_file, path, made[-1].value, found[-1].value[1]))
            if (report := found[-1].value[0])["verdict"] != "proved" or report["z3_calls"] or report["refusals"]:
                print(path.name, report["verdict"], report["z3_calls"], "z3 calls", report["refusals"], file=sys.stderr)
    rows = []
    for name, timed in runs.items():
        seconds = sum(run.seconds for run in timed)
        ratios = [run.seconds / base.seconds for run, base in zip(timed, made, strict=True)]
        rows.append([name, seconds, seconds / sum(run.seconds for run in made), median(ratios), timed[-1].peak_mb])
        rows[-1].append(max(run.seconds for run in timed))
    print_table("Cost", ["Command", "CPU s", "Over minimizing", "For the median trace", "Peak MB", "Slowest, s"], rows)
    reports = [run.value[0] for run in found]
    proved = [report for report in reports if report["verdict"] == "proved"]
    print_table("Verdicts", ["Figure", "Value"], [
        ["Proved", share(len(proved), len(paths))],
        ["Proved without z3", share(sum(not report["z3_calls"] for report in proved), len(paths))],
        ["Wrong", wrong := sum(report["verdict"] == "wrong" for report in reports)],
        ["Records refused", sum(len(run.value[0]["refusals"]) for run in found + replayed)],
        ["Checked steps", sum(report["steps"] for report in reports)],
        ["Saved records, MB", sum(len(run.value[1]) for run in found) / 1e6],
    ])  # fmt: skip
    return wrong


def random_results(seeds: range) -> int:
    """Verifies each result, and then the same without one guard that a witness shows to be needed."""
    counts = {kind: Counter[str]() for kind in KINDS}
    for seed in seeds:
        trace, count = parse(json.dumps(random_trace(seed)[0])), counts[kind_of(seed)]
        result = minimize(trace)
        outcome = verify(trace, result, samples=100)
        count.update([outcome.verdict, *["without z3"] * (outcome.verdict == "proved" and not outcome.z3_calls)])
        if outcome.faults or outcome.refusals:
            print(f"seed {seed}:", *outcome.faults, *outcome.refusals, file=sys.stderr)
        if result.conflict is None and (needed := [guard for guard in result.guards if guard.witness is not None]):
            dropped = random.Random(seed).choice(needed)
            rest = [replace(guard, witness=None) for guard in result.guards if guard is not dropped]
            count[f"damaged: {verify(trace, replace(result, guards=rest), samples=100).verdict}"] += 1
    columns = ["proved", "without z3", "sampled", "wrong", "damaged: wrong", "damaged: sampled", "damaged: proved"]
    rows = [[kind, *(count[column] for column in columns)] for kind, count in counts.items()]
    print_table("Random traces", ["Kind", *map(str.capitalize, columns)], rows)
    return sum(count["wrong"] + count["damaged: proved"] for count in counts.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, metavar="FOLDER", help="of .smt2 traces")
    parser.add_argument("--sample", type=int, metavar="N", help="use N traces, spread by size, in place of all")
    parser.add_argument("--random", type=int, default=0, metavar="N", help="verify N random traces")
    parser.add_argument("--fuzz", type=int, default=0, metavar="N", help="feed the checker N damaged records")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = corpus(options.corpus, options.sample) if options.corpus else 0
    if options.random:
        faults += random_results(range(options.seed, options.seed + options.random))
    if options.fuzz:  # which raises if the checker accepts anything false
        counts = sum(map(proof_fuzzing.run, range(options.seed, options.seed + options.fuzz)), Counter())
        print_table("The checker against brute force", ["What", "Count"], counts.most_common())
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
