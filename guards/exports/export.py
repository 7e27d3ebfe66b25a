"""What every target returns, and the ways of keeping users' text inert in it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..certainty import basis_line
from ..contracts import Contract


class Export(NamedTuple):
    text: str
    filename: str  # a usual name for it
    lost: list[str]  # rules that it does not enforce: it may admit requests that break them
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def heading(contract: Contract, lost: Iterable[str], notes: Iterable[str], marker: str) -> list[str]:
    lines = ["Written by `shapegate emit`.", basis_line(contract)]
    lines += [*(f"Lost: {rule}" for rule in lost), *(f"Note: {note}" for note in notes)]
    return [comment(line, marker) for line in lines]


def comment(text: str, marker: str) -> str:
    """One line of ASCII, for a language whose comments end with the line and nowhere else."""
    return f"{marker} " + "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text)


def string_literal(text: str) -> str:
    """For C, where a question mark can start a trigraph, and for protobuf's text format."""
    data = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'
