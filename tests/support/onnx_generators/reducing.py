"""Reductions, matrix products and selections."""

import numpy as np
from onnx_cases import Case, Input

from .common import an_axis, cases, dims, ints, maybe, scalar, sizes, some_axes, stretchable


@cases(*[f"Reduce{kind}" for kind in "Sum Prod Max Min Mean L1 L2 LogSum LogSumExp SumSquare".split()])  # noqa: SIM905
def reduce(rng, op):
    shape = dims(rng)
    axes, keep = some_axes(rng, len(shape), 0), {"keepdims": maybe(rng, 0)}
    if rng.random() < 0.3:
        return Case([Input(shape)], keep | {"axes": axes}, opset=11)
    return Case([Input(shape), axes or None], keep | {"noop_with_empty_axes": maybe(rng, 1)})


@cases("ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization")
def on_an_axis(rng, op):
    shape = dims(rng, 1)
    keep = {"keepdims": maybe(rng, 0)} if "Arg" in op else {}
    return Case([Input(shape)], {"axis": an_axis(rng, len(shape))} | keep, opset=rng.choice([11, 21]))


@cases("CumSum", "CumProd")
def cumulative(rng, op):
    shape = dims(rng, 1)
    attributes = {"exclusive": maybe(rng, 1), "reverse": maybe(rng, 1)}
    return Case([Input(shape), scalar(rng, an_axis(rng, len(shape)), 5)], attributes, opset=26)


@cases("TopK")
def top_k(rng, op):
    shape = dims(rng, 1)
    axis = an_axis(rng, len(shape))
    return Case([Input(shape), ints(rng, [rng.randint(0, shape[axis])], 2)], {"axis": axis}, 2)


@cases("Det")
def det(rng, op):
    return Case([Input(dims(rng, 0, 2) + [rng.randint(1, 4)] * 2)])


def matmul_shapes(rng):
    batch, (m, k, n) = dims(rng, 0, 2), sizes(rng, 3)
    a, b = [*stretchable(rng, batch), m, k], [*stretchable(rng, batch), k, n]
    return rng.choice([a, a, a, [k]]), rng.choice([b, b, b, [k]])


@cases("MatMul")
def matmul(rng, op):
    return Case([Input(shape) for shape in matmul_shapes(rng)])


@cases("Gemm")
def gemm(rng, op):
    (m, k, n), a, b = sizes(rng, 3), rng.randint(0, 1), rng.randint(0, 1)
    inputs = [
        Input([k, m] if a else [m, k]),
        Input([n, k] if b else [k, n]),
        maybe(rng, Input(stretchable(rng, [m, n]))),
    ]
    return Case(inputs, {"transA": a, "transB": b})


@cases("Einsum")
def einsum(rng, op):
    equations = [
        "ij,jk->ik",
        "bij, bjk",
        "...ij,...jk->...ik",
        "ii->i",
        "ij->",
        "i,j",
        "bhqd,bhkd->bhqk",
        "...i,i",
        "ij,ij->j",
    ]
    equation = rng.choice([*equations, "ab,bc,cd->da", "i...j->j...i", "Ba,aC->CB", "bii,bj->j", "i,i->"])
    known, batch = {letter: rng.randint(2, 4) for letter in equation}, dims(rng, 0, 2)
    specs = equation.replace(" ", "").replace("...", ".").partition("->")[0].split(",")
    shapes = [[size for letter in spec for size in (batch if letter == "." else [known[letter]])] for spec in specs]
    return Case([Input(shape) for shape in shapes], {"equation": equation}, smallest=1)


@cases("NonZero")
def non_zero(rng, op):
    return Case([Input(dims(rng))])


@cases("Compress", "Unique")
def selection(rng, op):
    shape = dims(rng, 1)
    axis = {"axis": maybe(rng, an_axis(rng, len(shape)))}
    if op == "Unique":
        return Case([Input(shape)], axis, 4)
    return Case([Input(shape), rng.choice([Input([3], "bool"), np.array(sizes(rng, 4, 0, 1), bool)])], axis)


@cases("NonMaxSuppression")
def non_max_suppression(rng, op):
    batch, boxes, classes = sizes(rng, 3)
    return Case([Input([batch, boxes, 4]), Input([batch, classes, boxes]), maybe(rng, ints(rng, [2], 2))])
