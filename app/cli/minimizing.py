"""`shapegate minimize`: one report for each file, in the order given."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from ...frontends import ModelOptions
from ...guards import InputError
from ..errors import EXPECTED, Exit, UnavailableError, error_json, failure_of
from ..json_text import json_text
from ..memory import relax_collector
from ..sources import SourceOptions, results_json
from .common import (
    AllowEmptyOption,
    AssumeOption,
    CompilationOption,
    DtypeOption,
    FormatOption,
    JsonOption,
    RankOption,
    Z3Option,
    complain,
    read_bytes,
    show,
)
from .reports.results import result_lines

commands = typer.Typer()


@dataclass(frozen=True)
class _Options:
    as_json: bool
    source: SourceOptions


class _Report(NamedTuple):
    source: str
    text: str
    status: Exit = Exit.YES


@commands.command("minimize")
def minimize_files(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Traces or models; - is standard input.")],
    assume: AssumeOption = None,
    as_json: JsonOption = False,
    z3: Z3Option = True,
    format: FormatOption = None,
    allow_empty: AllowEmptyOption = False,
    rank: RankOption = None,
    dtype: DtypeOption = None,
    compilation: CompilationOption = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=0, help="Files to work on at once; 0 is one a core.")] = 1,
) -> None:
    """Print the few guards that admit exactly the inputs that a trace admits."""
    if files.count("-") > 1:
        raise InputError("standard input (-) can be read only once")
    model = ModelOptions.parse(allow_empty, rank, dtype, compilation)
    options = _Options(as_json, SourceOptions(format, tuple(assume or ()), z3=z3, model=model))
    jobs = min(jobs or os.cpu_count() or 1, len(files))
    reports = map(partial(_report, options=options), files) if jobs == 1 else _in_parallel(files, options, jobs)

    worst = Exit.YES
    for report in _with_progress(reports, len(files)):
        worst = max(worst, report.status)
        if as_json:
            show(report.text)
        elif report.status != Exit.YES:
            complain(f"error: {report.source}: {report.text}")
        else:
            show(f"== {report.source}\n{report.text}\n" if len(files) > 1 else report.text)
    raise typer.Exit(worst)


def _report(source: str, options: _Options) -> _Report:
    try:
        minimized = options.source.minimized(read_bytes(source) if source == "-" else Path(source))
        if options.as_json:
            return _Report(source, json_text({"source": source} | results_json(minimized)))
        headed = len(minimized) > 1
        texts = ([f"-- compilation {t.compilation}"] * headed + result_lines(t, result) for t, result in minimized)
        return _Report(source, "\n\n".join(map("\n".join, texts)))
    except Exception as error:  # not even a bug may cost the other files their answers
        return _failure(source, error, options)


def _failure(source: str, error: Exception, options: _Options) -> _Report:
    if isinstance(error, EXPECTED):
        document, status = error_json(error), failure_of(error).exit
    else:
        document, status = {"error": f"a bug in shapegate: {error!r}"}, Exit.BUG
    return _Report(source, json_text({"source": source} | document) if options.as_json else document["error"], status)


def _in_parallel(files: list[str], options: _Options, jobs: int) -> Iterator[_Report]:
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
