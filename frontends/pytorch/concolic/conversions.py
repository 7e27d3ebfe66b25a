"""Keeps sizes symbolic through `int()`, `float()`, `len()` and `math.sqrt()`, which Python makes return plain numbers.

Otherwise `int(math.sqrt(n))` has one path for each n. The names are shadowed only in the files whose code was seen
to need it, and only during a traced run. So are the caches that a size was a key of.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import FrameType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy
import torch

from .caches import Compared, cached_functions
from .nodes import Node, on_node

_SYMBOLIC = (torch.SymInt, torch.SymFloat)
_ABSENT = object()


def _stand_in(plain: type, symbolic: type, convert: Any) -> type:
    class StandIn(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return convert(args[0]) if args and isinstance(args[0], _SYMBOLIC) else plain(*args, **kwargs)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, plain | symbolic)

        def __eq__(cls, other: object) -> bool:
            return other is cls or other is plain

        def __hash__(cls) -> int:
            return hash(plain)

    return StandIn(plain.__name__, (plain,), {})


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() else len(value)


def _divmod(a: Any, b: Any) -> Any:
    return (a // b, a % b) if any(isinstance(each, _SYMBOLIC) for each in (a, b)) else divmod(a, b)


def _sqrt(value: Any) -> Any:
    return on_node(Node.sym_sqrt, value) if isinstance(value, _SYMBOLIC) else math.sqrt(value)


def _isqrt(value: Any) -> Any:
    return on_node(lambda node: node.apply("isqrt"), value) if isinstance(value, torch.SymInt) else math.isqrt(value)


def _pow(base: Any, exponent: Any) -> Any:
    return torch.sym_float(base) ** exponent if isinstance(base, _SYMBOLIC) else math.pow(base, exponent)


class _Range(Sequence[Any]):
    """Tests its end before each step, so that a loop that fails at its second does so for every longer range."""

    def __init__(self, start: Any, stop: Any, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step

    def __iter__(self) -> Iterator[Any]:
        steps = (self.start + self.step * count for count in itertools.count())
        return itertools.takewhile(lambda at: at < self.stop if self.step > 0 else at > self.stop, steps)

    def __getitem__(self, index: Any) -> Any:
        return range(self.start, self.stop, self.step)[index]

    def __len__(self) -> int:
        return len(range(self.start, self.stop, self.step))


class _RangeStandIn(type):
    def __call__(cls, *args: Any) -> Any:
        start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        is_open = isinstance(stop, torch.SymInt) and type(start) is type(step) is int and step
        return _Range(start, stop, step) if is_open else range(*args)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, range | _Range)


_BUILTINS = {
    "int": _stand_in(int, torch.SymInt, torch.sym_int),
    "float": _stand_in(float, torch.SymFloat, torch.sym_float),
    "len": _len,
    "divmod": _divmod,
    "range": _RangeStandIn("range", (), {}),
}
_MATH = {"sqrt": _sqrt, "isqrt": _isqrt, "pow": _pow}
_IMPORTED = {id(getattr(math, name)): function for name, function in _MATH.items()}
_IMPORTED[id(math)] = SimpleNamespace(**vars(math) | _MATH)


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        return getattr(numpy, name)

    def sqrt(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _sqrt(value) if isinstance(value, _SYMBOLIC) else numpy.sqrt(value, *args, **kwargs)

    def ceil(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _rounded(math.ceil, value) if isinstance(value, torch.SymFloat) else numpy.ceil(value, *args, **kwargs)

    def floor(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _rounded(math.floor, value) if isinstance(value, torch.SymFloat) else numpy.floor(value, *args, **kwargs)


def _rounded(rounding: Callable[[Any], Any], value: Any) -> Any:
    return torch.sym_float(rounding(value))


_IMPORTED[id(numpy)] = _NumPy()


class Conversions:
    def __init__(self) -> None:
        self._shadowed: dict[tuple[int, str], tuple[Any, Any]] = {}  # in a file's globals, a class or a closure
        self._tables: dict[tuple[int, str], tuple[dict[str, Any], dict[Any, Any]]] = {}  # a file's dicts, as found
        self._attributes: set[tuple[type, str]] = set()  # layers' dicts

    def __len__(self) -> int:
        return len(self._shadowed) + len(self._tables) + len(self._attributes)

    def learn(self, frames: Iterable[FrameType]) -> None:
        """Takes frames that wanted plain numbers for sizes."""
        for frame in frames:
            self.learn_names(frame.f_globals, frame.f_code.co_names)

    def learn_names(self, scope: dict[str, Any], names: Iterable[str]) -> None:
        for name in names:
            stand_in = _IMPORTED.get(id(scope[name])) if name in scope else _BUILTINS.get(name)
            if stand_in is not None:
                self._shadowed[id(scope), name] = scope, stand_in

    def learn_caches(self, frame: FrameType) -> None:
        """Takes a frame that wanted the hash of a size."""
        before, scope, layer = len(self), frame.f_globals, frame.f_locals.get("self")
        self._shadowed |= {(id(holder), name): (holder, body) for holder, name, body in cached_functions(frame)}
        for name in frame.f_code.co_names if len(self) == before else ():
            if type(scope.get(name)) is dict:
                self._tables.setdefault((id(scope), name), (scope, scope[name].copy()))
            if isinstance(layer, torch.nn.Module) and type(vars(layer).get(name)) is dict:
                self._attributes.add((type(layer), name))

    @contextmanager
    def shadowing(self, module: Any) -> Iterator[None]:
        """The module is a copy, and stays changed."""
        for layer in module.modules() if self._attributes and isinstance(module, torch.nn.Module) else ():
            own = vars(layer)
            own |= {name: Compared(own[name]) for kind, name in self._attributes if type(layer) is kind and name in own}
        tables = {key: (scope, Compared(entries)) for key, (scope, entries) in self._tables.items()}
        with ExitStack() as stack:
            for (_, name), (holder, stand_in) in (self._shadowed | tables).items():
                stack.enter_context(_replaced(holder, name, stand_in))
            yield


@contextmanager
def _replaced(holder: Any, name: str, value: Any) -> Iterator[None]:
    if isinstance(holder, type):
        with patch.object(holder, name, value):
            yield
        return
    is_scope = isinstance(holder, dict)
    original = holder.get(name, _ABSENT) if is_scope else getattr(holder, name)
    assign = holder.__setitem__ if is_scope else holder.__setattr__
    assign(name, value)
    try:
        yield
    finally:
        holder.pop(name) if original is _ABSENT else assign(name, original)
