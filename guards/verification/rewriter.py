"""The little that `verify` does to terms by itself: split conjunctions, substitute equations, share equal subterms."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from ...solver import TRUE, Term
from ...solver.terms.term import postorder, rebuild, symbols_of


def conjuncts(conditions: Iterable[Term]) -> list[Term]:
    found: dict[Term, None] = {}
    stack = list(conditions)[::-1]
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = None
            stack += reversed(term.args) if term.op == "and" else ()
    return [term for term in found if term.op != "and"]


class Rewriter:
    """Applies definitions of symbols, and makes terms that are written the same one object."""

    def __init__(self, definitions: dict[str, Term]) -> None:
        self.symbols: dict[Term, int] = {}  # as a set of bits
        self.nonlinear: set[Term] = set()
        self.definitions: dict[str, Term] = {}
        self._done: dict[Term, Term] = {}
        self._unique: dict[tuple[object, ...], Term] = {}
        self._symbol_count = 0
        for name in TopologicalSorter({name: symbols_of(term) for name, term in definitions.items()}).static_order():
            if name in definitions:
                self.definitions[name] = self(definitions[name])

    def __call__(self, root: Term) -> Term:
        done = self._done
        for term in postorder((root,), done):
            if term.op == "symbol" and term.value in self.definitions:
                done[term] = self.definitions[term.value]
                continue
            new = rebuild(term, [done[arg] for arg in term.args])
            if new.op == "eq" and new.args[0] is new.args[1] and new.args[0].sort == "int" and not new.partial:
                new = TRUE
            done[term] = self._intern(new)
        return done[root]

    def _intern(self, term: Term) -> Term:
        value = term.value.hex() if isinstance(term.value, float) else term.value  # 0.0 is not -0.0
        known = self._unique.setdefault((term.op, term.sort, value, *term.args), term)
        if known not in self.symbols:
            self.symbols[term] = 1 << self._symbol_count if term.op == "symbol" else 0
            self._symbol_count += term.op == "symbol"
            for arg in term.args:
                self.symbols[term] |= self.symbols[arg]
            is_product = term.op in ("mul", "pow") and all(self.symbols[arg] for arg in term.args)
            if is_product or term.partial or not self.nonlinear.isdisjoint(term.args):
                self.nonlinear.add(term)
        return known


def definitions_in(conditions: Iterable[Term]) -> dict[str, Term]:
    """`x: expr` for the conditions of the form `x == expr`, as far as no symbol comes to depend on itself."""
    definitions: dict[str, Term] = {}
    mentions: dict[str, list[str]] = {}

    def follow(term: Term) -> Term:
        while term.op == "symbol" and term.value in definitions:
            term = definitions[term.value]
        return term

    def depends(names: list[str], target: str) -> bool:
        seen, stack = set(names), list(names)
        while stack:
            fresh = [name for name in mentions.get(stack.pop(), ()) if name not in seen]
            seen.update(fresh)
            stack += fresh
        return target in seen

    for condition in conditions:
        if condition.op == "eq" and all(arg.sort == "int" for arg in condition.args):
            left, right = map(follow, condition.args)
            for side, other in ((left, right), (right, left)):
                if side.op == "symbol" and not depends(names := symbols_of(other), side.value):
                    definitions[side.value], mentions[side.value] = other, names
                    break
    return definitions
