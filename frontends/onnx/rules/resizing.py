"""Resizing and sampling images. onnxruntime works sizes out in float32, and so do these rules."""

import functools

from ....solver import Term, and_, apply, const, eq, ite, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import rule
from ..symbolic import floats
from ..symbolic.arithmetic import Shape
from ..symbolic.values import Value
from .creation import at_least, sizes_from

# For each mode and rank, the choices of axes that must keep their size.
_FIXED_AXES = {
    "linear": {2: [()], 3: [()], 4: [(0, 1), (0, 3)], 5: [(0, 1)]},
    "cubic": {2: [()], 4: [(0, 1), (0, 3)]},
}

_Scales = dict[int, tuple[Term, Term]]  # for each axis, as a numerator and a denominator


def _given(node: Node, position: int) -> bool:
    """An empty tensor stands for an input that is left out."""
    value = node.optional(position)
    return value is not None and value.fixed_size() != 0


@rule("Resize", "Upsample")
def resize(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank > 0, "it resizes a scalar")
    axes = node.axes(node.attribute("axes", list, None) or range(x.rank), x.rank)
    scales_at = 2 if node.op == "Resize" and node.opset >= 11 else 1
    by_scale = _given(node, scales_at) or "scales" in node.attributes
    node.expect(by_scale != _given(node, 3), "it needs either scales or sizes")
    dims, scales = _by_scales(node, x.shape, axes, scales_at) if by_scale else _by_sizes(node, x.shape, axes)
    mode = node.attribute("mode", str, "nearest")
    if mode in _FIXED_AXES:
        choices = _FIXED_AXES[mode].get(x.rank, [])
        kept = {choice: and_(*[eq(*scales[axis]) for axis in choice if axis in scales]) for choice in choices}
        if mode == "cubic" and x.rank == 4 and not node.flag("antialias"):  # with channels last, it cannot shrink
            kept[0, 3] = and_(kept[0, 3], *[new >= old for axis, (new, old) in scales.items() if axis in (1, 2)])
        node.require(or_(*kept.values()), f"{mode} resizing cannot change these axes")
    return Value(dims, x.dtype)


def _by_scales(node: Node, shape: Shape, axes: list[int], position: int) -> tuple[list[Term], _Scales]:
    listed = node.attribute("scales", list, None)
    scales = node.numbers(position) if listed is None else list(map(const, listed))
    node.expect(len(scales) == len(axes), "it needs one scale for each axis")
    dims, ratios = list(shape), {}
    for axis, scale in zip(axes, scales, strict=True):
        if scale is None:
            dims[axis] = node.fresh_size(decided_by=node.input(position))
            node.defer("bad_scales")
            continue
        node.require(scale >= 1.0 if node.op == "Upsample" else scale > 0.0, "a scale is too small")
        dims[axis], ratios[axis] = floats.scaled(shape[axis], scale), (scale, const(1.0))
    return dims, ratios


def _by_sizes(node: Node, shape: Shape, axes: list[int]) -> tuple[list[Term], _Scales]:
    sizes, dims = sizes_from(node, 3), list(shape)
    node.expect(len(sizes) == len(axes), "it needs one size for each axis")
    scales = [(size, shape[axis]) for axis, size in zip(axes, sizes, strict=True)]
    policy = node.attribute("keep_aspect_ratio_policy", str, "stretch")
    for axis, size in zip(axes, sizes, strict=True):
        enough = or_(policy == "not_smaller", size >= 1)
        node.require(ite(eq(shape[axis], 0), eq(size, 0), enough), "it resizes to or from an empty axis")
    if policy != "stretch":
        ratios = [_ratio(size, shape[axis]) for axis, size in zip(axes, sizes, strict=True)]
        scale = functools.reduce(functools.partial(apply, "min" if policy == "not_larger" else "max"), ratios)
        node.require(or_(*[or_(size >= 1, eq(shape[axis], 0)) for axis, size in zip(axes, sizes, strict=True)]))
        sizes = [apply("floor", apply("float32", scale * floats.to_float32(shape[axis])) + 0.5) for axis in axes]
        scales = [(scale, const(1.0))] * len(axes)
    for axis, size in zip(axes, sizes, strict=True):
        dims[axis] = size
    return dims, dict(zip(axes, scales, strict=True))


def _ratio(new: Term, old: Term) -> Term:
    return ite(eq(old, 0), 1.0, apply("float32", apply("truediv", floats.to_float32(new), floats.to_float32(old))))


@rule("GridSample")
def grid_sample(node: Node) -> Value:
    x = node.shape(0, 4, 5) if node.opset >= 20 else node.shape(0, 4)
    grid = node.shape(1, len(x))
    node.require(and_(eq(grid[0], x[0]), eq(grid[-1], len(x) - 2)), "its grid does not fit its input")
    node.require(and_(*[size >= 1 for size in x[2:]]), "it samples an empty image")
    node.expect(len(x) == 4 or node.attribute("mode", str, "linear") != "cubic", "cubic sampling needs an image")
    return Value((*x[:2], *grid[1:-1]), node.input(0).dtype)


@rule("AffineGrid")
def affine_grid(node: Node) -> Value:
    node.shape(1, 1)
    size = [at_least(node, dim, 0) for dim in node.integers(1)]  # the channel count plays no part
    node.expect(len(size) in (4, 5), "its size needs four or five numbers")
    node.require(and_(node.integers(1)[0] >= 0, *[dim >= 1 for dim in size[2:]]), "its grid is empty")
    node.require_shape(0, size[0], len(size) - 2, len(size) - 1)
    return Value((size[0], *size[2:], len(size) - 2), node.input(0).dtype)


@rule("RoiAlign")
def roi_align(node: Node) -> Value:
    x, regions = node.shape(0, 4), node.shape(1, 2)
    node.require(eq(regions[1], 4), "a region needs four numbers")
    node.require_shape(2, regions[0])
    require_each(node, node.input(2), lambda image: and_(image >= 0, image < x[0]))
    node.require(or_(x[0] >= 1, eq(regions[0], 0)), "it has regions but no image")
    size = [node.attribute(name, int, 1) for name in ("output_height", "output_width")]
    return Value((regions[0], x[1], *size), node.input(0).dtype)


@rule("MaxRoiPool")
def max_roi_pool(node: Node) -> Value:
    x, regions = node.shape(0, 4), node.shape(1, 2)
    node.require(eq(regions[1], 5), "a region needs five numbers")
    node.require(or_(x[0] >= 1, eq(regions[0], 0)), "it has regions but no image")
    return Value((regions[0], x[1], *node.attribute("pooled_shape", list)), node.input(0).dtype)
