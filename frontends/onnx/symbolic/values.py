"""What the pass knows of each value in a graph: its shape, its dtype and a formula for its elements."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import onnx

from ....guards.dtypes import DTYPES, find_dtype
from ....solver import Term, const, eq, ite
from ....solver.terms.term import as_term
from .arithmetic import Dim, Shape, fixed, flat_index
from .signals import UnknownInputError

# The element at an index, or None where that is not known. Coordinates may be symbolic.
Formula = Callable[[Shape], Term | None]
Bounds = tuple[Term | None, Term | None]

DTYPE_NAMES = {code: name for key, code in onnx.TensorProto.DataType.items() if (name := find_dtype(key))}
INTEGERS = frozenset(name for name in DTYPES if "int" in name)


class Source(IntEnum):
    """What decides a tensor's elements. A result has the greatest source of its operands."""

    SHAPES = 0  # the input shapes and the model's constants
    DATA = 1  # the values in a request, or chance
    UNKNOWN = 2  # a node that was not understood


class Value:
    """A tensor. Formulas are lazy: only the elements that reach a shape or an index are ever worked out."""

    __slots__ = ("bounds", "dims", "dtype", "formula", "least", "rearranges", "source")

    def __init__(
        self,
        shape: Iterable[Dim] | None,
        dtype: str | None,
        formula: Formula | None = None,
        *,
        bounds: Callable[[], Bounds] | None = None,
        source: Source | None = None,
        rearranges: "Value | None" = None,
    ) -> None:
        self.dims: Shape | None = None if shape is None else tuple(map(as_term, shape))
        self.dtype = dtype
        self.formula = formula
        self.bounds = bounds  # on the elements that the formula does not give
        self.least: Term | None = None  # no element is smaller; see `lower_bounds.py`
        self.source = source  # None in a rule's result: that of the node's inputs
        self.rearranges = rearranges  # a tensor with the same set of elements, in a simpler order

    @property
    def shape(self) -> Shape:
        if self.dims is None:
            raise UnknownInputError
        return self.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    def at(self, index: Iterable[Dim]) -> Term | None:
        return self.formula(tuple(map(as_term, index))) if self.formula else None

    def fixed_size(self) -> int | None:
        sizes = [size for dim in self.dims or () if (size := fixed(dim)) is not None]
        return math.prod(sizes) if self.dims is not None and len(sizes) == len(self.dims) else None

    def elements(self) -> list[Term | None]:
        """All of them in row-major order, for a tensor of fixed size."""
        return [self.at(index) for index in indices(self.shape)]


@dataclass(frozen=True)
class TensorList:
    """An ONNX sequence. If its length is symbolic, `items` is a pair: the last tensor, after any of the others."""

    dtype: str | None
    length: Term
    items: tuple[Value, ...]
    listed: bool = True

    @classmethod
    def of(cls, dtype: str | None, items: Iterable[Value]) -> "TensorList":
        items = tuple(items)
        return cls(dtype, const(len(items)), items)


@dataclass(frozen=True)
class Maybe:
    """An ONNX optional."""

    present: Term
    content: Value | TensorList | None


Item = Value | TensorList | Maybe


def unknown_value(dtype: str | None = None) -> Value:
    return Value(None, dtype, source=Source.UNKNOWN)


def source_of(item: Item | None) -> Source:
    if isinstance(item, TensorList):
        return max(map(source_of, item.items), default=Source.SHAPES)
    if isinstance(item, Maybe):
        return source_of(item.content)
    return Source.SHAPES if item is None or item.source is None else item.source


def indices(shape: Shape) -> Iterator[Shape]:
    return itertools.product(*[[const(i) for i in range(dim.value)] for dim in shape])


def choose(position: Term, options: list[Term | None]) -> Term | None:
    """`options[position]`. Past either end it is any of them: such an element is never really read."""
    if not options:
        return None
    if (number := fixed(position)) is not None:
        return options[min(max(number, 0), len(options) - 1)]
    known = [option for option in options if option is not None]
    if len(known) < len(options):
        return None
    result = known[-1]
    for number in reversed(range(len(known) - 1)):
        result = ite(eq(position, number), known[number], result)
    return result


def listed_formula(elements: list[Term | None], shape: Shape) -> Formula:
    return lambda index: choose(flat_index(index, shape), elements)


def either(condition: Term, then: Callable[[], Term | None], otherwise: Callable[[], Term | None]) -> Term | None:
    """If-then-else on elements. A branch that is plainly not taken is not worked out."""
    if condition.op == "const":
        return then() if condition.value else otherwise()
    a, b = then(), otherwise()
    return None if a is None or b is None else a if a is b else ite(condition, a, b)
