"""Garbage collection for the processes that are ours. The library leaves its host's collector alone."""

import gc


def relax_collector() -> None:
    """Minimizing makes millions of small objects and few cycles, so frequent passes would find nothing."""
    gc.freeze()
    gc.set_threshold(500_000, 20, 20)


def collect_recent() -> None:
    """After a job, its cycles are all that is young. Freeing them now lets the next one reuse the memory."""
    gc.collect(0)


def restore_collector() -> None:
    """A server runs for long, so its cycles must not pile up. What it has loaded by now is not looked at again."""
    gc.freeze()
    gc.set_threshold(2000, 10, 10)


def drop_tracebacks(error: BaseException | None) -> None:
    """Frames that keep the exception that left them form a cycle, which would hold a body until the next collection."""
    while error is not None:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
