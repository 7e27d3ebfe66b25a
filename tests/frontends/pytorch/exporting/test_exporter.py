"""The printed code is run as a user would paste it, and its program is judged by eager runs."""

import itertools

import pytest
from needs import need_module

torch = need_module("torch")

from torch import nn  # noqa: E402

from shapegate.frontends.pytorch.exporting import ExportError, export_module  # noqa: E402
from shapegate.guards import InputError  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def pasted(made, module, examples):
    scope = {}
    exec(made.code, scope)
    return scope["export"](module, examples).module()


def module_of(function):
    return type("Model", (nn.Module,), {"forward": staticmethod(function)})()


def test_a_convolution_from_an_example_of_size_one():
    module, examples = nn.Conv1d(1, 1, 5), {"input": torch.ones(1, 1, 5)}
    made = export_module(module, examples)
    assert [(loss.rule, loss.example["input"][2]) for loss in made.lost] == [("input.shape[2] >= 6", 5)]
    program = pasted(made, module, examples)
    for shape in itertools.product((1, 3), [1], (6, 7, 40)):
        assert torch.equal(program(input=(x := torch.randn(shape))), module(x))


def test_nested_keyword_and_plain_arguments():
    def forward(pair, *, scale, **more):
        return torch.cat(pair) * scale + more["extra"]["bias"]

    examples = {"scale": 2, "pair": (torch.ones(2, 3), torch.ones(1, 3)), "extra": {"bias": torch.ones(1)}}
    made = export_module(module_of(forward), examples, dynamic={"pair": [0, 1]})
    assert not made.lost
    other = examples | {"pair": (torch.ones(1, 5), torch.ones(7, 5))}
    assert torch.equal(pasted(made, module_of(forward), examples)(**other), forward(**other))


class Cache:
    def __init__(self, length):
        self.keys, self.seen_tokens = torch.randn(1, length, 2), length


def test_a_cache_object_goes_in_and_comes_out():
    def forward(x, cache):
        cache.keys = torch.cat([cache.keys, x + cache.seen_tokens], 1)
        return cache

    examples = {"x": torch.ones(1, 3, 2), "cache": Cache(4)}
    made = export_module(module_of(forward), examples, dynamic={"x": [1], "cache": [1]})
    keys = pasted(made, module_of(forward), examples)(x=torch.ones(1, 1, 2), cache=Cache(9)).keys
    assert (keys.shape, keys[0, -1, 0], made.disagreements) == ((1, 10, 2), 10, [])


def test_a_size_at_which_the_program_is_silently_wrong_is_lost():
    made = export_module(module_of(lambda x: -x if x.shape[0] == 1 else x + 1), {"x": torch.ones(4)})
    [loss] = made.lost
    assert (loss.rule, "wrong result" in loss.reason) == ("x.shape[0] >= 2", True)


def test_a_step_that_only_the_traced_path_needs_is_enforced():
    module = module_of(lambda x: -x if x.shape[0] % 2 else x + 1)
    made = export_module(module, {"x": torch.ones(4)})
    assert "x.shape[0] % 2 == 0" in [loss.rule for loss in made.lost]
    assert made.program.module()(x=torch.ones(10)).sum() == 20
    with pytest.raises(AssertionError, match="Guard failed"):
        made.program.module()(x=torch.ones(5))


def test_what_cannot_be_exported_says_why():
    with pytest.raises(ExportError, match=r"even with static shapes.*data-dependent"):
        export_module(module_of(lambda x: x if x.sum() > 0 else -x), {"x": torch.ones(4)})
    with pytest.raises(InputError, match="not a builtin"):
        export_module(torch.relu, {"input": torch.ones(4)})


def test_a_size_that_is_fixed_anyway_stays_the_examples():
    module = module_of(lambda x: sum(row * number for number, row in enumerate(x.unbind(1))))
    made = export_module(module, {"x": torch.ones(1, 1, 4)}, max_dim=4)
    for batch in (1, 3):
        x = torch.rand(batch, 1, 4)
        assert made.contract.admits({"x": x.shape}) and torch.equal(made.program.module()(x=x), module(x))
