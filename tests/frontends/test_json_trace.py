import json

import pytest

from shapegate.frontends import parse
from shapegate.guards import InputError, LimitError, Symbol
from shapegate.solver import to_python


def asserted(trace):
    return {assertion.name: to_python(assertion.term) for assertion in trace.assertions}


def test_a_whole_trace():
    symbols = {"n": {"min": 1, "max": 4096, "example": 64}, "k": {"example": 2}}
    trace = parse(json.dumps({"outputs": {"y": ["n // 8", 3]}, "asserts": ["n % 8 == j"], "symbols": symbols}))
    assert list(trace.symbols.values()) == [Symbol("n", example=64), Symbol("k", 0, example=2), Symbol("j", 0)]
    assert asserted(trace) == {"symbols.n.min": "n >= 1", "symbols.n.max": "n <= 4096", "asserts[0]": "n % 8 == j"}
    assert [to_python(size) for size in trace.outputs["y"].shape] == ["n // 8", "3"]


@pytest.mark.parametrize(
    ("entry", "domain_min", "conditions"),
    [
        ("{}", 0, []),
        ("null", 0, []),
        ('{"max": 8}', None, ["n >= 0", "n <= 8"]),
        ('{"max": null}', None, ["n >= 0"]),
        ('{"min": null}', None, []),
        ('{"min": -Infinity, "max": "Infinity"}', None, []),
        ('{"min": -4.0, "max": 1e30}', None, ["n >= -4", f"n <= {10**30}"]),
        ("[2, null]", None, ["n >= 2"]),
    ],
)
def test_a_declared_range_is_asserted(entry, domain_min, conditions):
    trace = parse(f'{{"symbols": {{"n": {entry}}}, "asserts": []}}')
    assert (trace.symbols["n"].min, list(asserted(trace).values())) == (domain_min, conditions)


def test_names_follow_pythons_reading():
    micro, mu = "\u00b5", "\u03bc"
    symbols = {micro: {"min": 1}, "x.shape[0]": {}}
    trace = parse(json.dumps({"symbols": symbols, "asserts": [f"max(max, max_) > {micro} + x.shape[0]"]}))
    assert asserted(trace)["asserts[0]"] == f"max(max_2, max_) > {mu} + x_shape_0_"
    assert [symbol.label for symbol in trace.symbols.values()] == [micro, "x.shape[0]", "max", None]
    with pytest.raises(InputError, match="another symbol"):
        parse(json.dumps({"symbols": {micro: {}, mu: {}}, "asserts": []}))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"asserts": [\n"n > 1",]}', "line 2, column .*invalid JSON"),
        ('["n > 1"]', "expected an object such as"),
        ("{}", "asserts: .*needs this key"),
        ('{"assert": []}', "assert: unknown key; did you mean 'asserts'"),
        ('{"asserts": [], "zzz": 1}', "zzz: unknown key; the keys are symbols"),
        ('{"asserts": ["n"], "asserts": []}', "asserts: this key appears twice"),
        ('{"asserts": [], "symbols": {"a b": {"max": 1, "max": 2}}}', r'symbols\["a b"\].max: this key appears twice'),
        ('{"asserts": ["n", {"a": 1, "a": 1}]}', r"asserts\[1\].a: this key appears twice"),
        ('{"asserts": "n > 1"}', "asserts: expected a list"),
        ('{"asserts": ["n", 1]}', r"asserts\[1\]: expected an expression"),
        ('{"asserts": ["n", "n > f(1)"]}', r"asserts\[1\], column 5: unknown function"),
        ('{"asserts": [], "symbols": {"n": 4}}', "symbols.n: expected an object"),
        ('{"asserts": [], "symbols": {"n": {"minimum": 1}}}', "symbols.n.minimum: .*'min'"),
        ('{"asserts": [], "symbols": {"a b": {"min": 1.5}}}', r'symbols\["a b"\].min: expected an integer'),
        ('{"asserts": [], "symbols": {"n": {"max": true}}}', "symbols.n.max: expected an integer, not true"),
        ('{"asserts": [], "symbols": {"n": {"min": Infinity}}}', "symbols.n.min: expected an integer"),
        ('{"asserts": [], "symbols": {"n": {"example": NaN}}}', "symbols.n.example: expected an integer"),
        ('{"asserts": [], "outputs": {"y": ["n / 2"]}}', r"outputs.y\[0\]: expected an integer"),
        ('{"asserts": [], "outputs": {"\\ud800": []}}', "outputs: .*not printable"),
    ],
)
def test_errors_give_the_path(text, error):
    with pytest.raises(InputError, match=f"^{error}"):
        parse(text)


@pytest.mark.parametrize(
    "value", ["9" * 2000, "9" * 100_000, "1e999999999", "1e" + "9" * 30, "[" * 100_000], ids=lambda value: value[:12]
)
def test_limits(value):
    with pytest.raises(LimitError):
        parse(f'{{"asserts": [], "symbols": {{"n": {{"max": {value}}}}}}}')
