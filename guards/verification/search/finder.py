"""Looks for a record that shows goals to follow from premises."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from ....solver import Point, Term
from ..checker.polynomials import Poly, Ring
from ..checker.replay import Goal, Record
from ..checker.translation import Translation
from .families import Families
from .learner import Learner
from .ledger import Effort, Ledger

BASE_EFFORT = 30_000
EFFORT_PER_CONDITION = 100
EFFORT_PER_REFUTATION = 5_000


def find_record(premises: Sequence[Term], goals: Sequence[Goal], likely: Collection[int], example: Point) -> Record:
    """The `likely` premises are tried first. `example` is an input at which all premises hold, or empty."""
    finder, used = _Finder(premises, goals, example), 0
    for count, group in groupby(range(len(goals)), lambda index: goals[index].premises):
        first = [i for i in range(used, count) if not likely or i in likely or _stage(premises[i]) < 3]
        finder.assume(first)
        if (pending := finder.prove(group)) and len(first) < count - used:
            finder.assume(sorted(set(range(used, count)) - set(first)))
            finder.prove(pending)
        used = max(used, count)
    return Record(finder.ledger.ring, finder.ledger.steps)


class _Finder:
    def __init__(self, premises: Sequence[Term], goals: Sequence[Goal], example: Point) -> None:
        self._premises, self._goals, ring = premises, goals, Ring()
        effort = Effort(BASE_EFFORT + EFFORT_PER_CONDITION * (len(premises) + len(goals)))
        self.ledger = Ledger(ring, Families(ring, example), effort)
        self._learner = Learner(self.ledger)
        self._translation = Translation(ring, self._simplest)
        self._equals: dict[Poly, Poly] = {}  # as the checker will have them
        self._current: dict[Poly, Poly] = {}  # those that no later fact can have improved
        self._version = 0

    def assume(self, indices: Iterable[int]) -> None:
        for index in sorted(indices, key=lambda index: _stage(self._premises[index])):
            facts = self._read(self._premises[index])
            self.ledger.write(("premise", index), *facts)
            for fact in facts:
                if not fact.is_constant:
                    self._learner.learn(fact)
        self._learner.settle()

    def prove(self, indices: Iterable[int]) -> list[int]:
        """Gives back those that it could not."""
        ledger, claims = self.ledger, {}
        for index in indices:
            defined, true = self._read(self._goals[index].term)
            if ledger.holds(defined) and ledger.holds(true):
                ledger.write(("conclude", index))
            else:
                ledger.write(("read", index))
                claims[index] = defined, true
        open_claims = [p for p in dict.fromkeys(p for pair in claims.values() for p in pair) if not ledger.holds(p)]
        while open_claims != (open_claims := [p for p in open_claims if not self._prove(p)]):
            self._learner.settle()
        pending = []
        for index, pair in claims.items():
            if all(map(ledger.holds, pair)):
                ledger.write(("conclude", index))
            else:
                pending.append(index)
        return pending

    def _prove(self, p: Poly) -> bool:
        ledger, effort = self.ledger, self.ledger.effort
        plain = self._learner.simplifier.simplified(p)
        if not ledger.holds(plain):
            kept = max(effort.left - EFFORT_PER_REFUTATION, 0)  # so that one hard goal leaves some for the others
            effort.left -= kept
            is_proved = self._learner.prove(plain)
            effort.left += kept
            if not is_proved:
                return False
            self._learner.learn(plain)
        ledger.carry(plain, p)
        return True

    def _read(self, condition: Term) -> tuple[Poly, Poly]:
        """The facts that say that it is defined and true."""
        # The checker translates after all the steps that this makes, so a replacement must not change on the way.
        if self._version != self.ledger.version:
            self._version = self.ledger.version
            self._current.clear()
        defined, value = self._translation(condition)
        return defined - 1, value - 1

    def _simplest(self, p: Poly) -> Poly:
        if p.is_constant:
            return p
        if p not in self._current:
            self._current[p] = q = self._learner.simplifier.simplified(p)
            if q is not self._equals.get(p, p):
                self._equals[p] = q
                self.ledger.write(("equal", p, q))
        return self._current[p]


def _stage(condition: Term) -> int:
    """Plain equations go first and plain bounds next, since they make the rest smaller."""
    while condition.op in ("not", "and"):
        if condition.op == "not" and condition.args[0].op == "eq":
            return 2 if _stage(condition.args[0]) == 0 else 3
        condition = condition.args[0]
    return 3 if any(arg.args for arg in condition.args) else int(condition.op != "eq")
