"""Finds the widest `dynamic_shapes` that `torch.export` accepts for a module, by trying. It imports torch."""

from .exporter import Exported, ExportError, Loss, export_module
from .holders import prepare

__all__ = ["ExportError", "Exported", "Loss", "export_module", "prepare"]
