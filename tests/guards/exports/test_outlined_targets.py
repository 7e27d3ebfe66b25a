"""Targets that state only part of a contract must admit every valid request, and name what they lose."""

import itertools
import random

import pytest
from contract_cases import AWKWARD_NAMES, boxed, from_trace, random_rules, valid_shapes, written
from exported import as_rules, profile, triton_config
from needs import need_module

from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, make_contract
from shapegate.guards.exports import emit

LIMIT = 18


def executed(export):
    need_module("torch")
    scope = {}
    exec(export.text, scope)
    return scope["dynamic_shapes"]


def admitted_by(dims):
    """The shapes that torch's own `Dim` objects stand for."""
    roots = {getattr(dim, "root", dim) for dim in dims if not isinstance(dim, int)}
    shapes = set()
    for values in itertools.product(*(range(root.min, root.max + 1) for root in roots)):
        at = dict(zip(roots, values, strict=True))
        shapes.add(tuple(d if isinstance(d, int) else at[d] if d in at else int(d.fn(at[d.root])) for d in dims))
    return shapes


def test_torch_dims_and_their_lost_rules_are_together_the_contract():
    rng, exact = random.Random(14), 0
    for _ in range(60):
        rules = random_rules(rng)
        if valid := valid_shapes(rules, LIMIT):
            export = emit(boxed(rules, LIMIT), "torch")
            stated = admitted_by(list(executed(export)["x"].values()))
            assert (valid <= stated) == ("lost, since" not in export.text), rules
            assert stated & valid_shapes(as_rules(export.lost), LIMIT) == stated & valid, rules
            exact += stated == valid
    assert 10 < exact < 50


def test_torch_exports_with_them():
    torch = need_module("torch")

    class Patches(torch.nn.Module):
        def forward(self, x, longer):
            return x.reshape(x.shape[0], 3, -1, 16).sum(-1), longer[:, 1:] + x[:, 0]

    contract = written(
        {"x": ["b", 3, "n"], "longer": ["b", "m"]}, ["3 <= b <= 8", "n % 16 == 0", "n >= 32", "m == n + 1"]
    )
    export = emit(contract, "torch", ranges={"n": (None, 4096)})
    assert export.lost == []
    example = torch.zeros(3, 3, 64), torch.zeros(3, 65)
    program = torch.export.export(Patches(), example, dynamic_shapes=executed(export))
    assert program.module()(torch.zeros(5, 3, 160), torch.zeros(5, 161))[0].shape == (5, 3, 10)


def test_torch_takes_the_smaller_of_two_axes_as_the_root():
    torch = need_module("torch")

    class Shifted(torch.nn.Module):
        def forward(self, a, b):
            return a[1:] + b

    export = emit(written({"a": ["n"], "b": ["m"]}, ["m == n - 1", "m >= 1"]), "torch")
    assert "no smaller than a=3 b=2" in export.notes[-1]
    program = torch.export.export(Shifted(), (torch.ones(3), torch.ones(2)), dynamic_shapes=executed(export))
    assert program.module()(torch.ones(9), torch.ones(8)).shape == (8,)


def test_what_an_exported_module_does_not_check_is_listed_as_lost():
    export = emit(written({"x": ["b", "n"]}, ["b >= 2", "n % 16 == 0", "n >= 16"]), "torch")
    assert export.lost == ["x.shape[0] >= 2", "x.shape[1] % 16 == 0"]
    assert "no smaller than x=2x32" in export.notes[-1]


def test_torch_ranges_start_where_no_inner_size_is_one():
    torch, parser = need_module("torch"), need_module("onnx.parser")
    from shapegate.frontends.onnx import read_onnx

    graph = """<ir_version: 10, opset_import: ["": 21]>
        g (float[b, 1, n] input, float[1, 1, 5] w) => (float[b, 1, 1] y) {
            c = Conv <strides = [2]> (input, w)
            y = GlobalAveragePool(c)
        }"""
    contract = Contract.parse(make_contract(read_onnx(parser.parse_model(graph))).to_text())
    export = emit(contract, "torch")
    assert "input.shape[2]: 5 to 6 are lost" in export.notes[0]
    shapes = {"input": executed(export)["input"]}
    program = torch.export.export(torch.nn.Conv1d(1, 1, 5, 2), (torch.ones(2, 1, 20),), dynamic_shapes=shapes)
    assert program.module()(torch.ones(1, 1, 7)).shape == (1, 1, 2)


def test_names_stay_text(tmp_path):
    contract = written({name: [f"n{number}"] for number, name in enumerate(AWKWARD_NAMES)}, ["n2 * n3 % 2 == 0"])
    assert list(executed(emit(contract, "torch"))) == AWKWARD_NAMES
    assert [tensor.name for tensor in triton_config(emit(contract, "triton")).input] == AWKWARD_NAMES
    export = emit(contract, "trtexec")
    spelled = set(profile(export, tmp_path)[0])
    assert spelled < set(AWKWARD_NAMES) and not list(tmp_path.iterdir())
    assert sum("left out" in note for note in export.notes) == len(AWKWARD_NAMES) - len(spelled)


def test_ranges_that_leave_nothing():
    with pytest.raises(InputError, match="no valid request within the ranges"):
        emit(from_trace(), "torch", ranges={"x:2": (33, 47)})
