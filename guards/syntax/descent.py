"""What the readers share: descending into deep input, placing errors, and terms that keep track of undefinedness."""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from ...solver import TRUE, Term, and_, apply, ite, not_, or_
from ..errors import InputError
from ..wording import counted, excerpt

T = TypeVar("T")

# A recursive function written as a generator: `result = yield other(...)` stands for a call.
Descent = Generator[Any, Any, T]

UNDEFINED = apply("floordiv", 1, 0)


def descend(root: Descent[T]) -> T:
    """Runs a descent without using Python's stack. An exception ends all of it: no caller on the way sees it."""
    stack = [root]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


def placed(
    error: InputError, line: int | None = None, column: int | None = None, path: str | None = None
) -> InputError:
    """The same error, with the parts of its place that it lacks filled in."""
    return type(error)(error.message, error.line or line, error.column or column, error.path or path)


def check_arity(name: str, given: int, least: int, most: int | None) -> None:
    if given < least or (most is not None and given > most):
        wanted = "at least " if most is None else "" if most == least else f"{least} to "
        raise InputError(f"{excerpt(name)} takes {wanted}{counted(most or least, 'argument')}, not {given}")


def strict_and(conditions: Sequence[Term]) -> Term:
    """A conjunction that does not short-circuit: it is undefined wherever one of its parts is."""
    return and_(*_reached(conditions[1:]), *conditions)


def strict_or(conditions: Sequence[Term]) -> Term:
    return and_(*_reached(conditions[1:]), or_(*conditions))


def _reached(conditions: Sequence[Term]) -> list[Term]:
    return [or_(condition, TRUE) for condition in conditions if condition.partial]


def iff(a: Term, b: Term) -> Term:
    return ite(a, b, not_(b))


def xor(a: Term, b: Term) -> Term:
    return ite(a, not_(b), b)


def is_constant(term: Term, value: int) -> bool:
    return term.op == "const" and term.value == value
