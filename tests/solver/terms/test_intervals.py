import math
import random

import pytest

from shapegate.solver import TooLargeError, apply, symbol
from shapegate.solver.terms.intervals import step_bounds, step_interval
from shapegate.solver.terms.operations import OPERATIONS
from shapegate.solver.terms.term import node

INF = math.inf
VALUES = {
    "i": [-(2**70), -9, -4, -3, -2, -1, 0, 1, 2, 3, 4, 7, 8, 2**70],
    "f": [-1e308, -7.5, -1.0, -0.1, 0.0, 0.1, 0.5, 1.0, 2.5, 1e308],
    "b": [False, True],
}
SIGNATURES = {
    "add sub mul floordiv mod truediv min max float_pow": ["ii", "ff"],
    "eq ne lt le gt ge": ["ii", "ff", "if"],
    "neg abs": ["i", "f"],
    "pow negative_pow": ["ii"],
    "isqrt float": ["i"],
    "sqrt float32 floor ceil trunc round isfinite": ["f"],
    "in": ["iii"],
    "not": ["b"],
    "and or": ["bb", "bbb"],
    "ite": ["bii", "bff", "bbb"],
}
SORTS = {op: sorts for ops, sorts in SIGNATURES.items() for op in ops.split()} | {"float_pow": ["ff"]}


def operation(op, sorts):
    names = {"i": "int", "f": "float", "b": "bool"}
    return apply(op, *[node("symbol", (), names[sort], False, "x") for sort in sorts])


def draw(rng, sort, open_ends):
    """An interval and a member."""
    low, member, high = sorted(rng.choices(VALUES[sort], k=3))
    if rng.random() < 0.2:
        low = high = member
    if open_ends and sort != "b":
        low, high = rng.choice([low, low, -INF]), rng.choice([high, high, INF])
    return (low, high), member


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("step", [step_interval, step_bounds])
def test_an_interval_holds_every_value(op, step):
    rng, checked = random.Random(op), 0
    for _ in range(1000):
        sorts = rng.choice(SORTS[op])
        intervals, members = zip(*[draw(rng, sort, step is step_interval) for sort in sorts], strict=True)
        found = step(operation(op, sorts), intervals)
        try:
            value = OPERATIONS[op].function(*members)
        except (ArithmeticError, ValueError, TooLargeError):
            continue
        assert found is None or found[0] <= value <= found[1], (intervals, members)
        checked += 1
    assert checked > 100


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        ("mul", [(0, 5), (1, INF)], (0, INF)),
        ("floordiv", [(0, INF), (2, INF)], (0, INF)),
        ("floordiv", [(-7, 9), (2, INF)], (-4, 4)),
        ("mod", [(0, INF), (1, 8)], (0, 7)),
        ("mod", [(2, 5), (6, INF)], (2, 5)),
        ("abs", [(-INF, 3)], (0, INF)),
        ("isqrt", [(5, INF)], (2, INF)),
        ("lt", [(-INF, 3), (4, INF)], (True, True)),
    ],
)
def test_one_open_end_keeps_the_other(op, args, expected):
    assert step_interval(operation(op, "i" * len(args)), args) == expected


def test_what_may_be_nan_has_no_bounds():
    real = apply("float", symbol("x"))
    assert step_bounds(real * real, [(-1.0, 1.0), (INF, INF)]) is None
    assert step_bounds(real <= real, [None, (INF, INF)]) == (False, True)
