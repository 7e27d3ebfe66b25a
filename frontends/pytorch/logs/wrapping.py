"""Joins the lines of an error that an editor or a pretty traceback wrapped at spaces."""

import re

from ..references import SOURCE

_VIOLATION = re.compile(r"- (?:Not all values|The values|You marked|solving the|Received user)")
_VIOLATION_END = re.compile(rf"\.\s*$|guard -?[0-9]+ <= ({SOURCE}) and \1 <= [\w.]+(?:\(\))?\s*$")
_AFTER_VIOLATION = re.compile(
    rf"{_VIOLATION.pattern}|Suggested fixes|The error above|During handling|Traceback|Set TORCH"
)
_MAX_WRAPPED = 24
_QUOTE = re.compile(r"[\s#>│]*")


def unwrapped(lines: list[str]) -> str:
    """One line. Only as many marks are taken from the others as quote the first, since `>` also compares."""
    marks = "".join(_QUOTE.findall(lines[0])[0].split())
    quote = re.compile("".join(rf"\s*{mark}" for mark in marks[:8]))
    rest = (line[found.end() :] if (found := quote.match(line)) else line for line in lines[1:])
    return " ".join(line.strip().removesuffix("│").rstrip() for line in (lines[0], *rest))


def with_violations_unwrapped(lines: list[str]) -> list[str]:
    """A violation goes on until it ends as PyTorch ends one. Its other lines become empty, to keep their numbers."""
    lines = lines.copy()
    for start, line in enumerate(lines):
        if not _VIOLATION.search(line) or _VIOLATION_END.search(line):
            continue
        for end in range(start + 2, min(start + _MAX_WRAPPED, len(lines)) + 1):
            if not re.search(r"\w", lines[end - 1]) or _AFTER_VIOLATION.search(lines[end - 1]):
                break
            if _VIOLATION_END.search(whole := unwrapped(lines[start:end])):
                lines[start:end] = [whole, *[""] * (end - start - 1)]
                break
    return lines
