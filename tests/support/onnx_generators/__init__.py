"""A generator of random one-node cases for each operator, a file for each family."""

from . import classical, decoders, elementwise, fused, images, layers, quantized, rearranging, reducing  # noqa: F401
from .common import GENERATORS

__all__ = ["GENERATORS"]
