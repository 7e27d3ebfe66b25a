"""Small models with random weights, to export and judge. Each has the structure of a real architecture."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn


class Architecture(NamedTuple):
    build: Callable[[], nn.Module]
    inputs: dict[str, list[int | str]]  # a name is a dynamic axis
    sizes: dict[str, int]  # for the export


class Wrapped(nn.Module):
    def __init__(self, run: Callable[..., Any], *parts: nn.Module) -> None:
        super().__init__()
        self.run, self.parts = run, nn.ModuleList(parts)

    def forward(self, *inputs: Tensor) -> Any:
        return self.run(*self.parts, *inputs)


ARCHITECTURES: dict[str, Architecture] = {}
TEXT = {"input_ids": ["b", "s"], "attention_mask": ["b", "s"]}
IMAGE = {"pixel_values": ["b", 3, "h", "w"]}
DECODER = {"decoder_input_ids": ["b", "t"]}
SIZES = {"b": 2, "s": 7, "t": 5, "h": 32, "w": 32, "p": 3, "n": 10}
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WORDS = SMALL | {"vocab_size": 32, "max_position_embeddings": 24, "pad_token_id": 1}
PATCHES = SMALL | {"image_size": 32, "patch_size": 8}
SEQ2SEQ = {"vocab_size": 32, "d_model": 16, "pad_token_id": 1, "decoder_start_token_id": 0} | {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
}


def transformer(kind: str, config: dict[str, Any]) -> nn.Module:
    config = transformers.AutoConfig.for_model(kind, **config)
    config.use_cache = False
    return transformers.AutoModel.from_config(config)


def published(
    kind: str, inputs: dict[str, Any], config: dict[str, Any], sizes: dict[str, int] | None = None, **call: Any
) -> Architecture:
    def run(model: nn.Module, *tensors: Tensor) -> Tensor:
        return model(**dict(zip(inputs, tensors, strict=True)), **call)[0]

    return Architecture(lambda: Wrapped(run, transformer(kind, config)), inputs, SIZES | (sizes or {}))


_EAGER = {"attn_implementation": "eager"}
_GROUPED = WORDS | {"num_key_value_heads": 1, "head_dim": 8}
_STAGES = {"depths": [1, 1], "hidden_sizes": [8, 16]}
_AUDIO = SMALL | {"conv_dim": [8] * 3, "conv_stride": [5, 2, 2], "conv_kernel": [10, 3, 2]}
_AUDIO |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
_WINDOWS = {"image_size": 32, "embed_dim": 8, "depths": [2, 1], "num_heads": [1, 2], "window_size": 4}
_PUBLISHED: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
    ("roberta", TEXT, WORDS),
    ("distilbert", TEXT, WORDS | {"hidden_dim": 16}),
    ("albert", TEXT, WORDS | {"embedding_size": 8}),
    ("mpnet", TEXT, WORDS),
    ("deberta-v2", TEXT, WORDS | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}),
    ("clip_text_model", TEXT, WORDS | {"bos_token_id": 0, "eos_token_id": 2}),
    ("llama", TEXT, _GROUPED),
    ("mistral", TEXT, _GROUPED | {"sliding_window": 4}),
    ("opt", TEXT, WORDS | {"ffn_dim": 16, "word_embed_proj_dim": 16}),
    ("bloom", TEXT, {"vocab_size": 32, "hidden_size": 16, "n_layer": 1, "n_head": 2}),
    ("gptj", TEXT, WORDS | {"rotary_dim": 4}),
    ("gpt_neo", TEXT, WORDS | {"attention_types": [[["global", "local"], 1]], "window_size": 4}),
    ("bart", TEXT | DECODER, SEQ2SEQ | {"max_position_embeddings": 24}),
    ("m2m_100", TEXT | DECODER, SEQ2SEQ | {"max_position_embeddings": 24}),
    (
        "t5",
        TEXT | DECODER,
        _EAGER | {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2},
    ),
    ("dinov2", IMAGE, PATCHES),
    ("beit", IMAGE, PATCHES | _EAGER | {"use_relative_position_bias": True}),
    ("yolos", IMAGE, PATCHES | {"image_size": [32, 32], "num_detection_tokens": 4}),
    ("swinv2", IMAGE, _WINDOWS),
    ("mobilenet_v2", IMAGE, {"depth_multiplier": 0.1}),
    ("regnet", IMAGE, _STAGES | {"embedding_size": 8, "groups_width": 4}),
    ("poolformer", IMAGE, _STAGES | {"num_encoder_blocks": 2}),
    ("segformer", IMAGE, _STAGES | {"num_encoder_blocks": 2, "sr_ratios": [4, 2], "num_attention_heads": [1, 2]}),
]
ARCHITECTURES |= {kind: published(kind, inputs, config) for kind, inputs, config in _PUBLISHED}
ARCHITECTURES["wav2vec2"] = published("wav2vec2", {"input_values": ["b", "s"]}, _AUDIO, {"s": 200})
ARCHITECTURES["wavlm"] = published("wavlm", {"input_values": ["b", "s"]}, _AUDIO, {"s": 200})
ARCHITECTURES["whisper"] = published(
    "whisper",
    {"input_features": ["b", 8, "s"]} | DECODER,
    SEQ2SEQ | {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 12},
    {"s": 20},
)
ARCHITECTURES["mobilevit"] = published(
    "mobilevit",
    IMAGE,
    {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "num_attention_heads": 1},
    {"h": 128, "w": 128},
)


def own(inputs: dict[str, list[int | str]], parts: Callable[[], list[nn.Module]] = list, **sizes: int) -> Any:
    """Registers a function of the parts and the inputs."""

    def register(run: Callable[..., Any]) -> None:
        ARCHITECTURES[run.__name__] = Architecture(lambda: Wrapped(run, *parts()), inputs, SIZES | sizes)

    return register


_PAST: list[int | str] = ["b", 1, "p", 8]


@own(
    {"input_ids": ["b", "s"], "attention_mask": ["b", "n"], "key": _PAST, "value": _PAST},
    lambda: [transformer("llama", _GROUPED | {"num_hidden_layers": 1})],
)
def llama_with_past(model: nn.Module, ids: Tensor, mask: Tensor, key: Tensor, value: Tensor) -> Any:
    cache = transformers.DynamicCache()
    cache.update(key, value, 0)
    hidden = model(ids, attention_mask=mask, past_key_values=cache, use_cache=True)[0]
    return hidden, cache.layers[0].keys


def _convolutions(count: int, **options: Any) -> Callable[[], list[nn.Module]]:
    return lambda: [nn.Conv2d(3, 3, 3, **options) for _ in range(count)]


@own(IMAGE, _convolutions(3, stride=2, padding=1))
def feature_pyramid(a: nn.Module, b: nn.Module, c: nn.Module, x: Tensor) -> Tensor:
    fine = a(x)
    middle = b(fine)
    merged = middle + F.interpolate(c(middle), scale_factor=2.0)
    return torch.cat([fine, F.interpolate(merged, size=fine.shape[2:], mode="bilinear")], 1)


@own(IMAGE, lambda: [nn.ConvTranspose2d(3, 3, 2, 2)], h=35, w=37)
def padded_unet(up: nn.Module, x: Tensor) -> Tensor:
    half = F.max_pool2d(x, 2)
    y = F.max_pool2d(half, 2)
    for skip in (half, x):
        y = up(y)
        rows, columns = skip.shape[2] - y.shape[2], skip.shape[3] - y.shape[3]
        y = skip + F.pad(y, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
    return y


@own(IMAGE, _convolutions(2))
def squeeze_net(a: nn.Module, b: nn.Module, x: Tensor) -> Tensor:
    x = F.max_pool2d(a(x), 3, 2, ceil_mode=True)
    return F.avg_pool2d(b(x), 2, 2, ceil_mode=True).flatten(1)


@own(IMAGE, lambda: [nn.Conv2d(3, 12, 5, 2), nn.GroupNorm(2, 12), nn.InstanceNorm2d(3)])
def style_transfer(conv: nn.Module, group: nn.Module, instance: nn.Module, x: Tensor) -> Tensor:
    return x + instance(F.pixel_shuffle(group(conv(F.pad(x, [2] * 4, "reflect"))), 2))


@own(IMAGE, _convolutions(1, padding=1))
def yolo_focus(conv: nn.Module, x: Tensor) -> Tensor:
    x = torch.cat([conv(x)[..., i::2, j::2] for i in (0, 1) for j in (0, 1)], 1)
    rows, columns = torch.meshgrid(torch.arange(x.shape[2]), torch.arange(x.shape[3]), indexing="ij")
    return (x[:, :2] + torch.stack([rows, columns])).flatten(2).topk(20).values


@own({"x": ["b", 3, "h", "w"], "flow": ["b", 2, "h", "w"], "theta": ["b", 2, 3]})
def warping(x: Tensor, flow: Tensor, theta: Tensor) -> Tensor:
    grid = F.affine_grid(theta, list(x.shape), align_corners=False)
    return F.grid_sample(x, grid + flow.permute(0, 2, 3, 1), align_corners=False)


@own(IMAGE)
def folding(x: Tensor) -> Tensor:
    return F.fold(F.unfold(x, 4, stride=2), (32, 32), 4, stride=2)


@own({"video": ["b", 3, "t", "h", "w"]}, lambda: [nn.Conv3d(3, 2, 3, (1, 2, 2)), nn.Linear(2 * 7 * 7, 4)], t=8)
def video(conv: nn.Module, head: nn.Module, x: Tensor) -> Tensor:
    return head(F.max_pool3d(conv(x), 2).mean(2).flatten(1))


@own(IMAGE, lambda: [nn.Conv2d(3, 2, 3, 2), nn.GRU(30, 4, 2, bidirectional=True)])
def crnn(conv: nn.Module, gru: nn.Module, x: Tensor) -> Tensor:
    return gru(conv(x).flatten(1, 2).permute(2, 0, 1))[0]


@own({"x": ["b", 4, "s"]}, lambda: [nn.Conv1d(4, 8, 3, dilation=4), nn.ConvTranspose1d(4, 4, 8, 4, 2)], s=40)
def wave_net(conv: nn.Module, up: nn.Module, x: Tensor) -> Tensor:
    y = F.glu(conv(x), 1) + x[..., 8:]
    return up(F.avg_pool1d(y, 4)) * y


@own({"audio": ["b", "s"]}, s=100)
def spectrogram(audio: Tensor) -> Tensor:
    return torch.stft(audio, 16, 4, window=torch.hann_window(16), return_complex=False).square().sum(-1)[..., :-1]


@own(
    {"source": ["b", "s", 8], "target": ["b", "t", 8], "padding_mask": ["b", "s"]},
    lambda: [nn.Transformer(8, 2, 1, 1, 8, batch_first=True)],
)
def seq2seq(model: nn.Module, source: Tensor, target: Tensor, padding: Tensor) -> Tensor:
    causal = torch.full((target.shape[1],) * 2, -torch.inf).triu(1)
    return model(source, target, tgt_mask=causal, src_key_padding_mask=padding == 0, tgt_is_causal=False)


@own({"x": ["b", "s", 8]}, lambda: [nn.Embedding(31, 8)])
def relative_attention(table: nn.Module, x: Tensor) -> Tensor:
    places = torch.arange(x.shape[1])
    scores = torch.einsum("bld,lrd->blr", x, table(places[:, None] - places[None] + 15))
    batch, length, _ = scores.shape
    return F.pad(scores, [1, 0]).view(batch, length + 1, length)[:, 1:] @ x


@own({"x": ["b", "s", 8]}, s=22)
def blocked_attention(x: Tensor) -> Tensor:
    blocks = F.pad(x, [0, 0, 0, -x.shape[1] % 4]).roll(2, 1).reshape(x.shape[0], -1, 4, 8)
    mixed = F.scaled_dot_product_attention(blocks, blocks, blocks, is_causal=True).flatten(1, 2)
    first, second = mixed[:, : x.shape[1]].chunk(2, 1)
    return (first * second).repeat_interleave(2, 1).flip(1).cumsum(1)


@own({"x": ["n", 4], "edge_ids": [2, "s"], "weights": ["s"]})
def message_passing(x: Tensor, edges: Tensor, weights: Tensor) -> Tensor:
    messages = x[edges[0]] * weights[:, None]
    gathered = torch.zeros_like(x).scatter_add(0, edges[1][:, None].expand_as(messages), messages)
    gathered[:3] = x[-3:]
    return gathered


@own({"item_ids": ["b", "s"], "dense": ["b", 4]}, lambda: [nn.EmbeddingBag(9, 4), nn.Embedding(9, 4)])
def recommender(bag: nn.Module, table: nn.Module, ids: Tensor, dense: Tensor) -> Tensor:
    features = torch.stack([bag(ids), dense, table(ids[:, 2])], 1)
    return (features @ features.transpose(1, 2))[:, [1, 2, 2], [0, 0, 1]]


class Recurrence(nn.Module):
    """Scripted, so that its loop and its branch reach the graph."""

    def forward(self, x: Tensor, gates: Tensor) -> Tensor:
        state, states = x[0], []
        for step in range(x.size(0)):
            state = torch.tanh(state + x[step]) * gates[step]
            states.append(state)
        stacked = torch.stack(states)
        return stacked.reshape(-1, 3, 4) if x.size(0) > 8 else stacked


ARCHITECTURES["scripted_loop"] = Architecture(
    lambda: torch.jit.script(Recurrence()), {"x": ["s", "b", 4], "gates": ["s", "b", 4]}, SIZES
)
