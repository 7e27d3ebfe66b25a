"""From "at every position" or "in every iteration" to a condition on the sizes alone.

The result is always made of instances of the condition, so it is necessary: a refusal is never wrong. It is also
sufficient where the condition is monotone between the instances, or where the solver proves the rest from them.
"""

import itertools
import math
from enum import Enum, auto

from ....solver import TRUE, Term, and_, const, or_
from ....solver.terms.term import postorder, rebuild, substitute
from .arithmetic import ZERO, ceil_div, fixed, maximum, minimum
from .intervals import Box, Intervals
from .scope import Scope

_MAX_STEPS = 200
_MAX_ENUMERATED = 64


class Trend(Enum):
    """How a term moves as one variable grows. False counts as less than true."""

    FLAT = auto()
    UP = auto()
    DOWN = auto()
    ONE_WAY = auto()  # up or down, depending on the other symbols
    BETWEEN = auto()  # a condition that holds between any two places where it holds
    ANY = auto()


def _reversed(trend: Trend) -> Trend:
    return {Trend.UP: Trend.DOWN, Trend.DOWN: Trend.UP, Trend.BETWEEN: Trend.ANY}.get(trend, trend)


def _together(*trends: Trend) -> Trend:
    moving = [trend for trend in trends if trend is not Trend.FLAT]
    if len(moving) <= 1:
        return moving[0] if moving else Trend.FLAT
    return moving[0] if set(moving) in ({Trend.UP}, {Trend.DOWN}) else Trend.ANY


def _scaled(trend: Trend, factor: tuple[float, float]) -> Trend:
    if factor[0] >= 0 or trend in (Trend.FLAT, Trend.ANY):
        return trend
    return _reversed(trend) if factor[1] <= 0 else Trend.ONE_WAY


def trend_of(root: Term, variable: Term, intervals: Intervals) -> Trend:
    trends: dict[Term, Trend] = {}
    for term in postorder((root,)):
        parts = [trends[arg] for arg in term.args]
        if term.op == "symbol" and term.value == variable.value:
            trends[term] = Trend.UP
        elif all(part is Trend.FLAT for part in parts) or (term.sort == "bool" and intervals.truth(term) is not None):
            trends[term] = Trend.FLAT
        else:
            trends[term] = _trend_step(term, parts, intervals)
    return trends[root]


def _trend_step(term: Term, parts: list[Trend], intervals: Intervals) -> Trend:
    first, last = parts[0], parts[-1]
    match term.op:
        case "add" | "min" | "max" | "or":
            return _together(*parts)
        case "and":
            trend = _together(*parts)
            return Trend.BETWEEN if trend is Trend.ANY and Trend.ANY not in parts else trend
        case "sub" | "gt" | "ge":
            return _together(first, _reversed(last))
        case "lt" | "le":
            return _together(_reversed(first), last)
        case "eq" if term.args[0].sort != "bool":
            return Trend.ANY if _together(first, _reversed(last)) is Trend.ANY else Trend.BETWEEN
        case "neg" | "not":
            return _reversed(first)
        case "float" | "float32" | "floor" | "ceil" | "trunc" | "round" | "sqrt" | "isqrt":
            return first
        case "abs":
            low, high = intervals.of(term.args[0])
            return first if low >= 0 else _reversed(first) if high <= 0 else Trend.ANY
        case "mul":
            return _together(_scaled(first, intervals.of(term.args[1])), _scaled(last, intervals.of(term.args[0])))
        case "floordiv" | "truediv" if last is Trend.FLAT:
            return _scaled(first, intervals.of(term.args[1]))
        case "ite" if first is Trend.FLAT:
            decided = intervals.truth(term.args[0])
            if decided is not None:
                return parts[1] if decided else last
            trend = _together(parts[1], last)
            monotone = not {Trend.ANY, Trend.BETWEEN} & {parts[1], last}
            return Trend.ONE_WAY if trend is Trend.ANY and monotone else trend
    return Trend.ANY


def slope(root: Term, variable: Term) -> int | None:
    """The constant by which an integer term grows with each step of the variable, if there is one."""
    slopes: dict[Term, int | None] = {}
    for term in postorder((root,)):
        parts = [slopes[arg] for arg in term.args]
        match term.op, parts:
            case "symbol", _:
                slopes[term] = int(term.value == variable.value)
            case _ if all(part == 0 for part in parts):
                slopes[term] = 0
            case (("add" | "sub"), [int(a), int(b)]):
                slopes[term] = a + b if term.op == "add" else a - b
            case "neg", [int(a)]:
                slopes[term] = -a
            case "mul", [int(a), int(b)] if (factor := fixed(term.args[1] if a else term.args[0])) is not None:
                slopes[term] = (a or b) * factor
            case _:
                slopes[term] = None
    return slopes[root]


def threshold(scope: Scope, comparison: Term, variable: Term) -> tuple[Term, bool] | None:
    """For a comparison that is linear in the variable: the first value past the change, and the truth before it."""
    if comparison.op not in ("lt", "le", "gt", "ge") or comparison.args[0].sort != "int":
        return None
    small, large = comparison.args if comparison.op in ("lt", "le") else comparison.args[::-1]
    margin = large - small - int(comparison.op in ("lt", "gt"))  # it holds where this is not negative
    number = slope(margin, variable)
    step = scope.simplify(instance(margin, variable, variable + 1) - margin) if number is None else const(number)
    if scope.pool.mentioned(step):
        return None
    start = instance(margin, variable, ZERO)
    if scope.known(step < 0):
        return start // -step + 1, True
    return (ceil_div(-start, step), False) if scope.known(step > 0) else None


def instance(term: Term, variable: Term, value: Term) -> Term:
    return substitute([term], {variable.value: value})[0]


def _replaced(root: Term, old: Term, new: Term) -> Term:
    done = {old: new}
    for term in postorder((root,), done):
        done[term] = rebuild(term, [done[arg] for arg in term.args])
    return done[root]


class _Elimination:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._steps = 0
        self.exact = True

    def run(self, condition: Term, box: Box) -> Term:
        pool = self._scope.pool
        condition = pool.share(condition)
        present = {unknown.term for unknown in pool.mentioned(condition)}
        box = {variable: ends for variable, ends in box.items() if variable in present}
        if not box:
            return condition
        if condition.op == "and":
            return and_(*[self.run(part, box) for part in condition.args])
        intervals = Intervals(self._scope, box)
        if intervals.truth(condition):
            return TRUE
        self._steps += 1
        for variable, (first, last) in box.items():
            trend = trend_of(condition, variable, intervals)
            if trend is not Trend.ANY:
                ends = [first] if trend in (Trend.FLAT, Trend.UP) else [last] if trend is Trend.DOWN else [first, last]
                return self._at(condition, box, variable, ends)
        if self._steps < _MAX_STEPS:
            for variable, (first, last) in box.items():
                if (pieces := self._in_pieces(condition, box, variable)) is not None:
                    return pieces
                if first.op == last.op == "const" and last.value - first.value < _MAX_ENUMERATED:
                    return self._at(condition, box, variable, list(map(const, range(first.value, last.value + 1))))
            for variable in box:
                if (classes := self._by_residue(condition, box, variable)) is not None:
                    return classes
        self.exact = False
        variable = next(iter(box))
        return self._at(condition, box, variable, list(box[variable]))

    def _at(self, condition: Term, box: Box, variable: Term, values: list[Term]) -> Term:
        rest = {other: ends for other, ends in box.items() if other is not variable}
        return and_(*[self.run(instance(condition, variable, value), rest) for value in values])

    def _by_residue(self, condition: Term, box: Box, variable: Term) -> Term | None:
        """Splits the range into the classes in which a remainder by a constant stays the same."""
        for term in postorder((condition,)):
            period = fixed(term.args[1]) if term.op == "mod" and slope(term.args[0], variable) else None
            if period and 1 < period <= _MAX_ENUMERATED and term.sort == "int":
                (first, last), classes = box[variable], []
                for start in (first + residue for residue in range(period)):
                    steady = _replaced(condition, term, instance(term, variable, start))
                    steps = (ZERO, self._scope.simplify((last - start) // period))
                    piece = self.run(instance(steady, variable, start + period * variable), box | {variable: steps})
                    classes.append(or_(start > last, piece))
                return and_(*classes)
        return None

    def _in_pieces(self, condition: Term, box: Box, variable: Term) -> Term | None:
        """Splits the range where a comparison changes, as at the seam of a Concat."""
        first, last = box[variable]
        others = set(box) - {variable}
        for term in postorder((condition,)):
            found = threshold(self._scope, term.args[0], variable) if term.op == "ite" else None
            if found and not any(unknown.term in others for unknown in self._scope.pool.mentioned(found[0])):
                change, before = found
                pieces = []
                for ends, truth in (
                    ((first, minimum(last, change - 1)), before),
                    ((maximum(first, change), last), not before),
                ):
                    low, high = map(self._scope.simplify, ends)
                    if not self._scope.known(low > high):
                        piece = _replaced(condition, term.args[0], const(truth))
                        pieces.append(or_(low > high, self.run(piece, box | {variable: (low, high)})))
                return and_(*pieces)
        return None


def require_for_all(scope: Scope, condition: Term, box: Box, node: str) -> bool:
    """Requires the condition throughout the box. False if only a part of that could be required."""
    elimination = _Elimination(scope)
    empty = scope.simplify(or_(*[first > last for first, last in box.values()]))
    if fixed(empty):
        return True
    instances = elimination.run(condition, box)
    for part in instances.args if instances.op == "and" else [instances]:
        scope.require(or_(empty, part), node, "an index is always out of range")
    return elimination.exact or proves(scope, condition, box)


def proves(scope: Scope, condition: Term, box: Box) -> bool:
    """Whether the condition holds throughout the box, whatever its unknowns are."""
    if Intervals(scope, box).truth(condition):
        return True
    unknowns = scope.pool.in_order(condition)
    if any(unknown.definition for unknown in unknowns):
        return False
    ranges = [(u.term, u.low, u.high) for u in unknowns if u.term not in box]
    solver = scope.solver.copy()
    for variable, low, high in itertools.chain(((v, *ends) for v, ends in box.items()), ranges):
        solver.assume(and_(low is None or variable >= low, high is None or variable <= high))
    return solver.entails(condition).verdict == "implied"


def box_size(box: Box) -> float:
    sizes = [fixed(last - first + 1) for first, last in box.values()]
    return math.prod(math.inf if size is None else size for size in sizes)
