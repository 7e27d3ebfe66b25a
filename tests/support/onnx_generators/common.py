"""The register of generators, and the random choices that they share."""

import math

import numpy as np
from onnx_cases import SizesOf

MS = "com.microsoft"
GENERATORS = {}
F32, I64_MAX = np.float32, 2**63 - 1


def cases(*ops, domain=""):
    def register(generate):
        GENERATORS.update({(domain, op): generate for op in ops})
        return generate

    return register


def dims(rng, low=0, high=4):
    return [rng.randint(1, 5) for _ in range(rng.randint(low, high))]


def sizes(rng, count, low=1, high=5):
    return [rng.randint(low, high) for _ in range(count)]


def an_axis(rng, rank):
    return rng.randint(-rank, rank - 1)


def some_axes(rng, rank, least=1):
    return [axis - rng.choice([0, rank]) for axis in rng.sample(range(rank), rng.randint(least, rank))]


def stretchable(rng, shape):
    return [rng.choice([1, size, size]) for size in shape[rng.randint(0, len(shape)) :]]


def maybe(rng, value):
    return value if rng.random() < 0.5 else None


def indices(rng, shape, size, dtype="int64"):
    return np.array([an_axis(rng, size) for _ in range(math.prod(shape))], dtype).reshape(shape)


def ints(rng, values, minus=0):
    """As constants, or as symbolic values."""
    return SizesOf(values, minus) if values and min(values) + minus >= 1 and rng.random() < 0.6 else values


def scalar(rng, value, minus=0):
    return SizesOf([value], minus, scalar=True) if value + minus >= 1 and rng.random() < 0.7 else np.int64(value)
