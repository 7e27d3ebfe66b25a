import itertools

import pytest
import z3
from torch_sources import Skip, module_of, ones, square, torch

from shapegate.frontends import parse
from shapegate.frontends.pytorch import record_smtlib
from shapegate.guards import InputError
from shapegate.guards.contracts import make_contract


def halved(self, batch):
    return torch.nn.functional.interpolate(batch["x"], scale_factor=0.5).reshape(1, 1, 2, -1)


def shrunk(self, x):
    return x[: torch.sym_int(x.shape[0] * 0.7)]


def contract_of(module, inputs):
    text = record_smtlib(module, inputs)
    assert len(z3.parse_smt2_string(text)) == len(parse(text).assertions)
    return make_contract(parse(text), z3=False)


@pytest.mark.parametrize(
    ("module", "example", "others"),
    [
        (Skip(), (2, 3, 8, 12), itertools.product([1, 2], [1, 3], [4, 7, 20, 22], [5, 6])),
        (module_of(square), (16,), [(n,) for n in range(1, 40)]),
    ],
)
def test_what_a_recording_admits_runs_and_gives_its_output(module, example, others):
    contract = contract_of(module, {"x": ones(example)})
    admitted = [shape for shape in others if contract.admits({"x": list(shape)})]
    assert len(admitted) > 1
    for shape in admitted:
        assert contract.check({"x": list(shape)}).to_json()["outputs"]["output0"] == list(module(ones(shape)).shape)


def test_an_exact_float_step_stays_dynamic():
    contract = contract_of(module_of(halved), {"batch": {"x": ones(1, 1, 12)}})
    assert [n for n in range(12, 22) if contract.admits({"batch_x": [1, 1, n]})] == [12, 13, 16, 17, 20, 21]


def test_a_float_step_that_rounds_keeps_its_operand():
    contract = contract_of(module_of(shrunk), {"x": ones(30)})
    assert [n for n in range(50) if contract.admits({"x": [n]})] == [30]


def test_data_dependent_sizes_are_left_out():
    trace = parse(record_smtlib(lambda x: (torch.nonzero(x), x * 2), {"x": ones(4)}))
    assert list(trace.outputs) == ["output1"]


def test_an_empty_example_is_refused():
    with pytest.raises(InputError, match="x_size0 is 0"):
        record_smtlib(torch.nn.ReLU(), {"x": ones(0)})
