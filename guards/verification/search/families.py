"""Which variables are functions of one other, and plain arithmetic on polynomials. None of it depends on facts."""

from fractions import Fraction
from math import gcd, prod
from typing import NamedTuple

from ....solver import Point
from ..checker.polynomials import Monomial, Poly, Ring

MAX_PERIOD = 1024


class Kin(NamedTuple):
    """A variable's family is a root, with the tests and the quotients by constants that are built on it alone."""

    root: int
    slope: Fraction  # how fast it grows with the root, on average
    sources: frozenset[int]  # itself and every variable within it


class Families:
    def __init__(self, ring: Ring, example: Point) -> None:
        self._ring, self._example = ring, example
        self._kin: dict[int, Kin] = {}
        self._roots: dict[Poly, frozenset[int]] = {}
        self._sources: dict[Poly, frozenset[int]] = {}
        self._samples: dict[int, int | None] = {}

    def __getitem__(self, number: int) -> Kin:
        return self._kin.get(number) or self._kin.setdefault(number, self._kin_of(number))

    def roots(self, p: Poly) -> frozenset[int]:
        if p not in self._roots:
            self._roots[p] = frozenset([self[variable].root for variable in p.variables])
        return self._roots[p]

    def root(self, p: Poly) -> int | None:
        """That of all its variables, if they have the same and it is a number rather than a truth."""
        if len(roots := self.roots(p)) != 1:
            return None
        [root] = roots
        return None if self.is_test(root) else root

    def sources(self, p: Poly) -> frozenset[int]:
        if p not in self._sources:
            self._sources[p] = frozenset[int]().union(*[self[variable].sources for variable in p.variables])
        return self._sources[p]

    def is_test(self, number: int) -> bool:
        return self._ring.variables[number].kind == "test"

    def sample(self, p: Poly) -> int | None:
        """Its value at the example, if that is known."""
        values = {variable: self._sample_of(variable) for variable in p.variables}
        if None in values.values():
            return None
        return sum([c * prod([values[variable] or 0 for variable in monomial]) for monomial, c in p.terms.items()])

    def _sample_of(self, number: int) -> int | None:
        if number not in self._samples:
            kind, label, args, _ = self._ring.variables[number]
            match kind, label, [self.sample(arg) for arg in args if kind != "free"]:
                case "free", ("symbol", str(name)), _:
                    value = self._example.get(name)
                case "test", _, [int(argument)]:
                    value = int(argument >= 0)
                case "quotient", _, [int(n), int(d)]:
                    value = d and n // d
                case _:
                    value = None
            self._samples[number] = None if value is None or value.bit_length() > 4096 else value
        return self._samples[number]

    def _kin_of(self, number: int) -> Kin:
        kind, _, args, _ = self._ring.variables[number]
        sources = frozenset([number]).union(*[self[v].sources for p in args if kind != "free" for v in p.variables])
        if kind in ("test", "quotient") and (root := self.root(args[0])) is not None and degree(args[0]) == 1:
            if kind == "test":
                return Kin(root, Fraction(0), sources)
            if args[1].is_constant:
                slopes = [c * self[monomial[0]].slope for monomial, c in args[0].terms.items() if monomial]
                slope = sum(slopes, Fraction(0)) / args[1].constant
                if max(slope.denominator, args[1].constant) <= MAX_PERIOD:
                    return Kin(root, slope, sources)
        return Kin(number, Fraction(1), sources)


def degree(p: Poly) -> int:
    return max(map(len, p.terms), default=0)


def without(monomial: Monomial, factor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for variable in factor:
        if variable not in rest:
            return None
        rest.remove(variable)
    return tuple(rest)


def split(p: Poly, variable: int) -> tuple[Poly, Poly]:
    """`(c, rest)` with `p == c*variable + rest`, where `rest` lacks the variable."""
    coefficient, rest = {}, {}
    for monomial, c in p.terms.items():
        if variable in monomial:
            place = monomial.index(variable)
            coefficient[monomial[:place] + monomial[place + 1 :]] = c
        else:
            rest[monomial] = c
    return p.ring.poly(coefficient), p.ring.poly(rest)


def leading(p: Poly) -> Monomial:
    return max(p.terms, key=lambda monomial: (len(monomial), monomial[::-1]))


def long_division(n: Poly, d: Poly, head: Monomial | None = None) -> tuple[Poly, Poly]:
    """`(q, r)` with `n == q*d + r`. Only terms that the head, a term of `d`, divides exactly are taken out."""
    head, quotient = head or leading(d), n.ring.zero
    for _ in range(2 * len(n.terms) + 8):
        factors = ((without(monomial, head), c) for monomial, c in n.terms.items() if c % d.terms[head] == 0)
        part = n.ring.poly({factor: c // d.terms[head] for factor, c in factors if factor is not None})
        if part is n.ring.zero or n.weight > 1000:
            break
        quotient, n = quotient + part, n - part * d
    return quotient, n


def common_factor(n: Poly, d: Poly) -> tuple[Poly, Poly, Poly]:
    """The largest term that divides both, and what it leaves of each."""
    factor, monomials = (), [*n.terms, *d.terms]
    for variable in monomials[0]:
        if all(without(monomial, (*factor, variable)) is not None for monomial in monomials):
            factor = (*factor, variable)
    number = gcd(*n.terms.values(), *d.terms.values())
    n, d = (p.ring.poly({without(m, factor) or (): c // number for m, c in p.terms.items()}) for p in (n, d))
    return n.ring.poly({factor: number}), n, d
