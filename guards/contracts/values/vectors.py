"""Terms on arrays: the value of a data symbol at every position at once."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....solver import Term
from ....solver.terms.term import postorder
from ...meanings import Meanings
from ...trace import Meaning

MAX_CELLS = 1 << 24  # for one request


def _integer(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: np.asarray(rounding(x)).astype(np.int64)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "floordiv": np.floor_divide, "mod": np.mod,
    "truediv": np.true_divide, "neg": np.negative, "abs": np.abs, "min": np.minimum, "max": np.maximum,
    "sqrt": np.sqrt, "isfinite": np.isfinite, "pow": np.power, "float_pow": np.power, "negative_pow": np.float_power,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
    "not": np.logical_not, "ite": np.where,
    "floor": _integer(np.floor), "ceil": _integer(np.ceil), "trunc": _integer(np.trunc), "round": _integer(np.rint),
    "isqrt": _integer(np.sqrt),
    "float": lambda x: np.asarray(x, np.float64),
    "float32": lambda x: np.asarray(x, np.float32).astype(np.float64),
    "and": lambda *args: functools.reduce(np.logical_and, args),
    "or": lambda *args: functools.reduce(np.logical_or, args),
    "in": lambda x, *options: functools.reduce(np.logical_or, [np.equal(x, option) for option in options], False),
}  # fmt: skip


class TooManyCellsError(Exception):
    pass


class Grids:
    """`scalars` has the sizes and the symbols that vary with no position, and `array` gives an input's values.

    The positions in reach each have an axis, the innermost first, so that outer arrays broadcast into inner ones.
    """

    def __init__(self, meanings: Meanings, scalars: Mapping[str, int], array: Callable[[str], NDArray[Any]]) -> None:
        self._meanings, self._scalars, self._array = meanings, scalars, array
        self._cells = 0

    def scalar(self, meaning: Meaning) -> int:
        with np.errstate(all="ignore"):
            return int(self._value(meaning, {}))

    def place_of_extreme(self, meaning: Meaning) -> dict[str, int]:
        """The positions at which a least or greatest value is first found."""
        with np.errstate(all="ignore"):
            body, _ = self._body(meaning, {})
        place = np.unravel_index(body.argmin() if meaning.how == "min" else body.argmax(), body.shape)
        return dict(zip(meaning.over, map(int, place), strict=True))

    def _value(self, meaning: Meaning, positions: dict[str, NDArray[Any]]) -> Any:
        if meaning.how == "is":
            return self._terms(meaning.terms, positions)[0]
        if meaning.how == "at":
            array = self._array(meaning.input or "")
            # An index out of range is on a path that is not taken, or fails a check of its own.
            index = [
                np.clip(i, 0, n - 1) for i, n in zip(self._terms(meaning.terms, positions), array.shape, strict=True)
            ]
            return array[tuple(index)].astype(np.int64) if array.size else np.int64(0)
        body, counts = self._body(meaning, positions)
        own = tuple(range(len(counts)))
        if all(np.ndim(count) == 0 for count in counts):
            return getattr(body, meaning.how)(own) if body.size else np.int64(0)
        if meaning.how != "sum" or len(counts) > 1:
            raise TooManyCellsError
        running = np.concatenate([np.zeros((1, *body.shape[1:]), np.int64), body.cumsum(0)])
        ends = np.maximum(counts[0], 0).reshape((1,) * (body.ndim - np.ndim(counts[0])) + np.shape(counts[0]))
        return np.take_along_axis(running, ends, 0)[0]

    def _body(self, meaning: Meaning, outer: dict[str, NDArray[Any]]) -> tuple[NDArray[Any], list[Any]]:
        counts = self._terms(meaning.terms[1:], outer)
        lengths = [int(np.max(count, initial=0)) for count in counts]
        used = self._meanings.source_of(meaning.terms[0]).positions.difference(meaning.over)
        self._cells += math.prod(lengths) * math.prod(outer[name].size for name in used) + sum(lengths)
        if self._cells > MAX_CELLS:
            raise TooManyCellsError
        depth = max((axis.ndim for axis in outer.values()), default=0)
        inner = outer | {
            name: np.arange(length).reshape(-1, *[1] * (depth + len(lengths) - 1 - number))
            for number, (name, length) in enumerate(zip(meaning.over, lengths, strict=True))
        }
        [body] = self._terms(meaning.terms[:1], inner)
        return np.broadcast_to(body, np.broadcast_shapes(np.shape(body), (*lengths, *[1] * depth))), counts

    def _terms(self, roots: tuple[Term, ...], positions: dict[str, NDArray[Any]]) -> list[Any]:
        values: dict[Term, Any] = {}
        for term in postorder(roots):
            if term.args:
                values[term] = _FUNCTIONS[term.op](*[values[arg] for arg in term.args])
            else:
                values[term] = term.value if term.op == "const" else self._symbol(term.value, positions)
        return [values[root] for root in roots]

    def _symbol(self, name: str, positions: dict[str, NDArray[Any]]) -> Any:
        source = self._meanings.sources.get(name)
        if source is None or not source.positions:
            return self._scalars[name]
        meaning = self._meanings.symbols[name].meaning
        return positions[name] if meaning is None or meaning.how == "position" else self._value(meaning, positions)
