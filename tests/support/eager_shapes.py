"""Input shapes labelled by running a module for real. Nothing here knows of tracing or contracts."""

import copy
import random
import warnings

import torch


def runs(module, examples, shapes):
    """Floats are random; integers, which may be indices or masks, stay within the example's range."""
    inputs = {
        name: torch.randn(shapes[name], dtype=example.dtype)
        if example.is_floating_point()
        else torch.randint(int(example.min()), int(example.max()) + 1, shapes[name], dtype=example.dtype)
        for name, example in examples.items()
    }
    fresh = copy.deepcopy(module)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            fresh(**inputs)
    except Exception:
        return False
    return True


def edge_seeking(module, examples, count, seed=0, largest=72, dynamic=None):
    """(shapes, whether they run): a walk from the example, which bisects each step that leaves the valid set."""
    rng = random.Random(seed)
    axes = [(name, axis) for name, example in examples.items() for axis in range(example.dim())]
    free = [at for at, (name, axis) in enumerate(axes) if dynamic is None or (name, axis) in dynamic]
    labels = {}

    def shapes_of(sizes):
        return {name: [s for (owner, _), s in zip(axes, sizes, strict=True) if owner == name] for name in examples}

    def label(sizes):
        if sizes not in labels:
            labels[sizes] = runs(module, examples, shapes_of(sizes))
        return labels[sizes]

    start = tuple(examples[name].shape[axis] for name, axis in axes)
    label(start)
    for _ in range(50 * count):
        if len(labels) >= count:
            break
        base = rng.choice([start, *(sizes for sizes, valid in labels.items() if valid)])
        first = rng.choice(free)
        good = base[first]
        # Axes of equal size may have to stay equal, so half of the steps move them together.
        moved = {at for at in free if base[at] == good} if rng.random() < 0.5 else {first}

        def at(value, base=base, moved=moved):
            return tuple(value if number in moved else size for number, size in enumerate(base))

        round_size = rng.choice([2 ** rng.randint(1, 6), rng.randint(1, 8) ** 2, 8 * rng.randint(1, 9)])
        near = [0, 1, good - 1, good + 1, round_size, round_size, round_size + rng.choice((-1, 1))]
        bad = max(0, rng.choice([*near, rng.randint(0, largest)]))
        if not label(at(bad)) and rng.random() < 0.5:
            while abs(good - bad) > 1:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if label(at(middle)) else (good, middle)
    return [(shapes_of(sizes), valid) for sizes, valid in labels.items()][:count]
