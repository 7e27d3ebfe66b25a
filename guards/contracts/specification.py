"""What a contract says, without the means to check, load or save it."""

from dataclasses import dataclass, field
from functools import cached_property

from ...solver import Term
from ..certainty import Certainty
from ..meanings import Meanings
from ..trace import Basis, DataSymbol, Initializer, Origin, Premise, Symbol, Tensor
from .space import Rule, Space

FORMAT = 2


@dataclass(frozen=True, eq=False, repr=False)
class Specification:
    inputs: dict[str, Tensor]  # each dimension is a constant or a symbol
    guards: tuple[Rule, ...]
    outputs: dict[str, Tensor]
    symbols: dict[str, Symbol]  # a request is checked against their ranges; their examples form a valid one
    basis: Basis
    integers: dict[str, str] = field(default_factory=dict)  # inputs that are plain integers, and their symbols
    assumptions: tuple[str, ...] = ()
    minimal: bool = False
    data_symbols: dict[str, DataSymbol] = field(default_factory=dict)
    deferred: tuple[Rule, ...] = ()
    known_to_fail: Term | None = None
    not_understood: tuple[Origin, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    digest: str | None = None  # of the source
    premises: tuple[Premise, ...] = ()
    initializers: dict[str, Initializer] = field(default_factory=dict)
    format: int = FORMAT  # of the file that it came from, in which it is also saved

    @cached_property
    def certainty(self) -> Certainty:
        return Certainty.of(self)

    @cached_property
    def meanings(self) -> Meanings:
        return Meanings(self.data_symbols)

    @cached_property
    def value_guards(self) -> tuple[Rule, ...]:
        """The deferred checks that a request's values decide. Only running the model decides the others."""
        return tuple(check for check in self.deferred if self.meanings.source_of(check.term).is_readable)

    @cached_property
    def value_inputs(self) -> frozenset[str]:
        """The inputs whose values a check reads. Those of the others play no part."""
        sizes = [size for tensor in self.outputs.values() for size in tensor.shape]
        return self.meanings.inputs_read([*(check.term for check in self.deferred), *sizes])

    @cached_property
    def computes_indices(self) -> bool:
        """Then checking values takes time in proportion to the sizes, however short the request is."""
        return bool(self.meanings.letters)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Where a request has each variable and each symbol that its values give."""
        return self.meanings.labels(self.space.labels)

    @cached_property
    def names(self) -> dict[str, str]:
        """The same, with the author's names for axes."""
        return self.meanings.labels(self.space.names)

    @cached_property
    def space(self) -> Space:
        declared = self.inputs, self.integers, self.symbols
        checks = [check.term for check in self.deferred]
        return Space(*declared, self.guards, self.data_symbols, self.premises, self.initializers, checks)
