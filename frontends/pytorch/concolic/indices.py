"""Index limits, which fake tensors miss: follows the least and greatest value of integer tensors to where they index.

`arange(past, past + n)` ends at `past + n - 1`, so a position table of 1024 rows needs `past + n <= 1024`.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import sym_max, sym_min

from .nodes import hint_of, is_same
from .path import TracingLimit, words


class Span(NamedTuple):
    """Bounds on the values of a tensor that is not empty. None is unknown."""

    low: Any = None
    high: Any = None
    tight: bool = False  # both bounds are attained, whatever the inputs' values
    from_sizes: bool = False  # its values may grow with an input's size


_KEEP_ALL = words("""view _unsafe_view reshape _reshape_alias expand unsqueeze squeeze permute transpose t clone alias
    detach _to_copy repeat flip roll lift_fresh lift_fresh_copy""")
_KEEP_SOME = words("""slice select split split_with_sizes unbind index gather index_select diagonal unfold as_strided
    amax amin""")
_FILLED = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "ones": 1, "ones_like": 1, "new_ones": 1}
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
    return Span(low, high, a.tight and b.tight and (_is_single(a) or _is_single(b)))


def _multiply(a: Span, b: Span) -> Span:
    if any(end is None for end in (*a[:2], *b[:2])):
        return Span()
    corners = [x * y for x in a[:2] for y in b[:2]]
    tight = a.tight and b.tight and (_is_single(a) or _is_single(b))
    return Span(reduce(sym_min, corners), reduce(sym_max, corners), tight)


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


def _are_crossed(a: Any, b: Any) -> bool:
    """Whether broadcasting pairs each element of one tensor with each of the other."""
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return False
    pairs = zip(reversed(a.shape), reversed(b.shape), strict=False)
    return all(any(type(size) is int and size == 1 for size in pair) for pair in pairs)


class Spans:
    def __init__(self) -> None:
        self._known: dict[int, tuple[torch.Tensor, Span]] = {}  # holding the tensor keeps its id from being reused
        self._ceilings: dict[int, tuple[torch.Tensor, Span]] = {}  # where a mask holds, a tensor is at most this
        self.indexes_with_data = False

    def of(self, value: Any) -> Span:
        if not isinstance(value, torch.Tensor):
            symbolic = isinstance(value, torch.SymInt | torch.SymFloat)
            if isinstance(value, _INTEGERS) and hint_of(value) is not None:
                return Span(value, value, True, symbolic)
            return Span(from_sizes=symbolic and hint_of(value) is not None)
        if value.dtype == torch.bool:
            return Span(0, 1)
        return self._known[id(value)][1] if id(value) in self._known else Span()

    def set_constant(self, fake: torch.Tensor, real: torch.Tensor) -> None:
        if real.numel() and not real.is_floating_point() and not real.is_complex():
            low, high = int(real.min()), int(real.max())
            self._known[id(fake)] = fake, Span(low, low if low == high else high, True)

    def follow(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], leaves: list[Any], result: Any) -> None:
        """Notes the span of what an operator returned. `leaves` are its arguments, flattened."""
        tensors = [each for each in (result if isinstance(result, list | tuple) else [result]) if torch.is_tensor(each)]
        if not tensors:
            return
        plain = name.removesuffix("_")
        if plain in _KEEP_ALL or plain in _KEEP_SOME:
            from_sizes = self.of(args[0]).from_sizes
        else:
            from_sizes = plain not in _FILLED and any(self.of(leaf).from_sizes for leaf in leaves)
            from_sizes |= plain in ("cumsum", "sum") and not tensors[0].is_floating_point()
        if plain == "embedding":
            from_sizes = False
        if plain == "slice" and all(map(is_same, args[0].shape, tensors[0].shape)):
            plain = name = "alias"
        span = Span() if tensors[0].is_floating_point() else self._rule(plain, args, kwargs)
        span = span._replace(from_sizes=from_sizes)
        if name in ("lt", "le") and isinstance(args[1], int):
            self._ceilings[id(result)] = args[0], self.of(args[1] - (name == "lt"))
        if name != plain:
            self._ceilings.clear()
            self._forget_aliases(tensors[0], span)
        for tensor in tensors:
            self._known[id(tensor)] = tensor, span

    def _forget_aliases(self, changed: torch.Tensor, span: Span) -> None:
        storage = changed.untyped_storage()._cdata
        for key, (tensor, old) in self._known.items():
            if tensor.untyped_storage()._cdata == storage:
                self._known[key] = tensor, _hull(old, span)._replace(from_sizes=old.from_sizes or span.from_sizes)

    def _rule(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span:
        spans = [self.of(arg) for arg in args]
        first = spans[0] if spans else Span()
        if name in _KEEP_ALL:
            return first
        if name in _KEEP_SOME:
            return first._replace(tight=first.tight and _is_single(first))
        if name in _FILLED:
            return self.of(_FILLED[name])
        match name:
            case "arange" if all(isinstance(arg, _INTEGERS) and hint_of(arg) is not None for arg in args):
                start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
                if step > 0:
                    return Span(start, start + (stop - start - 1) // step * step, True)
                return Span(start - (start - stop - 1) // -step * -step, start, True)
            case "full" | "full_like" | "new_full" | "scalar_tensor" | "fill":
                return spans[-1]
            case "copy":
                return spans[1]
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
                return _hull(_at_most(spans[1], ceiling) if capped is args[1] else spans[1], spans[2])
            case "masked_fill":
                return _hull(first, spans[2])
            case "cat" | "stack":
                return reduce(_hull, map(self.of, args[0]))
            case "cumsum" if args[0].dim():
                count = Span(1, args[0].shape[args[1]], True)
                return _multiply(first, count)
        return Span()

    def check(self, name: str, args: tuple[Any, ...]) -> None:
        """Raises what the real operator would for an index that is out of range."""
        if name == "embedding":
            self._within(args[1], args[0].shape[0], negative=False)
        elif name in ("index_select", "gather", "scatter", "scatter_", "scatter_add", "scatter_add_") and args[0].dim():
            self._within(args[2], args[0].shape[args[1]], negative=False)
        elif name in ("index", "index_put", "index_put_"):
            axis = 0
            for index in args[1]:
                is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
                if index is not None and not is_mask and axis < args[0].dim():
                    self._within(index, args[0].shape[axis], negative=True, others=(args[0], *args[1]))
                axis += index.dim() if index is not None and is_mask else 1

    def scalar(self, tensor: torch.Tensor) -> Any:
        """What `item()` returns, if the sizes decide it."""
        span = self.of(tensor)
        return span.low if span.tight and _is_single(span) else NotImplemented

    def _within(self, index: torch.Tensor, size: Any, negative: bool, others: Any = ()) -> None:
        for each in (index, *others):
            if each is not None and any(hint_of(length) is not None and length == 0 for length in each.shape):
                return
        span = self.of(index)
        if hint_of(size) is None or (span.high is None and span.from_sizes):
            raise TracingLimit("an index is computed from sizes in a way that is not followed")
        if span.high is None:
            self.indexes_with_data = True
            span = Span(0, 0, True)
        if span.high >= size or (span.low is not None and span.low < (-size if negative else 0)):
            if not span.tight:
                raise TracingLimit("an index may be out of range")
            raise IndexError("index out of range")
