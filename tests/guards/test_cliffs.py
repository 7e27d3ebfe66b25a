"""Small inputs that can swell or take for ever. Each result is compared with Python's `eval` of the input."""

import itertools
import json
import math
import random

import pytest

from shapegate.frontends import parse, parse_condition
from shapegate.guards import Assertion, InputError, Symbol, Trace, attempts, minimize, minimizer, verify
from shapegate.guards.as_written import as_written
from shapegate.guards.contracts import Contract, make_contract
from shapegate.solver import Solver, const, symbol, to_python

FLOAT_LIMIT = 2**1024 - 2**970


def nested(step, times, inner="n"):
    for _ in range(times):
        inner = step.format(inner)
    return inner


def guards_of(*lines, minimal=True):
    result = minimize(parse("\n".join(lines)), z3=False)
    assert result.minimal or not minimal
    return [guard.expr for guard in result.guards]


def admits(sources, **point):
    return all(eval(source, {"math": math}, point) for source in sources)


def holds(source, **point):
    try:
        return admits([source], **point)
    except (ArithmeticError, ValueError):
        return False


@pytest.mark.parametrize(
    "source",
    ["n % 37 < 11 or n % 41 < 13", "n % 8 == 0 or n % 15 == 1 or n % 7 == 3", "(n * 160) // 441 % 20 == 0"],
)
def test_a_short_condition_stays_short(source):
    guards = guards_of(source, "n >= 3", "n >= 2", "m == 2 * n")
    assert len("".join(guards)) <= len(source) + 20
    assert all(admits(guards, n=n, m=2 * n) == (holds(source, n=n) and n >= 3) for n in range(2000))


@pytest.mark.parametrize(
    "source",
    [
        nested("math.ceil({} / 2)", 14) + " >= 2",
        nested("math.floor(({} - 3) / 2 + 1)", 11) + " == 3",
        "not 5 > " + nested("int({} * 0.8)", 20),
        nested("round({} / 1.3)", 12) + " != 40",
        nested("math.ceil({} * 1.5)", 9) + " <= 10000",
        nested("math.floor(9 - {} / 1.5)", 9) + " < -2",
        nested("int(math.sqrt({}) * 30)", 9) + " >= 890",
    ],
    ids=range(7),
)
def test_a_chain_of_float_steps_comes_to_bounds(source):
    guards = guards_of(source)
    assert "math" not in "".join(guards) and len("".join(guards)) < 80
    edges = [int(word) for guard in guards for word in guard.split() if word.isdecimal()]
    for edge, offset in itertools.product([2, *edges, FLOAT_LIMIT, 2 * FLOAT_LIMIT], range(-2, 5)):
        assert admits(guards, n=edge + offset) == holds(source, n=edge + offset)


def test_the_limit_of_floats_stands_apart():
    assert guards_of("math.ceil((n - 7) / 8) >= 3") == ["n >= 24", "n <= 8 * (2**1024 - 2**970) + 6"]
    assert len(guards_of("math.floor(math.ceil(a / b) / 5) != a // 3")) == 2


@pytest.mark.parametrize(
    "source", ["int(n ** 0.5) ** 2 == n", "m == round(n ** (1 / 3))", "m == int((2 ** (n % 9)) ** 0.5)"]
)
def test_a_root_written_as_a_power_stays_short(source):
    guards = guards_of(source)
    assert "isfinite" not in "".join(guards) and len("".join(guards)) < len(source) + 60
    for n, m in itertools.product(range(70), range(6)):
        assert admits(guards, n=n, m=m) == holds(source, n=n, m=m)


MULTIPLES = [3 * FLOAT_LIMIT + 1, 2**1030, 5 - 12345 * 2**990, -FLOAT_LIMIT, FLOAT_LIMIT // 11]
PARTS = [2 - 21 * FLOAT_LIMIT // 101, math.isqrt(FLOAT_LIMIT) - 1, -math.isqrt(FLOAT_LIMIT // 7)]


@pytest.mark.parametrize(("value", "limit"), [(n, 40) for n in MULTIPLES] + [(n, 50) for n in PARTS], ids=range(8))
def test_a_huge_bound_is_written_short(value, limit):
    source = to_python(symbol("n") * const(value))
    assert len(source) < limit and eval(source, {"n": 3, "math": math}) == 3 * value
    contract = make_contract(parse(f"n * m ** 30 <= abs({value})"))
    assert Contract.from_json(contract.to_json()).to_json() == contract.to_json()
    assert contract.admits({"n": 1, "m": 2}) and not contract.admits({"n": 1, "m": 2**40})


@pytest.mark.parametrize("value", [3**305, 7**700, 11**1400, -(2**9000), 2**480 + 1], ids=range(5))
def test_any_other_huge_number_keeps_its_value(value):
    assert eval(to_python(const(value)), {"math": math}) == value


@pytest.mark.parametrize("source", ["math.ceil(5 * n * 0.25) >= 2", "int(math.sqrt(3 * n * n + 1)) >= m"])
def test_the_limit_of_floats_on_a_multiple_or_a_square_is_short(source):
    trace = parse(source)
    result = minimize(trace)
    assert all(len(guard.expr) < 60 for guard in result.guards)
    assert verify(trace, result, samples=50).verdict != "wrong"
    guards = [guard.expr for guard in result.guards]
    for edge, offset in itertools.product([3, FLOAT_LIMIT // 5, math.isqrt(FLOAT_LIMIT // 3)], range(-2, 3)):
        assert admits(guards, n=edge + offset, m=4) == holds(source, n=edge + offset, m=4)


@pytest.mark.parametrize(
    "lines",
    [
        ["n * m <= 40", "m >= 1", "3 ** n % 7 == 2"],
        ["n <= 40", "2 ** n + m <= 1000"],
        ["n <= 40 and 2 ** n + m < 9 or m == 77"],
    ],
    ids=range(3),
)
def test_a_bound_that_keeps_a_power_small_comes_first(lines):
    class Exponent(int):
        def __rpow__(self, base):
            assert self <= 40
            return base ** int(self)

    guards = guards_of(*lines, minimal=False)
    for n, m in itertools.product([*range(45), 10**10], range(4)):
        assert admits(guards, n=Exponent(n), m=m) == admits(lines, n=n, m=m)


def test_many_bounds_on_two_sizes_leave_the_needed_ones():
    rng = random.Random(0)
    lines = [f"{k} * h + {41 - k} * w <= {2000 + rng.randrange(200)}" for k in range(1, 41)]
    guards = guards_of(*lines)
    assert len(guards) < 12
    for h in range(0, 56, 5):
        widest = next(w for w in itertools.count() if not admits(lines, h=h, w=w))
        assert not admits(guards, h=h, w=widest) and (widest == 0 or admits(guards, h=h, w=widest - 1))


@pytest.mark.parametrize("line", ["s{0} <= s{1}", "s{0} == s{1} or s{0} == 1 or s{1} == 1", "a != {0} or b != {1}"])
def test_each_of_many_guards_takes_little_work(line):
    attempt = attempts.Attempts(parse("\n".join(line.format(i, i + 1) for i in range(520))), False).shortest({})
    assert len(attempt.guards) == 520 and all(guard.witness is not None for guard in attempt.guards)
    assert attempt.reducer.work < 3000 * 520


def test_many_witnesses_are_changes_to_one_example(monkeypatch):
    monkeypatch.setattr(minimizer, "_MAX_WITNESS_VALUES", 10)
    report = minimize(parse("\n".join(f"s{i} >= {i + 1}" for i in range(5)))).to_json()
    sources = [guard["expr"] for guard in report["guards"]]
    for guard in report["guards"]:
        assert len(guard["witness"]) == 1
        assert [s for s in sources if not admits([s], **report["example"] | guard["witness"])] == [guard["expr"]]


def test_a_spent_budget_leaves_the_result_right(monkeypatch):
    monkeypatch.setattr(attempts, "_EFFORT", 0)
    monkeypatch.setattr(attempts, "_EFFORT_PER_ASSERTION", 0)
    lines = ["b >= 1", "math.floor(a / b) % 3 == 1", "a * a <= 900", "a // b != 4 or a > b + 9"]
    guards = guards_of(*lines, minimal=False)
    for a, b in itertools.product(range(35), range(9)):
        assert admits(guards, a=a, b=b) == admits(lines, a=a, b=b)


def test_a_nested_case_that_cannot_hold_is_dropped():
    [guard] = guards_of("(10 <= n <= 20 and (n >= 21 or a == b)) or (n <= 4 and (n >= 5 or a < b)) or a == 50")
    assert "21" not in guard and ">= 5" not in guard


@pytest.mark.parametrize("known", [["m % c == 0"], ["m % (a * c) == 0"], ["m % a == 0", "a % c == 0"]], ids=range(3))
def test_divisibility_by_a_symbol_needs_no_z3(known):
    trace = parse(json.dumps({"symbols": {name: {"min": 1} for name in "namc"}, "asserts": known}))
    solver = Solver(z3=False)
    for assertion in trace.assertions:
        solver.assume(assertion.term)
    assert solver.entails(parse_condition("(n % m) % c == n % c", trace)).verdict == "implied"
    assert solver.entails(parse_condition("(n % c) % m == n % m", trace)).verdict == "not-implied"


def test_a_guard_names_the_very_assertion_that_gave_it():
    h, w = symbol("h"), symbol("w")
    assertions = [Assertion(term, "one node") for term in (h >= 2, h >= 5, w % 4 == 0)]
    guards = minimize(Trace({name: Symbol(name, 0) for name in "hw"}, assertions)).guards
    assert [[to_python(each.term) for each in guard.assertions] for guard in guards] == [["h >= 5"], ["w % 4 == 0"]]


def test_too_many_digits_in_round_are_named():
    with pytest.raises(InputError, match="digits in round"):
        parse("round(n / 3, 300) > 5")


def test_an_equation_of_floats_gives_its_integer():
    lines = ["1 <= m <= 40", "n / 4 == 5.75", "math.floor(n * (n / m)) // n * m + n * n * n >= 12190"]
    guards = guards_of(*lines)
    assert "n == 23" in guards
    for n, m in itertools.product(range(20, 27), range(45)):
        assert admits(guards, n=n, m=m) == all(holds(line, n=n, m=m) for line in lines)


def test_assertions_that_stay_as_written_name_one_bound_against_overflow():
    lines = ["n < 3 or math.ceil(n / 5) % math.floor(n / 3) != 2", "round(n / 7) + math.floor(n / 2) != n % 9 + n / 11"]
    guards = [to_python(each.term) for each in as_written(parse("\n".join(lines)))]
    assert "".join(guards).count("2**1024") <= 2 and "True" not in "".join(guards)
    for n in (*range(60), FLOAT_LIMIT - 1, FLOAT_LIMIT, 2 * FLOAT_LIMIT, 3 * FLOAT_LIMIT):
        assert admits(guards, n=n) == all(holds(line, n=n) for line in lines)
