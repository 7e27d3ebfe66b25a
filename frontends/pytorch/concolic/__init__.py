"""Runs a module on fake tensors whose sizes are our own terms, and notes every test that is made on them.

PyTorch's shape functions do the work, but none of its reasoning takes part: no SymPy, no replacements, no 0/1
specialization. Each size keeps its value at one point, which answers the tests. Everything here imports torch.
"""
