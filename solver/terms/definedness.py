"""Where terms are undefined, as a condition; and a total version of each term.

A condition `c` holds exactly where `and_(definedness(c), c)` does, and that term is defined everywhere.
"""

import math
import sys
from collections.abc import Callable

from .operations import DIVISIONS, PARTIAL, Value
from .term import TRUE, Term, and_, apply, const, ite, ne, not_, or_, postorder, rebuild

FLOAT_LIMIT = 2**1024 - 2**970  # the first integer that rounds to infinity
_MAX_HARMLESS_STEPS = 8


def _domain(op: str, args: tuple[Term, ...]) -> Term:
    """Where one operation is defined, given that its arguments are."""
    first, last = args[0], args[-1]
    if op == "truediv" and first.sort == "int":
        if _is_moderate(first):
            return ne(last, 0)
        limit = FLOAT_LIMIT * apply("abs", last)
        return and_(ne(last, 0), first < limit, first > -limit)
    if op in DIVISIONS:
        return ne(last, 0)
    if op in ("pow", "isqrt"):
        return last >= 0
    if op == "negative_pow":
        return and_(last < 0, ne(first, 0), _fits_float(first), _fits_float(last))
    if op == "float":
        return _fits_float(first)
    if op == "sqrt":
        return not_(first < 0)
    if op == "float_pow":
        varying, domain = last if first.op == "const" else first, _power_domain(first, last)
        return domain if _is_moderate(varying) else or_(not_(apply("isfinite", varying)), domain)
    return TRUE if _is_moderate(first) else apply("isfinite", first)


def _fits_float(integer: Term) -> Term:
    return TRUE if _is_moderate(integer) else and_(integer < FLOAT_LIMIT, integer > -FLOAT_LIMIT)


def _is_moderate(term: Term) -> bool:
    """Whether its form shows that it is within the finite floats' reach wherever it is defined.

    Only the first float step of a chain can then overflow. The greatest float is 2**970 short of `FLOAT_LIMIT`,
    so adding small constants does no harm.
    """
    growth = 1.0  # of the steps passed so far, which only a root can make up for
    for _ in range(_MAX_HARMLESS_STEPS):
        op, args = term.op, term.args
        if op in ("float", "floor", "ceil", "trunc", "round") or (op == "truediv" and args[0].sort == "int"):
            return growth == 1
        if op == "sqrt" or (op == "float_pow" and args[1].op == "const" and 0 <= args[1].value <= 0.5):
            term, growth = args[0], 1
            continue
        if op == "float_pow":  # of finite operands, it raises where it would overflow
            term, other = args if args[1].op == "const" else args[::-1]
            if growth != 1 or not math.isfinite(other.value):
                return False
            continue
        if op in ("neg", "abs"):
            term = args[0]
            continue
        if op not in ("add", "sub", "mul", "truediv", "floordiv") or (op == "floordiv" and term.sort != "int"):
            return False
        term, other = args[::-1] if args[0].op == "const" and op not in DIVISIONS else args
        if other.op != "const" or not (abs(other.value) >= 1 if op in DIVISIONS else abs(other.value) <= 2**32):
            return False
        growth *= max(abs(other.value), 1) if op == "mul" else 1
    return False


def _power_domain(base: Term, exponent: Term) -> Term:
    huge = sys.float_info.max
    if exponent.op != "const":
        low, high = (_last_defined(lambda x: math.pow(base.value, x), 0.0, end) for end in (-huge, huge))
        return and_(exponent >= low, exponent <= high)
    low, high = (_last_defined(lambda x: math.pow(x, exponent.value), 1.0, end) for end in (0.0, huge))
    is_fraction = math.isfinite(exponent.value) and exponent.value % 1
    size = base if is_fraction else apply("abs", base)
    return and_(not_(size < low) if is_fraction or low else TRUE, high == huge or size <= high)


def _last_defined(function: Callable[[float], float], good: float, bad: float) -> float:
    """The last float on the way from `good` to `bad` at which a monotone function does not raise."""
    probe = bad
    while probe != good:
        try:
            function(probe)
            good = probe
        except (ArithmeticError, ValueError):
            bad = probe
        probe = good / 2 + bad / 2
        if probe == bad:
            break
    return good


def definedness(root: Term, known: dict[Term, Term] | None = None) -> Term:
    """The condition under which a term is defined. Calls that pass one `known` share their work."""
    known = {} if known is None else known
    stack = [root] if root.partial and root not in known else []
    while stack:
        term = stack[-1]
        missing = [arg for arg in term.args if arg.partial and arg not in known]
        if missing:
            stack += missing
        elif stack.pop() not in known:
            known[term] = _definedness_step(term, [known.get(arg, TRUE) for arg in term.args])
    return known.get(root, TRUE)


def _definedness_step(term: Term, parts: list[Term]) -> Term:
    op, args = term.op, term.args
    if op == "ite":
        return and_(parts[0], _unless(not_(args[0]), parts[1]), _unless(args[0], parts[2]))
    if op in ("and", "or"):
        result = TRUE
        for arg, part in zip(reversed(args), reversed(parts), strict=True):
            result = and_(part, _unless(arg if op == "or" else not_(arg), result))
        return result
    needed = [part for part in dict.fromkeys(parts) if part is not TRUE]
    if op in PARTIAL:
        needed.append(_domain(op, args))
    return needed[0] if len(needed) == 1 else and_(*needed)


def _unless(skipped: Term, needed: Term) -> Term:
    """For a test that is known to be defined by then."""
    return TRUE if needed.op == "const" and needed.value else or_(skipped, needed)


def harmless_arguments(op: str, sorts: tuple[str, ...]) -> tuple[Value, ...]:
    """What `totalised` gives an operation in place of arguments outside its domain. A division then yields 0."""
    if op in DIVISIONS:
        return (0, 1) if sorts[0] == "int" else (0.0, 1.0)
    if op == "negative_pow":
        return (1, -1)
    return tuple(1 if sort == "int" else 1.0 for sort in sorts)


def totalised(root: Term) -> Term:
    """A term that equals `root` wherever that is defined, and whose every subterm is defined everywhere."""
    done: dict[Term, Term] = {}
    for term in postorder((root,)):
        args = tuple(done[arg] for arg in term.args)
        if term.partial and term.op in PARTIAL:
            allowed = _domain(term.op, args)
            harmless = harmless_arguments(term.op, tuple(arg.sort for arg in args))
            safe = [ite(allowed, arg, const(spare)) for arg, spare in zip(args, harmless, strict=True)]
            if term.op == "float_pow":
                # One operand must stay a constant; the other's 1.0 suits any.
                constant = 1 if args[1].op == "const" else 0
                safe[constant] = args[constant]
            args = tuple(safe)
        done[term] = rebuild(term, args)
    return done[root]
