"""Small models to explore: `shapegate explore datasets/torch_models.py:unet -o unet.json`.

Each function returns a module and its example inputs. The weights are random. They need the `torch` extra, and those
built from a configuration need Hugging Face's `transformers` too.
"""

import importlib
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = [
    "bert", "convnext", "fpn", "gpt2", "lstm", "masked_bert", "mobilenet", "padded_unet", "resnet", "square_root",
    "swin", "unet", "vit", "wav2vec2", "windows",
]  # fmt: skip

Example = tuple[nn.Module, dict[str, Tensor]]


class UNet(nn.Module):
    def __init__(self, levels: int, pad_skips: bool) -> None:
        super().__init__()
        self.pad_skips = pad_skips
        self.down = nn.ModuleList(nn.Conv2d(4 if level else 3, 4, 3, padding=1) for level in range(levels))
        self.bottom = nn.Conv2d(4, 4, 3, padding=1)
        self.up = nn.ModuleList(nn.ConvTranspose2d(4, 4, 2, stride=2) for _ in range(levels))
        self.merge = nn.ModuleList(nn.Conv2d(8, 4, 3, padding=1) for _ in range(levels))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x).relu())
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge, skip in zip(self.up, self.merge, reversed(skips), strict=True):
            x = up(x)
            if self.pad_skips:
                x = functional.pad(x, (0, skip.shape[3] - x.shape[3], 0, skip.shape[2] - x.shape[2]))
            x = merge(torch.cat([skip, x], dim=1)).relu()
        return x


class FeaturePyramid(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Conv2d(4 if level else 3, 4, 3, stride=2, padding=1) for level in range(3))
        self.lateral = nn.ModuleList(nn.Conv2d(4, 4, 1) for _ in range(3))

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        for stage, lateral in zip(self.stages, self.lateral, strict=True):
            x = stage(x).relu()
            features.append(lateral(x))
        for level in (1, 0):
            features[level] = features[level] + functional.interpolate(features[level + 1], scale_factor=2)
        return features


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 8, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(16, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0][:, -1])


class WindowAttention(nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.project = nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        (batch, height, width, channels), side = x.shape, self.window
        windows = x.view(batch, height // side, side, width // side, side, channels).transpose(2, 3)
        tokens = self.project(windows.reshape(-1, side * side, channels))
        tokens = (tokens @ tokens.transpose(1, 2)).softmax(-1) @ tokens
        windows = tokens.view(batch, height // side, width // side, side, side, channels)
        return windows.transpose(2, 3).reshape(batch, height, width, channels)


class TokensToImage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(8, 4, 3)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, count, channels = tokens.shape
        side = int(math.sqrt(count))
        return self.convolution(tokens.transpose(1, 2).reshape(batch, channels, side, side))


class CachedDecoder(nn.Module):
    """Takes one layer's cache as a plain tensor: keys and values, stacked."""

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, input_ids: Tensor, past: Tensor) -> Tensor:
        cache = _transformers().DynamicCache()
        cache.update(past[0], past[1], 0)
        return self.decoder(input_ids, past_key_values=cache, use_cache=True).last_hidden_state


def _transformers() -> Any:
    return importlib.import_module("transformers")


def _configured(family: str, **settings: Any) -> nn.Module:
    library = _transformers()
    return getattr(library, f"{family}Model")(getattr(library, f"{family}Config")(**settings)).eval()


_ENCODER = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def unet() -> Example:
    return UNet(3, pad_skips=False).eval(), {"x": torch.randn(2, 3, 32, 48)}


def padded_unet() -> Example:
    return UNet(3, pad_skips=True).eval(), {"x": torch.randn(2, 3, 35, 50)}


def fpn() -> Example:
    return FeaturePyramid().eval(), {"x": torch.randn(2, 3, 32, 48)}


def lstm() -> Example:
    return Tagger().eval(), {"x": torch.randn(2, 5, 6)}


def windows() -> Example:
    return WindowAttention(4).eval(), {"x": torch.randn(2, 12, 16, 8)}


def square_root() -> Example:
    return TokensToImage().eval(), {"tokens": torch.randn(2, 25, 8)}


def resnet() -> Example:
    model = _configured("ResNet", embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic")
    return model, {"pixel_values": torch.randn(2, 3, 32, 48)}


def convnext() -> Example:
    model = _configured("ConvNext", num_stages=2, hidden_sizes=[4, 8], depths=[1, 1])
    return model, {"pixel_values": torch.randn(2, 3, 32, 48)}


def mobilenet() -> Example:
    return _configured("MobileNetV2", depth_multiplier=0.1), {"pixel_values": torch.randn(2, 3, 64, 96)}


def swin() -> Example:
    model = _configured(
        "Swin", image_size=32, patch_size=2, embed_dim=4, depths=[2, 2], num_heads=[1, 1], window_size=4
    )
    return model, {"pixel_values": torch.randn(2, 3, 32, 48)}


def vit() -> Example:
    return _configured("ViT", image_size=32, patch_size=8, **_ENCODER), {"pixel_values": torch.randn(2, 3, 32, 32)}


def bert() -> Example:
    model = _configured("Bert", vocab_size=50, max_position_embeddings=64, **_ENCODER)
    return model, {"input_ids": torch.randint(50, (2, 7))}


def masked_bert() -> Example:
    model, inputs = bert()
    return model, inputs | {"attention_mask": torch.ones(2, 7, dtype=torch.int64)}


def gpt2() -> Example:
    sizes = {"vocab_size": 50, "n_positions": 64, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = CachedDecoder(_configured("GPT2", bos_token_id=0, eos_token_id=0, **sizes))
    return model, {"input_ids": torch.randint(50, (3, 5)), "past": torch.randn(2, 3, 2, 7, 4)}


def wav2vec2() -> Example:
    front_end = {"conv_dim": (4, 4, 4), "conv_kernel": (10, 3, 3), "conv_stride": (5, 2, 2)}
    model = _configured("Wav2Vec2", num_conv_pos_embedding_groups=2, **front_end, **_ENCODER)
    return model.get_submodule("feature_extractor"), {"input_values": torch.randn(2, 400)}
