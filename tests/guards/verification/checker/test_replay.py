import ast
import random
from collections import Counter
from pathlib import Path

import pytest
from proof_fuzzing import Meaning, UnsoundError, run
from random_terms import samples

from shapegate.guards.verification import checker
from shapegate.guards.verification.checker.calls import as_integer
from shapegate.guards.verification.checker.polynomials import Ring
from shapegate.guards.verification.checker.replay import BadRecordError, Checker, Goal, Record, replay
from shapegate.guards.verification.checker.runs import Run, all_integers, table
from shapegate.guards.verification.checker.translation import Translation
from shapegate.solver import symbol

N, D = symbol("n"), symbol("d")


def test_it_imports_only_the_meaning_of_terms():
    sources = [ast.parse(path.read_text()) for path in Path(checker.__file__).parent.glob("*.py")]
    imports = [node for source in sources for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    assert {node.module for node in imports if node.level > 1} == {"solver.terms.term", "solver.terms.operations"}


@pytest.mark.parametrize("options", [{"exact": True}, {}, {"extreme": True}], ids=str)
def test_a_translation_has_the_value_that_python_gives(options):
    ring, undefined = Ring(), 0
    translate = Translation(ring, lambda p: p)
    for term, point, expected in samples(random.Random(1), 250, **options):
        [defined], [value] = map(Meaning(ring, [point]), translate(term))
        assert defined == (expected is not None)
        assert expected is None or expected != expected or value == as_integer(expected)
        undefined += not defined
    assert undefined > 50


def test_deep_and_wide_terms_keep_their_value():
    term, value, ring = N, 5, Ring()
    for step in range(1100):
        term, value = (term * 3 + D) // 2 % 1000 - step % 7, (value * 3 - 4) // 2 % 1000 - step % 7
    meaning = Meaning(ring, [{"n": 5, "d": -4}])
    _, p = Translation(ring, lambda p: p)(term)
    for number in range(len(ring.variables)):  # in order, since `Meaning` recurses
        meaning(ring.poly({(number,): 1}))
    assert meaning(p) == [value]


def test_a_table_has_each_value_once_and_right():
    rng = random.Random(0)
    for _ in range(150):
        ring = Ring()
        p = x = ring.symbol("x")
        for _ in range(3):
            inner = p * rng.randint(-3, 3) + rng.randint(-9, 9)
            p = rng.choice([p, x, x * 0]) + rng.choice(
                [ring.test(inner), ring.quotient(inner, x * 0 + rng.randint(-4, 4))]
            )
        found = []
        for part, holds in table(all_integers(ring, 0), Run.holds, p):
            first, step = part.line(x)
            found += [(first + step * k, holds) for k in range(min(part.count or 200, 200))]
        values = Meaning(ring, [{"x": value} for value in range(-60, 60)])(p)
        assert sorted(row for row in found if -60 <= row[0] < 60) == [(x - 60, v >= 0) for x, v in enumerate(values)]


def test_nothing_false_is_accepted_from_random_steps():
    counts = sum(map(run, range(20)), Counter())
    assert all(counts[rule] >= 5 for rule in vars(Checker) if not rule.startswith("_"))
    assert counts["steps refused"] > 1000


def divide_by_anything(self, n, d, q):
    self._equivalent(self._ring.quotient(n, d) - q, n - d * q)


def keep_what_was_supposed(self, absurd=Checker.absurd):
    facts = self._facts.copy()
    absurd(self)
    self._facts |= facts


def round_up(self, p, scale, products, combine=Checker.combine):
    combine(self, p + 1, scale, products)
    self._add(p)


@pytest.mark.parametrize(
    ("name", "rule"), [("divide", divide_by_anything), ("absurd", keep_what_was_supposed), ("combine", round_up)]
)
def test_the_fuzzer_finds_a_wrong_rule_in_the_checker(name, rule, monkeypatch):
    monkeypatch.setattr(Checker, name, rule)
    with pytest.raises(UnsoundError):
        for seed in range(60):
            run(seed)


def half_is_positive(ring):
    """From `n >= 2` to `n // 2 >= 1`."""
    n = ring.symbol("n")
    return [("premise", 0), ("divide", n, ring.number(2), ring.one), ("conclude", 0)]


def test_a_record_by_hand_needs_each_of_its_steps():
    steps = half_is_positive(ring := Ring())
    premises, goals = [N >= 2], [Goal(N // 2 >= 1, 1)]
    assert replay(premises, goals, Record(ring, steps)) == {0}
    assert replay(premises, goals, Record(ring, steps[:-1])) == set()
    for place in range(len(steps) - 1):
        with pytest.raises(BadRecordError, match="step 1 needs the goal as a fact"):
            replay(premises, goals, Record(ring, steps[:place] + steps[place + 1 :]))


@pytest.mark.parametrize(
    ("premise", "goal"),
    [
        (N >= 1, Goal(N // 2 >= 1, 1)),
        (N >= 2, Goal(N // 2 >= 2, 1)),
        (N >= 2, Goal(N // 2 >= 1, 0)),
        (N >= 2, Goal(N // 2 + 0 * (N // D) >= 1, 1)),
    ],
    ids=["a weaker premise", "a stronger goal", "a premise that comes later", "an undefined goal"],
)
def test_a_record_proves_nothing_else(premise, goal):
    ring = Ring()
    with pytest.raises(BadRecordError):
        replay([premise], [goal], Record(ring, half_is_positive(ring)))


def test_a_goal_must_be_proved_in_both_cases():
    ring, goals = Ring(), [Goal(N >= 0, 0)]
    n, done = ring.symbol("n"), [("conclude", 0)]
    assert replay([], goals, Record(ring, [("cases", n, done, [])])) == set()
    assert replay([], goals, Record(ring, [("cases", ~n, [], done)])) == set()
    with pytest.raises(BadRecordError, match="step 0 step 0 needs the goal"):
        replay([], goals, Record(ring, [("cases", n, done, done)]))


def test_what_is_no_step_is_refused():
    ring, false = Ring(), Goal(N > N, 0)
    for steps in [
        [("suppose", ring.minus_one), ("conclude", 0)],
        [("suppose", ring.minus_one), ("equal", ring.zero, ring.one)],
        [("suppose", ring.minus_one), ("cases", ring.zero, [("conclude", 0)], [("conclude", 0)])],
        [("cases", ring.minus_one, [], []), ("conclude", 0)],
        [("premise", -1), ("conclude", 0)],
        [("_add", ring.minus_one)],
        [("combine", ring.minus_one, 0, ())],
        [("combine", ring.minus_one, 0.5, ())],
        [("combine", Ring().one, 1, ())],
        [("tabulate", -1, ring.minus_one)],
        [("absurd",)],
        [("test", 1)],
        [()],
        [None],
    ]:
        with pytest.raises(BadRecordError):
            replay([N > N], [false], Record(ring, steps))
