"""Modules as people write them: caches of every kind, results in objects, masks, and layers that pad."""

import functools
import itertools
import time
from dataclasses import dataclass
from types import SimpleNamespace

from needs import need_module

torch = need_module("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from shapegate.frontends.pytorch.exploring import explore  # noqa: E402


@functools.lru_cache
def ramp(length):
    return torch.arange(length)


@dataclass
class Result:
    pairs: torch.Tensor
    count: int


def test_a_cached_helper_and_a_dataclass_result():
    found = explore(lambda x: Result((x + ramp(x.shape[0])).view(-1, 2), 2), {"x": torch.ones(4)})
    assert found.complete
    assert [size for size in range(8) if found.contract.admits({"x": [size]})] == [2, 4, 6]
    assert list(found.contract.check({"x": [10]}).outputs["pairs"]) == [5, 2]
    assert hasattr(ramp, "cache_info")


def test_a_check_that_only_plain_integers_get():
    """As einops makes them."""

    def model(x):
        if isinstance(x.shape[0], int) and x.shape[0] % 3:
            raise ValueError("cannot divide")
        return x.view(x.shape[0] // 3, 3)

    assert explore(model, {"x": torch.ones(6)}).complete


def test_sizes_start_at_one_unless_that_is_lifted():
    usual, lifted = (explore(torch.relu, {"input": torch.ones(2)}, allow_empty=each).contract for each in (False, True))
    verdict = usual.check({"input": [0]})
    assert (verdict.admitted, verdict.certain, "non-empty" in usual.assumptions) == (False, False, True)
    assert lifted.admits({"input": [0]})


class Cache:
    def __init__(self, length):
        self.keys, self.values = torch.ones(2, length, 4), torch.ones(2, length, 4)


def step(input_ids, attention_mask, cache):
    new = input_ids[..., None] * torch.ones(4)
    cache.keys, cache.values = torch.cat([cache.keys, new], 1), torch.cat([cache.values, new], 1)
    return (new @ cache.keys.mT * attention_mask[:, None]) @ cache.values


def test_a_mask_follows_its_tokens_and_a_cache_that_may_be_empty():
    examples = {"input_ids": torch.ones(2, 3), "attention_mask": torch.ones(2, 8), "cache": Cache(5)}
    usual, lifted = (
        explore(step, examples, as_written=each, dynamic={"input_ids": [1], "attention_mask": [1], "cache": [1]})
        for each in (False, True)
    )
    assert usual.complete
    assert {"mask-follows-tokens", "uniform-cache"} < set(usual.contract.assumptions)

    def request(tokens, mask, past):
        cache = dict.fromkeys(("cache.keys", "cache.values"), (2, past, 4))
        return {"input_ids": [2, tokens], "attention_mask": [2, mask]} | cache

    for tokens, mask, past in itertools.product((1, 2), range(1, 5), range(3)):
        verdict = usual.contract.check(request(tokens, mask, past), nearest=False)
        assert verdict.admitted == verdict.certain == (mask == tokens + past)
    assert lifted.contract.admits(request(2, 1, 2))
    assert examples["cache"].keys.shape == (2, 5, 4)


def test_each_mask_follows_its_own_tokens_though_the_examples_are_alike():
    def model(input_ids, attention_mask, decoder_input_ids, decoder_attention_mask):
        return (input_ids * attention_mask).sum() + decoder_input_ids * decoder_attention_mask

    names = ("input_ids", "attention_mask", "decoder_input_ids", "decoder_attention_mask")
    contract = explore(model, {name: torch.ones(2, 3) for name in names}).contract
    assert contract.admits(dict(zip(names, ([1, 9], [1, 9], [4, 2], [4, 2]), strict=True)))


class Halving(nn.Module):
    def forward(self, x):
        if x.shape[1] % 2:
            x = functional.pad(x, (0, 1))
        return x[:, ::2] + x[:, 1::2]


class Turning(nn.Module):
    def forward(self, x):
        return x.t().contiguous().t() if x.shape[1] % 3 == 1 else x + 1


def test_the_paths_through_layers_that_pad_are_joined():
    found = explore(nn.Sequential(*(Halving() for _ in range(8))), {"input": torch.ones(2, 6)}, max_regions=3)
    assert found.complete
    assert [found.contract.check({"input": [1, n]}).outputs["output0"][1] for n in (1, 256, 257)] == [1, 1, 2]


def test_strides_that_differ_between_joined_paths_still_decide_a_view():
    class Flat(nn.Sequential):
        def forward(self, x):
            return super().forward(x).view(-1)

    contract = explore(Flat(Turning(), Halving().requires_grad_(False)), {"x": torch.ones(2, 6)}).contract
    for shape in itertools.product((1, 2, 3), range(1, 12)):
        try:
            valid = Flat(Turning(), Halving())(torch.ones(shape)) is not None
        except RuntimeError:
            valid = False
        assert contract.admits({"x": shape}) == valid, shape


def test_waiting_does_not_use_up_the_budget(monkeypatch):
    """Nor, then, does a busy machine."""
    waits = []
    waited = SimpleNamespace(thread_time=time.thread_time, monotonic=lambda: time.monotonic() + sum(waits))
    monkeypatch.setattr("shapegate.frontends.pytorch.concolic.clock.time", waited)

    def model(x):
        waits.append(15)
        return x.view(-1, 2)

    assert explore(model, {"x": torch.ones(4)}, budget=100).complete
    assert sum(waits) > 100
