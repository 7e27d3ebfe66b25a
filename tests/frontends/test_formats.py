import random
import re
import subprocess
import sys

import pytest
from random_sources import SMTLIB_HEADER, python_expression, smtlib_text, smtlib_tree

from shapegate.datasets import example_path
from shapegate.frontends import parse, read
from shapegate.frontends.formats import detect_format
from shapegate.guards import InputError
from shapegate.solver import to_python
from shapegate.solver.terms.term import symbols_of

EXAMPLES = ["unet.smt2", "attention.json", "patches.txt"]
STARTS = {
    "text": ["(a + b) > 1", "(pop) > 1", "(not a)", "(a or b)", "(a if b else c)", "(a - b)", "(a- b)", "(push + 1)"],
    "smtlib": ["; x", "\n( assert true)", "(check-sat)", "(push)\n(pop)", "(push 1)", "(asert x)", "(set-info :a)"],
    "json": [' {"asserts": []}', "[]"],
}


def summary(trace):
    return trace.symbols, [(to_python(assertion.term), *assertion.origin) for assertion in trace.assertions]


@pytest.mark.parametrize(("format", "text"), [(format, text) for format, texts in STARTS.items() for text in texts])
def test_the_content_tells_the_format(format, text):
    assert detect_format(text) == format


def test_text_has_one_assertion_a_line():
    trace = parse("# sizes\n\n  n % 8 == 0  # aligned\n(n + k) // 2\n")
    assert summary(trace)[1] == [("n % 8 == 0", "asserts[0]", 3), ("(n + k) // 2 != 0", "asserts[1]", 4)]
    assert [(symbol.name, symbol.min) for symbol in trace.symbols.values()] == [("n", 0), ("k", 0)]
    with pytest.raises(InputError, match=r"^line 2, column 7: unknown function"):
        parse("n > 1\n  n + f(n)")


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: text.replace("\n", " \t\n\t"),
    ],
)
def test_how_a_file_was_saved_does_not_matter(name, save):
    assert summary(parse(save(example_path(name).read_text()))) == summary(read(example_path(name)))


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", "empty"),
        (b"# nothing\n", "empty"),
        (b"; nothing\n", "empty"),
        ("n > 1".encode("utf-16"), "not UTF-8"),
        ("n > 1".encode("utf-16-le"), "not UTF-8"),
        ("n > 1\n# é".encode("latin-1"), "line 2: .*not UTF-8"),
        ("(declare-const |\ud800| Int)", "not UTF-8"),
    ],
)
def test_what_is_not_a_trace(data, error):
    with pytest.raises(InputError, match=error):
        parse(data)


def test_a_suffix_or_an_argument_decides_the_format(tmp_path):
    path = tmp_path / "trace.SMT2"
    path.write_text("(n)")
    with pytest.raises(InputError, match="the command 'n'"):
        read(path)
    assert len(read(path, "text").assertions) == 1
    with pytest.raises(InputError, match="unknown format"):
        read(path, "yaml")
    with pytest.raises(InputError, match="cannot read"):
        read(tmp_path / "missing.txt")


def test_reading_imports_nothing_heavy():
    code = f"""import sys, shapegate.datasets as d, shapegate.frontends as f
[f.read(d.example_path(name)) for name in {EXAMPLES}]
print(*{{"sympy", "z3", "torch", "onnx", "numpy"}} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


PUNCTUATION = '( ) ( ) [ ] { } , : " | ; # - . ! _ = := * ** \\ () [-1]'
WORDS = "0 -1 0.5 1e9 1e999 x y é ² null true Int Real Bool let :named (push) (pop) not in if lambda min math range"
ODDITIES = ["\n", "\f", "\x85", "\u2028", "\u00a0", "9" * 1300, "\\ud800", "\\r", "\\n", "\\u0000"]
PIECES = PUNCTUATION.split() + WORDS.split() + ODDITIES


def fuzz(seed, rounds):
    """Damages valid input. The only exception that may come out is an `InputError`, of one line."""
    rng, accepted = random.Random(seed), 0
    examples = [example_path(name).read_text() for name in EXAMPLES]
    for _ in range(rounds):
        expression, tree = python_expression(rng, 3), smtlib_tree(rng, "Bool", 3)
        made = [expression, f'{{"asserts": ["{expression}"]}}', f"{SMTLIB_HEADER}(assert {smtlib_text(tree)})"]
        tokens = re.findall(r"[\w.]+|\s+|.", rng.choice(examples + made * 2))
        for _ in range(rng.choice([1, 1, 2, 4])):
            start = rng.randrange(len(tokens) + 1)
            tokens[start : start + rng.choice([0, 1, 1, 3])] = rng.choices(rng.choice([PIECES, tokens or PIECES]), k=1)
        text = "".join(tokens)
        try:
            trace = parse(text)
        except InputError as error:
            assert len(str(error).splitlines()) == 1, text
            continue
        accepted += 1
        assert all(assertion.term.sort == "bool" for assertion in trace.assertions), text
        assert set(symbols_of(*(assertion.term for assertion in trace.assertions))) <= set(trace.symbols), text
    return accepted


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_damaged_input_gives_a_trace_or_an_input_error():
    assert 100 < fuzz(seed=1, rounds=2500) < 2000


@pytest.mark.parametrize("text", ['{"asserts": ["n\xa0> 1"]}', "n >\xa01", "(declare-const n Int) (assert (> n 1))"])
def test_a_trace_copied_from_a_web_page(text):
    assert [to_python(assertion.term) for assertion in parse(f"```text\n{text}\n```\n").assertions] == ["n > 1"]
