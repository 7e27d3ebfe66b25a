"""`assist()` against eager. `benchmarks/assist.py` runs more random programs."""

import io
import json

import pytest
from checked_programs import HELPED, OPEN, WRONG, claim_exports, exported, module_from, outcome, source_of
from needs import need_shared
from torch_sources import AUTO, Dim, archive_of, module_of, torch

from shapegate.frontends import parse
from shapegate.frontends.pytorch import assist
from shapegate.guards import minimize

shapes = pytest.importorskip("torch.fx.experimental.symbolic_shapes")
ROUNDED_UP = "8 * ((a + 7) // 8) >= a"


def export(checks, claim, size=AUTO, **options):
    module = module_from(source_of("ab", checks, claim))
    return module, exported(module, torch.ones(4), torch.tensor([8, 8]), dynamic_shapes=({0: size}, None), **options)


def agree(module, program, points):
    inputs = [(torch.ones(n), torch.tensor([a, b])) for n, a, b in points]
    return all(all(map(torch.equal, program.module()(*args), module(*args))) for args in inputs)


@pytest.mark.parametrize("strict", [False, True])
def test_a_guard_that_follows_from_the_checks_is_passed(strict):
    checks, claim = ["a % 8 == 0", "b == a + 4"], "b % 4 == 0 and a // 2 % 4 == 0"
    with assist() as decisions:
        module, program = export(checks, claim, strict=strict)
    assert {decision.verdict for decision in decisions} == {"always"}
    assert decisions[0].place.endswith(":6 in forward")
    assert export(checks, claim, strict=strict)[1] is None
    later = torch.export.load(io.BytesIO(archive_of(program))).run_decompositions()
    assert agree(module, later, [(0, -8, -4), (1, 0, 4), (3, 16, 20)])
    with pytest.raises(RuntimeError, match="assertion failed"):
        later.module()(torch.ones(2), torch.tensor([2, 6]))


@pytest.mark.parametrize(
    ("checks", "claim", "sides"),
    [
        (["a >= 1"], "a % 3 == 0", "true at u0 = 3; false at u0 = 1"),
        ([], "a // 2 <= a + a % 2", "false at u0 = -2"),  # an item can be negative
        ([], "n * (a % 2 + 1) > a - 2 * (a // 2) + 1", r"false at .*s\d+ = [01].* is L\['x'\]"),
        (["a >= n"], "a - a % 2 >= 1", "false at"),  # PyTorch would have learned that a >= 2
        (["a >= 0"], "a + n > 1", "false at .*never that small"),  # PyTorch alone takes it for true
        (["a % 4 == 0", "a % 2 == 1"], ROUNDED_UP, "contradict"),
        (["a >= 1", "a <= 99"], "math.floor(a * (120 / a)) == 120", "false at u0 = 11"),
    ],
)
def test_an_open_guard_still_stops_the_export(checks, claim, sides):
    module = module_from(source_of("ab", checks, claim))
    with assist() as decisions, pytest.raises(shapes.GuardOnDataDependentSymNode, match=f"shapegate: .*{sides}"):
        torch.export.export(module, (torch.ones(4), torch.tensor([8, 8])), dynamic_shapes=({0: AUTO}, None))
    assert decisions[-1].value is None


@pytest.mark.parametrize(("checks", "size"), [([], Dim("n", min=2, max=9)), (["n >= 2"], AUTO)])
def test_a_minimum_that_was_stated_counts_and_is_never_broken_silently(checks, size):
    with assist():
        module, program = export(checks, "n * (a % 2 + 1) > a - 2 * (a // 2) + 1", size)
    assert agree(module, program, [(2, 0, 0), (3, 1, 0)])
    with pytest.raises(RuntimeError, match="assertion failed"):
        program.module()(torch.ones(1), torch.tensor([0, 0]))


def test_a_strict_export_stops_at_a_guard_that_small_sizes_open():
    with assist() as decisions:
        assert export(["a >= 0"], "a + n > 1", strict=True)[1] is None
    assert [decision.verdict for decision in decisions] == ["open"]


def test_a_check_against_a_size_leaves_sizes_0_and_1_working():
    with assist():
        module, program = export(["a >= n", "b == n + 1"], ROUNDED_UP)
    assert agree(module, program, [(0, 0, 1), (1, 1, 2), (5, 9, 6)])


def test_an_integer_and_a_default_are_decided_too():
    def forward(self, t):
        a = t.item()
        torch._check(a % 6 == 4)
        return t + int(a % 3) + (10 if shapes.guard_or_false(a % 2 == 0) else 0) + shapes.guard_or_false(a > 9)

    with assist() as decisions:
        program = torch.export.export(module_of(forward), (torch.tensor(4),))
    assert [decision.value for decision in decisions] == [1, True]
    assert program.module()(torch.tensor(-2)) == module_of(forward)(torch.tensor(-2)) == 9


def test_the_line_that_a_pasted_error_suggests_gets_the_export_through():
    claim = "torch.sym_max(a, 3) - a % 4 >= a - 3"
    with pytest.raises(shapes.GuardOnDataDependentSymNode) as raised:
        torch.export.export(module_from(source_of("ab", [], claim)), (torch.ones(4), torch.tensor([8, 8])))
    [(_, decision)] = minimize(parse(str(raised.value))).diagnosis.branches
    assert export([decision.check.removeprefix("torch._check").replace("u0", "a")], claim)[1] is not None


def test_pytorch_is_restored_and_a_missing_hook_is_named(monkeypatch):
    owners = (shapes.ShapeEnv, torch.fx.experimental.sym_node.SymNode)
    before = [dict(vars(owner)) for owner in owners]
    with pytest.raises(KeyError), assist(), assist():
        raise KeyError
    assert [dict(vars(owner)) for owner in owners] == before
    monkeypatch.delattr(shapes.ShapeEnv, "_evaluate_expr")
    with pytest.raises(RuntimeError, match=r"lacks the hook ShapeEnv\._evaluate_expr"), assist():
        pass


def test_random_programs_equal_eager():
    outcomes = {outcome(seed) for seed in range(12)}
    assert WRONG not in outcomes
    assert outcomes >= {HELPED, OPEN}


def test_the_shared_claims():
    claims = [json.loads(line) for line in need_shared("claims.jsonl").read_text().splitlines()]
    small = [claim for claim in claims if len(claim["symbols"]) < 10]
    assert [claim_exports(claim, assist()) for claim in small] == [claim["truth"] == "implied" for claim in small]
