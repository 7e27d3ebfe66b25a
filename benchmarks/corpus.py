"""Measures shapegate on a folder of corpus traces, beside other tools, and prints Markdown tables."""

import argparse
import ast
import json
import os
import platform
import statistics
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import shapeenv_baseline
import shapegate_runs
from enlarging import enlarged
from measuring import Run, Worker, print_table, share, spread

DEFAULT, NO_Z3, SHAPEENV = "shapegate", "shapegate --no-z3", "PyTorch ShapeEnv"
DROP_EACH, CONTEXT_SIMPLIFY = "z3, drop each assertion", "z3, ctx-solver-simplify"
SECTIONS = ("speed", "size", "scaling", "z3", "plot")
LARGE_TRACE = 1000  # assertions
COPIES = 10
REPEATS = 3  # of a single trace's timing, of which the fastest counts


def comparisons(exprs: Iterable[str]) -> int:
    nodes = (node for expr in exprs for node in ast.walk(ast.parse(expr)))
    return sum(len(node.ops) for node in nodes if isinstance(node, ast.Compare))


class Benchmark:
    """Each name in `SECTIONS` is a method that prints its tables."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.folder = options, options.corpus.resolve()
        self.asserts = {path: path.read_text().count("(assert ") for path in sorted(self.folder.glob("*.smt2"))}
        if not self.asserts:
            sys.exit(f"no .smt2 files in {options.corpus}")
        self.paths = spread(sorted(self.asserts, key=self.asserts.__getitem__), options.sample)
        self.runs: dict[str, dict[Path, Run | None]] = {}  # by tool; None is past the cap

    def measure(self, *tools: str) -> None:
        """The tools take turns on each trace, so that a change in the machine's load hits them alike."""
        tasks = {
            DEFAULT: (shapegate_runs.prepare, shapegate_runs.minimize_file, True),
            NO_Z3: (shapegate_runs.prepare, shapegate_runs.minimize_file, False),
            SHAPEENV: (shapeenv_baseline.prepare, shapeenv_baseline.run),
        }
        with ExitStack() as stack:
            workers = {tool: stack.enter_context(Worker(tasks[tool][0])) for tool in tools if tool not in self.runs}
            for path in sorted(self.paths):  # a model's traces in a row, which suits SymPy's caches
                for tool, worker in workers.items():
                    _, work, *arguments = tasks[tool]
                    self.runs.setdefault(tool, {})[path] = worker.run(work, path, *arguments, cap=self.options.cap)

    def finished(self, tool: str) -> dict[Path, Run]:
        self.measure(tool)
        return {path: run for path, run in self.runs[tool].items() if run is not None}

    def left_by(self, tool: str) -> dict[Path, int]:
        """The comparisons in a tool's answer to each trace that it finishes."""

        def count(value: Any) -> int:
            if tool in (DEFAULT, NO_Z3):
                return comparisons(guard["expr"] for guard in json.loads(value)["guards"])
            return comparisons(value) if tool == SHAPEENV else value

        return {path: count(run.value) for path, run in self.finished(tool).items()}

    def speed(self) -> None:
        tools = (DEFAULT, NO_Z3, SHAPEENV)
        self.measure(*tools)
        common = [path for path in self.paths if all(self.runs[tool][path] for tool in tools)]
        runs = {tool: self.finished(tool) for tool in tools}
        seconds = {tool: sum(runs[tool][path].seconds for path in common) for tool in tools}
        rows = []
        for tool in tools:
            left = self.left_by(tool)
            peak = max(run.peak_mb for run in runs[tool].values())
            median = statistics.median(runs[SHAPEENV][path].seconds / runs[tool][path].seconds for path in common)
            ratios = seconds[SHAPEENV] / seconds[tool], median
            rows.append([tool, len(left), seconds[tool], *ratios, sum(left[path] for path in common), peak])
        columns = [
            "Tool",
            "Traces finished",
            "CPU s",
            "Times less than ShapeEnv",
            "On the median trace",
            "Comparisons",
            "Peak MB",
        ]
        print_table(f"Time and comparisons on the {len(common)} traces that all finish", columns, rows)

    def size(self) -> None:
        self.measure(DEFAULT, NO_Z3)
        default, no_z3 = self._figures(DEFAULT), self._figures(NO_Z3)
        print_table("Results", ["Figure", DEFAULT, NO_Z3], ([name, default[name], no_z3[name]] for name in default))

    def _figures(self, tool: str) -> dict[str, object]:
        runs, left = self.finished(tool), self.left_by(tool)
        reports = [json.loads(run.value) for run in runs.values()]
        guards = [guard for report in reports for guard in report["guards"]]
        asserts, seconds = sum(map(self.asserts.__getitem__, runs)), sum(run.seconds for run in runs.values())
        pace = {
            path: run.seconds / self.asserts[path] for path, run in runs.items() if self.asserts[path] > LARGE_TRACE
        }
        worst = max(pace, key=pace.__getitem__, default=None)
        return {
            "Traces finished": share(len(runs), len(self.paths)),
            "Assertions": asserts,
            "Guards": len(guards),
            "Comparisons": sum(left.values()),
            "Guards with a witness": share(sum(guard["witness"] is not None for guard in guards), len(guards)),
            "Traces without a z3 call": share(sum(not report["stats"]["z3_calls"] for report in reports), len(runs)),
            "Traces minimal without a z3 call": share(
                sum(report["minimal"] and not report["stats"]["z3_calls"] for report in reports), len(runs)
            ),
            "CPU s": seconds,
            "Mean µs per assertion": 1e6 * seconds / asserts,
            f"Worst over {LARGE_TRACE:,} assertions, times the mean": worst and pace[worst] * asserts / seconds,
            "That trace": worst and worst.stem,
            "Peak MB of the process": max(run.peak_mb for run in runs.values()),
        }

    def scaling(self) -> None:
        most_symbols = max(self.paths, key=lambda path: path.read_text().count("(declare-const "))
        rows = []
        for path in dict.fromkeys([self.paths[-1], most_symbols]):
            small, large = (self._enlarged_row(path, copies) for copies in (1, COPIES))
            ratios = [a / b if a and b else None for a, b in zip(large, small, strict=True)]
            rows += [[path.stem, *small], [f"{COPIES} linked copies", *large], ["Ratio", *ratios]]
        columns = ["Trace", "Assertions", "Symbols", "CPU s", "Peak MB", "MB over an idle process"]
        print_table("The traces with the most assertions and the most symbols, enlarged", columns, rows)

    def _enlarged_row(self, path: Path, copies: int) -> list[float | None]:
        text = enlarged(path.read_text(), copies)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, path.name)
            file.write_text(text)
            costs = min(filter(None, (self._fresh_costs(file) for _ in range(REPEATS))), default=[None] * 3)
        return [text.count("(assert "), text.count("(declare-const "), *costs]

    def _fresh_costs(self, file: Path) -> list[float] | None:
        with Worker(shapegate_runs.prepare) as worker:
            idle = worker.run(shapegate_runs.idle)
            run = worker.run(shapegate_runs.minimize_file, file, True, cap=self.options.cap)
        return [run.seconds, run.peak_mb, run.peak_mb - idle.peak_mb] if run and idle else None

    def z3(self) -> None:
        import z3_baselines

        sample, cap = spread(self.paths, self.options.z3_sample), self.options.z3_cap
        for tool, work in [(DROP_EACH, z3_baselines.drop_each), (CONTEXT_SIMPLIFY, z3_baselines.context_simplify)]:
            with Worker() as worker:
                self.runs[tool] = {path: worker.run(work, path, cap=cap) for path in sample}
        ours, our_left, rows = self.finished(DEFAULT), self.left_by(DEFAULT), []
        for tool in (DROP_EACH, CONTEXT_SIMPLIFY):
            runs, left = self.finished(tool), self.left_by(tool)
            both = [path for path in runs if path in ours]
            times = [sum(source[path].seconds for path in both) for source in (runs, ours)]
            counts = [sum(source[path] for path in both) for source in (left, our_left)]
            rows.append([tool, share(len(runs), len(sample)), *times, *counts])
        columns = ["Tool", f"Finished in {cap:g} s", "CPU s on those", "shapegate's", "Comparisons", "shapegate's"]
        print_table(f"z3 alone, on {len(sample)} traces spread by size", columns, rows)

    def plot(self) -> None:
        from matplotlib.figure import Figure

        self.measure(DEFAULT)
        figure = Figure(figsize=(7.5, 4.8), layout="constrained")
        axes = figure.add_subplot(xscale="log", yscale="log", xlabel="Assertions in the trace", ylabel="CPU seconds")
        for tool in (tool for tool in self.runs if tool != NO_Z3):
            runs = self.finished(tool)
            sizes, seconds = [self.asserts[path] for path in runs], [run.seconds for run in runs.values()]
            [dots] = axes.plot(sizes, seconds, "o", markersize=3.5, alpha=0.7, label=tool)
            stopped = [self.asserts[path] for path in self.runs[tool] if path not in runs]
            cap = self.options.z3_cap if tool in (DROP_EACH, CONTEXT_SIMPLIFY) else self.options.cap
            axes.plot(stopped, [cap] * len(stopped), "^", color=dots.get_color(), fillstyle="none")
        axes.plot([], [], "k^", fillstyle="none", label="stopped at the cap")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        self.options.plot.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.options.plot, dpi=130)
        print(f"![CPU time against trace size]({self.options.plot})\n")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpus", type=Path, help="a folder of .smt2 traces")
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="SECTION", help=" ".join(SECTIONS))
    add("--sample", type=int, metavar="N", help="use N traces, spread by size, in place of all")
    add("--cap", type=float, default=120, metavar="SECONDS", help="for one tool on one trace")
    add("--z3-sample", type=int, default=10, metavar="N", help="traces for the z3 baselines")
    add("--z3-cap", type=float, default=10, metavar="SECONDS", help="for a z3 baseline on one trace")
    add("--plot", type=Path, default=Path("build/time-against-size.png"), metavar="FILE")
    return parser.parse_args()


def main() -> None:
    options = _options()
    benchmark = Benchmark(options)
    tools = [f"Python {platform.python_version()}", f"z3 {version('z3-solver')}"]
    tools += [f"PyTorch {version('torch')}"] if "speed" in options.only else []
    print(f"{len(benchmark.paths)} traces; {', '.join(tools)}; {os.cpu_count()} {platform.machine()} cores.\n")
    for section in SECTIONS:
        if section in options.only:
            getattr(benchmark, section)()


if __name__ == "__main__":
    main()
