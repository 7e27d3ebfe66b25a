"""Each shape rule, through a whole exploration, against eager runs of every small shape."""

import itertools
import math

import numpy
import pytest
from needs import need_module

torch = need_module("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from shapegate.frontends.pytorch.exploring import explore  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = torch.ones(5, 2)
LAYER = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True).eval().requires_grad_(False)
ENCODER = nn.TransformerEncoder(LAYER, 1).eval()


def unpacked(x):
    first, second = x
    a, b = (first + second).split(2)
    return a * b


def bucketed(x):
    distance = torch.arange(x.shape[0])
    return TABLE[torch.where(distance < 3, distance, (distance.float().log().long() + 2).clamp(max=4))]


def windows(x):
    """Swin's way back to the batch size."""
    height, width = x.shape[1:]
    tiles = x.view(len(x), height // 2, 2, width // 2, 2).transpose(2, 3).reshape(-1, 2, 2)
    return tiles.view(int(len(tiles) / (height * width / 2 / 2)), height // 2, width // 2, 2, 2, -1)


def tokens(x):
    return x[..., None].repeat(1, 1, 4)


def attention(x, y):
    heads = tokens(x)[:, None]
    return functional.scaled_dot_product_attention(heads, heads, heads, y[:, None, None])


def causal(x):
    return ENCODER(tokens(x), nn.Transformer.generate_square_subsequent_mask(x.shape[1]))


def self_attention(x, y):
    query = tokens(x)
    return LAYER.self_attn(query, query, query, y == 0)[0]


# A function, an example shape for each argument, and how many of the last axes of each vary.
CASES = {
    "convolution": (nn.Conv1d(2, 2, 2, stride=2, dilation=2, groups=2), [(2, 2, 5)], 3),
    "transposed convolution": (nn.ConvTranspose1d(2, 3, 4, 2, 1, output_padding=1), [(2, 2, 5)], 3),
    "reflection": (nn.Conv1d(2, 2, 3, padding=2, padding_mode="reflect"), [(2, 2, 5)], 2),
    "batch norm": (nn.BatchNorm1d(2).eval(), [(2, 2, 5)], 3),
    "batch norm in training": (nn.BatchNorm1d(2), [(2, 2, 5)], 3),
    "group norm": (nn.GroupNorm(2, 4, affine=False), [(2, 4, 5)], 3),
    "instance norm": (nn.InstanceNorm1d(2, affine=True), [(2, 2, 5)], 3),
    "view of a sum": (lambda x: (x.t() + x[:, 0]).view(-1), [(1, 4)], 2),
    "pooling": (nn.MaxPool1d(3, 2, 1, ceil_mode=True), [(2, 2, 5)], 2),
    "exact scale": (nn.Upsample(scale_factor=0.5, mode="bilinear"), [(1, 2, 4, 5)], 3),
    "inexact scale": (nn.Upsample(scale_factor=0.3), [(1, 2, 5)], 2),
    "pixel unshuffle": (nn.PixelUnshuffle(2), [(2, 4, 6)], 3),
    "grid sample": (functional.grid_sample, [(1, 1, 3, 3), (1, 3, 3, 2)], 2),
    "linear": (nn.Linear(3, 2), [(2, 3)], 2),
    "gru": (lambda x, cell=nn.GRU(3, 2): cell(x)[0], [(4, 2, 3)], 3),  # noqa: B008
    "product": (lambda x, y: x[:, None] @ y[..., None], [(2, 3), (2, 3)], 2),
    "broadcast": (torch.add, [(2, 3), (2, 3)], 2),
    "view of a transpose": (lambda x: x.t().relu().view(-1), [(1, 4)], 2),
    "view of a slice": (lambda x: x[:, :3].view(-1), [(1, 4)], 2),
    "reshape": (lambda x: x.t().reshape(-1, 4).flatten(), [(2, 4)], 2),
    "split axes": (lambda x: x.view(len(x) // 2, 2, x.shape[1] // 3, 3), [(2, 6)], 2),
    "ceiling": (lambda x: x.view(math.ceil(len(x) / 3), 3), [(6,)], 1),
    "power": (lambda x: x.view(int(len(x) ** 0.5), int(len(x) ** 0.5)), [(4,)], 1),
    "numpy's root": (lambda x: x.view(int(numpy.sqrt(len(x))), -1), [(4,)], 1),
    "divmod": (lambda x: x.view(divmod(x.shape[0], 3)[0], 3), [(3,)], 1),
    "squeeze": (lambda x: x.squeeze().softmax(1), [(2, 3)], 2),
    "flag": (lambda x: x.sum(0, keepdim=x.shape[0] > 2 and x.shape[1] > 2).view(-1), [(2, 3)], 2),
    "unpacking": (unpacked, [(2, 4)], 2),
    "positions": (lambda x: functional.embedding(torch.arange(len(x)) + 2, TABLE), [(2,)], 1),
    "backward index": (lambda x: TABLE[-torch.arange(0, len(x), 2) * 2], [(2,)], 1),
    "fixed index": (lambda x: x[:, [0, 3]], [(2, 4)], 2),
    "buckets": (bucketed, [(2,)], 1),
    "classes": (lambda x: functional.one_hot(torch.arange(len(x)), 4), [(2,)], 1),
    "a size in a tensor": (lambda x: x.view(torch.tensor(len(x) // 2).item(), 2), [(4,)], 1),
    "windows": (windows, [(2, 4, 6)], 3),
    "a quotient that may be even": (lambda x: x.view(int(len(x) / 4 * 2), 2), [(8,)], 1),
    "attention's mask": (attention, [(2, 3), (2, 3)], 2),
    "fused attention": (self_attention, [(2, 3), (2, 3)], 2),
    "fused layer": (lambda x, y: LAYER(tokens(x), y), [(2, 3), (3, 3)], 2),
    "encoder with padding": (lambda x, y: ENCODER(tokens(x), None, y == 0), [(2, 3), (2, 3)], 2),
    "encoder with a causal mask": (causal, [(2, 3)], 2),
    "linspace": (lambda x: torch.linspace(0, 1, x.shape[0]) + x, [(3, 3)], 2),
}


@pytest.mark.parametrize("name", CASES)
def test_verdicts_and_output_shapes_are_those_of_eager_runs(name):
    function, examples, varying = CASES[name]
    names = "xy"[: len(examples)]
    found = explore(
        lambda **inputs: function(*inputs.values()),
        dict(zip(names, map(torch.ones, examples), strict=True)),
        dynamic=dict.fromkeys(names, range(-varying, 0)),
        allow_empty=True,
        max_regions=150,
    )
    assert found.complete, found.contract.warnings
    top = {1: 20, 2: 9, 3: 7, 4: 4}[varying * len(names)]
    tails = list(itertools.product(range(top), repeat=varying))
    for chosen in itertools.product(tails, repeat=len(names)):
        shapes = [[*example[:-varying], *tail] for example, tail in zip(examples, chosen, strict=True)]
        try:
            expected = list(function(*map(torch.ones, shapes)).shape)
        except Exception:
            expected = None
        verdict = found.contract.check(dict(zip(names, shapes, strict=True)), nearest=False)
        assert (list(verdict.outputs["output0"]) if verdict.admitted else None) == expected, shapes


def test_attention_with_more_values_than_keys_is_never_admitted_or_run():
    """PyTorch's kernel would read past the end of the keys."""
    attend, real_lengths = functional.scaled_dot_product_attention, []

    def model(keys, values):
        if type(keys) is torch.Tensor:
            real_lengths.append((keys.shape[2], values.shape[2]))
        return attend(torch.ones(1, 1, 2, 4), keys, values)

    examples = {"keys": torch.ones(1, 1, 3, 4), "values": torch.ones(1, 1, 3, 4)}
    contract = explore(model, examples, dynamic={"keys": [2], "values": [2]}).contract
    assert contract.admits({"keys": [1, 1, 5, 4], "values": [1, 1, 5, 4]})
    assert "not known to run" in contract.check({"keys": [1, 1, 5, 4], "values": [1, 1, 6, 4]}).message
    assert not any(0 < keys < values for keys, values in real_lengths)
