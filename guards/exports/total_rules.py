"""Rules as terms that are defined everywhere, for languages that have no exceptions."""

from ...solver import Term, and_, const
from ...solver.terms.definedness import definedness, totalised
from ...solver.terms.intervals import Interval, step_bounds
from ...solver.terms.sharing import share
from ...solver.terms.term import postorder, rebuild
from ..contracts.space import Rule, Space, conjuncts, simple_range


class Lowered:
    """`checks` must be made in order, since each may lean on the bounds that those before it established.

    What the bounds decide is folded away, which removes most tests for zero divisors and for overflow of floats.
    """

    def __init__(self, space: Space) -> None:
        self._box = space.domains.copy()
        self._folded: dict[Term, Term] = {}
        self.bounds: dict[Term, Interval | None] = {}  # of every subterm but symbols
        parts = [(rule, term) for rule in space.rules for term in conjuncts(rule.term)]
        parts.sort(key=lambda part: simple_range(part[1]) is None)
        known: dict[Term, Term] = {}
        totals = share(totalised(and_(definedness(term, known), term)) for _, term in parts)
        self.checks: list[tuple[Rule, Term]] = []
        for (rule, term), total in zip(parts, totals, strict=True):
            folded = self._fold(total)
            if folded.op != "const" or not folded.value:
                self.checks.append((rule, folded))
            if folded.op != "const" and (found := simple_range(term)):
                name, low, high = found
                self._box[name] = max(self._box[name][0], low), min(self._box[name][1], high)

    def after_checks(self, terms: list[Term]) -> list[Term]:
        return [self._fold(term) for term in share(map(totalised, terms))]

    def _fold(self, root: Term) -> Term:
        for term in postorder((root,), self._folded):
            self._folded[term] = folded = rebuild(term, (self._folded[arg] for arg in term.args))
            if folded.args and folded not in self.bounds:
                self.bounds[folded] = bounds = step_bounds(folded, [self._bounds_of(arg) for arg in folded.args])
                if bounds is not None and bounds[0] == bounds[1] and folded.sort != "float":
                    self._folded[term] = const(bool(bounds[0]) if folded.sort == "bool" else bounds[0])
        return self._folded[root]

    def _bounds_of(self, term: Term) -> Interval | None:
        if term.op == "const":
            return (term.value, term.value) if term.value == term.value else None
        return self._box[term.value] if term.op == "symbol" else self.bounds[term]
