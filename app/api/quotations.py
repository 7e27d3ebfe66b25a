"""The assertion that gave a guard, among the several that one node or line of a source may make."""

import re

from ...guards import Origin, Result, Trace
from ...guards.contracts import Contract
from ...guards.contracts.check.messages import holds
from ...guards.contracts.space import conjuncts
from ...guards.syntax.writer import write_one
from ...solver import Evaluator, Term
from ...solver.terms.term import symbols_of

_LONGEST = 240
_STEP = re.compile(r"(?<![\w.])_[0-9]+\b")  # a subterm that was too long to write out, so the rest says nothing


class Quotations:
    def __init__(self, contract: Contract, trace: Trace, result: Result) -> None:
        self._contract, self._example = contract, result.example or {}
        self._guards = {part: guard for guard in result.guards for part in (guard.term, *conjuncts(guard.term))}
        self._asserted: dict[Origin, list[Term]] = {}
        for assertion in (*trace.assertions, *trace.deferred):
            self._asserted.setdefault(assertion.origin, []).extend(conjuncts(assertion.term, keep_ranges=True))

    def behind(self, guard: Term, origin: Origin) -> str | None:
        """Of those that the minimizer names, best is one that fails with this guard alone, then one on its axes."""
        source = self._guards.get(guard)
        witness = None if source is None else source.witness
        given = [each.term for each in (source.assertions if source else ()) if each.origin == origin]
        options = [part for term in given for part in conjuncts(term, keep_ranges=True)]
        point, axes = {} if witness is None else self._example | witness, self._axes(guard)

        def fails(term: Term) -> bool:
            return point.keys() >= set(symbols_of(term)) and not holds(Evaluator(point), term)

        def likeness(term: Term) -> tuple[bool, float]:
            own = self._axes(term)
            return fails(guard) and fails(term), len(own & axes) / max(len(own | axes), 1)

        best = max(options or self._asserted.get(origin, ()), key=likeness, default=None)
        # Equal axes have one name, so a guard that makes them equal says where each is.
        names = self._contract.labels if len(axes) < len(symbols_of(guard)) else self._contract.names
        text = None if best is None else write_one(best, names, _LONGEST)
        return None if text and _STEP.search(text) else text

    def _axes(self, term: Term) -> set[str]:
        return {self._contract.space.ties.leader.get(name, name) for name in symbols_of(term)}
