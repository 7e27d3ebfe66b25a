"""What every target returns, and the ways of keeping users' text inert in it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..certainty import basis_line
from ..contracts import Contract
from ..slots import listing, shown_name
from ..syntax.writer import write_one

_EXACT = ("python", "c", "smtlib")


class Export(NamedTuple):
    text: str
    filename: str  # a usual name for it
    lost: list[str]  # rules that it does not enforce: it may admit requests that break them
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def heading(contract: Contract, lost: Iterable[str], notes: Iterable[str], marker: str) -> list[str]:
    lines = ["Written by `shapegate emit`.", basis_line(contract)]
    lines += [*(f"Lost: {rule}" for rule in (*lost, *value_rules(contract))), *(f"Note: {note}" for note in notes)]
    return [comment(line, marker) for line in lines]


def value_rules(contract: Contract) -> list[str]:
    """No target reads a tensor's values."""
    return [f"{write_one(check.term, contract.labels)}, which needs values" for check in contract.deferred]


def unusual_inputs(contract: Contract, to: str) -> Iterator[str]:
    for name, tensor in contract.space.containers.items():
        if tensor.container == "sequence":
            yield f"the shapes of the tensors of {shown_name(name)}" + ", but for the first" * (to in _EXACT)
        if to != "python":
            how = "stands as the shape that the contract's file gives it" if to in _EXACT else "is left out"
            yield f"the form of {shown_name(name)}, which is no plain tensor and {how}"
    unchecked = [name for name, each in contract.initializers.items() if each.relied_on or to != "python"]
    if unchecked:
        yield f"requests that replace an initializer; {listing(unchecked, 'names')}"


def comment(text: str, marker: str) -> str:
    """One line of ASCII, for a language whose comments end with the line and nowhere else."""
    return f"{marker} " + "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text)


def string_literal(text: str) -> str:
    """For C, where a question mark can start a trigraph, and for protobuf's text format."""
    data = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'
