import itertools
import random
from collections import Counter

import pytest
from random_terms import NAMES, RandomTerms, deep_term, python_value, shared_term

from shapegate.solver import apply, eq, ne, not_, or_, symbol
from shapegate.solver.search.z3_backend import find_point

x, y, z = map(symbol, NAMES)


@pytest.mark.parametrize("exact", [True, False])
def test_agrees_with_brute_force(exact):
    terms, statuses = RandomTerms(random.Random(6), exact=exact), Counter()
    box = [apply("abs", term) <= 2 for term in (x, y, z)]
    points = [dict(zip(NAMES, values, strict=True)) for values in itertools.product(range(-2, 3), repeat=3)]
    for _ in range(80):
        conditions = [terms.condition(3), terms.condition(2)]
        source = " and ".join(condition.source for condition in conditions)
        code = compile(source, "conditions", "eval")
        solutions = [point for point in points if python_value(code, point)]
        search = find_point(box + [condition.term for condition in conditions])
        assert search.status != "none" or not solutions, source
        assert search.status != "found" or search.point in solutions, source
        statuses[search.status] += 1
    assert min(statuses["found"], statuses["none"]) >= 15
    assert statuses["unknown"] <= 8


@pytest.mark.parametrize(("a", "b"), [(7, 2), (7, -2), (-7, 2), (-7, -2), (6, -2)])
def test_division_rounds_down(a, b):
    assert find_point([eq(x, a), eq(y, b), or_(ne(x // y, a // b), ne(x % y, a % b))]).status == "none"


def test_an_undefined_condition_is_false():
    assert find_point([eq(y, 0), not_(eq(x // y, 5))]).status == "none"
    assert find_point([eq(y, 0), eq(x, 1), or_(eq(y, 0), eq(x % y, 0))]).point == {"x": 1, "y": 0}


def test_floats_are_not_reals():
    resized = apply("floor", apply("float", x) * apply("truediv", 120, x))
    assert find_point([x >= 80, x <= 90, ne(resized, 120)]).point == {"x": 88}
    assert find_point([x >= 80, x <= 87, ne(resized, 120)]).status == "none"


def test_symbolic_powers():
    assert find_point([eq(apply("pow", 2, x), 64), x < 20]).point == {"x": 6}
    assert find_point([apply("pow", 2, x) < 1]).status == "none"
    assert find_point([x > 10**9, apply("pow", 2, x) > 0]).status == "unknown"


def test_the_point_gives_every_symbol():
    search = find_point([eq(symbol("div"), 3), eq(symbol("größe") * 0, 0)])
    assert (search.status, set(search.point), search.z3_calls) == ("found", {"div", "größe"}, 1)
    assert find_point([]).point == {}


def test_numbers_too_long_for_str():
    assert find_point([eq(x, -(2**20_000))]).point["x"] + 2**20_000 == 0


def test_hard_questions_are_unknown():
    assert find_point([eq(x * x * x + y * y * y + z * z * z, 33)]).status == "unknown"
    assert find_point([x * y > 5, x > y], effort=1).status == "unknown"


def test_earlier_questions_do_not_change_the_answer():
    question = [x * y > 100, eq((x + y) % 7, 3)]
    first = find_point(question)
    find_point([x * z > 5, y < z])
    assert first.status == "found"
    assert find_point(question) == first


def test_deep_and_shared_terms():
    term, function = deep_term(3000)
    assert find_point([eq(x, 5), ne(term, function(5))]).status == "none"
    term, _ = shared_term(40)
    assert find_point([eq(y, 0), term > 0]).status == "none"


def test_repeated_squaring_is_not_expanded():
    square = x
    for _ in range(200):
        square = square * square
    assert find_point([square > 1, square < 1]).status == "none"
    assert find_point([eq(x, -1), square > 1]).status != "found"
