"""Convolutions, and their transposes."""

from ....solver import Term, and_, const, eq
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import Shape, ceil_div, maximum, product, shapes_equal
from ..symbolic.values import Value
from .creation import sizes_from
from .windows import Window, pads_to_same, windows


def _kernel_windows(node: Node, x: Shape, weights: Shape) -> list[Window]:
    node.expect(len(x) == len(weights) >= 3, "its input and weights differ in rank")
    if (declared := node.attribute("kernel_shape", list, None)) is not None:
        node.require(shapes_equal(weights[2:], declared), "its weights do not have its kernel's shape")
    node.expect(node.attribute("group", int, 1) >= 1, "its group count is not positive")
    for size in weights[2:]:
        node.require(size >= 1, "its kernel is empty")
    return windows(node, weights[2:])


def _positions(node: Node, size: Term, window: Window) -> Term:
    if pads_to_same(node):
        node.expect(window.dilation == 1, "onnxruntime cannot pad to the same size with a dilation")
        node.require(size >= 1, "its input is empty")
        return ceil_div(size, window.stride)
    room = size + (window.before + window.after) - window.reach
    node.require(room >= 0, "its input is smaller than its kernel")
    return room // window.stride + 1


def convolved(node: Node, x: Shape, weights: Shape, bias: int | None = None) -> Shape:
    moves, groups = _kernel_windows(node, x, weights), node.attribute("group", int, 1)
    node.require(eq(x[1], weights[1] * groups), "its input's channels do not match its weights")
    node.require(eq(weights[0] % groups, 0), "its filters do not divide into its groups")
    if bias is not None:
        node.require_shape(bias, weights[0])
    return (x[0], weights[0], *[_positions(node, size, window) for size, window in zip(x[2:], moves, strict=True)])


@rule("Conv")
def conv(node: Node) -> Value:
    return Value(convolved(node, node.shape(0), node.shape(1), 2), node.input(0).dtype)


@rule("ConvTranspose")
def conv_transpose(node: Node) -> Value:
    x, weights = node.shape(0), node.shape(1)
    moves, groups = _kernel_windows(node, x, weights), node.attribute("group", int, 1)
    node.require(and_(eq(x[1], weights[0]), eq(x[1] % groups, 0)), "its input's channels do not match its weights")
    node.require_shape(2, weights[1] * groups)
    extras = node.attribute("output_padding", list, None) or [0] * len(moves)
    wanted = node.attribute("output_shape", list, [])[-len(moves) :]
    node.expect(len(extras) == len(moves) and len(wanted) in (0, len(moves)), "its attributes do not fit its rank")
    dims = []
    for axis, (size, window, extra) in enumerate(zip(x[2:], moves, extras, strict=True)):
        full = (size - 1) * window.stride + extra + window.reach
        if wanted:
            node.require(size >= 1, "its input is empty")
            node.require(wanted[axis] < full - extra + window.stride, "its input is too small for its output shape")
            dims.append(const(wanted[axis]))
        elif pads_to_same(node):
            dims.append(full - maximum(full - size * window.stride, 0))
        else:
            dims.append(full - (window.before + window.after))
        node.require(dims[-1] >= 1, "its padding leaves no output")
    return Value((x[0], weights[1] * groups, *dims), node.input(0).dtype)


@rule("DeformConv")
def deform_conv(node: Node) -> Value:
    x, weights, groups = node.shape(0, 4), node.shape(1, 4), node.attribute("offset_group", int, 1)
    shape = convolved(node, x, weights, 3)
    node.require(and_(x[1] >= 1, weights[0] >= 1), "it has no channels")
    node.require(eq(x[1] % groups, 0), "its channels do not divide into its offset groups")
    node.require_shape(2, x[0], 2 * groups * product(weights[2:]), *shape[2:])
    node.require_shape(4, x[0], groups * product(weights[2:]), *shape[2:])
    return Value(shape, node.input(0).dtype)


@rule("Col2Im")
def col2im(node: Node) -> Value:
    batch, rows, columns = node.shape(0, 3)
    image, block = sizes_from(node, 1), sizes_from(node, 2)
    node.expect(len(image) == len(block) >= 1, "its image and block differ in rank")
    node.require(and_(*[size >= 1 for size in (*image, *block)]), "its image or block is empty")
    node.require(and_(rows >= 1, eq(rows % product(block), 0)), "its rows do not divide into blocks")
    blocks = [_positions(node, size, window) for size, window in zip(image, windows(node, tuple(block)), strict=True)]
    node.require(eq(columns, product(blocks)), "its columns do not match the number of blocks")
    return Value((batch, rows // product(block), *image), node.input(0).dtype)


@rule("CausalConvWithState")
def causal_convolution(node: Node) -> list[Value]:
    (batch, channels, length), (filters, each, kernel) = node.shape(0, 3), node.shape(1, 3)
    node.require(and_(eq(channels, filters), eq(each, 1)), "its input's channels do not match its weights")
    node.require_shape(2, channels)
    past = node.shape(3, 3)[2] if node.optional(3) else kernel - 1
    node.require_shape(3, batch, channels, past)
    node.require(past + length >= kernel, "its input is smaller than its kernel")
    return [Value((batch, channels, size), node.input(0).dtype) for size in (past + length - kernel + 1, kernel - 1)]
