"""Finds a Reshape whose target still has the sizes of the example that the model was exported with.

Such a model runs on any input with the right number of elements, and scrambles all but the example's shape.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import onnx

from ...guards import Tensor
from ...solver import Term, eq
from ...solver.terms.term import symbols_of
from .declarations import declared_dims, sizes_text
from .symbolic.arithmetic import Shape, fixed, product
from .symbolic.scope import Scope


class Suspect(NamedTuple):
    node: str
    before: Shape
    target: list[int]
    is_plain: bool  # no reading but a baked one makes sense


def suspect(scope: Scope, node: str, shape: Shape, target: list[Term]) -> Suspect | None:
    """If fixed sizes are cut out of dynamic axes, and only the batch is left to take up the difference."""
    sizes = [size for dim in target if (size := fixed(dim)) is not None]
    if len(sizes) < len(target) or not sizes or min(sizes[1:], default=1) < 1 or scope.pool.mentioned(product(shape)):
        return None
    shape, pinned = tuple(map(scope.simplify, shape)), [size for size in sizes if size > 1]
    dynamic = [dim for dim in shape[1:] if fixed(dim) is None]
    channels = math.prod(fixed(dim) or 1 for dim in shape[1:])
    if not dynamic or channels * (fixed(shape[0]) or 1) % math.prod(pinned) == 0:
        return None
    if scope.solver.entails(eq(product(shape) % math.prod(pinned), 0)).verdict != "not-implied":
        return None
    # Several dynamic axes and a fixed one, as of an image, do not end up in fixed sizes by design.
    swallowed = len(shape) >= 4 and channels > 1 and math.prod(pinned) % channels == 0
    return Suspect(node, shape, sizes, len(dynamic) >= 2 and (swallowed or sizes[0] > 0))


def baked_warnings(
    suspects: list[Suspect], graph: onnx.GraphProto, outputs: Mapping[str, Tensor], named: Mapping[str, list[Term]]
) -> Iterator[str]:
    """A Reshape may also cut an axis into frames on purpose. Then no output claims to keep its input's batch."""
    batches = {dims[0] for info in graph.input if (dims := declared_dims(info.type))} - {None}
    keeping = [outputs[info.name] for info in graph.output if (declared_dims(info.type) or [None])[0] in batches]
    leaked = {name for tensor in keeping for name in symbols_of(*tensor.shape[:1])}
    for node, before, target, is_plain in suspects:
        if is_plain or (target[0] == -1 and leaked & (set(symbols_of(*before[1:])) - set(symbols_of(before[0])))):
            yield (
                f"{node} reshapes {sizes_text(before, named)} to {target}, so the sizes of the export's "
                "example are baked in. Other sizes that run give scrambled results: treat those axes as static, or "
                "export the model again"
            )
            return  # the rest follow from the first
