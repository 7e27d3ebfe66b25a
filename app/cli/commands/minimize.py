"""`shapegate minimize`: one report for each file, in the order given."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import click

from ...errors import EXPECTED, Exit, UnavailableError, error_json, failure_of
from ...json_text import json_text
from ...memory import collect_recent, relax_collector
from ...sources import SourceOptions, results_json
from ..options import json_option, source_options
from ..reports.diagnoses import recompile_lines
from ..reports.results import result_lines
from ..streams import complain, require_one_stdin, show, source_at


@dataclass(frozen=True)
class _Options:
    as_json: bool
    source: SourceOptions


class _Report(NamedTuple):
    source: str
    text: str
    status: Exit = Exit.YES


@click.command(epilog="A SOURCE is a model or a trace; - is standard input.")
@click.argument("files", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--jobs", "-j", type=click.IntRange(0), default=1, help="Files to work on at once; 0 is one a core.")
@json_option
@source_options(without=("strided",))
def command(files: tuple[str, ...], jobs: int, as_json: bool, options: SourceOptions) -> None:
    """Print the few guards that admit exactly the inputs that a trace admits."""
    require_one_stdin(*files)
    jobs = min(jobs or os.cpu_count() or 1, len(files))
    asked = _Options(as_json, options)
    reports = map(partial(_report, options=asked), files) if jobs == 1 else _in_parallel(files, asked, jobs)

    worst = Exit.YES
    for report in _with_progress(reports, len(files)):
        worst = max(worst, report.status)
        collect_recent()
        if as_json:
            show(report.text)
        elif report.status != Exit.YES:
            complain(f"error: {report.source}: {report.text}")
        else:
            show(f"== {report.source}\n{report.text}\n" if len(files) > 1 else report.text)
    raise SystemExit(worst)


def _report(source: str, options: _Options) -> _Report:
    try:
        minimized = options.source.minimized(source_at(source))
        if options.as_json:
            return _Report(source, json_text({"source": source} | results_json(minimized)))
        headed = len(minimized) > 1
        texts = ([f"-- compilation {t.title}"] * headed + result_lines(t, result) for t, result in minimized)
        parts = [*texts, recompile_lines(minimized[0][1].recompiles)]
        return _Report(source, "\n\n".join("\n".join(lines) for lines in parts if lines))
    except Exception as error:  # not even a bug may cost the other files their answers
        return _failure(source, error, options)


def _failure(source: str, error: Exception, options: _Options) -> _Report:
    if isinstance(error, EXPECTED):
        document, status = error_json(error), failure_of(error).exit
    else:
        document, status = {"error": f"a bug in shapegate: {error!r}"}, Exit.BUG
    return _Report(source, json_text({"source": source} | document) if options.as_json else document["error"], status)


def _in_parallel(files: tuple[str, ...], options: _Options, jobs: int) -> Iterator[_Report]:
    import pebble

    pool = pebble.ProcessPool(jobs, initializer=relax_collector)
    try:
        # Only this process has the standard input.
        futures = [None if source == "-" else pool.schedule(_report, (source, options)) for source in files]
        for source, future in zip(files, futures, strict=True):
            try:
                yield _report(source, options) if future is None else future.result()
            except pebble.ProcessExpired as error:
                yield _failure(source, UnavailableError(f"the worker process died (status {error.exitcode})"), options)
    finally:
        pool.stop()
        pool.join()


def _with_progress(reports: Iterable[_Report], total: int) -> Iterator[_Report]:
    """Draws a bar on a terminal while a report is awaited, and takes it away while one is printed."""
    if total == 1 or not sys.stderr.isatty():
        yield from reports
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Minimizing", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    # Without a drawing thread, since workers are forked meanwhile.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as progress:
        task = progress.add_task("", total=total)
        for report in reports:
            progress.advance(task)
            progress.stop()
            yield report
            progress.start()
