"""PyTorch's expressions as terms, in Python source and in SymPy's `str` and `srepr`. None is ever evaluated."""

import ast
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ...guards import InputError, LimitError
from ...guards.syntax import values
from ...guards.syntax.descent import Descent, descend
from ...guards.syntax.functions import Function
from ...guards.syntax.limits import MAX_EXPRESSION_LENGTH, check_constant, number_too_large
from ...guards.syntax.parser import Resolver, parse_expression
from ...guards.syntax.values import Value
from ...guards.wording import excerpt
from ...solver import FALSE, TRUE, Term, TooLargeError, and_, const, eq, ite, not_, or_
from ..reals import Real
from ..sympy.reader import NODES, SympyValue

Dialect = Callable[[str, Resolver], Term]

_MAX_DENSE_RANK = 8


class UnsupportedError(InputError):
    """A well-formed expression that has no term."""


def python_term(text: str, resolve: Resolver) -> Term:
    """Guard code, with the meaning that it has when PyTorch runs it."""
    try:
        return parse_expression(
            text, lambda name: _CONSTANTS[name] if name in _CONSTANTS else resolve(name), functions=_FUNCTIONS
        )
    except LimitError:
        raise
    except InputError as error:
        _syntax_tree(text)
        raise UnsupportedError(error.message) from None


def sympy_term(text: str, resolve: Resolver) -> Term:
    """What SymPy prints. Here `/` is exact, and `&` and `|` join conditions."""
    root = _syntax_tree(text)
    try:
        value = descend(_sympy_value(root, resolve))
    except TooLargeError:
        raise number_too_large() from None
    except LimitError:
        raise
    except InputError as error:
        raise UnsupportedError(error.message) from None
    if not isinstance(value, Term):
        raise UnsupportedError("it is not always an integer")
    return value


def either_term(text: str, resolve: Resolver) -> Term:
    """Errors and guards were in SymPy's spelling before they were in Python's."""
    is_sympy = re.search(r"(?<![\w.'])(?!IntInf|NegativeIntInf)(?:[A-Z]\w*|floor|ceiling|sqrt)\(", text)
    is_python = re.search(r"(?<![\w.'])(?:math\.|torch\.|max\(|min\(|round\(|abs\(|cast_sym)| if ", text)
    return (sympy_term if is_sympy and not is_python else python_term)(text, resolve)


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise LimitError(f"an expression is past the limit of {MAX_EXPRESSION_LENGTH} characters")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise LimitError("an expression is nested too deeply") from None
    except (SyntaxError, ValueError):
        raise InputError(f"{excerpt(text)} is not a whole expression; was it cut off or wrapped?") from None


def _sympy_value(node: ast.expr, resolve: Resolver) -> Descent[SympyValue]:
    operands: list[ast.expr]
    match node:
        case ast.Constant(int() | float() as number):
            check_constant(const(number))
            return const(number)
        case ast.Name(name) | ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
            return _CONSTANTS[name] if name in _CONSTANTS else _resolved(name, resolve)
        case ast.Call(ast.Name("Float"), [ast.Constant(str(digits))]) if _FLOAT.fullmatch(digits):
            return const(float(digits))
        case ast.Call(ast.Name("Piecewise"), pairs):
            name, operands = "Piecewise", [part for pair in pairs for part in _pair(pair)]
        case ast.Call(ast.Name(name), operands) if not name.startswith("_"):
            pass
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            name, operands = _OPERATORS[type(op)], [left, right]
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            name, operands = _OPERATORS[type(op)], [left, right]
        case ast.Compare(left, ops, rights) if len(ops) > 1:
            steps = zip([left, *rights], ops, rights, strict=False)
            name, operands = "And", list[ast.expr](ast.Compare(a, [op], [b]) for a, op, b in steps)
        case ast.BoolOp(op, operands):
            name = type(op).__name__
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            name, operands = _OPERATORS[type(op)], [operand]
        case ast.Subscript() | ast.Attribute() | ast.Call() if sum(1 for _ in ast.walk(node)) < 200:
            return _resolved(ast.unparse(node), resolve)
        case _:
            raise InputError("SymPy prints no such expression")
    if name not in _SYMPY:
        raise InputError(f"unknown function {excerpt(name)}")
    args = []
    for operand in operands:
        args.append((yield _sympy_value(operand, resolve)))
    try:
        value = _SYMPY[name](*args)
    except (TypeError, IndexError):
        raise InputError(f"{name} does not take these arguments") from None
    if isinstance(value, Real) and value.integer is not None:
        value = value.integer
    if isinstance(value, Term):
        check_constant(value)
    return value


def _resolved(reference: str, resolve: Resolver) -> Term:
    term = resolve(reference)
    if term is None:
        raise InputError(f"unknown symbol {excerpt(reference)}")
    return term


def _pair(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Tuple([value, condition]) | ast.Call(ast.Name("ExprCondPair"), [value, condition]):
            return [value, condition]
    raise InputError("Piecewise takes pairs")


def _bitwise(op: str, a: Any, b: Any) -> Term:
    """Between conditions, or between an integer and a constant, as in `(n + 7) & -8`."""
    if a.sort == b.sort == "bool" or "real" in (a.sort, b.sort):
        return values.bitwise(op, values.truth(_plain(a)), values.truth(_plain(b)))
    x, mask = sorted(map(values.to_index, (a, b)), key=lambda term: term.op == "const")
    if mask.op != "const":
        raise InputError(f"'{op}' between two sizes is not supported")
    bits = mask.value if mask.value >= 0 else ~mask.value
    kept = const(0)
    for run in re.finditer("1+", f"{bits:b}"[::-1]):
        kept = kept + (x % (1 << run.end()) - x % (1 << run.start()))
    both = kept if mask.value >= 0 else x - kept
    return both if op == "&" else x + mask - both * (1 if op == "|" else 2)


def _plain(value: SympyValue) -> Value:
    if isinstance(value, Real):
        raise InputError("expected an integer, not a fraction")
    return value


def _is_dense(*layout: Any) -> Term:
    """1 if each axis longer than 1 has the product of the sizes with smaller strides as its stride."""
    rank = len(layout) // 2
    if len(layout) % 2 or rank > _MAX_DENSE_RANK:
        raise InputError(f"expected the sizes and strides of at most {_MAX_DENSE_RANK} axes")
    terms = [values.to_index(_plain(part)) for part in layout]
    axes = list(enumerate(zip(terms[:rank], terms[rank:], strict=True)))
    conditions = []
    for axis, (size, stride) in axes:
        expected = const(1)
        for other, (other_size, other_stride) in axes:
            if other != axis:
                expected = expected * ite(
                    other_stride <= stride if other < axis else other_stride < stride, other_size, 1
                )
        conditions.append(or_(size < 2 if rank == 1 else eq(size, 1), eq(stride, expected)))
    return ite(and_(*conditions), 1, 0)


def _negated(value: SympyValue) -> SympyValue:
    return NODES["Mul"](const(-1), value) if isinstance(value, Real) else values.unary("neg", value)


def _quotient(a: SympyValue, b: SympyValue) -> SympyValue:
    if {a.sort, b.sort} & {"float", "mixed"}:
        return NODES["FloatTrueDiv"](a, b)
    return NODES["Mul"](a, NODES["Pow"](b, const(-1)))


def _difference(a: SympyValue, b: SympyValue) -> SympyValue:
    if isinstance(a, Real) or isinstance(b, Real):
        return NODES["Add"](a, _negated(b))
    return values.arithmetic("sub", a, b)


_FLOAT = re.compile(r"[-+]?[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?")
_CONSTANTS = {"true": TRUE, "false": FALSE} | dict.fromkeys(("int_oo", "oo", "inf"), const(math.inf))
_OPERATORS: dict[type, str] = {
    ast.Add: "Add", ast.Sub: "-", ast.Mult: "Mul", ast.Div: "Rational", ast.FloorDiv: "FloorDiv", ast.Mod: "Mod",
    ast.Pow: "Pow", ast.BitAnd: "And", ast.BitOr: "Or", ast.BitXor: "Xor", ast.Invert: "Not", ast.USub: "negated",
    ast.Eq: "Eq", ast.NotEq: "Ne", ast.Lt: "StrictLessThan", ast.LtE: "LessThan", ast.Gt: "StrictGreaterThan",
    ast.GtE: "GreaterThan", ast.Not: "Not",
}  # fmt: skip
_SYMPY: dict[str, Callable[..., SympyValue]] = NODES | {
    "Eq": NODES["Equality"],
    "Ne": NODES["Unequality"],
    "Integer": NODES["Identity"],
    "Rational": _quotient,
    "-": _difference,
    "negated": _negated,
    "sqrt": lambda x: NODES["Pow"](x, _quotient(const(1), const(2))),
    "BitwiseFn_bitwise_and": partial(_bitwise, "&"),
    "BitwiseFn_bitwise_or": partial(_bitwise, "|"),
    "BitwiseFn_bitwise_xor": partial(_bitwise, "^"),
    "IsNonOverlappingAndDenseIndicator": _is_dense,
}
_FUNCTIONS = {
    **{op: Function(partial(_bitwise, op), 2, 2) for op in "&|^"},
    **{name: Function(NODES[name], 0, 0) for name in ("IntInfinity", "NegativeIntInfinity")},  # pyright: ignore
    **{name: Function(_SYMPY[name], 2, 2) for name in ("Eq", "Ne", "Mod", "PythonMod", "FloorDiv")},  # pyright: ignore
    "torch.sym_float": Function(values.to_float),
    "torch._sym_sqrt": Function(lambda x: _plain(NODES["OpaqueUnaryFn_sqrt"](x))),
    "math.isnan": Function(lambda x: not_(values.compare("eq", x, x))),
    "cast_symbool_to_symint_guardless": Function(lambda x: ite(values.truth(x), 1, 0)),
    "Where": Function(lambda test, a, b: values.choose(values.truth(test), a, b), 3, 3),
    "IsNonOverlappingAndDenseIndicator": Function(_is_dense, 0, None),
}
