"""Targets that state only part of a contract must admit every valid request, and name what they lose."""

import itertools
import random
import subprocess

import pytest
from contract_cases import AWKWARD_NAMES, boxed, from_trace, random_rules, valid_shapes, written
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


def as_rules(lost):
    return [text.replace("x.shape[0]", "a").replace("x.shape[1]", "b") for text in lost] or ["True"]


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


def triton_config(export):
    message = need_module("tritonclient.grpc.model_config_pb2").ModelConfig()
    return need_module("google.protobuf.text_format").Parse(export.text, message)


def test_triton_batches_a_bounded_first_axis():
    export = emit(from_trace(), "triton")
    config = triton_config(export)
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (32, [3, -1, -1], [-1, -1])
    assert "TYPE_FP32" in str(config.input[0])
    assert set(export.lost) == {f"x.shape[{axis}] {rule}" for axis in (2, 3) for rule in (">= 32", "% 16 == 0")}


def test_triton_without_batching():
    inputs = {"x": ["b", "n"], "t": {"shape": [], "default_shape": []}}
    export = emit(written(inputs, ["b <= 4", "n == 8"], {"y": ["n // 2", "b"]}), "triton")
    config = triton_config(export)
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (0, [-1, 8], [4, -1])
    assert config.input[1].optional and config.input[1].HasField("reshape")
    assert export.lost == ["x.shape[0] <= 4"] and "add a data_type for x" in export.notes[0]


def profile(export, folder=None):
    """The flags as a shell passes them on."""
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {export.text}"], text=True, cwd=folder).splitlines()
    assert [word.partition("=")[0] for word in words] == ["--minShapes", "--optShapes", "--maxShapes"]
    entries = [[entry.rpartition(":") for entry in word.partition("=")[2].split(",")] for word in words]
    return [{name.strip("'"): [*map(int, shape.split("x"))] for name, _, shape in flag} for flag in entries]


def test_trtexec_profiles_are_ordered_valid_requests():
    rng = random.Random(15)
    for _ in range(40):
        rules = random_rules(rng)
        if valid := valid_shapes(rules, LIMIT):
            export = emit(boxed(rules, LIMIT), "trtexec")
            least, usual, most = (tuple(request["x"]) for request in profile(export))
            assert {least, usual, most} <= valid and all(least[i] <= usual[i] <= most[i] for i in (0, 1)), rules
            box = set(itertools.product(*(range(least[i], most[i] + 1) for i in (0, 1))))
            assert box & valid_shapes(as_rules(export.lost), LIMIT) <= valid, rules
            assert export.notes or all(shape in box or 0 in shape for shape in valid), rules


def test_trtexec_keeps_to_ranges_and_says_where_it_chose_a_limit():
    export = emit(from_trace(), "trtexec", ranges={"x:2": (100, 1000)})
    least, _, most = profile(export)
    assert (least["x"], most["x"][:3]) == ([1, 3, 112, 32], [32, 3, 992])
    assert [note.split()[0] for note in export.notes] == ["x.shape[3]"]
    assert export.lost == ["x.shape[2] % 16 == 0", "x.shape[3] % 16 == 0"]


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
