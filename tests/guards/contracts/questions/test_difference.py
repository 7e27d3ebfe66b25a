import random

import pytest
from contract_cases import boxed, from_trace, random_rules, valid_shapes, written

from shapegate.guards.contracts import diff


def test_against_brute_force():
    rng, seen = random.Random(5), set()
    for _ in range(50):
        old, new = random_rules(rng), random_rules(rng)[:1]
        before, after = valid_shapes(old, 14), valid_shapes(new, 14)
        found = diff(boxed(old, 14), boxed(new, 14))
        seen.add(found.status)
        assert found.status == ("compatible" if before <= after else "narrowed"), (old, new)
        assert found.inputs is None or tuple(found.inputs["x"]) in before - after
        assert tuple(found.gained["x"]) in after - before if after - before else found.gained is None
    assert seen == {"compatible", "narrowed"}


def test_symbols_may_be_renamed_and_rules_rewritten():
    old = written({"x": ["n", "n"]}, ["n % 32 == 0", "n >= 32"])
    new = written({"x": ["p", "q"]}, ["p // 16 * 16 == p", "p * q > 0", "q % 8 == 0"])
    assert diff(old, new).status == "compatible"
    assert diff(new, old).status == "narrowed"


def test_a_difference_far_from_the_example_is_found():
    found = diff(written({"x": ["a", "b"]}), written({"x": ["a", "b"]}, ["a * b < 2**31"]))
    assert found.status == "narrowed" and found.inputs["x"][0] * found.inputs["x"][1] >= 2**31


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({"x": ["n"]}, {"y": ["n"]}, "y is missing"),
        ({"x": ["n"]}, {"x": ["n", "m"]}, "rank"),
        ({"x": {"shape": None}}, {"x": ["n"]}, "rank"),
        ({"x": ["n"]}, {"x": {"shape": ["n"], "dtype": "float32"}}, "must be float32"),
        ({"x": {"shape": [], "dtype": ["fp16", "fp32"]}}, {"x": {"shape": [], "dtype": "fp32"}}, "is float16"),
        ({"x": [], "y": []}, {"x": [], "y": {"shape": [], "dtype_of": "x"}}, "the dtype of x"),
        ({"x": {"shape": ["n"], "default_shape": [1]}}, {"x": ["n"]}, "x is missing"),
        ({"x": ["n"]}, {"x": {"shape": ["n"], "strides": [2]}}, "stride"),
        ({"x": {"shape": ["n"], "strides": ["s"]}}, {"x": {"shape": ["n"], "strides": [1]}}, "stride"),
    ],
)
def test_changes_of_form(old, new, reason):
    old, new = written(old), written(new)
    found = diff(old, new)
    assert found.status == "narrowed" and reason in found.reason
    assert old.admits(found.inputs) and not new.admits(found.inputs)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"x": ["n"]}, {"x": ["n"], "y": {"shape": ["m"], "default_shape": [1]}}),
        ({"x": ["n"]}, {"x": {"shape": None}}),
        ({"x": {"shape": [], "dtype": "fp32"}}, {"x": []}),
    ],
)
def test_changes_that_only_widen(old, new):
    assert diff(written(old), written(new)).status == "compatible"


def test_what_cannot_be_decided_is_unknown():
    old = written({"x": ["a", "b", "c"]}, ["a > 0", "b > 0"])
    new = written({"x": ["a", "b", "c"]}, ["a**3 + b**3 != c**3"])
    assert diff(old, new, z3=False).status == "unknown"


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        ({"z": {"dtype_of": "x", "shape": ["b", "h // 16", "w // 16"]}}, "y is gone"),
        ({"y": {"dtype": "fp16", "shape": ["b", "h // 16", "w // 16"]}}, "had float32, and has float16"),
        ({"y": {"dtype_of": "x", "shape": ["b", "h * w // 256"]}}, "had rank 3, and has rank 2"),
        (
            {"y": {"dtype_of": "x", "shape": ["b", "min(h // 16, 5000)", "w // 16"]}},
            "was [1, 5001, 16], and is [1, 5000",
        ),
    ],
)
def test_a_changed_output_is_not_compatible(outputs, reason):
    found = diff(from_trace(), from_trace(outputs=outputs))
    assert found.status == "changed" and reason in found.reason


def test_outputs_may_be_added_and_rewritten():
    outputs = {"y": {"dtype": "fp32", "shape": ["b", "(h + 15) // 16", "w // 16"]}, "more": ["b"]}
    assert diff(from_trace(), from_trace(outputs=outputs)).status == "compatible"


@pytest.mark.parametrize(
    "doubt",
    [
        {"basis": "partial"},
        {"not_understood": [{"name": "Custom_1"}]},
        {"data_dependent": {"u": {"from": {"name": "NonZero"}}}, "deferred": [{"expr": "u >= 5"}]},
        {"format": 2, "premises": [{"assumption": "small", "expr": "n <= 9", "enforced": False}]},
    ],
)
def test_a_new_contract_that_is_not_sure_of_its_admissions_is_not_compatible(doubt):
    sure, unsure = written({"x": ["n"]}), written({"x": ["n"]}, **doubt)
    assert diff(sure, unsure).status == "unknown" and "may fail" in diff(sure, unsure).reason
    assert diff(unsure, sure).status == "compatible"


def test_holding_to_a_contiguous_layout_narrows():
    free, held = written({"x": ["n"]}), written({"x": {"shape": ["n"], "presumed": ["strides"]}}, format=2)
    assert (
        diff(free, held).status == diff(written({"x": {"shape": ["n"], "strides": ["s"]}}), held).status == "narrowed"
    )
    assert diff(held, free).status == diff(held, held).status == "compatible"
