"""Conditions in parts that share no variable, and the valid points of a part within a box.

A box is narrowed to the values that each variable's own conditions allow, and dropped if interval arithmetic shows that
a condition fails on all of it.
"""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from graphlib import TopologicalSorter

from ....solver import Evaluator, Point, Term, TooLargeError
from ....solver.terms.groups import leaders
from ....solver.terms.term import symbols_of
from ..space import conjuncts, simple_range
from .divisors import congruence, dividing, divisors
from .intervals import Box, Program

_TOO_LARGE_STEPS = 5000  # about what the long products on the way to that error cost


class OutOfBudgetError(Exception):
    pass


class Budget:
    """Counts operations on terms and not seconds, so that answers are reproducible."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfBudgetError


class Condition:
    def __init__(self, term: Term) -> None:
        self.term = term
        self.names = symbols_of(term)
        self.program = Program(term)

    @cached_property
    def cases(self) -> list[list["Condition"]]:
        """For a disjunction that is defined everywhere, the conditions of each way of meeting it."""
        if self.term.op != "or" or self.term.partial:
            return []
        return [[Condition(term) for term in conjuncts(case)] for case in self.term.args]

    def possible(self, box: Mapping[str, tuple[int, int]], budget: Budget) -> bool:
        budget.spend(self.program.size)
        bounds = self.program.bounds(box)
        return bounds is None or bounds[1]

    def holds(self, point: Mapping[str, int], budget: Budget) -> bool:
        budget.spend(self.program.size)
        try:
            return Evaluator(point).holds(self.term)
        except TooLargeError:
            budget.spend(_TOO_LARGE_STEPS)
            return False


class Part:
    """Variables that conditions tie together. One that an equation gives in terms of others is `defined`."""

    def __init__(self, names: list[str], conditions: list[Condition]) -> None:
        self.names, self.conditions = names, conditions
        self._own: dict[str, list[Condition]] = {name: [] for name in names}
        self.shared: list[Condition] = []
        self._ranges: Box = {}  # what plain bounds demand; they are not among the own conditions
        self._divides: dict[str, int] = {}  # a number that the variable must divide, as in `a * b == 2401`
        self._congruences: dict[str, tuple[int, int]] = dict.fromkeys(names, (1, 0))
        self.defined: dict[str, Condition] = {}  # in the order of evaluation; each holds an integer term
        self.sources = {name: [name] for name in names}
        equations: dict[str, Condition] = {}
        for condition in conditions:
            if found := simple_range(condition.term):
                name, low, high = found
                least, most = self._ranges.get(name, (low, high))
                self._ranges[name] = max(low, least), min(high, most)
                continue
            self._divides |= dividing(condition.term)
            self._congruences[condition.names[0]] = congruence(condition.term, self._congruences[condition.names[0]])
            (self._own[condition.names[0]] if len(condition.names) == 1 else self.shared).append(condition)
            if condition.term.op == "eq" and len(condition.names) > 1:
                _add_equation(equations, condition.term)
        for name in _in_order_of_use(equations):
            self.defined[name] = equations[name]
            self.sources[name] = list(dict.fromkeys(s for used in equations[name].names for s in self.sources[used]))
        self.free = [name for name in names if name not in self.defined]
        self.size = len(names) + sum(condition.program.size for condition in conditions)

    def within(self, box: Box) -> Box:
        """This part of a box, within the plain bounds. Searches start from this; an interval of it may be empty."""
        own = {name: box[name] for name in self.names}
        return own | {k: (max(low, box[k][0]), min(high, box[k][1])) for k, (low, high) in self._ranges.items()}

    def allowed(self, name: str, start: int, end: int, budget: Budget) -> int | None:
        """The first value from `start` to `end`, up or down, that meets its own conditions but plain bounds."""
        own, direction, width = self._own[name], 1 if end >= start else -1, 0
        if name in self._divides:
            values = divisors(self._divides[name])
            between = values[bisect_left(values, min(start, end)) : bisect_right(values, max(start, end))]
            return next((v for v in between[::direction] if all(c.holds({name: v}, budget) for c in own)), None)
        modulus, remainder = self._congruences[name]
        while own:
            start += direction * (direction * (remainder - start) % modulus)
            if (end - start) * direction < 0:
                return None
            stop = start + direction * min(width, abs(end - start))
            box = {name: (min(start, stop), max(start, stop))}
            if not all(condition.possible(box, budget) for condition in own):
                start, width = stop + direction, 2 * width + 1
            elif start != stop:
                width = abs(stop - start) // 4
            elif all(condition.holds({name: start}, budget) for condition in own):
                return start
            else:
                start += direction
        return start

    def narrowed(self, box: Box, budget: Budget) -> Box | None:
        """The box with defined variables bounded by their definitions, or None if it has no valid point."""
        budget.spend(len(box))
        if any(low > high for low, high in box.values()):
            return None
        for name, definition in self.defined.items():
            budget.spend(definition.program.size)
            if (bounds := definition.program.bounds(box)) is not None:
                low, high = max(box[name][0], bounds[0]), min(box[name][1], bounds[1])
                if low > high:
                    return None
                box[name] = low, high
            if not all(condition.possible(box, budget) for condition in self._own[name]):
                return None
        return box if all(condition.possible(box, budget) for condition in self.shared) else None

    def broken(self, point: Point, budget: Budget) -> Condition | None:
        return next((condition for condition in self.conditions if not condition.holds(point, budget)), None)

    def completed(self, point: Point, box: Box, budget: Budget) -> Point | None:
        """The valid point in the box that has these values of the free variables, if there is one."""
        for name, definition in self.defined.items():
            budget.spend(definition.program.size)
            try:
                value = Evaluator(point).value(definition.term)
            except TooLargeError:
                return None
            if value is None or not box[name][0] <= value <= box[name][1]:
                return None
            point[name] = int(value)
        return point if self.broken(point, budget) is None else None

    def closest(self, name: str, wanted: int, box: Box, budget: Budget) -> int | None:
        """Moves the box's end up to the value too, if nothing lies beyond it."""
        low, high = box[name]
        start = min(max(wanted, low), high)
        up = self.allowed(name, start, high, budget)
        if up == start or start == low:
            best = up
        else:
            down = self.allowed(name, start, low if up is None else max(low, 2 * start - up + 1), budget)
            best = up if down is None else down
        if best is not None:
            box[name] = (best if start == low else low), (best if start == high else high)
        return best

    def points(
        self, box: Box, budget: Budget, rng: random.Random | None = None, aim: Point | None = None
    ) -> Iterator[Point]:
        """Every valid point of the box, in order; or with `rng` in a random order, starting near `aim`."""
        names = self.free.copy()
        if rng is not None:
            rng.shuffle(names)
        stack = [self.within(box)]
        while stack:
            box = stack.pop()
            if self.narrowed(box, budget) is None:
                continue
            name = next((name for name in names if box[name][0] != box[name][1]), None)
            if name is None:
                if (point := self.completed({free: box[free][0] for free in names}, box, budget)) is not None:
                    yield point
                continue
            low, high = box[name]
            goal = (
                low if rng is None or aim is None else aim[name] if low <= aim[name] <= high else rng.randint(low, high)
            )
            value = self.closest(name, goal, box, budget)
            if value is not None:
                low, high = box[name]
                pieces = [*_halves(low, value - 1), *_halves(value + 1, high)][::-1]
                if rng is not None:
                    rng.shuffle(pieces)
                stack += [box | {name: piece} for piece in (*pieces, (value, value))]


def _halves(low: int, high: int) -> list[tuple[int, int]]:
    middle = (low + high) // 2
    return [(a, b) for a, b in ((low, middle), (middle + 1, high)) if a <= b]


def _add_equation(equations: dict[str, Condition], equation: Term) -> None:
    for subject, meaning in (equation.args, equation.args[::-1]):
        if subject.op != "symbol" or subject.value in equations or meaning.sort != "int":
            continue
        definition = Condition(meaning)
        reached, stack = set(), definition.names.copy()
        while stack:
            if (name := stack.pop()) not in reached:
                reached.add(name)
                stack += equations[name].names if name in equations else []
        if subject.value not in reached:
            equations[subject.value] = definition
            return


def _in_order_of_use(equations: dict[str, Condition]) -> list[str]:
    needs = {name: [used for used in definition.names if used in equations] for name, definition in equations.items()}
    return list(TopologicalSorter(needs).static_order())


def split_into_parts(names: list[str], conditions: list[Condition]) -> list[Part]:
    group = leaders(names, (condition.names for condition in conditions))
    members: dict[str, tuple[list[str], list[Condition]]] = {}
    for name in names:
        members.setdefault(group[name], ([], []))[0].append(name)
    for condition in conditions:
        if condition.names:
            members[group[condition.names[0]]][1].append(condition)
    return [Part(*member) for member in members.values()]
