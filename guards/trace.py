"""A trace: symbols, assertions over them, and the tensors that they describe. Every reader yields one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from string import digits
from typing import Literal, NamedTuple, get_args

from ..solver import Term, symbol
from .complaints import Complaint, Recompiles
from .dtypes import DTypes

# "trace": one traced path, so its guards are sufficient and often not necessary.
# "model": the model's whole valid set.
# "partial": part of the model was not understood, so only refusals are certain.
# "explored": some paths are known to run and the rest were not reached, so only admissions are certain.
Basis = Literal["trace", "model", "partial", "explored"]

# What can be fixed of an input by us and not by the model. Strides or an offset that are presumed, and not stated,
# must be those of a new tensor.
Trait = Literal["presence", "rank", "dtype", "sizes", "strides", "storage_offset"]
# What an input is, if not a plain tensor, and what its shape then stands for.
Container = Literal[
    "sequence",  # the number of tensors, and then the shape of each
    "any-sequence",  # the number of tensors, which may have any shapes
    "optional",  # the tensor's shape, and then 1 if it is given or else 0
    "map",  # the number of entries
    "anything",  # nothing: it is not looked at
]
LAYOUT: frozenset[Trait] = frozenset({"strides", "storage_offset"})
LIKE_THE_EXAMPLE: frozenset[Trait] = frozenset(get_args(Trait))

_TENSOR_SYMBOL = re.compile(r"(.*)_(?:(size|stride)([0-9]+)|storage_offset)", re.DOTALL)


class TensorPart(NamedTuple):
    tensor: str
    kind: Literal["size", "stride", "storage_offset"]
    axis: int | None


def tensor_part(name: str) -> TensorPart | None:
    """What a name such as `x_size2`, `x_stride0` or `x_storage_offset` stands for."""
    match = _TENSOR_SYMBOL.fullmatch(name)
    if match is None:
        return None
    if match[2] is None:
        return TensorPart(match[1], "storage_offset", None)
    return TensorPart(match[1], "size" if match[2] == "size" else "stride", int(match[3]))


def is_tensor_part(name: str) -> bool:
    return name.rstrip(digits).endswith(("_size", "_stride")) if name[-1:] in digits else is_layout_part(name)


def is_layout_part(name: str) -> bool:
    """Whether it names a stride or an offset."""
    stem = name.rstrip(digits)
    return stem.endswith("_storage_offset" if stem == name else "_stride")


class Symbol(NamedTuple):
    """`min` and `max` are its domain, which is taken for granted: a range that must be checked is an assertion."""

    name: str  # a Python identifier that shadows no function that guards use
    min: int | None = None
    max: int | None = None
    example: int | None = None
    label: str | None = None  # its spelling in the source, if that could not be its name
    no_ones_from: int | None = None  # below it, an axis inside the model has size 1


class Origin(NamedTuple):
    name: str
    line: int | None = None


def assumed_origin(assumption: str, place: str | None = None) -> str:
    """The name of an assertion that an assumption makes, and not the model."""
    return f"assumption {assumption}" + (f" @ {place}" if place else "")


def assumption_behind(origins: Sequence[Origin]) -> str | None:
    """The assumption that a rule is blamed on: the one that its first origin names."""
    if not origins or not origins[0].name.startswith("assumption "):
        return None
    return origins[0].name.removeprefix("assumption ").partition(" @ ")[0]


class Assertion(NamedTuple):
    term: Term
    name: str
    line: int | None = None

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.line)


class Meaning(NamedTuple):
    """How a request's values give a data symbol.

    "at": the element of `input` at the index `terms`. "is": the value of `terms[0]`.
    "min", "max", "sum": of all of `input`; or else of `terms[0]`, as each position in `over` runs from 0 to below its
    count in `terms[1:]`. "position": a variable of such a range.
    """

    how: Literal["at", "is", "min", "max", "sum", "position"]
    input: str | None = None
    terms: tuple[Term, ...] = ()
    over: tuple[str, ...] = ()


class DataSymbol(NamedTuple):
    """A number that the input shapes do not decide: it depends on tensor values, or on a node that was not understood.

    The bounds are inclusive, may mention earlier data symbols, and hold whenever the size is computed at all.
    """

    name: str
    min: Term | None
    max: Term | None
    origin: Origin
    meaning: Meaning | None = None  # None: only running the model tells

    @property
    def terms(self) -> list[Term]:
        return [end for end in (self.min, self.max) if end is not None] + [
            *(self.meaning.terms if self.meaning else ())
        ]

    def with_terms(self, change: Callable[[Term], Term]) -> "DataSymbol":
        low, high = (None if end is None else change(end) for end in (self.min, self.max))
        meaning = self.meaning and self.meaning._replace(terms=tuple(map(change, self.meaning.terms)))
        return self._replace(min=low, max=high, meaning=meaning)


class Premise(NamedTuple):
    """What a recorded assumption takes for granted. Where that fails, the guards no longer speak for the model.

    An enforced one is implied by the guards. One that is not leaves such a request admitted, but not for certain.
    """

    assumption: str
    condition: Term
    remark: str | None = None  # for people: why it is there, or how to lift it
    enforced: bool = True
    of_refusals: bool = True  # False: the guards hold without it, and only admissions rest on it


class Initializer(NamedTuple):
    """A constant of the model that a request may replace."""

    shape: tuple[int, ...] | None  # None: any
    dtype: str | None
    relied_on: bool = False  # the guards or the outputs may rest on its stored values


@dataclass(frozen=True)
class Tensor:
    """An input's dimensions are constants, symbols, or expressions such as `2 * k`. Axes may share a symbol."""

    shape: tuple[Term, ...]
    strides: tuple[Term, ...] | None = None
    storage_offset: Term | None = None
    dtypes: DTypes = None  # None is unknown; the empty set is impossible
    dtype_of: str | None = None  # an input whose dtype this tensor always has
    ranked: bool = True  # False: even the rank is unknown, and `shape` is empty
    dim_names: tuple[str | None, ...] | None = None  # what the source calls each axis; `named-dims` equates them
    default_shape: tuple[int, ...] | None = None  # makes an input optional: its shape when a request leaves it out
    presumed: frozenset[Trait] = frozenset()
    container: Container | None = None
    declared_shape: tuple[int | None, ...] | None = None  # of an output: what the runtime reports before it runs

    @property
    def dtype(self) -> str | None:
        """Its dtype, if only one is possible."""
        return next(iter(self.dtypes)) if self.dtypes and len(self.dtypes) == 1 else None


@dataclass
class Trace:
    symbols: dict[str, Symbol]  # every symbol that is mentioned, in the source's order
    assertions: list[Assertion]
    outputs: dict[str, Tensor] = field(default_factory=dict)
    basis: Basis = "trace"
    warnings: list[str] = field(default_factory=list)
    inputs: dict[str, Tensor] = field(default_factory=dict)  # if empty, symbols such as `x_size0` name the inputs
    data_symbols: dict[str, DataSymbol] = field(default_factory=dict)  # in `symbols` too, and in no assertion
    initializers: dict[str, Initializer] = field(default_factory=dict)
    deferred: list[Assertion] = field(default_factory=list)  # conditions on data symbols; see `deferred.py`
    notes: list[str] = field(default_factory=list)
    not_understood: list[Origin] = field(default_factory=list)  # what it lacks; admissions are then not certain
    known_to_fail: Term | None = None  # where a refusal is certain, though a path is unexplored or a premise broken
    assumptions: list[str] = field(default_factory=list)  # those that have been applied to it
    # One for each assumption. A contract adds to its condition the assertions whose origin is `assumed_origin(...)`.
    # The model's own assertions are trusted only where these conditions, and the assumed assertions before them, hold.
    premises: list[Premise] = field(default_factory=list)
    assumed: int = 0  # how many of the assertions they added
    compilation: str | None = None  # which of a PyTorch source's compilations or programs this is
    function: str | None = None  # the one that was compiled
    complaint: Complaint | None = None  # what PyTorch could not prove or decide
    recompiles: list[Recompiles] = field(default_factory=list)  # of every function in a PyTorch log
    is_advice: bool = False  # the source has a complaint or recompiles, and says nothing of which shapes are valid

    @property
    def title(self) -> str:
        """Tells it from the other compilations and errors of its source."""
        about = filter(None, (self.function, self.complaint and self.complaint.title))
        return f"{self.compilation}: {', '.join(about)}".removesuffix(": ")

    @property
    def example(self) -> dict[str, int]:
        """The example values that were given, which may be neither complete nor valid."""
        return {name: each.example for name, each in self.symbols.items() if each.example is not None}

    def presume(self, premise: Premise) -> None:
        if premise.enforced and premise.assumption not in self.assumptions:
            self.assumptions.append(premise.assumption)
        self.premises.append(premise)

    def add_data_symbol(
        self, name: str, low: Term | None, high: Term | None, origin: Origin, meaning: Meaning | None = None
    ) -> Term:
        self.symbols.setdefault(name, Symbol(name))
        self.data_symbols[name] = DataSymbol(name, low, high, origin, meaning)
        return symbol(name)
