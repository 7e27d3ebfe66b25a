"""Runs a tool in a process of its own, with a cap, and prints Markdown tables."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import pebble


class Run(NamedTuple):
    value: Any
    seconds: float  # of CPU time
    peak_mb: float  # of the whole process so far


def measured(work: Callable[..., Any], *arguments: Any) -> Run:
    started = time.process_time()
    value = work(*arguments)
    seconds = time.process_time() - started
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Run(value, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)


class Worker:
    """One process that keeps its caches from call to call. `prepare` runs first in it, and is not timed."""

    def __init__(self, prepare: Callable[[], None] | None = None) -> None:
        # A fork of this process would start with its memory.
        context: Any = multiprocessing.get_context("forkserver")
        self._pool = pebble.ProcessPool(1, initializer=prepare, context=context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.stop()
        self._pool.join()

    def run(self, work: Callable[..., Run], *arguments: Any, cap: float | None = None) -> Run | None:
        """None if the work takes over `cap` seconds, or its process dies."""
        try:
            return self._pool.schedule(work, arguments, timeout=cap).result()
        except (TimeoutError, pebble.ProcessExpired):
            return None


def spread(items: Sequence[Any], count: int | None) -> list[Any]:
    """`count` items at even distances, or all of them."""
    if count is None or count >= len(items):
        return list(items)
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "0 of 0"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"## {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)
