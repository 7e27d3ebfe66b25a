"""Replays a record, and says which goals it shows to follow from the premises.

A fact is a polynomial that is at least 0 at every input where the premises and the open suppositions hold. A step is
the name of a method of `Checker` and its arguments. It adds only facts that follow from those already there.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ....solver.terms.term import Term
from .polynomials import Poly, Ring
from .runs import NoTableError, Run, all_integers, table
from .translation import Translation

Step = tuple[Any, ...]


class Goal(NamedTuple):
    """A condition that is to be defined and true wherever the first `premises` of the premises are."""

    term: Term
    premises: int


class Record(NamedTuple):
    ring: Ring  # of the polynomials in the steps
    steps: Sequence[Step]


class BadRecordError(Exception):
    """A step does not follow, or is no step."""


def replay(premises: Sequence[Term], goals: Sequence[Goal], record: Record) -> set[int]:
    """The numbers of the goals that the record proves. Raises `BadRecordError` if any step does not follow."""
    return _follow(Checker(record.ring, premises, goals), record.steps)


def _follow(checker: "Checker", steps: Sequence[Step]) -> set[int]:
    for number, step in enumerate(steps):
        try:
            _RULES[step[0]](checker, *step[1:])
        except BadRecordError as error:
            raise BadRecordError(f"step {number} {error}") from error
        except (NoTableError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise BadRecordError(f"step {number} cannot be carried out") from error
    return checker.proved


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise BadRecordError(f"needs {what}")


class Checker:
    def __init__(self, ring: Ring, premises: Sequence[Term], goals: Sequence[Goal]) -> None:
        self._ring, self._premises, self._goals = ring, premises, goals
        self._facts: dict[Poly, None] = {}  # in order, so that a supposition's can be taken back
        self._runs: dict[int, list[Run]] = {}  # by variable: runs that hold every value it can have
        self._suppositions: list[tuple[Poly, int, dict[int, list[Run]]]] = []
        self._equals: dict[Poly, Poly] = {}
        self._translation = Translation(ring, lambda p: self._equals.get(p, p))
        self._premises_used = 0  # no later premise has been used
        self.proved: set[int] = set()

    def premise(self, index: int) -> None:
        """A premise is defined and true."""
        _require(index >= 0, "a premise")
        self._premises_used = max(self._premises_used, index + 1)
        for fact in self._translation.facts(self._premises[index]):
            self._add(fact)

    def read(self, index: int) -> None:
        """Translates a goal now, with the equations so far."""
        self._translation.facts(self._goals[index].term)

    def conclude(self, index: int) -> None:
        """A goal is proved, if it is a fact that it is defined and true."""
        term, premises = self._goals[index]
        _require(not self._suppositions and self._premises_used <= premises, "only the goal's own premises")
        facts = () if self._holds(self._ring.minus_one) else self._translation.facts(term)
        _require(index >= 0 and all(map(self._holds, facts)), "the goal as a fact")
        self.proved.add(index)

    def equal(self, p: Poly, q: Poly) -> None:
        """If `p == q` without any supposition, `q` stands for `p` in the terms that are translated from now on."""
        _require(not self._suppositions and self._is_zero(self._own(p) - self._own(q)), "an equation")
        self._equals[p] = q

    def combine(self, p: Poly, scale: int, products: Sequence[tuple[Poly, Poly]]) -> None:
        """`p >= 0`, if `scale*p` is a sum of products that are not negative, less at most `scale - 1`."""
        _require(type(scale) is int and scale > 0, "a positive scale")
        rest = self._own(p) * scale
        for a, b in products:
            rest -= self._own(a) * self._own(b)
            _require((self._holds(a) and self._holds(b)) or self._is_zero(b), "two facts, or a zero")
        _require(rest.is_constant and rest.constant > -scale, "a sum that comes out")
        self._add(p)

    def test(self, p: Poly) -> None:
        """The test of `p` is 0 or 1, and 1 exactly where `p >= 0`."""
        truth = self._ring.test(self._own(p))
        self._add(truth)
        self._add(self._ring.one - truth)
        self._equivalent(truth - 1, p)

    def divide(self, n: Poly, d: Poly, q: Poly) -> None:
        """For `d >= 1`: `n // d >= q` exactly where `n >= d*q`."""
        _require(self._holds(self._own(d) - 1), "a positive divisor")
        self._equivalent(self._ring.quotient(self._own(n), d) - self._own(q), n - d * q)

    def narrow(self, variable: int, p: Poly) -> None:
        """A variable has none of the values at which a fact about it alone would fail."""
        _require(self._holds(self._own(p)), "a fact")
        self._runs[variable] = [run for run, holds in self._table(variable, p) if holds]

    def tabulate(self, variable: int, p: Poly) -> None:
        """`p >= 0`, if that is so at every value that a variable can have."""
        _require(all(holds for _, holds in self._table(variable, self._own(p))), "a table without exceptions")
        self._add(p)

    def suppose(self, p: Poly) -> None:
        """`p >= 0`, until the matching `absurd`."""
        self._suppositions.append((self._own(p), len(self._facts), self._runs.copy()))
        self._add(p)

    def absurd(self) -> None:
        """The last supposition led to `-1 >= 0`. So all that came of it goes, and its opposite holds."""
        _require(self._holds(self._ring.minus_one), "a contradiction")
        supposed, count, self._runs = self._suppositions.pop()
        while len(self._facts) > count:
            self._facts.popitem()
        self._add(~supposed)

    def cases(self, p: Poly, if_so: Sequence[Step], if_not: Sequence[Step]) -> None:
        """A goal is proved if it is both where `p >= 0` and where not. Each case translates the terms anew."""
        _require(not self._suppositions, "an end to each supposition")
        proved = []
        for fact, steps in ((self._own(p), if_so), (~p, if_not)):
            case = Checker(self._ring, self._premises, self._goals)
            case._facts, case._runs, case._premises_used = self._facts.copy(), self._runs.copy(), self._premises_used
            case._add(fact)
            proved.append(_follow(case, steps))
        self.proved |= proved[0] & proved[1]

    def _own(self, p: Poly) -> Poly:
        _require(isinstance(p, Poly) and p.ring is self._ring, "a polynomial of this record")
        return p

    def _holds(self, p: Poly) -> bool:
        return p in self._facts or (p.is_constant and p.constant >= 0) or self._ring.minus_one in self._facts

    def _is_zero(self, p: Poly) -> bool:
        return self._holds(p) and self._holds(-p)

    def _add(self, p: Poly) -> None:
        self._facts[self._ring.minus_one if p.is_constant and p.constant < 0 else p] = None

    def _equivalent(self, p: Poly, q: Poly) -> None:
        for given, result in ((p, q), (q, p), (~p, ~q), (~q, ~p)):
            if self._holds(given):
                self._add(result)

    def _table(self, variable: int, p: Poly) -> list[tuple[Run, bool]]:
        _require(type(variable) is int and 0 <= variable < len(self._ring.variables), "a variable")
        if variable not in self._runs:
            self._runs[variable] = all_integers(self._ring, variable)
        return table(self._runs[variable], Run.holds, p)


_RULES: dict[str, Callable[..., None]] = {name: rule for name, rule in vars(Checker).items() if name[0] != "_"}
