"""Convolutions, pooling and resizing."""

import math

import numpy as np
from onnx_cases import Case, Input, SizesOf

from .common import F32, cases, dims, ints, maybe, sizes


def window(rng, rank, dilations=True):
    kernel, mode = sizes(rng, rank, 1, 4), rng.choice([None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"])
    return {
        "kernel_shape": kernel,
        "auto_pad": mode,
        "strides": maybe(rng, sizes(rng, rank, 1, 3)),
        "dilations": maybe(rng, sizes(rng, rank, 1, 2)) if dilations else None,
        "pads": None if mode else maybe(rng, [rng.randrange(size) for size in kernel * 2]),
    }


def conv_parts(rng, rank=None):
    """The shapes of an input and of weights, and the attributes."""
    rank, groups = rank or rng.randint(1, 3), rng.randint(1, 2)
    attributes, (each, filters) = window(rng, rank) | {"group": groups}, sizes(rng, 2, 1, 3)
    weights = [filters * groups, each, *attributes["kernel_shape"]]
    attributes["kernel_shape"] = maybe(rng, attributes["kernel_shape"])
    return [2, each * groups, *sizes(rng, rank, 3, 8)], weights, attributes


@cases("Conv")
def conv(rng, op):
    x, weights, attributes = conv_parts(rng)
    return Case(
        [Input(x), Input(weights, fixed=rng.random() < 0.5, nonempty=True), maybe(rng, Input(weights[:1]))], attributes
    )


@cases("ConvTranspose")
def conv_transpose(rng, op):
    x, weights, attributes = conv_parts(rng)
    strides = attributes["strides"] or [1] * len(x[2:])
    attributes["output_padding"] = maybe(rng, [rng.randrange(stride) for stride in strides])
    if rng.random() < 0.25:
        attributes["output_shape"] = [size * stride for size, stride in zip(x[2:], strides, strict=True)]
    bias = maybe(rng, Input([weights[1] * attributes["group"]]))
    return Case(
        [Input([2, weights[0], *x[2:]]), Input(weights, fixed=rng.random() < 0.5, nonempty=True), bias], attributes
    )


@cases("DeformConv")
def deform_conv(rng, op):
    groups, kernel, size = rng.randint(1, 2), sizes(rng, 2, 1, 2), sizes(rng, 2, 3, 5)
    out, taps = [s - k + 1 for s, k in zip(size, kernel, strict=True)], groups * math.prod(kernel)
    inputs = [Input([2, 4, *size]), Input([3, 4, *kernel]), Input([2, 2 * taps, *out])]
    return Case(
        [*inputs, maybe(rng, Input([3])), maybe(rng, Input([2, taps, *out]))], {"offset_group": groups}, smallest=1
    )


@cases("Col2Im")
def col2im(rng, op):
    rank, stride, padding = rng.randint(1, 3), rng.randint(1, 2), rng.randint(0, 1)
    image, block = sizes(rng, rank, 3, 5), sizes(rng, rank, 1, 3)
    count = math.prod((size + 2 * padding - each) // stride + 1 for size, each in zip(image, block, strict=True))
    inputs = [Input([2, 2 * math.prod(block), count]), ints(rng, image), block]
    return Case(inputs, {"strides": [stride] * rank, "pads": [padding] * 2 * rank})


@cases("MaxPool", "AveragePool", "LpPool")
def pool(rng, op):
    rank = rng.randint(1, 3)
    attributes = window(rng, rank) | {"ceil_mode": maybe(rng, 1)}
    opset = rng.choice([11, 18, 21, 22])
    if opset < {"MaxPool": 0, "AveragePool": 19, "LpPool": 18}[op]:
        attributes |= {"dilations": None} | ({"ceil_mode": None} if op == "LpPool" else {})
    return Case([Input([2, 3, *sizes(rng, rank, 1, 7)])], attributes, rng.randint(1, 1 + (op == "MaxPool")), opset)


@cases("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(rng, op):
    return Case([Input(dims(rng, 3, 6))])


@cases("MaxUnpool")
def max_unpool(rng, op):
    shape = [2, 3, *dims(rng, 1, 3)]
    rank = len(shape) - 2
    wanted = maybe(rng, ints(rng, [2, 3, *[2 * size + 1 for size in shape[2:]]]))
    attributes = {"kernel_shape": [2] * rank, "strides": maybe(rng, [2] * rank), "pads": maybe(rng, [1, 0] * rank)}
    return Case([Input(shape), Input(shape, "int64"), wanted], attributes)


@cases("Resize", "Upsample")
def resize(rng, op):
    mode = rng.choice(["nearest", "linear", "cubic"][: 3 - (op == "Upsample")])
    shape = sizes(rng, rng.choice([2, 3, 4, 4, 4, 5]), 1, 10)
    first = 2 if len(shape) > 3 and rng.random() < 0.8 else 0
    scales = [1] * first + rng.choices([0.5, 0.7, 1, 1 / 3, 1.5, 2, 1.1, 0.123456], k=len(shape) - first)
    if op == "Resize" and len(shape) == 4 and rng.random() < 0.4:  # channels last
        by = [F32([1, *rng.choices([0.7, 1, 2], k=2), 1])] if rng.random() < 0.4 else [None, [shape[0], 4, 5, shape[3]]]
        return Case([Input(shape), None, *by], {"mode": rng.choice(["linear", "cubic"]), "antialias": maybe(rng, 1)})
    if op == "Upsample":
        return Case([Input(shape), np.maximum(F32(scales), 1)], {"mode": mode}, opset=9)
    wanted, axes = shape[:first] + sizes(rng, len(shape) - first, 1, 9), maybe(rng, list(range(first, len(shape))))
    attributes, skip = {"mode": mode, "axes": axes}, first if axes else 0
    crops = rng.random() < 0.2
    region = F32([0] * first + [0.2] * (len(shape) - first))[skip:]
    region = np.concatenate([region, 1 - region]) if crops else None
    others = [None, "align_corners", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric"]
    attributes["coordinate_transformation_mode"] = "tf_crop_and_resize" if crops else rng.choice(others)
    attributes["antialias"] = rng.choice([None, None, 1]) if mode != "nearest" else None
    if rng.random() < 0.5:
        return Case([Input(shape), region, F32(scales[skip:])], attributes)
    attributes["keep_aspect_ratio_policy"] = rng.choice([None, None, "not_larger", "not_smaller"]) if axes else None
    return Case([Input(shape), region, None, ints(rng, wanted[skip:])], attributes)


@cases("GridSample")
def grid_sample(rng, op):
    rank = rng.randint(2, 3)
    return Case(
        [Input([2, 3, *sizes(rng, rank)]), Input([2, *sizes(rng, rank), rank])], {"mode": maybe(rng, "nearest")}
    )


@cases("AffineGrid")
def affine_grid(rng, op):
    rank = rng.randint(2, 3)
    return Case([Input([2, rank, rank + 1]), ints(rng, [2, 3, *sizes(rng, rank)])])


@cases("RoiAlign", "MaxRoiPool")
def regions(rng, op):
    x, count = Input([2, 3, 6, 7]), rng.randint(1, 3)
    if op == "MaxRoiPool":
        return Case([x, np.zeros([count, 5], F32)], {"pooled_shape": sizes(rng, 2)})
    images = rng.choice([Input([count], "int64"), SizesOf(sizes(rng, count, 0, 1), 2)])
    return Case([x, Input([count, 4]), images], {"output_height": maybe(rng, 2), "output_width": 3})
