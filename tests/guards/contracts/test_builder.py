import random

import pytest
from contract_cases import from_trace, random_rules, valid_shapes
from needs import need_shared

from shapegate.datasets import example_path
from shapegate.frontends import parse, read
from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, NoValidInputError, make_contract, nearest, sample
from shapegate.solver import Evaluator


def test_a_contract_admits_what_its_trace_does():
    rng = random.Random(9)
    for _ in range(40):
        rules = random_rules(rng)
        try:
            contract = from_trace({"inputs": {"x": ["a", "b"]}, "asserts": rules})
        except NoValidInputError:
            assert not valid_shapes(rules, 16)
            continue
        assert {(a, b) for a in range(17) for b in range(17) if contract.admits({"x": [a, b]})} == valid_shapes(
            rules, 16
        )


def test_declared_inputs():
    inputs = {"x": {"dtype": "torch.float16", "shape": ["n", "n", None]}, "y": ["2 * k + 1", -1]}
    contract = from_trace({"inputs": inputs, "asserts": ["k <= x.shape[0]", "y.size(-1) == x_size2"]})
    assert contract.inputs["x"].dtypes == {"float16"} and contract.inputs["y"].dtypes is None
    assert [size for size in range(12) if contract.admits({"x": [3, 3, 8], "y": [size, 8]})] == [1, 3, 5, 7]
    assert not contract.admits({"x": [3, 4, 8], "y": [1, 8]}) and not contract.admits({"x": [3, 3, 8], "y": [1, 9]})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"dtype": "real", "shape": []}, "inputs.x.dtype"),
        ({"dtype": "int8"}, "inputs.x.shape: expected a list"),
        ([-2], r"inputs.x\[0\]"),
        ([True], r"inputs.x\[0\]"),
        ({"shape": [], "dtype_of": "y"}, "the name of an input"),
        (["a * b"], "a request cannot tell a"),
    ],
)
def test_badly_declared_inputs(entry, message):
    with pytest.raises(InputError, match=message):
        from_trace({"inputs": {"x": entry}})


def test_symbols_of_no_tensor_are_integer_inputs():
    contract = make_contract(read(example_path("patches.txt")))
    assert contract.admits({"height": 64, "width": 32}) and not contract.admits({"height": 48, "width": 32})


def test_the_example_is_valid_and_not_empty():
    contract = from_trace(asserts=["h % 16 == 0"])
    assert {name: symbol.example for name, symbol in contract.symbols.items()} == {"b": 1, "h": 256, "w": 256}


@pytest.mark.parametrize("rule", ["math.floor(h * 0.5) >= 4", "math.ceil(b * h * w / 3) > 2", "math.sqrt(h * w) >= 2"])
def test_int64_makes_guards_against_float_overflow_needless(rule):
    assert "1024" not in str(from_trace(asserts=[rule]).to_json()["guards"])


def test_guards_that_every_int64_meets_are_dropped():
    contract = from_trace(asserts=["h < math.inf", "max(w, -math.inf) >= 1", "b * h * 0.5 < 1e300"])
    assert [guard["expr"] for guard in contract.to_json()["guards"]] == ["w >= 1"] and contract.minimal


def test_a_symbol_beside_the_tensors_gets_a_warning():
    assert from_trace(asserts=["hieght % 16 == 0"]).warnings == (
        "hieght is in no tensor, so requests must give it too",
    )


def test_a_layout_that_is_not_contiguous_needs_the_option():
    trace = parse("x_size0 >= 2\nx_size1 >= 2\nx_stride0 == 1\nx_stride1 == x_size0\n")
    with pytest.raises(NoValidInputError, match=r"'contiguous' leaves no valid input.*--strided"):
        make_contract(trace)
    contract = make_contract(trace, strided=True)
    assert contract.admits({"x": {"shape": [2, 3], "strides": [1, 2]}}) and not contract.admits({"x": [2, 3]})


def test_a_contradiction_is_not_blamed_on_an_assumption():
    with pytest.raises(NoValidInputError, match="no input is valid"):
        from_trace(asserts=["h > 4", "h < 3"])
    with pytest.raises(NoValidInputError, match="the assumptions leave no valid input"):
        from_trace(assumptions=["x.shape[0] > 32"])


def satisfies(trace, request):
    point = {}
    for name, entry in request.items():
        entry = entry if isinstance(entry, dict) else {"shape": entry}
        stride = 1
        for axis, size in reversed(list(enumerate(entry["shape"]))):
            point[f"{name}_size{axis}"] = size
            point[f"{name}_stride{axis}"] = entry["strides"][axis] if "strides" in entry else stride
            stride *= max(size, 1)
        point[f"{name}_storage_offset"] = entry.get("storage_offset", 0)
    evaluator = Evaluator({name: point[symbol.label or name] for name, symbol in trace.symbols.items()})
    return all(evaluator.holds(assertion.term) for assertion in trace.assertions)


def check_against_trace(trace):
    try:
        contract = make_contract(trace)
    except NoValidInputError:
        contract = make_contract(trace, strided=True)
    contract = Contract.parse(contract.to_text())
    requests = sample(contract, 4).requests
    assert requests and all(satisfies(trace, request) for request in requests)
    shapes = {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in requests[0].items()}
    name = next(name for name, shape in shapes.items() if shape)
    moved = shapes | {name: [size + 1 for size in shapes[name]]}
    assert contract.admits(moved) == satisfies(trace, moved)
    assert satisfies(trace, nearest(contract, moved).nearest)


def test_answers_satisfy_the_bundled_trace():
    check_against_trace(read(example_path("resnet18.smt2")))


def test_answers_satisfy_corpus_traces():
    paths = [path for path in sorted(need_shared("corpus").glob("*.smt2")) if path.stat().st_size < 30_000]
    for path in paths[::12]:
        check_against_trace(read(path))


@pytest.mark.parametrize("rule", ["n >= 2**70", "n < 0"])
def test_sizes_that_no_request_can_have_are_not_blamed_on_contiguity(rule):
    with pytest.raises(NoValidInputError, match="a negative size, or a number past int64"):
        from_trace({"symbols": {"n": {"min": None}}, "inputs": {"x": ["n"]}, "asserts": [rule]})


def test_a_chosen_example_is_small():
    contract = from_trace({"inputs": {"x": ["a", "b"]}, "asserts": ["a * b % 4096 == 0", "a > 0", "b > 0"]})
    assert max(symbol.example for symbol in contract.symbols.values()) <= 4096


def test_a_text_trace_may_speak_of_tensors():
    contract = make_contract(parse("x.shape[1] % 8 == 0\nx.size(0) <= x_size1"))
    assert [contract.admits({"x": shape}) for shape in ([8, 8], [9, 8], [1, 9])] == [True, False, False]
