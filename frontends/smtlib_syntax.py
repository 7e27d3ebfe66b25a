"""SMT-LIB's s-expressions, with the line and column of each."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..guards import InputError, LimitError
from .limits import MAX_SMTLIB_NESTING

Lines = Iterator[tuple[int, str]]

_TOKEN = re.compile(r'[();|"]|[^\s();|"]+')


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


def read_commands(number: int, line: str, rest: Lines) -> Iterator[Node]:
    """The s-expressions that start on this line. It takes lines from `rest` until one ends outside all of them."""
    open_lists: list[Node] = []
    position = 0
    while True:
        match = _TOKEN.search(line, position)
        if match is None or match[0] == ";":
            if not open_lists:
                return
            following = next(rest, None)
            if following is None:
                raise open_lists[0].error("this '(' is never closed")
            (number, line), position = following, 0
            continue
        token = match[0]
        start, position = match.span()
        if token == "(":
            if len(open_lists) == MAX_SMTLIB_NESTING:
                raise LimitError(f"nesting is past the limit of {MAX_SMTLIB_NESTING} levels", number, start + 1)
            open_lists.append(Node("list", "", [], number, start + 1))
            continue
        if token == ")":
            if not open_lists:
                raise InputError("this ')' closes nothing", number, start + 1)
            node = open_lists.pop()
        elif token in '|"':
            node, number, line, position = _read_quoted(number, line, start, rest)
        else:
            node = Node("word", token, [], number, start + 1)
        if open_lists:
            open_lists[-1].items.append(node)
        else:
            yield node


def _read_quoted(number: int, line: str, start: int, rest: Lines) -> tuple[Node, int, str, int]:
    """A quoted symbol or a string, and where it ends: either can span lines."""
    quote, first_line, position = line[start], number, start + 1
    pieces = []
    while True:
        end = line.find(quote, position)
        if end < 0:
            pieces.append(line[position:] + "\n")
            following = next(rest, None)
            if following is None:
                raise InputError(f"this '{quote}' is never closed", first_line, start + 1)
            (number, line), position = following, 0
        elif line.startswith('""', end):
            pieces.append(line[position : end + 1])
            position = end + 2
        else:
            text = "".join(pieces) + line[position:end]
            return Node("quoted" if quote == "|" else "string", text, [], first_line, start + 1), number, line, end + 1
