"""Chains of steps that each keep or reverse order, as the sizes of a network's layers are."""

import math
from typing import Any, NamedTuple

from .operations import OPERATIONS, TooLargeError
from .term import Term, and_, not_

_RISING = frozenset({"add", "min", "max", "float", "float32", "sqrt", "isqrt", "floor", "ceil", "trunc", "round"})
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_MAX_BITS = 2048
_MAX_EVALUATED = 500_000


class _Step(NamedTuple):
    term: Term
    place: int  # of the one argument that is not constant
    direction: int  # 1 if the whole chain rises with that argument, -1 if it falls


def unchained(comparison: Term) -> Term | None:
    """`f(g(...(n))) >= c` as bounds on the integer n, which agree with it wherever it is defined."""
    if comparison.op not in _MIRRORED:
        return None
    op, (chain, edge) = comparison.op, comparison.args
    if chain.op == "const":
        op, chain, edge = _MIRRORED[op], edge, chain
    steps = _steps(chain)
    if edge.op != "const" or not steps or not -math.inf < edge.value < math.inf:
        return None
    direction, core = steps[0].direction, steps[0].term.args[steps[0].place]
    op = op if direction > 0 else _MIRRORED[op]
    try:
        reaches, passes = (_first(steps, edge.value, strictly) for strictly in (False, True))
    except TooLargeError:
        return None
    if op in ("eq", "ne"):
        equal = and_(core >= reaches, core < passes)
        return equal if op == "eq" else not_(equal)
    return {"ge": core >= reaches, "gt": core >= passes, "lt": core < reaches, "le": core < passes}[op]


def _steps(term: Term) -> list[_Step]:
    """From the innermost step that takes an integer, outwards."""
    steps, direction = [], 1
    while len(places := [place for place, arg in enumerate(term.args) if arg.op != "const"]) == 1:
        direction *= _direction(term, places[0])
        if not direction:
            break
        steps.append(_Step(term, places[0], direction))
        term = term.args[places[0]]
    while steps and steps[-1].term.args[steps[-1].place].sort != "int":
        steps.pop()
    return steps[::-1]


def _direction(term: Term, place: int) -> int:
    op, other = term.op, term.args[place - 1].value if len(term.args) == 2 else 0
    if not -math.inf < other < math.inf:
        return 0
    if op in _RISING or op in ("neg", "sub"):
        return -1 if op == "neg" or (op == "sub" and place == 1) else 1
    divides = place == 0 and (op == "truediv" or (op == "floordiv" and term.sort == "int"))
    return (other > 0) - (other < 0) if op == "mul" or divides else 0


def _value(steps: list[_Step], n: int) -> Any:
    """A step fails only past one end of its domain, where an infinite value keeps the order."""
    value: Any = n
    for term, place, direction in steps:
        args = [arg.value for arg in term.args]
        args[place] = value
        try:
            value = OPERATIONS[term.op].function(*args)
        except (ArithmeticError, ValueError):
            return math.inf * (direction if value > 0 else -direction)
    return value


def _first(steps: list[_Step], edge: float, strictly: bool) -> int:
    """The least n at which the chain has reached the edge, or passed it."""
    direction, evaluated = steps[0].direction, 0

    def arrived(n: int) -> bool:
        nonlocal evaluated
        evaluated += len(steps)
        if evaluated > _MAX_EVALUATED or n.bit_length() > _MAX_BITS:
            raise TooLargeError("the chain reaches its edge too far out, if at all")
        value = _value(steps, n)
        return not strictly if value == edge else (value > edge) == (direction > 0)

    below, above = -2, 2
    while arrived(below):
        below, above = -below * below, below
    while not arrived(above):
        below, above = above, above * above
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if arrived(middle) else (middle, above)
    return above
