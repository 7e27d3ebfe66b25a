"""Requirements on every element of a tensor, such as an index staying inside its table."""

from collections.abc import Callable

from ...solver import FALSE, Term, and_, const, not_, or_
from ...solver.terms.term import postorder, rebuild
from .node import MAX_LISTED, Node
from .symbolic.arithmetic import ZERO, Shape, fixed, is_empty
from .symbolic.intervals import Box
from .symbolic.quantifiers import box_size, proves, require_for_all
from .symbolic.scope import Scope
from .symbolic.unknowns import Kind, Pool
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
    """Requires the test of each element that the shapes decide. What a request's values decide is its own affair."""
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
        return tensor.source is not Source.SHAPES
    if (bare := pool.find(element)) and bare.kind is Kind.DATA and not bare.counts:
        return True
    if any(unknown.counts for unknown in pool.mentioned(element)):
        element = _count_every_token(scope, node, element, test, box)
    opaque = {u.kind for u in pool.mentioned(element) if u.term not in box and (u.varies or u.kind is not Kind.DATA)}
    if not opaque - {Kind.ITERATION}:
        if require_for_all(scope, test(element), box, node):
            return True
    elif opaque & {Kind.DATA, Kind.UNKNOWN} or proves(scope, test(element), box):
        return True
    if box_size(box) > MAX_LISTED:
        return False
    elements = tensor.elements()
    known = [e for e in elements if e is not None and all(u.kind is Kind.ITERATION for u in pool.mentioned(e))]
    for each in dict.fromkeys(known):
        scope.require(test(each), node, "an index is always out of range")
    return len(known) == len(elements)


def _count_every_token(scope: Scope, node: str, element: Term, test: Callable[[Term], Term], box: Box) -> Term:
    plain = unpadded(scope.pool, element)
    if plain is None:
        return element
    if not proves(scope, test(plain), box):
        scope.findings.assumes_unpadded = True
        scope.findings.notes[
            f"{node} indexes by a running count of tokens. Its limit is that of a request without padding; "
            "a longer one runs if enough of it is padding."
        ] = None
    return plain


def unpadded(pool: Pool, root: Term) -> Term | None:
    """An element's value when masks are all ones and no token is a special one, if that settles it."""
    done: dict[Term, Term] = {}
    for term in postorder((root,)):
        unknown = pool.find(term)
        tokens = [u for arg in term.args if (u := pool.find(arg)) and u.is_token]
        if unknown and unknown.unpadded is not None:
            done[term] = unknown.unpadded
        elif term.op in ("eq", "ne") and tokens and any(arg.op == "const" for arg in term.args):
            done[term] = const(term.op == "ne")
        else:
            done[term] = rebuild(term, [done[arg] for arg in term.args])
    result = pool.share(done[root])
    return None if any(unknown.kind is Kind.DATA for unknown in pool.mentioned(result)) else result
