import itertools
import random

from shapegate.guards import Assertion, Origin, Symbol, Trace
from shapegate.guards.deferred import forced_assertions
from shapegate.solver import and_, apply, const, eq, holds, not_, or_, symbol

n, m = symbol("n"), symbol("m")


def forced(make_conditions):
    trace = Trace({name: Symbol(name, 0) for name in "nm"}, [])
    u = trace.add_data_symbol("u", const(0), n, Origin("node nonzero"))
    v = trace.add_data_symbol("v", const(0), u, Origin("node unique"))
    trace.deferred = [Assertion(term, f"node {i}") for i, term in enumerate(make_conditions(u, v))]
    return trace, forced_assertions(trace)


def admitted(assertions):
    points = itertools.product(range(8), repeat=2)
    return {(a, b) for a, b in points if all(holds(x.term, {"n": a, "m": b}) for x in assertions)}


def possible(trace):
    points = [dict(zip("nmuv", p, strict=True)) for p in itertools.product(range(8), repeat=4) if p[3] <= p[2] <= p[0]]
    return {(p["n"], p["m"]) for p in points if all(holds(x.term, p) for x in trace.deferred)}


def test_common_conditions_are_projected_exactly():
    for make in [
        lambda u, v: [u >= 5],
        lambda u, v: [v > 2, u <= m],
        lambda u, v: [eq(v, m)],
        lambda u, v: [or_(m < 3, u >= 5)],
        lambda u, v: [u * m >= 12],
        lambda u, v: [u // 2 >= 2],
        lambda u, v: [apply("min", u, m) >= 3],
    ]:
        trace, assertions = forced(make)
        assert admitted(assertions) == possible(trace)
        assert {a.name for a in assertions} <= {"node 0", "node 1"}


def test_what_is_forced_never_refuses_an_input_that_could_pass():
    rng = random.Random(4)

    def number(leaves, depth):
        if not depth:
            return rng.choice([*leaves, const(rng.randint(-1, 4))])
        op = rng.choice(["add", "sub", "mul", "floordiv", "mod", "min", "max"])
        return apply(op, number(leaves, depth - 1), number(leaves, rng.randrange(depth)))

    def condition(leaves, depth):
        if not depth:
            return apply(rng.choice(["eq", "ne", "lt", "ge"]), number(leaves, rng.randrange(3)), number(leaves, 0))
        joined = rng.choice([and_, or_])(condition(leaves, depth - 1), condition(leaves, 0))
        return not_(joined) if rng.random() < 0.3 else joined

    narrowed = 0
    for _ in range(60):
        trace, assertions = forced(lambda u, v: [condition([u, v, n, m], rng.randrange(3)) for _ in range(2)])
        assert admitted(assertions) >= possible(trace)
        narrowed += len(admitted(assertions)) < 64
    assert narrowed > 15
