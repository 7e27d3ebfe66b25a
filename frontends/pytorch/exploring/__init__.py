"""Finds all the input shapes that a module runs on, by tracing one path after another. It imports torch."""

from .concluding import Exploration, Progress, explore
from .loading import load_example

__all__ = ["Exploration", "Progress", "explore", "load_example"]
