"""Limits of ours are recorded assumptions: a refusal by them alone is not certain."""

from onnx_judge import Runtime
from onnx_models import contract_of, model

from shapegate.frontends import ModelOptions
from shapegate.guards.contracts import describe


def test_an_empty_axis():
    text = "g (float[n, 4] x) => (float[n, 4] y) { y = Relu(x) }"
    contract = contract_of(text)
    empty, wide = contract.check({"x": [0, 4]}), contract.check({"x": [0, 5]})
    assert Runtime(model(text)).shapes({"x": [0, 4]}) and not empty.admitted and not empty.certain
    assert "--allow-empty" in empty.message and "declared range" not in empty.message
    assert not wide.admitted and wide.certain
    assert "non-empty" in describe(contract).partition("Assumptions:")[2]


def test_a_bound_that_keeps_floats_exact():
    contract = contract_of("""g (float[1, 1, n] x) => (float[1, 1, m] y) <float[3] scales = {1, 1, 0.5}> {
        left, right = Split<axis=2, num_outputs=2>(x)
        both = Concat<axis=1>(left, right)
        y = Resize(x, "", scales)
    }""")
    huge, odd = contract.check({"x": [1, 1, 2**26]}), contract.check({"x": [1, 1, 2**26 + 1]})
    assert (huge.admitted, huge.certain, huge.violations[0].assumption) == (False, False, "exact-floats")
    assert (odd.admitted, odd.certain) == (False, True)
    rules, _, assumptions = describe(contract).partition("Assumptions:")
    assert f"<= {2**24}" in assumptions and str(2**24) not in rules


def test_a_rank_that_the_user_supplied():
    text = "g (float[] x) => (float[] y) { y = Relu(x) }"
    verdict = contract_of(text, ModelOptions(ranks={"x": 2})).check({"x": [3]})
    assert Runtime(model(text)).shapes({"x": [3]}) and not verdict.admitted and not verdict.certain
