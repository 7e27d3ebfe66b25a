"""A node as its rule sees it: inputs, attributes, and the means to state requirements."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, overload

import onnx
from onnx import AttributeProto

from ...guards import InputError
from ...guards.identifiers import short_stem
from ...guards.trace import Meaning
from ...solver import FALSE, Term, eq, or_
from ...solver.terms.term import as_term
from .frame import Frame
from .symbolic import floats
from .symbolic.arithmetic import ZERO, Dim, Shape, fixed, minimum, shapes_equal
from .symbolic.elements import KINDS
from .symbolic.scope import Scope
from .symbolic.signals import NeverRunsError, NotUnderstoodError, UndecidedError, UnknownInputError
from .symbolic.unknowns import Kind
from .symbolic.values import DTYPE_NAMES, Item, Source, TensorList, Value, source_of

MAX_LISTED = 4096
_MAX_CASES = 8
T = TypeVar("T")


class Node:
    def __init__(
        self,
        proto: onnx.NodeProto,
        name: str,
        opset: int,
        inputs: list[Item | None],
        attributes: Mapping[str, AttributeProto],
        frame: Frame,
        scope: Scope,
    ) -> None:
        self.proto = proto
        self.op: str = proto.op_type
        self.name = name  # as people read it, such as `/layer1/Conv (Conv)`
        self.opset = opset  # of the node's own domain
        self.inputs = inputs
        self.attributes = attributes
        self.frame = frame
        self.scope = scope

    # Inputs and outputs

    def item(self, position: int) -> Item:
        item = self.inputs[position] if position < len(self.inputs) else None
        if item is None:
            raise InputError(f"{self.name}: input {position} is missing")
        return item

    def input(self, position: int) -> Value:
        item = self.item(position)
        if not isinstance(item, Value):
            raise NeverRunsError(f"input {position} is not a tensor")
        return item

    def optional(self, position: int) -> Value | None:
        return self.input(position) if position < len(self.inputs) and self.inputs[position] is not None else None

    def tensors(self) -> list[Value]:
        return [self.input(position) for position in range(max(len(self.inputs), 1))]

    def sequence(self, position: int) -> TensorList:
        item = self.item(position)
        if isinstance(item, TensorList):
            return item
        if isinstance(item, Value) and item.dims is None:
            raise UnknownInputError
        raise NeverRunsError(f"input {position} is not a sequence")

    def wants(self, output: int) -> bool:
        return output < len(self.proto.output) and bool(self.proto.output[output])

    # Attributes

    @overload
    def attribute(self, name: str, kind: type[T], default: None) -> T | None: ...
    @overload
    def attribute(self, name: str, kind: type[T], default: T = ...) -> T: ...
    def attribute(self, name: str, kind: type, default: Any = ...) -> Any:
        """`kind` is int, float, str, list, TensorProto or GraphProto. Without a default, it must be there."""
        if name not in self.attributes:
            if default is ...:
                raise InputError(f"{self.name}: the attribute {name} is missing")
            return default
        try:
            value = onnx.helper.get_attribute_value(self.attributes[name])
        except ValueError:
            value = None
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        if not isinstance(value, kind):
            raise InputError(f"{self.name}: the attribute {name} has the wrong type")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.attribute(name, int, int(default)))

    def dtype_attribute(self, name: str, default: str | None = None) -> str | None:
        return DTYPE_NAMES.get(self.attribute(name, int, 0), default)

    def axis(self, rank: int, default: int | None = 0, name: str = "axis") -> int:
        axis = self.attribute(name, int) if default is None else self.attribute(name, int, default)
        return self.axes([axis], rank)[0]

    def axes(self, axes: Iterable[int], rank: int) -> list[int]:
        axes = list(axes)
        self.expect(all(-rank <= axis < rank for axis in axes), f"an axis is out of range for rank {rank}")
        return [axis % rank for axis in axes]

    # Requirements

    def require(self, condition: Term | bool, reason: str = "its inputs never fit") -> None:
        """The node runs only where this holds. The reason is shown if it never does."""
        self.scope.require(as_term(condition), self.name, reason)

    def expect(self, holds: bool, reason: str) -> None:
        """A requirement that no size affects, such as one on ranks or attributes."""
        if not holds:
            raise NeverRunsError(reason)

    def shape(self, position: int, *ranks: int) -> Shape:
        """An input's shape, which must have one of the ranks, if any are given."""
        shape = self.input(position).shape
        allowed = " or ".join(map(str, ranks))
        self.expect(not ranks or len(shape) in ranks, f"input {position} has rank {len(shape)}, not {allowed}")
        return shape

    def require_shape(self, position: int, *dims: Dim) -> None:
        """If the input is there, it has this shape."""
        if self.optional(position):
            self.require(shapes_equal(self.shape(position, len(dims)), dims), f"input {position} has the wrong shape")

    def require_single(self, *positions: int) -> None:
        """Each of these inputs that is there is a scalar, or a vector of one element."""
        for position in positions:
            if self.optional(position):
                for dim in self.shape(position, 0, 1):
                    self.require(eq(dim, 1), f"input {position} is not a single number")

    def broadcast(self, *shapes: Shape) -> Shape:
        rank = max(map(len, shapes))
        result = list(max(shapes, key=len))
        for shape in shapes:
            for axis, dim in enumerate(shape, rank - len(shape)):
                result[axis] = self.scope.broadcast(result[axis], dim, self.name)
        return tuple(result)

    def require_stretches(self, shape: Shape, target: Shape) -> None:
        """One-way broadcasting."""
        self.expect(len(shape) <= len(target), "an input has too many axes to broadcast")
        for dim, goal in zip(reversed(shape), reversed(target), strict=False):
            self.require(or_(eq(dim, goal), eq(dim, 1)), "its inputs never broadcast")

    def defer(self, faults: str, unless: Term = FALSE) -> None:
        """The kernel checks values that no contract follows, such as text. `faults` names what it must find none of."""
        self.scope.defer(self.name, faults, unless)

    def gap(self, reason: str) -> None:
        """Marks the contract as partial: the node requires more than its rule could state."""
        self.scope.findings.gaps.setdefault(self.name, reason)

    # Sizes and elements

    def simplify(self, term: Dim) -> Term:
        return self.scope.settle(as_term(term), self.name)

    def known(self, condition: Term) -> bool | None:
        """Whether the condition always holds or never does, given the requirements so far."""
        return self.scope.known(condition)

    def decide(self, condition: Term) -> bool:
        """For a condition that a rank depends on. If it can go either way, the rest of the graph is read for both."""
        key = self.scope.pool.share(condition)
        if key in self.scope.decisions:
            return self.scope.decisions[key]
        simple = self.simplify(condition)
        if simple.op != "const":
            raise UndecidedError(key)
        return simple.value

    def constant(self, term: Term) -> int:
        """An integer that must be known, as an axis or a rank must. One with a few possible values is tried at each."""
        if (number := fixed(self.simplify(term))) is not None:
            return number
        low, high = self.scope.solver.bounds(self.simplify(term))
        if low is None or high is None or high - low >= _MAX_CASES:
            if any(unknown.kind is Kind.UNKNOWN for unknown in self.scope.pool.mentioned(term)):
                raise UnknownInputError
            raise NotUnderstoodError("an axis or a rank is only known at run time")
        return next((case for case in range(low, high) if self.decide(eq(term, case))), high)

    def numbers(self, position: int) -> list[Term | None]:
        """The elements of a small input. Only a float can be None."""
        value = self.input(position)
        shape = [self.constant(dim) for dim in value.shape]
        listed = Value(shape, value.dtype, value.formula)
        if (listed.fixed_size() or 0) > MAX_LISTED:
            raise NotUnderstoodError(f"input {position} has more than {MAX_LISTED} elements")
        elements = listed.elements()
        if any(e is not None and e.sort == "float" and floats.has_non_finite(e) for e in elements):
            raise InputError(
                f"{self.name}: a size here comes from an infinity or NaN in {self.proto.input[position]!r}"
            )
        return elements

    def integers(self, position: int) -> list[Term]:
        """The elements of a small integer input, such as a shape."""
        elements = self.numbers(position)
        if any(element is None or element.sort != "int" for element in elements):
            if self.input(position).dtype is None:
                raise UnknownInputError
            raise NeverRunsError(f"input {position} must hold integers")
        return [self.simplify(element) for element in elements if element is not None]

    def integer(self, position: int) -> Term:
        """The one element of an integer input."""
        value = self.input(position)
        for dim in value.shape:
            self.require(eq(dim, 1), f"input {position} is not a single number")
        element = value.at([0] * value.rank)
        if element is None or element.sort != "int":
            raise UnknownInputError if value.dtype is None else NeverRunsError(f"input {position} must be an integer")
        return self.simplify(element)

    def constants(self, position: int, attribute: str) -> list[int] | None:
        """A list that older opsets give as an attribute and newer ones as an input. None if it is left out."""
        if self.optional(position):
            return [self.constant(element) for element in self.integers(position)]
        return self.attribute(attribute, list, None)

    def fresh_size(
        self,
        low: Dim | None = 0,
        high: Dim | None = None,
        *,
        decided_by: Value | Term | None = None,
        equals: Term | None = None,
    ) -> Term:
        """A size that depends on a term or on the elements of an input: by default, on those of any of them.

        `equals` is its exact formula, which is kept out of the solver's sight and evaluated for a request's values.
        """
        ends = [None if end is None else self.simplify(end) for end in (low, high)]
        if ends[0] is not None and ends[1] is not None and self.known(eq(ends[0], ends[1])):
            return ends[0]
        if isinstance(decided_by, Term):
            source = self.scope.source_of(decided_by)
        else:
            items = [decided_by] if decided_by else self.inputs
            dims = [dim for item in items if isinstance(item, Value) for dim in item.dims or ()]
            source = max([*map(source_of, items), *map(self.scope.source_of, dims)], default=Source.DATA)
        stem = short_stem(next((name for name in self.proto.output if name), self.op))
        size = self.scope.pool.create(f"{stem}_count", KINDS[source], self.name, *ends)
        if equals is not None:
            self.scope.pool.explain(size, Meaning("is", terms=(equals,)))
        return size.term

    def depends_on_data(self, term: Term) -> bool:
        return self.scope.depends_on_data(term)

    def stretched_index(self, index: Shape, shape: Shape, target: Shape) -> Shape:
        """Where the element at an index of a broadcast result comes from, in an operand of this shape."""
        skipped = len(index) - len(shape)
        return tuple(
            ZERO if fixed(dim) == 1 else i if dim is goal or self.known(eq(dim, goal)) else minimum(i, dim - 1)
            for i, dim, goal in zip(index[skipped:], shape, target[skipped:], strict=True)
        )
