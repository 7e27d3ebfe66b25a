"""Example traces and models of our own making, and the loader for a folder of corpus traces."""

from .loading import example_names, example_path, read_corpus

__all__ = ["example_names", "example_path", "read_corpus"]
