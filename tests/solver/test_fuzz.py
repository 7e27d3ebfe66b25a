import pytest
from fuzzing import run_all
from random_traces import KINDS
from trace_judge import Fault, judge_solver

from shapegate.solver import Entailment, Search, Solver, const

TRACE = {"symbols": {"n": {"min": -3, "max": 9}}, "asserts": ["n != 4", "n // 2 < 4"], "outputs": {"out": ["n % 5"]}}


@pytest.mark.parametrize("kind", KINDS)
def test_answers_agree_with_brute_force(kind):
    tally = run_all(range(1000 + list(KINDS).index(kind), 1300, len(KINDS)), "solver", z3_every=10)
    assert tally["entails_unknown"] + tally["find_unknown"] < tally.total() / 4


@pytest.mark.parametrize(
    ("method", "answer", "fault"),
    [
        ("simplify", const(1), "wrong simplification"),
        ("bounds", (0, 3), "wrong bounds"),
        ("find", Search("none"), "find misses a point"),
        ("find", Search("found", {"n": 4}), "find gives a wrong point"),
        ("entails", Entailment("implied"), "entails misses a point"),
        ("entails", Entailment("not-implied", {"n": 7}), "entails gives a wrong point"),
    ],
)
def test_the_judge_catches_a_wrong_answer(method, answer, fault, monkeypatch):
    monkeypatch.setattr(Solver, method, lambda *_, **__: answer)
    with pytest.raises(Fault, match=fault):
        judge_solver(TRACE, {"n": 0})
