"""What a call may change in a layer, so that a path that was only tried can be undone."""

from typing import Any

import torch


class LayerState:
    """The attributes of a layer and of those within it, and what their lists and dicts hold."""

    def __init__(self, layer: torch.nn.Module) -> None:
        self._layers = list(layer.modules())
        holders = [vars(each) for each in self._layers]
        holders += [
            value
            for own in holders
            for name, value in own.items()
            if isinstance(value, dict | list) and "_hooks" not in name
        ]
        self._saved = [(holder, holder.copy()) for holder in holders]

    def has_hooks(self) -> bool:
        """A hook may record what passes, and would see the paths that were only tried."""
        return any(each._forward_hooks or each._forward_pre_hooks for each in self._layers[1:])

    def has_changed(self) -> bool:
        return not all(are_same(_held(holder), _held(saved)) for holder, saved in self._saved)

    def restore(self) -> None:
        for holder, saved in self._saved:
            holder.clear()
            holder.update(saved) if isinstance(holder, dict) else holder.extend(saved)


def _held(holder: Any) -> Any:
    return holder.values() if isinstance(holder, dict) else holder


def are_same(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(x is y for x, y in zip(a, b, strict=True))
