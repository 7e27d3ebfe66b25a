"""Loop-carried values at an arbitrary iteration.

Each size and counter is guessed to grow by the same amount in every iteration, as it did in the second one. The
guess is then proved by induction; what fails becomes a fresh symbol, and the proof is tried again.
"""

from collections.abc import Iterator

from ....solver import Term, apply, eq, ite
from .arithmetic import ZERO, same
from .elements import KINDS
from .floats import denominator_of
from .scope import Scope
from .unknowns import Kind, Unknown
from .values import INTEGERS, Item, Maybe, Source, TensorList, Value, listed_formula, source_of, unknown_value

_MAX_ELEMENTS = 16

# Which number of which carried value: its position, then a path to a size, a length or an element.
Place = tuple[int | str, ...]


def _content(item: Item) -> Item:
    """An optional that is carried is followed by its content."""
    if isinstance(item, Maybe) and item.content is not None:
        return item.content
    return item


def _numbers(place: Place, item: Item) -> Iterator[tuple[Place, Term]]:
    """Each number at its place. A sequence gives the sizes of all its tensors at the same places."""
    if isinstance(item, TensorList):
        yield (*place, "length"), item.length
        for value in item.items:
            yield from (((*place, "size", axis), dim) for axis, dim in enumerate(value.dims or ()))
    elif isinstance(item, Value):
        yield from (((*place, "size", axis), dim) for axis, dim in enumerate(item.dims or ()))
        size = item.fixed_size()
        if size is not None and size <= _MAX_ELEMENTS and (item.dtype in INTEGERS or item.dtype == "bool"):
            yield from (((*place, "element", n), e) for n, e in enumerate(item.elements()) if e is not None)
        elif size == 1 and item.source is Source.SHAPES and item.dtype in ("float32", "float64"):
            yield from (((*place, "element", 0), e) for e in item.elements() if e is not None and denominator_of(e))


def _ranks(item: Item) -> set[int | None]:
    values = item.items if isinstance(item, TensorList) else [item] if isinstance(item, Value) else []
    return {None if value.dims is None else value.rank for value in values}


class Carried:
    def __init__(
        self, scope: Scope, node: str, iteration: Unknown, first: list[Item], second: list[Item], after_second: Scope
    ) -> None:
        """`first` and `second` are the values after the first two iterations."""
        self._scope, self._node, self._iteration = scope, node, iteration
        self._first = list(map(_content, first))
        self._sources = [max(source_of(a), source_of(b)) for a, b in zip(first, second, strict=True)]
        self._untouched = {n for n, (a, b) in enumerate(zip(first, second, strict=True)) if self._is_untouched(a, b)}
        self._formless: set[int] = set()
        self._guesses: dict[Place, tuple[Term, Term | None]] = {}  # the value before iteration 1, and its step
        self._failed: dict[Place, Kind] = {}
        self._scales: dict[Place, int] = {}  # a float counter is followed as a whole multiple of itself
        for number, items in enumerate(zip(self._first, map(_content, second), strict=True)):
            for place, term in [
                each for item in items for each in _numbers((number,), item) if each[1].sort == "float"
            ]:
                self._scales[place] = max(self._scales.get(place, 1), denominator_of(term) or 1)
        later = {place: term for n, item in enumerate(second) for place, term in self._whole(after_second, n, item)}
        for number, item in enumerate(self._first):
            for place, term in self._whole(scope, number, item):
                grows = term.sort == "int" and place in later and not (isinstance(item, TensorList) and "size" in place)
                step = after_second.simplify(later[place] - term) if grows else None
                known = self._guesses.setdefault(place, (term, step))[0]
                unknowns = scope.pool.mentioned(step) if step is not None else ()
                if not same(known, term) or any(u.kind is not Kind.ITERATION for u in unknowns):
                    self._fail(place, term, later.get(place, term))

    def _whole(self, scope: Scope, number: int, item: Item) -> Iterator[tuple[Place, Term]]:
        for place, term in _numbers((number,), _content(item)):
            if term.sort != "float":
                yield place, term
            elif number not in self._untouched and (denominator_of(term) or 1) <= (scale := self._scales.get(place, 0)):
                yield place, scope.settle(apply("floor", term * float(scale)), self._node)

    def _element(self, place: Place, iteration: Term) -> Term | None:
        guess = self._guess(place, iteration)
        if guess is None or place not in self._scales:
            return guess
        return apply("float", guess) * (1 / self._scales[place])

    @staticmethod
    def _is_untouched(a: Item, b: Item) -> bool:
        if isinstance(a, TensorList) and isinstance(b, TensorList):
            return (
                len(a.items) == len(b.items)
                and all(map(Carried._is_untouched, a.items, b.items))
                and same(a.length, b.length)
            )
        return isinstance(a, Value) and isinstance(b, Value) and a.formula is b.formula

    def _fail(self, place: Place, *terms: Term) -> None:
        self._failed[place] = KINDS[max(map(self._scope.source_of, terms))]

    @property
    def lost_a_shape(self) -> bool:
        return bool(self._formless) or any(kind is Kind.LOST for kind in self._failed.values())

    def report(self) -> None:
        if any(None not in _ranks(self._first[number]) for number in self._formless):
            self._scope.findings.gaps.setdefault(self._node, "a value changes its rank from one iteration to the next")

    def _guess(self, place: Place, iteration: Term) -> Term | None:
        if place in self._failed or place not in self._guesses:
            return None
        start, step = self._guesses[place]
        return start if step is None else start + (iteration - 1) * step

    def _size(self, place: Place, iteration: Term) -> Term:
        guess = self._guess(place, iteration)
        if guess is not None:
            return guess
        return self._scope.pool.create("carried_count", self._failed.get(place, Kind.LOST), self._node, ZERO).term

    def before(self, iteration: Term) -> list[Item]:
        """The values at the start of an iteration other than the first."""
        return [self._item(number, item, iteration) for number, item in enumerate(self._first)]

    def _item(self, number: int, item: Item, iteration: Term) -> Item:
        if number in self._untouched:
            return item
        if number in self._formless or isinstance(item, Maybe) or len(ranks := _ranks(item)) != 1 or None in ranks:
            self._formless.add(number)
            return unknown_value(item.dtype if isinstance(item, Value) else None)
        dims = tuple(self._size((number, "size", axis), iteration) for axis in range(ranks.pop() or 0))
        dims, source = tuple(map(self._scope.simplify, dims)), self._sources[number]
        if isinstance(item, TensorList):
            each = Value(dims, item.dtype, source=source)
            return TensorList(item.dtype, self._size((number, "length"), iteration), (each, each), listed=False)
        size = Value(dims, None).fixed_size()
        if size is None or size > _MAX_ELEMENTS:
            return Value(dims, item.dtype, source=source)
        elements = [self._element((number, "element", n), iteration) for n in range(size)]
        return Value(dims, item.dtype, listed_formula(elements, dims), source=source)

    def confirm(self, body: Scope, after: list[Item]) -> bool:
        """Whether the body turns the guess for one iteration into that for the next. If not, the guess is weakened."""
        known = (len(self._failed), len(self._formless), len(self._untouched), list(self._sources))
        for number, (first, item) in enumerate(zip(self._first, map(_content, after), strict=True)):
            if number in self._untouched and self._is_untouched(first, item):
                continue
            self._untouched.discard(number)
            self._sources[number] = max(self._sources[number], source_of(item))
            if type(first) is not type(item) or _ranks(first) != _ranks(item):
                self._formless.add(number)
            found = list(self._whole(body, number, item))
            for place, term in found:
                guess = self._guess(place, self._iteration.term + 1)
                if guess is not None and not body.known(_equal(guess, term)):
                    self._fail(place, term)
            for place in {place for place in self._guesses if place[0] == number} - {place for place, _ in found}:
                self._failed.setdefault(place, KINDS[self._sources[number]])
        return known == (len(self._failed), len(self._formless), len(self._untouched), self._sources)


def _equal(a: Term, b: Term) -> Term:
    return eq(ite(a, 1, 0), ite(b, 1, 0)) if a.sort == "bool" else eq(a, b)
