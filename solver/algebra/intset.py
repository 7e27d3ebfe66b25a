"""Sets of integers made of ranges and residues, such as "at most 12, or a multiple of 4 from 20 up".

They are closed under union, intersection and complement, so they hold exactly what any mix of bounds,
congruences and exceptions says about one symbol.
"""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])

MAX_PERIOD = 1 << 16
_MANY_SEGMENTS = 16
_LO, _HI, _MODULUS = map(operator.itemgetter, range(3))


def remembered(function: _Function) -> _Function:
    """Thousands of symbols have the same few sets. These are immutable and hash by identity, so results are shared."""
    return cast(_Function, lru_cache(maxsize=2048)(function))


class _Infinity(float):
    """Unlike `math.inf`, it mixes with integers of any size, and zero times it is zero."""

    def __add__(self, other: float) -> float:
        return self

    def __rsub__(self, other: float) -> float:
        return -self

    def __neg__(self) -> float:
        return NEG_INF if self > 0 else INF

    def __mul__(self, other: float) -> float:
        return self if other > 0 else -self if other < 0 else 0

    __radd__ = __sub__ = __add__
    __rmul__ = __floordiv__ = __mul__


INF, NEG_INF = cast(int, _Infinity("inf")), cast(int, _Infinity("-inf"))


class Segment(NamedTuple):
    """The integers from `lo` to `hi` whose residue by `modulus` has its bit set in `mask`."""

    lo: int
    hi: int
    modulus: int = 1
    mask: int = 1

    def residues(self) -> list[int]:
        return [residue for residue, bit in enumerate(reversed(f"{self.mask:b}")) if bit == "1"]

    def window(self, start: int, length: int) -> int:
        """The pattern from `start` on, as bits."""
        shift = start % self.modulus
        bits, known = self.mask, self.modulus
        while known < shift + length:
            bits, known = bits | bits << known, 2 * known
        return bits >> shift & (1 << length) - 1

    def step_up(self, n: int) -> int:
        if self.modulus == 1 or n is NEG_INF:
            return n
        bits = self.window(n, self.modulus)
        return n + (bits & -bits).bit_length() - 1

    def step_down(self, n: int) -> int:
        if self.modulus == 1 or n is INF:
            return n
        return n - self.modulus + self.window(n + 1, self.modulus).bit_length()


class IntSet:
    """Immutable. Its segments are sorted and disjoint, and the finite ends of each are members."""

    __slots__ = ("hi", "is_range", "lo", "period", "segments")

    def __init__(self, segments: tuple[Segment, ...]) -> None:
        self.segments = segments
        self.lo, self.hi = (segments[0].lo, segments[-1].hi) if segments else (INF, NEG_INF)
        self.period = segments[0].modulus if len(segments) == 1 else math.lcm(*set(map(_MODULUS, segments)))
        self.is_range = len(segments) == 1 and self.period == 1

    def __repr__(self) -> str:
        return f"IntSet({self.segments})"

    def __bool__(self) -> bool:
        return bool(self.segments)

    def __contains__(self, n: int) -> bool:
        for lo, hi, modulus, mask in self.segments:
            if n <= hi:
                return n >= lo and (modulus == 1 or mask >> n % modulus & 1 == 1)
        return False

    def __iter__(self) -> Iterator[int]:
        """Upwards from `lo`, which must be finite."""
        for segment in self.segments:
            n = segment.lo
            while n <= segment.hi:
                yield n
                n = segment.step_up(n + 1)

    @property
    def size(self) -> int:
        total = 0
        for segment in self.segments:
            if segment.lo is NEG_INF or segment.hi is INF:
                return INF
            periods, rest = divmod(segment.hi - segment.lo + 1, segment.modulus)
            total += periods * segment.mask.bit_count() + segment.window(segment.lo, rest).bit_count()
        return total

    def at_or_above(self, n: int) -> int | None:
        return next((s.step_up(max(n, s.lo)) for s in self.segments if n <= s.hi), None)

    def at_or_below(self, n: int) -> int | None:
        return next((s.step_down(min(n, s.hi)) for s in reversed(self.segments) if n >= s.lo), None)

    def nearest(self, n: int) -> int:
        """The closest member, the greater on a tie. The set must not be empty."""
        if n in self:
            return n
        found = [m for m in (self.at_or_above(n), self.at_or_below(n)) if m is not None]
        return min(found, key=lambda m: abs(m - n))

    def combines_with(self, other: "IntSet") -> bool:
        """Whether the operators below stay within `MAX_PERIOD`."""
        return math.lcm(self.period, other.period) <= MAX_PERIOD

    @remembered
    def __and__(self, other: "IntSet") -> "IntSet":
        if self.is_range and other.is_range:
            return between(max(self.lo, other.lo), min(self.hi, other.hi))
        return _combine(self.segments, other.segments, operator.and_)

    @remembered
    def __or__(self, other: "IntSet") -> "IntSet":
        return _combine(self.segments, other.segments, operator.or_)

    @remembered
    def __sub__(self, other: "IntSet") -> "IntSet":
        return _combine(self.segments, other.segments, _and_not)

    @remembered
    def __invert__(self) -> "IntSet":
        return EVERYTHING - self

    @remembered
    def __le__(self, other: "IntSet") -> bool:
        return other.lo <= self.lo and self.hi <= other.hi and (other.is_range or not self - other)

    @remembered
    def preimage(self, scale: int, offset: int) -> "IntSet":
        """The integers x with `scale*x + offset` in the set, which must have period 1."""
        if scale == 1 and offset == 0:
            return self
        ends = [(s.lo - offset, s.hi - offset) for s in self.segments]
        if scale < 0:
            scale, ends = -scale, [(-hi, -lo) for lo, hi in reversed(ends)]
        return from_segments(Segment(-(-lo // scale), hi // scale) for lo, hi in ends)

    @remembered
    def congruence(self) -> Segment:
        """The residues by the period that members have, as an endless segment."""
        mask = 0
        for segment in self.segments:
            if segment.hi - segment.lo >= self.period:
                mask |= segment.window(0, self.period)
            else:
                bits = segment.window(segment.lo, segment.hi - segment.lo + 1) << segment.lo % self.period
                mask |= (bits | bits >> self.period) & (1 << self.period) - 1
        return Segment(NEG_INF, INF, *_shortest_period(self.period, mask))


EMPTY = IntSet(())
EVERYTHING = IntSet((Segment(NEG_INF, INF),))


@lru_cache(maxsize=4096)
def between(lo: int, hi: int) -> IntSet:
    return IntSet((Segment(lo, hi),)) if lo <= hi else EMPTY


def from_values(values: Iterable[int]) -> IntSet:
    """A finite set. Values that repeat a short pattern come out as one segment."""
    ordered = sorted(set(values))
    steps = [b - a for a, b in pairwise(ordered)]
    for count in range(1, min(len(steps) // 3, 32) + 1):
        modulus = sum(steps[:count])
        if steps[count:] == steps[:-count] and modulus <= MAX_PERIOD:
            mask = sum(1 << value % modulus for value in ordered[:count])
            return from_segments([Segment(ordered[0], ordered[-1], modulus, mask)])
    return from_segments(Segment(value, value) for value in ordered)


def from_segments(segments: Iterable[Segment]) -> IntSet:
    """The union of sorted, disjoint segments."""
    tidy: list[Segment] = []
    for segment in segments:
        current = _tightened(segment)
        if current is None:
            continue
        while tidy and (joined := _joined(tidy[-1], current)):
            current = joined
            tidy.pop()
        tidy.append(current)
    return IntSet(tuple(tidy))


def _and_not(a: int, b: int) -> int:
    return a & ~b


def _combine(a: tuple[Segment, ...], b: tuple[Segment, ...], bitwise: Callable[[int, int], int]) -> IntSet:
    """Of a long set, only the segments near the other's finite ends are redone, so that `!=` stays cheap."""
    if len(a) < len(b) > _MANY_SEGMENTS and bitwise is not _and_not:
        a, b = b, a
    if len(a) <= _MANY_SEGMENTS:
        return _sweep(a, b, bitwise)
    if not b:
        return IntSet(a) if bitwise(1, 0) else EMPTY
    ends = [end for s in (b[0], b[-1]) for end in (s.lo, s.hi) if NEG_INF < end < INF]
    below, above = int(b[0].lo is NEG_INF), int(b[-1].hi is INF)
    if not ends or (below and b[0].modulus > 1) or (above and b[-1].modulus > 1) or bitwise(0, below | above):
        return _sweep(a, b, bitwise)
    # Two more on each side, which the changed ones may join.
    start, stop = max(bisect_left(a, min(ends), key=_HI) - 2, 0), bisect_right(a, max(ends), key=_LO) + 2
    before, after = a[:start] if bitwise(1, below) else (), a[stop:] if bitwise(1, above) else ()
    return IntSet(before + _sweep(a[start:stop], b, bitwise).segments + after)


@lru_cache(maxsize=4096)
def _sweep(a: tuple[Segment, ...], b: tuple[Segment, ...], bitwise: Callable[[int, int], int]) -> IntSet:
    cuts = sorted({NEG_INF, INF, *(end for s in (*a, *b) for end in (s.lo, s.hi + 1))})
    pieces = []
    for (lo, stop), left, right in zip(pairwise(cuts), _patterns(a, cuts), _patterns(b, cuts), strict=False):
        modulus = math.lcm(left.modulus, right.modulus)
        if modulus == 1:
            mask = bitwise(left.mask, right.mask)
        else:
            mask = bitwise(left.window(0, modulus), right.window(0, modulus))
        if mask:
            pieces.append(Segment(lo, stop - 1, modulus, mask))
    return from_segments(pieces)


_NOTHING = Segment(INF, INF, 1, 0)


def _patterns(segments: tuple[Segment, ...], cuts: list[int]) -> Iterator[Segment]:
    """The segment that each cut falls in."""
    remaining = iter(segments)
    segment = next(remaining, _NOTHING)
    for cut in cuts:
        if cut > segment.hi:
            segment = next(remaining, _NOTHING)
        yield segment if cut >= segment.lo else _NOTHING


def _tightened(segment: Segment) -> Segment | None:
    if not segment.mask or segment.lo > segment.hi:
        return None
    if segment.modulus == 1:
        return segment
    lo, hi = segment.step_up(segment.lo), segment.step_down(segment.hi)
    if lo > hi:
        return None
    if hi - lo < segment.modulus and segment.window(lo, hi - lo + 1).bit_count() == hi - lo + 1:
        return Segment(lo, hi)
    return Segment(lo, hi, *_shortest_period(segment.modulus, segment.mask))


def _shortest_period(modulus: int, mask: int) -> tuple[int, int]:
    bits = f"{mask:0{modulus}b}"
    period = (bits + bits).index(bits, 1)
    return period, mask & (1 << period) - 1


def _joined(first: Segment, second: Segment) -> Segment | None:
    """One segment for both, if the pattern of either describes the other and the gap between."""
    for pattern, other in ((first, second), (second, first)):
        if pattern.step_up(first.hi + 1) != second.lo:
            continue
        length = other.hi - other.lo + 1
        if pattern[2:] == other[2:] or (
            length < pattern.modulus * other.modulus <= MAX_PERIOD
            and pattern.window(other.lo, length) == other.window(other.lo, length)
        ):
            return Segment(first.lo, second.hi, pattern.modulus, pattern.mask)
    return None
