"""Conditions on what many sizes broadcast to. Their cases multiply in a solver, so they are kept as they stand."""

from ..solver import Term
from ..solver.terms.term import postorder

_OPERATIONS = {"or", "eq", "max", "ite", "const", "symbol"}
_FEWEST_SIZES = 5


def is_wide(condition: Term) -> bool:
    """As `e == max(a, b, c, d) or e == 1 or max(a, b, c, d) == 1` is."""
    if condition.op != "or" or not any(side.op in ("max", "ite") for case in condition.args for side in case.args):
        return False
    sizes = set()
    for term in postorder((condition,)):
        if term.op not in _OPERATIONS:
            return False
        if term.op == "symbol":
            sizes.add(term.value)
    return len(sizes) >= _FEWEST_SIZES


def are_many(sizes: set[Term]) -> bool:
    return sum(size.op != "const" for size in sizes) >= _FEWEST_SIZES
