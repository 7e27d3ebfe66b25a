"""Keeps the gate's contracts current, off the serving path: those of a Triton repository, and those in files."""
