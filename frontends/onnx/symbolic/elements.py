"""Puts a rule's result on record: its sizes settled, and its elements remembered as they are worked out."""

from collections.abc import Callable

from ....guards.identifiers import short_stem
from ....solver import Term, const, ne
from .arithmetic import ONE, ZERO, Shape
from .scope import Scope
from .unknowns import Kind, Unknown
from .values import INTEGERS, Bounds, Formula, Item, Maybe, Source, TensorList, Value, listed_formula

MAX_DEPTH = 64  # formulas call each other, so a longer chain is cut
_MAX_SMALL_DEPTH = 8  # cutting a small tensor loses nothing, and keeps the chains through it short
SMALL, _VECTOR = 64, 8
KINDS = {Source.SHAPES: Kind.LOST, Source.DATA: Kind.DATA, Source.UNKNOWN: Kind.UNKNOWN}


class Elements:
    """A formula that remembers its answers. An integer or boolean that it does not know becomes a fresh symbol."""

    def __init__(self, scope: Scope, node: str, name: str, value: Value, source: Source, depth: int) -> None:
        self._scope, self._node, self._name = scope, node, name
        self._dtype, self._kind = value.dtype, KINDS[source]
        self._bounds: Callable[[], Bounds] | None = value.bounds
        self._least = value.least
        self._known: dict[Shape, Term | None] = {}
        self.describe: Callable[[Unknown, Shape], None] | None = None  # adds what else is known of a fresh symbol
        self._formula: Formula | None = value.formula
        self.depth = depth if self._formula else 0

    @property
    def was_read(self) -> bool:
        return bool(self._known)

    def cut_if_deep(self, value: Value) -> None:
        """Ends a long chain of formulas, keeping the elements of a small tensor."""
        size = value.fixed_size() if self.depth > _MAX_SMALL_DEPTH else None
        if size is not None and size <= (SMALL if self.depth > MAX_DEPTH else _VECTOR):
            self._formula, self.depth = listed_formula(value.elements(), value.shape), 0
        elif self.depth > MAX_DEPTH:
            self._formula, self.depth = None, 0

    def __call__(self, index: Shape) -> Term | None:
        scope, pool = self._scope, self._scope.pool
        index = tuple(map(pool.share, index))
        if index not in self._known:
            scope.findings.fuel -= 1
            term = self._formula(index) if self._formula and scope.findings.fuel > 0 else None
            if term is None:
                term = self._fresh(index)
            elif term.sort != "float" and not pool.varies(term):
                term = scope.simplify(term)
            self._known[index] = None if term is None else pool.share(term)
        return self._known[index]

    def _fresh(self, index: Shape) -> Term | None:
        if self._dtype == "bool":
            low, high = ZERO, ONE
        elif self._dtype in INTEGERS:
            low, high = self._bounds() if self._bounds else _range_of(self._dtype)
            low = self._least if low is None else low
        else:
            return None
        pool = self._scope.pool
        unknown = pool.create(f"{short_stem(self._name)}_value", self._kind, self._node, low, high)
        unknown.varies = any(map(pool.varies, index))
        if self.describe:
            self.describe(unknown, index)
        return ne(unknown.term, 0) if self._dtype == "bool" else unknown.term


def _range_of(dtype: str) -> Bounds:
    bits = int(dtype.rpartition("int")[2])
    low = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    if bits > 16:
        return (ZERO if low == 0 else None), None
    return const(low), const(low + 2**bits - 1)


def depth_of(item: Item | None) -> int:
    if isinstance(item, TensorList):
        return max(map(depth_of, item.items), default=0)
    if isinstance(item, Maybe):
        return depth_of(item.content)
    return item.formula.depth if item is not None and isinstance(item.formula, Elements) else 0


def record(item: Item, scope: Scope, node: str, name: str, source: Source, depth: int) -> Item:
    if isinstance(item, TensorList):
        items = tuple(record_tensor(each, scope, node, name, source, depth) for each in item.items)
        return TensorList(item.dtype, scope.settle(item.length, node), items, item.listed)
    if isinstance(item, Maybe):
        content = item.content and record(item.content, scope, node, name, source, depth)
        return Maybe(item.present, None if isinstance(content, Maybe) else content)
    return record_tensor(item, scope, node, name, source, depth)


def record_tensor(value: Value, scope: Scope, node: str, name: str, source: Source, depth: int = 0) -> Value:
    if value.source is not None:
        source = value.source
    dims = None if value.dims is None else [scope.settle(dim, node) for dim in value.dims]
    result = Value(dims, value.dtype, value.formula, source=source, rearranges=value.rearranges)
    result.least = value.least
    if not isinstance(value.formula, Elements):
        result.formula = elements = Elements(scope, node, name, value, source, depth + 1)
        elements.cut_if_deep(result)
    return result
