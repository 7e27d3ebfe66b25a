"""Finding a small subset that still does a job, by halving (Junker's QuickXplain)."""

from collections.abc import Callable, Sequence

MAX_CHECKS = 400


def smallest_sufficient(items: Sequence[int], suffices: Callable[[Sequence[int]], bool]) -> list[int]:
    """All the items must suffice. The result does too, and within the budget none of it is idle."""
    checks = 0

    def shrink(background: list[int], pool: list[int], background_grew: bool) -> list[int]:
        nonlocal checks
        if background_grew and checks < MAX_CHECKS:
            checks += 1
            if suffices(sorted(background)):
                return []
        if len(pool) <= 1:
            return pool
        early, late = pool[: len(pool) // 2], pool[len(pool) // 2 :]
        needed_late = shrink(background + early, late, True)
        return shrink(background + needed_late, early, bool(needed_late)) + needed_late

    return shrink([], list(items), True)
