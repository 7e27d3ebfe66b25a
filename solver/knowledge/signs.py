"""Proving that a polynomial is never negative, from the ranges of symbols and what each atom means."""

from collections.abc import Iterator

from ..algebra.factors import factor
from ..algebra.intset import INF, NEG_INF
from ..algebra.polynomial import Atom, Poly
from ..algebra.valuation import Valuation
from ..terms.operations import TooLargeError
from .bounds import atom_bounds, bounds
from .facts import Facts
from .rule_set import RuleSet

MAX_STEPS = 60
_FAR = 1 << 40
# (pattern, nudge). Bit i sends the symbols with serial number i, modulo 8, far up. The rest stay by their lower bounds.
_CORNERS = [(0, 0), (255, 0), (0, 1), (0x55, 0), (0xAA, 1), (0x33, 2), (0xCC, 0), (0x0F, 3), (0xF0, 0), (255, 1)]

QUICK_SIGN_RULES: RuleSet[bool] = RuleSet("sign at a glance")
SIGN_RULES: RuleSet[bool] = RuleSet("sign")


class Proof:
    """One attempt, with its budget."""

    def __init__(self, facts: Facts, steps: int = MAX_STEPS) -> None:
        self.facts, self.steps = facts, steps

    def nonnegative(self, poly: Poly) -> bool:
        facts = self.facts
        lo, hi = bounds(facts, poly)
        if lo >= 0 or hi < 0:
            return lo >= 0
        verdict = facts.proved.get(poly)
        if verdict is None:
            if has_tight_bounds(facts, poly):
                return False
            self.steps -= 1 + len(poly.terms) * (poly.degree - 1) // 64
            if self.steps < 0:
                return False
            facts.proved[poly] = False
            verdict = facts.proved[poly] = not _fails_at(facts, poly, 0, 2) and self._by_rules(poly)
        return verdict

    def _by_rules(self, poly: Poly) -> bool:
        if QUICK_SIGN_RULES.first(self, poly):
            return True
        return not _fails_at(self.facts, poly, 2, len(_CORNERS)) and bool(SIGN_RULES.first(self, poly))

    def sign(self, poly: Poly) -> int:
        """1 if never negative, -1 if never positive, else 0."""
        return 1 if self.nonnegative(poly) else -1 if self.nonnegative(-poly) else 0


def nonnegative(facts: Facts, poly: Poly) -> bool:
    return Proof(facts).nonnegative(poly)


def has_tight_bounds(facts: Facts, poly: Poly) -> bool:
    """Whether each symbol pulls it one way only. It then reaches its interval's ends, and no proof can do better."""
    pulls: dict[Atom, bool] = {}
    for monomial, coefficient in poly.terms:
        rises = coefficient > 0
        for atom in monomial:
            symbol = atom.follows
            if symbol is None or pulls.setdefault(symbol, rises) is not rises:
                return False
            if len(monomial) > 1 and atom_bounds(facts, atom)[0] < 0:
                return False
    return True


def strict_sign(facts: Facts, poly: Poly) -> int:
    """1 if always positive, -1 if always negative, else 0."""
    if bounds(facts, poly)[0] > 0 or nonnegative(facts, poly - 1):
        return 1
    return -1 if nonnegative(facts, -poly - 1) else 0


def tight_bounds(facts: Facts, poly: Poly) -> tuple[int, int]:
    """Interval arithmetic misses that the terms of `n - 8*(n // 8)` cancel, so proofs narrow its result."""
    return _lower_bound(facts, poly), -_lower_bound(facts, -poly)


def _lower_bound(facts: Facts, poly: Poly) -> int:
    proved, greatest = bounds(facts, poly)
    if len(poly.terms) < 2 or (proved < -_FAR and not nonnegative(facts, poly + _FAR)):
        return proved
    proved, unproved = max(proved, -_FAR), min(greatest, _FAR) + 1
    probe = proved + 1  # the interval is mostly right, which one failed proof shows
    while unproved - proved > 1:
        proved, unproved = (probe, unproved) if nonnegative(facts, poly - probe) else (proved, probe)
        probe = (proved + unproved) // 2
    return proved


class _Corner(Valuation):
    __slots__ = ("facts", "nudge", "pattern")

    def __init__(self, facts: Facts, pattern: int, nudge: int) -> None:
        super().__init__()
        self.facts, self.pattern, self.nudge = facts, pattern, nudge

    def unknown(self, symbol: Atom) -> int:
        values = self.facts.values(symbol)
        far = self.pattern >> symbol % 8 & 1
        return values.nearest(_FAR + self.nudge if far else max(values.lo, -_FAR) + self.nudge)


def _fails_at(facts: Facts, poly: Poly, first: int, stop: int) -> bool:
    """Most goals that are false are false at an extreme, and trying one costs far less than a failed proof."""
    try:
        for corner in _CORNERS[first:stop]:
            if corner not in facts.corners:
                facts.corners[corner] = _Corner(facts, *corner)
            if facts.corners[corner].of(poly) < 0:
                return True
    except TooLargeError:
        pass
    return False


@QUICK_SIGN_RULES.add
def shift_to_lower_bounds(proof: Proof, poly: Poly) -> bool | None:
    """With each atom written as its lower bound plus a natural, p >= 0 if the negative terms cannot outweigh."""
    if poly.degree > 6:
        return None
    shifted: dict[tuple[Atom, ...], int] = {(): poly.const}
    widths = {}
    for monomial, coefficient in poly.terms:
        expansion: list[tuple[tuple[Atom, ...], int]] = [((), coefficient)]
        for atom in monomial:
            lo, hi = atom_bounds(proof.facts, atom)
            if lo is NEG_INF:
                return None
            widths[atom] = hi - lo
            expansion = [((*m, atom), c) for m, c in expansion] + [(m, c * lo) for m, c in expansion if lo]
        for m, c in expansion:
            shifted[m] = shifted.get(m, 0) + c
    least = shifted.pop(())
    for monomial, coefficient in shifted.items():
        if coefficient < 0:
            for atom in monomial:
                coefficient *= widths[atom]
            least += coefficient
    return least >= 0 or None


@SIGN_RULES.add
def multiply_signs(proof: Proof, poly: Poly) -> bool | None:
    """f*g + c >= 0 if f*g >= 0 by its factors' signs and c >= 0; or if f >= 1 and g + c >= 0 with c < 0."""
    scale, factors, rest = factor(poly)
    if len(factors) < 2:
        return None
    first, others = factors[0], poly.algebra.const(scale)
    for other in factors[1:]:
        others *= other
    if rest < 0:
        return (proof.nonnegative(first - 1) and proof.nonnegative(others + rest)) or None
    if first in factors[1:] and len(factors) == 2:
        return scale > 0 or None
    sign = proof.sign(first)
    return (sign != 0 and proof.nonnegative(others * sign)) or None


@SIGN_RULES.add
def try_each_option(proof: Proof, poly: Poly) -> bool | None:
    """p >= 0 if that holds with a min, max or if-then-else replaced by each of its options."""
    for atom in reversed(poly.atoms):
        if atom.kind in ("min", "max", "ite", "group"):
            options = atom.args[atom.kind == "ite" :]
            return all(proof.nonnegative(poly.substitute({atom: option})) for option in options) or None
    return None


@SIGN_RULES.add
def relax_an_atom(proof: Proof, poly: Poly) -> bool | None:
    """A*t + B >= 0 if A >= 0, k*t >= L with k > 0, and A*L + k*B > -k; likewise for A <= 0 and k*t <= L."""
    for atom in reversed(poly.atoms[-6:]):
        slope, rest = poly.split(atom)
        sign = proof.sign(slope)
        if sign == 0:
            continue
        for scale, limit in _limits(proof, atom, sign, poly):
            if proof.nonnegative(slope * limit + rest * scale + scale - 1):
                return True
    return None


def _limits(proof: Proof, atom: Atom, sign: int, goal: Poly) -> Iterator[tuple[Poly, Poly]]:
    """Pairs (k, L) with k > 0 and k*atom >= L, or <= L for a negative sign."""
    one = goal.algebra.const(1)
    for other in reversed(goal.atoms):
        if (coarser := _as_quotient_of(atom, other)) is not None:
            ratio, offset = coarser
            yield one, other.poly * ratio - offset + (ratio - 1) * (sign < 0)
    if atom.kind == "floordiv":
        dividend, divisor = atom.args
        if proof.nonnegative(-divisor - 1):
            dividend, divisor = -dividend, -divisor
        if proof.nonnegative(divisor - 1):
            yield divisor, dividend if sign < 0 else dividend - divisor + 1
            if sign < 0 and divisor.terms and proof.nonnegative(dividend):
                yield one * max(bounds(proof.facts, divisor)[0], 1), dividend
    elif atom.kind == ("max" if sign > 0 else "min"):
        yield from ((one, option) for option in atom.args)
    elif atom.kind == "isqrt" and sign < 0 and proof.nonnegative(atom.args[0]):
        yield one, atom.args[0]
    end = atom_bounds(proof.facts, atom)[sign < 0]
    if NEG_INF < end < INF:
        yield one, one * end


def _as_quotient_of(fine: Atom, coarse: Atom) -> tuple[int, int] | None:
    """(r, s) such that `coarse` is `(fine + s) // r`."""
    if not coarse.divisor or coarse is fine:
        return None
    inner, divisor = (fine.args[0], fine.divisor) if fine.divisor else (fine.poly, 1)
    gap = coarse.args[0].const - inner.const
    if coarse.args[0].terms != inner.terms or coarse.divisor % divisor or gap % divisor:
        return None
    return coarse.divisor // divisor, gap // divisor


@SIGN_RULES.add
def bound_a_root(proof: Proof, poly: Poly) -> bool | None:
    """With r = isqrt(n) and n >= 0, r*r <= n <= r*r + 2*r."""
    for monomial, coefficient in poly.terms:
        root = monomial[0]
        if root.kind == "isqrt" and monomial == (root, root) and proof.nonnegative(root.args[0]):
            excess = root.poly * root.poly - root.args[0] + root.poly * (2 * (coefficient > 0))
            return proof.nonnegative(poly - excess * coefficient) or None
    return None
