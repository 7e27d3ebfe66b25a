import pytest

from shapegate.datasets import example_names, example_path, read_corpus
from shapegate.frontends import read
from shapegate.guards import InputError
from shapegate.solver import holds

IMAGE = {"x_size0": 1, "x_size1": 3, "x_size2": 8, "x_size3": 16}


def test_every_format_has_an_example():
    assert {"resnet18.smt2", "unet.smt2", "attention.json", "patches.txt"} <= set(example_names())


@pytest.mark.parametrize("name", ["resnet18.smt2", "unet.smt2", "attention.json"])
def test_an_example_satisfies_its_trace(name):
    trace = read(example_path(name))
    point = {symbol.name: symbol.example for symbol in trace.symbols.values()}
    assert trace.assertions and trace.outputs and not trace.warnings
    assert all(holds(assertion.term, point) for assertion in trace.assertions)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("unet.smt2", IMAGE, {"x_size2": 12}), ("patches.txt", {"height": 32, "width": 1024}, {"height": 48})],
)
def test_examples_mean_what_their_comments_say(name, good, bad):
    terms = [assertion.term for assertion in read(example_path(name)).assertions]
    assert all(holds(term, good) for term in terms)
    assert not all(holds(term, good | bad) for term in terms)


@pytest.mark.parametrize("name", ["resnet", "../pyproject.toml", "loading.py"])
def test_an_unknown_example_lists_the_known_ones(name):
    with pytest.raises(InputError, match=r"resnet18\.smt2"):
        example_path(name)


def test_a_corpus_is_read_in_order_and_a_bad_file_is_named(tmp_path):
    (tmp_path / "b.smt2").write_text("(assert x)")
    (tmp_path / "a.smt2").write_text("(declare-const x Int) (assert (> x 1))")
    (tmp_path / "reference.tsv").write_text("trace\tasserts")
    traces = read_corpus(tmp_path)
    path, trace = next(traces)
    assert (path.name, list(trace.symbols)) == ("a.smt2", ["x"])
    with pytest.raises(InputError, match=r"b\.smt2, line 1, column 9"):
        next(traces)


def test_a_folder_without_traces_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"no \.smt2 files"):
        read_corpus(tmp_path)
