"""What fake tensors lack: the least and greatest value of integer tensors, and where their values come from.

`arange(past, past + n)` ends at `past + n - 1`, so a position table of 1024 rows needs `past + n <= 1024`.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import sym_max, sym_min

from .empty import tensors_in
from .nodes import hint_of, is_same
from .path import words
from .rising import Rising


class Reach(IntEnum):
    """What a tensor's values may depend on."""

    GIVEN = 0  # they are constants, or elements of integer inputs
    COMPUTED = 1  # the inputs' values
    SIZES = 2  # the inputs' sizes too


class Source(NamedTuple):
    """The tensor holds elements of an input, each plus `shift`."""

    input: str
    shift: int = 0
    is_whole: bool = True


class Span(NamedTuple):
    """Bounds on the values of a tensor that is not empty. None is unknown."""

    low: Any = None
    high: Any = None
    tight: bool = False  # both bounds are attained, whatever the inputs' values
    is_permutation: bool = False  # it is a vector of each value from low to high
    source: Source | None = None
    reach: Reach = Reach.SIZES
    masks: frozenset[str] = frozenset()  # inputs that the bounds take to hold only 0 and 1
    was_float: bool = False  # so the bounds hold only while floats can count


KEEP_ALL = words("""view _unsafe_view reshape _reshape_alias expand unsqueeze squeeze permute transpose t clone alias
    detach _to_copy repeat flip roll lift_fresh lift_fresh_copy""")
KEEP_SOME = words("""slice select split split_with_sizes unbind index gather index_select take diagonal unfold
    as_strided amax amin""")
_FILLED = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "ones": 1, "ones_like": 1, "new_ones": 1}
_FULL = words("full full_like new_full scalar_tensor fill")
_CHOOSING = words("cat stack where masked_fill copy constant_pad_nd") | _FULL
# Each element of their results is made of a fixed number of others.
_LOCAL = words("embedding convolution native_layer_norm _softmax floor_divide")
_EXACT_IN_FLOATS = KEEP_ALL | KEEP_SOME | words("cumsum add sub mul") | set(_FILLED)
# By operator: which result holds positions along an axis, which argument names the axis, and its default.
_POSITIONS = {
    "sort": (1, 1, -1), "topk": (1, 2, -1), "kthvalue": (1, 2, -1), "mode": (1, 1, -1), "median": (1, 1, None),
    "max": (1, 1, None), "min": (1, 1, None), "cummax": (1, 1, None), "cummin": (1, 1, None),
    "argmax": (0, 1, None), "argmin": (0, 1, None), "multinomial": (0, 99, -1),
}  # fmt: skip
_WIDE = (torch.int64, torch.int32, torch.float32, torch.float64)
_INTEGERS = (int, torch.SymInt)


def _both(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return None if a is None or b is None else function(a, b)


def _either(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else function(a, b)


def _is_single(span: Span) -> bool:
    return span.low is not None and span.low is span.high


def _add(a: Span, b: Span) -> Span:
    low = _both(lambda x, y: x + y, a.low, b.low)
    high = low if _is_single(a) and _is_single(b) else _both(lambda x, y: x + y, a.high, b.high)
    is_shifted = a.source is not None and _is_single(b) and type(b.low) is int
    source = a.source._replace(shift=a.source.shift + b.low) if a.source and is_shifted else None
    return Span(low, high, a.tight and b.tight and (_is_single(a) or _is_single(b)), source=source)


def _multiply(a: Span, b: Span) -> Span:
    if any(end is None for end in (*a[:2], *b[:2])):
        return Span()
    corners = [x * y for x in a[:2] for y in b[:2]]
    tight = a.tight and b.tight and (_is_single(a) or _is_single(b))
    low = reduce(sym_min, corners)
    return Span(low, low if _is_single(a) and _is_single(b) else reduce(sym_max, corners), tight)


def _negate(a: Span) -> Span:
    low = None if a.high is None else -a.high
    return Span(low, low if _is_single(a) else None if a.low is None else -a.low, a.tight)


def _at_most(a: Span, b: Span) -> Span:
    tight = a.tight and b.tight and _is_single(b)
    return Span(_both(sym_min, a.low, b.low), _either(sym_min, a.high, b.high), tight)


def _at_least(a: Span, b: Span) -> Span:
    return _negate(_at_most(_negate(a), _negate(b)))


def _hull(a: Span, b: Span) -> Span:
    return Span(_both(sym_min, a.low, b.low), _both(sym_max, a.high, b.high))


def _derived(span: Span, parts: list[Span], least: Reach = Reach.GIVEN) -> Span:
    """With all that the parts depend on."""
    return span._replace(
        reach=max([least, *(part.reach for part in parts)]),
        masks=frozenset().union(*(part.masks for part in parts)),
        was_float=any(part.was_float for part in parts),
    )


def _are_crossed(a: Any, b: Any) -> bool:
    """Whether broadcasting pairs each element of one tensor with each of the other."""
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return False
    pairs = zip(reversed(a.shape), reversed(b.shape), strict=False)
    return all(any(type(size) is int and size == 1 for size in pair) for pair in pairs)


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata


class Spans:
    def __init__(self) -> None:
        self._known: dict[int, tuple[torch.Tensor, Span]] = {}  # holding the tensor keeps its id from being reused
        self._ceilings: dict[int, tuple[torch.Tensor, Span]] = {}  # where a mask holds, a tensor is at most this
        self._rising = Rising()

    def of(self, value: Any) -> Span:
        if isinstance(value, torch.Tensor):
            return self._known[id(value)][1] if id(value) in self._known else Span()
        reach = Reach.SIZES if isinstance(value, torch.SymInt | torch.SymFloat) else Reach.GIVEN
        is_known = isinstance(value, _INTEGERS) and hint_of(value) is not None
        return Span(value, value, True, reach=reach) if is_known else Span(reach=reach)

    def set(self, tensor: torch.Tensor, span: Span) -> None:
        self._known[id(tensor)] = tensor, span

    def set_input(self, fake: torch.Tensor, name: str, is_mask: bool) -> None:
        is_float = fake.is_floating_point()
        span = Span(source=Source(name, is_whole=not is_float), reach=Reach.COMPUTED if is_float else Reach.GIVEN)
        if fake.dtype == torch.bool:
            span = span._replace(low=0, high=1)
        elif is_mask and not fake.is_floating_point():
            span = span._replace(low=0, high=1, masks=frozenset({name}))
        self.set(fake, span)

    def set_constant(self, fake: torch.Tensor, real: torch.Tensor) -> None:
        span = Span(reach=Reach.GIVEN)
        if real.numel() and not real.is_floating_point() and not real.is_complex():
            low, high = int(real.min()), int(real.max())
            span = span._replace(low=low, high=low if low == high else high, tight=True)
        self.set(fake, span)

    def scalar(self, tensor: torch.Tensor) -> Any:
        """What `item()` returns, if the sizes decide it."""
        span = self.of(tensor)
        if not (span.tight and _is_single(span)) or span.was_float:
            return NotImplemented
        return span.low != 0 if tensor.dtype == torch.bool else span.low

    def follow(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], leaves: list[Any], result: Any) -> None:
        """Notes the span of what an operator returned. `leaves` are its arguments, flattened."""
        tensors = tensors_in(result)
        if not tensors:
            return
        name = func.overloadpacket.__name__.removesuffix("_")
        if name == "slice" and all(map(is_same, args[0].shape, tensors[0].shape)):
            name = "alias"
        if name == "cat" and len(parts := [part for part in args[0] if not _is_placeholder(part)]) == 1:
            name, args = "alias", tuple(parts)
        span = _within_dtype(self._described(func, name, args, kwargs, leaves, tensors[0]), tensors[0].dtype)
        if func._schema.is_mutable:
            self._ceilings.clear()
            self._rising.clear()
            for changed in tensors:
                self._forget_aliases(changed, span)
        elif name in ("lt", "le") and isinstance(args[1], int):
            self._ceilings[id(result)] = args[0], self.of(args[1] - (name == "lt"))
        elif args and all(type(each) in (int, float, type(None)) for each in self._numbers(args[1:])):
            self._rising.follow(func, args[0], self._numbers(args[1:]), kwargs, result)
        for tensor in tensors:
            self.set(tensor, span if name in KEEP_SOME or tensor is tensors[0] else Span())
        if name in _POSITIONS and _POSITIONS[name][0] < len(tensors):
            self.set(tensors[_POSITIONS[name][0]], _positions(name, args, kwargs))

    def _numbers(self, args: Any) -> list[Any]:
        return [span.low if _is_single(span := self.of(arg)) else arg for arg in args]

    def _described(self, func: Any, name: str, args: Any, kwargs: Any, leaves: list[Any], result: Any) -> Span:
        if name in KEEP_ALL or name == "sort":
            return self.of(args[0])._replace(is_permutation=False)
        if name in KEEP_SOME or name == "topk":
            return self._selected(args[0], leaves)
        if name in _FILLED:
            return self.of(_FILLED[name])
        if name in _FULL or name == "copy":
            return self.of(args[1] if name == "copy" else args[-1])
        is_followed = not result.is_floating_point() or name in _EXACT_IN_FLOATS
        span = self._rule(name, args, kwargs) if is_followed else Span()
        if name in _CHOOSING:  # a condition only chooses among the others
            return _derived(span, [self.of(leaf) for leaf in leaves if getattr(leaf, "dtype", None) != torch.bool])
        is_product = name in ("mm", "addmm") and type(args[-1].shape[0]) is int
        is_local = torch.Tag.pointwise in func.tags or name in _LOCAL or is_product
        parts = [self.of(leaf) for leaf in (args[:1] if name == "embedding" else leaves)]
        return _derived(span, parts, Reach.COMPUTED if is_local else Reach.SIZES)

    def _selected(self, tensor: torch.Tensor, leaves: list[Any]) -> Span:
        span = self.of(tensor)
        varies = span.low is not None and not _is_single(span)
        by_sizes = varies and any(self.of(leaf).reach == Reach.SIZES for leaf in leaves)
        return span._replace(
            tight=span.tight and _is_single(span),
            is_permutation=False,
            source=span.source and span.source._replace(is_whole=False),
            reach=Reach.SIZES if by_sizes else span.reach,
        )

    def _forget_aliases(self, changed: torch.Tensor, span: Span) -> None:
        storage = _storage(changed)
        for tensor, old in list(self._known.values()):
            if _storage(tensor) == storage:
                self.set(tensor, _derived(_hull(old, span), [old, span]))

    def _rule(self, name: str, args: Any, kwargs: dict[str, Any]) -> Span:
        spans = [self.of(arg) for arg in args]
        first = spans[0] if spans else Span()
        match name:
            case "arange" if all(isinstance(arg, _INTEGERS) and hint_of(arg) is not None for arg in args):
                start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
                if step > 0:
                    return Span(start, start + (stop - start - 1) // step * step, True, is_same(step, 1))
                return Span(start - (start - stop - 1) // -step * -step, start, True)
            case "randperm" if first.high is not None:
                return Span(0, args[0] - 1, True, True)
            case "add" | "sub" | "rsub" if len(args) == 2 and kwargs.get("alpha", 1) == 1:
                a, b = spans[::-1] if name == "rsub" else spans
                total = _add(a, b if name == "add" else _negate(b))
                return total._replace(tight=total.tight or (a.tight and b.tight and _are_crossed(*args)))
            case "mul":
                return _multiply(*spans)
            case "neg":
                return _negate(first)
            case "abs":
                return Span(0, _both(sym_max, first.high, _negate(first).high))
            case "floor_divide" | "div" if _is_single(spans[1]) and spans[1].low > 0:
                if name == "div" and kwargs.get("rounding_mode") != "floor" and (first.low is None or first.low < 0):
                    return Span()
                low, high = (_both(lambda x, y: x // y, end, spans[1].low) for end in first[:2])
                return Span(low, high, first.tight)
            case "remainder" if _is_single(spans[1]) and spans[1].low > 0:
                natural = first.low is not None and first.low >= 0
                return Span(0, _either(sym_min, spans[1].low - 1, first.high if natural else None))
            case "minimum" | "clamp_max":
                return _at_most(*spans)
            case "maximum" | "clamp_min":
                return _at_least(*spans)
            case "clamp":
                low, high = (*args, None, None)[1:3]
                raised = first if low is None else _at_least(first, spans[1])
                return raised if high is None else _at_most(raised, spans[2])
            case "where" if len(args) == 3:
                capped, ceiling = self._ceilings.get(id(args[0]), (None, Span()))
                if capped is not None and spans[2].low is None:
                    spans[2] = spans[2]._replace(low=self._rising.least(args[2], capped, ceiling.low + 1))
                return _hull(_at_most(spans[1], ceiling) if capped is args[1] else spans[1], spans[2])
            case "masked_fill":
                return _hull(first, spans[2])
            case "constant_pad_nd":
                return _hull(first, spans[2] if len(args) > 2 else self.of(0))
            case "cat" | "stack":
                return reduce(_hull, map(self.of, args[0]))
            case "cumsum" if args[0].dim() and hint_of(args[0].shape[args[1]]) is not None:
                return _multiply(first, Span(1, args[0].shape[args[1]], True))
            case "sum" if len(args) > 1 and args[0].dim() and args[1] and len(args[1]) == 1:
                return _multiply(first, self.of(args[0].shape[args[1][0]]))
            case "bucketize" | "searchsorted":
                return Span(0, self.of(args[name == "bucketize"].shape[-1]).high)
            case "index_put" if len(args[1]) == 1 and not any(args[3:]):
                return self._overwritten(args[0], args[1][0], args[2])
            case "scatter" if "reduce" not in kwargs:
                return self._overwritten(args[0], args[2], args[3])
        return Span()

    def _overwritten(self, tensor: torch.Tensor, index: Any, values: Any) -> Span:
        """Writing at a permutation, as in inverting one, leaves nothing of what was there."""
        places = self.of(index)
        is_whole = places.is_permutation and tensor.dim() == 1 and is_same(places.low, 0)
        if is_whole and index.shape[0] == tensor.shape[0]:
            return Span(*self.of(values)[:2])
        return _hull(self.of(tensor), self.of(values))


def _is_placeholder(part: torch.Tensor) -> bool:
    """The empty vector that a cache starts as."""
    return part.dim() == 1 and is_same(part.shape[0], 0)


def _positions(name: str, args: Any, kwargs: Any) -> Span:
    _, place, default = _POSITIONS[name]
    axis = kwargs.get("dim", args[place] if place < len(args) else default)
    count = args[0].numel() if axis is None or not args[0].dim() else args[0].shape[axis]
    if hint_of(count) is None:
        return Span()
    return Span(0, count - 1, name == "sort", name == "sort" and args[0].dim() == 1)


def _within_dtype(span: Span, dtype: torch.dtype) -> Span:
    """Narrow types wrap around or round."""
    if dtype in _WIDE:
        return span._replace(was_float=True) if dtype.is_floating_point else span
    if type(span.low) is int and type(span.high) is int and span.low >= 0 and span.high <= 1:
        return span
    low, high = (0, 1) if dtype == torch.bool else (None, None)
    source = span.source if dtype.is_floating_point else None
    reach = max(span.reach, Reach.COMPUTED if span.low is None else Reach.SIZES)
    return Span(low, high, source=source, reach=reach, was_float=dtype.is_floating_point)
