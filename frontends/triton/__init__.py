"""Triton's model configs, and what they make of a model's contract."""
