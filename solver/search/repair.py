"""Looking for a point by local repair: move one symbol at a time to where a failing constraint holds."""

import heapq
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, product

from ..algebra.budget import Budget
from ..algebra.formula import Formula, Member, members
from ..algebra.intset import INF, NEG_INF, IntSet
from ..algebra.polynomial import Atom
from ..algebra.valuation import Valuation
from ..terms.operations import TooLargeError

Assignment = dict[Atom, int]

MAX_BOX = 5000
_MOVED_SYMBOLS = 6
_NEIGHBOURS = 8
_MAX_PULLS = 16


def failing(constraints: Sequence[Formula], point: Assignment) -> list[Formula]:
    """A constraint that is too costly to evaluate counts as failing."""
    valuation = Valuation(point)
    try:
        return [constraint for constraint in constraints if not valuation.holds(constraint)]
    except TooLargeError:
        return list(constraints)


def nearest_point(domains: Mapping[Atom, IntSet], start: Mapping[Atom, int]) -> Assignment:
    return {symbol: values.nearest(start.get(symbol, 0)) for symbol, values in domains.items()}


def repair(
    constraints: Sequence[Formula],
    domains: Mapping[Atom, IntSet],
    start: Mapping[Atom, int],
    steps: int,
    budget: Budget,
) -> Assignment | None:
    """Best first, by the number of failing constraints. The point gives each symbol of `domains`."""
    point = nearest_point(domains, start)
    broken = failing(constraints, point)
    if not broken:
        return point
    places = {constraint: place for place, constraint in enumerate(constraints)}
    order = count(1)
    queue: list[tuple[int, int, Assignment, list[Formula], Atom | None]] = [(len(broken), 0, point, broken, None)]
    seen = {tuple(point.values())}
    for _ in range(steps + len(broken)):
        if not queue:
            break
        _, _, point, broken, last_moved = heapq.heappop(queue)
        for symbol, value in _moves(min(broken, key=places.__getitem__), domains, point, last_moved):
            if budget.is_spent:
                return None
            moved = point | {symbol: value}
            if (key := tuple(moved.values())) not in seen:
                seen.add(key)
                still = [constraint for constraint in broken if symbol not in constraint.symbols]
                still += failing([constraint for constraint in constraints if symbol in constraint.symbols], moved)
                if not still:
                    return moved
                heapq.heappush(queue, (len(still), next(order), moved, still, symbol))
    return None


def _moves(
    constraint: Formula, domains: Mapping[Atom, IntSet], point: Assignment, frozen: Atom | None
) -> Iterator[tuple[Atom, int]]:
    for statement in members(constraint):
        for atom in statement.body.atoms if statement.depth else ():
            if atom.kind == "floordiv" and atom.sort == "int" and (divisor := atom.args[1].symbol) is not None:
                with suppress(TooLargeError):  # a number divides itself
                    if (whole := Valuation(point).of(atom.args[0])) in domains[divisor]:
                        yield divisor, whole
        for symbol in sorted(statement.symbols - {frozen}, reverse=True)[:_MOVED_SYMBOLS]:
            try:
                yield from ((symbol, value) for value in _values_along(statement, symbol, domains[symbol], point))
            except TooLargeError:
                continue


def _values_along(statement: Member, symbol: Atom, domain: IntSet, point: Assignment) -> Iterator[int]:
    """Values of one symbol that make a false statement true, or failing that come closest."""

    def body_at(value: int) -> int:
        valuation = Valuation(point)
        valuation[symbol] = value
        return valuation.of(statement.body)

    here, wanted = point[symbol], statement.values
    current = body_at(here)
    if current in wanted:
        return
    hit = False
    for target in (wanted.at_or_above(current), wanted.at_or_below(current)):
        if target is not None:
            for end in (domain.hi, domain.lo):
                for value in _crossing(body_at, here, current, target, end, domain):
                    hit = hit or body_at(value) in wanted
                    yield value
    if not hit:
        # Remainders go up and down, so look close by as well.
        for distance in range(1, _NEIGHBOURS + 1):
            for value in (here + distance * domain.period, here - distance * domain.period):
                if value in domain and body_at(value) in wanted:
                    yield value
                    return


def _crossing(
    function: Callable[[int], int], near: int, at_near: int, target: int, end: int, domain: IntSet
) -> Iterator[int]:
    """The member just past where the function reaches the target on the way to `end`, or `end` if that is closer."""
    sign, direction, start = (1 if target > at_near else -1), (1 if end > near else -1), at_near
    step, far, at_far = 2, near, at_near
    while (at_far - target) * sign < 0:
        if far == end or step.bit_length() > (2048 if at_far != start else 64) or (at_far - start) * sign < 0:
            if far == end and (at_far - start) * sign > 0:
                yield end
            return
        near, at_near = far, at_far
        far = min(far + step, end) if direction > 0 else max(far - step, end)
        at_far, step = function(far), step * step * 8
    for turn in count():
        if abs(far - near) <= 1:
            break
        # Sizes are nearly linear in each symbol, so interpolate; halving in turn bounds the worst case.
        guess = near + (far - near) * (target - at_near) // (at_far - at_near) if turn % 3 < 2 else (near + far) // 2
        middle = min(max(guess, min(near, far) + 1), max(near, far) - 1)
        value = function(middle)
        if (value - target) * sign < 0:
            near, at_near = middle, value
        else:
            far, at_far = middle, value
    member = domain.at_or_above(far) if direction > 0 else domain.at_or_below(far)
    if member is not None:
        yield member


def scattered_starts(domains: Mapping[Atom, IntSet], how_many: int) -> Iterator[Assignment]:
    """The least corner, then seeded points: each symbol near an end of its range, or of a random magnitude."""
    generator = random.Random(0)
    yield {symbol: 0 if values.lo is NEG_INF else values.lo for symbol, values in domains.items()}
    for turn in range(how_many - 1):
        start = {}
        for symbol, values in domains.items():
            offset = generator.getrandbits(generator.choice((1, 2, 3, 5, 5, 8, 14) if turn % 4 < 3 else (2, 30, 64)))
            if values.hi is not INF and generator.random() < 0.2:
                start[symbol] = values.hi - offset % 8
            else:
                start[symbol] = generator.choice((offset, -offset)) if values.lo is NEG_INF else values.lo + offset
        yield start


def drawn_towards(
    constraints: Sequence[Formula], domains: Mapping[Atom, IntSet], point: Assignment, start: Mapping[Atom, int]
) -> Assignment:
    """A point from a random start can be needlessly far away, and people read it."""
    for symbol, goal in nearest_point(domains, start).items():
        for shift in range((point[symbol] - goal).bit_length(), 0, -1)[:_MAX_PULLS]:
            moved = point | {symbol: domains[symbol].nearest(goal + (point[symbol] - goal >> shift))}
            if not failing([constraint for constraint in constraints if symbol in constraint.symbols], moved):
                point = moved
                break
    return point


def is_small_box(domains: Mapping[Atom, IntSet]) -> bool:
    return math.prod(min(values.size, MAX_BOX + 1) for values in domains.values()) <= MAX_BOX


def try_every_point(
    constraints: Sequence[Formula], domains: Mapping[Atom, IntSet], budget: Budget
) -> Assignment | None:
    """None means that there is no such point. Raises `TooLargeError` if it cannot tell."""
    for values in product(*domains.values()):
        if budget.is_spent:
            raise TooLargeError("too many points to try")
        point = dict(zip(domains, values, strict=True))
        if all(map(Valuation(point).holds, constraints)):
            return point
    return None
