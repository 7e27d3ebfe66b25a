"""Labels requests by running a model on onnxruntime: a random walk along the edge of its valid set."""

import math
import random

_MAX_ELEMENTS = 400_000


def dynamic_axes(runtime):
    return [
        (info.name, axis) for info in runtime.inputs for axis, dim in enumerate(info.shape) if not isinstance(dim, int)
    ]


def moved(rng, shapes, axes, smallest=1, reach=9):
    """The shapes with up to three changes: to one axis, or to every axis of one size."""
    result = {name: list(shape) for name, shape in shapes.items()}
    for _ in range(rng.choice([1, 1, 1, 2, 3]) if axes else 0):
        name, axis = rng.choice(axes)
        old = result[name][axis]
        new = rng.choice(
            [0, 1, 2, old - 1, old + 1, old + 1, 2 * old, old // 2, *rng.choices(range(1, reach + 1), k=2)]
        )
        together = rng.random() < 0.5
        for other, position in axes:
            if (other, position) == (name, axis) or (together and result[other][position] == old):
                result[other][position] = max(new, smallest)
    return result


def is_modest(shapes):
    return all(math.prod(shape) <= (_MAX_ELEMENTS if len(shape) > 2 else 2100) for shape in shapes.values())


def walk(runtime, example, count, seed=0, reach=40):
    """Requests with their output shapes, or None. Each is a small change to an earlier one that ran."""
    rng, axes = random.Random(seed), dynamic_axes(runtime)
    valid, seen = [example], set()
    for number in range(20 * count):
        shapes = moved(rng, rng.choice(valid), axes, reach=rng.choice([9, reach])) if number else example
        if str(shapes) not in seen and is_modest(shapes) and len(seen) < count:
            seen.add(str(shapes))
            outputs = runtime.shapes(shapes)
            valid += [shapes] if outputs else []
            yield shapes, outputs
