"""Exploring whole modules: what comes out, and what is said when it cannot be finished."""

import math
import re

import pytest
from needs import need_module

torch = need_module("torch")

from eager_shapes import edge_seeking  # noqa: E402
from torch import nn  # noqa: E402

from shapegate.datasets import torch_models  # noqa: E402
from shapegate.frontends.pytorch.exploring import explore  # noqa: E402
from shapegate.guards import InputError  # noqa: E402
from shapegate.guards.contracts import Contract  # noqa: E402
from shapegate.solver import to_python  # noqa: E402


def guards(exploration):
    return {to_python(guard.term) for guard in exploration.contract.guards}


def answer(exploration, *shape):
    verdict = exploration.contract.check({"x": list(shape)}, nearest=False)
    assert ("not known to run" in verdict.message) == (not verdict.admitted and not verdict.certain)
    return "runs" if verdict.admitted else "fails" if verdict.certain else "unknown"


def explored(function, *shape, **options):
    return explore(function, {"x": torch.ones(shape)}, **{"allow_empty": True} | options)


def test_a_unet_reads_as_multiples_of_eight():
    found = explore(*torch_models.unet(), dynamic={"x": [0, 2, -1]}, allow_empty=True)
    assert found.complete
    assert guards(found) == {"x_size2 % 8 == 0", "x_size3 % 8 == 0", "x_size2 >= 8", "x_size3 >= 8"}
    assert all(guard.origins[0].name.startswith("torch_models.py:") for guard in found.contract.guards)
    assert list(found.contract.check({"x": [1, 3, 8, 4096]}).outputs["output0"]) == [1, 4, 8, 4096]
    assert Contract.parse(found.contract.to_text()) == found.contract


@pytest.mark.parametrize("name", ["lstm", "windows", "square_root", "bert"])
def test_a_model_matches_eager_runs(name):
    if name == "bert":
        need_module("transformers", load=False)
    module, examples = getattr(torch_models, name)()
    found, labelled = explore(module, examples, allow_empty=True), edge_seeking(module, examples, 80)
    assert found.complete
    assert {valid for _, valid in labelled} == {True, False}
    assert [(shapes, found.contract.admits(shapes)) for shapes, _ in labelled] == labelled


def test_past_and_new_tokens_share_the_position_table():
    need_module("transformers", load=False)
    found = explore(*torch_models.gpt2(), dynamic={"input_ids": [1], "past": [3]})
    assert found.complete
    assert guards(found) == {"input_ids_size1 >= 1", "input_ids_size1 + past_size3 <= 64"}


def test_branches_on_sizes_are_all_taken():
    def model(x):
        return x.view(-1, 3) if x.shape[0] > 10 else x.view(-1, 2)

    found = explored(model, 4)
    assert found.complete
    for size in range(1, 40):
        width = 3 if size > 10 else 2
        verdict = found.contract.check({"x": [size]}, nearest=False)
        assert verdict.admitted == (size % width == 0)
        assert not verdict.admitted or list(verdict.outputs["output0"]) == [size // width, width]


def test_an_error_that_the_module_catches_is_no_failure():
    def model(x):
        try:
            return x.view(-1, 4)
        except RuntimeError:
            return x.view(-1, 5)

    found = explored(model, 8)
    assert [size for size in range(1, 13) if answer(found, size) == "runs"] == [4, 5, 8, 10, 12]
    assert found.complete


def test_control_flow_on_data_leaves_its_region_unknown():
    def model(x):
        pairs = x.view(-1, 2)
        return -pairs if len(x) > 8 and x.sum() > 0 else pairs

    found = explored(model, 4)
    assert [answer(found, size) for size in (8, 9, 10)] == ["runs", "fails", "unknown"]
    assert not found.complete
    assert found.contract.basis == "explored"
    assert any("depends on the values" in warning for warning in found.contract.warnings)


def test_with_no_valid_region_the_example_alone_is_admitted():
    found = explored(lambda x: x if x.sum() > 0 else -x, 4)
    assert [answer(found, size) for size in (3, 4, 5)] == ["unknown", "runs", "unknown"]
    assert not found.contract.check({"x": [4]}).certain


@torch.library.custom_op("shapegate_tests::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


@torch.library.custom_op("shapegate_tests::lenient", mutates_args=())
def lenient(x: torch.Tensor) -> torch.Tensor:
    if len(x) > 1000:
        raise ValueError("too long")
    return x.clone()


@torch.library.custom_op("shapegate_tests::strict", mutates_args=())
def strict(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


lenient.register_fake(torch.empty_like)
strict.register_fake(lambda x: x.new_empty(x.shape).view(-1, 2).view(-1))


def test_an_operator_without_a_fake_kernel_leaves_its_region_unknown():
    found = explored(lambda x: opaque(x) if x.shape[0] > 8 else x, 4)
    assert [answer(found, size) for size in (8, 9)] == ["runs", "unknown"]
    assert not found.disagreements


def test_a_limit_that_the_fake_kernel_lacks_is_reported():
    found = explored(lambda x: lenient(x), 4)
    assert answer(found, 1001) == "unknown"
    assert "fails, but tracing says that it runs: ValueError: too long" in found.disagreements[0]
    assert f"disagreement: {found.disagreements[0]}" in found.contract.warnings


def test_a_check_that_the_real_kernel_lacks_is_reported():
    found = explored(lambda x: strict(x), 4)
    assert [answer(found, size) for size in (6, 7)] == ["runs", "unknown"]
    assert "runs, but tracing says that it fails" in found.disagreements[0]


def test_sizes_are_divided_as_python_divides():
    """PyTorch's own reasoning takes `int((a - b) / 2)` for `(a - b) // 2`, which it is not at -1."""

    def model(x):
        assert int((x.shape[0] - 3) / 2) == 0
        return x

    found = explored(model, 4)
    assert [size for size in range(9) if answer(found, size) == "runs"] == [2, 3, 4]


def test_each_run_has_a_fresh_copy():
    class Shrinking(nn.Module):
        window = 4

        def forward(self, x):
            if x.shape[0] < 4:
                self.window = 1
            return x.view(-1, self.window)

    module = Shrinking()
    found = explored(module, 2)
    assert [size for size in range(1, 10) if answer(found, size) == "runs"] == [1, 2, 3, 4, 8]
    assert found.complete
    assert module.window == 4


def test_a_module_with_a_computed_weight_can_be_copied():
    with pytest.warns(FutureWarning):
        module = nn.utils.weight_norm(nn.Conv1d(2, 2, 3))
    assert guards(explore(module, {"input": torch.ones(1, 2, 5)})) > {"input_size1 == 2", "input_size2 >= 3"}


def loop(x):
    return sum(x[row] @ torch.ones(3) for row in range(x.shape[0]))


def test_a_loop_over_a_size_runs_out_of_budget_and_says_so():
    seen = []
    found = explored(loop, 4, 3, max_regions=6, on_progress=seen.append)
    assert [answer(found, *shape) for shape in ((4, 3), (500, 3), (4, 2))] == ["runs", "unknown", "fails"]
    assert any(re.match("the budget ran out.* beyond test_explorer.py", each) for each in found.contract.warnings)
    assert [progress.valid + progress.failing for progress in seen][-1] == 6


def test_with_no_time_the_example_alone_is_admitted():
    found = explored(loop, 4, 3, budget=1e-9)
    assert [answer(found, *shape) for shape in ((4, 3), (5, 3))] == ["runs", "unknown"]


def test_a_bound_makes_a_loop_finite_and_is_recorded():
    found = explored(loop, 4, 3, max_dim=5)
    assert found.complete
    assert "max-dim:5" in found.contract.assumptions
    assert [found.contract.admits({"x": [rows, 3]}) for rows in (1, 5, 6)] == [True, True, False]
    assert not found.contract.check({"x": [6, 3]}).certain


def test_assumptions_confine_the_search():
    found = explore(*torch_models.windows(), assume=["positive"])
    assert found.complete
    assert {"x_size1 % 4 == 0", "x_size2 % 4 == 0"} <= guards(found)
    assert "positive" in found.contract.assumptions


def test_nested_inputs_are_named_by_their_path():
    found = explore(lambda pair, scale: torch.cat(pair) * scale, {"pair": [torch.ones(2, 3)] * 2, "scale": 2})
    assert found.contract.admits({"pair.0": [1, 5], "pair.1": [2, 5]})
    assert not found.contract.admits({"pair.0": [1, 5], "pair.1": [2, 4]})


def test_the_same_module_gives_the_same_bytes():
    first, second = (explore(*torch_models.square_root()).contract.to_text() for _ in range(2))
    assert first == second
    assert torch_models.math is math
    assert "int" not in vars(torch_models)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamic": {"y": [0]}}, "there is no input 'y'; there are x"),
        ({"dynamic": {"x": [2]}}, "x has no axis 2"),
        ({"budget": 0}, "budget must be above 0"),
        ({"max_dim": 2, "assume": ["positive"]}, "no input was found to run under max-dim:2"),
        ({"assume": ["y.shape[0] > 1"]}, "cannot assume"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        explored(loop, 4, 3, **options)


def test_an_example_that_fails_is_explained():
    with pytest.raises(InputError, match=r"fails on its example inputs: RuntimeError.*test_explorer.py"):
        explored(loop, 4, 2)
