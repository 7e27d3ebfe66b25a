"""The contract: what a model's inputs must look like, and what comes out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..json_input import parse_json
from .check.checker import CHECK_BUDGET, Checker
from .check.containers import qualified
from .check.verdict import Verdict
from .file.writer import contract_json, json_lines
from .specification import Specification


@dataclass(frozen=True, eq=False, repr=False)
class Contract(Specification):
    """Make one with `make_contract`, `Contract.load` or `Contract.parse`. It never changes, so threads may share it.

    A request's `inputs` map each name to a shape, to `{"shape": ..., "dtype": ...}`, or to an array or tensor.
    """

    @cached_property
    def admits(self) -> Callable[[Mapping[str, Any]], bool]:
        """`contract.admits(inputs)` is the verdict alone, from compiled code."""
        return self.checker.admits

    def check(self, inputs: Mapping[str, Any], *, nearest: bool = True, budget: int = CHECK_BUDGET) -> Verdict:
        """The verdict, with the output shapes or else the reasons, the nearest valid shapes and a suggestion.

        `budget` counts the steps of the search for each of those. The default suits a server.
        """
        verdict = self.checker.check(inputs, nearest, budget)
        return qualified(self.space, inputs, verdict) if self.space.has_unusual_inputs else verdict

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Contract":
        try:
            return cls.parse(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    @classmethod
    def parse(cls, data: str | bytes) -> "Contract":
        return cls.from_json(parse_json(data))

    @classmethod
    def from_json(cls, document: Any) -> "Contract":
        from .file.reader import read_contract  # it loads pydantic, which making a contract does not need

        return cls(**vars(read_contract(document)))

    def to_json(self) -> dict[str, Any]:
        return contract_json(self)

    def to_text(self) -> str:
        """The JSON text, with a line for each tensor and guard."""
        return json_lines(self.to_json())

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_text().encode())

    @cached_property
    def checker(self) -> Checker:
        return Checker(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contract) and self.to_text() == other.to_text()

    def __hash__(self) -> int:
        return hash(self.to_text())

    def __reduce__(self) -> tuple[Any, ...]:
        return Contract.parse, (self.to_text(),)

    def __repr__(self) -> str:
        return f"<Contract of {len(self.inputs) + len(self.integers)} inputs and {len(self.guards)} guards>"
