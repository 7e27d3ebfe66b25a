"""Guards on the values of integer and Boolean inputs, judged by a default onnxruntime session."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from onnx_generators import GENERATORS
from onnx_judge import Runtime
from onnx_models import contract_of, model
from onnx_values import judge_fed_operator, judge_value_program

from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, compose, describe, diff
from shapegate.guards.exports import emit

TABLE = "float[5] table = {1, 2, 3, 4, 5}, int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] last = {-1}"


def graph(inputs, body, constants=""):
    return f"g ({inputs}) => (y) <{TABLE}{', ' * bool(constants)}{constants}> {{ {body} }}"


IDS = graph("int64[b, n] ids", "y = Gather(table, ids)")
BRANCHES = graph(
    "float[n] x, int64 mode",
    """is_one = Equal(mode, one) y = If(is_one) <
        then_branch = t () => (a) <int64[2] pairs = {-1, 2}> { a = Reshape(x, pairs) },
        else_branch = e () => (b) <int64[2] triples = {-1, 3}> { b = Reshape(x, triples) }>""",
)
MODELS = {
    "ids": IDS,
    "narrow ids": graph("int32[b, n] ids", "y = Gather(table, ids)"),
    "shifted and turned": graph("int64[b, n] ids", "t = Transpose(ids) i = Sub(two, t) y = Gather(table, i)"),
    "the last column": graph("int64[b, n] ids", "i = Gather<axis=1>(ids, last) y = Gather(table, i)"),
    "a sum of two": graph("int64[n] a, int64[n] b", "i = Add(a, b) y = Gather(table, i)"),
    "ids, and then positions": graph(
        "int64[n] a, float[m] x", "n = Size(x) r = Range(zero, n, one) i = Concat<axis=0>(a, r) y = Gather(table, i)"
    ),
    "positions after an offset": graph(
        "float[n] x, int64 start", "n = Size(x) r = Range(zero, n, one) i = Add(r, start) y = Gather(table, i)"
    ),
    "a running count of tokens": graph(
        "int64[b, n] ids",
        """pad = Equal(ids, one) token = Not(pad) flags = Cast<to=7>(token) counts = CumSum(flags, one)
        kept = Mul(counts, flags) i = Add(kept, one) y = Gather(table, i)""",
    ),
    "a count from the end": graph(
        "bool[b, n] m",
        "f = Cast<to=7>(m) c = CumSum<reverse=1, exclusive=1>(f, one) i = Mul(c, two) y = Gather(table, i)",
    ),
    "sums of a mask": graph(
        "int64[b, n] keep", "s = ReduceSum(keep, last) i = Sub(s, one) y = GatherElements<axis=1>(keep, i)"
    ),
    "lengths": graph("float[b, n] x, int64[b, 1] lens", "i = Sub(lens, one) y = GatherElements<axis=1>(x, i)"),
    "frames of a length": graph(
        "int64[b] lens",
        "f = Cast<to=1>(lens) q = Div(f, hop) c = Ceil(q) i = Cast<to=7>(c) y = Gather(table, i)",
        "float hop = {0.7}",
    ),
    "the longest length": graph(
        "float[n] x, int64[b] lens", "most = ReduceMax<keepdims=0>(lens) r = Range(zero, most, one) y = Add(r, lens)"
    ),
    "ids from a table of ids": graph("int64[n] a, int64[m] b", "i = Gather(a, b) y = Gather(table, i)"),
    "a choice": graph("bool[n] c, int64[n] a", "i = Where(c, a, zero) y = Gather(table, i)"),
    "a divisor": graph("int64[n] a", "y = Div(two, a)"),
    "k": graph("float[n] x, int64[1] k", "y, i = TopK(x, k)"),
    "a target to expand to": graph("float[n, 1] x, int64[2] size", "y = Expand(x, size)"),
    "a target to reshape to": graph("float[n, m] x, int64[2] size", "y = Reshape(x, size)"),
    "a target for one element": graph("float[1] x, int64[2] size", "y = Reshape(x, size)"),
    "a slice": graph("float[n] x, int64[1] a, int64[1] b", "s = Slice(x, a, b) y = Add(s, x)"),
    "repeats": graph("float[n] x, int64[1] times", "y = Tile(x, times)"),
    "a count of set flags": graph("bool[n] m, float[1, k] x", "i = NonZero(m) f = Cast<to=1>(i) y = Add(f, x)"),
    "a mode": BRANCHES,
    "a flag around a table": graph(
        "int64[n] ids, bool flag",
        """y = If(flag) <then_branch = t () => (a) { a = Gather(table, ids) },
            else_branch = e () => (b) { b = Cast<to=1>(ids) }>""",
    ),
}


def random_request(rng, contract):
    sizes, request = {}, {}
    low, high = rng.choice([(0, 1), (0, 3), (-2, 4), (-6, 6)])
    for name, tensor in contract.inputs.items():
        names = tensor.dim_names or [None] * len(tensor.shape)
        shape = [
            sizes.setdefault(k, rng.randint(1, 6)) if k else d.value for k, d in zip(names, tensor.shape, strict=False)
        ]
        [dtype] = tensor.dtypes
        data = [rng.random() < 0.6 if dtype == "bool" else rng.randint(low, high) for _ in range(math.prod(shape))]
        request[name] = shape if dtype == "float32" else {"shape": shape, "data": data}
    return request


@pytest.mark.parametrize("name", MODELS)
def test_with_values_every_verdict_and_shape_is_the_runtimes(name):
    contract = Contract.parse(contract_of(MODELS[name]).to_text())
    runtime, rng, seen = Runtime(model(MODELS[name])), random.Random(name), set()
    for _ in range(120):
        request = random_request(rng, contract)
        verdict, actual = contract.check(request), runtime.shapes(request)
        assert (verdict.outputs or None, verdict.certain) == (actual, True), (request, verdict, runtime.error)
        assert contract.admits(request) == verdict.admitted
        blind = contract.check({k: entry["shape"] if "data" in entry else entry for k, entry in request.items()})
        assert blind.admitted == verdict.admitted or (blind.admitted and not blind.certain and blind.needs)
        seen.add(verdict.admitted)
    assert seen == {True, False}


def test_random_graphs_on_values():
    tallies, wrong = zip(*map(judge_value_program, range(10, 30)), strict=True)
    assert [each for found in wrong for each in found] == []
    total = sum(tallies, Counter())
    assert total["invalid"] >= 50 and total["certain"] >= 0.8 * (total["valid"] + total["invalid"])


def test_operators_whose_constants_are_fed():
    trials = [judge_fed_operator(*key, generate, seed) for key, generate in GENERATORS.items() for seed in range(2)]
    assert [each for _, found in trials for each in found] == []
    assert sum(tally["invalid"] for tally, _ in trials) >= 200


def test_a_refusal_names_the_element():
    contract = contract_of(IDS)
    [high], [low] = (contract.check({"ids": np.array([[0, 1], [2, n]])}).violations for n in (40, -6))
    assert high.message.startswith("ids[1, 1] is 40, but must be below 5 (") and (high.tensor, high.value) == (
        "ids",
        40,
    )
    assert low.message.startswith("ids[1, 1] is -6, but must be at least -5")
    assert "-5 <= ids[...] <= 4" in describe(contract)


def test_without_values_an_admission_names_the_inputs_that_would_settle_it():
    contract = contract_of(BRANCHES)
    both, one = contract.check({"x": [6], "mode": []}), contract.check({"x": [4], "mode": []})
    assert (both.admitted, both.certain, both.needs, both.outputs) == (True, True, (), {"y": [None, None]})
    assert (one.admitted, one.certain, one.needs) == (True, False, ("mode",))
    refused = contract.check({"x": [4], "mode": {"shape": [], "data": 0}})
    assert "when mode is 0" in refused.message and refused.nearest == {"x": [3], "mode": []}


@pytest.mark.parametrize("data", [[1, 2, 3, 4], [[1, 2], [3, 4]], (1, 2, 3, 4), np.array([[1, 2], [3, 4]], np.uint8)])
def test_data_may_be_flat_nested_or_an_array(data):
    assert contract_of(IDS).check({"ids": {"shape": [2, 2], "data": data}}).certain


@pytest.mark.parametrize(
    "data", [[1, 2, 3], [[1, 2, 3], [4]], [1.0, 2, 3, 4], ["1"] * 4, [None] * 4, [2**63] * 4, "1234"]
)
def test_data_that_does_not_fit_is_refused(data):
    request = {"ids": {"shape": [2, 2], "data": data}}
    assert [violation.kind for violation in contract_of(IDS).check(request).violations] == ["data"]
    assert not contract_of(IDS).admits(request)


def test_a_value_that_a_cast_may_wrap_is_never_certain():
    text = graph("int64[n] ids", "i = Cast<to=6>(ids) y = Gather(table, i)")
    request = {"ids": {"shape": [1], "data": [2**32 + 1]}}
    assert Runtime(model(text)).shapes(request) and not contract_of(text).check(request).certain


def test_an_index_from_floats_is_deferred_unless_it_is_in_range_by_its_nature():
    cast = contract_of(graph("float[n] x", "i = Cast<to=7>(x) y = Gather(table, i)")).check({"x": [3]})
    assert (cast.admitted, cast.certain, cast.needs) == (True, False, ())
    for body in ("i = ArgMax(x) y = Gather(x, i)", "m = NonZero(x) i = Transpose(m) y = GatherND(x, i)"):
        assert contract_of(graph("float[n] x", body)).check({"x": [3]}).certain


def test_an_inputs_name_plays_no_part():
    text = MODELS["a running count of tokens"]
    named = contract_of(text.replace("ids", "attention_mask"))
    shown = describe(named, everything=True).replace("attention_mask", "ids")
    assert shown == describe(contract_of(text), everything=True)


def test_diff_sees_a_table_that_shrank():
    large, small = contract_of(IDS), contract_of(IDS.replace("[5] table = {1, 2, 3, 4, 5}", "[3] table = {1, 2, 3}"))
    found = diff(large, small)
    assert found.status == "narrowed" and large.admits(found.inputs) and not small.admits(found.inputs)
    assert diff(small, large).status == "compatible"
    for text in MODELS.values():
        assert diff(contract_of(text), contract_of(text)).status == "compatible"


def test_a_pipeline_keeps_the_guards_on_its_own_inputs_and_defers_the_others():
    first = contract_of("g (int64[b, n] raw) => (int64[b, n] ids) <int64[2] t = {7, 9}> { ids = Gather(t, raw) }")
    pipeline = Contract.parse(compose([first, contract_of(IDS)]).to_text())
    good, bad = (pipeline.check({"raw": np.array([[0, n]])}) for n in (1, 2))
    assert (good.admitted, good.certain, bad.admitted, bad.certain) == (True, False, False, True)


@pytest.mark.parametrize("target", ["python", "c", "smtlib", "torch", "triton"])
def test_exports_list_them_as_lost(target):
    assert any("max(ids) <= 4" in rule for rule in emit(contract_of(IDS), target).lost)


@pytest.mark.parametrize(
    "value",
    [
        {"how": "at", "input": "ids", "terms": [0]},
        {"how": "max", "input": "other"},
        {"how": "max", "terms": [1, 2], "over": ["ids_size0"]},
        {"how": "is", "terms": ["ids_max + 1"]},
    ],
)
def test_a_damaged_meaning_gets_a_placed_error(value):
    document = contract_of(IDS).to_json()
    document["data_dependent"]["ids_max"]["value"] = value
    with pytest.raises(InputError, match=r"data_dependent\.ids_max"):
        Contract.from_json(document)


def test_the_command_takes_values(shapegate, tmp_path):
    contract_of(IDS).save(tmp_path / "c.json")
    assert [shapegate("check", tmp_path / "c.json", f"ids=1x3@{data}").status for data in ("0,1,4", "5")] == [0, 1]
    assert "values of ids" in shapegate("check", tmp_path / "c.json", "ids=1x3").out
