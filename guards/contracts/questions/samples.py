"""Valid shapes to choose from or to test with: a spread of them, every size of an axis, and the edges."""

import itertools
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from ....solver import Point, eq, symbol
from ...conditions import Status, fails
from ...errors import InputError, LimitError
from ..boxes.closest_point import Closest
from ..boxes.intervals import Box
from ..boxes.parts import Budget, Condition, OutOfBudgetError, Part
from ..contract import Contract
from ..space import Request
from .finder import DEFAULT_BUDGET, QUICK_BUDGET
from .region import Region, Scope

MAX_COUNT = 100_000
_MAX_REPEATS = 20
_NEAR = 16


class Samples(NamedTuple):
    """With fewer requests than were asked for, either there are no more (`complete`) or the search gave up."""

    status: Status
    requests: list[Request]
    complete: bool

    def to_json(self) -> dict[str, Any]:
        return {"status": self.status, "requests": [{"inputs": r} for r in self.requests], "complete": self.complete}


class Sizes(NamedTuple):
    status: Status
    axis: str
    sizes: list[int]
    complete: bool  # whether there are no more

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class Edge(NamedTuple):
    inputs: Request
    admitted: bool
    why: str


class Edges(NamedTuple):
    status: Status
    edges: list[Edge]

    def to_json(self) -> dict[str, Any]:
        return {"status": self.status, "edges": [edge._asdict() for edge in self.edges]}


def check_count(count: int) -> None:
    if count < 1:
        raise InputError("the count must be at least 1")
    if count > MAX_COUNT:
        raise LimitError(f"the count is past the limit of {MAX_COUNT}")


def sample(
    contract: Contract, count: int = 10, region: Region | None = None, *, seed: int = 0, z3: bool = True
) -> Samples:
    """Distinct valid requests, spread over the region. An open axis stays at sizes that a model can be run on."""
    return sample_scope(contract, Scope(contract, region), count, seed, z3)


def sample_scope(contract: Contract, scope: Scope, count: int, seed: int, z3: bool) -> Samples:
    check_count(count)
    status, reference = scope.reference(z3)
    if reference is None:
        return Samples(status, [], status == "none")
    points: dict[tuple[int, ...], Point] = {}

    def filled_from(candidates: Iterator[Point]) -> bool:
        for point in candidates:
            points.setdefault(tuple(point[name] for name in scope.space.slots), point)
            if len(points) == count:
                return True
        return False

    modest, whole = scope.modest_box(reference), scope.box()
    wider = {
        name: (max(whole[name][0], -16 * abs(low)), min(whole[name][1], 16 * abs(high)))
        for name, (low, high) in modest.items()
    }
    complete = False
    try:
        if not filled_from(_spread(scope, modest, reference, count, random.Random(seed))):
            complete = not any(filled_from(_every(scope, box, reference, count)) for box in (modest, wider, whole))
    except OutOfBudgetError:
        filled_from(iter([reference]))
    keys = sorted(points) if complete else points
    return Samples("found", [contract.checker.answer(points[key]) for key in keys], complete)


def _spread(scope: Scope, box: Box, reference: Point, count: int, rng: random.Random) -> Iterator[Point]:
    """Points that take each of `count` equal slices of each axis once, in each of a few rounds."""
    streams = [_spread_over(part, part.within(box), reference, count, rng) for part in scope.problem.parts]
    seen: set[tuple[int, ...]] = set()
    repeats = 0
    for _ in range(3 * count):
        point = reference | {name: value for stream in streams for name, value in next(stream, {}).items()}
        repeats = repeats + 1 if (key := tuple(point.values())) in seen else 0
        if repeats > _MAX_REPEATS:
            return
        seen.add(key)
        yield point


def _spread_over(part: Part, box: Box, reference: Point, count: int, rng: random.Random) -> Iterator[Point]:
    """Where tied axes have few valid points, aiming mostly misses, so those are listed and dealt out."""
    listed = _all_if_few(part, box, 4 * count) if len(part.free) > 1 else None
    failures = 0
    while True:
        if listed is not None:
            slices = rng.sample(range(min(count, len(listed))), min(count, len(listed)))
            yield from [listed[_in_slice(number, len(slices), len(listed), rng)] for number in slices] or [{}]
            continue
        orders = {name: rng.sample(range(count), count) for name in part.free}
        for number in range(count):
            aim = {}
            for name, order in orders.items():
                aim[name] = box[name][0] + _in_slice(order[number], count, box[name][1] - box[name][0] + 1, rng)
            try:
                yield next(part.points(box, Budget(QUICK_BUDGET + 20 * part.size), rng, aim), {})
            except OutOfBudgetError:
                failures += 1
                if failures > 10 + number // 2:
                    return
                yield _random_neighbour(part, box, reference, rng)


def _random_neighbour(part: Part, box: Box, valid: Point, rng: random.Random) -> Point:
    """Where valid points are too thin to aim at, they often lie together."""
    near = {
        name: (max(box[name][0], valid[name] - _NEAR), min(box[name][1], valid[name] + _NEAR)) for name in part.free
    }
    aim = {name: valid[name] + rng.randint(-_NEAR, _NEAR) for name in part.free}
    try:
        return next(part.points(box | near, Budget(QUICK_BUDGET // 4), rng, aim), {})
    except OutOfBudgetError:
        return {}


def _in_slice(number: int, slices: int, length: int, rng: random.Random) -> int:
    return (number * length + rng.randrange(length)) // slices


def _all_if_few(part: Part, box: Box, limit: int) -> list[Point] | None:
    try:
        found = list(itertools.islice(part.points(box, Budget(QUICK_BUDGET + 100 * limit)), limit + 1))
    except OutOfBudgetError:
        return None
    return found if len(found) <= limit else None


def _every(scope: Scope, box: Box, reference: Point, count: int) -> Iterator[Point]:
    """At least `count` points of the box, or all of them. It yields those found before it gives up."""
    choices: list[list[Point]] = []
    gave_up = False
    for part in scope.problem.parts:
        found: list[Point] = []
        try:
            budget = Budget(DEFAULT_BUDGET + 50 * count * part.size)
            found.extend(itertools.islice(part.points(box, budget), count))
        except OutOfBudgetError:
            gave_up = True
        choices.append(found or [{}])
    for combination in itertools.product(*choices):
        yield reference | {name: value for piece in combination for name, value in piece.items()}
    if gave_up:
        raise OutOfBudgetError


def sizes(contract: Contract, axis: str, count: int = 1000, region: Region | None = None, *, z3: bool = True) -> Sizes:
    """Each size that the axis has in some valid request, from the smallest up."""
    check_count(count)
    scope = Scope(contract, region)
    axes = scope.space.references.axes(axis)
    if len(axes) != 1:
        raise InputError(f"{axis!r:.80} is not one axis; write one as x:2 or x.shape[2]")
    name = axes[0].value
    label, found = scope.space.labels[name], []
    status, reference = scope.reference(z3)
    if reference is None:
        return Sizes(status, label, [], status == "none")
    for point in _rising(scope, name, reference, z3):
        if point is None or len(found) == count:
            return Sizes("unknown" if len(found) < count else "found", label, found, False)
        contract.checker.answer(point)
        found.append(point[name])
    return Sizes("found", label, found, True)


def _rising(scope: Scope, name: str, reference: Point, z3: bool) -> Iterator[Point | None]:
    """A valid point for each value of a variable. None is giving up."""
    part = scope.problem.part_of.get(name)
    if part is None:
        yield reference
        return
    box, finder, misses = part.within(scope.box()), scope.finder(z3), 0
    low, high = box[name]
    while low <= high:
        try:
            budget = Budget(QUICK_BUDGET + 20 * part.size)
            point = Closest(reference | {name: low}, box | {name: (low, high)}, budget, name.__eq__).point(part)
            if point is None:
                return
        except OutOfBudgetError:
            status, point = finder.find(eq(symbol(name), low))
            if status == "none" and finder.find(symbol(name) >= low).status == "none":
                return
            misses += point is None
            if status == "unknown" or misses > 200:
                yield None
        if point is not None:
            yield reference | point
        low = (low if point is None else point[name]) + 1


def edges(contract: Contract, count: int = 200, region: Region | None = None, *, z3: bool = True) -> Edges:
    """The smallest valid request; and for each rule, requests that barely break it and the valid ones next to them."""
    check_count(count)
    scope = Scope(contract, region)
    status, reference = scope.reference(z3)
    found: dict[tuple[int, ...], Edge] = {}
    for point, why in _edge_points(contract, scope, reference) if reference is not None else ():
        request = scope.space.request(point)
        key = tuple(point[name] for name in scope.space.slots)
        if key not in found:
            verdict = contract.check(request, nearest=False)
            found[key] = Edge(request, verdict.admitted, why if verdict.admitted else verdict.message)
        if len(found) == count:
            break
    return Edges(status, list(found.values()))


def _edge_points(contract: Contract, scope: Scope, reference: Point) -> Iterator[tuple[Point, str]]:
    space, box = scope.space, scope.box()
    smallest = scope.problem.nearest(dict.fromkeys(space.slots, 0), Budget(QUICK_BUDGET), scope.limits).point
    yield smallest or reference, "the smallest valid request" if smallest else "a valid request"
    for part in contract.checker.problem.parts:
        for condition in part.conditions:
            others = [other for other in part.conditions if other is not condition]
            negated = Part(part.names, [*others, Condition(fails(condition.term))])
            # Once by moving anything, and once by moving each of its free variables alone.
            movers = [name for name in condition.names if name in part.free][:4] if len(condition.names) > 1 else []
            for held in ([], *([name for name in movers if name != mover] for mover in movers)):
                limits = box | {name: (reference[name], reference[name]) for name in held}
                if (outside := _nearest_in(negated, reference, limits)) is not None:
                    yield reference | outside, "a valid request"
                    if (inside := _nearest_in(part, outside, part.within(box))) is not None:
                        yield reference | inside, f"at the edge of {space.text(condition.term)}"
    for name, value in contract.checker.problem.pinned.items():
        yield from ((reference | {name: other}, "") for other in (value + 1, value - 1) if other >= 0)


def _nearest_in(part: Part, wanted: Point, box: Box) -> Point | None:
    try:
        return Closest(wanted, box, Budget(QUICK_BUDGET + 20 * part.size), lambda _: True).point(part)
    except OutOfBudgetError:
        return None
