import json
import math
import pickle
from pathlib import Path

import pytest
from contract_cases import from_trace, on_integers, written
from needs import need_module
from random_terms import deep_term, shared_term

from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, describe
from shapegate.guards.contracts.file.schema import schema_text
from shapegate.solver import eq

# Released contracts look like this file. Never edit it.
FIXTURE = Path(__file__).with_name("format1.json")
SCHEMA = Path(__file__).parents[4] / "docs" / "contract.schema.json"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_format_1_fixture_opens_and_means_the_same():
    contract = Contract.load(FIXTURE)
    request = {"image": {"shape": [2, 3, 32, 47], "dtype": "FP16"}, "mask:0": [2, 6], "extra": [7, 7], "top k": 3}
    verdict = contract.check(request)
    assert verdict.outputs == {"tokens": [2, 6, 768], "kept": [None, 3], "other": None}
    assert verdict.output_dtypes == {"tokens": "float16", "kept": "int64", "other": None}
    changes = [
        {"image": [2, 3, 33, 47]},
        {"mask:0": {"shape": [2, 6], "dtype": "float32"}},
        {"mask:0": {"shape": [2, 6], "strides": [5, 1]}},
        {"scale": [3]},
        {"top k": 0},
    ]
    assert not any(contract.admits(request | change) for change in changes)


def test_a_round_trip_changes_nothing():
    assert Contract.load(FIXTURE).to_text() == FIXTURE.read_text()
    contract = from_trace()
    assert Contract.parse(contract.to_text()).to_text() == contract.to_text() == from_trace().to_text()
    assert pickle.loads(pickle.dumps(contract)) == contract


def test_show_leaves_nothing_out():
    text = describe(Contract.load(FIXTURE), everything=True)
    for part in (
        "image: [batch, 3, height, width]",
        "1 <= batch <= 32",
        "0 <= u <= batch * n",
        "u >= 'top k'",
        "Custom_6",
        "a note",
        "'top k'",
    ):
        assert part in text


def test_the_published_schema_is_current_and_accepts_contracts():
    assert SCHEMA.read_text() == schema_text() + "\n", "run: shapegate schema > docs/contract.schema.json"
    validator = need_module("jsonschema_rs").validator_for(json.loads(SCHEMA.read_text()))
    assert validator.is_valid(json.loads(FIXTURE.read_text())) and validator.is_valid(from_trace().to_json())
    assert not validator.is_valid(from_trace().to_json() | {"guards": ["h > 1"]})


def test_a_file_as_other_tools_save_it():
    text = json.dumps(json.loads(FIXTURE.read_text()), indent=4).replace("\n", "\r\n")
    assert Contract.parse(text.encode("utf-8-sig")) == Contract.load(FIXTURE)


def test_infinities_and_nan_have_one_strict_spelling():
    text = """{"format": 1, "basis": "model", "inputs": {"x": {"shape": ["n"]}},
        "symbols": {"n": {"min": -Infinity, "max": Infinity}}, "guards": [{"expr": "n < Infinity and n != NaN"}]}"""
    document = strict_json(Contract.parse(text).to_text())
    assert document["symbols"] == {"n": {"min": 0, "max": None}}
    assert document["guards"][0]["expr"] == "n < math.inf and n != math.nan"
    assert Contract.from_json(document).admits({"x": [3]})


def test_shared_and_deep_terms_stay_linear():
    sizes = []
    for depth in (100, 200):
        term, function = shared_term(depth)
        text = on_integers(eq(term, function(5, 1009)), names="xy").to_text()
        sizes.append(len(text))
        assert Contract.parse(text).admits({"x": 5, "y": 1009}) and not Contract.parse(text).admits({"x": 5, "y": 0})
    assert sizes[1] < 2.2 * sizes[0]
    term, function = deep_term(3000)
    assert Contract.parse(on_integers(eq(term, function(9)), names="x").to_text()).admits({"x": 9})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "reads formats 1 to 2, not 3"),
        ({"guard": []}, "guard: unknown key"),
        ({"inputs": {"x": {"shape": [-1]}}}, r"inputs.x.shape\[0\]"),
        ({"inputs": {"x": {"shape": ["n + 1"]}}}, "neither a size nor a symbol"),
        ({"inputs": {"x": {"shape": ["n"], "dtype": "real"}}}, "inputs.x.dtype: 'real' is not a dtype"),
        ({"guards": [{"expr": "m > 1"}]}, r"guards\[0\].expr, column 1: unknown symbol 'm'"),
        ({"guards": [{"expr": "n + 1"}]}, "expected a condition"),
        ({"guards": [{"expr": "__import__('os').system('id') == 0"}]}, "not a known symbol"),
        ({"guards": [{"expr": "-" * 5000 + "n > 0"}]}, "nested past"),
        ({"guards": [{"expr": "n > 9**9**9"}]}, "bits"),
        ({"definitions": {"p": "q", "q": "p"}}, "defined by itself"),
        ({"symbols": {"n": {"max": math.nan}}}, "symbols.n.max"),
    ],
)
def test_a_bad_contract_gets_a_placed_error(changes, message):
    with pytest.raises(InputError, match=message):
        Contract.parse(json.dumps(written({"x": ["n"]}).to_json() | changes))


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "invalid JSON"), (b"\x80", "not UTF-8"), (b'{"a": 1, "a": 2}', "twice"), (b'{"asserts": []}', "not a cont")],
)
def test_a_file_that_is_no_contract(data, message):
    with pytest.raises(InputError, match=message):
        Contract.parse(data)
