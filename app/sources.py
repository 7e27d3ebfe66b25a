"""How a source is read and becomes a contract. The CLI and every route that takes a source pass these options."""

from dataclasses import dataclass
from pathlib import Path

from ..frontends import parse, read
from ..frontends.model_options import ModelOptions
from ..frontends.sources import Format
from ..guards import Trace
from ..guards.contracts import Contract, make_contract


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

    def contract(self, source: bytes | Path) -> Contract:
        return make_contract(self.trace(source), self.assume, strided=self.strided, source=source, z3=self.z3)
