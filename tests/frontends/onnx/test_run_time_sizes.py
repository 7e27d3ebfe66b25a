"""Sizes that data decides, operators without a rule, and constants that are not finite."""

import subprocess
import sys

import numpy as np
import pytest
from onnx_judge import Runtime
from onnx_models import contract_of, exact_contract, guards, model

from shapegate.frontends import ModelOptions
from shapegate.frontends.onnx import Value, registry, rule
from shapegate.guards import InputError
from shapegate.solver import Evaluator, eq

FIVE = "k = Constant<value_ints = [5]>()"
UNKNOWN = """g (float[n] x, float[m] z) => (y, w) {
    pairs = Constant<value_ints = [-1, 2]>() w = Reshape(z, pairs)
    [mystery] u = custom.Halve(x) three = Constant<value_int = 3>() y = Gather(u, three) }"""


def test_a_deferred_check_forces_a_guard():
    text = f"g (float[n] x) => (y, at) {{ {FIVE} at = NonZero(x) y, places = TopK(at, k) }}"
    contract, runtime = contract_of(text), Runtime(model(text))
    assert (guards(contract), len(contract.deferred)) == (["x_size0 >= 5"], 1)
    assert contract.check({"x": [5]}).outputs == {"y": [1, 5], "at": [1, None]}
    assert [runtime.shapes({"x": [n]}) is not None for n in (4, 5)] == [False, True]


@pytest.mark.parametrize(
    "body",
    ["y = NonZero(x)", "y = Unique(x)", "keep = Cast<to = 9>(x) y = Compress(x, keep)"],
)
def test_real_sizes_reach_the_bounds_and_stay_within_them(body):
    text = f"g (float[n] x) => (y) {{ {body} }}"
    contract, runtime = contract_of(text), Runtime(model(text))
    [data] = contract.data_symbols.values()
    feeds = [np.zeros(4), np.arange(1, 5), np.array([0, 1, 1, 0])]
    sizes = [runtime.shapes({"x": [4]}, x=feed.astype("float32"))["y"][-1] for feed in feeds]
    assert [min(sizes), max(sizes)] == [Evaluator({"x_size0": 4}).value(end) for end in (data.min, data.max)]


def test_a_shape_from_an_input_is_known_only_at_run_time():
    contract = contract_of("g (float[n] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
    assert (contract.basis, guards(contract)) == ("model", [])
    assert contract.check({"x": [6], "shape": [2]}).outputs == {"y": [None, None]}
    assert contract.deferred


def test_a_size_that_passes_through_shape_still_depends_on_data():
    contract = contract_of("""g (float[n] x) => (y) {
        at = NonZero(x) count = Shape<start = 1>(at) four = Constant<value_ints = [4]>() start = Sub(count, four)
        table = Constant<value_ints = [1, 2, 3]>() y = Slice(table, start, four) }""")
    assert (contract.basis, contract.check({"x": [6]}).outputs) == ("model", {"y": [None]})


def test_an_operator_without_a_rule_makes_the_contract_partial():
    contract = contract_of(UNKNOWN)
    assert (contract.basis, guards(contract)) == ("partial", ["z_size0 % 2 == 0"])
    assert [origin.name for origin in contract.not_understood] == ["mystery (Halve)"]
    admitted, refused = contract.check({"x": [1], "z": [4]}), contract.check({"x": [1], "z": [3]})
    assert (admitted.outputs, admitted.certain) == ({"y": None, "w": [2, 2]}, False)
    assert (refused.admitted, refused.certain) == (False, True)


def test_an_einsum_that_can_be_empty_is_not_trusted():
    text = 'g (float[b, n, 4] x) => (y) { y = Einsum<equation = "bid,bjd->bij">(x, x) }'
    assert [contract_of(text, ModelOptions(allow_empty=empty)).basis for empty in (False, True)] == ["model", "partial"]


def test_a_user_can_add_a_rule(monkeypatch):
    monkeypatch.setattr(registry, "_RULES", dict(registry.all_rules()))

    @rule("Halve", domain="custom")
    def halve(node):
        [length] = node.shape(0, 1)
        node.require(eq(length % 2, 0))
        return Value([length // 2], node.input(0).dtype)

    contract = contract_of(UNKNOWN)
    assert contract.basis == "model"
    assert [n for n in range(1, 13) if contract.admits({"x": [n], "z": [2]})] == [8, 10, 12]


def test_the_command_finds_rules_by_entry_point(tmp_path):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text("[shapegate.onnx_rules]\nmine = mine\n")
    (tmp_path / "mine.py").write_text(
        "from shapegate.frontends.onnx import rule\nrule('Halve', domain='custom')(lambda node: node.input(0))"
    )
    (tmp_path / "m.onnx").write_bytes(model(UNKNOWN).SerializeToString())
    command = [sys.executable, "-m", "shapegate.app.cli", "minimize", "m.onnx"]
    assert "x_size0 >= 4" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("special", ["-inf", "inf", "nan"])
def test_a_mask_that_is_not_finite_passes_through(special):
    contract = exact_contract(
        f"""g (float[n, m] x) => (y) {{
        shape = Shape(x) full = ConstantOfShape<value = float[1] {{{special}}}>(shape) mask = Trilu(full)
        bad = Constant<value = float {{{special}}}>() low = Min(mask, bad) zero = Sub(bad, bad) same = Equal(low, zero)
        floor = Floor(low) ints = Cast<to = 7>(floor) back = Cast<to = 1>(ints) chosen = Where(same, back, x)
        y = MatMul(chosen, x) }}""",
        range(1, 4),
    )
    assert len(contract.guards) == 1


@pytest.mark.parametrize("special", ["-inf", "inf", "nan"])
@pytest.mark.parametrize(
    "body",
    [
        "size = Cast<to = 7>(bad) [culprit] y = Reshape(x, size)",
        "n = Shape(x) f = Cast<to = 1>(n) g = Mul(f, bad) size = Cast<to = 7>(g) [culprit] y = Expand(x, size)",
        '[culprit] y = Resize(x, "", bad)',
    ],
)
def test_one_that_reaches_a_shape_names_the_node(special, body):
    with pytest.raises(InputError, match=r"^culprit .*infinity or NaN"):
        contract_of(f"g (float[n] x) => (y) {{ bad = Constant<value = float[1] {{{special}}}>() {body} }}")


def test_resize_multiplies_in_float32():
    text = 'g (float[n] x) => (y) { s = Constant<value_floats = [0.7]>() y = Resize(x, "", s) }'
    contract, runtime = contract_of(text), Runtime(model(text))
    for size in (*range(1, 200), 5_000_003):
        assert contract.check({"x": [size]}).outputs == runtime.shapes({"x": [size]})


def test_an_infinity_that_is_only_compared_with_reaches_no_shape():
    text = """g (float[n] x) => (y) <float[1] most = {inf}, float[1] five = {5}> {
        shape = Shape(x) size = Cast<to = 1>(shape) below = Less(size, most)
        chosen = Where(below, five, most) target = Cast<to = 7>(chosen) y = Expand(x, target) }"""
    assert guards(exact_contract(text)) == ["x_size0 in (1, 5)"]


@pytest.mark.parametrize(
    ("durations", "most"),
    [
        ("rounded = Round(x) d = Clip(rounded, one)", 12),
        ("e = Exp(x) c = Ceil(e) d = Add(c, two)", 6),
        ("whole = Cast<to = 7>(x) low = Cast<to = 7>(two) d = Max(whole, low)", 6),
        ("high = Max(x, two) d = Min(high, one)", 12),
        ("d = Relu(x)", None),
        ("high = Max(x, one) d = Mul(high, x)", None),
    ],
)
def test_tokens_that_take_a_frame_or_more_are_limited_by_the_table_of_frames(durations, most):
    text = f"""g (float[n] x) => (y) <float one = {{1}}, float two = {{2}}, int64 zero = {{0}}, int64 step = {{1}}> {{
        {durations} sum = ReduceSum<keepdims = 0>(d) frames = Cast<to = 7>(sum) range = Range(zero, frames, step)
        size = Constant<value_ints = [12]>() table = ConstantOfShape(size) row = Gather(table, range)
        place = Cast<to = 1>(range) y = Add(row, place) }}"""
    contract, runtime = contract_of(text), Runtime(model(text))
    assert guards(contract) == ([f"x_size0 <= {most}"] if most else [])
    for n in range(1, 15):
        assert contract.admits({"x": [n]}) == bool(runtime.shapes({}, x=np.full(n, -200, "float32")))


@pytest.mark.parametrize("kind", ["string", "float"])
def test_a_category_that_may_be_unknown_leaves_an_admission_uncertain(kind):
    categories = 'cats_strings = ["b"]' if kind == "string" else "cats_int64s = [2]"
    for zeros in (0, 1):
        proto = model(f"g ({kind}[n] x) => (y) {{ y = ai.onnx.ml.OneHotEncoder<zeros = {zeros}, {categories}>(x) }}")
        verdict = contract_of(proto).check({"x": [3]})
        assert (verdict.admitted, verdict.certain) == (True, bool(Runtime(proto).shapes({"x": [3]})))


def test_a_pipeline_on_columns_and_text():
    contract = exact_contract(
        """g (float[n, k] numbers, string[m, 1] text) => (label, chances) <int64[1] flat = {-1}> {
        scaled = ai.onnx.ml.Scaler<offset = [0.0, 1.0], scale = [1.0, 2.0]>(numbers) lines = Reshape(text, flat)
        words = com.microsoft.Tokenizer<mark = 0, mincharnum = 1, pad_value = "#", tokenexp = "[a-z]+">(lines)
        counts = TfIdfVectorizer<min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, mode = "TF",
            ngram_counts = [0], ngram_indexes = [0, 1], pool_strings = ["a", "b"]>(words)
        unit = ai.onnx.ml.Normalizer<norm = "L2">(counts) features = Concat<axis = 1>(scaled, unit)
        label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 2.0, 3.0, 4.0], intercepts = [0.0],
            classlabels_strings = ["no", "yes"]>(features)
        chances = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(scores) }""",
        range(1, 4),
    )
    verdict = contract.check({"numbers": [3, 2], "text": [3, 1]})
    assert (verdict.certain, verdict.outputs["label"], verdict.output_dtypes["label"]) == (True, [3], "string")
