"""Judges `minimize` and `Solver` on a JSON trace, by Python's `eval` of its text. A wrong answer is a `Fault`."""

import itertools
import json
import math
import random
import re
from collections import Counter

from python_source import SCOPE, conditions_of, conjunction, naturals_of, value_of

from shapegate.frontends import parse, parse_condition
from shapegate.guards import minimize
from shapegate.solver import Solver, and_, not_, or_, symbol, to_python
from shapegate.solver.search.z3_backend import find_point
from shapegate.solver.terms.definedness import definedness

BOX_POINTS = 1500  # a larger box is sampled
BOX_SAMPLE = 300
VALUE_POINTS = 100
MOVES = 100
EDGES = 4
Z3_EFFORT = 30_000
LARGE = (17, 64, 100, 255, 65536, 2**31 - 1, 2**53 + 1, 2**64 + 3, -100, -(2**53) - 1)


class Fault(Exception):
    """Its arguments are the kind of fault, and the details."""


def require(condition, kind, *details):
    if not condition:
        raise Fault(kind, *details)


class _Space:
    """The points worth trying: a whole small box, then walks along the edges of the valid set."""

    def __init__(self, document, centre):
        self.document, self.names, self.naturals = document, list(document["symbols"]), naturals_of(document)
        self.centre = {name: centre[name] for name in self.names}
        self.source = conjunction(conditions_of(document).values())

    def contains(self, point):
        return min(map(point.__getitem__, self.naturals), default=0) >= 0

    def is_valid(self, point):
        return self.contains(point) and bool(value_of(self.source, point))

    def points(self, sources, starts=()):
        """The box, and walks from `starts`. Equations among `sources` are kept true on the way."""
        rng = random.Random(0)
        box, points = self._box(rng), [self.centre, *starts]
        valid = [point for point in box if value_of(self.source, point)]
        pool = [*points, *rng.sample(valid, min(len(valid), 6))]
        # A guard's exponent may be small only where the guards before it hold.
        matches = (re.fullmatch(r"([a-z]\w*) == ([^=<>]+)", source) for source in sources if "**" not in source)
        equations = [match.groups() for match in matches if match]
        for _ in range(MOVES if self.names else 0):
            base, name = rng.choice(pool), rng.choice(self.names)
            old = base[name]
            near = [0, 1, 2, old + 1, old - 1, -old, 2 * old, old + rng.choice([2, 4, 6, 8, 24]), rng.choice(LARGE)]
            value = rng.choice([*near, base[rng.choice(self.names)], rng.randint(0, 40)])
            point = self._move(base, name, value, equations if rng.random() < 0.8 else ())
            points.append(point)
            if self.is_valid(point) and max(map(abs, point.values())) < 2**200:
                pool.append(point)
        for _ in range(EDGES if self.names else 0):
            points += self._edge(rng.choice(pool), rng.choice(self.names), rng.choice([1, 1, 24, -1]), equations)
        smallest = min(valid or pool, key=lambda point: sum(map(abs, point.values())))
        for limit in dict.fromkeys(re.findall(r"\b\d{3,60}\b", " ".join(sources))):
            for name, offset in itertools.product(self.names, (-1, 0, 1)):
                points.append(self._move(smallest, name, int(limit) + offset, equations))
        return box + [point for point in points if self.contains(point)]

    def _box(self, rng):
        ranges = []
        reach = {1: 40, 2: 12}.get(len(self.names), 5)
        for name, fields in self.document["symbols"].items():
            low, high = fields.get("min", 0), fields.get("max")
            low = min(-reach, self.centre[name] - 2) if low is None else low - (name not in self.naturals)
            ranges.append(range(low, (max(low, self.centre[name]) + reach if high is None else high + 1) + 1))
        if math.prod(map(len, ranges)) <= BOX_POINTS:
            box = itertools.product(*ranges)
        else:
            box = zip(*(rng.choices(values, k=BOX_SAMPLE) for values in ranges), strict=True)
        return [dict(zip(self.names, values, strict=True)) for values in box]

    def _move(self, base, name, value, equations):
        point = base | {name: value}
        for dependent, source in [*equations, *equations]:
            if dependent != name and type(result := value_of(source, point)) is int and abs(result) < 2**200:
                point[dependent] = result
        return point

    def _edge(self, base, name, step, equations):
        def at(count):
            return self._move(base, name, base[name] + count * step, equations)

        good, bad = 0, 2**32
        if self.is_valid(at(bad)):
            return [at(bad)]
        while bad - good > 1:
            middle = (good + bad) // 2 if bad < 4 * good + 4 else 2 * good + 1
            good, bad = (middle, bad) if self.is_valid(at(middle)) else (good, middle)
        return [at(good), at(bad)]


def _holding(terms):
    return and_(*(and_(definedness(term), term) for term in terms))


def judge_minimize(document, centre, *, z3=False, prove=False):
    """Counts of what was checked. `z3` is the minimizer's option; `prove` has z3 look for a difference too."""
    trace = parse(json.dumps(document))
    result = minimize(trace, z3=z3)
    space, report = _Space(document, centre), result.to_json()
    exprs = [guard["expr"] for guard in report["guards"]]
    tally = Counter(guards=len(exprs), conflicts=int("conflict" in report), with_z3=int(result.stats.z3_calls > 0))
    require(z3 or not result.stats.z3_calls, "z3 was called though it is off")

    example = {name: fields["example"] for name, fields in document["symbols"].items() if "example" in fields}
    if len(example) < len(space.names) or not space.is_valid(example):
        require(not result.example, "an invalid example is trusted", result.example)
        example = {}
    starts = [] if result.valid_point is None else [result.valid_point]
    require(all(map(space.is_valid, starts)), "the valid point is not valid", *starts)
    for index, guard in enumerate(report["guards"]):
        origins = {origin["name"] for origin in guard["from"]}
        require(origins and origins <= conditions_of(document).keys(), "wrong origins", guard)
        if guard["witness"] is not None:
            starts.append(example | guard["witness"])
            _check_witness(space, exprs, index, starts[-1])
            tally["witnessed"] += 1
    require(report["minimal"] == (tally["witnessed"] == len(exprs)), "`minimal` disagrees with the witnesses")

    if prove:
        source, guards = _holding(a.term for a in trace.assertions), _holding(g.term for g in result.guards)
        difference = or_(and_(source, not_(guards)), and_(guards, not_(source)))
        search = find_point([*(symbol(name) >= 0 for name in space.naturals), difference], effort=Z3_EFFORT)
        tally["proved_by_z3"] += search.status == "none"
        starts += [] if search.point is None else [space.centre | search.point]

    points = space.points([*exprs, *document["asserts"]], starts)
    tally.update(_compare(space, exprs, report["outputs"], points))
    if "conflict" in report:
        named = conjunction(conditions_of(document)[origin["name"]] for origin in report["conflict"])
        for point in points:
            require(not value_of(named, point), "the conflict set holds", report["conflict"], point)
    return tally


def _check_witness(space, exprs, index, point):
    require(point.keys() == set(space.names) and space.contains(point), "a witness is outside the domain", point)
    values = [value_of(expr, point) for expr in exprs]
    alone = all(values[:index]) and values[index] is False and all(value is not False for value in values[index + 1 :])
    require(alone, "a witness does not fail its guard alone", exprs[index], point, exprs)


def _compare(space, exprs, outputs, points):
    in_order, valid_points = compile(conjunction(exprs), "guards", "eval"), []
    for point in points:
        try:
            admitted = bool(eval(in_order, SCOPE, dict(point)))
        except (ArithmeticError, ValueError) as error:
            raise Fault("the guards raise", error, point, exprs) from None
        if admitted != bool(value_of(space.source, point)):
            raise Fault("false admit" if admitted else "false reject", point, exprs)
        if admitted:
            valid_points.append(point)
    for name, shape in space.document["outputs"].items() if valid_points else ():
        for source, size in zip(shape, outputs[name], strict=True):
            _check_same_value("wrong output", source, size, valid_points)
    return {"valid_points": len(valid_points), "invalid_points": len(points) - len(valid_points)}


def _spread(points):
    return points[:: 1 + len(points) // VALUE_POINTS]


def _check_same_value(kind, source, simplified, points):
    for point in _spread(points):
        expected = value_of(source, point)
        if expected is not None and value_of(simplified, point) != expected:
            raise Fault(kind, source, simplified, point)


def judge_solver(document, centre, *, z3=False):
    """Assumes all but the last assertion, with questions in between, and asks about that one and the outputs."""
    claims = [claim for source in document["asserts"][-1:] for claim in (source, f"not ({source})")]
    assumed = document | {"asserts": document["asserts"][:-1]}
    trace, space, solver = parse(json.dumps(assumed)), _Space(assumed, centre), Solver(z3=z3)
    sizes = list(zip(document["outputs"]["out"], trace.outputs["out"].shape, strict=True))
    for name in space.naturals:
        solver.assume(symbol(name) >= 0)
    for assertion in trace.assertions:
        # Neither a copy's assumptions nor an earlier answer may leak into later answers.
        solver.copy().assume(not_(assertion.term))
        for _, term in sizes[:1]:
            solver.bounds(solver.simplify(term))
        solver.assume(assertion.term)

    valid = [point for point in space.points(assumed["asserts"]) if value_of(space.source, point)]
    for source, term in sizes:
        _check_same_value("wrong simplification", source, to_python(solver.simplify(term)), valid)
        low, high = solver.bounds(term)
        for point in _spread(valid):
            value = value_of(source, point)
            within = value is None or ((low is None or low <= value) and (high is None or value <= high))
            require(within, "wrong bounds", source, (low, high), point)

    tally = Counter()
    for claim, near in zip(claims, (None, space.centre), strict=False):
        term = parse_condition(claim, trace)
        _check_same_value("wrong simplification", claim, to_python(solver.simplify(term)), valid)
        search, answer = solver.find(term, near=near), solver.entails(term, near=near)
        _check_search("find", search.status == "none", search.point, claim, True, space, valid)
        _check_search("entails", answer.verdict == "implied", answer.counterexample, claim, False, space, valid)
        require((search.status == "found") == (search.point is not None), "a status without its point", search)
        require((answer.verdict == "not-implied") == (answer.counterexample is not None), "no counterexample", answer)
        tally.update([f"find_{search.status}", f"entails_{answer.verdict}"])
    return tally


def _check_search(question, says_none, found, claim, wanted, space, valid):
    """A search for a valid point at which the claim's truth is `wanted`."""
    if found is not None:
        point = space.centre | found  # a symbol that nothing mentions may be left out
        is_right = space.is_valid(point) and bool(value_of(claim, point)) == wanted
        require(is_right, f"{question} gives a wrong point", claim, found)
    for point in valid if says_none else ():
        require(bool(value_of(claim, point)) != wanted, f"{question} misses a point", claim, point)
