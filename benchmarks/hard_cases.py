"""Times `minimize` on text traces that are written to be hard, and the command beside the library on a small one."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import shapegate_runs
from measuring import Worker, print_table

CASES = {
    "30 nested `math.ceil(x / 2)`": [reduce(lambda x, _: f"math.ceil({x} / 2)", range(30), "n") + " >= 2"],
    "`n % 199 < 90 or n % 211 < 90`": ["n % 199 < 90 or n % 211 < 90"],
    "200 linear bounds on two sizes": [f"{k} * h + {201 - k} * w <= {90_000 + k * 37 % 200}" for k in range(1, 201)],
    "1,000 independent clauses": [f"a{i} == 1 or b{i} >= {i + 2}" for i in range(1000)],
    "1,000 clauses on two sizes": [f"a != {i} or b != {i + 1}" for i in range(1000)],
    "1,000 clauses that broadcast in a chain": [f"s{i} == s{i + 1} or s{i} == 1 or s{i + 1} == 1" for i in range(1000)],
    "2,000 lines of `s{i} <= s{i+1}`": [f"s{i} <= s{i + 1}" for i in range(2000)],
    "10,000 lines of `s{i} % 8 == 0 and 8 <= s{i} <= 4096`": [
        f"s{i} % 8 == 0 and 8 <= s{i} <= 4096" for i in range(10_000)
    ],
}
SMALL = ["h >= 1", "w >= 1", "(h - 1) // 2 + 1 >= 2", "h % 4 == 0", "64 * h * w < 2**31"]
COMMAND = str(Path(sys.executable).with_name("shapegate"))
REPEATS = 9


def _case_row(file: Path, lines: list[str]) -> list[object]:
    file.write_text("\n".join(lines))
    with Worker(shapegate_runs.prepare) as worker:
        run = worker.run(shapegate_runs.minimize_file, file, True, cap=120)
    if run is None:
        return [None] * 4
    report = json.loads(run.value)
    return [len(report["guards"]), "yes" if report["minimal"] else "no", run.seconds, run.peak_mb]


def _process_seconds(arguments: Sequence[str]) -> float:
    _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime


def _start_row(arguments: Sequence[str], program: str) -> list[float]:
    """The command and the program take turns."""
    rivals = [COMMAND, *arguments], [sys.executable, "-c", f"import shapegate; print({program})"]
    rounds = [[_process_seconds(rival) for rival in rivals] for _ in range(REPEATS)]
    command, library = map(statistics.median, zip(*rounds, strict=True))
    return [command, library, command / library]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "trace.txt")
        rows = [[name, *_case_row(file, lines)] for name, lines in CASES.items()]
        print_table("Written to be hard", ["Trace", "Guards", "Minimal", "CPU s", "Peak MB"], rows)

        file.write_text("\n".join(SMALL))
        trace = f"shapegate.read({str(file)!r})"
        checked = f"shapegate.make_contract({trace}).check({{'h': 8, 'w': 8}})"
        rows = [
            ["`minimize`", *_start_row(["minimize", str(file)], f"shapegate.minimize({trace}).to_json()")],
            ["`check`", *_start_row(["check", str(file), "h=8", "w=8"], checked)],
        ]
        print_table("A process for five short lines", ["", "Command, CPU s", "Library, CPU s", "Ratio"], rows)


if __name__ == "__main__":
    main()
