import itertools
import math
import random

import pytest
from random_terms import deep_term, same_value, samples, shared_term

from shapegate.solver import TRUE, Evaluator, apply, evaluate, symbol
from shapegate.solver.terms.definedness import FLOAT_LIMIT, definedness, totalised
from shapegate.solver.terms.term import postorder

x, y = symbol("x"), symbol("y")


@pytest.mark.parametrize("extreme", [False, True])
def test_definedness_is_true_exactly_where_python_does_not_raise(extreme):
    outcomes = set()
    for term, point, expected in samples(random.Random(3), 500, extreme=extreme):
        assert evaluate(definedness(term), point) is (expected is not None), (term, point)
        outcomes.add(expected is None)
    assert outcomes == {False, True}


@pytest.mark.parametrize("extreme", [False, True])
def test_a_totalised_term_agrees_and_is_defined_throughout(extreme):
    for term, point, expected in samples(random.Random(4), 300, extreme=extreme):
        total, evaluator = totalised(term), Evaluator(point)
        assert all(evaluator.value(part) is not None for part in postorder([total])), (term, point)
        assert expected is None or same_value(evaluator.value(total), expected), (term, point)


@pytest.mark.parametrize("divisor", [1, -1, 3, -(2**70) - 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_true_division_overflows_at_the_exact_edge(divisor, sign):
    quotient = apply("truediv", x, y)
    for distance, defined in [(-1, True), (0, False)]:
        point = {"x": sign * (FLOAT_LIMIT * abs(divisor) + distance), "y": divisor}
        assert (evaluate(quotient, point) is not None) is defined
        assert evaluate(definedness(quotient), point) is defined


def test_a_float_power_overflows_at_the_exact_edge():
    defined = definedness(apply("float_pow", 2.0, apply("float", x)))
    assert [evaluate(defined, {"x": n}) for n in (-5000, 1023, 1024)] == [True, True, False]


@pytest.mark.parametrize("constant", [-3.0, -0.5, 0.0, 0.25, 0.5, 0.75, 1.0, 2.0, math.inf])
def test_a_scaled_power_is_defined_where_python_computes_it(constant):
    sizes = -(2**1010), -1, 0, 1, 2, 1020, 2**510, 2**991, 2**1010, FLOAT_LIMIT - 1, FLOAT_LIMIT
    orders = (1, -1) if 0 < constant < math.inf else (1,)  # a constant base is positive
    for inner, outer, order, n in itertools.product((1.0, 2.0**32), (1.0, 4096.0), orders, sizes):
        term = apply("floor", apply("float_pow", *(apply("float", x) * inner, constant)[::order]) * outer)
        try:
            expected = math.floor(math.pow(*(n * inner, constant)[::order]) * outer) is not None
        except (ArithmeticError, ValueError):
            expected = False
        assert evaluate(definedness(term), {"x": n}) is expected, (term, n)


def test_division_by_a_constant_needs_no_condition():
    assert definedness(x // 4 + x % -3 > 0) is TRUE


def test_deep_and_shared_terms():
    deep = (x // y + deep_term(5000)[0]) // y
    for term in (deep, shared_term(2000)[0]):
        assert [evaluate(definedness(term), {"x": 1, "y": n}) for n in (0, 7)] == [False, True]
        assert evaluate(totalised(term), {"x": 1, "y": 7}) == evaluate(term, {"x": 1, "y": 7})
