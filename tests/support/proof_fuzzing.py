"""Feeds the checker right steps and nearly right ones, and holds each fact that it accepts against brute force."""

import random
from collections import Counter
from itertools import product
from math import prod

from random_terms import NAMES, RandomTerms, Sample, python_value

from shapegate.guards.verification.checker.calls import outcome
from shapegate.guards.verification.checker.replay import BadRecordError, Checker, Goal, replay
from shapegate.guards.verification.checker.runs import NoTableError
from shapegate.guards.verification.search.finder import find_record
from shapegate.solver import not_, symbol

BOX = [dict(zip(NAMES, values, strict=True)) for values in product(range(-5, 6), range(-3, 4), (-2, 0, 1))]
FAR = [dict(zip(NAMES, values, strict=True)) for values in product((-37, 101), (-20, 3, 64), (-9, 19))]
POINTS = BOX + FAR


class UnsoundError(AssertionError):
    pass


class Meaning:
    """The values of polynomials at some points, by what their variables are said to mean."""

    def __init__(self, ring, points):
        self.ring, self.points, self._columns = ring, points, {}

    def __call__(self, p):
        total = [0] * len(self.points)
        for monomial, c in p.terms.items():
            rows = zip(total, *map(self._column, monomial), strict=True)
            total = [before + c * prod(factors) for before, *factors in rows]
        return total

    def _column(self, number):
        if number not in self._columns:
            kind, label, args, _ = self.ring.variables[number]
            if kind == "free":
                kind, *label = label
            meaning = {
                "symbol": lambda point: point[label[0]],
                "large": lambda _, value: value,
                "test": lambda _, value: int(value >= 0),
                "quotient": lambda _, n, d: n // d if d else 0,
                "call": lambda _, *values: outcome(label, values),
            }[kind]
            self._columns[number] = list(map(meaning, self.points, *map(self, args)))
        return self._columns[number]


def _where_true(sample):
    code = compile(sample.source, "sample", "eval")
    return {index for index, point in enumerate(POINTS) if python_value(code, point)}


def _case(rng):
    """Premises that mostly hold at one point, and goals of which many hold wherever the premises do."""
    style = rng.choice([{"exact": True}, {"exact": True}, {}, {"extreme": True}])
    terms, point = RandomTerms(rng, **style), rng.choice(BOX)

    def condition():
        sample = terms.condition(rng.choice([1, 2, 2, 3]))
        return sample if python_value(sample.source, point) else Sample(not_(sample.term), f"not {sample.source}")

    premises = []
    for name, value in point.items():
        low, high = value - rng.randint(0, 3), value + rng.randint(0, 3)
        bounds = [Sample(symbol(name) >= low, f"{name} >= {low}"), Sample(symbol(name) <= high, f"{name} <= {high}")]
        premises += [bound for bound in bounds if rng.random() < 0.6]
    premises += [condition() for _ in range(rng.randint(1, 3))]
    counts = sorted(rng.choice([len(premises), len(premises), rng.randint(0, len(premises))]) for _ in range(5))
    return premises, [(rng.choice([condition(), condition(), rng.choice(premises)]), count) for count in counts]


def _invented_step(rng, checker, record, pool, premises, goals):
    ring = record.ring
    facts = list(checker._facts) or [ring.zero]

    def anything():
        p = rng.choice(pool)
        return rng.choice([p, p, -p, p + rng.choice(pool), p * rng.choice([2, 3, -2])]) + rng.choice([0, 0, 1, -1, 3])

    def fact():
        return rng.choice(rng.choice([facts, facts[-4:]])) if rng.random() < 0.85 else anything()

    def factor():
        return rng.choice([ring.one, ring.one, ring.number(rng.randint(-1, 3)), fact()])

    p, scale = anything(), rng.choice([1, 1, 2, 3, 0, -1])
    variable = rng.choice(p.variables or [0]) if rng.random() < 0.3 else rng.randrange(len(NAMES))
    products = [(factor(), fact()) for _ in range(rng.randint(1, 2))]
    total = sum((a * b for a, b in products), ring.zero)
    nearly = ring.poly({monomial: c // (scale or 1) for monomial, c in total.terms.items()}) - rng.choice([0, 0, 1])
    n, d = rng.choice([v.args for v in ring.variables if v.kind == "quotient"] + [(p, fact() + rng.randint(0, 2))])
    split, *branches = rng.choice([step[1:] for step in record.steps if step[0] == "cases"] or [(p,)])
    branches += [[("conclude", rng.randrange(len(goals)))], []]
    return rng.choice([
        ("cases", rng.choice([split, split + 1, split - 1, fact()]), rng.choice(branches), rng.choice(branches)),
        ("combine", nearly, scale, products),
        ("combine", nearly, scale, products),
        ("test", rng.choice([v.args[0] for v in ring.variables if v.kind == "test"] + [p])),
        ("divide", n, d, rng.choice([ring.quotient(n, d), ring.zero]) + rng.randint(-1, 2)),
        ("narrow", variable, fact()),
        ("tabulate", variable, p),
        ("tabulate", variable, p + rng.randint(0, 6)),
        rng.choice([("suppose", p), ("suppose", ~fact()), ("absurd",)]),
        ("absurd",),
        ("equal", p, p + rng.choice([fact(), -fact()])),
        (rng.choice(["read", "conclude", "conclude"]), rng.randrange(-1, len(goals))),
        ("premise", rng.randrange(-1, len(premises))),
    ])  # fmt: skip


def run(seed):
    """Counts what was accepted and refused. Raises `UnsoundError` if anything false was accepted."""
    rng, counts = random.Random(seed), Counter()
    samples, claims = _case(rng)
    premises, goals = [sample.term for sample in samples], [Goal(sample.term, count) for sample, count in claims]
    valid = [set(range(len(POINTS)))]  # under no premise, the first, the first two, and so on
    for sample in samples:
        valid.append(valid[-1] & _where_true(sample))
    true_goals = {number for number, (sample, count) in enumerate(claims) if valid[count] <= _where_true(sample)}

    record = find_record(premises, goals, (), {})
    proved = replay(premises, goals, record)
    counts.update({"goals": len(goals), "goals that hold at every point": len(true_goals), "goals proved": len(proved)})

    ring, steps = record.ring, list(record.steps[:300])
    pool = [ring.symbol(name) for name in NAMES] + [ring.poly({(v,): 1}) for v in range(len(ring.variables))][:30]
    checker, meaning = Checker(ring, premises, goals), Meaning(ring, [POINTS[index] for index in sorted(valid[-1])])
    scopes, place = [range(len(meaning.points))], 0  # the points at which the open suppositions hold
    for _ in range(len(steps) + 100):
        is_invented = place == len(steps) or rng.random() < 0.3
        name, *args = _invented_step(rng, checker, record, pool, premises, goals) if is_invented else steps[place]
        place, before = place + (not is_invented), set(checker._facts)
        try:
            getattr(checker, name)(*args)
        except (BadRecordError, NoTableError, LookupError):
            counts["steps refused"] += 1
            continue
        counts.update(["steps accepted", name])
        if name == "suppose":
            values = meaning(args[0])
            scopes.append([index for index in scopes[-1] if values[index] >= 0])
        elif name == "absurd":
            scopes.pop()
            before = set()  # what is left must hold without the supposition
        if name == "equal" and meaning(args[0]) != meaning(args[1]):
            raise UnsoundError(f"seed {seed}: a false equation was accepted")
        for values in map(meaning, checker._facts.keys() - before):
            if any(values[index] < 0 for index in scopes[-1]):
                raise UnsoundError(f"seed {seed}: `{name}` gave a false fact")
    if not proved | checker.proved <= true_goals:
        raise UnsoundError(f"seed {seed}: a false goal was proved")
    return counts
