"""Valid points of a usual size, and the smallest and largest that ordinary requests reach."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from ....solver import Point, Term, eq, symbol
from ....solver.terms.term import substitute
from ..boxes.closest_point import Closest
from ..boxes.intervals import Box
from ..boxes.parts import Budget, OutOfBudgetError, Part
from ..boxes.problem import Problem
from ..space import conjuncts
from ..specification import Specification
from ..ties import Ties, is_tie
from .roles import BATCH, CACHE, OTHER, SIDE, VOLUME, named_totals, roles

LARGEST_BATCH = 1024  # a limit of the model's own above these is no size that anyone sends
_LARGEST_SIZE = 8192
_BATCH_OF_IMAGES = 8
_SEARCH_BUDGET = 30_000


class Sizer:
    """Axes that must be equal count as one, so sixty caches weigh no more than the tokens do.

    Each method takes a valid point within the limits. It stays wherever no better one is found.
    """

    def __init__(self, contract: Specification, extra: Iterable[Term] = (), limits: Box | None = None) -> None:
        self._space = space = contract.space
        terms = [*space.conditions, *(part for term in extra for part in conjuncts(term))]
        ties = Ties(space.slots, terms, [*named_totals(space), *space.checks])
        self.leader = ties.leader
        renaming = {name: symbol(first) for name, first in self.leader.items() if name != first}
        self._terms = [term for term in substitute(terms, renaming) if not _is_trivial(term)]
        self._problem = Problem(space, self._terms)
        self._box = space.domains.copy()
        for name, (low, high) in (limits or {}).items():
            least, most = self._box[self.leader[name]]
            self._box[self.leader[name]] = max(low, least), min(high, most)
        self._box |= {name: (value, value) for name, value in self._problem.pinned.items()}
        for part in self._problem.parts:
            self._box |= part.within(self._box)
        self.roles = roles(contract, self.leader, self._problem.pinned, self._terms)
        self._has_images = not {SIDE, VOLUME}.isdisjoint(self.roles.values())
        sums = {name: parts for name, (parts, offset) in ties.totals.items() if len(parts) == 2 and not offset}
        lengths = {name for name, role in self.roles.items() if role not in (BATCH, SIDE, VOLUME)}
        lengths -= {name for name in lengths if space.slots[name].kind != "size"}
        self.totals = {total: pair for total, pair in sums.items() if lengths.issuperset([total, *pair])}
        for pair in self.totals.values():  # what comes before the new tokens is a cache, whatever it is called
            ranks = {name: len(space.inputs[space.slots[name].input].shape) for name in pair}
            if min(ranks.values()) < 3 < max(ranks.values()):
                self.roles[max(ranks, key=ranks.__getitem__)] = CACHE
        added = [eq(symbol(total), symbol(a) + symbol(b)) for total, (a, b) in self.totals.items()]
        self._tied = Problem(space, [*self._terms, *added]) if added else self._problem

    def usual(self, start: Point, given: Mapping[str, int]) -> Point:
        """`given` has sizes to aim for in place of the usual ones."""
        known = {self.leader[name]: value for name, value in given.items()}
        aims = {name: self._within_limit(name, role.usual) for name, role in self.roles.items()}
        aims = {name: min(max(aim, self._box[name][0]), self._box[name][1]) for name, aim in (aims | known).items()}
        aims = self._summed(aims) | {name: aims[name] for name in known}
        point = start.copy()
        for part in self._tied.parts:
            found = self._usual_part(part, aims, known, start)
            if not found and self._tied is not self._problem:
                for loose in dict.fromkeys(self._problem.part_of[name] for name in part.names):
                    found |= self._usual_part(loose, aims, known, start)
            point |= found
        return self._spread(point)

    def least(self, usual: Point) -> Point:
        """Nothing is larger than in `usual`, and only a cache is empty."""
        aims = {name: 0 if role is CACHE else 1 for name, role in self.roles.items()}
        wanted, point = usual | aims, usual.copy()
        for part in self._problem.parts:
            box = self._at_least(part, wanted)
            box |= {name: (min(box[name][0], usual[name]), usual[name]) for name in part.names if name in aims}
            point |= self._closest(part, box, wanted) or {}
        return self._spread(point)

    def most(self, usual: Point, asked: Iterable[str]) -> Point:
        """Nothing is smaller than in `usual`. The axes in `asked` go to their limits, however large."""
        known = {self.leader[name]: self._box[self.leader[name]][1] for name in asked}
        aims = self._summed({name: self._large(name, usual[name]) for name in self.roles} | known) | known
        wanted = usual | {name: max(usual[name], min(aims[name], self._box[name][1])) for name in self.roles}
        point = usual.copy()
        for part in self._problem.parts:
            own = {name: wanted[name] for name in part.names if name in self.roles}
            # An axis that is a multiple of another may have to pass its aim.
            above = {name: (usual[name], self._box[name][1]) if name in own else self._box[name] for name in part.names}
            below = {name: (usual[name], aim) for name, aim in own.items()}
            boxes = [above | below, above | {name: below[name] for name in own if self.roles[name] is BATCH}]
            boxes += [box | batches for box in boxes for batches in [self._batches(own)] if batches and len(own) > 1]
            best = {name: usual[name] for name in part.names}
            for box in boxes:
                if any(best[name] != aim for name, aim in own.items()):
                    best = min(best, self._balanced(part, box, wanted) or best, key=partial(_distance, aims=own))
            tight = self._summed(best) | {name: best[name] for name in best if name in known}
            is_shorter = tight != best and all(usual[name] <= tight[name] <= best[name] for name in best)
            point |= tight if is_shorter and self._closest(part, above, tight) == tight else best
        return self._spread(point)

    def _large(self, name: str, usual: int) -> int:
        role, limit = self.roles[name], self._box[name][1]
        if limit <= (LARGEST_BATCH if role is BATCH else _LARGEST_SIZE):
            return limit
        if role is BATCH:
            return max(_BATCH_OF_IMAGES if self._has_images else role.large, usual)
        return max(role.large, (4 if role is OTHER else 2) * usual)

    def _within_limit(self, name: str, size: int) -> int:
        low, high = self._box[name]
        return max(low, size if size <= high else _power_of_two(high))

    def _summed(self, aims: Point) -> Point:
        sums = {total: pair for total, pair in self.totals.items() if aims.keys() >= {total, *pair}}
        return aims | {total: aims[a] + aims[b] for total, (a, b) in sums.items()}

    def _at_least(self, part: Part, aims: Point) -> Box:
        """Its box without empty tensors, unless they are the aim or there is no other way."""
        box = {name: self._box[name] for name in part.names}
        filled = [name for name in part.names if name in self.roles and aims[name] > 0]
        return box | {name: (max(box[name][0], min(box[name][1], 1)), box[name][1]) for name in filled}

    def _batches(self, aims: Point) -> Box:
        """The batches held at their aims. The least change would give one up for a few pixels."""
        batches = [name for name in aims if self.roles.get(name) is BATCH and self._box[name][0] <= aims[name]]
        return {name: (aims[name], aims[name]) for name in batches}

    def _usual_part(self, part: Part, aims: Point, known: Point, start: Point) -> Point:
        wanted = {name: aims.get(name, start[name]) for name in part.names}
        if not any(name in aims for name in part.names):
            return wanted
        box = self._at_least(part, wanted)
        point = self._balanced(part, box | self._batches(wanted), wanted) or self._balanced(part, box, wanted)
        if point is None:
            return {}
        # An axis that stopped short of its aim is at the edge of what runs, and people send a round size below it.
        chosen = [name for name in part.names if name in self.roles and name not in known and name not in self.totals]
        short = {name: _rounded(point[name], aims[name]) for name in chosen if point[name] < aims[name]}
        is_tied = self._tied.part_of[part.names[0]] is part
        rounder = self._summed(point | short) if is_tied else point | short
        return rounder if short and self._closest(part, box, rounder) == rounder else point

    def _balanced(self, part: Part, box: Box, wanted: Point) -> Point | None:
        """The least change would starve one of two axes that share a limit, so all are halved while that helps."""
        wanted = {name: wanted[name] for name in part.names}
        aims = {name: aim for name, aim in wanted.items() if name in self.roles}
        found = []
        for halved in _halvings(aims):
            try:
                if (point := self._search(part, box, wanted | halved)) is None:
                    break
            except OutOfBudgetError:
                continue  # smaller sizes are a shorter way from valid ones
            found.append(point)
            if len(aims) < 2 or all(4 * point[name] >= 3 * aim for name, aim in halved.items()):
                break
        return min(found, key=partial(_distance, aims=aims), default=None)

    def _closest(self, part: Part, box: Box, wanted: Point) -> Point | None:
        try:
            return self._search(part, box, wanted)
        except OutOfBudgetError:
            return None

    def _search(self, part: Part, box: Box, wanted: Point) -> Point | None:
        return Closest(wanted, box, Budget(_SEARCH_BUDGET + 20 * part.size), self._problem.weighs).point(part)

    def _spread(self, point: Point) -> Point:
        return {name: point[first] for name, first in self.leader.items()}


def _is_trivial(term: Term) -> bool:
    return is_tie(term) and term.args[0].value == term.args[1].value


def _power_of_two(size: int) -> int:
    return 1 << size.bit_length() >> 1 if size > 0 else size


def _rounded(size: int, aim: int) -> int:
    return _power_of_two(size) if 2 * size < aim else size - size % max(_power_of_two(size) // 4, 1)


def _halvings(aims: Point) -> Iterator[Point]:
    for shift in range(max([*aims.values(), 1]).bit_length()):
        yield {name: max(aim >> shift, min(aim, 1)) for name, aim in aims.items()}


def _distance(point: Point, aims: Point) -> tuple[float, float]:
    """It goes by ratios, so that a batch counts as much as a length. The worst comes first, so none is starved."""
    sizes = [(max(point[name], 0), max(aim, 0)) for name, aim in aims.items()]
    misses = [abs(math.log2((size + 0.5) / (aim + 0.5))) for size, aim in sizes]
    return max(misses, default=0), sum(miss**2 for miss in misses)
