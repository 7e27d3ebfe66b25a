"""A contract's example is a request that someone would send."""

import math
import random

import pytest
from contract_cases import from_trace, random_rules, valid_shapes, written

from shapegate.guards.contracts.questions.examples import example_request


def example(inputs, asserts=(), outputs=None, **more):
    tensors = {name: each if isinstance(each, dict) else {"shape": each} for name, each in inputs.items()}
    shapes = {name: {"shape": shape} for name, shape in (outputs or {}).items()}
    contract = from_trace({"inputs": tensors, "asserts": list(asserts), "outputs": shapes} | more)
    request = contract.space.request(contract.space.example)
    assert contract.admits(request) and request == example_request(contract)
    return list(request.values())


def floats(*shape):
    return {"dtype": "float32", "shape": list(shape)}


@pytest.mark.parametrize(
    ("tensor", "asserts", "outputs", "expected"),
    [
        (["p", 3, "q", "r"], [], {}, [1, 3, 256, 256]),
        (["p", "q", "r", 3], ["q % 14 == 0", "q == r"], {}, [1, 224, 224, 3]),
        (["p", "q", "r", "s"], [], {}, [1, 3, 256, 256]),
        ([3, "q", "r"], ["q >= 300"], {}, [3, 300, 256]),
        (["p", 1, "q", "r", "s"], [], {}, [1, 1, 64, 64, 64]),
        (["p", 3, "q", "r"], ["q * r <= 4096"], {}, [1, 3, 64, 64]),
        (["p", 3, "q", "r"], ["p >= 2", "p * q * r <= 2**15"], {}, [2, 3, 128, 128]),
        (["p", 3, "q", "r"], ["(q // 8) * (r // 8) == 16"], {}, [1, 3, 32, 32]),
        (["p", 3, "q", "r"], ["(q // 16) * (r // 16) == 196"], {}, [1, 3, 224, 224]),
        (["p", 3, "q", "r"], ["(q // 14) * (r // 14) == 37 * 37"], {}, [1, 3, 518, 518]),
        (["p", 3, "q", "r"], ["(q // 16) * (r // 16) == 576"], {}, [1, 3, 384, 384]),
        (["p", "q"], [], {}, [1, 128]),
        (["p", "q"], ["q <= 77"], {}, [1, 64]),
        (["seq_len", "batch", 512], [], {}, [128, 1, 512]),
        (floats("p", "q"), [], {"y": ["p", "q // 160", 80]}, [1, 16000]),
        (floats("p", 1, "samples"), ["samples % 320 == 0"], {}, [1, 1, 16000]),
        (floats("p", "q"), ["100 <= q", "q < 700 or p > 9"], {}, [1, 512]),
        (floats("p", "q"), [], {"y": ["p", "q", 16]}, [1, 128]),
    ],
)
def test_sizes_suit_what_an_axis_is_for(tensor, asserts, outputs, expected):
    assert example({"x": tensor}, asserts, outputs) == [expected]


def test_a_vector_may_hold_a_number_for_each_item():
    assert example({"lengths": ["p"], "x": ["p", "q", 80]}) == [[1], [1, 128, 80]]


@pytest.mark.parametrize("tie", ["m >= n + p", "m - p == n or m == 1"])
@pytest.mark.parametrize(("limit", "length"), [(4096, 128), (64, 32)])
def test_a_mask_covers_the_past_and_the_new_however_many_caches_there_are(tie, limit, length):
    caches = {f"c{layer}": ["b", 2, f"p{layer}", 8] for layer in range(12)}
    rules = [tie.replace("p", "p0"), f"m <= {limit}", *(f"p{layer} == p0" for layer in range(1, 12))]
    ids, mask, *pasts = example({"ids": ["b", "n"], "mask": ["b", "m"], **caches}, rules)
    assert (ids, mask) == ([1, length], [1, 2 * length]) and pasts == [[1, 2, length, 8]] * 12


def test_the_sizes_that_a_source_gives_are_kept():
    symbols = {"b": {"example": 2}, "h": {"example": 32}, "w": {}}
    assert example({"x": ["b", 3, "h", "w"]}, ["h % 16 == 0"], symbols=symbols) == [[2, 3, 32, 256]]


@pytest.mark.parametrize(("side", "shown"), [(32, 256), (64, 64), (None, 256)])
def test_a_file_of_format_1_is_not_shown_at_its_smallest(side, shown):
    symbols = {"h": {"min": 32, "example": side}}
    assert example_request(written({"x": [1, 3, "h", "h"]}, symbols=symbols)) == {"x": [1, 3, shown, shown]}


def test_the_example_is_valid_whatever_the_rules():
    rng = random.Random(16)
    for _ in range(40):
        rules = random_rules(rng)
        if valid_shapes(rules, 18):
            [[a, b]] = example({"x": ["a", "b"]}, rules)
            assert all(eval(rule, {"a": a, "b": b, "math": math}) for rule in rules), rules
