"""Matrix products."""

import re
from collections import Counter

from ....solver import Term, eq
from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ONE, Shape, fixed, is_empty
from ..symbolic.values import Value


def product_shape(node: Node, a: Shape, b: Shape) -> Shape:
    node.expect(bool(a) and bool(b), "it multiplies a scalar")
    node.require(eq(a[-1], b[max(len(b) - 2, 0)]), "the inner sizes of its matrices differ")
    return (*node.broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


@rule("MatMul")
def matmul(node: Node) -> Value:
    return Value(product_shape(node, node.shape(0), node.shape(1)), node.input(0).dtype)


def gemm_shape(node: Node, first: int, second: int, bias: int) -> Shape:
    a, b = node.shape(first, 2), node.shape(second, 2)
    shape = product_shape(node, a[::-1] if node.flag("transA") else a, b[::-1] if node.flag("transB") else b)
    if node.optional(bias):
        node.require_stretches(node.shape(bias), shape)
    return shape


@rule("Gemm")
def gemm(node: Node) -> Value:
    return Value(gemm_shape(node, 0, 1, 2), node.input(0).dtype)


@rule("Einsum")
def einsum(node: Node) -> Value:
    operands, equation = node.tensors(), node.attribute("equation", str).replace(" ", "").replace("...", ".")
    left, arrow, right = equation.partition("->")
    specs = left.split(",")
    well_formed = all(re.fullmatch(r"[A-Za-z]*\.?[A-Za-z]*", spec) for spec in (*specs, right))
    node.expect(well_formed and len(specs) == len(operands), "its equation does not fit its inputs")
    sizes: dict[str, Term] = {}
    batches: list[Shape] = []
    for spec, operand in zip(specs, operands, strict=True):
        letters, shape = spec.replace(".", ""), operand.shape
        spare = len(shape) - len(letters)
        node.expect(spare == 0 or (spare > 0 and "." in spec), "its equation does not fit the rank of an input")
        if "." in spec:
            start = spec.index(".")
            batches.append(shape[start : start + spare])
            shape = shape[:start] + shape[start + spare :]
        own: dict[str, Term] = {}
        for letter, dim in zip(letters, shape, strict=True):
            node.require(eq(own.setdefault(letter, dim), dim), "it takes the diagonal of axes that differ")
        for letter, dim in own.items():
            (sizes[letter],) = node.broadcast((sizes.get(letter, ONE),), (dim,))
    batch = node.broadcast((), *batches)
    empty = node.simplify(is_empty([*batch, *sizes.values()]))
    transposes = len(operands) > 1 and max(x.rank for x in operands) > 2
    if transposes and fixed(empty) is not False and not node.depends_on_data(empty):
        node.gap("an input can be empty, and onnxruntime crashes on some empty ones")
    if not arrow:
        right = "." + "".join(sorted(letter for letter, uses in Counter(left).items() if uses == 1 and letter in sizes))
    node.expect(
        set(right) <= {*sizes, "."} and len(set(right)) == len(right), "its output has an unknown or repeated axis"
    )
    node.expect("." in right or not batch, "its output leaves out the axes of the ellipsis")
    return Value([dim for letter in right for dim in (batch if letter == "." else [sizes[letter]])], operands[0].dtype)
