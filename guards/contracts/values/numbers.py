"""The numbers of one request: its sizes, and each data symbol as its values give it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ....solver import Evaluator, Point
from ...meanings import Meanings
from ...trace import Meaning

if TYPE_CHECKING:
    from .vectors import Grids

_EXACT_BELOW = 2**31 - 1  # a model may cast a larger value to int32, overflow with it, or take it for "no end"


class UndecidedError(Exception):
    """A number needs values that were not given, or a run of the model."""


class Numbers(dict[str, int]):
    """A symbol is worked out when it is first asked for. `arrays` are flat, and `shapes` are theirs."""

    def __init__(
        self, sizes: Point, meanings: Meanings, arrays: Mapping[str, Any], shapes: Mapping[str, list[int]]
    ) -> None:
        super().__init__(sizes)
        self._meanings, self.arrays, self._shapes = meanings, arrays, shapes
        self.has_huge_value = False

    def __missing__(self, name: str) -> int:
        source, meaning = self._meanings.sources[name], self._meanings.symbols[name].meaning
        if meaning is None or not source.is_readable or not self.arrays.keys() >= source.inputs:
            raise UndecidedError
        self[name] = value = self._value(meaning)
        return value

    def known(self, names: Iterable[str]) -> Point:
        found = {}
        for name in names:
            try:
                found[name] = self[name]
            except UndecidedError:
                continue
        return found

    def place(self, meaning: Meaning) -> list[int] | dict[str, int]:
        """Where a least or greatest value is: its index in an input, or its positions."""
        if meaning.input is None:
            return self._grids.place_of_extreme(meaning)
        flat, index = self.arrays[meaning.input], []
        rest = int(flat.argmin() if meaning.how == "min" else flat.argmax())
        for size in reversed(self._shapes[meaning.input]):
            rest, coordinate = divmod(rest, size)
            index.append(coordinate)
        return index[::-1]

    def _value(self, meaning: Meaning) -> int:
        if meaning.input is not None and (meaning.how != "at" or self.arrays[meaning.input].size <= 1):
            return self._of_whole(meaning.how, self.arrays[meaning.input])
        if meaning.how == "is":
            return int(Evaluator(self).value(meaning.terms[0]) or 0)
        from .vectors import TooManyCellsError

        try:
            return self._grids.scalar(meaning)
        except (TooManyCellsError, OverflowError, ValueError):
            raise UndecidedError from None

    def _of_whole(self, how: str, flat: Any) -> int:
        if not flat.size:
            return 0
        if how == "sum":
            self._note_extremes(flat)
            return int(flat.sum())
        value = int(flat[flat.argmin() if how == "min" else flat.argmax()])  # several times as quick as `min`
        self.has_huge_value |= not -_EXACT_BELOW <= value < _EXACT_BELOW
        return value

    def _note_extremes(self, flat: Any) -> None:
        self._of_whole("min", flat)
        self._of_whole("max", flat)

    def _array(self, name: str) -> Any:
        self._note_extremes(self.arrays[name])
        return self.arrays[name].reshape(self._shapes[name])

    @cached_property
    def _grids(self) -> "Grids":
        from .vectors import Grids

        return Grids(self._meanings, self, self._array)
