import math
import random

import pytest
from random_terms import deep_term, python_value, same_value, samples, shared_term

from shapegate.solver import and_, apply, const, eq, ite, not_, or_, symbol, to_python
from shapegate.solver.terms import python_source

x, y, z = symbol("x"), symbol("y"), symbol("z")


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("named_steps", [False, True])
def test_source_has_the_value_of_its_term(extreme, named_steps, monkeypatch):
    if named_steps:
        monkeypatch.setattr(python_source, "MAX_DEPTH", 2)
    for term, point, expected in samples(random.Random(5), 300, extreme=extreme):
        if expected is not None:
            assert same_value(python_value(to_python(term), point), expected), (term, point)


@pytest.mark.parametrize(
    ("term", "source"),
    [
        (x * (y // 2), "x * (y // 2)"),
        (x * y // 2, "(x * y) // 2"),
        (x - (y - z), "x - (y - z)"),
        (x - y - z, "x - y - z"),
        (apply("pow", -x, 2), "(-x) ** 2"),
        (apply("pow", -2, x), "(-2) ** x"),
        (eq(x % 16, 0), "x % 16 == 0"),
        (and_(const(2) <= x, x <= 65535), "2 <= x <= 65535"),
        (not_(apply("in", x, 3)), "x not in (3,)"),
        (and_(or_(x > 0, y > 0), z > 0), "(x > 0 or y > 0) and z > 0"),
        (ite(x > 0, x, y) + 1, "(x if x > 0 else y) + 1"),
    ],
)
def test_parentheses(term, source):
    assert to_python(term) == source


def test_symbols_can_be_respelled():
    assert to_python(x + y, {"x": "shape[0]"}) == "shape[0] + y"


@pytest.mark.parametrize(
    "value", [math.inf, -math.inf, math.nan, 2**1024 - 2**970 - 1, 2**970 - 2**1024, -(7**9000)], ids=range(6)
)
def test_unusual_constants(value):
    assert same_value(python_value(to_python(const(value)), {}), value)


def test_a_deep_term_is_within_what_python_parses():
    term, function = deep_term(5000)
    assert python_value(to_python(term), {"x": 5}) == function(5)


@pytest.mark.parametrize("length", [500, 5000])
def test_a_long_sum_is_within_what_python_parses(length):
    assert python_value(to_python(sum([x] * length, y)), {"x": 2, "y": 1}) == 2 * length + 1


def test_a_shared_term_is_not_expanded():
    term, function = shared_term(200)
    source = to_python(ite(eq(y, 0), -1, term))
    assert len(source) < 200 * 200
    assert python_value(source, {"x": 5, "y": 1009}) == function(5, 1009)
    assert python_value(source, {"x": 5, "y": 0}) == -1


def test_step_names_do_not_capture_symbols():
    term = symbol("_1")
    for _ in range(30):
        term = term + term + symbol("_1")
    assert python_value(to_python(term), {"_1": 1}) == 2**31 - 1
