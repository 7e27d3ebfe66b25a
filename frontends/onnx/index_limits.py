"""Requirements on every element of a tensor, such as an index staying inside its table."""

from collections.abc import Callable

from ...guards.contracts.space import conjuncts
from ...solver import FALSE, Term, and_, eq, ite, not_, or_
from .node import MAX_LISTED, Node
from .symbolic.arithmetic import ZERO, Shape, fixed, is_empty
from .symbolic.extremes import extreme, summary
from .symbolic.intervals import Box, Intervals
from .symbolic.quantifiers import Trend, box_size, instance, proves, require_for_all, trend_of
from .symbolic.scope import Scope
from .symbolic.unknowns import Kind
from .symbolic.values import Source, Value


def everywhere(scope: Scope, shape: Shape) -> tuple[Shape, Box]:
    """An index that stands for every element, and the range of its coordinates."""
    index = tuple(ZERO if fixed(dim) == 1 else scope.pool.position(axis) for axis, dim in enumerate(shape))
    return index, {i: (ZERO, scope.simplify(dim - 1)) for i, dim in zip(index, shape, strict=True) if i is not ZERO}


def require_in_range(node: Node, indices: Value, size: Term, unless: Term = FALSE) -> None:
    """Each index must address one of `size` places, counting from either end."""
    node.require(or_(unless, is_empty(indices.shape), size >= 1), "it indexes an empty axis")
    require_each(node, indices, lambda i: and_(i >= -size, i < size), unless)


def require_each(node: Node, tensor: Value, test: Callable[[Term], Term], unless: Term = FALSE) -> None:
    """Requires the test of each element: of the shapes where they decide it, and else of the request's values."""
    unless = node.simplify(or_(unless, is_empty(tensor.shape)))
    if fixed(unless):
        return
    scope = node.scope if unless.op == "const" else node.scope.branch(not_(unless))
    with node.scope.adopting(scope, not_(unless)):
        if not _require_each(scope, node.name, tensor.rearranges or tensor, test):
            node.gap("the range of an input's elements could not be worked out")


def _require_each(scope: Scope, node: str, tensor: Value, test: Callable[[Term], Term]) -> bool:
    index, box = everywhere(scope, tensor.shape)
    element, pool = tensor.at(index), scope.pool
    if element is None:
        if tensor.source is Source.DATA:
            scope.defer(node, "bad_indices")
        return tensor.source is not Source.SHAPES
    opaque = {u.kind for u in pool.mentioned(element) if u.term not in box and (u.varies or u.kind is not Kind.DATA)}
    if not opaque - {Kind.ITERATION}:
        if require_for_all(scope, test(element), box, node):
            return True
        if scope.source_of(element) is Source.DATA:
            _require_of_values(scope, node, element, test, box)
            return True
    elif Kind.UNKNOWN in opaque:
        return True
    elif Kind.DATA in opaque:
        _require_of_values(scope, node, element, test, box)
        return True
    elif proves(scope, test(element), box):
        return True
    if box_size(box) > MAX_LISTED:
        return False
    elements = tensor.elements()
    known = [e for e in elements if e is not None and all(u.kind is Kind.ITERATION for u in pool.mentioned(e))]
    for each in dict.fromkeys(known):
        scope.require(test(each), node, "an index is always out of range")
    return len(known) == len(elements)


def _require_of_values(scope: Scope, node: str, element: Term, test: Callable[[Term], Term], box: Box) -> None:
    """A range is checked at the least and the greatest element, which is quick and tells which one is at fault."""
    pool = scope.pool
    if proves(scope, test(element), box):
        return
    if not pool.is_readable(element) or any(position.term not in box for position in pool.positions_of(element)):
        scope.defer(node, "bad_indices")
        return
    probe = pool.create("element", Kind.POSITION, node)
    probe.varies = True
    for part in conjuncts(test(probe.term)):
        trend = trend_of(part, probe.term, Intervals(scope, {}))
        if trend in (Trend.FLAT, Trend.UP, Trend.DOWN):
            worst = extreme(scope, node, "max" if trend is Trend.DOWN else "min", element, box)
            scope.require(instance(part, probe.term, worst), node, "an index is always out of range")
        else:
            faults = ite(instance(part, probe.term, element), 0, 1)
            scope.require(eq(summary(scope, node, "sum", faults, box), 0), node)
