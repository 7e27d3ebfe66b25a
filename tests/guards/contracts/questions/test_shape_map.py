"""Every cell of a map against `check`, and witnesses against Python's own reading of the rules."""

import itertools
import random

import pytest
from contract_cases import boxed, from_trace, on_integers, random_rules, valid_shapes, written
from needs import need_module
from random_terms import RandomTerms

from shapegate.datasets import example_names, example_path
from shapegate.frontends import read
from shapegate.guards import InputError, LimitError
from shapegate.guards.contracts import make_contract, shape_map
from shapegate.guards.contracts.questions.examples import example_request, witness

LARGEST = 2**63 - 1


def cells_of(found):
    """Each cell's sizes, with the reason that refuses it."""
    axes = [axis for axis in (found.rows, found.columns) if axis]
    sizes = itertools.product(*(range(axis.min, axis.max + 1) for axis in axes))
    cells = list(itertools.chain.from_iterable(found.cells))
    assert [reason.cells for reason in found.reasons] == [cells.count(n) for n in range(len(found.reasons))]
    return {at: None if cell is None else found.reasons[cell] for at, cell in zip(sizes, cells, strict=True)}


def compare(contract, found, request_at):
    """Returns how many cells are admitted."""
    cells = cells_of(found)
    for sizes, reason in cells.items():
        verdict = contract.check(request_at(*sizes), nearest=False)
        assert verdict.admitted == (reason is None), (contract.to_text(), sizes)
        # A check leaves out a rule that is undefined because an earlier one fails.
        if reason and not any(rule.term.partial for rule in contract.guards) and verdict.violations[0].kind == "rule":
            assert (reason.rule, reason.guard) in [(each.rule, each.guard) for each in verdict.violations]
    return sum(reason is None for reason in cells.values())


def by_single_cells(contract, found, inputs):
    axes = [axis.axis for axis in (found.rows, found.columns) if axis]

    def request_at(*sizes):
        return shape_map(contract, axes, inputs, {a: (n, n) for a, n in zip(axes, sizes, strict=True)}).inputs

    return request_at


def test_random_rules_with_the_other_size_fixed():
    rng, admitted = random.Random(1), 0
    for _ in range(80):
        contract, c = boxed(random_rules(rng, "abc"), 11, "abc"), rng.randint(0, 8)
        found = shape_map(contract, ["x:1,0"], {"x": [1, 1, c]}, {"x:0,1": (0, 12)}, follow=False)
        admitted += compare(contract, found, lambda b, a, c=c: {"x": [a, b, c]})
    assert admitted > 1000


def test_random_rules_with_sizes_that_follow():
    rng, followed = random.Random(2), 0
    for _ in range(60):
        tie = rng.choice(["c == a", "c == a - b", "c == a * b", "c == 12 // (a - 2)", "c == b or c == 1", "a == c + 1"])
        contract = boxed([tie, *random_rules(rng, "abc")[:1]], 30, "abc")
        inputs = example_request(contract)
        found = shape_map(contract, ["x:0,1"], inputs, {"x:0,1": (0, 4)})
        compare(contract, found, by_single_cells(contract, found, inputs))
        followed += found.follows == ["x.shape[2]"]
    assert followed > 25


@pytest.mark.parametrize("start", [-3, 2**53 - 3, LARGEST - 6])
def test_random_terms_are_exact_at_any_size(start):
    terms, mixed = RandomTerms(random.Random(start), extreme=True), 0
    for _ in range(120):
        contract = on_integers(terms.condition(3).term)
        ranges = {"x": (start, start + 6), "y": (-2, 4)}
        found = shape_map(contract, ["x", "y"], {"x": 0, "y": 0, "z": 3}, ranges, follow=False)
        mixed += 0 < compare(contract, found, lambda x, y: {"x": x, "y": y, "z": 3}) < 49
    assert mixed > 10


def test_a_number_too_large_to_evaluate_refuses():
    contract = written({"x": ["a", "b"]}, ["2 ** (a * b) >= 0"])
    found = shape_map(contract, ranges={"x:0,1": (254, 258)})
    assert 0 < compare(contract, found, lambda a, b: {"x": [a, b]}) < 25


@pytest.mark.parametrize("name", example_names())
def test_the_default_map_of_each_example(name):
    if name.endswith(".onnx"):
        need_module("onnx", load=False)
    contract = make_contract(read(example_path(name)), strided=True)
    whole = shape_map(contract)
    assert cells_of(whole)[whole.rows.value, whole.columns.value] is None
    near = {axis.axis: (max(axis.value - 2, 0), axis.value + 2) for axis in (whole.rows, whole.columns)}
    found = shape_map(contract, ranges=near)
    assert compare(contract, found, by_single_cells(contract, found, None))


def test_strides_are_contiguous_unless_given():
    tensor = {"shape": ["n", "h", "w"], "strides": ["s0", "s1", "s2"]}
    contract, ranges = written({"x": tensor}, ["s0 % 4 == 0", "s1 == w"]), {"x:1,2": (0, 8)}
    found = shape_map(contract, ["x:1,2"], {"x": [2, 4, 4]}, ranges)
    assert 0 < compare(contract, found, lambda h, w: {"x": [2, h, w]}) < 72

    found = shape_map(contract, ["x:1,2"], {"x": {"shape": [2, 4, 4], "strides": [64, 4, 1]}}, ranges)
    assert compare(contract, found, lambda h, w: {"x": {"shape": [2, h, w], "strides": [64, w, 1]}}) == 81

    found = shape_map(contract, ["x:1,2"], {"x": [2, 4, 4]}, {"x:1": (2**31 - 1, 2**31), "x:2": (2**32, 2**32)})
    assert compare(contract, found, lambda h, w: {"x": [2, h, w]}) == 1


def test_a_size_follows_only_a_tie_that_the_request_keeps():
    contract = written({"ids": ["b", "n"], "mask": ["b", "n"]}, ["n % 2 == 0"])
    tied = shape_map(contract, ["mask:1"], {"ids": [1, 4], "mask": [1, 4]}, {"mask:1": (1, 6)})
    assert (tied.rows, tied.follows) == (None, ["ids.shape[1]"])
    assert compare(contract, tied, lambda n: {"ids": [1, n], "mask": [1, n]}) == 3
    loose = shape_map(contract, ["mask:1"], {"ids": [1, 4], "mask": [1, 5]}, {"mask:1": (1, 6)})
    assert compare(contract, loose, lambda n: {"ids": [1, 4], "mask": [1, n]}) == 1


def test_axes_of_one_name_follow():
    inputs = {name: {"shape": [name], "dim_names": ["tokens"]} for name in "ab"}
    contract = written(inputs, ["a <= b"])
    found = shape_map(contract, ["a:0"], {"a": [2], "b": [2]}, {"a:0": (0, 9)})
    assert compare(contract, found, lambda n: {"a": [n], "b": [n]}) == 10


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axes": ["x"]}, InputError, "one axis, or two"),
        ({"axes": ["x:2", "h"]}, InputError, "two different"),
        ({"axes": ["y:0"]}, InputError, "no input tensor y"),
        ({"inputs": {"x": [1, 3, 32]}}, InputError, "rank 3"),
        ({"ranges": {"x:0": (1, 2)}}, InputError, "not an axis of the map"),
        ({"ranges": {"x:2": (5, 2)}}, InputError, "empty"),
        ({"ranges": {"x:2": (-5, -2)}}, InputError, "has no size"),
        ({"ranges": {"x:2": (0, 2048)}}, LimitError, "limit of 2048"),
    ],
)
def test_what_cannot_be_mapped_says_why(options, error, message):
    with pytest.raises(error, match=message):
        shape_map(from_trace(), **options)


def test_a_witness_breaks_its_guard_alone():
    rng, statuses = random.Random(3), []
    for _ in range(40):
        rules = random_rules(rng)
        if any(guard.term.partial for guard in boxed(rules, 12).guards):
            continue
        for guard, rule in enumerate(rules):
            only_this = valid_shapes([*rules[:guard], *rules[guard + 1 :], f"not ({rule})"], 12)
            status, request = witness(boxed(rules, 12), guard)
            assert tuple(request["x"]) in only_this if only_this else status == "none"
            statuses.append(status)
    assert {"found", "none"} == set(statuses)
