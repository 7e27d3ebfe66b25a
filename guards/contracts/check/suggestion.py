"""The admitted request that the sender of a refused one most likely meant.

Sizes are settled in the order in which a sender cares for them: the batch, the first input's other axes, the other
inputs' axes, and last the totals, which follow. Each is kept if it can be, else padded a little, else moved the least.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ....solver import Point, Term, symbol
from ....solver.terms.term import substitute
from ...slots import MAX_SIZE
from ..boxes.closest_point import Closest
from ..boxes.intervals import Box
from ..boxes.parts import Budget, OutOfBudgetError, Part
from ..boxes.problem import Problem
from ..space import Space
from ..ties import Ties, is_tie
from .runtime import _described

_BATCH, _LEADING, _OTHER, _TOTAL = range(4)


class Suggester:
    def __init__(self, space: Space, terms: list[Term]) -> None:
        ties = Ties(space.slots, terms, space.checks)
        self._space, self._ties = space, ties
        renaming = {name: symbol(first) for name, first in ties.leader.items() if name != first}
        conditions = substitute([term for term in terms if not is_tie(term)], renaming)
        self._problem = Problem(space, conditions, ties.members)
        self._box = self._problem.box()
        sizes = [name for name in ties.members if self._problem.weighs(name) and name not in self._problem.pinned]
        named = {name for name in sizes if "batch" in space.names[name].casefold().partition(".shape")[0]}
        self._batches = named or {name for name in sizes if any(map(self._is_first_of_several, ties.members[name]))}
        rest = [name for name in sizes if name not in self._batches and name not in ties.totals]
        self._stages = dict.fromkeys(ties.totals, _TOTAL) | dict.fromkeys(self._batches, _BATCH)
        self._stages |= {n: _LEADING if space.slots[n].input == space.slots[rest[0]].input else _OTHER for n in rest}

    def _is_first_of_several(self, name: str) -> bool:
        slot = self._space.slots[name]
        return slot.axis == 0 and len(self._space.inputs[slot.input].shape) > 1

    def point(self, given: Point, held: list[str], budget: Budget) -> Point | None:
        """`given` may lack some variables, and those in `held` must not change."""
        if self._box is None:
            return None
        leader, wish = self._ties.leader, self._wish(given)
        box = self._box | {leader[name]: (given[name], given[name]) for name in held}
        point = wish | self._problem.pinned
        if any(point[leader[name]] != given[name] for name in held):
            return None
        try:
            for part in self._problem.parts:
                budget.left += 4 * part.size
                if (found := self._settled(part, wish, box, budget)) is None:
                    return None
                point |= found
        except OutOfBudgetError:
            return None
        return {name: point[first] for name, first in leader.items()}

    def _wish(self, given: Point) -> Point:
        wish, unsaid = {}, set()
        for first, members in self._ties.members.items():
            sizes = [given[name] for name in members if name in given]
            if first in self._batches:
                # A batch of 1 beside a larger one is the one that was forgotten.
                by_input = {self._space.slots[name].input: given[name] for name in members[::-1] if name in given}
                wish[first] = next((size for size in sizes if size > 1 and size in by_input.values()), [*sizes, 1][0])
            else:
                wish[first] = sizes[0] if sizes else self._space.example[first]
                unsaid |= set() if sizes else {first}
        return wish | {name: total.at(wish) for name, total in self._ties.totals.items() if name in unsaid}

    def _settled(self, part: Part, asked: Point, box: Box, budget: Budget) -> Point | None:
        if len(part.names) == 1 and self._stages.get(part.names[0], _TOTAL) != _TOTAL:
            return _settled_alone(part, asked[part.names[0]], part.within(box), budget)
        point = wish = {name: asked[name] for name in part.names}
        if all(box[n][0] <= size <= box[n][1] for n, size in wish.items()) and part.broken(wish, budget) is None:
            return wish
        box = {name: box[name] for name in part.names}
        for stage in sorted({self._stages.get(name, _TOTAL) for name in part.names}):
            names = [name for name in part.names if self._stages.get(name) == stage]
            wish = wish | {name: self._following(name, asked, asked | point, part) for name in names}
            point = Closest(wish, box, budget, names.__contains__).point(part)
            if point is None:
                return None
            for name in [name for name in names if point[name] < wish[name]]:
                floors = {each: (point[each], box[each][1]) for each in names}
                floors[name] = wish[name], min(box[name][1], _padded(wish[name]))
                if floors[name][0] <= floors[name][1]:
                    point = Closest(wish, box | floors, budget, names.__contains__).point(part) or point
            box |= {name: (point[name], point[name]) for name in names}
        return point

    def _following(self, name: str, asked: Point, settled: Point, part: Part) -> int:
        """A size follows those that it adds up, or the one on the same axis that the request gave the same size."""
        if total := self._ties.totals.get(name):
            return asked[name] if total.at(settled) == total.at(asked) else total.at(settled)
        slots, stage = self._space.slots, self._stages[name]
        earlier = (other for other in part.names if self._stages.get(other, _TOTAL) < stage)
        alike = (other for other in earlier if (asked[other], slots[other].axis) == (asked[name], slots[name].axis))
        return next((settled[other] for other in alike), asked[name])


def _padded(size: int) -> int:
    """Padding loses nothing, so it goes before cropping up to here."""
    return size + max(size, 0) // 4


def _settled_alone(part: Part, wish: int, box: Box, budget: Budget) -> Point | None:
    [(name, (low, high))] = box.items()
    size = part.allowed(name, wish, min(high, _padded(wish)), budget) if low <= wish <= high else None
    if size is not None and size > wish:
        # Of some valid sizes in a row, as 733 to 736, people take the round one.
        run = range(size + 1, min(high, size + -size % 8) + 1)
        size = run[-1] if run and not run[-1] % 8 and all(part.allowed(name, n, n, budget) for n in run) else size
    size = part.closest(name, wish, box, budget) if size is None and low <= high else size
    return None if size is None else {name: size}


def meant_sizes(space: Space, pinned: Point, inputs: Mapping[str, Any], read: Point) -> Point:
    """The numbers that were `read`, with each tensor's axes where they best fit the fixed sizes."""
    meant = read.copy()
    for name, tensor in space.inputs.items():
        shape = _described(inputs.get(name))[0]
        if tensor.container or not isinstance(shape, list | tuple) or abs(len(shape) - len(tensor.shape)) > 2:
            continue
        variables = space.shape(name)
        if len(shape) == len(variables) and all(read.get(each) == pinned[each] for each in variables if each in pinned):
            continue
        if all(isinstance(size, int) and 0 <= size <= MAX_SIZE for size in shape):
            fixed = [pinned.get(variable) for variable in variables]
            best = min(_arrangements([*shape], len(variables)), key=lambda each: _misfit(each, fixed), default=())
            for variable, size in zip(variables, best, strict=False):
                meant.pop(variable, None)
                meant |= {} if size is None else {variable: size}
    return meant


def _arrangements(shape: list[int], rank: int) -> Iterator[list[int | None]]:
    """With axes of size 1 dropped or new ones added, and then with the channels moved. The likeliest come first."""
    found: list[list[int | None]] = [[*shape]]
    for _ in range(len(shape) - rank):
        found = [each[:at] + each[at + 1 :] for each in found for at, size in enumerate(each) if size == 1]
    for _ in range(rank - len(shape)):
        found = [[*each[:at], None, *each[at:]] for each in found for at in range(len(each) + 1)]
    yield from found
    for each in found:
        for first in (1, 0)[: max(rank - 1, 0)]:
            if first or each[0] is not None:
                yield [*each[:first], each[-1], *each[first:-1]]
                yield [*each[:first], *each[first + 1 :], each[first]]


def _misfit(shape: list[int | None], fixed: list[int | None]) -> float:
    """How far it is from the fixed sizes. A new axis is best a leading one, or one that must be 1."""
    pairs = [(1 if size is None else size, wanted) for size, wanted in zip(shape, fixed, strict=True)]
    misfit = sum(1 + abs(math.log((size + 1) / (wanted + 1))) for size, wanted in pairs if wanted not in (None, size))
    return misfit + sum(0.5 for axis, size in enumerate(shape) if axis and size is None and fixed[axis] is None)
