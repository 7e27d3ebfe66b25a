"""What minimizing returns, and its JSON form."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..solver import Point, Term, to_python
from .complaints import Recompiles
from .diagnosis import Diagnosis
from .dtypes import in_order
from .trace import Assertion, Basis, Origin, Symbol, Tensor


@dataclass(frozen=True)
class Guard:
    term: Term
    origins: tuple[Origin, ...]
    # An input that fails this guard alone: the symbols that differ from the result's example, or all without one.
    witness: Point | None
    # The very assertions that gave it, since many can share an origin. Empty in a result that was read from a file.
    assertions: tuple[Assertion, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def expr(self) -> str:
        """The guard as a Python expression."""
        return to_python(self.term)

    def to_json(self) -> dict[str, Any]:
        origins = [{"name": name, "line": line} for name, line in self.origins]
        return {"expr": self.expr, "from": origins, "witness": self.witness}


@dataclass(frozen=True)
class Stats:
    asserts: int
    z3_calls: int
    seconds: float


@dataclass(frozen=True)
class Result:
    """Guards that admit exactly the inputs that a trace admits. Evaluating them in order is always defined."""

    guards: list[Guard]
    outputs: dict[str, Tensor]
    symbols: dict[str, Symbol]
    basis: Basis
    stats: Stats
    example: Point | None = None  # the trace's own, if it is complete and valid; or ours, if witnesses would be huge
    valid_point: Point | None = None  # the example, or else an input that was found to pass
    conflict: tuple[Origin, ...] | None = None  # assertions that contradict each other; the only guard is `False`
    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # those that narrowed the trace
    not_understood: list[Origin] = field(default_factory=list)  # what the trace lacks
    compilation: str | None = None
    function: str | None = None
    inputs: dict[str, Tensor] = field(default_factory=dict)  # of a compilation, or where there is no guard
    deferred: list[Assertion] = field(default_factory=list)  # checks on data-dependent sizes
    diagnosis: Diagnosis | None = None  # of a PyTorch error
    recompiles: list[Recompiles] = field(default_factory=list)

    @property
    def minimal(self) -> bool:
        """Whether every guard is shown to be needed."""
        return all(guard.witness is not None for guard in self.guards)

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            "guards": [guard.to_json() for guard in self.guards],
            "outputs": {name: [to_python(size) for size in tensor.shape] for name, tensor in self.outputs.items()},
            "minimal": self.minimal,
            "basis": self.basis,
            "stats": vars(self.stats).copy(),
        }
        is_own = self.example is None or all(self.symbols[name].example == n for name, n in self.example.items())
        optional = {
            "example": None if is_own else self.example,
            "compilation": self.compilation,
            "function": self.function,
            "inputs": {name: _input(tensor) for name, tensor in self.inputs.items()},
            "deferred": [{"expr": to_python(c.term), "from": [c.origin._asdict()]} for c in self.deferred],
            "diagnosis": self.diagnosis and self.diagnosis.to_json(),
            "recompiles": [function.to_json() for function in self.recompiles],
            "layouts": {name: layout for name, tensor in self.outputs.items() if (layout := _layout(tensor))},
            "conflict": [origin._asdict() for origin in self.conflict or ()],
            "renamed": {symbol.name: symbol.label for symbol in self.symbols.values() if symbol.label is not None},
            "assumptions": self.assumptions,
            "not_understood": [origin._asdict() for origin in self.not_understood],
            "warnings": self.warnings,
        }
        return document | {key: value for key, value in optional.items() if value}


def _input(tensor: Tensor) -> dict[str, Any]:
    dtypes = None if tensor.dtypes is None else in_order(tensor.dtypes)
    return {"shape": [to_python(size) for size in tensor.shape], "dtype": dtypes} | _layout(tensor)


def _layout(tensor: Tensor) -> dict[str, Any]:
    layout: dict[str, Any] = {}
    if tensor.strides is not None:
        layout["strides"] = [to_python(stride) for stride in tensor.strides]
    if tensor.storage_offset is not None:
        layout["storage_offset"] = to_python(tensor.storage_offset)
    return layout
