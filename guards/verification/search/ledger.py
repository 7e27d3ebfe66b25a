"""The steps so far, and what they have shown: facts, equations for variables, and the values that are left to each."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

from ..checker.polynomials import Poly, Ring
from ..checker.replay import Step
from ..checker.runs import Line, NoTableError, Run, all_integers, table
from ..checker.translation import MAX_WEIGHT
from .families import Families, split


@dataclass
class Effort:
    """The work that is left, counted so that a rerun finds the same."""

    left: int

    def spend(self, amount: int) -> bool:
        self.left -= amount
        return self.left > 0

    @contextmanager
    def at_most(self, amount: int) -> Iterator[None]:
        kept = max(self.left - amount, 0)
        self.left -= kept
        yield
        self.left += kept


class Ledger:
    def __init__(self, ring: Ring, families: Families, effort: Effort) -> None:
        self.ring, self.families, self.effort = ring, families, effort
        self.steps: list[Step] = []
        self.known: set[Poly] = set()
        self.values: dict[int, Poly] = {}  # what a variable is known to equal
        self.runs: dict[int, list[Run]] = {}
        self.relations: dict[Poly, int] = {}  # the facts that runs do not hold, each with the version that it made
        self._mentions: dict[int, tuple[Poly, ...]] = {}  # the relations that have had a variable within them
        self.version = 0  # rises with each fact that is filed
        self.bridges: dict[int, int] = {}  # by root: a quotient of its family that equals something outside it
        self.has_example = True  # whether the facts hold at the example
        self._least: dict[Poly, tuple[list[Run], int | None]] = {}

    def given(self, p: Poly) -> "Ledger":
        """A ledger with one more fact, and steps of its own."""
        inner = copy(self)
        inner.known, inner.values, inner.runs = self.known.copy(), self.values.copy(), self.runs.copy()
        inner.relations, inner.bridges, inner._least = self.relations.copy(), self.bridges.copy(), self._least.copy()
        inner._mentions = self._mentions.copy()
        sample = self.families.sample(p)
        inner.steps, inner.has_example = [], self.has_example and sample is not None and sample >= 0
        inner.know(p)
        self.effort.spend(10 + len(self.known) // 500)
        return inner

    def refuted(self, p: Poly, inner: "Ledger") -> None:
        """The ledger that was given `p` is absurd."""
        self.steps += [("suppose", p), *inner.steps]
        self.write(("absurd",), ~p)

    @property
    def is_absurd(self) -> bool:
        return self.ring.minus_one in self.known

    def holds(self, p: Poly) -> bool:
        return p in self.known or (p.is_constant and p.constant >= 0) or self.ring.minus_one in self.known

    def write(self, step: Step, *facts: Poly) -> None:
        self.steps.append(step)
        for p in facts:
            self.know(p)

    def know(self, p: Poly) -> None:
        self.known.add(self.ring.minus_one if p.is_constant and p.constant < 0 else p)

    def combine(self, p: Poly, *products: tuple[Poly, Poly], scale: int = 1) -> Poly:
        if not self.holds(p):
            self.write(("combine", p, scale, products), p)
        return p

    def carry(self, fact: Poly, equal: Poly) -> Poly:
        """From a fact to a polynomial that is known to equal it."""
        return self.combine(equal, (self.ring.one, fact), (self.ring.one, equal - fact))

    def tightened(self, fact: Poly) -> Poly:
        tight = fact.tightened()
        return self.combine(tight, (self.ring.one, fact), scale=content(fact, tight))

    def relate(self, fact: Poly) -> None:
        if fact not in self.relations:
            self.version += 1
            self.relations[fact] = self.version
            for variable in self.families.sources(fact):
                self._mentions[variable] = (*self._mentions.get(variable, ()), fact)

    def relations_with(self, variables: Iterable[int]) -> list[Poly]:
        """Those that have any of the variables within them, oldest first."""
        found = {fact for variable in variables for fact in self._mentions.get(variable, ()) if fact in self.relations}
        self.effort.spend(len(found) // 20)
        return sorted(found, key=self.relations.__getitem__)

    def is_zero(self, fact: Poly) -> bool:
        return -fact in self.known

    def variable(self, number: int) -> Poly:
        return self.ring.poly({(number,): 1})

    def substituted(self, p: Poly) -> Poly:
        """With each variable's value put in, and shown equal to `p`."""
        q, parts = p, []
        while solved := [variable for variable in q.variables if variable in self.values]:
            coefficient, rest = split(q, solved[-1])
            value = self.values[solved[-1]]
            if coefficient.weight * value.weight > 10 * MAX_WEIGHT or not self.effort.spend(len(q.terms)):
                break
            parts.append((coefficient, self.variable(solved[-1]) - value))
            q = coefficient * value + rest
        if parts:
            self.combine(p - q, *parts)
            self.combine(q - p, *[(-coefficient, zero) for coefficient, zero in parts])
        return q

    def define(self, number: int, value: Poly) -> None:
        """For a variable that is known to equal the value."""
        if number not in self.substituted(value).variables:
            self.values[number] = value

    def runs_of(self, root: int) -> list[Run]:
        if root not in self.runs:
            self.runs[root] = all_integers(self.ring, root)
        return self.runs[root]

    def lines(self, root: int, p: Poly) -> list[tuple[Run, Line]] | None:
        try:
            rows = table(self.runs_of(root), Run.line, p)
        except NoTableError:
            self.effort.spend(20)
            return None
        self.effort.spend(len(rows) // 8)
        return rows

    def narrow(self, root: int, fact: Poly) -> bool:
        try:
            rows = table(self.runs_of(root), Run.holds, fact)
        except NoTableError:
            return False
        self.effort.spend(len(rows) // 8)
        if not all(holds for _, holds in rows):
            self.runs[root] = [run for run, holds in rows if holds]
            self.write(("narrow", root, fact))
            self.version += 1
            if not self.runs[root]:
                self.tabulate(root, self.ring.minus_one)
        return True

    def tabulate(self, root: int, p: Poly) -> Poly:
        if not self.holds(p):
            self.write(("tabulate", root, p), p)
        return p

    def least(self, root: int, p: Poly) -> int | None:
        """The smallest value of a polynomial over one family, if there is one."""
        runs, shape = self.runs_of(root), p - p.constant
        if shape not in self._least or self._least[shape][0] is not runs:
            rows, least = self.lines(root, shape), None
            if rows and all(slope >= 0 or run.count for run, (_, slope) in rows):
                least = min([first + min(slope, 0) * ((run.count or 1) - 1) for run, (first, slope) in rows])
            self._least[shape] = runs, least
        least = self._least[shape][1]
        return None if least is None else least + p.constant

    def span(self, number: int) -> tuple[int, int] | None:
        """A variable's least and greatest value, if it has both."""
        root, variable = self.families[number].root, self.variable(number)
        low, high = self.least(root, variable), self.least(root, -variable)
        return None if low is None or high is None else (low, -high)

    def floor(self, root: int, p: Poly) -> Poly | None:
        """The fact `p - c >= 0` with the largest `c`."""
        least = self.least(root, p)
        return None if least is None else self.tabulate(root, p - least)

    def bound(self, number: int, sign: int) -> Poly | None:
        """The best fact `sign*variable - c >= 0`."""
        variable = self.variable(number)
        if not self.families.is_test(number):
            return self.floor(self.families[number].root, variable * sign)
        ends = variable, self.ring.one - variable
        if not all(map(self.holds, ends)):
            self.write(("test", self.ring.variables[number].args[0]), *ends)
        return ends[sign < 0]


def content(p: Poly, tight: Poly) -> int:
    """What `tightened` divided by."""
    return next((c // tight.terms[monomial] for monomial, c in p.terms.items() if monomial), 1)
