"""Operators that reshape, cut, join, gather and scatter."""

import math

import numpy as np
from onnx_cases import Case, Input, SizesOf

from .common import F32, I64_MAX, an_axis, cases, dims, indices, ints, maybe, scalar, sizes, some_axes, stretchable


@cases("Reshape")
def reshape(rng, op):
    shape = dims(rng)
    cut = rng.randint(0, len(shape))
    target = rng.choice([[*shape[:cut], math.prod(shape[cut:])], shape[::-1], [1, *shape]])
    for special in (0, -1):
        if target and rng.random() < 0.5:
            target[0 if special == 0 else rng.randrange(len(target))] = special
    return Case([Input(shape), ints(rng, target, rng.choice([0, 3]))], {"allowzero": maybe(rng, 1)})


@cases("Flatten")
def flatten(rng, op):
    shape = dims(rng, 1)
    return Case([Input(shape)], {"axis": maybe(rng, rng.randint(-len(shape), len(shape)))})


@cases("Squeeze", "Unsqueeze")
def squeeze(rng, op):
    shape = dims(rng, 1, 3)
    axes = some_axes(rng, len(shape))
    if op == "Unsqueeze":
        axes = rng.sample(range(len(shape) + len(axes)), len(axes))
    elif rng.random() < 0.3:
        axes = None
    for axis in axes or () if op == "Squeeze" else ():
        shape[axis] = 1
    if axes is None:
        return Case([Input(shape, fixed=True)])
    return rng.choice([Case([Input(shape), axes]), Case([Input(shape)], {"axes": axes}, opset=11)])


@cases("Transpose")
def transpose(rng, op):
    shape = dims(rng)
    return Case([Input(shape)], {"perm": maybe(rng, rng.sample(range(len(shape)), len(shape)))})


@cases("Expand")
def expand(rng, op):
    shape = dims(rng, 1)
    return Case([Input(stretchable(rng, shape)), ints(rng, stretchable(rng, shape), rng.choice([0, 2]))])


@cases("Tile")
def tile(rng, op):
    shape = dims(rng, 1, 3)
    return Case([Input(shape), ints(rng, sizes(rng, len(shape), 0, 3), 2)])


@cases("DepthToSpace", "SpaceToDepth")
def blocks(rng, op):
    block = rng.randint(1, 3)
    return Case([Input([2, block * block, block, 2 * block])], {"blocksize": block}, opset=rng.choice([11, 13, 28]))


@cases("Slice")
def slice_(rng, op):
    shape = dims(rng, 1, 3)
    axes = some_axes(rng, len(shape))

    def ends():
        far = [I64_MAX, -I64_MAX - 1, -I64_MAX, 2**31 - 1, 10**9]
        return ints(rng, sizes(rng, len(axes), -6, 6), 7) if rng.random() < 0.7 else rng.choices(far, k=len(axes))

    steps = maybe(rng, ints(rng, rng.choices([-3, -1, 1, 2], k=len(axes)), 4))
    return Case([Input(shape), ends(), ends(), maybe(rng, axes), steps])


@cases("Split")
def split(rng, op):
    shape, parts = dims(rng, 1, 3), dims(rng, 1, 4)
    axis, count = an_axis(rng, len(shape)), len(parts)
    shape[axis] = sum(parts)
    even = [2 * count if a == axis % len(shape) else size for a, size in enumerate(shape)]
    return rng.choice([
        Case([Input(shape), ints(rng, parts, 2)], {"axis": axis}, count),
        Case([Input(shape)], {"axis": axis, "split": parts}, count, opset=11),
        Case([Input(shape)], {"axis": axis, "num_outputs": count}, count),
        Case([Input(even)], {"axis": axis}, count, opset=13),
    ])  # fmt: skip


@cases("Concat")
def concat(rng, op):
    shape = dims(rng, 1, 3)
    return Case([Input(shape) for _ in range(rng.randint(1, 3))], {"axis": an_axis(rng, len(shape))})


@cases("Pad")
def pad(rng, op):
    shape = [size + 1 for size in dims(rng, 1, 3)]
    axes = maybe(rng, some_axes(rng, len(shape)))
    amounts = ints(rng, rng.choices([-2, -1, 0, 0, 0, 1, 1, 2, 3], k=2 * len(axes or shape)), 3)
    mode = rng.choice(["constant", "reflect", "edge", "wrap"])
    return Case([Input(shape), amounts, maybe(rng, F32(1)), axes], {"mode": mode})


@cases("CenterCropPad")
def center_crop_pad(rng, op):
    shape = dims(rng, 1, 3)
    axes = maybe(rng, some_axes(rng, len(shape)))
    return Case([Input(shape), ints(rng, sizes(rng, len(axes or shape)))], {"axes": axes})


@cases("Trilu")
def trilu(rng, op):
    return Case([Input(dims(rng, 2)), maybe(rng, scalar(rng, 1, 2))], {"upper": rng.randint(0, 1)})


@cases("ReverseSequence")
def reverse_sequence(rng, op):
    shape, batch = dims(rng, 2), rng.randint(0, 1)
    lengths = ints(rng, sizes(rng, shape[batch], 1, shape[1 - batch]))
    return Case([Input(shape), lengths], {"batch_axis": batch, "time_axis": 1 - batch})


@cases("Gather")
def gather(rng, op):
    shape, chosen = dims(rng, 1, 3), dims(rng, 0, 2)
    axis = an_axis(rng, len(shape))
    options = [Input(chosen, "int64"), indices(rng, chosen, shape[axis]), SizesOf([0, -1], 4)]
    return Case([Input(shape), rng.choice(options)], {"axis": axis})


@cases("GatherElements", "ScatterElements", "Scatter")
def along_axis(rng, op):
    shape = dims(rng, 1, 3)
    axis, chosen = an_axis(rng, len(shape)), [rng.randint(1, size) for size in shape]
    inputs = [Input(shape), rng.choice([Input(chosen, "int64"), indices(rng, chosen, shape[axis])])]
    return Case(
        inputs + [Input(chosen)] * (op != "GatherElements"), {"axis": axis}, opset=10 if op == "Scatter" else 21
    )


@cases("GatherND", "ScatterND")
def by_coordinates(rng, op, batches=True):
    shape = dims(rng, 1)
    batch = rng.randrange(len(shape)) if op == "GatherND" and batches else 0
    depth, outer = rng.randint(1, len(shape) - batch), shape[:batch] + dims(rng, 0, 2)
    chosen = np.stack([indices(rng, outer, size) for size in shape[batch : batch + depth]], -1)
    chosen = rng.choice([chosen, Input([*outer, depth], "int64", fixed=op == "GatherND")])
    if op == "GatherND":
        return Case([Input(shape), chosen], {"batch_dims": batch or None})
    return Case([Input(shape), chosen, Input(outer + shape[depth:])])


@cases("TensorScatter")
def tensor_scatter(rng, op):
    batch, heads, room, size = sizes(rng, 4, 2)
    inputs = [Input([batch, heads, room, size]), Input([batch, heads, 1, size]), maybe(rng, ints(rng, [1] * batch, 2))]
    return Case(inputs, {"mode": rng.choice(["linear", "circular"])}, opset=24)
