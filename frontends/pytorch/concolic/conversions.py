"""Keeps sizes symbolic through `int()`, `float()`, `len()` and `math.sqrt()`, which Python makes return plain numbers.

Otherwise `int(math.sqrt(n))` has one path for each n. The names are shadowed only in the files whose code was seen
to need it, and only during a traced run.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType, SimpleNamespace
from typing import Any

import numpy
import torch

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


_BUILTINS = {
    "int": _stand_in(int, torch.SymInt, torch.sym_int),
    "float": _stand_in(float, torch.SymFloat, torch.sym_float),
    "len": _len,
    "divmod": _divmod,
}
_MATH = {"sqrt": _sqrt, "isqrt": _isqrt, "pow": _pow}
_IMPORTED = {id(getattr(math, name)): function for name, function in _MATH.items()}
_IMPORTED[id(math)] = SimpleNamespace(**vars(math) | _MATH)


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        return getattr(numpy, name)

    def sqrt(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _sqrt(value) if isinstance(value, _SYMBOLIC) else numpy.sqrt(value, *args, **kwargs)


_IMPORTED[id(numpy)] = _NumPy()


class Conversions:
    def __init__(self) -> None:
        self._shadowed: dict[tuple[int, str], tuple[dict[str, Any], Any]] = {}

    def learn(self, frames: Iterable[FrameType]) -> bool:
        """Takes frames that wanted plain numbers for sizes. Returns whether another run could do better."""
        before = len(self._shadowed)
        for frame in frames:
            scope = frame.f_globals
            for name in frame.f_code.co_names:
                stand_in = _IMPORTED.get(id(scope[name])) if name in scope else _BUILTINS.get(name)
                if stand_in is not None:
                    self._shadowed[id(scope), name] = scope, stand_in
        return len(self._shadowed) > before

    @contextmanager
    def shadowing(self) -> Iterator[None]:
        saved = [(scope, name, scope.get(name, _ABSENT)) for (_, name), (scope, _) in self._shadowed.items()]
        for (_, name), (scope, stand_in) in self._shadowed.items():
            scope[name] = stand_in
        try:
            yield
        finally:
            for scope, name, original in saved:
                if original is _ABSENT:
                    del scope[name]
                else:
                    scope[name] = original
