import math
import random

import pytest
from random_terms import RandomTerms, deep_term, python_value, same_value, samples, shared_term

from shapegate.solver import (
    FALSE,
    TRUE,
    Solver,
    TooLargeError,
    and_,
    apply,
    const,
    eq,
    evaluate,
    holds,
    ite,
    or_,
    symbol,
)
from shapegate.solver.terms.operations import OPERATIONS
from shapegate.solver.terms.term import postorder, substitute, symbols_of

x, y = symbol("x"), symbol("y")


@pytest.mark.parametrize("extreme", [False, True])
def test_values_are_pythons(extreme):
    used = set()
    for term, point, expected in samples(random.Random(1), 1500, extreme=extreme):
        assert same_value(evaluate(term, point), expected), (term, point)
        assert expected is None or type(expected).__name__ == term.sort
        assert expected is not None or term.partial
        used.update(part.op for part in postorder([term]))
    assert used >= set(OPERATIONS)


def test_substituting_is_evaluating_in_two_steps():
    terms = RandomTerms(random.Random(2))
    for _ in range(600):
        sample, point = terms.any(3), terms.point()
        [replaced] = substitute([sample.term], {"x": y + 1, "y": x, "z": 2})
        moved = {"x": point["y"] + 1, "y": point["x"], "z": 2}
        assert same_value(evaluate(replaced, point), python_value(sample.source, moved)), sample.source


def test_a_branch_that_is_not_reached_may_be_undefined():
    point = {"x": 6, "y": 0}
    assert holds(or_(eq(y, 0), eq(x % y, 0)), point)
    assert evaluate(or_(eq(x % y, 0), eq(y, 0)), point) is None
    assert evaluate(ite(eq(y, 0), 7, x // y), point) == 7


def test_constants_fold_without_hiding_an_undefined_step():
    assert (const(7) // -2).value == -4
    assert or_(x > 0, TRUE) is TRUE
    assert and_(x > 0, FALSE) is FALSE
    assert evaluate(const(1) // 0, {}) is None
    assert evaluate(or_(x // y > 0, TRUE), {"x": 1, "y": 0}) is None


def test_float_overflow_is_undefined_only_where_python_raises():
    assert evaluate(apply("float", x), {"x": 2**1024}) is None
    infinite = apply("float", x) * 1e308
    assert evaluate(infinite, {"x": 10}) == math.inf
    assert evaluate(apply("floor", infinite), {"x": 10}) is None


def test_a_number_too_large_to_compute_is_not_undefined():
    power = apply("pow", 2, x)
    with pytest.raises(TooLargeError):
        holds(power > 0, {"x": 10**9})
    assert holds(or_(x > 5, power > 0), {"x": 10**9})


def test_depth_is_not_limited_by_the_stack():
    term, function = deep_term(10_000)
    assert evaluate(term, {"x": 5}) == function(5)
    assert substitute([term], {"x": 5})[0].value == function(5)


def test_shared_subterms_are_visited_once():
    term, function = shared_term(200)
    assert symbols_of(term) == ["x", "y"]
    assert evaluate(term, {"x": 5, "y": 1009}) == function(5, 1009)
    assert len(list(postorder(substitute([term], {"x": y})))) <= len(list(postorder([term])))


def test_a_term_has_no_truth_value():
    with pytest.raises(TypeError):
        bool(x > 0)


def test_equality_builds_a_condition():
    for point in ({"x": 2, "y": 2}, {"x": 3, "y": 2}):
        a, b = point.values()
        built = [x % 2 == 0, 1 != x % 2, x == y, x != y, x == 2.0, (x > 2) == (y > 2)]  # noqa: SIM300
        expected = [a % 2 == 0, a % 2 != 1, a == b, a != b, a == 2.0, (a > 2) == (b > 2)]
        assert [evaluate(condition, point) for condition in built] == expected
    solver = Solver(z3=False)
    solver.assume(x % 4 == 0)
    solver.assume(x == y)
    assert solver.entails(y % 2 == 0).verdict == "implied"


@pytest.mark.parametrize("condition", [x % 2 == 0, x != 1, const(1) == 1], ids=repr)
def test_an_equation_with_a_number_has_no_truth_value(condition):
    with pytest.raises(TypeError, match="`eq`"):
        bool(condition)


def test_containers_find_terms_by_identity():
    assert [None, "x", x, y].index(y) == 3
    assert x + 1 not in [x, y]
    assert (x, y) == (x, y) != (y, x)
    assert {x: 1, y: 2}[y] == 2
