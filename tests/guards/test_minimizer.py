"""What minimized guards look like, and that awkward traces stay tractable. `test_fuzz.py` checks their meaning."""

import json
import re

import pytest
from trace_judge import judge_minimize

from shapegate.datasets import example_path
from shapegate.frontends import parse, read
from shapegate.guards import Assertion, Symbol, Trace, minimize
from shapegate.solver import eq, holds, symbol


def broadcast(a, b):
    return f"{a} == {b} or {a} == 1 or {b} == 1"


def halved(times):
    return f"max({halved(times - 1)} // 2, 1)" if times else "h"


# Assertions over positive symbols, and the guards other than `x >= 1`.
READABLE = [
    ("(a + b) % 4 != 0", "(a + b) % 4 != 0"),
    ("h // 2 * 2 == h; h // 2 // 2 * 2 == h // 2; (h - 1) // 4 + 1 >= 3", "h >= 12; h % 4 == 0"),
    ("(h - 1) // 2 + 1 == 2 * ((h - 1) // 4 + 1)", "h >= 3; h % 4 in (0, 3)"),
    ("a * b < 2**31; 4 * a * b < 2**31; a < 2**31", "a * b <= 536870911"),
    ("c == a * b; c > 0; c // a == b", "c == a * b"),
    ("a * b != 0; a * b * c != 1; a != 1", "a >= 2"),
    ("a <= b; b <= c; a <= c", "b >= a; c >= b"),
    ("a < math.inf; max(a, -math.inf) >= 3", "a >= 3"),
    ("a * a == 49", "a == 7"),
    ("a >= 3; b == 5; c * b >= 12; d == 2; b + d == 7", "a >= 3; b == 5; c >= 3; d == 2"),
    (
        "2 * ((h + 1) // 2) * w < 2**31; 3 * ((h + 3) // 4) * w < 2**31; h >= 9",
        "h >= 9; ((h + 1) // 2) * w <= 1073741823",
    ),
    ("n % k == 0; n // k >= 1", "n % k == 0"),
    (f"2 * {halved(3)} == {halved(2)}; 4 * {halved(3)} == {halved(1)}; 8 * {halved(3)} == h", "h >= 8; h % 8 == 0"),
    ("9 * (h // 3) * (w // 3) == h * w", "h >= 3; h % 3 == 0; w >= 3; w % 3 == 0"),
    (f"{broadcast('a', 'b')}; a <= b", "b == a or a == 1"),
    ("a == 1 or a <= b", "b >= a"),
    (f"{broadcast('m', 'x')}; 4 * max(max(x, m) // 4, 1) == x", "x >= 4; x % 4 == 0; x == m or m == 1"),
    ("h <= 99; h % 4 == 0 or b == 1", "1 <= h <= 99; h % 4 == 0 or b == 1"),
    ("c == 1 or c == 4 or b == 1", "c in (1, 4) or b == 1"),
    ("math.isqrt(n) ** 2 == n; n // math.isqrt(n) == math.isqrt(n)", "math.isqrt(n) * math.isqrt(n) == n"),
    ("h <= 3 or (h >= 4 and h % 8 < 2)", "h <= 3 or h % 8 in (0, 1)"),
]


@pytest.mark.parametrize(("assertions", "expected"), READABLE)
def test_guards_are_few_and_readable(assertions, expected):
    names = sorted(set(re.findall(r"\b[a-z]\b", assertions)))
    document = {"symbols": {name: {"min": 1} for name in names}, "asserts": assertions.split("; "), "outputs": {}}
    result = minimize(parse(json.dumps(document)), z3=False)
    assert "; ".join(guard.expr for guard in result.guards if not re.fullmatch(r"\w >= 1", guard.expr)) == expected
    assert result.minimal
    judge_minimize(document, dict.fromkeys(names, 24), prove=True)


def test_a_real_network():
    result = minimize(read(example_path("resnet18.smt2")))
    assert result.stats.asserts > 30 * len(result.guards)
    assert result.minimal
    assert result.stats.z3_calls == 0


def test_a_guard_comes_after_what_makes_it_defined():
    result = minimize(parse("n % k == 0\nn >= 5"))
    exprs = [guard.expr for guard in result.guards]
    assert exprs.index("k >= 1") < exprs.index("n % k == 0")


def test_a_guard_names_the_assertions_that_it_needs():
    result = minimize(parse("n >= 2\nn >= 10\nm <= 7\nn >= 4"))
    assert {guard.expr: [origin.line for origin in guard.origins] for guard in result.guards} == {
        "n >= 10": [2],
        "m <= 7": [3],
    }


def test_a_bound_names_every_assertion_that_moved_it():
    result = minimize(parse("n != 4\nn >= 4\nn % 4 == 0"))
    assert (result.guards[0].expr, [origin.line for origin in result.guards[0].origins]) == ("n >= 8", [1, 2, 3])


def test_a_congruence_does_not_name_a_later_bound():
    result = minimize(parse("n % 16 == 0\nn >= 32"))
    assert [[origin.line for origin in guard.origins] for guard in result.guards] == [[2], [1]]


def test_the_valid_point_is_small_without_an_example():
    assert max(minimize(parse("h % 4 == 0\nh * w >= 8")).valid_point.values()) <= 16


def test_a_conflict_is_a_small_set():
    lines = [f"x{i} <= {i + 100}" for i in range(60)]
    lines[7], lines[31], lines[50] = "a < b", "b < c", "c < a"
    result = minimize(parse("\n".join(lines)), z3=False)
    assert [origin.line for origin in result.conflict] == [8, 32, 51]
    assert [guard.expr for guard in result.guards] == ["False"]


def test_z3_decides_what_is_left_and_can_be_turned_off():
    trace = parse("a >= 1\nb >= 1\na*a + 2*b*b + c >= 2*a*b")
    alone, helped = minimize(trace, z3=False), minimize(trace)
    assert (len(alone.guards), alone.minimal, alone.stats.z3_calls) == (3, False, 0)
    assert (len(helped.guards), helped.minimal, helped.stats.z3_calls) == (2, True, 1)


def single(term, *names):
    return Trace({name: Symbol(name, 0) for name in names}, [Assertion(term, "only")])


def test_a_graph_is_never_expanded_into_a_tree():
    x, y = symbol("x"), symbol("y")
    value = x
    for _ in range(1500):
        value = (value * y + value // 3 + 1) % 1009
    [guard] = minimize(single(value < 500, "x", "y"), z3=False).guards
    assert len(guard.expr) < 1_000_000
    assert all(holds(guard.term, p) == holds(value < 500, p) for p in ({"x": n, "y": n * n + 2} for n in range(10)))


def test_a_product_of_sums_stays_unexpanded():
    names = [f"{letter}{number}" for number in range(40) for letter in "ab"]
    product = symbol("a0") + symbol("b0")
    for number in range(1, 40):
        product *= symbol(f"a{number}") + symbol(f"b{number}")
    result = minimize(single(eq(product, 2**40), *names), z3=False)
    assert sum(len(guard.expr) for guard in result.guards) < 1000
    assert all(holds(guard.term, dict.fromkeys(names, 1)) for guard in result.guards)
    assert not all(holds(guard.term, dict.fromkeys(names, 1) | {"b7": 2}) for guard in result.guards)


def test_repeated_squaring_ends():
    value = symbol("x")
    for _ in range(60):
        value *= value
    [guard] = minimize(single(value > 5, "x"), z3=False).guards
    assert not holds(guard.term, {"x": 1})


def test_a_long_chain_of_equations():
    result = minimize(parse("\n".join(f"x{i} + 1 == x{i + 1}" for i in range(1200)) + "\nx1200 <= 1205"), z3=False)
    assert result.guards[0].expr == "x0 <= 5"
    assert len(result.guards) == 1201
    assert result.minimal
