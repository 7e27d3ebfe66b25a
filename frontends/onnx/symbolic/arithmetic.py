"""Small builders of the terms that shape rules are written in."""

from collections.abc import Iterable

from ....solver import Term, and_, apply, const, eq, ite, or_
from ....solver.terms.term import as_term

Dim = Term | int
Shape = tuple[Term, ...]

ZERO, ONE = const(0), const(1)


def fixed(dim: Dim) -> int | None:
    """The number, if the term is a constant."""
    if isinstance(dim, Term):
        return dim.value if dim.op == "const" else None
    return dim


def same(a: Term, b: Term) -> bool:
    """Whether two simplified terms are plainly equal."""
    return a is b or (a.op == "const" == b.op and a.value == b.value)


def minimum(a: Dim, b: Dim) -> Term:
    return apply("min", a, b)


def maximum(a: Dim, b: Dim) -> Term:
    return apply("max", a, b)


def clamp(value: Dim, low: Dim, high: Dim) -> Term:
    return maximum(minimum(value, high), low)


def product(dims: Iterable[Dim]) -> Term:
    factor, result = 1, None
    for dim in dims:
        if (number := fixed(dim)) is not None:
            factor *= number
        else:
            result = as_term(dim) if result is None else result * dim
    if result is None or factor == 0:
        return const(factor)
    return result if factor == 1 else factor * result


def total(dims: Iterable[Dim]) -> Term:
    result = None
    for dim in dims:
        result = as_term(dim) if result is None else result + dim
    return ZERO if result is None else result


def ceil_div(a: Dim, b: Dim) -> Term:
    """For a positive divisor."""
    return (as_term(a) + b - 1) // b


def truncating_div(a: Term, b: Dim) -> Term:
    """Division as C does it: towards zero."""
    divisor = as_term(b)
    return ite(divisor > 0, ite(a >= 0, a // b, -(-a // b)), ite(a <= 0, a // b, -(-a // b)))


def is_empty(shape: Iterable[Term]) -> Term:
    return or_(*[eq(dim, 0) for dim in shape])


def shapes_equal(a: Shape, b: Iterable[Dim]) -> Term:
    others = tuple(b)
    return and_(len(a) == len(others), *[eq(x, y) for x, y in zip(a, others, strict=False) if x is not y])


def flat_index(index: Shape, shape: Shape) -> Term:
    position = ZERO
    for coordinate, dim in zip(index, shape, strict=True):
        position = position * dim + coordinate
    return position


def unflatten_index(position: Term, shape: Shape) -> Shape:
    index = []
    for dim in reversed(shape[1:]):
        index.append(position % dim)
        position = position // dim
    return (position, *reversed(index)) if shape else ()


def with_axis(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """The shape with one axis replaced by any number of others."""
    return (*shape[:axis], *map(as_term, dims), *shape[axis + 1 :])
