import random

import numpy as np
import pytest
from contract_cases import AWKWARD_NAMES, from_trace, on_integers, written
from random_terms import RandomTerms, python_value

from shapegate.guards.contracts import Contract

IMAGE = from_trace()


@pytest.mark.parametrize("extreme", [False, True])
def test_a_stored_contract_means_what_python_does(extreme):
    terms, verdicts = RandomTerms(random.Random(7), extreme=extreme), set()
    for _ in range(150):
        condition, size = terms.condition(3), terms.integer(3)
        text = on_integers(condition.term, [size.term]).to_text()
        contract = Contract.parse(text)
        assert Contract.parse(contract.to_text()) == contract
        for point in (terms.point() for _ in range(6)):
            verdict = contract.check(point, nearest=False)
            verdicts.add(verdict.admitted)
            assert contract.admits(point) == verdict.admitted == bool(python_value(condition.source, point)), text
            assert verdict.outputs == {"out": [python_value(size.source, point)]} if verdict else verdict.violations
    assert verdicts == {True, False}


def test_a_violation_names_the_tensor_axis_value_rule_and_origin():
    contract = written({"x": ["b", 3, "h", "w"]}).to_json()
    contract["guards"] = [{"expr": "h % 16 == 0", "from": [{"name": "node concat_3"}]}]
    document = Contract.from_json(contract).check({"x": [1, 3, 250, 7]}).to_json()
    assert (document["admitted"], document["outputs"], document["nearest"]) == (False, {}, {"x": [1, 3, 256, 7]})
    assert document["violations"] == [
        {
            "kind": "rule",
            "message": "x.shape[2] is 250, but h must be a multiple of 16 (node concat_3); nearest: 256",
            "tensor": "x",
            "axis": 2,
            "value": 250,
            "rule": "x.shape[2] % 16 == 0",
            "nearest": 256,
            "guard": 0,
            "from": [{"name": "node concat_3", "line": None}],
        }
    ]


@pytest.mark.parametrize(
    ("inputs", "kind", "message"),
    [
        ({}, "missing", "the input x is missing"),
        ({"x": [1, 3, 32, 32], "z": [1]}, "extra", "there is no input z; the inputs are x"),
        ({"x": [3, 32, 32]}, "rank", "x has rank 3, but must have rank 4"),
        ({"x": {"shape": [1, 3, 32, 32], "dtype": "INT64"}}, "dtype", "x is int64, but must be float32"),
        ({"x": {"shape": [1, 3, 32, 32], "dtype": "floaty"}}, "dtype", "x has the dtype 'floaty', which is not known"),
        ({"x": [-1, 3, 32, 32]}, "negative", "x.shape[0] is -1, but cannot be negative"),
        ({"x": [True, 3, 32, 32]}, "boolean", "x.shape[0] is the boolean True, but must be an integer"),
        ({"x": [1, 3, 2**63, 32]}, "huge", f"x.shape[2] is {2**63}, which does not fit int64"),
        ({"x": [1, 3, 16**9999, 32]}, "huge", "x.shape[2] is a huge number, which does not fit int64"),
        ({"x": [1, 3, 32.0, 32]}, "not-integer", "x.shape[2] is 32.0, but must be an integer"),
        ({"x": [1, 3, "32", 32]}, "not-integer", "x.shape[2] is '32', but must be an integer"),
        ({"x": None}, "shape", "the shape of x must be a list of integers, not None"),
        ({"x": [1, 4, 32, 32]}, "rule", "x.shape[1] is 4, but must be 3 (declared shape); nearest: 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_has_its_own_message(inputs, kind, message):
    assert not IMAGE.admits(inputs)
    assert [(violation.kind, violation.message) for violation in IMAGE.check(inputs).violations] == [(kind, message)]


def test_the_compiled_verdict_and_the_explanation_agree_on_junk():
    rng = random.Random(8)
    contract = written(
        {
            "x": {"shape": ["n"], "strides": ["s"], "storage_offset": "o", "dtype": ["fp16", "fp32"]},
            "y": {"shape": None, "dtype_of": "x"},
            "z": {"shape": [], "default_shape": []},
        },
        ["s + o <= n + k"],
        integers={"k": "k"},
    )
    junk = [None, True, -1, 2, 2**64, 1.5, "fp16", "float32", "", [], [2], [2], [True], [[2]], [2, 2], {}, {"a": 1}]

    def entry():
        keys = rng.sample(["shape", "dtype", "strides", "storage_offset"], rng.randint(0, 2))
        return rng.choice(junk) if rng.random() < 0.3 else {"shape": [2]} | {key: rng.choice(junk) for key in keys}

    verdicts = set()
    for _ in range(3000):
        inputs = {"x": [2], "y": [1, 1], "k": 1} | {name: entry() for name in rng.sample("xyzk", rng.randint(1, 2))}
        verdict = contract.check(inputs)
        verdicts.add(verdict.admitted)
        assert contract.admits(inputs) == verdict.admitted == (not verdict.violations), inputs
    assert verdicts == {True, False}


@pytest.mark.parametrize("dtype", ["float32", "FP32", "torch.float32", "TYPE_FP32", "tensor(float)", None])
def test_spellings_of_a_dtype(dtype):
    verdict = IMAGE.check({"x": {"shape": [1, 3, 32, 48], "dtype": dtype}})
    assert (verdict.outputs, verdict.output_dtypes) == ({"y": [1, 2, 3]}, {"y": "float32"})


def test_arrays_are_requests():
    assert IMAGE.admits({"x": np.zeros((1, 3, 32, 32), np.float32)})
    assert not IMAGE.admits({"x": np.zeros((1, 3, 32, 32), np.float64)})
    strided = written({"x": {"shape": ["a", "b"], "strides": ["s", "t"]}}, ["s == 1"])
    assert strided.admits({"x": np.zeros((3, 4)).T}) and not strided.admits({"x": np.zeros((3, 4))})


def test_an_unknown_dtype_is_not_an_impossible_one():
    unknown, impossible = (written({"x": {"shape": [1], "dtype": dtype}}) for dtype in (None, []))
    assert unknown.admits({"x": {"shape": [1], "dtype": "int8"}})
    assert "no dtype suits x" in impossible.check({"x": [1]}).message
    assert [contract.to_json()["inputs"]["x"]["dtype"] for contract in (unknown, impossible)] == [None, []]


def test_dtypes_narrow_through_their_links():
    inputs = {"x": {"shape": [], "dtype": ["fp16", "fp32"]}, "y": {"shape": [], "dtype": ["fp32", "int8"]}}
    inputs["y"]["dtype_of"] = "x"
    assert [tensor.dtypes for tensor in written(inputs).inputs.values()] == [{"float32"}] * 2


def test_a_refusal_outside_what_was_explored_is_not_known_to_fail():
    contract = written({"x": ["n"]}, ["8 <= n <= 64"], basis="explored", known_to_fail="n < 8")
    failing, unexplored = contract.check({"x": [3]}), contract.check({"x": [99]})
    assert failing.certain and "not known to run" not in failing.message
    assert not unexplored.certain and "not known to run" in unexplored.message


def test_a_rule_too_large_to_evaluate_refuses():
    contract = written({"x": ["n"]}, ["2**n > 4"])
    assert contract.admits({"x": [100]})
    assert "too large to evaluate" in contract.check({"x": [2**62]}, nearest=False).message


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_stay_text(name):
    contract = Contract.parse(written({name: ["n"]}, ["n % 2 == 0"], {name: ["n"]}).to_text())
    assert contract.check({name: [4]}).outputs == {name: [4]}
    assert "\n" not in contract.check({name: [3]}).message
