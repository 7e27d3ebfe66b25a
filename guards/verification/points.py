"""Points at which to compare guards with their trace: near the edges of what they admit, where a wrong one shows."""

import random
from collections.abc import Callable, Iterator, Sequence

from ...solver import Evaluator, Point, Term, TooLargeError
from .rewriter import Rewriter, conjuncts, definitions_in

_FAR = 2**40


def sample_points(
    guards: Sequence[Term], starts: Sequence[Point], is_admitted: Callable[[Point], bool], seed: int
) -> Iterator[Point]:
    """An endless walk from `starts`. The symbols that the guards' equations define mostly follow the one that moves."""
    yield from starts
    rng, pool, names = random.Random(seed), list(starts), list(starts[0])
    definitions = Rewriter(definitions_in(conjuncts(guards))).definitions
    free = [name for name in names if name not in definitions] or names

    def moved(base: Point, name: str, value: int) -> Point:
        point = base | {name: value}
        evaluator = Evaluator(point)
        try:
            values = {other: evaluator.value(term) for other, term in definitions.items() if other != name}
        except TooLargeError:
            return point
        return point | {other: int(value) for other, value in values.items() if value is not None}

    edges = [starts[0]]  # a fault often needs one symbol at its limit, and another at some odd value
    while names:
        base = rng.choice([pool[0], pool[-1], rng.choice(pool), rng.choice(edges), rng.choice(edges)])
        name = rng.choice(rng.choice([free, free, names]))
        old = base[name]
        if rng.random() < 0.2:
            # Bisect in steps that keep the usual congruences.
            step, good, bad = rng.choice([1, -1]) * rng.choice([1, 1, 32, abs(old) or 1]), 0, _FAR
            while bad - good > 1:
                middle = (good + bad) // 2 if bad <= 8 * good + 1 else 8 * good + 1
                good, bad = (middle, bad) if is_admitted(moved(base, name, old + middle * step)) else (good, middle)
            points = [moved(base, name, old + count * step) for count in (bad, good)]
            edges += [points[-1]] if good else []
        elif rng.random() < 0.4:
            points = [moved(base, name, old + rng.randint(-abs(old) - 8, abs(old) + 8))]
        else:
            near = [old + rng.choice([1, -1]) * 2 ** rng.randrange(7), 2 * old, old // 2, base[rng.choice(names)]]
            near.append(1 << max(old.bit_length() - 1, 0))  # limits are often powers of two, and met only by such
            points = [moved(base, name, rng.choice([*near, *near, -1, 0, 1, 2]))]
        yield from points
        if is_admitted(points[-1]):
            pool.append(points[-1])
