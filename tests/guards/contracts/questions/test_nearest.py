import random

import pytest
from contract_cases import boxed, from_trace, random_rules, valid_shapes, written

from shapegate.guards import InputError
from shapegate.guards.contracts import nearest


def cost(shape, wanted):
    changes = [new - old for new, old in zip(shape, wanted, strict=True)]
    return sum(map(abs, changes)), sum(-change for change in changes if change < 0)


@pytest.mark.parametrize(("names", "limit", "cases"), [("ab", 24, 150), ("abc", 11, 60)])
def test_it_is_the_nearest_by_brute_force(names, limit, cases):
    rng, outcomes = random.Random(limit), set()
    for _ in range(cases):
        rules = random_rules(rng, names)
        contract, valid = boxed(rules, limit, names), valid_shapes(rules, limit, names)
        for mode, sign in (("either", 0), ("pad", 1), ("crop", -1)):
            wanted = [rng.randint(0, limit + 3) for _ in names]
            held = [0] if rng.random() < 0.3 else []
            allowed = [
                shape
                for shape in valid
                if all(sign * (new - old) >= 0 for new, old in zip(shape, wanted, strict=True))
                and all(shape[axis] == wanted[axis] for axis in held)
            ]
            found = nearest(contract, {"x": wanted}, mode=mode, hold=[f"x:{axis}" for axis in held])
            outcomes.add(found.status)
            assert found.status == ("found" if allowed else "none"), (rules, wanted, mode)
            if allowed:
                best = min(cost(shape, wanted) for shape in allowed)
                assert tuple(found.nearest["x"]) in allowed
                assert (cost(found.nearest["x"], wanted), found.change) == (best, best[0]), (rules, wanted, mode)
            if mode == "either" and not held and tuple(wanted) not in valid:
                assert contract.check({"x": wanted}).nearest == found.nearest
    assert outcomes == {"found", "none"}


def test_equal_axes_and_broadcasting_by_brute_force():
    rng = random.Random(3)
    forms = ["{0} == {1}", "{0} == {1} or {0} == 1 or {1} == 1", "{0} == 2 or {1} % 3 == 0 and {0} == {2}", "{0} < {1}"]
    for _ in range(40):
        rules = [rng.choice(forms).format(*rng.sample("abcd", 3)) for _ in range(3)] + random_rules(rng, "abcd")[:1]
        contract, valid = boxed(rules, 6, "abcd"), valid_shapes(rules, 6, "abcd")
        for wanted in ([rng.randint(0, 7) for _ in "abcd"] for _ in range(4)):
            found = nearest(contract, {"x": wanted}).nearest
            assert (found and cost(found["x"], wanted)) == min((cost(s, wanted) for s in valid), default=None), rules


def test_a_tie_pads():
    assert nearest(from_trace(), {"x": [1, 3, 40, 39]}).nearest == {"x": [1, 3, 48, 32]}


def test_tied_axes_move_together():
    contract = written({"ids": ["b", "n"], "mask": ["b", "m"]}, ["m == n + 2", "n <= 512"])
    found = nearest(contract, {"ids": [2, 600], "mask": [3, 602]}, hold=["mask:0"])
    assert found.nearest == {"ids": [3, 512], "mask": [3, 514]}


@pytest.mark.parametrize(
    ("rule", "wanted", "expected"),
    [("n % 4096 == 7", 2**40, 2**40 + 7), ("n <= 512", 2**62, 512), ("n % 1000003 == 0 and n > 0", 5, 1000003)],
)
def test_a_far_answer_is_found_within_the_budget_of_check(rule, wanted, expected):
    assert written({"x": ["n"]}, [rule]).check({"x": [wanted]}).nearest == {"x": [expected]}


def test_giving_up_is_not_none():
    contract = written({"x": ["a", "b"]}, ["a * b == 1009 * 1013", "a > 1", "b > 1"])
    assert nearest(contract, {"x": [5, 5]}, budget=10, z3=False).status == "unknown"
    assert sorted(nearest(contract, {"x": [1000, 1000]}).nearest["x"]) == [1009, 1013]


def test_the_solver_proves_that_none_exists_among_endless_sizes():
    contract = written({"x": ["n"]}, ["n % 4 == 1", "n % 6 == 0"])
    assert nearest(contract, {"x": [5]}, budget=2000).status == "none"


def test_past_the_budget_the_solver_finds_the_same_answer():
    contract = written({"x": ["a", "b"]}, ["(a + 2 * b) % 37 == 5", "a % 5 == 0"])
    request = {"x": [102, 61]}
    assert nearest(contract, request, budget=1).change == nearest(contract, request).change


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({"x": [1, 3]}, {}, "rank 2"),
        ({"x": [1, 3, 5, 5]}, {"hold": ["x:7"]}, "it has 4 axes"),
        ({"x": [1, 3, 5, 5]}, {"hold": ["z:0"]}, "no input tensor z"),
        ({"x": [1, 3, 5, 5]}, {"mode": "grow"}, "either, pad or crop"),
    ],
)
def test_bad_questions(inputs, options, message):
    with pytest.raises(InputError, match=message):
        nearest(from_trace(), inputs, **options)


def test_several_congruences_on_an_axis_take_a_few_steps():
    contract = written({"x": ["n"]}, ["n % 1009 == 5", "n % 994 == 3", "n % 64 == 1"])
    first, second = [n for n in range(5, 2 * 1009 * 497 * 64, 1009) if n % 994 == 3 and n % 64 == 1]
    for size, mode, expected in [(5, "either", first), (first + 1, "pad", second), (second - 1, "crop", first)]:
        assert nearest(contract, {"x": [size]}, mode=mode, budget=100, z3=False).nearest == {"x": [expected]}
    assert nearest(contract, {"x": [first - 1]}, mode="crop", budget=100, z3=False).status == "none"


@pytest.mark.parametrize("rule", ["a * b == 38809", "38809 % a == 0 and 38809 == b * a"])
def test_a_fixed_product_is_searched_among_its_divisors(rule):
    contract, valid = written({"x": ["a", "b"]}, [rule]), [[1, 38809], [197, 197], [38809, 1]]
    for wanted in ([9000, 20000], [300, 5], [30000, 7]):
        found = nearest(contract, {"x": wanted}, budget=2000, z3=False).nearest
        assert found == {"x": min(valid, key=lambda shape: cost(shape, wanted))}


def test_a_plain_integer_may_be_a_negative_divisor():
    contract = written({}, ["a * b == -12"], integers={"a": "a", "b": "b"})
    assert nearest(contract, {"a": -5, "b": 3}).nearest == {"a": -4, "b": 3}


def test_strides_that_are_far_from_valid_do_not_hold_up_the_nearest_sizes():
    examples = {name: {"example": value} for name, value in zip("pqrs", (4, 2, 3, 1), strict=True)}
    tensor = {"shape": ["n", 512, 256, 4], "strides": list("pqrs")}
    contract = written({"x": tensor}, ["n % 8 == 0", "r < p", "q < r", "s < q", "s >= 1"], symbols=examples)
    verdict = contract.check({"x": [9, 512, 256, 4]})
    assert verdict.nearest["x"]["shape"] == [8, 512, 256, 4] and contract.admits(verdict.nearest)
