import json

import pytest

from shapegate.frontends import parse
from shapegate.guards import InputError, LimitError, Symbol
from shapegate.solver import to_python


def asserted(trace):
    return {assertion.name: to_python(assertion.term) for assertion in trace.assertions}


def test_a_whole_trace():
    symbols = {"n": {"min": 1, "max": 4096, "example": 64}, "k": {"example": 2}, "j": {}}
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
    symbols = {micro: {"min": 1}, "x.shape[0]": {}, "max": {}, "max_": {}}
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


DOCUMENT = r"""{
  "symbols": {
    "tokens": {"min": 1, "max": 4096},
    "a \"b]": [0, 9]
  },
  "inputs": {"x": {"shape": ["batch", "tokens"], "dtype": "int64"}},
  "asserts": [
    "tokens % 8 == 0",
    "(batch >= 1 and\n \u0074okens <= 512)"
  ],
  "outputs": {"y": ["batch",
                    "tokens // 8"]}
}"""


@pytest.mark.parametrize(
    ("right", "wrong", "marked", "message"),
    [
        ("tokens % 8", "tokns % 8", "tokns", "'tokns' is not declared; did you mean 'tokens'?"),
        ("tokens // 8", "tokens // heads", "heads", """'heads' is not declared; add it to "symbols\""""),
        ("== 0", "<== 0", "= 0", "syntax"),
        ("<= 512", "<= f(512)", "f(512)", "unknown function"),
        ("4096", "4096.5", '"max"', "expected an integer"),
        ("[0, 9]", "[0, true]", '"a ', "expected an integer"),
        ('"max"', '"min" ', '"min" :', "appears twice"),
        ('"outputs"', '"output"', '"output"', "unknown key"),
        ('"int64"', '"long int"', '"dtype"', "not a dtype"),
        ('"shape": ["batch", "tokens"], ', "", '"x"', "expected a list"),
        ('"tokens % 8 == 0"', "[8]", "[8]", "expected an expression"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_mistake_has_its_place_in_the_file(right, wrong, marked, message, line_end):
    text = DOCUMENT.replace(right, wrong)
    with pytest.raises(InputError) as raised:
        parse(text.replace("\n", line_end))
    error = raised.value
    assert message in error.message
    assert text.split("\n")[error.line - 1][error.column - 1 :].startswith(marked)


def test_names_need_no_declaration_where_none_has_one_or_they_are_sizes_of_tensors():
    assert list(parse('{"asserts": ["n > m"]}').symbols) == ["n", "m"]
    assert list(parse('{"symbols": {"n": {}}, "asserts": ["n > x.shape[1]"]}').symbols) == ["n", "x_size1"]


@pytest.mark.parametrize(
    "value", ["9" * 2000, "9" * 100_000, "1e999999999", "1e" + "9" * 30, "[" * 100_000], ids=lambda value: value[:12]
)
def test_limits(value):
    with pytest.raises(LimitError):
        parse(f'{{"asserts": [], "symbols": {{"n": {{"max": {value}}}}}}}')
