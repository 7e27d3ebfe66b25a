import random

import pytest
from contract_cases import boxed, from_trace, random_rules, valid_shapes, written

from shapegate.guards import InputError, LimitError
from shapegate.guards.contracts import Region, edges, sample, sizes, solve

LIMIT = 16


def shapes(requests):
    return [tuple(request["x"]) for request in requests]


def random_cases(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        rules = random_rules(rng)
        yield rules, boxed(rules, LIMIT, outputs={"y": ["(a + 1) // 3", "a + b"]}), valid_shapes(rules, LIMIT)


def test_samples_are_distinct_and_valid_and_run_out_only_when_all_are_found():
    for rules, contract, valid in random_cases(1, 60):
        found = sample(contract, 25, seed=3)
        listed = shapes(found.requests)
        assert set(listed) <= valid and len(set(listed)) == len(listed) == min(25, len(valid)), rules
        assert (found.status, found.complete) == ("found" if valid else "none", len(valid) < 25), rules


def test_sizes_are_those_of_brute_force():
    for rules, contract, valid in random_cases(2, 60):
        found = sizes(contract, "x:1", region=Region({"a": (2, None)}))
        assert (found.sizes, found.complete) == (sorted({b for a, b in valid if a >= 2}), True), rules


def test_solutions_and_their_conditions_are_those_of_brute_force():
    for rules, contract, valid in random_cases(3, 40):
        expected = {(a, b) for a, b in valid if (a + 1) // 3 == 2}
        found = solve(contract, {"y": [2, None]}, 100)
        assert (set(shapes(found.requests)), found.complete) == (expected, True), rules
        if expected:
            conditions = [text.replace("x.shape[0]", "a").replace("x.shape[1]", "b") for text in found.conditions]
            assert valid_shapes(conditions, LIMIT + 5) == expected, rules


def test_edges_are_labelled_rightly():
    for rules, contract, valid in random_cases(4, 40):
        cases = edges(contract).edges
        assert [case.admitted for case in cases] == [tuple(case.inputs["x"]) in valid for case in cases], rules
        assert {case.admitted for case in cases} == ({True, False} if valid else set())


def test_edges_break_each_rule_alone_and_barely():
    contract = from_trace()
    refused = [contract.check(case.inputs) for case in edges(contract).edges if not case.admitted]
    alone = {verdict.violations[0].guard for verdict in refused if len(verdict.violations) == 1}
    assert alone == {None, *range(len(contract.guards))}
    assert {0, 1, 32, 33} <= {case.inputs["x"][0] for case in edges(contract).edges}


def test_samples_spread_over_the_ranges_and_follow_the_seed():
    contract, region = from_trace(), Region({"x:2,3": (256, 2048)})
    found = shapes(sample(contract, 50, region, seed=1).requests)
    for axis in (2, 3):
        assert {(shape[axis] - 256) * 8 // 1793 for shape in found} == set(range(8))
    assert found == shapes(sample(contract, 50, region, seed=1).requests)
    assert found != shapes(sample(contract, 50, region, seed=2).requests)


def test_open_axes_get_sizes_that_can_be_run():
    found = shapes(sample(from_trace(asserts=["h % 16 == 0"]), 100).requests)
    assert len(found) == 100 and all(1 <= size <= 8192 for shape in found for size in shape)


@pytest.mark.parametrize("tolerance", [0, 0.02])
def test_video_resolutions(tolerance):
    region = Region({"x:0": (1, 1), "x:2": (360, 1080)}, aspect="16:9", tolerance=tolerance)
    found = sample(from_trace(), 1000, region)
    every = [(1, 3, h, w) for h in range(368, 1081, 16) for w in range(16, 4000, 16)]
    percent = round(100 * tolerance)
    expected = {shape for shape in every if 100 * abs(9 * shape[3] - 16 * shape[2]) <= percent * 16 * shape[2]}
    assert (set(shapes(found.requests)), found.complete) == (expected, True)


def test_solving_for_an_output_that_cannot_be():
    for shape in ([1, 1, 14], [1, 14]):
        assert solve(from_trace(), {"y": shape}).status == "none"


def test_conditions_keep_what_a_declared_shape_demands():
    contract = from_trace({"inputs": {"x": ["2 * k", "n"]}, "outputs": {"y": ["n"]}})
    assert set(solve(contract, {"y": [4]}).conditions) == {"x.shape[0] % 2 == 0", "x.shape[1] == 4"}


def test_solving_for_a_size_that_depends_on_data_is_not_certain():
    data = {"u": {"min": 0, "max": "n", "from": {"name": "NonZero"}}}
    found = solve(written({"x": ["n"]}, outputs={"y": ["u"]}, data_dependent=data), {"y": [7]})
    assert (found.conditions, found.certain) == (["x.shape[0] >= 7"], False)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda c: sample(c, 0), "at least 1"),
        (lambda c: sample(c, region=Region({"x:2": (9, 3)})), "is empty"),
        (lambda c: sample(c, region=Region(aspect="wide")), "16:9"),
        (lambda c: sample(c, region=Region(aspect="16:9", tolerance=float("nan"))), "16:9"),
        (lambda c: sample(c, region=Region(where=["__import__('os')"])), "unknown function"),
        (lambda c: sizes(c, "x"), "not one axis"),
        (lambda c: solve(c, {"z": [1]}), "no output z"),
        (lambda c: solve(c, {"y": [True, 2, 2]}), "list of sizes"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(InputError, match=message):
        ask(from_trace())


def test_the_count_has_a_limit():
    with pytest.raises(LimitError):
        sample(from_trace(), 10**9)


def test_thinly_spread_shapes_vary_in_every_axis():
    contract = from_trace({"inputs": {"x": ["h", "w"]}, "asserts": ["(h // 14) * (w // 14) == 1369", "h >= 28 <= w"]})
    heights, widths = zip(*shapes(sample(contract, 4).requests), strict=True)
    assert len(set(heights)) > 1 and len(set(widths)) > 1


def test_no_edges_says_that_none_exist():
    assert edges(from_trace(), region=Region({"x:2": (33, 47)})) == ("none", [])
