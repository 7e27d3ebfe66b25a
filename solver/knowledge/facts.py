"""What is known so far: a conjunction in solved form. `new_facts.py` changes it; the others read it."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

from ..algebra.formula import Formula, Member, member
from ..algebra.intset import EVERYTHING, IntSet
from ..algebra.polynomial import Algebra, Atom, Poly
from ..algebra.valuation import Valuation

# The numbers of the assertions that a fact came from. A symbol's domain comes from none.
Origins = tuple[int, ...]
_MAX_DOUBTED = 4


class Known(NamedTuple):
    """The values that a body can take, and each assertion's share in narrowing them."""

    values: IntSet
    shares: tuple[tuple[IntSet, Origins], ...]

    def narrowed(self, values: IntSet, origins: Origins) -> "Known":
        latest, its_origins = self.shares[-1]
        superseded = bool(its_origins) and latest.is_range and values <= latest
        return Known(self.values & values, (*(self.shares[:-1] if superseded else self.shares), (values, origins)))

    def origins_of(self, wanted: IntSet) -> Origins:
        """Assertions that are enough to keep the body within `wanted`, none of them idle."""
        if len(self.shares) == 1:
            return self.shares[0][1]
        (latest, its_origins), domain = self.shares[-1], self.shares[0]
        if len(self.shares) == 2 and not domain[1] and its_origins and latest <= wanted and not domain[0] <= wanted:
            return its_origins
        escaping, used = ~wanted, []
        for values, share in self.shares:
            if not share:
                escaping &= values
        left = escaping
        for values, share in reversed(self.shares):
            if share and not left <= values:
                left, used = left & values, [(values, share), *used]
        for entry in reversed(used[-_MAX_DOUBTED:]):
            others = [other for other in used if other is not entry]
            if not reduce(operator.and_, [values for values, _ in others], escaping):
                used = others
        return tuple(origin for _, share in used for origin in share)


class Definition(NamedTuple):
    poly: Poly
    origins: Origins


class Facts:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.definitions: dict[Atom, Definition] = {}  # symbols that were solved for
        self.ranges: dict[Atom, Known] = {}  # the other symbols
        self.relations: dict[Poly, Known] = {}  # bodies that are more than a symbol
        self.clauses: dict[Formula, Origins] = {}  # whatever fits nowhere else, mostly disjunctions
        self.equations: dict[Atom, tuple[Poly, ...]] = {}  # relations with one value, by their leading atom
        self.conflict: Origins | None = None  # set by the assertion that leaves no point
        self.changed: set[Atom] = set()  # symbols whose relations and clauses may simplify further
        self.in_use: list[Poly] = []  # the equations that are being applied just now
        # For an atom that follows one symbol: that symbol's values, and the atom's simplest form under them.
        self.lasting_forms: dict[Atom, tuple[IntSet, Poly]] = {}
        self.tied: set[Atom] = set()  # symbols that have had a relation that can change such a form
        self.forget()

    def forget(self) -> None:
        """Drops what was derived. It stays true as facts are added, but not when one is taken out."""
        self.simplified: dict[Any, Any] = {}
        self.bounds: dict[Poly | Atom, tuple[int, int]] = {}
        self.proved: dict[Poly, bool] = {}
        self.corners: dict[tuple[int, int], Valuation] = {}

    def copy(self) -> "Facts":
        other = Facts(self.algebra)
        other.definitions, other.ranges = self.definitions.copy(), self.ranges.copy()
        other.relations, other.clauses = self.relations.copy(), self.clauses.copy()
        other.equations, other.conflict, other.changed = self.equations.copy(), self.conflict, self.changed.copy()
        other.tied, other.lasting_forms = self.tied.copy(), self.lasting_forms.copy()
        return other

    def restricted(self, constraints: Iterable[Formula], symbols: Iterable[Atom]) -> "Facts":
        """Some of the relations and clauses, and the ranges of their symbols."""
        part = Facts(self.algebra)
        part.ranges = {symbol: self.ranges[symbol] for symbol in symbols if symbol in self.ranges}
        for formula in constraints:
            if formula in self.clauses:
                part.clauses[formula] = ()
            elif isinstance(formula, Member):
                part.relations[formula.body] = self.relations[formula.body]
                part.tied |= formula.symbols & self.tied
                lead = formula.body.terms[-1][0][0]
                if formula.body in self.equations.get(lead, ()):
                    part.equations[lead] = (*part.equations.get(lead, ()), formula.body)
        return part

    def grant(self, symbol: Atom, domain: IntSet) -> None:
        """Gives a new symbol its domain."""
        self.ranges[symbol] = Known(domain, ((domain, ()),))
        if not domain:
            self.conflict = ()

    def values(self, symbol: Atom) -> IntSet:
        known = self.ranges.get(symbol)
        return EVERYTHING if known is None else known.values

    def known(self, body: Poly) -> Known | None:
        symbol = body.symbol
        return self.relations.get(body) if symbol is None else self.ranges.get(symbol)

    def constraints(self) -> list[Formula]:
        """The relations and clauses."""
        return [*(member(body, known.values) for body, known in self.relations.items()), *self.clauses]
