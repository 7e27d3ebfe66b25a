"""What atoms mean, as inequalities that linear reasoning can use."""

import math
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from ..algebra.polynomial import Atom, Poly
from ..knowledge.bounds import UNBOUNDED, atom_bounds, bounds
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import nonnegative
from ..rewrite.floats import exact_value

_MAX_PAIRED = 8
_ROUNDINGS = ("floor", "ceil", "trunc", "round")

# Each takes an atom and returns polynomials that are never negative.
AXIOMS: RuleSet[list[Poly]] = RuleSet("axioms")
# Each takes two atoms of one kind, and is true if the first is at most the second.
ORDERINGS: RuleSet[bool] = RuleSet("orderings")


def axioms(facts: Facts, atoms: list[Atom]) -> list[Poly]:
    found = [lemma for atom in atoms for lemma in AXIOMS.first(facts, atom) or ()]
    # The axioms of a quotient by a constant say all there is to say about it.
    paired = [atom for atom in atoms if atom.args and atom.sort == "int" and not atom.divisor][-_MAX_PAIRED:]
    return found + [b.poly - a.poly for a, b in permutations(paired, 2) if _are_ordered(facts, a, b)]


@AXIOMS.add
def remainder_is_small(facts: Facts, atom: Atom) -> list[Poly] | None:
    """0 <= n - d*(n // d) < d for d > 0."""
    if atom.kind != "floordiv" or atom.sort != "int" or bounds(facts, atom.args[1])[0] <= 0:
        return None
    excess = atom.args[0] - atom.args[1] * atom.poly
    return [excess, atom.args[1] - excess - 1]


@AXIOMS.add
def extreme_bounds_its_options(facts: Facts, atom: Atom) -> list[Poly] | None:
    """min(a, b) <= a <= max(a, b)."""
    if atom.kind not in ("min", "max") or atom.sort != "int":
        return None
    return [(atom.poly - option) * (1 if atom.kind == "max" else -1) for option in atom.args]


class _Near(NamedTuple):
    """A number within `error` of `top / bottom`. Before its last step was rounded, it was within `inner`."""

    top: Poly
    bottom: int
    inner: Fraction
    error: Fraction

    def room(self, whole: Poly, sign: int, slack: Fraction, strictly: bool = False) -> Poly:
        """Not negative if `sign*(top / bottom - whole) + slack` is not, or with `strictly` is positive."""
        spare = slack * self.bottom
        return (self.top - whole * self.bottom) * sign + (math.ceil(spare) - 1 if strictly else math.floor(spare))


def _near(facts: Facts, number: Poly) -> _Near | None:
    if exact := exact_value(facts, number):
        return _Near(*exact, Fraction(0), Fraction(0))
    atom = number.atoms[0]
    if UNBOUNDED in (atom_bounds(facts, atom), *(bounds(facts, arg) for arg in atom.args if isinstance(arg, Poly))):
        return None
    if atom.kind == "const":
        top, bottom = atom.payload.as_integer_ratio()
        return _Near(facts.algebra.const(top), bottom, Fraction(0), Fraction(0))
    key = "near", atom
    if key not in facts.simplified:
        step = _near_step(facts, atom)
        size = _size(facts, number)
        precision = 1 << (23 if atom.kind == "float32" else 52)
        rounding = max(size, Fraction(1, 1 << 64)) / precision
        # Only where whole numbers are exact does rounding never pass one.
        facts.simplified[key] = step and _Near(*step[:2], step[2] + rounding * (size >= precision), step[2] + rounding)
    return facts.simplified[key]


def _size(facts: Facts, number: Poly) -> Fraction:
    return Fraction(max(map(abs, bounds(facts, number))))


def _near_step(facts: Facts, atom: Atom) -> tuple[Poly, int, Fraction] | None:
    """(top, bottom, error) for one step on its actual arguments, were it not rounded."""
    if atom.kind not in ("float", "float32", "add", "sub", "mul", "truediv"):
        return None
    a, b = _near(facts, atom.args[0]), _near(facts, atom.args[-1])
    if a is None or b is None:
        return None
    if atom.kind in ("add", "sub"):
        top = (a.top * b.bottom).plus(b.top, a.bottom if atom.kind == "add" else -a.bottom)
        return top, a.bottom * b.bottom, a.error + b.error
    if atom.kind == "mul":
        error = _size(facts, atom.args[0]) * b.error + (_size(facts, atom.args[1]) + b.error) * a.error
        return a.top * b.top, a.bottom * b.bottom, error
    if atom.kind == "truediv":
        d = b.top.value
        if not d or b.error:
            return None
        return a.top * (b.bottom if d > 0 else -b.bottom), a.bottom * abs(d), a.error * b.bottom / abs(d)
    return a.top, a.bottom, a.error


@AXIOMS.add
def rounding_stays_close(facts: Facts, atom: Atom) -> list[Poly] | None:
    """x - 1 < floor(x) <= x, and likewise for the others, where x is a fraction give or take its rounding errors."""
    x = _near(facts, atom.args[0]) if atom.kind in _ROUNDINGS else None
    if x is None:
        return None
    if atom.kind == "round":
        return [x.room(atom.poly, sign, x.error + Fraction(1, 2)) for sign in (1, -1)]
    lo, hi = bounds(facts, atom.args[0])
    truncates = atom.kind == "trunc"
    at_most = {1: atom.kind == "floor" or (truncates and lo >= 0), -1: atom.kind == "ceil" or (truncates and hi <= 0)}
    return [
        x.room(atom.poly, sign, x.error) if tight else x.room(atom.poly, sign, x.inner + 1, strictly=True)
        for sign, tight in at_most.items()
    ]


@AXIOMS.add
def floats_compare_like_fractions(facts: Facts, atom: Atom) -> list[Poly] | None:
    """If x <= y for floats, their fractions are so too, give or take their rounding errors."""
    if atom.kind not in ("lt", "le", "gt", "ge", "eq", "ne"):
        return None
    false_at_most, true_at_least = atom_bounds(facts, atom)[1] == 0, atom_bounds(facts, atom)[0] == 1
    x, y = (_near(facts, arg) for arg in atom.args)
    if x is None or y is None or false_at_most == true_at_least:
        return None
    if atom.kind in ("eq", "ne"):
        signs = (1, -1) if true_at_least == (atom.kind == "eq") else ()
    else:
        signs = (1,) if true_at_least == (atom.kind in ("gt", "ge")) else (-1,)
    slack = math.floor((x.error + y.error) * x.bottom * y.bottom)
    return [(x.top * y.bottom - y.top * x.bottom) * sign + slack for sign in signs] or None


def _at_most(facts: Facts, a: Poly, b: Poly) -> bool:
    if a is b or (a.sort == b.sort == "int" and nonnegative(facts, b - a)):
        return True
    return a.atom is not None and b.atom is not None and _are_ordered(facts, a.atom, b.atom)


def _are_ordered(facts: Facts, a: Atom, b: Atom) -> bool:
    key = "ordered", a, b
    if key not in facts.simplified:
        facts.simplified[key] = a.kind == b.kind and bool(ORDERINGS.first(facts, a, b))
    return facts.simplified[key]


@ORDERINGS.add
def steps_keep_order(facts: Facts, a: Atom, b: Atom) -> bool | None:
    """A step that never falls as its arguments rise keeps their order, rounded or not. So does a / d as d falls."""
    if a.kind not in ("float", "float32", "sqrt", "isqrt", "add", "mul", "floordiv", "truediv", *_ROUNDINGS):
        return None
    parts = (a.poly, b.poly, *a.args, *b.args)
    has_floats = any(part.sort == "float" for part in parts)
    if has_floats and (a.kind == "floordiv" or any(bounds(facts, part) == UNBOUNDED for part in parts)):
        return None
    lows = [min(bounds(facts, x)[0], bounds(facts, y)[0]) for x, y in zip(a.args, b.args, strict=True)]
    if a.kind in ("floordiv", "truediv"):
        if lows[1] <= 0 or (lows[0] < 0 and a.args[1] is not b.args[1]):
            return None
        return (_at_most(facts, a.args[0], b.args[0]) and _at_most(facts, b.args[1], a.args[1])) or None
    if a.kind in ("isqrt", "mul") and min(lows) < 0:
        return None
    return all(_at_most(facts, x, y) for x, y in zip(a.args, b.args, strict=True)) or None
