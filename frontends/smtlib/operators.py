"""What SMT-LIB's operators mean, as terms.

An Int stands wherever a Real is expected. Errors raised here have no place yet: the caller knows it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations, pairwise
from typing import NamedTuple

from ...guards import InputError
from ...guards.syntax.descent import iff, is_constant, strict_and, xor
from ...solver import FALSE, TRUE, Term, and_, apply, eq, ite, not_, or_
from ...solver.terms.term import identical
from .. import reals
from ..reals import Real
from .offsets import integer_operation


@dataclass(frozen=True, eq=False)
class Unsupported:
    """Stands for a value that cannot be lowered. It is an error only if an assertion or an output needs it."""

    error: InputError

    sort = "unsupported"


Value = Term | Real | Unsupported
Known = Term | Real

SORTS = {"Int": "int", "Bool": "bool", "Real": "real"}
OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
REFLEXIVE = frozenset({"eq", "le", "ge"})
_SORT_NAMES = {"int": "an Int", "bool": "a Bool", "real": "a Real"}


def _mismatch(wanted: str, value: Known) -> InputError:
    hint = "; round it with to_int" if (wanted, value.sort) == ("an Int", "real") else ""
    return InputError(f"expected {wanted}, not {_SORT_NAMES[value.sort]}{hint}")


def as_bool(value: Known) -> Term:
    if isinstance(value, Real) or value.sort != "bool":
        raise _mismatch("a Bool", value)
    return value


def as_int(value: Known) -> Term:
    term = value.integer if isinstance(value, Real) else value
    if term is None or term.sort != "int":
        raise _mismatch("an Int", value)
    return term


def as_real(value: Known) -> Real:
    if value.sort == "bool":
        raise _mismatch("a number", value)
    return value if isinstance(value, Real) else Real(value)


def as_sort(sort: str, value: Value) -> Value:
    if isinstance(value, Unsupported) or value.sort == sort:
        return value
    return {"int": as_int, "bool": as_bool, "real": as_real}[sort](value)


def _arithmetic(op: str, on_reals: Callable[[Real, Real], Real], *args: Known) -> Known:
    if all(arg.sort == "int" for arg in args):
        return reduce(partial(integer_operation, op), map(as_int, args))
    return reduce(on_reals, map(as_real, args))


def _minus(first: Known, *rest: Known) -> Known:
    if rest:
        return _arithmetic("sub", reals.subtract, first, *rest)
    return -as_int(first) if first.sort == "int" else reals.negate(as_real(first))


def _abs(value: Known) -> Known:
    return apply("abs", as_int(value)) if value.sort == "int" else reals.absolute(as_real(value))


def _extreme(op: str, *args: Known) -> Known:
    comparison = "le" if op == "min" else "ge"
    return _arithmetic(op, lambda x, y: reals.choose(reals.compare(comparison, x, y), x, y), *args)


def _div(a: Term, b: Term) -> Term:
    """Euclidean: the remainder is never negative."""
    if b.op == "const" and b.value > 0:
        return integer_operation("floordiv", a, b)
    return ite(b > reals.ZERO, a // b, -(a // -b))


def _mod(a: Known, b: Known) -> Term:
    return as_int(a) % apply("abs", as_int(b))


def _rem(a: Known, b: Known) -> Term:
    """z3's `rem`: `mod` with the sign of the divisor."""
    return ite(as_int(b) >= 0, _mod(a, b), -_mod(a, b))


def _power(base: Known, exponent: Known) -> Known:
    result = reals.power(as_real(base), as_real(exponent))
    return result.integer if base.sort == exponent.sort == "int" and result.integer is not None else result


def _compare(op: str, a: Known, b: Known) -> Term:
    if a.sort == b.sort == "int":
        if a is b and not as_int(a).partial:
            return TRUE if op in REFLEXIVE else FALSE
        return apply(op, as_int(a), as_int(b))
    if a.sort == "bool" and op in ("eq", "ne"):
        return (iff if op == "eq" else xor)(as_bool(a), as_bool(b))
    return reals.compare(op, as_real(a), as_real(b))


def negation(value: Known) -> Term:
    condition = as_bool(value)
    if condition.op in OPPOSITES and condition.args[0].sort == "int":
        return apply(OPPOSITES[condition.op], *condition.args)
    return not_(condition)


def _chain(op: str, *args: Known) -> Term:
    return strict_and([_compare(op, a, b) for a, b in pairwise(args)])


def _distinct(*args: Known) -> Term:
    return strict_and([_compare("ne", a, b) for a, b in combinations(args, 2)])


def _implies(*args: Known) -> Term:
    *premises, conclusion = map(as_bool, args)
    return or_(*map(not_, premises), conclusion)


def _is_int(value: Known) -> Term:
    number = as_real(value)
    return reals.compare("eq", Real(reals.floor(number)), number)


def _ite(condition: Known, then: Known, otherwise: Known) -> Known:
    test = as_bool(condition)
    if then.sort == "bool":
        return ite(test, as_bool(then), as_bool(otherwise))
    if then.sort == otherwise.sort == "int":
        return _integer_ite(test, as_int(then), as_int(otherwise))
    return reals.choose(test, as_real(then), as_real(otherwise))


def _integer_ite(test: Term, then: Term, otherwise: Term) -> Term:
    """SMT-LIB has no min, max or ceiling, so files spell them with `ite`. They are found by their form."""
    if test.op in ("lt", "le", "gt", "ge") and set(test.args) == {then, otherwise}:
        smaller_first = test.op in ("lt", "le")
        return apply("min" if smaller_first == (test.args[0] is then) else "max", *test.args)
    if test.op == "eq" and identical(test.args, (then, then)):
        return then
    if test.op == "eq" and is_constant(test.args[1], 0) and test.args[0].op == "mod":
        is_quotient = then.op == "floordiv" and identical(then.args, test.args[0].args)
        if is_quotient and _is_successor(otherwise, then):
            return reals.ceiling_quotient(*then.args)
    return ite(test, then, otherwise)


def _is_successor(term: Term, of: Term) -> bool:
    return term.op == "add" and any(a is of and is_constant(b, 1) for a, b in (term.args, term.args[::-1]))


class Operator(NamedTuple):
    function: Callable[..., Known]
    least: int
    most: int | None = None


OPERATORS = {
    "+": Operator(partial(_arithmetic, "add", reals.add), 1),
    "-": Operator(_minus, 1),
    "*": Operator(partial(_arithmetic, "mul", reals.multiply), 1),
    "/": Operator(lambda *args: reduce(reals.divide, map(as_real, args)), 2),
    "div": Operator(lambda *args: reduce(_div, map(as_int, args)), 2),
    "mod": Operator(_mod, 2, 2),
    "abs": Operator(_abs, 1, 1),
    "to_real": Operator(as_real, 1, 1),
    "to_int": Operator(lambda x: reals.floor(as_real(x)), 1, 1),
    "is_int": Operator(_is_int, 1, 1),
    "divisible": Operator(lambda divisor, x: eq(_mod(x, divisor), 0), 2, 2),  # written `((_ divisible 8) x)`
    "=": Operator(partial(_chain, "eq"), 2),
    "<": Operator(partial(_chain, "lt"), 2),
    "<=": Operator(partial(_chain, "le"), 2),
    ">": Operator(partial(_chain, "gt"), 2),
    ">=": Operator(partial(_chain, "ge"), 2),
    "distinct": Operator(_distinct, 2),
    "not": Operator(negation, 1, 1),
    "and": Operator(lambda *args: and_(*map(as_bool, args)), 0),
    "or": Operator(lambda *args: or_(*map(as_bool, args)), 0),
    "xor": Operator(lambda *args: reduce(xor, map(as_bool, args)), 2),
    "=>": Operator(_implies, 2),
    "ite": Operator(_ite, 3, 3),
    # Common extensions.
    "^": Operator(_power, 2, 2),
    "rem": Operator(_rem, 2, 2),
    "min": Operator(partial(_extreme, "min"), 1),
    "max": Operator(partial(_extreme, "max"), 1),
    "implies": Operator(_implies, 2),
    "iff": Operator(lambda a, b: iff(as_bool(a), as_bool(b)), 2, 2),
    "if": Operator(_ite, 3, 3),
}
