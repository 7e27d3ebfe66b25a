"""Sequences, optionals, maps and initializers that can be fed, against onnxruntime."""

import itertools

import numpy as np
import pytest
from onnx_judge import Runtime, agrees
from onnx_models import contract_of, guards, model

from shapegate.frontends import ModelOptions
from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, compose, diff, edges, sample, shape_map
from shapegate.guards.exports import emit

SEQUENCE = """g (seq(float[n, 2]) s) => (y, z) <int64 second = {1}, int64[2] thirds = {3, -1}> {
    all = ConcatFromSequence<axis = 0>(s) y = Reshape(all, thirds) z = SequenceAt(s, second) }"""
OPTIONAL = """g (float[n] x, optional(float[k]) m) => (y) { given = OptionalHasElement(m)
    y = If(given) <then_branch = t () => (a) { mask = OptionalGetElement(m) a = Add(x, mask) },
                   else_branch = e () => (b) { pairs = Constant<value_ints = [-1, 2]>() r = Reshape(x, pairs)
                       last = Constant<value_ints = [1]>() b = ReduceSum<keepdims = 0>(r, last) }> }"""
FED = """g (float[n] x, float[1] gain, int64[2] target) => (y) <float[1] gain = {2}, int64[2] target = {-1, 2}> {
    loud = Mul(x, gain) y = Reshape(loud, target) }"""
MAP = 'g (map(string, float) d) => (y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(d) }'


def checked(text, requests):
    """Each verdict is certain and right, from the saved contract and from the exported module too."""
    contract, runtime, exported = Contract.parse(contract_of(text).to_text()), Runtime(model(text)), {}
    exec(emit(contract, "python").text, exported)
    for request in requests:
        verdict, actual = contract.check(request), runtime.shapes(request)
        assert agrees(verdict.outputs if verdict else None, actual), (request, actual or runtime.error)
        assert verdict.certain and exported["admits"](request) == verdict.admitted, (request, verdict)
        assert verdict.nearest is None or runtime.shapes(listed(contract, verdict.nearest))
    return contract


def listed(contract, request):
    """An answer gives a sequence as its length and then its tensors' shape."""
    sequences = [name for name, tensor in contract.inputs.items() if tensor.container == "sequence"]
    return request | {name: [request[name][1:]] * request[name][0] for name in sequences}


def test_a_sequence_of_like_tensors():
    contract = checked(SEQUENCE, [{"s": [[n, 2]] * count} for n in range(1, 5) for count in range(5)] + [{}])
    assert contract.check({"s": [3, 4, 2]}).outputs == {"y": [3, 8], "z": [4, 2]}
    assert contract.admits({"s": [np.ones([4, 2], "float32")] * 3})
    assert not any(contract.admits({"s": each}) for each in (np.ones([3, 4, 2], "float32"), [np.ones([4, 2])] * 3, 3))


def test_a_sequence_of_unlike_tensors_is_never_certain():
    contract, runtime = contract_of(SEQUENCE), Runtime(model(SEQUENCE))
    for shapes, runs in (([[3, 2], [1, 2]], False), ([[1, 2], [2, 2]], True), ([[3, 5], [3, 5]], True)):
        verdict = contract.check({"s": shapes})
        assert (bool(runtime.shapes({"s": shapes})), verdict.certain) == (runs, False)
        assert not any(verdict.outputs.values())


def test_a_sequence_of_unknown_rank_is_counted():
    text = "g (seq(float[]) s) => (y) <int64 third = {2}> { y = SequenceAt(s, third) }"
    contract, runtime = contract_of(text), Runtime(model(text))
    for request in [{}, *({"s": [[2], [3, 4], [], [1]][:count]} for count in range(5))]:
        assert contract.admits(request) == bool(runtime.shapes(request))
    assert contract_of(text, ModelOptions(ranks={"s": 2})).check({"s": [[3, 4]] * 3}).outputs == {"y": [3, 4]}


def test_an_optional():
    masks = [{}, {"m": None}, {"m": [1]}, {"m": [2]}, {"m": [3]}, {"m": [2, 2]}]
    contract = checked(OPTIONAL, [{"x": [n]} | mask for n, mask in itertools.product(range(1, 5), masks)])
    assert contract.check({"x": [3]}).nearest in ({"x": [2]}, {"x": [4]})
    assert contract.check({"x": [2], "m": [2, 2]}).message == "m has rank 2, but must have rank 1. Suggested: x=2 m=1"


def test_an_optional_whose_axis_shares_a_name():
    contract = contract_of(OPTIONAL.replace("float[k]", "float[n]"))
    verdicts = [contract.check({"x": [4]} | mask) for mask in ({}, {"m": [4]}, {"m": [1]})]
    assert [(verdict.admitted, verdict.certain) for verdict in verdicts] == [(True, True), (True, True), (True, False)]


def test_maps():
    checked(MAP, [{"d": {"a": 1.0}}, {"d": {"shape": 1.0, "z": 2.0}}, {}])
    checked("g (map(int64, float) d) => (y) { y = ai.onnx.ml.CastMap(d) }", [{"d": {1: 1.0}}, {"d": {1: 1.0, 7: 2.0}}])


def test_a_weight_can_be_replaced_by_one_of_its_shape():
    gains = [{}, {"gain": [1]}, {"gain": [2]}, {"gain": []}, {"gain": np.ones(1)}, {"gain": [1], "other": [1]}]
    contract = checked(FED, [{"x": [n]} | gain for n in (3, 4) for gain in gains])
    assert guards(contract) == ["x_size0 % 2 == 0"]


def test_nothing_certain_rests_on_values_that_are_replaced():
    contract, runtime = contract_of(FED), Runtime(model(FED))
    for n in (3, 4):
        request = {"x": [n], "target": np.array([-1, 3])}
        verdict = contract.check(request)
        assert verdict.admitted != bool(runtime.shapes(request))
        assert not verdict.certain and not any(verdict.outputs.values())


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("rows", ["1", "k"])
def test_an_initializer_is_no_input_before_ir_version_4(version, rows):
    proto = model(f"g (float[n, 2] x, float[{rows}, 2] w) => (y) <float[1, 2] w = {{1, 2}}> {{ y = Mul(x, w) }}", 8)
    proto.ir_version = version
    contract, runtime = contract_of(proto), Runtime(proto)
    for request in ({"x": [3, 2]}, {"x": [3, 2], "w": [1, 2]}, {"x": [3, 2], "w": [3, 2]}):
        assert contract.admits(request) == bool(runtime.shapes(request))


@pytest.mark.parametrize("text", [SEQUENCE, OPTIONAL, FED])
def test_samples_and_edges_are_requests(text):
    contract, runtime = contract_of(text), Runtime(model(text))
    labelled = [(request, True) for request in sample(contract, 20).requests]
    labelled += [(edge.inputs, edge.admitted) for edge in edges(contract, 20).edges]
    small = [(request, admitted) for request, admitted in labelled if max(map(np.prod, request.values())) < 1e5]
    assert len(small) > 10
    for request, admitted in small:
        if admitted or contract.check(request).certain:
            assert bool(runtime.shapes(listed(contract, request))) == admitted, request
    assert diff(contract, contract).status == "compatible" and shape_map(contract).columns


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (SEQUENCE, SEQUENCE.replace("second = {1}", "second = {2}"), "narrowed"),
        (OPTIONAL, "g (float[n] x, float[k] m) => (y) { y = Add(x, m) }", "narrowed"),
        ("g (float[n] x, float[k] m) => (y) { y = Add(x, m) }", OPTIONAL, "compatible"),
        (FED, FED.replace("x, float[1] gain,", "x,"), "narrowed"),
        (FED.replace("x, float[1] gain,", "x,"), FED, "compatible"),
        ("g (float[n] d) => (y) { y = Constant<value = float[1, 3] {1, 2, 3}>() }", MAP, "unknown"),
    ],
)
def test_differences(old, new, status):
    assert diff(contract_of(old), contract_of(new)).status == status


@pytest.mark.parametrize(("text", "name"), [(SEQUENCE, "s"), (OPTIONAL, "m"), (MAP, "d"), (FED, "target")])
@pytest.mark.parametrize("target", ["c", "smtlib", "torch", "triton", "trtexec"])
def test_exports_list_them_as_lost(text, name, target):
    assert any(name in line.replace(",", " ").split() for line in emit(contract_of(text), target).lost)


def test_they_can_start_a_pipeline_and_cannot_be_joined():
    later = contract_of("g (float[n] y) => (m) { m = Neg(y) }")
    pipeline = compose([contract_of(OPTIONAL), later])
    assert [pipeline.admits({"x": [3]} | mask) for mask in ({}, {"m": [3]})] == [False, True]
    with pytest.raises(InputError, match="only plain tensors"):
        compose([later, contract_of(OPTIONAL)])
