"""Sets of integers, against Python's own sets over a window."""

import random

import pytest

from shapegate.solver import holds, to_python
from shapegate.solver.algebra.formula import member
from shapegate.solver.algebra.intset import INF, NEG_INF, Segment, from_segments, from_values
from shapegate.solver.algebra.polynomial import Algebra
from shapegate.solver.rewrite.to_terms import Expresser, pieces

WINDOW = range(-120, 121)


def random_set(rng):
    """A set, and its members in the window as worked out from its parts."""
    cuts = sorted(rng.sample(range(-40, 41), 2 * rng.randint(1, 3)))
    cuts[0], cuts[-1] = rng.choice([cuts[0], NEG_INF]), rng.choice([cuts[-1], INF])
    segments = []
    for lo, hi in zip(cuts[::2], cuts[1::2], strict=True):
        modulus = rng.choice([1, 1, 2, 3, 4, 6, 12])
        segments.append(Segment(lo, hi, modulus, rng.getrandbits(modulus) or 1))
    inside = {n for n in WINDOW for lo, hi, modulus, mask in segments if lo <= n <= hi and mask >> n % modulus & 1}
    return from_segments(segments), inside


def members(values):
    return {n for n in WINDOW if n in values}


@pytest.mark.parametrize("seed", range(4))
def test_operations(seed):
    rng = random.Random(seed)
    for _ in range(100):
        (a, in_a), (b, in_b) = random_set(rng), random_set(rng)
        assert members(a) == in_a
        assert members(a & b) == in_a & in_b
        assert members(a | b) == in_a | in_b
        assert members(a - b) == in_a - in_b
        assert members(~a) == set(WINDOW) - in_a
        assert (a <= b) == (in_a <= in_b)
        assert bool(a) == bool(in_a)
        if a:
            n = rng.randint(-60, 60)
            assert a.nearest(n) == min(in_a, key=lambda m: (abs(m - n), -m))
            assert {m % a.congruence().modulus for m in in_a} == set(a.congruence().residues())
        if a and a.lo is not NEG_INF and a.hi is not INF:
            assert list(a) == sorted(in_a)
            assert a.size == len(in_a)
            assert members(from_values(in_a)) == in_a


def test_a_long_set_with_a_short_one():
    rng = random.Random(0)
    for _ in range(60):
        (base, in_base), (short, in_short) = random_set(rng), random_set(rng)
        flipped = set(rng.sample(range(-100, 101), 60))
        long = (base | from_values(flipped)) - (base & from_values(flipped))
        in_long = in_base ^ flipped
        point = rng.choice(WINDOW)
        for other, inside in ((short, in_short), (from_values([point]), {point}), (from_values([]), set())):
            for b, in_b in ((other, inside), (~other, set(WINDOW) - inside)):
                assert members(long & b) == members(b & long) == in_long & in_b
                assert members(long | b) == members(b | long) == in_long | in_b
                assert (members(long - b), members(b - long)) == (in_long - in_b, in_b - in_long)


def test_scattered_exceptions_are_listed():
    x, exceptions = Algebra().symbol("x").poly, [3, 4, 10, 17, 18, 40, 41]
    (piece,) = pieces(~from_values(exceptions))
    assert to_python(Expresser().term(member(x, piece))) == f"x not in {tuple(exceptions)}"


def test_scattered_members_are_listed():
    x, wanted = Algebra().symbol("x").poly, sorted(random.Random(0).sample(range(10_000), 300))
    (piece,) = pieces(from_values(wanted))
    assert to_python(Expresser().term(member(x, piece))) == f"x in {tuple(wanted)}"


def test_a_set_reads_back_as_itself_whole_and_in_pieces():
    rng, x = random.Random(0), Algebra().symbol("x").poly
    for _ in range(100):
        values, inside = random_set(rng)
        if values:
            whole = Expresser().term(member(x, values))
            parts = [Expresser().term(member(x, piece)) for piece in pieces(values)]
            assert {n for n in WINDOW if holds(whole, {"x": n})} == inside
            assert {n for n in WINDOW if all(holds(part, {"x": n}) for part in parts)} == inside
