"""Follows the least and greatest value of an exported graph's integer tensors, as terms over the inputs."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

from ....guards.dtypes import find_dtype
from ....solver import Term, apply, const, ite
from .graph import Call, Leaf, Number


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEEP_ALL = words("""view _unsafe_view reshape _reshape_alias view_as reshape_as expand expand_as broadcast_to unsqueeze
    squeeze flatten unflatten permute transpose swapaxes movedim t numpy_T mT clone contiguous alias detach to _to_copy
    type_as repeat tile flip roll lift_fresh lift_fresh_copy view_copy expand_copy permute_copy unsqueeze_copy""")
_KEEP_SOME = words("""slice slice_copy select narrow split split_with_sizes chunk unbind diagonal unfold index gather
    index_select take masked_select amax amin""")
_FILLED = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "ones": 1, "ones_like": 1, "new_ones": 1}
_ARITHMETIC = words("add sub rsub mul neg div floor_divide remainder clamp clamp_min clamp_max minimum maximum")
_COPIES = _ARITHMETIC | words("clone _to_copy repeat tile flip roll cat stack where index gather index_select")
# These take integer tensors, and no value of theirs makes them fail as an index does.
HARMLESS = (
    _KEEP_ALL | _KEEP_SOME | _ARITHMETIC | _FILLED.keys()
) - words("index gather index_select take") | words("""eq ne lt le gt ge abs sign pow square sqrt rsqrt exp log log2 sin
    cos floor ceil round trunc fmod true_divide reciprocal sum prod mean max min any all cumsum cumprod cummax cummin
    diff sort argsort topk argmax argmin nonzero count_nonzero where masked_fill fill zero copy cat concat stack tril
    triu pad constant_pad_nd meshgrid outer matmul mm bmm einsum isin isnan isinf logical_and logical_or logical_not
    logical_xor bitwise_and bitwise_or bitwise_not bitwise_xor __and__ __or__ __xor__ __iand__ __ior__ __lshift__
    __rshift__ full_like new_full empty_like new_empty rand_like randn_like sym_size sym_numel sym_stride item
    sym_storage_offset _local_scalar_dense _assert_tensor_metadata slice_scatter select_scatter bucketize unique
    _unique2 unique_consecutive resolve_conj is_nonzero""")  # fmt: skip


class Span(NamedTuple):
    """Bounds on the values of a tensor that is not empty."""

    low: Term
    high: Term
    is_tight: bool = False  # the tensor has both values

    @property
    def is_single(self) -> bool:
        return self.low is self.high


def is_integer(leaf: Leaf) -> bool:
    return (find_dtype(leaf.dtype or "") or "").startswith(("int", "uint"))


def _is_wide(leaf: Leaf) -> bool:
    """Narrower types wrap around."""
    return find_dtype(leaf.dtype or "") in ("int64", "int32")


def _hull(spans: Sequence[Span]) -> Span:
    return reduce(lambda x, y: Span(apply("min", x.low, y.low), apply("max", x.high, y.high)), spans)._replace(
        is_tight=False
    )


class Spans:
    """Takes the calls in the graph's order."""

    def __init__(self, term_of: Callable[[Number], Term | None]) -> None:
        self._term_of = term_of
        self._spans: dict[tuple[int, str], Callable[[], Span | None]] = {}
        self._memory: dict[tuple[int, str], list[tuple[int, str]]] = {}  # tensors that may share it have one list

    def declare(self, placeholder: str, span: Callable[[], Span | None]) -> None:
        self._spans[0, placeholder] = span

    def of(self, value: Any, scope: int) -> Span | None:
        return self._later(value, scope)()

    def size(self, tensor: Leaf, axis: int | None) -> Term | None:
        """Without an axis, the number of elements."""
        sizes = list(tensor.sizes or ()) or [1]
        terms = [self._term_of(size) for size in (sizes if axis is None else [sizes[axis]])]
        known = [term for term in terms if term is not None]
        return reduce(lambda a, b: a * b, known) if len(known) == len(terms) else None

    def step(self, call: Call) -> None:
        name = call.operator
        is_write = (name.endswith("_") and not name.endswith("__")) or name.startswith("__i")
        # Nothing is worked out unless an index needs it, but the operands are those of this moment.
        operands = {id(leaf): self._later(leaf, call.scope) for leaf in call.tensors}
        written = call.tensors if "." in name or call.target.endswith("out") else call.tensors[:1] * is_write
        for leaf in written:
            for key in self._memory.get(own := (call.scope, leaf.placeholder), [own]):
                self._spans.pop(key, None)
        for position, result in ((n, leaf) for n, leaf in enumerate(call.results) if _is_wide(leaf)):
            key = call.scope, result.placeholder
            self._spans[key] = cache(lambda position=position: self._result(call, position, operands))
            if call.tensors and name not in _COPIES:
                first = call.scope, call.tensors[0].placeholder
                self._memory[key] = self._memory.setdefault(first, [first])
                self._memory[key].append(key)

    def _later(self, value: Any, scope: int) -> Callable[[], Span | None]:
        if not isinstance(value, Leaf):
            return lambda: None
        if value.sizes is None:
            number = None if value.scalar is None else self._term_of(value.scalar)
            return lambda: None if number is None else Span(number, number, True)
        if find_dtype(value.dtype or "") == "bool":
            return lambda: Span(const(0), const(1))
        return self._spans.get((scope, value.placeholder), lambda: None)

    def _result(self, call: Call, position: int, operands: dict[int, Callable[[], Span | None]]) -> Span | None:
        def span(value: Any) -> Span | None:
            return operands[id(value)]() if id(value) in operands else self.of(value, call.scope)

        name, given, result = call.operator.removesuffix("_"), call.arguments, call.results[position]
        first = next(iter(given.values()), None)
        if name in _FILLED:
            return Span(value := const(_FILLED[name]), value, True)
        if name in ("full", "full_like", "new_full", "scalar_tensor"):
            return span(given.get("fill_value", first))
        if name in ("arange", "randperm"):
            start, step = (span(given.get(key, Leaf(scalar=usual))) for key, usual in (("start", 0), ("step", 1)))
            count = self.size(result, 0)
            if start is None or step is None or count is None or step.low.op != "const":
                return None
            last = start.low + (count - 1) * step.low
            return Span(start.low, last, True) if step.low.value > 0 else Span(last, start.low, True)
        if name in ("cat", "stack", "where"):
            parts = [span(part) for part in (first if isinstance(first, list) else [*given.values()][1:])]
            known = [part for part in parts if part is not None]
            return _hull(known) if known and len(known) == len(parts) else None
        if not isinstance(first, Leaf):
            return None
        if name in _ARITHMETIC:
            return _arithmetic(name, call, span)
        if name in _KEEP_ALL or (name, position) == ("sort", 0):
            return None if call.target.endswith("view.dtype") else span(first)
        if name in _KEEP_SOME or (name in ("topk", "max", "min") and position == 0 and len(call.tensors) == 1):
            inner, is_whole = span(first), name == "slice" and first.sizes == result.sizes
            return inner and inner._replace(is_tight=inner.is_tight and (is_whole or inner.is_single))
        return self._along_axis(name, position, first, given, span)

    def _along_axis(
        self, name: str, position: int, tensor: Leaf, given: dict[str, Any], span: Callable[[Any], Span | None]
    ) -> Span | None:
        axis = given.get("dim") or Leaf(scalar=-1 if name in ("sort", "argsort", "topk") else None)
        if not isinstance(axis, Leaf) or not isinstance(axis.scalar, int | None):
            return None
        is_position = name in ("argsort", "argmax", "argmin") or (name in ("sort", "topk", "max", "min") and position)
        if is_position or (name == "nonzero" and len(tensor.sizes or ()) == 1):
            count = self.size(tensor, axis.scalar)
            return None if count is None else Span(const(0), count - 1, name in ("sort", "argsort"))
        if name != "cumsum" or (inner := span(tensor)) is None or (count := self.size(tensor, axis.scalar)) is None:
            return None
        low, high = apply("min", inner.low, inner.low * count), apply("max", inner.high, inner.high * count)
        return Span(low, high, inner.is_tight and inner.is_single)


def _arithmetic(name: str, call: Call, span: Callable[[Any], Span | None]) -> Span | None:
    given = call.arguments
    x, y = span(given.get("self")), span(given.get("other"))
    if name.startswith("clamp"):
        return _clamped(x, {key: span(given[key]) for key in ("min", "max") if given.get(key) is not None})
    if name == "remainder":
        is_positive = y is not None and y.is_single and not (y.low.op == "const" and y.low.value <= 0)
        return Span(apply("min", 0, y.low + 1), apply("max", 0, y.low - 1)) if y and is_positive else None
    if x is not None and name == "neg":
        return Span(-x.high, -x.low, x.is_tight)
    if x is None or y is None or given.get("alpha", Leaf(scalar=1)) != Leaf(scalar=1):
        return None
    is_tight = x.is_tight and y.is_tight and (x.is_single or y.is_single or _are_independent(call.tensors))
    if name in ("add", "minimum", "maximum"):
        op = name[:3]
        low = apply(op, x.low, y.low)
        return Span(low, low if x.is_single and y.is_single else apply(op, x.high, y.high), is_tight)
    if name in ("sub", "rsub"):
        x, y = (x, y) if name == "sub" else (y, x)
        return Span(x.low - y.high, x.high - y.low, is_tight)
    if name == "mul":
        x, y = (y, x) if x.is_single else (x, y)
        if y.is_single and y.low.op == "const":
            low, high = (x.low, x.high) if y.low.value >= 0 else (x.high, x.low)
            return Span(low * y.low, high * y.low, is_tight)
        corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
        return _hull([Span(corner, corner) for corner in corners])._replace(is_tight=is_tight)
    if not (y.is_single and y.low.op == "const" and y.low.value > 0):
        return None
    if given.get("rounding_mode") == "trunc":
        low, high = (ite(end < 0, -(-end // y.low), end // y.low) for end in (x.low, x.high))
        return Span(low, high, is_tight)
    return Span(x.low // y.low, x.high // y.low, is_tight)


def _clamped(x: Span | None, limits: dict[str, Span | None]) -> Span | None:
    low, high = limits.get("min"), limits.get("max")
    if None in limits.values():
        return None
    if x is None:
        return low and high and Span(apply("min", low.low, high.low), high.high)
    for op, limit in (("max", low), ("min", high)):
        if limit is not None:
            is_tight = x.is_tight and limit.is_single
            x = Span(apply(op, x.low, limit.low), apply(op, x.high, limit.high), is_tight)
    return x


def _are_independent(tensors: list[Leaf]) -> bool:
    """Whether broadcasting pairs every element of one with every element of the other, as in `i[:, None] - j`."""
    first, second = (reversed(tensor.sizes or ()) for tensor in tensors)
    return all(1 in pair for pair in zip(first, second, strict=False))
