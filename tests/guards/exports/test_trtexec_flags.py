"""A profile's three requests are valid and ordered, and ordinary requests lie between them."""

import itertools
import random

import pytest
from contract_cases import boxed, from_trace, random_rules, valid_shapes, written
from exported import as_rules, holds, profile, shell_words
from needs import need_module, need_shared

import shapegate
from shapegate.guards import InputError
from shapegate.guards.exports import emit

LIMIT = 18
DECODER = {
    "inputs": {
        "ids": {"shape": ["b", "n"]},
        "mask": {"shape": ["b", "m"]},
        **{f"past_key.{layer}": {"shape": ["b", 2, "p", 8]} for layer in range(4)},
    },
    "asserts": ["b >= 1", "n >= 1", "n + p <= m"],
}


def onnx_contract(text, **options):
    need_module("onnx")
    from onnx_models import model

    from shapegate.frontends import ModelOptions
    from shapegate.frontends.onnx import read_onnx

    proto = model(text)
    return shapegate.make_contract(read_onnx(proto, ModelOptions(**options))), proto


def test_profiles_are_ordered_valid_requests():
    rng = random.Random(15)
    for _ in range(40):
        rules = random_rules(rng)
        if valid := valid_shapes(rules, LIMIT):
            export = emit(boxed(rules, LIMIT), "trtexec")
            least, usual, most = (tuple(request["x"]) for request in profile(export))
            assert {least, usual, most} <= valid and all(least[i] <= usual[i] <= most[i] for i in (0, 1)), rules
            box = set(itertools.product(*(range(least[i], most[i] + 1) for i in (0, 1))))
            assert box & valid_shapes(as_rules(export.lost), LIMIT) <= valid, rules
            assert export.notes or all(shape in box or 0 in shape for shape in valid), rules


def test_it_keeps_to_ranges_and_says_where_it_chose_a_limit():
    export = emit(from_trace(), "trtexec", ranges={"x:2": (100, 1000)})
    assert [each["x"] for each in profile(export)] == [[1, 3, 112, 32], [1, 3, 256, 256], [32, 3, 992, 2048]]
    assert [note.split()[0] for note in export.notes] == ["x.shape[3]"]
    assert export.lost == ["x.shape[2] % 16 == 0", "x.shape[3] % 16 == 0"]


def test_axes_that_share_a_limit_grow_together():
    most = profile(emit(from_trace(asserts=["1 <= b <= 4", "h * w <= 2**20"]), "trtexec"))[2]
    assert most == {"x": [4, 3, 1024, 1024]}


def decoder_steps(inputs, steps=((1, 1, 0), (1, 500, 0), (8, 1, 1500), (4, 100, 300))):
    for batch, new, past in steps:
        lengths = {"mask": past + new, "attention_mask": past + new}
        yield {
            name: [batch, lengths.get(name, new)] if len(shape) == 2 else [batch, shape[1], past, shape[3]]
            for name, shape in inputs.items()
            if len(shape) > 1
        }


def assert_holds_a_generation(contract):
    chosen = profile(emit(contract, "trtexec"))
    assert all(map(contract.admits, chosen)) and all(holds(chosen, step) for step in decoder_steps(chosen[1]))
    [usual] = decoder_steps(chosen[1], [(1, 128, 128)])
    assert usual.items() <= chosen[1].items()


def test_a_decoder_s_profile_holds_a_generation_from_its_first_step():
    assert_holds_a_generation(from_trace(DECODER))


def test_so_does_a_published_one_s():
    need_module("onnx")
    assert_holds_a_generation(shapegate.make_contract(shapegate.read(need_shared("published") / "merged6.onnx")))


@pytest.mark.parametrize(
    "opt",
    [{"ids": [64, 3000]}, {"ids": {"shape": [64, 3000], "dtype": "int64"}}, {"b": 64, "ids:1": [3000]}],
)
def test_other_inputs_follow_opt_and_the_profile_grows_to_hold_it(opt):
    contract = from_trace(DECODER)
    chosen = profile(emit(contract, "trtexec", opt=opt))
    assert chosen[1] == next(decoder_steps(chosen[1], [(64, 3000, 128)]))
    assert holds(chosen, chosen[1]) and all(map(contract.admits, chosen))


@pytest.mark.parametrize(
    ("opt", "message"),
    [
        ({"x": [1, 3, 250, 256]}, "not a valid request: .* is 250, but .*a multiple of 16"),
        ({"x": [1, 4, None, None]}, "not a valid request: .* is 4, but must be 3"),
        ({"x": [1, 3, 2048, 256]}, r"= 2048, which is outside its range 0\.\.1024"),
        ({"x": [3, 256, 256]}, "a shape of 4 sizes"),
        ({"x": 7}, "a shape of 4 sizes"),
        ({"y": [1]}, "no input or symbol y"),
        ({"h": "64"}, "whole number"),
        ({"h": -16}, "whole number"),
        ({"h": [64, 64]}, "one size"),
        ({"h": 64, "x:2": 128}, "two sizes"),
    ],
)
def test_a_bad_opt_is_explained(opt, message):
    with pytest.raises(InputError, match=message):
        emit(from_trace(), "trtexec", opt=opt, ranges={"h": (None, 1024)})


def test_opt_is_for_trtexec_alone():
    with pytest.raises(InputError, match="opt is for trtexec"):
        emit(from_trace(), "triton", opt={"h": 64})


def test_a_static_model_gets_a_comment_and_no_flags():
    export = emit(written({"x": [1, 3, 8, 8]}), "trtexec")
    assert export.text.startswith("# ") and shell_words(export) == [] and "fixed shape" in export.notes[0]
    pinned = emit(written({"x": ["b", 8]}, ["b == 1"]), "trtexec")
    assert profile(pinned) == [{"x": [1, 8]}] * 3


def test_integers_alone_give_no_file():
    with pytest.raises(InputError, match="only integers"):
        emit(shapegate.make_contract(shapegate.frontends.parse("n % 8 == 0")), "trtexec")


def test_axes_of_one_name_are_equal():
    text = "g (float[n, 4] x, float[n, 4] z) => (float[m, 4] y) { y = Concat<axis = 0>(x, z) }"
    contract, _ = onnx_contract(text, as_written=True)
    export = emit(contract, "trtexec", ranges={"x:0": (1, 8)})
    assert profile(export)[2] == {"x": [8, 4], "z": [8, 4]} and "named n equal" in export.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "g (float[n] x, int64[2] s) => (float[a, b] y) { y = Reshape(x, s) }",
        "g (float[n] x, int64[2] s) => (float y) { t = Reshape(x, s) y = ReduceSum<keepdims = 0>(t) }",
        "g (float[1, 3] x, int64[2] s) => (float[a, b] y) { y = Expand(x, s) }",
        "g (float[1, 1, 8, w] x, int64[4] s) => (float[1, 1, a, b] y) { y = Resize(x, , , s) }",
    ],
)
def test_a_shape_tensor_gets_values_that_run(text):
    contract, proto = onnx_contract(text)
    numpy, session = need_module("numpy"), need_module("onnxruntime").InferenceSession(proto.SerializeToString())
    chosen = profile(emit(contract, "trtexec"))
    assert holds(chosen, chosen[1])
    for each in chosen:
        assert session.run(None, {"x": numpy.zeros(each["x"], "float32"), "s": numpy.array(each["s"])})[0].size


def test_opt_gives_a_shape_tensor_s_values_and_an_index_is_none():
    contract, _ = onnx_contract("g (float[n] x, int64[2] s) => (float[a, b] y) { y = Reshape(x, s) }")
    values = {"s": {"shape": [2], "data": [4, 6]}}
    assert profile(emit(contract, "trtexec", opt={"x": [24]} | values))[1] == {"x": [24], "s": [4, 6]}
    with pytest.raises(InputError, match="not a valid request"):
        emit(contract, "trtexec", opt={"x": [25]} | values)
    contract, _ = onnx_contract("g (float[n] x, int64[2] i) => (float[2] y) { y = Gather(x, i) }")
    assert profile(emit(contract, "trtexec"))[1]["i"] == [2]
