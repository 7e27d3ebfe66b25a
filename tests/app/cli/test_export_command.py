import sys

from needs import need_module

torch = need_module("torch")

MODEL = """
import torch

def make():
    print("loading")
    return torch.nn.Conv1d(1, 1, 5), {"input": torch.ones(2, 1, 9)}
"""


def test_the_code_is_printed_and_the_program_saved(shapegate, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "model.py").write_text(MODEL)
    status, out, err = shapegate("export", f"{tmp_path / 'model.py'}:make", "--save", tmp_path / "model.pt2")
    exec(out, scope := {})
    assert (status, scope["dynamic_shapes"]["input"][2].min) == (0, 6)
    assert "lost: shapes without input.shape[2] >= 6, such as input=2x1x5" in err
    assert torch.export.load(tmp_path / "model.pt2").module()(input=torch.ones(1, 1, 6)).shape == (1, 1, 2)
