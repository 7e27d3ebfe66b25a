"""Finds valid points by splitting boxes: the nearest one, a random one, or all of them.

Conditions are grouped into parts that share no variable, and each part is searched alone. A box is narrowed to the
values that each variable's own conditions allow, and dropped if interval arithmetic shows that a condition fails on
all of it. Visiting boxes in order of their distance makes the first valid point the nearest.
"""

import heapq
import itertools
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Literal, NamedTuple

from ...solver import Evaluator, Point, Term, TooLargeError
from ...solver.terms import substitute, symbols_of
from .intervals import Box, Program
from .space import Space, conjuncts, is_pin

Status = Literal["found", "none", "unknown"]  # "none" is proved; "unknown" is giving up
Mode = Literal["either", "pad", "crop"]


class Found(NamedTuple):
    status: Status
    point: Point | None = None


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

    def possible(self, box: Mapping[str, tuple[int, int]], budget: Budget) -> bool:
        budget.spend(self.program.size)
        bounds = self.program.bounds(box)
        return bounds is None or bounds[1]

    def holds(self, point: Mapping[str, int], budget: Budget) -> bool:
        budget.spend(self.program.size)
        try:
            return Evaluator(point).holds(self.term)
        except TooLargeError:
            return False


class Part:
    """Variables that conditions tie together. One that an equation gives in terms of others is `defined`."""

    def __init__(self, names: list[str], conditions: list[Condition]) -> None:
        self.names, self.conditions = names, conditions
        self._own: dict[str, list[Condition]] = {name: [] for name in names}
        self._shared: list[Condition] = []
        self.defined: dict[str, Condition] = {}  # in the order of evaluation; each holds an integer term
        self._sources = {name: [name] for name in names}
        equations: dict[str, Condition] = {}
        for condition in conditions:
            (self._own[condition.names[0]] if len(condition.names) == 1 else self._shared).append(condition)
            if condition.term.op == "eq" and len(condition.names) > 1:
                _add_equation(equations, condition.term)
        for name in _in_order_of_use(equations):
            self.defined[name] = equations[name]
            self._sources[name] = list(dict.fromkeys(s for used in equations[name].names for s in self._sources[used]))
        self.free = [name for name in names if name not in self.defined]
        self.size = len(names) + sum(condition.program.size for condition in conditions)

    def within(self, box: Box) -> Box:
        return {name: box[name] for name in self.names}

    def allowed(self, name: str, start: int, end: int, budget: Budget) -> int | None:
        """The first value from `start` to `end`, up or down, that meets the variable's own conditions."""
        own, direction, width = self._own[name], 1 if end >= start else -1, 0
        while own and (end - start) * direction >= 0:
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
        return None if own else start

    def narrowed(self, box: Box, budget: Budget) -> Box | None:
        """The box with defined variables bounded by their definitions, or None if it has no valid point."""
        budget.spend(len(box))
        for name, definition in self.defined.items():
            budget.spend(definition.program.size)
            if (bounds := definition.program.bounds(box)) is not None:
                low, high = max(box[name][0], bounds[0]), min(box[name][1], bounds[1])
                if low > high:
                    return None
                box[name] = low, high
            if not all(condition.possible(box, budget) for condition in self._own[name]):
                return None
        return box if all(condition.possible(box, budget) for condition in self._shared) else None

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

    def _closest(self, name: str, wanted: int, box: Box, budget: Budget) -> int | None:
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

    def nearest(self, wanted: Point, box: Box, budget: Budget, weighs: Callable[[str], bool]) -> Point | None:
        """Least total change, and then least cropping. Variables that weigh nothing change least after that."""
        heap: list[tuple[tuple[int, int, int], int, Box, Point]] = []
        order = itertools.count(0, -1)  # the latest first, so that boxes of equal distance are searched in depth

        def push(box: Box, known: Point) -> None:
            if self.narrowed(box, budget) is None:
                return
            point, distance = {}, [0, 0, 0]
            for name in self.names:
                value = known.get(name)
                if value is None or not box[name][0] <= value <= box[name][1]:
                    value = self._closest(name, wanted[name], box, budget)
                if value is None:
                    return
                point[name], change = value, value - wanted[name]
                distance[0 if weighs(name) else 2] += abs(change)
                distance[1] += -change if change < 0 and weighs(name) else 0
            heapq.heappush(heap, ((distance[0], distance[1], distance[2]), next(order), box, point))

        push(box, {})
        while heap:
            _, _, box, point = heapq.heappop(heap)
            broken = self.broken(point, budget)
            if broken is None:
                return point
            movable = [source for name in broken.names for source in self._sources[name]]
            name = max(movable, key=lambda name: box[name][1] - box[name][0])
            if box[name][0] == box[name][1]:
                # Its sources are fixed, so only definitions that interval arithmetic cannot follow remain.
                exact = {source: point[source] for source in movable}
                if self._pin_definitions(box, exact, broken):
                    push(box, point)
                continue
            for piece in _split(box[name], point[name], wanted[name]):
                push(box | {name: piece}, point)
        return None

    def _pin_definitions(self, box: Box, known: Point, broken: Condition) -> bool:
        """Fixes the defined variables that `known` decides. False if that leaves nothing new to try."""
        changed = False
        for name, definition in self.defined.items():
            if all(used in known for used in definition.names):
                try:
                    value = Evaluator(known).value(definition.term)
                except TooLargeError:
                    return False
                if value is None or not box[name][0] <= value <= box[name][1]:
                    return False
                changed = changed or (name in broken.names and box[name][0] != box[name][1])
                known[name] = int(value)
                box[name] = known[name], known[name]
        return changed

    def points(
        self, box: Box, budget: Budget, rng: random.Random | None = None, aim: Point | None = None
    ) -> Iterator[Point]:
        """Every valid point of the box, in order; or with `rng` in a random order, starting near `aim`."""
        names = self.free.copy()
        if rng is not None:
            rng.shuffle(names)
        stack = [box]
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
            value = self._closest(name, goal, box, budget)
            if value is not None:
                low, high = box[name]
                pieces = [*_halves(low, value - 1), *_halves(value + 1, high)][::-1]
                if rng is not None:
                    rng.shuffle(pieces)
                stack += [box | {name: piece} for piece in (*pieces, (value, value))]


def _halves(low: int, high: int) -> list[tuple[int, int]]:
    middle = (low + high) // 2
    return [(a, b) for a, b in ((low, middle), (middle + 1, high)) if a <= b]


def _split(interval: tuple[int, int], closest: int, wanted: int) -> list[tuple[int, int]]:
    """Pieces that grow with their distance, so that a far answer takes few steps and a near one fewer."""
    low, high = interval
    if low < closest < high:
        return [(low, closest - 1), (closest + 1, high), (closest, closest)]
    reach = min(abs(closest - wanted), (high - low) // 2)
    if closest == low:
        return [(low + reach + 1, high), (low, low + reach)]
    return [(low, high - reach - 1), (high - reach, high)]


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


class Problem:
    """Conditions on the variables of a contract."""

    def __init__(self, space: Space, terms: Iterable[Term]) -> None:
        self.space = space
        self.terms = [part for term in terms for part in conjuncts(term)]
        self.pinned = _pinned(self.terms)
        # A variable that is pinned to a constant ties nothing together.
        rest = [part for term in substitute(self.terms, self.pinned) for part in conjuncts(term)]
        conditions = [Condition(term) for term in rest]
        self.is_contradictory = not all(c.holds({}, Budget(c.program.size)) for c in conditions if not c.names)
        self.is_contradictory |= any(tensor.dtypes == frozenset() for tensor in space.inputs.values())
        self.parts = _parts([name for name in space.slots if name not in self.pinned], conditions)
        self.part_of = {name: part for part in self.parts for name in part.names}

    @classmethod
    def of(cls, space: Space, extra: Iterable[Term] = ()) -> "Problem":
        return cls(space, [*(rule.term for rule in space.rules), *extra])

    def box(self, limits: Mapping[str, tuple[int, int]] | None = None) -> Box | None:
        """The domains within some limits, or None if that plainly leaves no valid point."""
        box = self.space.domains.copy()
        for name, (low, high) in [*(limits or {}).items(), *((k, (v, v)) for k, v in self.pinned.items())]:
            box[name] = max(box[name][0], low), min(box[name][1], high)
            if box[name][0] > box[name][1]:
                return None
        return None if self.is_contradictory else box

    def weighs(self, name: str) -> bool:
        return self.space.slots[name].kind in ("size", "integer")

    def limits(self, wanted: Point, mode: Mode, held: Collection[str]) -> Box:
        limits = {}
        if mode != "either":
            for name in filter(self.weighs, wanted):
                low, high = self.space.domains[name]
                limits[name] = (wanted[name], high) if mode == "pad" else (low, wanted[name])
        return limits | {name: (wanted[name], wanted[name]) for name in held}

    def nearest(
        self, wanted: Point, budget: Budget, limits: Box | None = None, weighs: Callable[[str], bool] | None = None
    ) -> Found:
        box = self.box(limits)
        if box is None:
            return Found("none")
        point = wanted | self.pinned
        try:
            for part in self.parts:
                budget.left += 4 * part.size  # a large contract must not use up the budget by merely being read
                found = part.nearest(wanted, part.within(box), budget, weighs or self.weighs)
                if found is None:
                    return Found("none")
                point |= found
        except OutOfBudgetError:
            return Found("unknown")
        return Found("found", point)


def _pinned(terms: list[Term]) -> Point:
    return {term.args[0].value: term.args[1].value for term in terms if is_pin(term)}


def _parts(names: list[str], conditions: list[Condition]) -> list[Part]:
    groups = {name: [name] for name in names}
    for condition in conditions:
        for name in condition.names[1:]:
            if groups[name] is not groups[condition.names[0]]:
                small, large = sorted((groups[name], groups[condition.names[0]]), key=len)
                large += small
                groups |= dict.fromkeys(small, large)
    members: dict[str, tuple[list[str], list[Condition]]] = {}
    for name in names:
        members.setdefault(groups[name][0], ([], []))[0].append(name)
    for condition in conditions:
        if condition.names:
            members[groups[condition.names[0]][0]][1].append(condition)
    return [Part(*member) for member in members.values()]
