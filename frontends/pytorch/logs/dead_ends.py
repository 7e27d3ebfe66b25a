"""Errors that list no guard and no condition, so that all one can say is what they mean."""

import re

from ....guards.complaints import DeadEnd

_KINDS = {
    r"solve_univariate_inequality": (
        "PyTorch's solver crashed",
        "Tracing succeeded, and then the search for suggested fixes failed on a guard that a named Dim cannot express. "
        "Declare the axes as Dim.DYNAMIC, which keeps the guard, and give the saved .pt2 archive to see it.",
    ),
    r"Data-dependent branching|Dynamic control flow is not supported": (
        "a branch on a tensor's values",
        "The error does not give the condition. Keep both sides with torch.cond or torch.where; or branch on .item(), "
        "and state with torch._check which side your data takes.",
    ),
}


def dead_ends_in(lines: list[str]) -> list[DeadEnd]:
    """Each kind counts once, since a traceback repeats it."""
    found = []
    for pattern, (title, advice) in _KINDS.items():
        search = re.compile(pattern).search
        if numbers := [number for number, line in enumerate(lines, 1) if search(line)]:
            found.append(DeadEnd(title, advice, numbers[0]))
    return found
