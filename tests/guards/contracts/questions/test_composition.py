import itertools
import random

import pytest
from contract_cases import from_trace, random_rules, written

from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, MismatchError, compose

HEAD = written({"y": {"shape": ["b", "p", "q"], "dtype": "float32"}}, ["p % 2 == 0", "p == q"], {"z": ["b", 10]})


def test_a_pipeline_admits_what_running_its_stages_in_turn_admits():
    rng, composed = random.Random(6), 0
    for _ in range(25):
        rules, later = random_rules(rng)[:2], random_rules(rng)[:2]
        shape = rng.sample(["a // 2", "a + b", "b", "(b + 1) // 2", "a - 3", "2 * a"], 2)
        first = written({"x": ["a", "b"]}, rules, {"y": shape})
        second = written({"t": ["a", "b"]}, later, {"z": ["a * b"]})
        expected = {}
        for sizes in itertools.product(range(11), repeat=2):
            middle = first.check({"x": sizes}, nearest=False)
            expected[sizes] = second.check({"t": middle.outputs["y"]}, nearest=False).outputs if middle else {}
        try:
            pipeline = Contract.parse(compose([first, second]).to_text())
        except MismatchError:
            assert not any(expected.values()), (rules, shape, later)
            continue
        composed += 1
        assert {s: pipeline.check({"x": s}, nearest=False).outputs for s in expected} == expected, (rules, shape, later)
    assert composed > 12


def test_later_demands_are_hoisted_and_minimized():
    pipeline = compose({"backbone": from_trace(), "head": HEAD})
    rules = {pipeline.space.text(guard.term): guard.origins for guard in pipeline.guards}
    assert len(rules) == 4 and pipeline.minimal
    assert any(origin.name.startswith("head") for origin in rules["x.shape[2] % 32 == 0"])
    assert pipeline.check({"x": [2, 3, 64, 64]}).outputs == {"z": [2, 10]}


def test_an_unknown_dtype_is_inferred_from_the_stage_that_needs_it():
    pipeline = compose([from_trace(inputs={"x": ["b", 3, "h", "w"]}), HEAD])
    assert pipeline.inputs["x"].dtypes == {"float32"}
    untied = compose([from_trace(outputs={"y": ["b", "h", "w"]}), HEAD], declare={"y": [None] * 3})
    assert untied.outputs["y"].dtypes == {"float32"}


def test_an_ensemble_shares_inputs_of_one_name():
    left, right = (written({"x": ["n"]}, [f"n % {m} == 0"], {f"y{m}": [f"n // {m}"]}) for m in (4, 6))
    join = written({"p": ["i"], "q": ["j"]}, ["i + j <= 20"], {"z": ["i + j"]})
    pipeline = compose([left, right, join], [("y4", "p"), ("y6", "q")])
    assert [n for n in range(100) if pipeline.admits({"x": [n]})] == [0, 12, 24, 36, 48]


def test_stages_that_call_their_input_alike_are_chained_unless_told_to_share_it():
    halve = written({"x": ["n"]}, ["n % 2 == 0"], {"y": ["n // 2"]})
    chain = compose([halve] * 3)
    assert [n for n in range(17) if chain.admits({"x": [n]})] == [0, 8, 16]
    assert "the output y of stage 1 feeds the input x of stage 2" in chain.notes
    thirds, fifths = (written({"t": ["n"]}, [f"n % {m} == 0"], {f"y{m}": ["n"]}) for m in (3, 5))
    heads = compose([halve, thirds, fifths], [("x", "t")])
    assert [n for n in range(61) if heads.admits({"x": [n]})] == [0, 30, 60] and len(heads.outputs) == 3


def test_demands_on_a_size_that_depends_on_data_are_deferred():
    data = {"u": {"min": 0, "max": "n", "from": {"name": "NonZero"}}}
    first = written({"x": ["n"]}, outputs={"y": ["u"]}, data_dependent=data)
    pipeline = compose([first, written({"y": ["k"]}, ["k >= 5"], {"z": ["k - 4"]})])
    assert not pipeline.admits({"x": [4]}) and len(pipeline.deferred) == 1
    verdict = pipeline.check({"x": [5]})
    assert (verdict.outputs, verdict.certain) == ({"z": [None]}, False)


def test_integer_inputs_pass_through():
    first = written({"x": ["n"]}, ["k <= n"], {"y": ["k"]}, integers={"top k": "k"})
    pipeline = compose([first, written({"y": ["m"]}, ["m % 2 == 0"])])
    assert [k for k in range(-3, 9) if pipeline.admits({"x": [5], "top k": k})] == [0, 2, 4]


@pytest.mark.parametrize(
    ("stage", "declared", "message"),
    [
        (written({"y": ["b", "p"]}), None, "output y of stage 1 has rank 3, but the input y of stage 2 has rank 2"),
        (written({"y": {"shape": ["b", "p", "q"], "dtype": "int64"}}), None, "y of stage 1 is float32, but"),
        (written({"y": [64, "p", "q"]}), None, "do not fit together at y"),
        (HEAD, {"z": [None, 11]}, r"z.shape\[1\] is declared 11, but is 10"),
        (HEAD, {"z": [1, 10]}, r"z.shape\[0\] is declared 1, .* differs at x="),
        (HEAD, {"z": [None]}, "z is declared of rank 1"),
        (HEAD, {"y": {"dtype": "int8"}}, "y is declared int8, but is float32"),
        (HEAD, {"logits": [1]}, "declared output logits"),
    ],
)
def test_a_mismatch_is_reported_by_name(stage, declared, message):
    with pytest.raises(MismatchError, match=message):
        compose([from_trace(), stage], declare=declared)


def test_connections_must_exist():
    with pytest.raises(InputError, match="no stage has an input nowhere"):
        compose([from_trace(), HEAD], [("y", "nowhere")])
    with pytest.raises(InputError, match="share no tensor"):
        compose([from_trace(), written({"p": [1], "q": [1]})])


def test_a_later_stage_may_refuse_an_earlier_ones_example():
    pipeline = compose([from_trace(), written({"y": [2, "h", "w"]})])
    assert pipeline.warnings == () and pipeline.admits({"x": [2, 3, 32, 32]})
