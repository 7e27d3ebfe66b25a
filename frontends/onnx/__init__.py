"""ONNX models: one symbolic pass gives the shapes that onnxruntime runs them on. It needs the `onnx` extra."""

from . import rules as rules  # first, so that a user's rule replaces a built-in one
from .node import Node
from .reader import read_onnx
from .registry import rule
from .symbolic.values import Value

__all__ = ["Node", "Value", "read_onnx", "rule"]
