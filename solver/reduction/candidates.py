"""Settled facts, as a list of guards that mean the same and that each stand on their own."""

from dataclasses import dataclass

from ..algebra.formula import ALWAYS, Formula, Member, conjuncts, member
from ..algebra.intset import between
from ..algebra.polynomial import Atom, Poly
from ..knowledge.facts import Facts, Origins
from ..rewrite.comparisons import ZERO, lies_in
from ..rewrite.remainders import Restorer
from ..rewrite.simplifier import simplify
from ..rewrite.to_terms import Expresser, pieces
from ..search.repair import Assignment
from ..terms.term import Term, node


@dataclass(eq=False, slots=True)
class Candidate:
    formula: Formula
    origins: Origins
    expresser: Expresser
    # For `x == p`, if no other candidate mentions x: any point of the others extends to it.
    solves: tuple[Atom, Poly] | None = None
    written: Term | None = None
    witness: Assignment | None = None  # as changes to a valid point
    defined: Formula = ALWAYS

    @property
    def term(self) -> Term:
        """Equal to the formula wherever it is defined. Most candidates are dropped before anyone asks."""
        if self.written is None:
            self.written = self.expresser.term(self.formula)
        return self.written

    @property
    def is_partial(self) -> bool:
        if self.written is not None:
            return self.written.partial
        is_plain = isinstance(self.formula, Member) and all(atom.follows for atom in self.formula.body.atoms)
        return not is_plain and self.term.partial

    @property
    def is_about_one_symbol(self) -> bool:
        return isinstance(self.formula, Member) and self.formula.body.symbol is not None


def candidates_of(facts: Facts, domains: Facts, expresser: Expresser) -> list[Candidate]:
    """`domains` holds what is taken for granted."""
    restorer = Restorer(facts)
    found: dict[Formula, Candidate] = {}

    def add(formula: Formula, origins: Origins) -> None:
        for part in conjuncts(formula):
            found.setdefault(part, Candidate(part, origins, expresser))

    for symbol, known in facts.ranges.items():
        for piece in pieces(known.values) if known is not domains.ranges.get(symbol) else ():
            if not (piece.combines_with(domains.values(symbol)) and domains.values(symbol) <= piece):
                add(member(symbol.poly, piece), known.origins_of(piece))
    for body, known in facts.relations.items():
        for piece in pieces(known.values):
            add(restorer.restore(member(body, piece)), known.origins_of(piece))
    for clause, origins in facts.clauses.items():
        add(restorer.restore(clause), origins)

    equations = [
        (symbol, restorer.restore(simplify(facts, poly)) if poly.terms else poly, origins)
        for symbol, (poly, origins) in facts.definitions.items()
    ]
    used = {symbol for item in (*found, *(poly for _, poly, _ in equations)) for symbol in item.symbols}
    result = list(found.values())
    for symbol, poly, origins in equations:
        solves = None if symbol in used else (symbol, poly)
        if poly.terms:
            scale, body = (symbol.poly - poly).primitive()
            formula = member(body, ZERO.preimage(scale, -poly.const))
        elif domains.values(symbol).lo != domains.values(symbol).hi:
            formula = member(symbol.poly, between(poly.const, poly.const))
        else:
            continue
        term = node("eq", (expresser.term(symbol.poly), value := expresser.term(poly)), "bool", value.partial)
        result.append(Candidate(formula, origins, expresser, solves, term))
    return result


def domain_premise(candidate: Candidate, domains: Facts) -> Formula:
    """What an equation says about the other symbols, given the domain of the one that it is solved for."""
    assert candidate.solves is not None
    symbol, poly = candidate.solves
    return lies_in(domains, poly, domains.values(symbol))
