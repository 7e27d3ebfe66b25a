import json
import sys

import pytest
from needs import need_module

need_module("torch", load=False)

MODEL = """
import torch
from sibling_of_explored import WIDTH

def pairs():
    print("loading")
    return (lambda x: x.view(x.shape[0], -1, WIDTH)), {"x": torch.ones(2, 8)}

def rows():
    return (lambda x: [x[row] for row in range(x.shape[0])]), {"x": torch.ones(2, 8)}

def module_alone():
    return torch.nn.ReLU()

def broken():
    raise KeyError("weights")
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "sibling_of_explored.py").write_text("WIDTH = 4")
    (tmp_path / "my model.py").write_text(MODEL)
    return tmp_path / "my model.py"


def test_the_contract_is_written_and_can_be_checked(shapegate, model):
    path = model.with_name("C.json")
    status, out, err = shapegate("explore", f"{model}:pairs", "-o", path, "--dynamic", "x:1", "--max-dim", 64)
    assert (status, out) == (0, "")
    assert "Complete. Regions:" in err
    statuses = [shapegate("check", path, f"x={shape}").status for shape in ("2x64", "2x6", "3x8", "2x68")]
    assert statuses == [0, 1, 1, 1]


def test_what_the_model_prints_stays_out_of_the_contract(shapegate, model):
    _, out, err = shapegate("explore", f"{model}:pairs")
    assert json.loads(out)["basis"] == "model"
    assert "loading" in err


def test_an_incomplete_contract_says_so(shapegate, model):
    path = model.with_name("C.json")
    status, _, err = shapegate("explore", f"{model}:rows", "-o", path, "--max-regions", 3)
    assert status == 0
    assert "Incomplete." in err
    assert "warning: the budget ran out" in err
    assert "not known to run" in shapegate("check", path, "x=100x8").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{}"], "write FILE.py:FUNCTION"),
        (["{}x:pairs"], "there is no such file"),
        (["{}:absent"], "has no function absent"),
        (["{}:module_alone"], "must return (module, {argument name: example tensor})"),
        (["{}:broken"], "raises KeyError: 'weights' (my model.py:16 in broken)"),
        (["{}:pairs", "--dynamic", "x"], "such as x:0,2,3"),
        (["{}:pairs", "--dynamic", "y:0"], "there is no input 'y'"),
        (["{}:pairs", "-o", "{}/C.json"], "there is no such folder"),
    ],
)
def test_bad_input_gets_a_message(shapegate, model, arguments, message):
    status, _, err = shapegate("explore", *(argument.format(model) for argument in arguments))
    assert status == 2
    assert message in err


def test_without_torch_the_extra_is_named(shapegate, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    status, _, err = shapegate("explore", f"{model}:pairs")
    assert status == 5
    assert "shapegate[torch]" in err
