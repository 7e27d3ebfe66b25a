"""Divisions that come out even, kept among integers: the solver cannot decide `int(windows / (h * w / 49))` as floats.

A double holds each integer exactly here, since no tensor comes near 2**53 elements.
"""

from typing import Any

from ....solver import Term, ne
from ....solver.terms.term import postorder
from .path import Path, steer

_ROUNDINGS = ("floor", "ceil", "trunc", "round")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def exact_quotient(path: Path, a: Term, b: Term) -> Term | None:
    """`a // b`, if the remainders tested so far show that nothing is left over. Those tests then steer the run."""
    remainders = [test for test in path.tests.values() if test.matters and _has_division(test.term)]
    for tests in ([], remainders):
        solver = path.terms.solver(ne(b, 0), *(test.term for test in tests))
        if _is_zero(solver.simplify(a % b)):
            steer(tests)
            return solver.simplify(a // b)
    return None


def on_integers(path: Path, op: str, operands: list[Term], hints: list[Any]) -> Term | None:
    """A float step as a step on integers, if it is one on this path."""
    if op == "truediv":
        return _divided(path, operands, hints)
    if op not in _ROUNDINGS + _COMPARISONS or all(term.sort != "float" for term in operands):
        return None
    first, *others = operands
    while op in ("eq", "ne") and _is_zero(others[0]) and first.op == "truediv" and _integers(path, [first.args[1]]):
        first = first.args[0]
    parts = _integers(path, list(first.args)) if op in ("floor", "ceil") and first.op == "truediv" else None
    if parts and parts[1].op == "const" and parts[1].value > 0:
        more = path.terms.constant(parts[1].value - 1 if op == "ceil" else 0)
        return path.terms.apply("floordiv", path.terms.apply("add", parts[0], more), parts[1])
    integers = _integers(path, [first, *others])
    if integers is None:
        return None
    return integers[0] if op in _ROUNDINGS else path.terms.apply(op, *integers)


def _divided(path: Path, operands: list[Term], hints: list[Any]) -> Term | None:
    terms = path.terms
    integers = _integers(path, operands) if hints[0] % hints[1] == 0 else None
    if integers and (quotient := exact_quotient(path, *integers)) is not None:
        return terms.apply("float", quotient)
    if hints[0] == 0 and (dividend := _integers(path, operands[:1])):
        path.note(terms.apply("eq", *dividend, terms.constant(0)), True)
        return terms.constant(0.0)
    return None


def _integers(path: Path, operands: list[Term]) -> list[Term] | None:
    found = []
    for term in operands:
        if term.op == "const" and term.sort == "float" and term.value.is_integer():
            term = path.terms.constant(int(term.value))
        found.append(term.args[0] if term.op == "float" else term)
    return found if all(term.sort == "int" for term in found) else None


def _is_zero(term: Term) -> bool:
    return term.op == "const" and term.value == 0


def _has_division(root: Term) -> bool:
    return any(term.op in ("mod", "floordiv") for term in postorder([root]))
