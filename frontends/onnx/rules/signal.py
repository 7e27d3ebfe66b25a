"""Fourier transforms and their windows."""

from ....solver import and_, eq, or_
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import is_empty, maximum, with_axis
from ..symbolic.values import Value
from .creation import at_least


@rule("HannWindow", "HammingWindow", "BlackmanWindow")
def window(node: Node) -> Value:
    size = node.integer(0)
    node.require(size >= 0, "its size is negative")
    return Value([at_least(node, size, 0)], node.dtype_attribute("output_datatype", "float32"))


@rule("MelWeightMatrix")
def mel_weight_matrix(node: Node) -> Value:
    bins, length = node.integer(0), node.integer(1)
    node.require(and_(bins >= 0, length >= -1), "a size is negative")
    if any(each is None or each.op != "const" for position in range(1, 5) for each in node.numbers(position)):
        node.defer("edges_past_the_spectrum")
    return Value([maximum(length, 0) // 2 + 1, bins], node.dtype_attribute("output_datatype", "float32"))


@rule("DFT")
def dft(node: Node) -> Value:
    x = node.input(0)
    node.expect(x.rank >= 2, "its input needs at least two axes")
    given = (
        node.constant(node.integer(2))
        if node.optional(2)
        else -2
        if node.opset >= 20
        else node.attribute("axis", int, 1)
    )
    (axis,) = node.axes([given], x.rank)
    node.expect(axis < x.rank - 1, "it transforms the axis of real and imaginary parts")
    half, inverse, parts, size = node.flag("onesided"), node.flag("inverse"), x.shape[-1], x.shape[axis]
    allowed = (2,) if half and inverse else (1, 2)
    node.require(or_(*[eq(parts, count) for count in allowed]), "its last axis has the wrong size")
    length = node.integer(1) if node.optional(1) else 2 * (size - 1) if half and inverse else size
    node.require(length >= int(node.optional(1) is not None), "its length is not positive")
    shape = with_axis(x.shape, axis, length // 2 + 1 if half and not inverse else length)
    node.require(or_(size >= 1, is_empty(shape)), "its signal is empty")
    return Value((*shape[:-1], 1 if half and inverse else 2), x.dtype)


@rule("STFT")
def stft(node: Node) -> Value:
    batch, samples, *parts = node.shape(0, 2, 3)
    half = node.flag("onesided", True)
    for count in parts:
        node.require(or_(eq(count, 1), eq(count, 2)), "its last axis has the wrong size")
    step = node.integer(1)
    length = node.integer(3) if node.optional(3) else node.shape(2, 1)[0] if node.optional(2) else samples
    node.require_shape(2, length)
    node.require(and_(step >= 1, length >= 1, length <= samples), "its signal is shorter than a frame")
    return Value([batch, (samples - length) // step + 1, length // 2 + 1 if half else length, 2], node.input(0).dtype)
