"""Garbage collection for the processes that are ours. The library leaves its host's collector alone."""

import gc


def relax_collector() -> None:
    """Minimizing makes millions of small objects and few cycles, so frequent passes would find nothing."""
    gc.freeze()
    gc.set_threshold(500_000, 20, 20)
