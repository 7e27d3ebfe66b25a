"""Pooling. Unlike a convolution, it runs on an input that is a little smaller than its kernel."""

from ....solver import Term, and_, ite, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, ZERO, Shape, ceil_div, maximum, product, shapes_equal, truncating_div
from ..symbolic.values import Value
from .creation import sizes_from
from .windows import Window, pads_to_same, windows


def _require_an_image(node: Node, x: Shape) -> None:
    node.expect(len(x) >= 3, "its input needs at least three axes")
    for size in x[1:]:
        node.require(or_(size >= 1, x[0] <= 0), "its input is empty")


def _refuses_negative_padding(node: Node) -> bool:
    """onnxruntime's vectorized float32 kernels do, and its plain ones do not."""
    if node.op == "MaxPool":
        dilated = any(step != 1 for step in node.attribute("dilations", list, []))
        plain = dilated or node.wants(1) or node.flag("storage_order")
        return node.input(0).dtype in ("float32", "float16") and not plain
    return node.op == "AveragePool" and node.opset < 19


def _positions(node: Node, size: Term, window: Window) -> Term:
    before, padding = ZERO + window.before, ZERO + (window.before + window.after)
    if pads_to_same(node):
        padding = (ceil_div(size, window.stride) - 1) * window.stride + window.kernel - size
        if _refuses_negative_padding(node):
            node.require(padding >= 0, "its stride skips the end of its input, which takes negative padding")
        before = truncating_div(padding + int(node.attribute("auto_pad", str) == "SAME_LOWER"), 2)
    room = node.simplify(size + padding - window.reach)
    if node.flag("ceil_mode"):
        count = ceil_div(room, window.stride) + 1
        # The last window must start before the padding at the end.
        count = ite((count - 1) * window.stride >= size + before, count - 1, count)
    elif node.known(room > -window.stride):
        count = maximum(room // window.stride + 1, 1)
    else:
        count = truncating_div(room, window.stride) + 1
    node.require(count >= 0, "its input is much smaller than its kernel")
    return count


def pooled(node: Node, x: Shape) -> Shape:
    _require_an_image(node, x)
    moves = windows(node, node.attribute("kernel_shape", list))
    node.expect(len(moves) == len(x) - 2 <= 3, "its kernel does not fit its input's rank")
    node.expect(
        all(max(w.before, w.after) < w.kernel.value for w in moves), "its padding is not smaller than its kernel"
    )
    return (*x[:2], *[_positions(node, size, window) for size, window in zip(x[2:], moves, strict=True)])


@rule("MaxPool", "AveragePool", "LpPool")
def pool(node: Node) -> list[Value]:
    x = node.input(0)
    shape = pooled(node, x.shape)
    return [Value(shape, x.dtype), Value(shape, "int64", bounds=lambda: (None, product(x.shape) - 1))]


@rule("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(node: Node) -> Value:
    x = node.shape(0, 3, 4, 5)
    _require_an_image(node, x)
    return Value((*x[:2], *[ONE] * (len(x) - 2)), node.input(0).dtype)


@rule("MaxUnpool")
def max_unpool(node: Node) -> Value:
    x = node.shape(0, 3, 4, 5)
    node.require_shape(1, *x)
    moves = windows(node, node.attribute("kernel_shape", list))
    node.expect(len(moves) == len(x) - 2, "its kernel does not fit its input's rank")
    sizes = [(size - 1) * w.stride - (w.before + w.after) + w.kernel for size, w in zip(x[2:], moves, strict=True)]
    node.require(and_(*[size >= 1 for size in sizes]), "its padding leaves no output")
    shape = [*x[:2], *sizes]
    if node.optional(2):
        node.shape(2, 1)
        given = sizes_from(node, 2)
        node.expect(len(given) == len(x), "its output shape has another rank")
        node.require(shapes_equal(x[:2], given[:2]), "its output shape has another batch or channel count")
        node.require(product(given) >= product(shape), "its output shape is too small")
        shape = given
    require_each(node, node.input(1), lambda place: and_(place >= 0, place < product(shape)))
    return Value(shape, node.input(0).dtype)
