"""Tracers spell out `(n + 2*1 - 3) // 1 + 1` for each layer that keeps a size. Folded, it is the same term again."""

from ...solver import Term, apply
from ...solver.terms.term import node


def as_offset(op: str, a: Term, b: Term) -> tuple[Term, int] | None:
    """(x, k) if this operation on two Ints gives `x + k`, where x is neither a constant nor such a sum."""
    if a.op == "const":
        if b.op == "const" or op not in ("add", "mul"):
            return None
        a, b = b, a
    elif b.op != "const":
        return None
    if op == "add" or op == "sub":
        offset = b.value if op == "add" else -b.value
    elif b.value == 1 and (op == "mul" or op == "floordiv"):
        offset = 0
    else:
        return None
    if (a.op == "add" or a.op == "sub") and (last := a.args[1]).op == "const":
        return a.args[0], offset + (last.value if a.op == "add" else -last.value)
    return a, offset


def shifted(term: Term, offset: int) -> Term:
    if offset == 0:
        return term
    size = node("const", (), "int", False, abs(offset))
    return node("add" if offset > 0 else "sub", (term, size), "int", term.partial)


def integer_operation(op: str, a: Term, b: Term) -> Term:
    offset = as_offset(op, a, b)
    return apply(op, a, b) if offset is None else shifted(*offset)
