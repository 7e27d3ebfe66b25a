"""How a source is read and becomes a contract. The CLI and every route that takes a source pass these options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..frontends import parse, parse_all, parse_condition, read, read_all
from ..frontends.formats import Format
from ..frontends.options import ModelOptions
from ..guards import InputError, Result, Trace, assume, minimize
from ..guards.contracts import Contract, make_contract
from ..guards.syntax.descent import placed
from ..solver import Term


@dataclass(frozen=True)
class SourceOptions:
    format: Format | None = None
    assume: tuple[str, ...] = ()
    strided: bool = False
    z3: bool = True
    model: ModelOptions | None = None

    def trace(self, source: bytes | Path) -> Trace:
        """The source's trace, before any assumption."""
        if isinstance(source, Path):
            return read(source, self.format, self.model)
        return parse(source, self.format, self.model)

    def minimized(self, source: bytes | Path) -> list[tuple[Trace, Result]]:
        """One pair, or one for each compilation of a PyTorch log."""
        if isinstance(source, Path):
            traces = read_all(source, self.format, self.model)
        else:
            traces = parse_all(source, self.format, self.model)
        narrowed = [assume(trace, self.assume) for trace in traces]
        return [(trace, minimize(trace, z3=self.z3)) for trace in narrowed]

    def contract(self, source: bytes | Path) -> Contract:
        return make_contract(self.trace(source), self.assume, strided=self.strided, source=source, z3=self.z3)


def results_json(minimized: list[tuple[Trace, Result]]) -> dict[str, Any]:
    documents = [result.to_json() for _, result in minimized]
    return documents[0] if len(documents) == 1 else {"compilations": documents}


def parse_claim(text: str, trace: Trace) -> Term:
    """Its errors say that they are about the claim, since their columns could be taken for the trace's."""
    try:
        return parse_condition(text, trace)
    except InputError as error:
        raise placed(error, path="claim") from None
