"""From the path of a mistake in a JSON document to its line and column in the text."""

import json
import re
from collections.abc import Iterator

from .errors import InputError
from .json_input import member

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}:,"]++')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.")


def located(error: InputError, text: str) -> InputError:
    """The error with its place in the text. A place that it has counts from the start of the string at its path.

    For a key that is missing, it is the place of the object that lacks it.
    """
    if error.path is None:
        return error
    key, value = max(_members_on(error.path, text), default=(0, None))
    offset = key
    if value is not None and error.column and value[0].startswith('"'):
        before = json.loads(value[0]).split("\n")[: (error.line or 1) - 1]
        count = sum(len(line) + 1 for line in before) + error.column - 1
        offset = value.start() + 1 + sum(map(len, _CHARACTER.findall(value[0][1:-1])[:count]))
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return type(error)(error.message, line, column, error.path)


def _members_on(wanted: str, text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """The members on the way to a path: where each starts, and the first token of its value. The text is valid JSON."""
    paths: list[str | None] = []  # of the containers that are open; None off the way
    counts: list[int | None] = []  # of their items so far; None for an object
    key = None
    for token in _TOKEN.finditer(text):
        if token[0] in "]}":
            del paths[-1], counts[-1]
        elif paths and counts[-1] is None and key is None:
            key = token
        else:
            path = paths[-1] if paths else ""
            if paths and path is not None:
                path = member(path, json.loads(key[0]) if key else counts[-1] or 0)
                path = path if f"{wanted}.".startswith((f"{path}.", f"{path}[")) else None
            if path is not None:
                yield (key or token).start(), token
            if counts and counts[-1] is not None:
                counts[-1] += 1
            if token[0] in "[{":
                paths.append(path)
                counts.append(0 if token[0] == "[" else None)
            key = None
