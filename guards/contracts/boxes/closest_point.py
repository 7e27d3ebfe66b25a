"""The nearest valid point of a part.

Leaving conditions out can only bring the answer closer. So the search starts with each variable's own, and adds those
that its answer breaks, a case at a time for a disjunction, until the closest answer of all cases breaks none. That
keeps most searches to a few variables. Each of them visits boxes in order of their distance.
"""

import heapq
import itertools
from collections.abc import Callable, Iterable
from functools import lru_cache

from ....solver import Evaluator, Point, TooLargeError, symbol
from ....solver.terms.groups import leaders
from ....solver.terms.term import substitute
from ..ties import is_tie
from .intervals import Box
from .parts import Budget, Condition, Part, split_into_parts

# The total change, the cropping, and the change of variables that weigh nothing, compared in that order.
Cost = tuple[int, int, int]
Conditions = tuple[Condition, ...]


class Closest:
    def __init__(self, wanted: Point, box: Box, budget: Budget, weighs: Callable[[str], bool]) -> None:
        self._wanted, self._box, self._budget, self._weighs = wanted, box, budget, weighs
        self._found: dict[tuple[object, ...], Point | None] = {}

    def point(self, part: Part) -> Point | None:
        if not part.shared:
            return self._search(part, {name: [name] for name in part.names})
        heap: list[tuple[Cost, int, Conditions, Point]] = []
        order = itertools.count(0, -1)

        def push(active: Conditions) -> None:
            if (point := self._relaxed(part, active)) is not None:
                heapq.heappush(heap, (self._cost(point.items()), next(order), active, point))

        push(tuple(condition for condition in part.conditions if len(condition.names) == 1))
        while heap:
            _, _, active, point = heapq.heappop(heap)
            broken = [condition for condition in part.shared if not condition.holds(point, self._budget)]
            if not broken:
                return point
            # Equations first: they are cheap, and often mend the rest.
            plain = [c for c in broken if is_tie(c.term)] or [c for c in broken if not c.cases]
            for added in [plain] if plain else broken[0].cases:
                push((*active, *added))
        return None

    def _cost(self, values: Iterable[tuple[str, int]]) -> Cost:
        total = cropped = weightless = 0
        for name, value in values:
            change = value - self._wanted[name]
            if self._weighs(name):
                total, cropped = total + abs(change), cropped + max(-change, 0)
            else:
                weightless += abs(change)
        return total, cropped, weightless

    def _relaxed(self, whole: Part, active: Conditions) -> Point | None:
        self._budget.spend(len(whole.names) + len(active))
        if not all(condition.holds({}, self._budget) for condition in active if not condition.names):
            return None
        point: Point = {}
        for key, part, members in _pieces(whole, active):
            if key not in self._found:
                self._found[key] = self._search(part, members)
            if (found := self._found[key]) is None:
                return None
            point |= {member: found[name] for name, equal in members.items() for member in equal}
        return point

    def _search(self, part: Part, members: dict[str, list[str]]) -> Point | None:
        """Each variable of the part stands for `members`, which are equal."""
        budget = self._budget

        def cost(point: Point) -> Cost:
            return self._cost((member, value) for name, value in point.items() for member in members[name])

        def aim(equal: list[str]) -> int:
            """The cost rises on both sides of the median, and of two the larger crops less."""
            wanted = sorted(self._wanted[member] for member in [*filter(self._weighs, equal)] or equal)
            return wanted[len(wanted) // 2]

        aims = {name: aim(equal) for name, equal in members.items()}

        def best(name: str, box: Box) -> int | None:
            if len(members[name]) == 1:
                return part.closest(name, aims[name], box, budget)
            low, high = box[name]
            start = min(max(aims[name], low), high)
            ends = [value for end in (high, low) if (value := part.allowed(name, start, end, budget)) is not None]
            return min(ends, key=lambda value: cost({name: value}), default=None)

        heap: list[tuple[Cost, int, Box, Point]] = []
        order = itertools.count(0, -1)  # the latest first, so that boxes of equal distance are searched in depth

        def push(box: Box, known: Point) -> None:
            if part.narrowed(box, budget) is None:
                return
            point = {}
            for name in part.names:
                value = known.get(name)
                if value is None or not box[name][0] <= value <= box[name][1]:
                    value = best(name, box)
                if value is None:
                    return
                point[name] = value
            heapq.heappush(heap, (cost(point), next(order), box, point))

        ends = {name: [self._box[member] for member in equal] for name, equal in members.items()}
        push(part.within({name: (max(e[0] for e in ends[name]), min(e[1] for e in ends[name])) for name in ends}), {})
        while heap:
            _, _, box, point = heapq.heappop(heap)
            broken = next((condition for condition in part.shared if not condition.holds(point, budget)), None)
            if broken is None:
                return point
            movable = [source for name in broken.names for source in part.sources[name]]
            name = max(movable, key=lambda name: box[name][1] - box[name][0])
            if box[name][0] < box[name][1]:
                for piece in _split(box[name], point[name], aims[name]):
                    push(box | {name: piece}, point)
            elif _pin_definitions(part, box, {source: point[source] for source in movable}, broken):
                push(box, point)
        return None


@lru_cache(maxsize=256)  # requests keep breaking the same conditions
def _pieces(whole: Part, active: Conditions) -> list[tuple[tuple[object, ...], Part, dict[str, list[str]]]]:
    """The independent parts of some conditions, with equal variables merged, and a key for each."""
    same = leaders(whole.names, (condition.names for condition in active if is_tie(condition.term)))
    renaming = {name: symbol(first) for name, first in same.items() if name != first}
    originals = {}
    for condition in active:
        if not is_tie(condition.term):
            is_renamed = any(name in renaming for name in condition.names)
            originals[Condition(substitute([condition.term], renaming)[0]) if is_renamed else condition] = condition
    members: dict[str, list[str]] = {}
    for name, first in same.items():
        members.setdefault(first, []).append(name)
    pieces = []
    for part in split_into_parts(list(members), list(originals)):
        key = (*((name, *members[name]) for name in part.names), *map(originals.get, part.conditions))
        pieces.append((key, part, {name: members[name] for name in part.names}))
    return pieces


def _pin_definitions(part: Part, box: Box, known: Point, broken: Condition) -> bool:
    """Fixes the defined variables that `known` decides, where intervals could not. False if nothing new is left."""
    changed = False
    for name, definition in part.defined.items():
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


def _split(interval: tuple[int, int], closest: int, wanted: int) -> list[tuple[int, int]]:
    """Pieces that grow with their distance, so that a far answer takes few steps and a near one fewer."""
    low, high = interval
    if low < closest < high:
        return [(low, closest - 1), (closest + 1, high), (closest, closest)]
    reach = min(abs(closest - wanted), (high - low) // 2)
    if closest == low:
        return [(low + reach + 1, high), (low, low + reach)]
    return [(low, high - reach - 1), (high - reach, high)]
