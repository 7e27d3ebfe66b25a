"""A certain admission means that the model runs, and a certain refusal that it fails."""

import itertools
import json
import random
from dataclasses import replace

import numpy as np
import pytest
from contract_cases import from_trace, random_rules, valid_shapes, written

from shapegate.frontends import parse
from shapegate.guards.contracts import Contract, NoValidInputError, compose, describe, make_contract

GRID = list(itertools.product(range(11), repeat=2))


def whole(rules, assumptions=(), name="x", outputs=None):
    source = {"inputs": {name: ["a", "b"]}, "asserts": rules, "outputs": outputs or {}}
    return Contract.parse(make_contract(replace(parse(json.dumps(source)), basis="model"), assumptions).to_text())


def test_a_refusal_is_certain_exactly_where_the_models_own_rules_fail():
    rng, seen = random.Random(3), set()
    for _ in range(40):
        rules, assumed = random_rules(rng), random_rules(rng)[:1]
        try:
            contract = whole(rules, assumed)
        except NoValidInputError:
            continue
        runs, wanted = valid_shapes(rules, 10), valid_shapes(assumed, 10)
        for shape in GRID:
            verdict = contract.check({"x": shape}, nearest=False)
            assert verdict.admitted == (shape in runs & wanted)
            assert verdict.certain == (verdict.admitted or shape not in runs), (rules, assumed, shape)
            assert verdict.certain != bool(verdict.doubts)
            seen.add((verdict.admitted, verdict.certain))
    assert len(seen) == 3


def test_a_pipeline_is_as_certain_as_the_stage_that_refuses():
    first = whole(["a % 2 == 0"], ["a <= 6"], outputs={"y": ["a", "b + 1"]})
    pipeline = compose([first, whole(["b % 3 == 0"], ["b <= 6"], "y")])
    for a, b in GRID:
        verdict = pipeline.check({"x": [a, b]}, nearest=False)
        assert verdict.admitted == (a % 2 == 0 and a <= 6 and b in (2, 5))
        assert verdict.certain == (verdict.admitted or a % 2 == 1 or (a <= 6 and (b + 1) % 3 != 0)), (a, b)


def test_each_end_of_a_range_is_blamed_on_its_own_cause():
    contract = whole(["a >= 2"], ["a <= 8"])
    [low], [high] = (contract.check({"x": [a, 1]}).violations for a in (1, 9))
    assert (low.assumption, high.assumption) == (None, "a <= 8") and "asserts[0]" in low.message


@pytest.mark.parametrize("size", ["a // b", "a // b * 0", "b // b"])
def test_an_undefined_output_is_refused(size):
    first = whole(["a >= 0"], outputs={"y": [size, "b"]})
    for contract in (first, compose([first, whole(["a >= 0"], name="y")])):
        assert [contract.admits({"x": [4, b]}) for b in (0, 2)] == [False, True]


def test_a_stored_contract_with_an_undefined_output():
    stored = written({"x": ["a", "b"]}, outputs={"y": ["a // b"], "z": ["a"]})
    assert [stored.check({"x": [4, b]}).certain for b in (0, 2)] == [False, True]
    pipeline = compose([stored, written({"z": ["n"]})])
    assert [pipeline.admits({"x": [4, b]}) for b in (0, 2)] == [False, True]


def test_a_layout_is_held_to_only_where_the_source_speaks_of_it():
    turned = np.zeros((1, 32, 32, 3), np.float32).transpose(0, 3, 1, 2)
    assert from_trace().admits({"x": turned})
    held = make_contract(parse("x_stride3 == 1 and x_size0 >= 1"))
    verdict = held.check({"x": turned})
    assert not verdict.admitted and not verdict.certain and "--strided" in verdict.message
    assert held.admits({"x": turned.copy()}) and held.admits(verdict.nearest)
    stored = {key: value for key, value in held.to_json().items() if key != "premises"} | {"format": 1}
    del stored["inputs"]["x"]["presumed"]
    assert [Contract.from_json(stored).admits({"x": x}) for x in (turned, turned.copy())] == [False, True]


STORED_ONNX = {
    "format": 1,
    "basis": "model",
    "assumptions": ["contiguous"],
    "inputs": {name: {"dtype": "float32", "shape": [name], "dim_names": ["n"]} for name in "ab"},
    "symbols": {name: {"min": 1} for name in "ab"},
    "guards": [{"expr": "a % 2 == 0", "from": [{"name": "halves (Split)"}]}],
}


@pytest.mark.parametrize(
    ("a", "b", "admitted", "certain"),
    [(2, 2, True, True), (2, 1, True, False), (3, 3, False, True), (3, 1, False, False), (0, 0, False, False)],
)
def test_an_onnx_contract_of_format_1_keeps_its_admissions_but_not_all_its_certainty(a, b, admitted, certain):
    contract = Contract.from_json(STORED_ONNX)
    verdict = contract.check({"a": [a], "b": np.zeros(2 * b, np.float32)[::2]})
    assert (verdict.admitted, verdict.certain) == (admitted, certain)
    assert certain or "make the contract again" in verdict.doubts[0]
    assert "make the contract again" in describe(contract) and contract.to_json()["format"] == 1


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": {name: {"dtype": "int64", "shape": [name]} for name in "ab"}},
        {"inputs": {"a": {"dtype": "float32", "shape": ["a"]}, "b": {"dtype": "float32", "shape": [1, "b"]}}},
        {"guards": [{"expr": "a == 4 or a == 2", "from": [{"name": "scale (Mul)"}]}]},
        {"warnings": ["'y' is declared with shape [7], but has shape [a]"]},
    ],
)
def test_format_1_is_not_certain_of_values_or_of_more_than_a_batch(change):
    contract = Contract.from_json(STORED_ONNX | change)
    verdict = contract.check({name: [1, 2][-len(tensor.shape) :] for name, tensor in contract.inputs.items()})
    assert verdict.admitted and not verdict.certain


def test_a_stored_archive_that_may_have_lost_its_guards():
    warning = "the program has dynamic sizes and no guard code, so it may have lost its guards: it is old"
    assert not written({"x": ["n"]}, basis="trace", warnings=[warning]).check({"x": [6]}).certain
