"""Looks for a record that shows goals to follow from premises."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import dropwhile, groupby

from ....solver import Point, Term
from ..checker.polynomials import Poly, Ring
from ..checker.replay import Goal, Record, Step
from ..checker.translation import Translation
from .families import Families, degree
from .learner import Learner
from .ledger import Effort, Ledger

BASE_EFFORT = 20_000
EFFORT_PER_CONDITION = 40
EFFORT_PER_REFUTATION = 3_000
MAX_VALUES = 64  # of a variable that is taken one value at a time
MAX_CASES = 150  # within each other


def find_record(premises: Sequence[Term], goals: Sequence[Goal], likely: Collection[int], example: Point) -> Record:
    """The `likely` premises are tried first. `example` is an input at which all premises hold, or empty."""
    ring, effort = Ring(), Effort(BASE_EFFORT + EFFORT_PER_CONDITION * (len(premises) + len(goals)))
    ledger, used = Ledger(ring, Families(ring, example), effort), 0
    finder = _Finder(premises, goals, Learner(ledger))
    for count, group in groupby(range(len(goals)), lambda index: goals[index].premises):
        first = [i for i in range(used, count) if not likely or i in likely or _stage(premises[i]) < 3]
        finder.assume(first)
        if len(first) == count - used:
            finder.exhaust(finder.prove(group))
        elif pending := finder.prove_while_easy(group):
            finder.afresh(range(count), pending)
        used = max(used, count)
    return Record(ring, ledger.steps)


class _Finder:
    """The methods that take the numbers of goals give back those that they could not prove."""

    def __init__(self, premises: Sequence[Term], goals: Sequence[Goal], learner: Learner, depth: int = 0) -> None:
        self._premises, self._goals, self._learner, self._ledger = premises, goals, learner, learner.ledger
        self._depth = depth
        self._translation = Translation(self._ledger.ring, self._simplest)
        self._equals: dict[Poly, Poly] = {}  # as the checker will have them
        self._current: dict[Poly, Poly] = {}  # those that no later fact can have improved
        self._version = 0
        self._telling: list[int] = []  # the premises that said something new
        self._claims: dict[int, list[Poly]] = {}  # the facts that would prove a goal
        self._failed: dict[Poly, int] = {}  # with the ledger's version then

    def assume(self, indices: Iterable[int]) -> None:
        for index in sorted(indices, key=lambda index: _stage(self._premises[index])):
            if self._ledger.is_absurd:
                break
            facts = self._read(self._premises[index])
            new = [fact for fact in facts if not self._is_plain(fact)]
            self._ledger.write(("premise", index), *facts)
            self._telling += [index] if new else []
            for fact in new:
                self._learner.learn(fact)
        self._learner.settle()

    def prove(self, indices: Iterable[int]) -> list[int]:
        """In order, since a trace's early assertions are the lemmas for its later ones."""
        queue, pending, may_split = deque(indices), [], True
        while queue:
            if self._attempt(index := queue.popleft()):
                continue
            # An equation such as `a * b == 16` is at the root of many goals, and simple for each `a`.
            if may_split and (variable := self._few_valued(index, self._learner.factors)) is not None:
                queue, may_split = deque(self._by_values(variable, [index, *queue])), False
            else:
                pending.append(index)
        while pending != (pending := [index for index in pending if not self._attempt(index)]):
            self._learner.settle()
        return pending

    def prove_while_easy(self, indices: Iterable[int]) -> list[int]:
        """Failing is dear, so this gives up at the first goal that fails."""
        return list(dropwhile(self._attempt, indices))

    def exhaust(self, indices: list[int]) -> list[int]:
        """By cases, for each value of a symbol that has few."""
        by_symbol: dict[int | None, list[int]] = {}
        for index in indices:
            by_symbol.setdefault(self._few_valued(index, self._learner.symbols), []).append(index)
        pending = by_symbol.pop(None, [])
        for symbol, group in by_symbol.items():
            pending += group if symbol is None else self._by_values(symbol, group)
        return pending

    def afresh(self, premises: Iterable[int], indices: list[int]) -> None:
        """Terms that were translated when little was known may be too large to use, so this translates them again."""
        always = self._ledger.ring.zero
        inner = self._case(always)
        inner.assume(premises)
        inner.exhaust(inner.prove(indices))
        self._ledger.write(("cases", always, inner._ledger.steps, _conclusions(indices)))

    def _case(self, p: Poly) -> "_Finder":
        inner = _Finder(self._premises, self._goals, Learner(self._ledger.given(p), self._learner), self._depth + 1)
        inner._telling = self._telling.copy()
        inner._learner.learn(p)
        inner._learner.settle()
        return inner

    def _by_values(self, variable: int, indices: list[int]) -> list[int]:
        effort = self._ledger.effort
        with effort.at_most(effort.left * 2 // 3 if self._depth == 0 else effort.left):
            proved = set(self._from_least_value(variable, indices))
        return [index for index in indices if index not in proved]

    def _from_least_value(self, variable: int, indices: list[int]) -> list[int]:
        """Gives back the goals that it did prove."""
        ledger = self._ledger
        if ledger.is_absurd:
            ledger.steps += _conclusions(indices)
            return indices
        if not indices or ledger.effort.left <= 0 or self._depth > MAX_CASES or not (values := ledger.span(variable)):
            return []
        is_least = ledger.ring.number(values[0]) - ledger.variable(variable)
        at_least = self._case(is_least)
        told, at_least._telling = at_least._telling, []
        at_least.assume([index for index in told if _stage(self._premises[index]) == 3])
        failed = set(at_least.exhaust(at_least.prove(indices)))
        above = self._case(~is_least)
        proved = above._from_least_value(variable, [index for index in indices if index not in failed])
        if proved:
            ledger.write(("cases", is_least, at_least._ledger.steps, above._ledger.steps))
        return proved

    def _few_valued(self, index: int, candidates: Callable[[Poly], Iterable[int]]) -> int | None:
        simplified = self._learner.simplifier.simplified
        spans = {v: self._ledger.span(v) for p in self._claims[index] for v in candidates(simplified(p))}
        widths = {variable: span[1] - span[0] for variable, span in spans.items() if span}
        return min((v for v, width in widths.items() if 0 < width < MAX_VALUES), key=widths.__getitem__, default=None)

    def _attempt(self, index: int) -> bool:
        ledger = self._ledger
        if not ledger.is_absurd:
            claims = self._claims.get(index) or self._read(self._goals[index].term)
            if not all(map(ledger.holds, claims)):
                if index not in self._claims:
                    self._claims[index] = claims
                    ledger.write(("read", index))
                if not all(map(self._prove, claims)):
                    return False
        ledger.write(("conclude", index))
        return True

    def _is_plain(self, p: Poly) -> bool:
        """Whether a premise adds nothing that is worth filing."""
        return self._ledger.holds(p) or (degree(p) > 1 and self._learner.simplifier.prove(p, 1))

    def _prove(self, p: Poly) -> bool:
        ledger = self._ledger
        if ledger.holds(p):
            return True
        plain = self._learner.simplifier.simplified(p)
        if not self._learner.simplifier.prove(plain):
            if self._failed.get(plain) == ledger.version:
                return False
            with ledger.effort.at_most(EFFORT_PER_REFUTATION):  # so that one hard goal leaves some for the others
                is_proved = self._learner.prove(plain)
            if not is_proved:
                self._failed[plain] = ledger.version
                return False
            self._learner.learn(plain)
        ledger.carry(plain, p)
        return True

    def _read(self, condition: Term) -> list[Poly]:
        """The facts that say that it is defined and true."""
        # The checker translates after all the steps that this makes, so a replacement must not change on the way.
        if self._version != self._ledger.version:
            self._version = self._ledger.version
            self._current.clear()
        return self._translation.facts(condition)

    def _simplest(self, p: Poly) -> Poly:
        if p.is_constant:
            return p
        if p not in self._current:
            self._current[p] = q = self._learner.simplifier.simplified(p)
            if q is not self._equals.get(p, p):
                self._equals[p] = q
                self._ledger.write(("equal", p, q))
        return self._current[p]


def _conclusions(indices: Iterable[int]) -> list[Step]:
    return [("conclude", index) for index in indices]


def _stage(condition: Term) -> int:
    """Plain equations go first and plain bounds next, since they make the rest smaller."""
    is_negated = False
    while condition.op in ("not", "and"):
        is_negated, condition = condition.op == "not", condition.args[0]
    if any(arg.args for arg in condition.args):
        return 3
    return 2 * is_negated if condition.op == "eq" else 1
