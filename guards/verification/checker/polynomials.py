"""Polynomials with integer coefficients, over variables that each have one integer value at any input."""

from collections.abc import Mapping
from contextlib import suppress
from math import gcd
from types import MappingProxyType
from typing import Literal, NamedTuple

from ....solver.terms.operations import TooLargeError
from .calls import Label, outcome

Kind = Literal["free", "test", "quotient", "call"]
Monomial = tuple[int, ...]  # the numbers of its variables, sorted, with repeats for powers

MAX_DEPTH = 24  # of variables within variables; a deeper one is made free, so that walking them may recurse


class Variable(NamedTuple):
    """A `test` is 1 if its argument is at least 0, and else 0. A `quotient` is `n // d`, or 0 if `d` is 0.

    A `call` is the `outcome` of its label and arguments. Of a `free` one nothing is known.
    """

    kind: Kind
    label: Label
    args: tuple["Poly", ...]
    depth: int


class Poly:
    """Immutable. Equal polynomials of a ring are one object, which only the ring makes."""

    __slots__ = ("constant", "is_constant", "ring", "terms", "variables", "weight")

    def __init__(self, ring: "Ring", terms: dict[Monomial, int]) -> None:
        self.ring, self.terms = ring, MappingProxyType(terms)
        self.variables = tuple(sorted({variable for monomial in terms for variable in monomial}))
        if self.variables and not 0 <= self.variables[0] <= self.variables[-1] < len(ring.variables):
            raise LookupError("no such variable")  # so none is defined by itself
        self.constant, self.is_constant = terms.get((), 0), not self.variables
        self.weight = sum([1 + len(monomial) + c.bit_length() // 64 for monomial, c in terms.items()])

    def __add__(self, other: "Poly | int") -> "Poly":
        return self.ring.sums.get((self, other, 1)) or self._plus(other, 1)

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self.ring.sums.get((self, other, -1)) or self._plus(other, -1)

    def __mul__(self, other: "Poly | int") -> "Poly":
        return self.ring.products.get((self, other)) or self._times(other)

    def __neg__(self) -> "Poly":
        return self * -1

    def __invert__(self) -> "Poly":
        """`-1 - p`, as for integers. Exactly one of `p` and `~p` is at least 0."""
        return self.ring.minus_one - self

    def _plus(self, other: "Poly | int", sign: int) -> "Poly":
        terms = self.terms.copy()
        for monomial, c in other.terms.items() if isinstance(other, Poly) else [((), other)]:
            terms[monomial] = terms.get(monomial, 0) + sign * c
        return self.ring.sums.setdefault((self, other, sign), self.ring.poly(terms))

    def _times(self, other: "Poly | int") -> "Poly":
        terms: dict[Monomial, int] = {}
        for right, d in other.terms.items() if isinstance(other, Poly) else [((), other)]:
            for left, c in self.terms.items():
                monomial = tuple(sorted(left + right)) if right else left
                terms[monomial] = terms.get(monomial, 0) + c * d
        return self.ring.products.setdefault((self, other), self.ring.poly(terms))

    def tightened(self) -> "Poly":
        """At least 0 exactly where this one is: `2*x - 3` gives `x - 2`."""
        common = gcd(*[c for monomial, c in self.terms.items() if monomial])
        return self if common <= 1 else self.ring.poly({monomial: c // common for monomial, c in self.terms.items()})


class Ring:
    """Makes polynomials and variables, and remembers its arithmetic. It knows no facts."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.sums: dict[tuple[Poly, Poly | int, int], Poly] = {}
        self.products: dict[tuple[Poly, Poly | int], Poly] = {}
        self._polys: dict[frozenset[tuple[Monomial, int]], Poly] = {}
        self._named: dict[tuple[Kind, Label, tuple[Poly, ...]], Poly] = {}
        self._tests: dict[Poly, Poly] = {}
        self.zero, self.one, self.minus_one = (self.poly({(): value}) for value in (0, 1, -1))

    def poly(self, terms: Mapping[Monomial, int]) -> Poly:
        kept = dict(terms) if all(terms.values()) else {monomial: c for monomial, c in terms.items() if c}
        key = frozenset(kept.items())
        return self._polys.get(key) or self._polys.setdefault(key, Poly(self, kept))

    def number(self, value: int) -> Poly:
        return self.zero + value

    def symbol(self, name: str) -> Poly:
        return self.variable("free", ("symbol", name))

    def call(self, label: Label, *args: Poly) -> Poly:
        if all(arg.is_constant for arg in args):
            with suppress(TooLargeError):
                return self.number(outcome(label, [arg.constant for arg in args]))
        return self.variable("call", label, *args)

    def test(self, p: Poly) -> Poly:
        """1 where `p >= 0`, and else 0."""
        if p not in self._tests:
            if p.is_constant:
                self._tests[p] = self.one if p.constant >= 0 else self.zero
            elif p.terms[max(p.terms)] < 0:  # so that a condition and its opposite share a variable
                self._tests[p] = self.one - self.test(~p)
            else:
                self._tests[p] = self.variable("test", (), p.tightened())
        return self._tests[p]

    def quotient(self, n: Poly, d: Poly) -> Poly:
        """`n // d`, or 0 where `d` is 0."""
        if d.is_constant and d.constant <= 0:
            return self.quotient(-n, -d) if d.constant else self.zero
        if d.is_constant and n.is_constant:
            return self.number(n.constant // d.constant)
        return n if d is self.one else self.variable("quotient", (), n, d)

    def variable(self, kind: Kind, label: Label, *args: Poly) -> Poly:
        """The same one for the same arguments."""
        depth = 0 if kind == "free" else 1 + max([self.variables[v].depth for p in args for v in p.variables] or [0])
        if depth > MAX_DEPTH:
            return self.variable("free", (kind, *label), *args)
        if (kind, label, args) not in self._named:
            self.variables.append(Variable(kind, label, args, depth))
            self._named[kind, label, args] = self.poly({(len(self.variables) - 1,): 1})
        return self._named[kind, label, args]
