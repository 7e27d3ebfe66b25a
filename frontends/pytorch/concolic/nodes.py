"""What stands behind a `torch.SymInt`, `SymFloat` or `SymBool` here: a term, and its value at the run's point."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
import torch
from torch.fx.experimental.sym_node import SymNode, wrap_node
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from ....solver import Evaluator, Point, Term, symbol, to_python
from ....solver.terms.operations import DIVISIONS, OPERATIONS
from .path import Path, TracingLimit, user_frame
from .quotients import exact_quotient, on_integers

_TYPES = {"int": int, "bool": bool, "float": float}
_DEPENDS_ON_DATA = "control flow depends on the values in a tensor"


class Environment(ShapeEnv):
    """Stands where PyTorch expects a ShapeEnv, and hands every question to the path."""

    def __init__(self, path: Path, point: Point) -> None:
        super().__init__(should_record_events=False)
        self.path = path
        self.stand_ins: dict[Any, Node] = {}
        self.data_ranges: list[Term] = []
        self.data_count = 0
        self.move_to(point)

    def move_to(self, point: Point) -> None:
        """From now on, every size has the value that it has there."""
        self.point, self.evaluator = point, Evaluator(point)

    def size(self, name: str) -> Any:
        return wrap_node(Node.at_point(self, self.path.terms.symbols[name]))

    def evaluate_sym_node(self, sym_node: Any, size_oblivious: bool = False, fallback_value: Any = None) -> Any:
        return sym_node.decide(fallback_value)

    def _maybe_evaluate_static(self, expr: Any, **_: Any) -> Any:  # pyright: ignore[reportIncompatibleVariableOverride]
        return None if expr.free_symbols else expr

    def create_unbacked_symint(self, *_: Any, **__: Any) -> Any:
        return torch.SymInt(self._data_node())

    def create_unbacked_symbool(self) -> Any:
        return self.create_unbacked_symint() != 0

    def create_unbacked_symfloat(self) -> Any:
        return torch.sym_float(self.create_unbacked_symint())  # wrong as a number, but it can decide nothing

    def _data_node(self) -> "Node":
        self.data_count += 1
        return Node(self, symbol(f"_data{self.data_count}"), None)

    def _constrain_range_for_size(self, a: Any, min: int | None = None, max: int | None = None) -> None:
        term = self.stand_ins[a].term
        self.data_ranges += [term >= (min or 0), *([term <= max] if isinstance(max, int) else [])]

    def holds_for_all_data(self, condition: Term) -> bool:
        return self.path.terms.solver(*self.path.tests, *self.data_ranges).entails(condition).verdict == "implied"


def _operation(op: str) -> Any:
    return lambda self, *others: self.apply(op, *others)


def _promoting(op: str) -> Any:
    def operate(self: "Node", other: "Node") -> "Node":
        if self.pytype is not other.pytype:
            return self.sym_float().apply(op, other.sym_float())
        return self.apply(op, other)

    return operate


def _rounding(op: str) -> Any:
    return lambda self: self.apply(op) if self.pytype is float else self


def _layout_question(name: str) -> Any:
    return lambda self, sizes, strides: self.lift(_layout_test(name, sizes, strides))


class Node(SymNode):
    """Its hint is None if it depends on the values in a tensor."""

    def __init__(self, environment: Environment, term: Term, hint: Any) -> None:
        self.environment = self.shape_env = environment
        self.term = term
        self.pytype = _TYPES[term.sort]
        self.constant: Any = term.value if term.op == "const" else None
        self._value = hint if self.constant is None else self.constant
        self._evaluator = environment.evaluator
        self.fx_node = None
        self._stand_in: Any = None
        self._says_not_one = False  # it compares with 1 a size that is not 1

    @classmethod
    def at_point(cls, environment: Environment, term: Term) -> "Node":
        return cls(environment, term, environment.evaluator.value(term))

    @property
    def _hint(self) -> Any:  # pyright: ignore[reportIncompatibleVariableOverride]
        if self._evaluator is not self.environment.evaluator and self._value is not None:
            self._evaluator = self.environment.evaluator
            self._value = self._evaluator.value(self.term) or self.pytype(0)
        return self._value

    @property
    def expr(self) -> Any:
        """PyTorch looks at this here and there. It gets a symbol about which it can conclude nothing."""
        if self.constant is not None:
            return sympy.sympify(self.constant)
        if self._stand_in is None:
            known = self.environment.stand_ins
            self._stand_in = sympy.Symbol(f"{'u' if self._hint is None else 's'}{len(known)}", integer=True)
            known[self._stand_in] = self
        return self._stand_in

    _expr = expr  # pyright: ignore[reportAssignmentType]

    def lift(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return Node(self.environment, self.environment.path.terms.constant(value), value)
        return value.node

    def apply(self, op: str, *others: "Node") -> "Node":
        operands = (self, *others)
        hints = [node._hint for node in operands]
        if op in DIVISIONS and not others[0].apply("ne", self.lift(0)).expect_true("", 0):
            raise ZeroDivisionError("division by zero")
        if op in ("sqrt", "isqrt") and not self.apply("ge", self.lift(0)).expect_true("", 0):
            raise ValueError("math domain error")
        hint = None if None in hints else OPERATIONS[op].function(*hints)
        path, terms = self.environment.path, [node.term for node in operands]
        term = None if hint is None else on_integers(path, op, terms, hints)
        result = Node(self.environment, path.terms.apply(op, *terms) if term is None else term, hint)
        if result.pytype is bool and hint is not None and path.call is None:
            return self.lift(result.decide())  # the module may pass it to a function that takes only a plain bool
        if op in ("eq", "ne"):
            result._says_not_one = hints[0] != hints[1] and 1 in (self.constant, others[0].constant)
        elif op in ("not", "and", "or"):
            result._says_not_one = all(node._says_not_one or node.constant is not None for node in operands)
        return result

    def decide(self, fallback: bool | None = None) -> Any:
        """Its value. From here on the path holds only where it has that value."""
        if self.constant is not None:
            return self.constant
        path = self.environment.path
        if self._hint is None:
            if fallback is not None:
                return fallback
            if self.pytype is bool:
                for outcome, node in ((True, self), (False, self.apply("not"))):
                    if self.environment.holds_for_all_data(node.term):
                        return outcome
            raise TracingLimit(_DEPENDS_ON_DATA)
        if self.pytype is bool:
            path.note(self.term, bool(self._hint), self._says_not_one)
        else:
            path.note(path.terms.apply("eq", self.term, path.terms.constant(self._hint)), True)
            if frame := user_frame():
                path.pinned_in.append(frame)
        return self._hint

    def evaluate(self, size_oblivious: bool = False) -> Any:
        return self.decide()

    def expect_true(self, file: str, line: int) -> bool:
        if self._hint is None and not self.environment.holds_for_all_data(self.term):
            raise TracingLimit("a check depends on the values in a tensor")
        return self._hint is None or self.decide()

    def guard_or_false(self, file: str, line: int) -> bool:
        return self.decide(False)

    def guard_or_true(self, file: str, line: int) -> bool:
        return self.decide(True)

    def statically_known_true(self, file: str, line: int) -> bool:
        return self.constant is True

    def maybe_as_int(self) -> Any:
        return self.constant if self.pytype is int else None

    def maybe_as_float(self) -> Any:
        return self.constant if self.pytype is float else None

    def maybe_as_bool(self) -> Any:
        return self.constant if self.pytype is bool else None

    def str(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return to_python(self.term) if self._hint is None else repr(self._hint)

    def sym_float(self) -> "Node":
        return self if self.pytype is float else self.apply("float")

    def pos(self) -> "Node":
        return self

    def round(self, ndigits: int | None = None) -> "Node":
        if ndigits is not None:
            return self.lift(round(self.decide(), ndigits))
        return self.apply("round") if self.pytype is float else self

    def is_integer(self) -> "Node":
        return self.apply("eq", self.apply("floor"))

    def float_pow(self, other: Any) -> "Node":
        exponent = float(other.decide())
        if not exponent.is_integer() and not self.apply("gt" if exponent < 0 else "ge", self.lift(0)).decide():
            return self.lift(self.decide() ** exponent)
        if exponent == 0.5:  # the same but for the last bit, which changes no rounding of a size's root
            return self.sym_sqrt()
        return self.sym_float().apply("float_pow", self.lift(exponent))

    def pow_by_natural(self, other: Any) -> "Node":
        return self.apply("pow", other)

    def lshift(self, other: Any) -> "Node":
        return self.apply("mul", self.lift(1 << other.decide()))

    def rshift(self, other: Any) -> "Node":
        return self.apply("floordiv", self.lift(1 << other.decide()))

    def bitwise_and(self, other: Any) -> "Node":
        for number, mask in ((self, other.constant), (other, self.constant)):
            if mask is not None and mask >= 0 and mask & (mask + 1) == 0:
                return number.apply("mod", self.lift(mask + 1))
            if mask is not None and mask < 0 and -mask & (-mask - 1) == 0:
                return number.apply("sub", number.apply("mod", self.lift(-mask)))
        return self.lift(self.decide() & other.decide())

    def bitwise_or(self, other: Any) -> "Node":
        return self.lift(self.decide() | other.decide())

    def bitwise_xor(self, other: Any) -> "Node":
        return self.lift(self.decide() ^ other.decide())

    def sym_ite(self, then_val: Any, else_val: Any) -> "Node":
        return self.apply("ite", then_val, else_val)

    def sym_sum(self, args: Any) -> "Node":
        return reduce(lambda total, each: total.apply("add", each), args)

    def eq(self, other: Any) -> "Node":
        return self.apply("ite", other, other.sym_not()) if self.pytype is bool else self.apply("eq", other)

    def sym_sqrt(self) -> "Node":
        return self.sym_float().apply("sqrt")

    def is_non_overlapping_and_dense_indicator(self, sizes: Any, strides: Any) -> "Node":
        return self.lift(int(_layout_test("dense", sizes, strides)))

    wrap_int = wrap_float = wrap_bool = lift  # pyright: ignore[reportAssignmentType]
    add, sub, mul, mod = map(_promoting, ("add", "sub", "mul", "mod"))
    sym_min, sym_max, int_floordiv = map(_promoting, ("min", "max", "floordiv"))
    int_truediv = float_truediv = _promoting("truediv")
    ne, lt, le, gt, ge = map(_operation, ("ne", "lt", "le", "gt", "ge"))
    and_, or_, sym_not, neg, abs = map(_operation, ("and", "or", "not", "neg", "abs"))
    floor, ceil, trunc, sym_int = map(_rounding, ("floor", "ceil", "trunc", "trunc"))
    is_contiguous = _layout_question("contiguous")
    is_channels_last_contiguous_2d = is_channels_last_contiguous_3d = _layout_question("channels_last")
    is_channels_last_strides_2d = is_channels_last_strides_3d = _layout_question("like_channels_last")


def _layout_test(question: str, size_nodes: list[Node], stride_nodes: list[Node]) -> bool:
    """Answers with many simple tests, where one formula would be slow to reason about."""
    sizes: list[Any] = [wrap_node(node) for node in size_nodes]
    strides: list[Any] = [wrap_node(node) for node in stride_nodes]
    if any(node.hint is None for node in (*size_nodes, *stride_nodes)):
        return False
    rank = len(sizes)
    channels_last = [1, *range(rank - 1, 1, -1), 0]
    if question == "like_channels_last":
        return _has_order(sizes, strides, channels_last)
    if question != "channels_last" and any(size == 0 for size in sizes):
        return True
    if question == "dense":
        order = sorted(range(rank), key=lambda axis: hint_of(strides[axis]))
    else:
        order = channels_last if question == "channels_last" else range(rank - 1, -1, -1)
    expected = 1
    for axis in order:
        if not (strides[axis] == expected or sizes[axis] == 1):
            return False
        expected = expected * sizes[axis]
    return True


def _has_order(sizes: list[Any], strides: list[Any], order: list[int]) -> bool:
    """Whether strides grow in this order of axes. Where sizes of 1 leave it open, PyTorch says no."""
    least = 0
    for axis in order:
        if strides[1] == 0 or sizes[axis] == 0 or strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * sizes[axis]
    return True


def hint_of(value: Any) -> Any:
    return value.node.hint if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else value


def size_term(path: Path, size: Any) -> Term:
    return size.node.term if isinstance(size, torch.SymInt) else path.terms.constant(size)


def on_node(function: Callable[[Node], Node], value: Any) -> Any:
    return wrap_node(function(value.node))


def known_quotient(a: Any, b: Any) -> Any:
    """`a // b` in its simplest form, if one size is known to divide the other on this path. Otherwise None."""
    if not isinstance(a, torch.SymInt) or not isinstance(b, torch.SymInt) or hint_of(a) % hint_of(b):
        return None
    environment = a.node.environment
    term = exact_quotient(environment.path, a.node.term, b.node.term)
    return None if term is None else wrap_node(Node(environment, term, hint_of(a) // hint_of(b)))


def is_same(a: Any, b: Any) -> bool:
    """Whether two sizes are equal on every path. It makes no test."""
    nodes = [size.node for size in (a, b) if isinstance(size, torch.SymInt)]
    if not nodes:
        return a == b
    path = nodes[0].environment.path
    equal = path.terms.apply("eq", size_term(path, a), size_term(path, b))
    return equal.op == "const" and bool(equal.value)
