"""Solving a statement about one symbol exactly, as a set of that symbol's values."""

import math
from collections.abc import Callable
from itertools import pairwise

from ..algebra.budget import Budget
from ..algebra.formula import atoms_within
from ..algebra.intset import INF, MAX_PERIOD, NEG_INF, IntSet, Segment, between, from_segments, from_values
from ..algebra.polynomial import Atom, Poly
from ..algebra.valuation import Valuation
from ..knowledge.bounds import MONOTONE, UNBOUNDED, atom_bounds, bounds
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..terms.operations import TooLargeError

MAX_ENUMERATED = 4096
_EFFORT = 400_000
MAX_SEGMENTS = 12  # a set with more reads worse than the statement that it came from

UNIVARIATE: RuleSet[IntSet] = RuleSet("one symbol")


def solve_for(facts: Facts, x: Atom, body: Poly, values: IntSet) -> IntSet | None:
    """A set that agrees, within x's range, with "body is in values"."""
    try:
        solution = UNIVARIATE.first(facts, x, body, values)
    except TooLargeError:
        return None
    if solution is None or len(solution.segments) > MAX_SEGMENTS:
        return None
    return solution if solution.combines_with(facts.values(x)) else None


def _as_function(x: Atom, body: Poly) -> Callable[[int], int]:
    budget = Budget(body.algebra, _EFFORT)

    def function(n: int) -> int:
        if budget.is_spent:
            raise TooLargeError("too many values to try")
        return Valuation({x: n}).of(body)

    return function


@UNIVARIATE.add
def read_off_residues(facts: Facts, x: Atom, body: Poly, values: IntSet) -> IntSet | None:
    """A statement about (x + c) % m alone is a set of residues of x."""
    atom = body.atoms[-1]
    modulus = atom.divisor
    if not modulus or modulus > MAX_PERIOD or body is not atom.poly * modulus - x.poly:
        return None
    offset = (atom.args[0] - x.poly).value
    if offset is None:
        return None
    remainders = values.preimage(-1, offset) & between(0, modulus - 1)
    mask = sum((1 << s.hi + 1) - (1 << s.lo) for s in remainders.segments)
    return from_segments([Segment(NEG_INF, INF, modulus, Segment(0, 0, modulus, mask).window(offset, modulus))])


@UNIVARIATE.add
def solve_by_period(facts: Facts, x: Atom, body: Poly, values: IntSet) -> IntSet | None:
    """If p(x + m) == p(x) + s for all x, each residue by m has its own arithmetic progression of values."""
    period = _period(body, {})
    if period is None or period > MAX_ENUMERATED:
        return None
    function = _as_function(x, body)
    starts = [function(residue) for residue in range(period)]
    drift = function(period) - starts[0]
    if drift == 0:
        return from_segments([Segment(NEG_INF, INF, period, sum(1 << r for r, v in enumerate(starts) if v in values))])
    # Each residue's bit turns on at its first solution and off after its last.
    toggles: dict[int, int] = {}
    for residue, start in enumerate(starts):
        for steps in values.preimage(drift, start).segments:
            for place in (steps.lo * period + residue, steps.hi * period + residue + 1):
                toggles[place] = toggles.get(place, 0) ^ 1 << residue
    mask, segments, places = 0, [], sorted(toggles)
    for place, following in pairwise(places):
        mask ^= toggles[place]
        segments.append(Segment(place, following - 1, period, mask))
    return from_segments(segments)


def _period(poly: Poly, known: dict[Atom, int | None]) -> int | None:
    """A period over which it drifts by a constant, if it is linear in its symbol and in quotients by constants."""
    period = 1
    for monomial, _ in poly.terms:
        atom = monomial[0]
        if atom not in known:
            inner = _period(atom.args[0], known) if atom.divisor else None
            known[atom] = 1 if atom.kind == "symbol" else inner and inner * (atom.divisor or 1)
        own = known[atom]
        if own is None or len(monomial) > 1:
            return None
        period = math.lcm(period, own)
    return period


@UNIVARIATE.add
def bisect_monotone(facts: Facts, x: Atom, body: Poly, values: IntSet) -> IntSet | None:
    """If p only rises with x, the x at which p lies in a range form a range."""
    # Bisection visits points that fail the relations, so p must rise by x's range alone.
    domain, in_range = facts.values(x), facts.restricted((), [x])
    directions: dict[Atom, int | None] = {x: 1}
    for atom in atoms_within([body]):
        if atom is not x:
            directions[atom] = _atom_direction(in_range, atom, directions)
    direction = _direction(in_range, body, directions)
    if not direction or domain.lo is NEG_INF:
        return None
    function = _as_function(x, body * direction)
    segments = []
    for lo, hi, _, _ in values.preimage(direction, 0).segments:
        ends = [_first_reaching(function, target, domain) for target in (lo, hi + 1)]
        if ends[0] is None or ends[1] is None:
            return None
        if ends[0] is not INF:
            segments.append(Segment(ends[0], ends[1] - 1))
    return from_segments(segments)


def _first_reaching(function: Callable[[int], int], target: int, domain: IntSet) -> int | None:
    """A cut: the members from it on are those at which a rising function reaches the target."""
    if target is INF or (domain.hi is not INF and function(domain.hi) < target):
        return INF
    if function(domain.lo) >= target:
        return domain.lo
    below, above, step = domain.lo, domain.hi, 2
    while below + step < above and function(domain.nearest(below + step)) < target:
        step *= step
        if step.bit_length() > 4096:
            return None
    above = min(above, below + step)
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if function(domain.nearest(middle)) < target else (below, middle)
    return above


def _agreeing(directions: list[int | None]) -> int | None:
    distinct = set(directions) - {0}
    return 0 if not distinct else distinct.pop() if len(distinct) == 1 else None


def _scaled(direction: int | None, interval: tuple[int, int]) -> int | None:
    """The direction of something times a number in the interval."""
    if not direction:
        return direction
    return direction if interval[0] >= 0 else -direction if interval[1] <= 0 else None


def _direction(facts: Facts, poly: Poly, directions: dict[Atom, int | None]) -> int | None:
    """1 if it never falls as the symbol rises, -1 if it never rises, 0 if it is constant, None if unknown."""
    parts = []
    for monomial, coefficient in poly.terms:
        for position, atom in enumerate(monomial):
            direction = _scaled(directions[atom], (coefficient, coefficient))
            for other in monomial[:position] + monomial[position + 1 :]:
                direction = _scaled(direction, atom_bounds(facts, other))
            parts.append(direction)
    return _agreeing(parts)


def _atom_direction(facts: Facts, atom: Atom, directions: dict[Atom, int | None]) -> int | None:
    kind = atom.kind
    if kind in ("ite", "verbatim"):
        return None
    args = [_direction(facts, arg, directions) for arg in atom.args]
    box = [bounds(facts, arg) for arg in atom.args]
    if atom.sort == "float" or any(arg.sort == "float" for arg in atom.args):
        finite = UNBOUNDED not in (*box, atom_bounds(facts, atom))
        if not (finite and (kind in MONOTONE or kind == "const")):
            return None
    elif (kind == "isqrt" and box[0][0] < 0) or (kind == "pow" and (box[0][0] < 1 or box[1][0] < 0)):
        return None
    if kind == "mul":
        return _agreeing([_scaled(args[0], box[1]), _scaled(args[1], box[0])])
    if kind in ("floordiv", "truediv"):
        falling = _scaled(_scaled(args[1], box[0]), (-1, -1))
        return None if box[1][0] <= 0 <= box[1][1] else _agreeing([_scaled(args[0], box[1]), falling])
    signs = {"neg": (-1,), "sub": (1, -1), "gt": (1, -1), "ge": (1, -1), "lt": (-1, 1), "le": (-1, 1)}.get(kind, (1, 1))
    return _agreeing([_scaled(arg, (sign, sign)) for arg, sign in zip(args, signs, strict=False)])


@UNIVARIATE.add
def try_every_value(facts: Facts, x: Atom, body: Poly, values: IntSet) -> IntSet | None:
    """Over a small range, the solutions are the values that pass."""
    domain = facts.values(x)
    if domain.size > MAX_ENUMERATED:
        return None
    function = _as_function(x, body)
    passing = [n for n in domain if function(n) in values]
    return from_values(passing)
