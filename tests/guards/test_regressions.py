"""Traces on which fuzzing found a fault."""

import pytest
from random_traces import random_trace
from trace_judge import judge_minimize, judge_solver

ANY = {"min": None}
TRACES = {
    "an equation rewrites to itself, ever larger": (
        {"a": ANY, "b": ANY},
        ["0 <= a <= 3", "(a * b) % 2 <= a", "(b * b + a * a + a) % 2 == b % 2"],
    ),
    "facts without a point give an infinite bound": (
        {"a": {}, "b": ANY},
        ["b == a + b // a * a - 8", "0 != (a * b + 8) // b"],
    ),
    "a power of a power is taken for a float": ({"a": {}}, ["0 ** (3 ** (a % 4) % 4) == 0"]),
    "residues are listed for a huge divisor": ({"a": ANY, "b": ANY}, ["a % 2 == 0", "a // 72057594037927938 < b"]),
    "a float step rises only where it does not overflow": ({"a": ANY}, ["math.ceil(a * a / 3) == 0", "a * 0.5 >= 0"]),
    "a quotient rises only where its divisor keeps its sign": (
        {"a": ANY},
        ["512 - a * a >= 2", "11633 // (512 - a * a) == 28", "0 <= a <= 1000000"],
    ),
    "an exact quotient's divisor has no value": (
        {"a": {"min": 5}, "b": {}, "c": {}, "d": {"min": -4}},
        ["0 == a % b", "not d * a + 12 // d // -3 in (1 - b, 0, 2)", "0 == b // c + -8"],
    ),
}
SEEDS = {
    "a witness leans on an undefined power": 1231,
    "rewriting by an equation never ends": 11011,
    "rewriting raises the degree": 167505,
    "the judge computes a huge power": 301971,
}


def judge(document, centre):
    assert judge_minimize(document, centre)["valid_points"] + judge_solver(document, centre).total() > 0


@pytest.mark.parametrize("name", TRACES)
def test_trace(name):
    symbols, assertions = TRACES[name]
    judge({"symbols": symbols, "asserts": assertions, "outputs": {"out": ["1"]}}, dict.fromkeys(symbols, 1))


@pytest.mark.parametrize("name", SEEDS)
def test_seed(name):
    judge(*random_trace(SEEDS[name]))
