"""What a default session does otherwise than the graph says. Each case first shows that the session really does."""

import itertools
from collections import Counter

import pytest
from onnx_fusable import judge_fusable
from onnx_judge import Runtime, agrees
from onnx_models import contract_of, model

from shapegate.frontends import ModelOptions

AS_WRITTEN, ALLOW_EMPTY = ModelOptions(as_written=True), ModelOptions(allow_empty=True)
CONV = "w = ConstantOfShape<value = float[1] {1}>(window) c = Conv(x, w)"

# The graph, a request that only its nodes as written run on, and one that any session does.
STRICTER = {
    "gemm": (
        "g (float[n, 2] x, float[n, 2] z) => (y) <float[2, 2] w = {1, 2, 3, 4}> { p = MatMul(x, w) y = Add(p, z) }",
        {"x": [1, 2], "z": [3, 2]},
        {"x": [3, 2], "z": [3, 2]},
    ),
    "placeholders in a skipped norm": (
        """g (float["?", "?", 2] x, float["?", "?", 2] z) => (y) <float[2] w = {1, 2}> {
            s = Add(x, z) y = LayerNormalization(s, w, w) }""",
        {"x": [2, 5, 2], "z": [2, 1, 2]},
        {"x": [2, 5, 2], "z": [2, 5, 2]},
    ),
    # The blocked kernel takes channels in eights, or in sixteens on a processor with AVX-512.
    "pool without rows": (
        f"""g (float[n, 16, h, v] x) => (y) <int64[4] window = {{16, 16, 1, 1}}> {{
            {CONV} y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(c) }}""",
        {"x": [1, 16, 1, 3]},
        {"x": [1, 16, 3, 3]},
    ),
    "space to depth": (
        """g (float[1, 3, h, w] x) => (y) <int64[2] a = {0, 0}, int64[2] b = {0, 1}, int64[2] c = {1, 0},
            int64[2] d = {1, 1}, int64[2] e = {9223372036854775807, 9223372036854775807}, int64[2] axes = {2, 3},
            int64[2] two = {2, 2}> {
            p = Slice(x, a, e, axes, two) q = Slice(x, b, e, axes, two) r = Slice(x, c, e, axes, two)
            s = Slice(x, d, e, axes, two) y = Concat<axis = 1>(p, q, r, s) }""",
        {"x": [1, 3, 4, 1]},
        {"x": [1, 3, 4, 2]},
    ),
    "cubic resizing between transposes": (
        """g (float[1, h, w, 3] x) => (y) <int64[4] sizes = {1, 3, 4, 4}> {
            a = Transpose<perm = [0, 3, 1, 2]>(x) b = Resize<mode = "cubic">(a, "", "", sizes)
            y = Transpose<perm = [0, 2, 3, 1]>(b) }""",
        {"x": [1, 8, 8, 3]},
        {"x": [1, 2, 3, 3]},
    ),
    "a result that is named like one input": (
        """g (float[n] x, float[m] z) => (y) <float[n] c> {
            a = Sin(x) b = Cos(a) c = Add(b, z) d = Cos(c) y = Add(d, c) }""",
        {"x": [1], "z": [3]},
        {"x": [3], "z": [1]},
    ),
    "inner axes of one name": (
        """g (float[n] x, float[m] z) => (y) <float[k] a, float[k] b, float[k] c> {
            a = Sin(x) b = Sin(z) c = Add(a, b) d = Cos(c) e = Add(d, c) f = Cos(e) y = Add(f, e) }""",
        {"x": [1], "z": [3]},
        {"x": [3], "z": [3]},
    ),
}


@pytest.mark.parametrize(("text", "unsafe", "safe"), STRICTER.values(), ids=STRICTER)
def test_what_only_the_graph_as_written_runs_on(text, unsafe, safe):
    runtime, contract = Runtime(model(text)), contract_of(text)
    written = Runtime(model(text), as_written=True).shapes(unsafe)
    assert written and runtime.shapes(unsafe) != written
    refusal, admission = contract.check(unsafe), contract_of(text, AS_WRITTEN).check(unsafe)
    assert not refusal.admitted and not refusal.certain and "--as-written" in refusal.doubts[0]
    assert admission.admitted and not admission.certain and admission.outputs == written
    assert (verdict := contract.check(safe)).certain and verdict.outputs == runtime.shapes(safe)


# The graph, and a request that only a default session runs on.
LAXER = {
    "a range becomes a slice": (
        """g (float[n] x) => (y) <float[3] t = {1, 2, 3}, int64 zero = {0}, int64 one = {1}> {
            n = Size(x) r = Range(zero, n, one) y = Gather(t, r) }""",
        {"x": [5]},
    ),
    "a range up to a value": (
        """g (int64 n) => (y) <float[3] t = {1, 2, 3}, int64 zero = {0}, int64 one = {1}> {
            r = Range(zero, n, one) y = Gather(t, r) }""",
        {"n": {"shape": [], "data": [5]}},
    ),
    "a guard that a run-time size forces": (
        """g (float[n] x) => (y) <float[3] t = {1, 2, 3}, int64 zero = {0}, int64 one = {1}> {
            found = NonZero(x) some = Size(found) all = Size(x) end = Add(some, all)
            r = Range(zero, end, one) y = Gather(t, r) }""",
        {"x": [5]},
    ),
    "a shape is folded": (
        "g (float[n] x) => (y) <float[3] t = {1, 2, 3}> { a = Add(x, t) s = Shape(a) y = ConstantOfShape(s) }",
        {"x": [5]},
    ),
    "a size is copied by name": (
        """g (float[n, 2] x, float[n, 2] z) => (y) <int64 zero = {0}, int64[1] first = {0}, int64[2] rest = {1, 2}> {
            s = Shape(z) n = Gather(s, zero) u = Unsqueeze(n, first) t = Concat<axis = 0>(u, rest)
            y = Reshape(x, t) }""",
        {"x": [3, 2], "z": [4, 2]},
    ),
    "a size is inferred": (
        """g (float[n] x, float[m] z) => (y) <int64[1] two = {2}> {
            s = Shape(z) t = Concat<axis = 0>(s, two) y = Reshape(x, t) }""",
        {"x": [6], "z": [2]},
    ),
}


@pytest.mark.parametrize("options", [None, AS_WRITTEN])
@pytest.mark.parametrize(("text", "inputs"), LAXER.values(), ids=LAXER)
def test_what_only_a_default_session_runs_on(text, inputs, options):
    assert Runtime(model(text)).shapes(inputs) and not Runtime(model(text), as_written=True).shapes(inputs)
    verdict = contract_of(text, options).check(inputs)
    assert not verdict.admitted and not verdict.certain


def test_a_refusal_is_certain_if_an_inferred_size_fails_later():
    text = """g (float[n] x, float[m] z) => (y) <int64[1] two = {2}> {
        s = Shape(z) t = Concat<axis = 0>(s, two) r = Reshape(x, t) y = MatMul(z, r) }"""
    request = {"x": [6], "z": [2]}
    verdict = contract_of(text).check(request)
    assert not Runtime(model(text)).shapes(request) and not verdict.admitted and verdict.certain


@pytest.mark.parametrize("label", ['"?"', '"None"', '"-1"', "dynamic", "n"])
def test_no_name_ties_a_batch_to_a_height(label):
    text = f"g (float[{label}, 3, {label}, {label}] x) => (y) {{ y = Relu(x) }}"
    assert (verdict := contract_of(text).check({"x": [1, 3, 32, 48]})).admitted and verdict.certain


def test_a_refusal_by_the_model_stays_certain_where_names_differ_too():
    text = "g (float[n, 2] x, float[n, 2] z) => (y) { y = Add(x, z) }"
    assert [contract_of(text).check({"x": [3, 2], "z": [n, 2]}).certain for n in (1, 2)] == [False, True]


CACHE = """g (float[b, s, 4] x, float[b, p, 4] memory) => (y, all) {
    all = Concat<axis = 1>(memory, x) t = Transpose<perm = [0, 2, 1]>(all) y = MatMul(x, t) }"""


@pytest.mark.parametrize("options", [None, AS_WRITTEN])
def test_only_an_axis_that_is_appended_to_may_be_empty(options):
    contract, runtime = contract_of(CACHE, options), Runtime(model(CACHE))
    for batch, length, past in itertools.product((0, 2), repeat=3):
        request = {"x": [batch, length, 4], "memory": [batch, past, 4]}
        verdict = contract.check(request)
        assert verdict.admitted == verdict.certain == bool(batch and length)
        assert not verdict.admitted or verdict.outputs == runtime.shapes(request)


@pytest.mark.parametrize(("cache", "mask"), [("s", "t"), ("p", "s"), ("p", "p"), ("s", "s")])
def test_careless_lengths_admit_every_step_of_a_generation(cache, mask):
    text = f"""g (float[1, s, 4] x, float[1, {cache}, 1, 4] past, float[1, {mask}] mask) => (y)
        <int64[1] two = {{2}}> {{ new = Unsqueeze(x, two) all = Concat<axis = 1>(past, new) keys = Squeeze(all, two)
        t = Transpose<perm = [0, 2, 1]>(keys) scores = MatMul(x, t) y = Add(scores, mask) }}"""
    contract, runtime = contract_of(text), Runtime(model(text))
    for length, past in [(5, 0), (1, 5), (1, 6), (3, 7)]:
        request = {"x": [1, length, 4], "past": [1, past, 1, 4], "mask": [1, past + length]}
        assert contract.check(request).outputs == runtime.shapes(request)
        assert not contract.admits(request | {"mask": [1, 20]})


@pytest.mark.parametrize(
    "body",
    [
        "m = ReduceMax(x) c = Concat<axis = 0>(x, z) y = Add(c, m)",
        "a = Cast<to = 1>(x) b = Identity(x) c = Concat<axis = 0>(a, b, z) y = Neg(c)",
    ],
)
def test_an_axis_with_another_use_is_no_cache(body):
    assert not contract_of(f"g (float[past] x, float[n] z) => (y) {{ {body} }}").admits({"x": [0], "z": [1]})


def test_a_state_that_only_one_branch_needs():
    text = """g (float[1, n] state, bool warm) => (y) { y = If(warm) <
        then_branch = a () => (float m) { m = ReduceMax<keepdims = 0>(state) },
        else_branch = b () => (float m) { m = Constant<value_float = 0.0>() }> }"""
    contract = contract_of(text)
    admitted = [contract.admits({"state": [1, 0], "warm": {"shape": [], "data": [warm]}}) for warm in (False, True)]
    assert admitted == [True, False]


def test_branches_that_share_names_leave_no_doubt():
    def side(axis, last):
        return f"""() => (float[] r) {{ s = Shape<start = {axis}, end = {axis + 1}>(x)
            k = Constant<value_ints = {last}>() t = Concat<axis = 0>(s, k) q = Reshape(x, t) r = Transpose(q) }}"""

    text = f"""g (float[n, 4] x, bool flag) => (float[7, 7] y) {{
        y = If(flag) <then_branch = a {side(0, [4])}, else_branch = b {side(1, [-1])}> }}"""
    request = {"x": [3, 4], "flag": {"shape": [], "data": [True]}}
    verdict = contract_of(text).check(request)
    assert verdict.certain and verdict.outputs == Runtime(model(text)).shapes(request)


def test_a_pool_without_rows_is_refused_on_eight_channels_too():
    """Only a processor without AVX-512 crashes on these, and a contract may be served on either."""
    contract = contract_of(STRICTER["pool without rows"][0].replace("16", "8"))
    assert not contract.admits({"x": [1, 8, 1, 3]}) and contract.admits({"x": [1, 8, 3, 3]})


def test_allow_empty_is_not_certain_of_a_crash():
    text, request, _ = STRICTER["pool without rows"]
    assert Runtime(model(text)).truth(request).crashed
    assert not any(
        contract_of(text, options).check(request).certain
        for options in (ALLOW_EMPTY, ModelOptions(True, as_written=True))
    )


def test_broadcasting_costs_a_guard_or_so_an_input():
    count = 20
    inputs = ", ".join(f"float[n{number}] x{number}" for number in range(count))
    steps = " ".join(f"s{number} = Add(s{number - 1}, x{number})" for number in range(1, count))
    text = f"g ({inputs}) => (s{count - 1}) {{ s0 = Neg(x0) {steps} }}"
    contract, runtime = contract_of(text), Runtime(model(text))
    assert len(contract.guards) < 2 * count
    for first, second, size in itertools.product((0, 7, 19), (3, 18), (1, 3, 4)):
        request = {f"x{n}": [3 if n == first else size if n == second else 1] for n in range(count)}
        verdict = contract.check(request, nearest=False)
        assert agrees(verdict.outputs if verdict.admitted else None, runtime.shapes(request))


def test_random_chains_of_fusable_patterns():
    total = Counter()
    for seed in range(40):
        tally, wrong = judge_fusable(seed, requests=20)
        assert not wrong
        total += tally
    assert total["admitted"] > total["requests"] / 4 and total["certain"] > 0.9 * total["admitted"]
