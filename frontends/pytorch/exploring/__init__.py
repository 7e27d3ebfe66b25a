"""Finds all the input shapes that a module runs on, by tracing one path after another. It imports torch."""

from .example_file import load_example
from .explorer import Exploration, Progress, explore

__all__ = ["Exploration", "Progress", "explore", "load_example"]
