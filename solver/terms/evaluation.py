"""The value of a term at a point. This is the meaning that everything else is checked against."""

from collections.abc import Mapping
from typing import Any

from .operations import OPERATIONS, TooLargeError, Value
from .term import Term, postorder

Point = dict[str, int]


class Evaluator:
    """Evaluates any number of terms at one point, each shared subterm once."""

    def __init__(self, point: Mapping[str, int]) -> None:
        self._point = point
        # A failure is stored as its exception, so that a branch that is not taken can ignore it.
        self._values: dict[Term, Any] = {}

    def value(self, root: Term) -> Value | None:
        """None where the term is undefined. Raises `TooLargeError` where it cannot be computed."""
        values = self._values
        for term in (*root.args, root) if root not in values and root.is_flat else postorder((root,), values):
            if term.args:
                values[term] = _step(term.op, [values[arg] for arg in term.args])
            else:
                values[term] = self._point[term.value] if term.op == "symbol" else term.value
        result = values[root]
        if isinstance(result, TooLargeError):
            raise result
        return None if isinstance(result, Exception) else result

    def holds(self, condition: Term) -> bool:
        """An undefined condition does not hold."""
        return bool(self.value(condition))


def _step(op: str, args: list[Any]) -> Any:
    if op == "ite":
        return args[0] if isinstance(args[0], Exception) else args[1] if args[0] else args[2]
    for arg in args:
        if isinstance(arg, Exception) or (op == "and" and not arg) or (op == "or" and arg):
            return arg
    try:
        return OPERATIONS[op].function(*args)
    except (ArithmeticError, ValueError, TooLargeError) as error:
        return error.with_traceback(None)


def evaluate(term: Term, point: Mapping[str, int]) -> Value | None:
    return Evaluator(point).value(term)


def holds(condition: Term, point: Mapping[str, int]) -> bool:
    return Evaluator(point).holds(condition)
