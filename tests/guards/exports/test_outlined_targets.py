"""Targets that state only part of a contract must admit every valid request, and name what they lose."""

import itertools
import random

import pytest
from contract_cases import AWKWARD_NAMES, boxed, from_trace, random_rules, valid_shapes, written
from exported import as_rules, profile, triton_config
from needs import need_module

from shapegate.guards import InputError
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
            assert stated & valid_shapes(as_rules(export.lost), LIMIT) == valid, rules
            assert bool(export.lost) == (stated != valid), rules
            exact += not export.lost
    assert 10 < exact < 50


def test_torch_exports_with_them():
    torch = need_module("torch")

    class Patches(torch.nn.Module):
        def forward(self, x, longer):
            return x.reshape(x.shape[0], 3, -1, 16).sum(-1), longer[:, 1:] + x[:, 0]

    contract = written(
        {"x": ["b", 3, "n"], "longer": ["b", "m"]}, ["2 <= b <= 8", "n % 16 == 0", "n >= 32", "m == n + 1"]
    )
    export = emit(contract, "torch", ranges={"n": (None, 4096)})
    assert export.lost == []
    example = torch.zeros(2, 3, 64), torch.zeros(2, 65)
    program = torch.export.export(Patches(), example, dynamic_shapes=executed(export))
    assert program.module()(torch.zeros(5, 3, 160), torch.zeros(5, 161))[0].shape == (5, 3, 10)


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
