import itertools
import json

import pytest

from shapegate.frontends import parse
from shapegate.guards import InputError, assume, minimize, weigh_assumptions
from shapegate.solver import holds

EXAMPLE = {"x_size0": 1, "x_size1": 4, "y_size0": 4}
TRACE = parse(json.dumps({"symbols": {k: {"example": v} for k, v in EXAMPLE.items()}, "asserts": ["x_size1 != 3"]}))
STRIDED = parse("x_stride1 == 1\nx_stride0 >= x_size1\nx_storage_offset % 4 == 0\nx_size0 * x_stride0 <= 12\n")


def admitted(trace, limit=6):
    guards = minimize(trace).guards
    points = itertools.product(range(limit), repeat=len(trace.symbols))
    return {p for p in points if all(holds(g.term, dict(zip(trace.symbols, p, strict=True))) for g in guards)}


MEANINGS = {
    "positive": lambda a, b, c: min(a, b, c) >= 1,
    "specialize-01": lambda a, b, c: a == 1 and min(b, c) >= 2,
    "duck": lambda a, b, c: b == c,
    "static:x": lambda a, b, c: (a, b) == (1, 4),
    "static:x:1": lambda a, b, c: b == 4,
    "x.shape[0] <= 2": lambda a, b, c: a <= 2,
    "x.size(-1) in (2, y_size0)": lambda a, b, c: b in (2, c),
}


@pytest.mark.parametrize("assumption", MEANINGS)
def test_an_assumption_narrows_as_it_says_and_the_report_shows_what_is_lost(assumption):
    meaning, narrowed = MEANINGS[assumption], assume(TRACE, [assumption])
    assert admitted(narrowed) == {point for point in admitted(TRACE) if meaning(*point)}
    assert minimize(narrowed).to_json()["assumptions"] == [assumption]
    [effect] = weigh_assumptions(TRACE, [assumption])
    assert effect.gives_up["x_size1"] != 3 and not meaning(*effect.gives_up.values())
    assert effect.inputs["y"] == [effect.gives_up["y_size0"]]
    assert effect.saves == 1 - len(minimize(narrowed).guards)


def test_contiguous_removes_strides_and_offsets():
    dense = assume(STRIDED, ["contiguous"])
    assert sorted(dense.symbols) == ["x_size0", "x_size1"]
    expected = {p for p in itertools.product(range(15), repeat=2) if p[0] * max(p[1], 1) <= 12}
    assert {p if next(iter(dense.symbols)) == "x_size0" else p[::-1] for p in admitted(dense, 15)} == expected
    effect = weigh_assumptions(STRIDED)[0]
    assert effect.assumption == "contiguous" and effect.saves > 0
    assert all(holds(assertion.term, effect.gives_up) for assertion in STRIDED.assertions)
    assert effect.gives_up["x_stride0"] != max(effect.gives_up["x_size1"], 1) or effect.gives_up["x_storage_offset"]


def test_the_report_tells_free_from_impossible():
    free, impossible, after = weigh_assumptions(TRACE, ["x_size1 != 3", "x_size1 == 3", "duck"])
    assert (free.status, free.saves) == ("none", 0)
    assert (impossible.guards_after, impossible.saves) == (None, None)
    assert after.guards_before == 1


def test_by_default_it_weighs_those_that_apply():
    assert [effect.assumption for effect in weigh_assumptions(TRACE)] == ["positive", "specialize-01", "duck"]


def test_spellings():
    assert assume(TRACE, ["Positive, SPECIALIZE_01", "positive"]).assumptions == ["positive", "specialize-01"]


@pytest.mark.parametrize(
    ("trace", "assumption", "message"),
    [
        (TRACE, "contigous", "one of contiguous"),
        (TRACE, "static:z", "z"),
        (TRACE, "contiguous:z", "no input tensor z"),
        (TRACE, "x.shape[5] > 1", "it has 2 axes"),
        (TRACE, "x.shape[0] = 1", "equality is written =="),
        (STRIDED, "duck", "needs example sizes"),
    ],
)
def test_bad_assumptions(trace, assumption, message):
    with pytest.raises(InputError, match=message):
        assume(trace, [assumption])


def test_assumptions_do_not_count_as_assertions():
    narrowed = assume(assume(STRIDED, ["positive"]), ["contiguous", "x.shape[0] <= 2"])
    assert minimize(narrowed).stats.asserts == minimize(STRIDED).stats.asserts == 4


@pytest.mark.parametrize("options", ["{2, 5}", "range(4)", "range(2, 9)", "range(-3, 12, 5)", "range(5, 2)"])
@pytest.mark.parametrize("word", ["in", "not in"])
def test_a_condition_may_use_sets_and_ranges(word, options):
    text = f"n {word} {options}"
    term = assume(parse("n >= 0"), [text]).assertions[-1].term
    assert [holds(term, {"n": n}) for n in range(14)] == [eval(text, {"n": n}) for n in range(14)]


def test_a_misspelt_tensor_gets_the_list_of_inputs():
    with pytest.raises(InputError, match="no input or symbol z; the inputs are x, y"):
        assume(TRACE, ["static:z"])
