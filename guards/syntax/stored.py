"""The dialect that contracts store: a small, typed part of Python's syntax, in which each text gives one fixed term.

Released contracts depend on it, so it may grow but never change. docs/contracts.md states it.
"""

import ast
import math
from collections.abc import Sequence
from functools import partial, reduce

from ...solver import Term, apply, const, eq
from ...solver.terms.operations import Sort
from ..errors import InputError
from .dialect import ARITHMETIC, Dialect
from .functions import Function
from .values import float_power

_SORTS = {"int": "an integer", "float": "a float", "bool": "a condition"}


def expect(term: Term, sort: Sort) -> Term:
    if term.sort != sort:
        raise InputError(f"expected {_SORTS[sort]}, not {_SORTS[term.sort]}")
    return term


def _number(term: Term) -> Term:
    return expect(term, "int") if term.sort == "bool" else term


def _float(term: Term) -> Term:
    return term if _number(term).sort == "float" else apply("float", term)


def _alike(*terms: Term) -> list[Term]:
    return list(terms) if all(term.sort == "int" for term in terms) else [_float(term) for term in terms]


def _compare(op: str, a: Term, b: Term) -> Term:
    return apply(op, a, b) if a.sort == b.sort and op in ("eq", "ne") else apply(op, _number(a), _number(b))


def _arithmetic(op: str, a: Term, b: Term) -> Term:
    a, b = _alike(a, b)
    return float_power(a, b) if op == "pow" and a.sort == "float" else apply(op, a, b)


def _in_range(item: Term, ends: Sequence[Term]) -> Term:
    start, stop, step, *_ = [const(0)] * (len(ends) == 1) + [*ends, const(1)]
    if not all(x.op == "const" and x.sort == "int" for x in (start, stop, step)) or step.value <= 0:
        raise InputError("a range must rise, and be made of constants")
    return apply("and", expect(item, "int") >= start, item < stop, eq(item % step, start % step))


def _extreme(op: str) -> Function:
    return Function(lambda *xs: reduce(partial(apply, op), _alike(*xs)), 2, None)


def _rounding(op: str) -> Function:
    return Function(lambda x: x if _number(x).sort == "int" else apply(op, x))


def _on_float(op: str) -> Function:
    return Function(lambda x: apply(op, _float(x)))


STORED = Dialect(
    binary={sign: partial(_arithmetic, op) for sign, op in (ARITHMETIC | {ast.Pow: "pow"}).items()},
    unary={ast.USub: lambda x: apply("neg", _number(x))},
    functions={
        "min": _extreme("min"),
        "max": _extreme("max"),
        "abs": Function(lambda x: apply("abs", _number(x))),
        "int": _rounding("trunc"),
        "round": _rounding("round"),
        "float": Function(_float),
        "float32": _on_float("float32"),
        "negative_pow": Function(lambda a, b: apply("negative_pow", expect(a, "int"), expect(b, "int")), 2, 2),
        "math.trunc": _rounding("trunc"),
        "math.floor": _rounding("floor"),
        "math.ceil": _rounding("ceil"),
        "math.sqrt": _on_float("sqrt"),
        "math.isfinite": _on_float("isfinite"),
        "math.isqrt": Function(lambda x: apply("isqrt", expect(x, "int"))),
        "math.pow": Function(lambda a, b: float_power(_float(a), _float(b)), 2, 2),
    },
    constants={"math.inf": math.inf, "math.nan": math.nan},
    truth=partial(expect, sort="bool"),
    connect=lambda op, parts: apply(op, *[expect(part, "bool") for part in parts]),
    choose=lambda test, a, b: apply("ite", test, *((a, b) if a.sort == b.sort else _alike(a, b))),
    compare=_compare,
    contains=lambda item, options: apply("in", *map(_number, (item, *options))),
    in_range=_in_range,
    is_stored=True,
)
