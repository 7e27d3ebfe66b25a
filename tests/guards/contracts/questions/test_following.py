"""Sizes that move with a changed one, in a request and on a map."""

import itertools

from contract_cases import written
from onnx_judge import Runtime
from onnx_models import contract_of
from small_decoder import decoder

from shapegate.guards.contracts import shape_map
from shapegate.guards.contracts.questions.following import moved_with


def request(batch, new, past, total):
    caches = {f"past_{n}_{kind}": [batch, past, 4] for n in range(2) for kind in ("key", "value")}
    return {"ids": [batch, new], "mask": [batch, total], **caches}


def test_a_decoders_layers_are_one_axis_and_its_mask_follows():
    proto = decoder(2)
    contract, runtime, before = contract_of(proto), Runtime(proto), request(1, 3, 5, 8)
    assert len(contract.space.ties.members["past_0_key_size1"]) == 4
    for new, past, extra in itertools.product((1, 2, 40), (0, 1, 8, 9), (0, 1)):
        shapes = request(2, new, past, new + past + extra)
        assert contract.admits(shapes) == (runtime.shapes(shapes) is not None), shapes

    typed = before | {"ids": [4, 10]}
    assert typed | moved_with(contract, before, typed) == request(4, 10, 5, 15)
    found = shape_map(contract, inputs=before, ranges={"past": (0, 49), "sequence": (1, 50)})
    assert [found.names[axis.axis] for axis in (found.rows, found.columns)] == ["past", "sequence"]
    admitted = [[cell is None for cell in row] for row in found.cells]
    assert admitted == [[past + new <= 48 for new in range(1, 51)] for past in range(50)]


def test_what_was_typed_stays_and_a_broken_tie_moves_nothing():
    contract = written({"x": ["n", "h"], "small": ["m", "k"], "y": ["j"]}, ["m == n", "k == h // 2", "j == n"])
    before = {"x": [1, 8], "small": [1, 4], "y": [7]}
    assert moved_with(contract, before, before | {"x": [3, 20]}) == {"small": [3, 10]}
    assert moved_with(contract, before, before | {"x": [3, 20], "small": [2, 4]}) == {}
    assert moved_with(contract, before, before | {"x": [3]}) == {}


def test_a_map_heeds_the_flag_that_the_request_gives():
    contract = contract_of("""g (float[n] x, bool pairs) => (y) <int64[2] two = {-1, 2}, int64[2] three = {-1, 3}> {
        y = If(pairs) <then_branch = a () => (p) { p = Reshape(x, two) },
                       else_branch = b () => (q) { q = Reshape(x, three) }> }""")
    for data, sizes in [([1], [2, 4, 6]), ([0], [3, 6]), (None, [2, 3, 4, 6])]:
        found = shape_map(contract, ["x:0"], {"x": [6], "pairs": {"shape": [], "data": data}}, {"x:0": (0, 7)})
        assert [size for size, cell in enumerate(found.cells[0]) if cell is None] == sizes
