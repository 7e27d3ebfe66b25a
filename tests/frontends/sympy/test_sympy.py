import random

import pytest
import sympy
from needs import need_module
from random_sources import python_expression
from sympy import Eq, Max, Mod, Piecewise, Rational, ceiling, floor, sqrt

from shapegate.frontends import from_sympy, to_sympy, trace_from_sympy
from shapegate.guards import InputError, LimitError, Symbol
from shapegate.guards.syntax.parser import parse_expression
from shapegate.solver import evaluate, symbol, to_python

x, y = sympy.symbols("x y", integer=True)
POINTS = [{"x": a, "y": b} for a in (-7, 0, 1, 4, 9, 10) for b in (-2, 1, 3)]


def substituted(expression, point):
    value = expression.xreplace({x: sympy.Integer(point["x"]), y: sympy.Integer(point["y"])})
    return bool(value) if value in (sympy.true, sympy.false) else int(value) if value.is_Integer else float(value)


@pytest.mark.parametrize(
    "expression",
    [
        floor(x / 3 + Rational(1, 2)) - ceiling(x / y),
        Mod(x, y) + abs(x - y) * sympy.sign(x) + x**3,
        floor(Mod(x / 2, Rational(3, 4)) * 8),
        Max(x / 2, y, 1) > sympy.Min(x, y),
        ceiling(2 * sqrt(x**2 + 1) / y),
        sqrt(2) * x < y,
        floor(2**y * x),
        Piecewise((x, x > y), (floor(y / 2), Eq(y, 3)), (0, True)),
        sympy.Implies(x > 1, sympy.Xor(y > 1, sympy.Ne(x, 4))) & ~sympy.Equivalent(x > 0, y < 0),
        floor(0.7 * x),
    ],
    ids=str,
)
def test_expressions_mean_what_sympy_computes(expression):
    term = from_sympy(expression)
    assert [evaluate(term, point) for point in POINTS] == [substituted(expression, point) for point in POINTS]


def check_round_trips(seed, rounds):
    rng, compared = random.Random(seed), 0
    for _ in range(rounds):
        source = f"{rng.choice(['int', 'bool', 'float'])}({python_expression(rng, 2)})"
        term = parse_expression(source, symbol)
        expression = to_sympy(term)
        defined = [point for point in rng.sample(POINTS, 4) if evaluate(term, point) is not None]
        for point in defined:
            compared += 1
            assert evaluate(from_sympy(expression), point) == evaluate(term, point), (source, point)
            if not term.partial:  # SymPy raises on a zero divisor, even in a branch that is not taken
                assert substituted(expression, point) == evaluate(term, point), (source, point)
    return compared


def test_terms_survive_a_round_trip():
    assert check_round_trips(seed=1, rounds=100) > 200


def test_a_zero_divisor_in_one_branch_survives_a_round_trip():
    term = from_sympy(to_sympy(parse_expression("x // (y != x) + (x - x) % 4", symbol)))
    assert [evaluate(term, {"x": 5, "y": y}) for y in (4, 5)] == [5, None]


def test_integer_terms_become_ordinary_sympy():
    term = parse_expression("x % 8 == 0 and x // 2 + 1 <= max(x, y)", symbol)
    assert to_sympy(term) == Eq(Mod(x, 8), 0) & (floor(x / 2) + 1 <= Max(x, y))


def test_sympy_cannot_cancel_float_steps():
    expression = to_sympy(parse_expression("math.floor(x * (120 / x))", symbol))
    assert [expression.subs(x, value) for value in (87, 88)] == [120, 119]


def test_the_order_of_or_does_not_matter():
    term = from_sympy(sympy.Or(Eq(Mod(x, y), 0), Eq(Mod(y, x), 0)))
    assert [evaluate(term, {"x": a, "y": b}) for a, b in ((0, 3), (3, 0), (2, 3), (0, 0))] == [True, True, False, None]


def test_pytorchs_functions():
    functions = need_module("torch.utils._sympy.functions")
    expression = functions.FloorDiv(x, 2) + functions.TruncToInt(functions.IntTrueDiv(x, y)) + functions.Max(x, y)
    term = from_sympy(expression + functions.PythonMod(x, y))
    for point in POINTS:
        assert evaluate(term, point) == eval("x // 2 + int(x / y) + max(x, y) + x % y", {}, point)


def test_a_trace_takes_domains_from_sympys_assumptions():
    n, odd = sympy.Symbol("n", positive=True, integer=True), sympy.Symbol("x.size")
    trace = trace_from_sympy([x > n, odd > 0], symbols={"y": {"max": 8}}, outputs={"out": [floor(y / 2), 3]})
    assert set(trace.symbols.values()) == {Symbol("y"), Symbol("x"), Symbol("n", 1), Symbol("x_size", label="x.size")}
    assert [to_python(assertion.term) for assertion in trace.assertions] == ["y >= 0", "y <= 8", "x > n", "x_size > 0"]
    assert [to_python(size) for size in trace.outputs["out"].shape] == ["y // 2", "3"]


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("__import__('os')", "not a str"),
        (x / 2, "not always an integer"),
        (sympy.sin(x), "'sin' is not supported"),
        (sqrt(x) + sqrt(y) > 1, "two different square roots"),
        (sympy.Symbol("r", integer=False), "not an integer"),
        (sympy.Symbol("lambda"), "cannot be a symbol's name"),
        (x + sympy.Symbol("x"), "two different SymPy symbols"),
    ],
)
def test_errors(expression, error):
    with pytest.raises(InputError, match=error):
        from_sympy(expression)


def test_limits_hold_here_too():
    with pytest.raises(LimitError):
        from_sympy(x**100_000)
