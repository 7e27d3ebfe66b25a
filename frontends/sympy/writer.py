"""Terms as SymPy expressions. SymPy is imported on first use."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from typing import Any

from ...guards import LimitError
from ...guards.syntax import values
from ...solver import Term, apply, ite
from ...solver.terms.operations import OPERATIONS
from ...solver.terms.term import postorder
from .reader import Expression

_EXACT_ON_FLOATS = frozenset({"eq", "ne", "lt", "le", "gt", "ge", "in", "ite"})


def to_sympy(term: Term, symbols: Mapping[str, Expression] | None = None) -> Expression:
    """An expression that equals the term wherever that is defined. Symbols that `symbols` lacks are plain integers.

    SymPy would rearrange floats as if they were reals, so each float step is a function of its own, such as
    `float_mul(a, b)`. It is computed once its arguments are numbers, and `from_sympy` reads it back.
    """
    import sympy

    done: dict[Term, Expression] = {}
    try:
        for part in postorder((term,)):
            if part.op == "symbol":
                known = (symbols or {}).get(part.value)
                done[part] = sympy.Symbol(part.value, integer=True) if known is None else known
            elif part.op == "const":
                done[part] = _constant(part.value)
            else:
                done[part] = _operation(part, [done[arg] for arg in part.args])
    except RecursionError:
        raise LimitError("the term is nested too deeply for SymPy") from None
    return done[term]


def _constant(value: bool | int | float) -> Expression:
    import sympy

    if isinstance(value, bool):
        return sympy.true if value else sympy.false
    if isinstance(value, int):
        return sympy.Integer(value)
    # SymPy refuses to compare its own `nan`.
    return _step("sub", "float", "float")(sympy.oo, sympy.oo) if math.isnan(value) else sympy.Float(value)


def _operation(term: Term, args: list[Expression]) -> Expression:
    import sympy

    if term.op == "ite" and term.sort == "bool":
        return sympy.Or(sympy.And(args[0], args[1]), sympy.And(sympy.Not(args[0]), args[2]))
    if _is_native(term, args[-1]):
        return _native_operations()[term.op](*args)
    step = _step(term.op, term.args[0].sort, term.sort)(*args)
    return sympy.Eq(step, 1) if term.sort == "bool" else step


def _is_native(term: Term, last: Expression) -> bool:
    """Whether SymPy's own operation means the same, and yields no `zoo` or `I`, which it could not compare."""
    if "float" in (term.sort, term.args[0].sort):
        return term.op in _EXACT_ON_FLOATS
    if term.op in ("floordiv", "mod"):
        return not last.is_zero
    if term.op == "isqrt":
        return not last.is_negative
    return term.op != "pow" or bool(last.is_nonnegative)


@cache
def _native_operations() -> dict[str, Callable[..., Expression]]:
    import sympy

    return {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "neg": operator.neg,
        "pow": operator.pow,
        "floordiv": lambda a, b: sympy.floor(a / b),
        # A remainder keeps its form: SymPy computes it for numbers, but may not rewrite it.
        "mod": lambda a, b: sympy.Mod(a, b, evaluate=a.is_Number and b.is_Number),
        "isqrt": lambda a: sympy.floor(sympy.sqrt(a)),
        "abs": sympy.Abs,
        "min": partial(sympy.Min, evaluate=False),
        "max": partial(sympy.Max, evaluate=False),
        "eq": sympy.Eq,
        "ne": sympy.Ne,
        "lt": sympy.Lt,
        "le": sympy.Le,
        "gt": sympy.Gt,
        "ge": sympy.Ge,
        "in": lambda item, *options: reduce(operator.or_, [sympy.Eq(item, option) for option in options]),
        "not": sympy.Not,
        "and": sympy.And,
        "or": sympy.Or,
        "ite": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)),
    }


@cache
def _step(op: str, argument_sort: str, sort: str) -> Any:
    """A SymPy function with the meaning of one operation. It stays as it is where that is undefined."""
    import sympy

    def evaluate(_: type, *args: Expression) -> Expression:
        if not all(arg.is_Number for arg in args):
            return None
        try:
            value = OPERATIONS[op].function(*map(int if argument_sort == "int" else float, args))
        except (ArithmeticError, ValueError):
            return None
        return None if value != value else _constant(int(value) if sort == "bool" else value)

    def as_term(*args: values.Value) -> Term:
        term = apply(op, *map(values.to_index if argument_sort == "int" else values.to_float, args))
        return ite(term, 1, 0) if sort == "bool" else term

    members = {"eval": classmethod(evaluate), "term_operation": staticmethod(as_term)}
    kind = {"is_extended_real": True} if sort == "float" else {"is_integer": True}
    name = "to_float" if op == "float" else f"{argument_sort}_{op.removeprefix('float_')}"
    return type(name, (sympy.Function,), members | kind)
