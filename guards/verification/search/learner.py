"""Files facts where the other parts find them, and refutes a supposition by cases."""

from collections import deque
from itertools import takewhile

from ..checker.polynomials import Poly
from .families import degree, split
from .ledger import Ledger
from .simplifier import Simplifier

MAX_ROUNDS = 8
MAX_PASSES = 8
MAX_SPLITS = 6  # within each other


class Learner:
    def __init__(self, ledger: Ledger, outer: "Learner | None" = None) -> None:
        self.ledger, self._ring, self._families = ledger, ledger.ring, ledger.families
        self.simplifier = Simplifier(ledger, outer and outer.simplifier)
        self._own_facts: dict[int, tuple[Poly, ...]] = dict(outer._own_facts) if outer else {}  # by root
        self._links: frozenset[Poly] = outer._links if outer else frozenset()  # equations that solved for a quotient
        self._changed: set[int] = set()  # the variables in facts that were filed since `settle`
        self._queue: deque[Poly] = deque()

    def learn(self, fact: Poly) -> None:
        self._queue.append(fact)
        while self._queue and not self.ledger.is_absurd and self.ledger.effort.spend(1):
            fact = self._queue.popleft()
            self._file(self.ledger.tightened(self.ledger.carry(fact, self.simplifier.simplified(fact))))
        self._queue.clear()

    def settle(self) -> None:
        """A relation may have come before the facts that simplify it."""
        ledger = self.ledger
        for _ in range(MAX_ROUNDS):
            near, self._changed = ledger.relations_with(self._changed), set()
            for fact in near:
                if fact not in self._links and self.simplifier.simplified(fact) is not fact:
                    ledger.relations.pop(fact, None)
                    self.learn(fact)
            self._pass_bounds([fact for fact in near if fact in ledger.relations and ledger.is_zero(fact)])
            if not self._changed:
                break

    def factors(self, p: Poly) -> list[int]:
        """The variables of the equations between products that bear on a polynomial."""
        near = self.ledger.relations_with(self._families.sources(p))
        zeros = [fact for fact in near if degree(fact) > 1 and self.ledger.is_zero(fact)]
        return [variable for zero in zeros for variable in zero.variables if not self._families.is_test(variable)]

    def symbols(self, p: Poly) -> list[int]:
        """Those of a polynomial, and of the relations that bear on it."""
        sources = self._families.sources
        near = sources(p).union(*map(sources, self.ledger.relations_with(sources(p))))
        return [variable for variable in sorted(near) if self._ring.variables[variable].kind == "free"]

    def _pass_bounds(self, equations: list[Poly]) -> None:
        """Through an equation, the bounds of its other families are bounds for each one."""
        ledger = self.ledger
        for _ in range(MAX_PASSES):
            version = ledger.version
            for zero in equations:
                for root in sorted(self._families.roots(zero)) if ledger.effort.spend(2) else ():
                    fact = self.simplifier.inequalities.weakened(zero, frozenset([root]))
                    if self._families.root(fact) == root and not ledger.is_absurd:
                        self._narrow(root, fact)
            if ledger.version == version:
                break

    def _narrow(self, root: int, fact: Poly) -> bool:
        version = self.ledger.version
        if not self.ledger.narrow(root, fact):
            return False
        if self.ledger.version != version:
            self._own_facts[root] = (*self._own_facts.get(root, ()), fact)
            self._changed.add(root)
        return True

    def prove(self, p: Poly, splits: int = MAX_SPLITS) -> bool:
        """By showing that its opposite is absurd."""
        if not self.ledger.holds(p) and self.ledger.effort.left > 0:
            inner = Learner(self.ledger.given(~p), self)
            inner.learn(~p)
            if inner._refute(self.ledger.version, self._families.sources(p), splits):
                self.ledger.refuted(~p, inner.ledger)
        return self.ledger.holds(p)

    def _refute(self, since: int, sources: frozenset[int], splits: int) -> bool:
        ledger = self.ledger
        self.settle()
        new = takewhile(lambda fact: ledger.relations[fact] > since, reversed(ledger.relations))
        near = list(dict.fromkeys([*new, *reversed(ledger.relations_with(sources))]))
        self._tabulate(near)
        for fact in near:
            if not ledger.is_absurd and self.simplifier.prove(~fact, 2):
                ledger.combine(self._ring.minus_one, (self._ring.one, fact), (self._ring.one, ~fact))
        tests = [variable for fact in near for variable in fact.variables if self._families.is_test(variable)]
        if ledger.is_absurd or not tests or not splits:
            return ledger.is_absurd
        [case] = self._ring.variables[tests[0]].args
        if not self.prove(case, splits - 1):
            return False
        self.learn(case)
        return self._refute(since, sources, splits - 1)

    def _tabulate(self, facts: list[Poly]) -> None:
        """A fact about one symbol with few values can be evaluated at each, whatever its operations."""
        for fact in facts:
            free = [v for v in self._families.sources(fact) if self._ring.variables[v].kind == "free"]
            if len(free) == 1 and not self.ledger.is_absurd:
                self.ledger.narrow(free[0], fact)

    def _file(self, fact: Poly) -> None:
        ledger, root = self.ledger, self._families.root(fact)
        if fact.is_constant or fact in ledger.relations or ledger.is_absurd:
            return
        if root is not None and root not in self.simplifier.solved and self._narrow(root, fact):
            return
        ledger.version += 1
        self._changed |= self._families.sources(fact)
        if self._force_tests(fact):
            self._queue.append(fact)
        elif not (ledger.holds(-fact) and self._solve(fact)):
            ledger.relate(fact)

    def _force_tests(self, fact: Poly) -> bool:
        """In a sum of tests, one may be needed even if all the others help."""
        if degree(fact) > 1 or not all(map(self._families.is_test, fact.variables)):
            return False
        ledger, one = self.ledger, self._ring.one
        weights = {monomial[0]: c for monomial, c in fact.terms.items() if monomial}
        most = fact.constant + sum(c for c in weights.values() if c > 0)
        slack = {test: (self._ring.number(abs(c)), ledger.bound(test, -c) or one) for test, c in weights.items()}
        forced = [test for test, c in weights.items() if abs(c) > most and test not in ledger.values]
        for test in forced:
            others = [product for other, product in slack.items() if other != test]
            ledger.combine(-slack[test][1], (one, fact), *others, scale=abs(weights[test]))
            [p] = self._ring.variables[test].args
            ledger.write(("test", p), side := p if weights[test] > 0 else ~p)
            ledger.values[test] = self._ring.number(int(weights[test] > 0))
            self._queue.append(side)
        return bool(forced)

    def _solve(self, zero: Poly) -> bool:
        """Gives a value to a variable of an equation. A symbol is best, and a late one."""
        ledger, variables = self.ledger, self._ring.variables
        for number in sorted(zero.variables, key=lambda number: (variables[number].depth, -number)):
            coefficient, rest = split(zero, number)
            is_unit = coefficient.is_constant and abs(coefficient.constant) == 1
            if (
                not is_unit
                or self._families.is_test(number)
                or number in self._families.sources(rest)
                or number in ledger.values
            ):
                continue
            ledger.values[number] = rest * -coefficient.constant
            self._queue += filter(None, (ledger.bound(number, sign) for sign in (1, -1)))
            if variables[number].kind == "free":
                self.simplifier.solved.add(number)
                for fact in self._own_facts.get(number, ()):  # which may since have decided their own tests
                    sides = [variables[v].args[0] for v in fact.variables if self._families.is_test(v)]
                    self._queue += [fact, *[side for p in sides for side in (p, ~p) if side in ledger.known]]
            else:
                if (root := self._families[number].root) not in self._families.roots(rest) and root != number:
                    ledger.bridges[root] = number
                self._links |= {zero, -zero}
                ledger.relate(zero)
                ledger.relate(-zero)
            return True
        return False
