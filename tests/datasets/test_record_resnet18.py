import pytest
from needs import need_module

from shapegate.datasets import example_path
from shapegate.frontends import parse, read
from shapegate.solver import Evaluator

torch = need_module("torch")
recording = need_module("shapegate.datasets.record_resnet18")


def test_the_network_is_resnet18():
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in recording.resnet18().parameters()) == 11_689_512


@pytest.mark.parametrize("make", [lambda: read(example_path("resnet18.smt2")), lambda: record_again()])
def test_an_admitted_input_runs_and_gives_the_traced_output(make):
    trace, x = make(), torch.zeros(2, 3, 33, 47)
    layout = Evaluator(dict(zip(trace.symbols, [*x.shape, *x.stride()], strict=True)))
    assert all(layout.holds(assertion.term) for assertion in trace.assertions)
    with torch.no_grad():
        assert [layout.value(size) for size in trace.outputs["output0"].shape] == list(recording.resnet18()(x).shape)
    for change in ({"x_size1": 1}, {"x_size2": 0}):
        refused = Evaluator(trace.example | change)
        assert not all(refused.holds(assertion.term) for assertion in trace.assertions)


def record_again():
    return parse(recording.record())
