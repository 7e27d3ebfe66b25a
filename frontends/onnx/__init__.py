"""ONNX models: one symbolic pass gives the shapes that onnxruntime runs them on. It needs the `onnx` extra."""

from .node import Node
from .reading import read_onnx
from .registry import rule
from .values import Value

__all__ = ["Node", "Value", "read_onnx", "rule"]
