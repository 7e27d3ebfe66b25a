"""SymPy expressions as terms. Only expression objects are taken: SymPy would evaluate text.

Rationals and roots are exact, as in SymPy. A `Float` is an IEEE double, and so is any sum or product that has one.
Nodes are told apart by their class's name, which covers PyTorch's functions too and needs neither library here.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from ...guards import Assertion, InputError, Tensor, Trace
from ...guards.identifiers import is_safe
from ...guards.json_input import member
from ...guards.syntax import values
from ...guards.syntax.descent import UNDEFINED, Descent, descend, iff, strict_and, xor
from ...guards.syntax.limits import check_constant, number_too_large
from ...guards.syntax.values import Mixed
from ...guards.wording import excerpt
from ...solver import FALSE, TRUE, Term, TooLargeError, and_, apply, const, not_, or_, symbol
from ...solver.terms.definedness import definedness
from .. import reals
from ..json_trace import at, read_symbols
from ..reals import Real
from ..text_trace import Range, TraceBuilder

Expression = Any  # a `sympy.Basic`, or a Python int or bool
SympyValue = Term | Mixed | Real


def from_sympy(expression: Expression, resolve: Callable[[Expression], Term] | None = None) -> Term:
    """The term with the same value. Symbols are integers, and keep their names unless `resolve` maps them."""
    return SympyReader(resolve or _same_name).term(expression)


def trace_from_sympy(
    asserts: Iterable[Expression],
    *,
    symbols: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Iterable[Expression]] | None = None,
) -> Trace:
    """`symbols` is as in a JSON trace. Any other symbol has the sign that SymPy knows for it, or else any."""
    builder = TraceBuilder()
    read_symbols(builder, symbols or {})
    reader = SympyReader(lambda node: builder.symbol(node.name, assumed_range(node)))
    for index, condition in enumerate(asserts):
        with at(name := f"asserts[{index}]"):
            builder.assertions.append(Assertion(values.truth(reader.term(condition)), name))
    for name, shape in (outputs or {}).items():
        with at(member("outputs", name)):
            builder.outputs[name] = Tensor(tuple(values.to_index(reader.term(size)) for size in shape))
    return builder.trace()


def assumed_range(node: Expression) -> Range:
    low = 1 if node.is_positive else 0 if node.is_nonnegative else None
    return low, -1 if node.is_negative else 0 if node.is_nonpositive else None


def _same_name(node: Expression) -> Term:
    if not is_safe(node.name):
        raise InputError(f"{excerpt(node.name)} cannot be a symbol's name in Python; trace_from_sympy renames it")
    return symbol(node.name)


class SympyReader:
    """Converts each shared subexpression once, across calls."""

    def __init__(self, resolve: Callable[[Expression], Term]) -> None:
        self._resolve = resolve
        self._done: dict[int, tuple[Expression, SympyValue]] = {}  # by identity: hashing an expression recurses
        self._symbols: dict[str, tuple[Expression, Term]] = {}

    def term(self, expression: Expression) -> Term:
        try:
            value = descend(self._value(expression))
        except TooLargeError:
            raise number_too_large() from None
        if not isinstance(value, Term):
            raise InputError("the expression is not always an integer; round it with floor or ceiling")
        return value

    def _value(self, node: Expression) -> Descent[SympyValue]:
        if id(node) not in self._done:
            value = self._leaf(node)
            if value is None:
                kind = type(node).__name__
                if kind not in NODES and not hasattr(node, "term_operation"):
                    raise InputError(f"SymPy's {excerpt(kind)} is not supported")
                args = []
                for arg in [part for pair in node.args for part in pair.args] if kind == "Piecewise" else node.args:
                    args.append((yield self._value(arg)))
                if kind == "Pow" and node.exp.is_nonnegative and args[0].sort == args[1].sort == "int":
                    kind = "PowByNatural"
                value = NODES[kind](*args) if kind in NODES else node.term_operation(*map(_python, args))
            if isinstance(value, Real) and value.integer is not None:
                value = value.integer
            if isinstance(value, Term):
                check_constant(value)
            self._done[id(node)] = node, value
        return self._done[id(node)][1]

    def _leaf(self, node: Expression) -> SympyValue | None:
        if isinstance(node, int | float):
            return const(node)
        if not hasattr(node, "is_Symbol"):
            raise InputError(f"expected a SymPy expression, not a {type(node).__name__}")
        if node.is_Symbol:
            return self._symbol(node)
        if node.is_Rational:
            return reals.from_fraction(Fraction(node.p, node.q))
        return const(float(node)) if node.is_Float else None

    def _symbol(self, node: Expression) -> Term:
        if node.is_integer is False:
            raise InputError(f"the symbol {excerpt(node.name)} is not an integer")
        if node.name not in self._symbols:
            self._symbols[node.name] = node, self._resolve(node)
        first, term = self._symbols[node.name]
        if first != node:
            raise InputError(f"two different SymPy symbols are named {excerpt(node.name)}")
        return term


def _python(value: SympyValue) -> values.Value:
    """The value where a float or a whole number is wanted: a fraction becomes the nearest float."""
    if not isinstance(value, Real):
        return value
    if value.radicand is not None:
        raise InputError("an exact square root cannot be combined with a float")
    return apply("truediv", value.whole, value.denominator)


def _exact(value: SympyValue) -> Real:
    return value if isinstance(value, Real) else Real(values.to_index(value))


def _numeric(on_python: Callable[..., Any], on_reals: Callable[..., Any]) -> Callable[..., Any]:
    """An operation that is exact on fractions and roots, and Python's own on integers and floats."""

    def operate(*args: SympyValue) -> Any:
        sorts = {arg.sort for arg in args}
        if "real" in sorts and not sorts & {"float", "mixed"}:
            return on_reals(*map(_exact, args))
        return on_python(*map(_python, args))

    return operate


def _folded(on_python: Callable[..., Any], on_reals: Callable[..., Any]) -> Callable[..., SympyValue]:
    return lambda *args: reduce(_numeric(on_python, on_reals), args)


def _on_python(function: Callable[..., Any]) -> Callable[..., SympyValue]:
    return lambda *args: function(*map(_python, args))


def _power(base: SympyValue, exponent: SympyValue) -> SympyValue:
    if {base.sort, exponent.sort} & {"float", "mixed"}:
        return values.power(_python(base), _python(exponent))
    return reals.power(_exact(base), _exact(exponent))


def _natural_power(base: values.Value, exponent: values.Value) -> Term:
    power = values.power(values.to_index(base), values.to_index(exponent))
    return power.integer if isinstance(power, Mixed) else values.to_index(power)


def _real_mod(x: Real, y: Real) -> Real:
    return reals.subtract(x, reals.multiply(y, Real(reals.floor(reals.divide(x, y)))))


def _extreme(op: str, comparison: str) -> Callable[..., SympyValue]:
    return _folded(partial(values.extreme, op), lambda x, y: reals.choose(reals.compare(comparison, x, y), x, y))


def _choose(condition: SympyValue, then: SympyValue, otherwise: SympyValue) -> SympyValue:
    test = _truth(condition)
    return _numeric(partial(values.choose, test), partial(reals.choose, test))(then, otherwise)


def _piecewise(*parts: SympyValue) -> SympyValue:
    """Values and their conditions in turn. Where no condition holds, it is undefined."""
    zero = const(0.0 if parts[-2].sort == "float" else 0)
    result: SympyValue = apply("eq", zero // zero, 0) if parts[-2].sort == "bool" else zero // zero
    for index in reversed(range(0, len(parts), 2)):
        condition = _truth(parts[index + 1])
        if condition.op != "const":
            result = _choose(condition, parts[index], result)
        elif condition.value:
            result = parts[index]
    return result


def _compare(op: str) -> Callable[..., Term]:
    return _numeric(partial(values.compare, op), partial(reals.compare, op))


def _truth(value: SympyValue) -> Term:
    return reals.compare("ne", value, Real(reals.ZERO)) if isinstance(value, Real) else values.truth(value)


def _any(conditions: Iterable[Term], negated: bool) -> Term:
    """SymPy reorders `Or` and `And`, so any argument that decides the result does so, though another be undefined."""
    ordered = sorted(conditions, key=lambda condition: condition.partial)
    total = [condition for condition in ordered if not condition.partial]
    rest = ordered[len(total) :]
    if negated:
        return and_(*total, *(or_(not_(definedness(condition)), condition) for condition in rest[1:]), *rest)
    return or_(*total, *(and_(definedness(condition), condition) for condition in rest[1:]), *rest)


def _rounding(op: str) -> Callable[..., SympyValue]:
    return _on_python(partial(values.to_integer, op))


_FLOOR_DIVISION = _numeric(partial(values.arithmetic, "floordiv"), lambda x, y: reals.floor(reals.divide(x, y)))
_MOD = _numeric(partial(values.arithmetic, "mod"), _real_mod)
_FLOOR = _numeric(partial(values.to_integer, "floor"), reals.floor)
_CEILING = _numeric(partial(values.to_integer, "ceil"), reals.ceil)

NODES: dict[str, Callable[..., SympyValue]] = {
    "Add": _folded(partial(values.arithmetic, "add"), reals.add),
    "Mul": _folded(partial(values.arithmetic, "mul"), reals.multiply),
    "Pow": _power,
    "Mod": _MOD,
    "floor": _FLOOR,
    "ceiling": _CEILING,
    "Abs": _numeric(partial(values.unary, "abs"), reals.absolute),
    "sign": lambda x: _piecewise(const(1), _compare("gt")(x, const(0)), const(-1), _truth(x), const(0), TRUE),
    "Min": _extreme("min", "le"),
    "Max": _extreme("max", "ge"),
    "Piecewise": _piecewise,
    "ComplexInfinity": lambda: UNDEFINED,
    "NaN": lambda: UNDEFINED,
    "Infinity": lambda: const(math.inf),
    "NegativeInfinity": lambda: const(-math.inf),
    "Equality": _compare("eq"),
    "Unequality": _compare("ne"),
    "StrictLessThan": _compare("lt"),
    "LessThan": _compare("le"),
    "StrictGreaterThan": _compare("gt"),
    "GreaterThan": _compare("ge"),
    "BooleanTrue": lambda: TRUE,
    "BooleanFalse": lambda: FALSE,
    "Not": lambda x: not_(_truth(x)),
    "And": lambda *args: _any(map(_truth, args), negated=True),
    "Or": lambda *args: _any(map(_truth, args), negated=False),
    "Implies": lambda a, b: _any([not_(_truth(a)), _truth(b)], negated=False),
    "Xor": lambda *args: reduce(xor, map(_truth, args)),
    "Equivalent": lambda first, *rest: strict_and([iff(_truth(first), _truth(other)) for other in rest]),
    "ITE": _choose,
    # PyTorch's, from torch.utils._sympy.functions.
    "FloorDiv": _FLOOR_DIVISION,
    "CleanDiv": _FLOOR_DIVISION,
    "PythonMod": _MOD,
    "ModularIndexing": lambda a, b, c: _MOD(_FLOOR_DIVISION(a, b), c),
    "IntTrueDiv": _on_python(partial(values.arithmetic, "truediv")),
    "FloatTrueDiv": _on_python(partial(values.arithmetic, "truediv")),
    "ToFloat": _on_python(values.to_float),
    "TruncToFloat": _on_python(lambda x: values.to_float(values.to_integer("trunc", x))),
    "TruncToInt": _rounding("trunc"),
    "FloorToInt": _FLOOR,
    "CeilToInt": _CEILING,
    "RoundToInt": _rounding("round"),
    "RoundDecimal": _on_python(values.round_),
    "PowByNatural": _on_python(_natural_power),
    "FloatPow": _on_python(lambda x, y: values.float_power(values.to_float(x), values.to_float(y))),
    "OpaqueUnaryFn_sqrt": _on_python(lambda x: apply("sqrt", values.to_float(x))),
    "Where": _choose,
    "Identity": lambda x: x,
    "IntInfinity": lambda: const(math.inf),
    "NegativeIntInfinity": lambda: const(-math.inf),
}
