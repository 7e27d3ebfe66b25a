"""What spans settle, and the ratios of products, against every point of a small box."""

import itertools
import math
import random

from shapegate.solver import apply, const, holds, not_, symbol
from shapegate.solver.algebra.intset import INF, between
from shapegate.solver.algebra.polynomial import Algebra
from shapegate.solver.algebra.valuation import Valuation
from shapegate.solver.knowledge.facts import Facts
from shapegate.solver.knowledge.ratios import greatest_ratio
from shapegate.solver.knowledge.spans import Spans


def random_terms(rng):
    terms = [symbol("a"), symbol("b"), symbol("k"), *(const(rng.randint(-3, 6)) for _ in range(3))]
    for _ in range(8):
        op = rng.choice(["add", "sub", "mul", "mul", "floordiv", "mod"])
        terms.append(apply(op, rng.choice(terms), rng.choice(terms)))
    return terms


def test_a_settled_comparison_holds_at_every_point():
    rng, settled = random.Random(0), 0
    for _ in range(120):
        lows = {name: rng.randint(-2, 3) for name in "ab"}
        box = {name: (low, rng.choice([low + 1, low + 3, INF])) for name, low in lows.items()}
        values = [[*range(low, min(high, low + 3) + 1), *[10**80] * (high is INF)] for low, high in box.values()]
        points = [{"a": a, "b": b, "k": 2} for a, b in itertools.product(*values)]
        terms, conditions = random_terms(rng), []
        for _ in range(25):
            test = apply(rng.choice(["eq", "ne", "lt", "le", "gt", "ge"]), rng.choice(terms), rng.choice(terms))
            conditions.append(rng.choice([test, not_(test)]))
        spans = Spans({"k": 2}, lambda term, box=box: box[term.value] if term.op == "symbol" else None)
        left = {number for _, number in spans.unsettled(zip(conditions, itertools.count()))}
        for number, condition in enumerate(conditions):
            assert number in left or all(holds(condition, point) for point in points)
        settled += len(conditions) - len(left)
    assert settled > 300


def test_a_product_is_at_most_its_ratio_times_the_other():
    rng, compared = random.Random(1), 0
    for _ in range(300):
        facts = Facts(algebra := Algebra())
        symbols = [algebra.symbol(name) for name in "ab"]
        ranges = [range(low := rng.randint(0, 9), low + 18) for _ in symbols]
        for each, values in zip(symbols, ranges, strict=True):
            facts.grant(each, between(values[0], INF))
        atoms = symbols + [
            algebra.atom("floordiv", (rng.choice(symbols).poly + rng.randrange(d), algebra.const(d)))
            for d in (2, 2, 3, 4, 8)
        ]
        product, other = (tuple(rng.choices(atoms, k=rng.randint(1, 3))) for _ in range(2))
        if (ratio := greatest_ratio(facts, product, other)) is not None:
            compared += 1
            for point in itertools.product(*ranges):
                at = Valuation(dict(zip(symbols, point, strict=True))).__getitem__
                assert ratio[1] * math.prod(map(at, product)) <= ratio[0] * math.prod(map(at, other))
    assert compared > 50
