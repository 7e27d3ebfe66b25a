"""Attention, traced along the path that a real run takes. PyTorch's layers avoid their fused kernels when watched."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch._refs import _broadcast_shapes
from torch.nn import functional
from torch.nn.modules import transformer

from .nodes import is_same
from .views import has_no_elements, require


@contextmanager
def fused_attention() -> Iterator[None]:
    """Whether a mask is causal depends on its values, but changes no shape, so it is not asked."""
    with (
        patch.object(torch.overrides, "has_torch_function", lambda _: False),
        patch.object(transformer, "_detect_is_causal_mask", lambda mask, is_causal=None, size=None: is_causal is True),
    ):
        yield


def _require_mask(x: Any, heads: int, mask: Any, kind: int | None) -> None:
    if mask is not None:
        batch, length, _ = x.shape
        wanted = (batch, length) if kind == 1 and mask.dim() == 2 else (batch, heads, length, length)
        require(mask.shape == wanted, "the mask has the wrong shape")


def _self_attention(x: Any, _key: Any, _value: Any, width: int, heads: int, *rest: Any) -> Any:
    *_, mask, needs_weights, averages, kind = rest
    require(x.shape[2] == width, "the input has the wrong width")
    if has_no_elements(x):
        return x.new_empty(x.shape), None
    _require_mask(x, heads, mask, kind)
    batch, length, _ = x.shape
    weights = x.new_empty((batch, *([] if averages else [heads]), length, length))
    return x.new_empty(x.shape), weights if needs_weights else None


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    if has_no_elements(x):
        return x.clone()
    *_, mask, kind = rest
    return _self_attention(x, x, x, width, heads, mask, False, False, kind)[0]


def _is_left_aligned(x: Any, mask: Any) -> bool:
    """The encoder gives the same shapes either way."""
    require(mask.shape == x.shape[:2], "the mask has the wrong shape")
    return True


def _nested(x: Any, mask: Any, **_: Any) -> Any:
    """The padded tensor stands for the nested one, until it is padded again."""
    require(_is_left_aligned(x, mask) and not has_no_elements(x), "a nested tensor cannot be empty")
    return x.clone()


def _scaled_dot_product(query: Any, key: Any, value: Any, attn_mask: Any = None, *_: Any, **options: Any) -> Any:
    """A real run adds the mask to the scores in place, so it cannot enlarge them as it does fake ones."""
    if attn_mask is not None and not any(map(has_no_elements, (query, key, value))):
        keys = (*key.shape[:-3], 1) if options.get("enable_gqa") else key.shape[:-2]
        scores = (*(_broadcast_shapes(query.shape[:-2], keys) or ()), query.shape[-2], key.shape[-2])
        pairs = zip(reversed(attn_mask.shape), reversed(scores), strict=False)
        fits = all(is_same(size, 1) or size == whole or size == 1 for size, whole in pairs)
        require(fits and attn_mask.dim() <= len(scores), "the mask does not fit the scores")
    return NotImplemented


ATTENTION: dict[Any, Callable[..., Any]] = {
    torch._native_multi_head_attention: _self_attention,  # pyright: ignore[reportPrivateImportUsage]
    torch._transformer_encoder_layer_fwd: _encoder_layer,  # pyright: ignore[reportPrivateImportUsage]
    torch._nested_tensor_from_mask_left_aligned: _is_left_aligned,  # pyright: ignore[reportPrivateImportUsage]
    torch._nested_tensor_from_mask: _nested,  # pyright: ignore[reportPrivateImportUsage]
    torch.Tensor.to_padded_tensor: lambda x, *_: x.clone(),
    functional.scaled_dot_product_attention: _scaled_dot_product,
}
