"""Shows `p >= 0` by replacing variables with their bounds, and by cancelling terms against known relations."""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from ..checker.polynomials import Poly
from .families import degree, split, without
from .ledger import Ledger, content

MAX_RELATIONS = 3  # in one proof
MAX_NESTING = 40
TRIES = 300  # for one question


class Move(NamedTuple):
    """`scale*goal == rest + sum of products`, so `rest >= 0` is enough."""

    goal: Poly
    scale: int
    rest: Poly
    products: tuple[tuple[Poly, Poly], ...]


class Inequalities:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._families, self._ring = ledger, ledger.families, ledger.ring
        self._failures: dict[Poly, tuple[int, int]] = {}  # the ledger's version, and how many relations were allowed
        self._tries = self._nesting = 0
        self._near: dict[tuple[frozenset[int], bool], list[Poly]] = {}
        self._near_version = (0, 0)

    def prove(self, p: Poly, relations: int = MAX_RELATIONS) -> bool:
        ledger = self._ledger
        if ledger.holds(p):
            return True
        plain, self._tries = ledger.substituted(p), TRIES
        if any(self._prove(plain, allowed) for allowed in range(relations + 1)):
            ledger.carry(plain, p)
        return ledger.holds(p)

    def _prove(self, p: Poly, relations: int) -> bool:
        ledger = self._ledger
        if ledger.holds(p):
            return True
        if p.is_constant or self._failures.get(p, (-1, 0)) >= (ledger.version, relations):
            return False
        if (tight := p.tightened()) is not p:
            if self._prove(tight, relations):
                ledger.combine(p, (self._ring.number(content(p, tight)), tight))
            return ledger.holds(p)
        root = self._families.root(p)
        if root is not None and (least := ledger.least(root, p)) is not None and least >= 0:
            ledger.tabulate(root, p)
            return True
        self._tries -= 1
        if self._tries < 0 or self._nesting > MAX_NESTING or not ledger.effort.spend(len(p.terms)):
            return False
        if not ledger.has_example or (self._families.sample(p) or 0) >= 0:
            self._nesting += 1
            self._search(p, relations)
            self._nesting -= 1
        else:
            relations = MAX_RELATIONS
        if not ledger.holds(p) and self._tries >= 0:
            self._failures[p] = ledger.version, relations
        return ledger.holds(p)

    def _search(self, p: Poly, relations: int) -> None:
        for move, left in self._moves(p, relations):
            if move is not None and self._prove(move.rest, left):
                return self._make(move)
            if self._tries < 0:
                break
        return None

    def _make(self, move: Move) -> None:
        self._ledger.combine(move.goal, (self._ring.one, move.rest), *move.products, scale=move.scale)

    def _moves(self, p: Poly, relations: int) -> Iterator[tuple[Move | None, int]]:
        """Each with the number of relations that its rest may use."""
        bridges = self._ledger.bridges
        for variable in p.variables if bridges else ():
            if (root := self._families[variable].root) in bridges:
                yield self._by_relative(p, variable, bridges[root]), relations
                break
        if not relations:
            yield next(filter(None, (self._by_bound(p, variable) for variable in reversed(p.variables))), None), 0
            for variable in reversed(p.variables):
                for other in p.variables:
                    yield self._by_relative(p, variable, other), 0
            return
        for relation in self._relations_near(p):
            for move in self._by_relation(p, relation):
                yield move, relations - 1

    def _sign(self, p: Poly) -> int:
        return 1 if self._prove(p, 0) else -1 if self._prove(-p, 0) else 0

    def _by_bound(self, p: Poly, variable: int) -> Move | None:
        """If `p` only rises or only falls with a variable, it is least at one of its bounds."""
        coefficient, _ = split(p, variable)
        sign = self._sign(coefficient)
        if not sign or (bound := self._ledger.bound(variable, sign)) is None:
            return None
        factor = coefficient * sign
        return Move(p, 1, p - factor * bound, ((factor, bound),))

    def _by_relative(self, p: Poly, variable: int, other: int) -> Move | None:
        """The same with a bound in terms of another of its family, as in `(h + 1) // 2 <= 2 * ((h + 3) // 4)`."""
        own, theirs = self._families[variable], self._families[other]
        if variable == other or own.root != theirs.root or not own.slope or not theirs.slope:
            return None
        coefficient, _ = split(p, variable)
        if not (sign := self._sign(coefficient)):
            return None
        ledger, ratio = self._ledger, own.slope / theirs.slope
        gap = ledger.variable(variable) * ratio.denominator - ledger.variable(other) * ratio.numerator
        if (bound := ledger.floor(own.root, gap * sign)) is None:
            return None
        factor, bound = coefficient * sign, ledger.carry(bound, ledger.substituted(bound))
        return Move(p, ratio.denominator, p * ratio.denominator - factor * bound, ((factor, bound),))

    def _relations_near(self, p: Poly) -> list[Poly]:
        """Those over the same families first."""
        roots, of, ledger = self._families.roots(p), self._families.roots, self._ledger
        has_tests = any(map(self._families.is_test, p.variables))
        if self._near_version != (ledger.version, len(ledger.relations)):
            self._near_version, self._near = (ledger.version, len(ledger.relations)), {}
        if (roots, has_tests) not in self._near:
            near = [r for r in ledger.relations_with(roots) if not roots.isdisjoint(of(r))]
            near = [r for r in near if has_tests or not any(map(self._families.is_test, r.variables))]
            self._near[roots, has_tests] = sorted(near, key=lambda r: (len(of(r) - roots), len(roots - of(r))))
        return self._near[roots, has_tests]

    def _by_relation(self, p: Poly, relation: Poly) -> Iterator[Move]:
        for fact in dict.fromkeys([self.weakened(relation, self._families.roots(p)), relation]):
            scale, aligned, products = self._aligned(p, fact)
            for times, multiplier in self._multipliers(aligned, fact):
                scaled = tuple((factor * times, bound) for factor, bound in products)
                for factor, _ in scaled:
                    self._prove(factor, 0)
                yield Move(p, scale * times, aligned * times - multiplier * fact, (*scaled, (multiplier, fact)))

    def weakened(self, fact: Poly, roots: frozenset[int]) -> Poly:
        """What bounds leave of a fact, over only some families."""
        for variable in fact.variables:
            foreign = self._families[variable].root not in roots
            if foreign and variable in fact.variables and (move := self._by_bound(-fact, variable)):
                fact = self._ledger.tightened(self._ledger.combine(-move.rest, (self._ring.one, fact), *move.products))
        return fact

    def _aligned(self, p: Poly, fact: Poly) -> tuple[int, Poly, list[tuple[Poly, Poly]]]:
        """A move, without its goal, to the members of each family that the fact uses."""
        scale, products = 1, []
        for variable in p.variables:
            if variable not in fact.variables and variable in p.variables:
                moves = (self._by_relative(p, variable, other) for other in reversed(fact.variables))
                if move := next(filter(None, moves), None):
                    products = [*((factor * move.scale, bound) for factor, bound in products), *move.products]
                    scale, p = scale * move.scale, move.rest
        return scale, p, products

    def _multipliers(self, p: Poly, fact: Poly) -> Iterator[tuple[int, Poly]]:
        """`(a, b)` such that a term cancels in `a*p - b*fact`."""
        found: dict[tuple[int, Poly], None] = {}
        for ours, c in sorted(p.terms.items(), key=lambda term: -len(term[0])):
            for theirs, d in fact.terms.items():
                factor = without(ours, theirs)
                if factor is not None and theirs and (c > 0) == (d > 0):
                    common = gcd(c, d)
                    found[abs(d) // common, self._ring.poly({factor: abs(c) // common})] = None
        if found and degree(fact) > 1 and p.constant > 0 and fact.constant > 0:
            found[fact.constant, self._ring.number(p.constant)] = None
        return ((times, multiplier) for times, multiplier in found if self._prove(multiplier, 0))
