"""SMT-LIB's s-expressions, with the line and column of each."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...guards import InputError, LimitError
from ...guards.syntax.limits import MAX_SMTLIB_NESTING

_TOKEN = re.compile(
    r"""(?P<word>[^\s();|"]++) | (?P<open>\() | (?P<close>\)) | (?P<newline>\n) | ;.*+
    | (?P<quoted>\|[^|]*+\|) | (?P<string>(?:"[^"]*+")++) | (?P<unclosed>[|"])""",
    re.VERBOSE,
)


class Node(NamedTuple):
    kind: Literal["list", "word", "quoted", "string"]
    text: str  # without its quotes
    items: list["Node"]
    line: int
    column: int

    def error(self, message: str) -> InputError:
        return InputError(message, self.line, self.column)

    @property
    def head(self) -> str | None:
        """The unquoted word that a list starts with."""
        return self.items[0].text if self.items and self.items[0].kind == "word" else None


class Cursor:
    """The start of a line, in a text that ends with a newline."""

    def __init__(self, text: str, position: int, line: int) -> None:
        self.text, self.position, self.line = text, position, line

    def commands(self) -> Iterator[Node]:
        """The s-expressions from here to the first line end outside all of them. The cursor moves past that."""
        open_lists: list[Node] = []
        for match in _TOKEN.finditer(self.text, self.position):
            kind, line, column = match.lastgroup, self.line, match.start() - self.position + 1
            if kind == "word":
                node = Node(kind, match[0], [], line, column)
            elif kind == "open":
                if len(open_lists) == MAX_SMTLIB_NESTING:
                    raise LimitError(f"nesting is past the limit of {MAX_SMTLIB_NESTING} levels", line, column)
                open_lists.append(Node("list", "", [], line, column))
                continue
            elif kind == "close":
                if not open_lists:
                    raise InputError("this ')' closes nothing", line, column)
                node = open_lists.pop()
            elif kind == "quoted" or kind == "string":
                node = Node(kind, match[0][1:-1], [], line, column)
                self._pass_line_ends(match)
            elif kind == "unclosed":
                raise InputError(f"this '{match[0]}' is never closed", line, column)
            else:
                self._pass_line_ends(match)
                if kind == "newline" and not open_lists:
                    return
                continue
            if open_lists:
                open_lists[-1].items.append(node)
            else:
                yield node
        raise open_lists[0].error("this '(' is never closed")

    def _pass_line_ends(self, match: re.Match[str]) -> None:
        if "\n" in match[0]:
            self.line += match[0].count("\n")
            self.position = match.start() + match[0].rindex("\n") + 1
