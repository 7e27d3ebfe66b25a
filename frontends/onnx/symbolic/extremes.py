"""The least, the greatest and the sum of an element over its positions, as a number that a request's values give."""

from typing import Literal

from ....guards.identifiers import short_stem
from ....guards.trace import Meaning
from ....solver import Term, const, eq
from .arithmetic import fixed
from .intervals import Box, Intervals
from .quantifiers import Trend, instance, trend_of
from .scope import Scope

Extreme = Literal["min", "max"]

_OPPOSITE: dict[Extreme, Extreme] = {"min": "max", "max": "min"}
_MONOTONE = (Trend.FLAT, Trend.UP, Trend.DOWN)


def extreme(scope: Scope, node: str, how: Extreme, element: Term, box: Box) -> Term:
    """The element is readable, and the box is not empty. What is monotone is worked out here, once."""
    pool = scope.pool
    element = pool.share(element)
    for position, (first, last) in box.items():
        values = [unknown for unknown in pool.in_order(element) if unknown.term not in box]
        if not any(position is each.term for unknown in values for each in unknown.positions):
            trend = trend_of(element, position, Intervals(scope, box))
            if trend in _MONOTONE:
                end = last if (trend is Trend.UP) == (how == "max") else first
                element = pool.share(instance(element, position, end))
    moving = [unknown for unknown in pool.in_order(element) if any(each.term in box for each in unknown.positions)]
    if not moving:
        return element
    if len(moving) == 1 and (inner := moving[0].term) is not element and inner not in box:
        trend = trend_of(element, inner, Intervals(scope, box))
        if trend in _MONOTONE:
            which = how if trend is Trend.UP else _OPPOSITE[how]
            return instance(element, inner, extreme(scope, node, which, inner, box))
    used = {each.term for each in pool.positions_of(element)}
    return summary(scope, node, how, element, {position: ends for position, ends in box.items() if position in used})


def summary(scope: Scope, node: str, how: Literal["min", "max", "sum"], element: Term, box: Box) -> Term:
    """Each position of the box starts at 0."""
    pool = scope.pool
    counts = [last + 1 if pool.varies(last) else scope.simplify(last + 1) for _, last in box.values()]
    bare = pool.find(element)
    if bare and bare.meaning and (name := bare.meaning.input) is not None and _is_whole(scope, bare.meaning, box):
        unknown = pool.meant(f"{short_stem(name)}_{how}", bare.node, Meaning(how, name))
    else:
        over = tuple(position.value for position in box)
        unknown = pool.meant(f"{short_stem(node)}_{how}", node, Meaning(how, None, (element, *counts), over))
    return unknown.term


def _is_whole(scope: Scope, element: Meaning, box: Box) -> bool:
    """Whether the box visits each element of the input once."""
    if element.how != "at" or element.input is None:
        return False
    moving = [index for index in element.terms if fixed(index) != 0]
    if len(moving) != len(box) or set(moving) != set(box):
        return False
    lasts = [box[index][1] if index in box else const(0) for index in element.terms]
    sizes = scope.findings.input_shapes[element.input]
    return all(scope.known(eq(last + 1, size)) for last, size in zip(lasts, sizes, strict=True))
