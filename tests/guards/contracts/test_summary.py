import re

import pytest
from contract_cases import from_trace, written
from needs import need_module

from shapegate.guards.contracts import describe
from shapegate.guards.contracts.repeats import collapsed, marked
from shapegate.guards.contracts.summary import summarize

LAYERS = [f"past.{layer}.{part}" for layer in range(30) for part in ("key", "value")]


def named(shape, *names):
    return {"shape": shape, "dim_names": list(names), "dtype": ["float32"]}


def texts(lines):
    return [line.text for line in lines]


def test_a_decoder_says_each_thing_once_in_the_authors_names():
    inputs = {"ids": named(["ids_size0", "ids_size1"], "batch", "new tokens")}
    inputs |= {name: named([f"b{n}", 3, f"p{n}", 8], "batch", None, "past", None) for n, name in enumerate(LAYERS)}
    guards = [f"b{n} == ids_size0" for n in range(60)] + [f"p{n} == p0" for n in range(1, 60)]
    contract = written(inputs, [*guards, "ids_size1 + p7 <= 64"], {f"out_{n}": ["b3", "p0 + 1"] for n in range(30)})
    text = describe(contract)
    assert "  past.{0..29}.{key,value}: [batch, 3, past, 8], float32\n" in text
    assert "  new_tokens + past <= 64\n" in text and "  out_{0..29}: [batch, past + 1]" in text
    assert len(text.splitlines()) <= 10
    whole = describe(contract, everything=True)
    assert all(f"  {name}: " in whole for name in LAYERS) and "past.29.value.shape[0] == ids.shape[0]" in whole
    assert contract.space.references.axes("new_tokens")[0].value == "ids_size1"


@pytest.mark.parametrize("label", ["unk__12", "s6", "p2o.DynamicDimension.0", "past + new", "Relu_dim_0", "max"])
def test_a_made_up_name_gives_way_to_the_place(label):
    summary = summarize(written({"x": named(["x_size0"], label), "y": ["x_size0"]}, ["x_size0 >= 2"]))
    assert [line.form for line in summary.inputs] == ["[?], float32", "[x.shape[0]]"]
    assert texts(summary.rules) == ["x.shape[0] >= 2"]


def test_axes_that_may_differ_never_share_a_name():
    contract = written({"x": named(["x_size0"], "n"), "y": named(["y_size0"], "n")}, ["y_size0 <= x_size0"])
    assert texts(summarize(contract).rules) == ["y.shape[0] <= n"]


def test_a_rule_on_equal_axes_is_said_once():
    contract = written({"x": ["n"], "y": ["m"]}, ["m == n", "n >= 2", "m >= 2"])
    assert texts(summarize(contract).rules) == ["n >= 2"]


def test_a_refusal_gives_the_place_and_the_name():
    contract = written({"x": ["batch", "height"], "y": ["batch"]}, ["height % 4 == 0"])
    assert [each.message.partition(" (")[0] for each in contract.check({"x": [2, 8], "y": [3]}).violations] == [
        "y.shape[0] is 3, but must equal batch, which is 2 in x"
    ]
    assert contract.check({"x": [2, 9], "y": [2]}).message.startswith("x.shape[1] is 9, but height must be a multiple")


def expanded(pattern):
    braces = re.search(r"\{(.*?)\}", pattern)
    if braces is None:
        return [pattern]
    runs = [option.split("..") for option in braces[1].split(",")]
    options = [each for run in runs for each in (run if len(run) == 1 else range(int(run[0]), int(run[1]) + 1))]
    return [line for option in options for line in expanded(pattern.replace(braces[0], str(option)))]


@pytest.mark.parametrize(
    ("pairs", "count"),
    [
        ([(name, "past.0.key") for name in LAYERS[2:]], 1),
        ([(f"v.{n}", f"k.{n}") for n in (0, 1, 2, 5, 7, 8)], 1),
        ([(f"v.{n}", f"k.{n + 1}") for n in range(5)], 5),
        ([(f"b{i}.l{j}", "x") for i in range(3) for j in range(4)], 1),
        ([(name, "x") for name in ("input_ids", "position_ids", "token_ids")], 3),
        ([(name, "x") for name in ("c01", "c02", "c03")], 3),
    ],
)
def test_a_pattern_stands_for_just_its_lines(pairs, count):
    groups = collapsed([f"{marked(a)}.shape[0] <= {marked(b)}.shape[0]" for a, b in pairs])
    assert len(groups) == count
    for pattern, numbers in groups:
        assert sorted(expanded(pattern)) == sorted("{}.shape[0] <= {}.shape[0]".format(*pairs[n]) for n in numbers)


def test_the_models_rules_come_first_and_ours_apart():
    summary = summarize(from_trace(assumptions=["h <= 4096"]))
    assert "h <= 4096" not in texts(summary.rules) and "h % 16 == 0" in texts(summary.rules)
    assert [limit.assumption for limit in summary.limits] == ["contiguous", "h <= 4096"]


def test_a_flag_has_the_few_rules_of_each_setting():
    need_module("onnx")
    from onnx_models import contract_of

    def branch(name, window, longest):
        return (
            f"{name}() => (float[1, 1, m] {name}_y) {{ p = MaxPool<kernel_shape=[{window // 2}]>(x) "
            f"q = MaxPool<kernel_shape=[{window // 2 + 1}]>(p) limit = Constant<value=int64[1] {{{longest}}}>() "
            "n = Shape<start=2>(x) rest = Sub(limit, n) z = ConstantOfShape(rest) "
            f"{name}_y = Identity(q) }}"
        )

    body = (
        "k = Constant<value=int64 {16000}>() wide = Equal(rate, k) "
        f"y = If<then_branch={branch('a', 40, 300)}, else_branch={branch('b', 20, 150)}>(wide)"
    )
    contract = contract_of(f"g (float[1, 1, samples] x, int64 rate) => (y) {{ {body} }}")
    summary = summarize(contract)
    assert not summary.rules and not contract.admits({"x": [1, 1, 38], "rate": {"shape": [], "data": [16000]}})
    assert texts(summary.values) == [
        "if rate == 16000: 39 <= samples <= 300",
        "if rate != 16000: 19 <= samples <= 150",
    ]
