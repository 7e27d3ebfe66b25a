import json
from dataclasses import replace

import pytest
from python_source import conditions_of, conjunction, value_of
from random_traces import random_trace

from shapegate.frontends import parse, parse_condition
from shapegate.guards import Guard, Origin, Result, Tensor, minimize
from shapegate.guards.result import Stats
from shapegate.guards.verification.checker.polynomials import Ring
from shapegate.guards.verification.checker.replay import Record
from shapegate.guards.verification.checks import verify
from shapegate.solver import symbol

TRACE = {
    "symbols": {"n": {"example": 16}, "k": {"example": 4}, "s": {"example": 64}},
    "asserts": ["n % 4 == 0", "n % 8 == 0", "s == n * k", "s <= 1000000", "n % k == 0", "s // k <= 1000000"],
    "outputs": {"y": ["s // k"]},
}
GUARDS = {
    "k >= 1": {"k": 0, "s": 0},
    "n % 8 == 0": {"n": 4, "s": 16},
    "s == n * k": {"s": 65},
    "n * k <= 1000000": {"n": 250008, "s": 1000032},
    "n % k == 0": {"k": 3, "s": 48},
}


def check(guards, document=TRACE, outputs=None, conflict=None, **options):
    trace = parse(json.dumps(document))
    origins = (trace.assertions[-1].origin,)
    witnesses = guards if isinstance(guards, dict) else dict.fromkeys(guards)
    parsed = [Guard(parse_condition(expr, trace), origins, witness) for expr, witness in witnesses.items()]
    outputs = trace.outputs if outputs is None else outputs
    return verify(trace, Result(parsed, outputs, trace.symbols, "trace", Stats(0, 0, 0), conflict=conflict), **options)


def test_a_right_result_is_proved_even_with_useless_origins():
    outcome = check(GUARDS, outputs={"y": Tensor((symbol("n"),))})
    assert (outcome.verdict, outcome.z3_calls, outcome.refusals) == ("proved", 0, [])
    totals = {name: total for name, (total, _) in outcome.checks.items()}
    assert totals == {"witnesses": 5, "order": 5, "guards": 5, "assertions": 6, "outputs": 1}


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr("shapegate.guards.verification.checks.find_record", lambda *_: Record(Ring(), []))


def test_z3_proves_what_no_record_does(no_search):
    outcome = check(GUARDS)
    assert (outcome.verdict, outcome.steps) == ("proved", 0)
    assert outcome.z3_calls > 0


def test_with_neither_it_is_only_sampled(no_search):
    outcome = check(GUARDS, budget=0)
    assert (outcome.verdict, outcome.z3_calls) == ("sampled", 0)
    assert "asserts[0]" in outcome.checks["assertions"].unproved
    assert outcome.samples > 100


@pytest.mark.parametrize("budget", [0, 100], ids=["by sampling", "by z3"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n % 8 == 0", "n % 4 == 0", "admit an input that breaks asserts[1]"),
        ("n % 8 == 0", "n % 16 == 0", "refuses an input"),
        ("s == n * k", "s >= n * k", "admit an input that breaks asserts[2]"),
        ("n * k <= 1000000", "n * k <= 1100000", "admit an input that breaks asserts[3]"),
        ("n * k <= 1000000", "n * k <= 900000", "refuses an input"),
        ("n % k == 0", "True", "admit an input that breaks asserts[4]"),
        ("k >= 1", "True", "is undefined"),
    ],
)
def test_a_changed_guard_is_caught(old, new, message, budget):
    outcome = check([new if expr == old else expr for expr in GUARDS], budget=budget)
    assert outcome.verdict == "wrong"
    assert message in outcome.faults[0].message


def test_z3_finds_a_single_wrong_point():
    [fault] = check([*GUARDS, "n != 77768"]).faults
    assert fault.point["n"] == 77768


@pytest.mark.parametrize(
    ("witness", "message"),
    [
        ({"n": 8, "s": 32}, "does not fail it"),
        ({"n": 4}, "also fails s == n * k"),
        ({"n": -4, "s": -16}, "outside"),
        ({"m": 4}, "exactly the trace's symbols"),
    ],
)
def test_a_wrong_witness_is_caught(witness, message):
    assert message in check(GUARDS | {"n % 8 == 0": witness}).faults[0].message


def test_a_witness_needs_every_symbol_if_the_example_is_invalid():
    document = {"symbols": {"n": {"example": 3}, "m": {"example": 1}}, "asserts": ["n == 2 * m"]}
    assert check({"n == 2 * m": {"n": 5}}, document).verdict == "wrong"
    assert check({"n == 2 * m": {"n": 5, "m": 1}}, document).verdict == "proved"


def test_wrong_and_missing_outputs_are_caught():
    assert "wrong value" in check(GUARDS, outputs={"y": Tensor((symbol("k") * 4,))}).faults[0].message
    assert "y.shape[0]" in check(GUARDS, outputs={}).faults[0].message


def test_a_conflict_must_be_contradictory_by_itself():
    document = {"asserts": ["n > 5", "m == 1", "n < 3"]}
    assert check(["False"], document, conflict=(Origin("asserts[0]"), Origin("asserts[2]"))).verdict == "proved"
    assert check(["False"], document, conflict=(Origin("asserts[0]"), Origin("asserts[1]"))).verdict == "wrong"
    assert check(["False"], document, conflict=(Origin("asserts[9]"),)).verdict == "wrong"
    assert check(["False"], {"asserts": ["n * 3 == 123456"]}).verdict == "wrong"


def test_equations_that_go_round_are_not_substituted_away():
    document = {"asserts": ["a == b + 1", "b == c", "c == a - 1"]}
    assert check(["b == a - 1", "c == b"], document).verdict == "proved"
    assert check(["b == a - 1", "c == b", "a == c"], document).verdict == "wrong"


def test_a_substituted_equation_keeps_its_undefined_points():
    document = {"asserts": ["a == 0 // b"]}
    assert check(["a == 0"], document).verdict == "wrong"
    assert check(["b != 0", "a == 0"], document).verdict == "proved"


@pytest.mark.parametrize(
    ("side", "verdicts"), [("(h + 1) // 2", ["proved"]), ("(h + 1) // 2 + h // 100000", ["wrong", "sampled"])]
)
def test_sizes_that_agree_up_to_100000_are_not_taken_for_equal(side, verdicts):
    document = {
        "symbols": {name: {"min": 3, "example": 64} for name in "nhw"},
        "asserts": ["256 * n * ((h - 1) // 2 + 1) * (((w - 1) // 2 + 1 - 1) // 1 + 1) < 2147483647"],
    }
    guards = ["n >= 3", "h >= 3", "w >= 3", f"n * ({side}) * ((w + 1) // 2) <= 8388607"]
    assert check(guards, document).verdict in verdicts


def test_floats_are_not_proved_as_reals():
    document = {"symbols": {"n": {"min": 80, "max": 90}}, "asserts": ["math.floor(n * (120 / n)) == 120"]}
    assert check(["80 <= n <= 90"], document).faults[0].point == {"n": 88}


def test_random_results_pass_and_fail_without_a_needed_guard():
    for seed in range(25):
        document, _ = random_trace(seed)
        trace = parse(json.dumps(document))
        result = minimize(trace, z3=False)
        outcome = verify(trace, result, budget=2, samples=50)
        assert (outcome.faults, outcome.refusals) == ([], []), seed
        needed = [guard for guard in result.guards if guard.witness is not None and result.conflict is None]
        if needed:
            rest = [replace(guard, witness=None) for guard in result.guards if guard is not needed[-1]]
            outcome = verify(trace, replace(result, guards=rest), budget=2, samples=200)
            assert outcome.verdict != "proved", seed
            source = conjunction(conditions_of(document).values())
            assert not any(value_of(source, fault.point) for fault in outcome.faults), seed
