"""Adding a formula to the facts. Afterwards they hold exactly where the old facts and the formula did."""

from ..algebra.formula import ALWAYS, NEVER, Formula, Junction, Member, member
from ..algebra.intset import IntSet
from ..algebra.polynomial import Atom, Poly
from ..knowledge.facts import Definition, Facts, Known, Origins
from ..knowledge.rule_set import RuleSet
from .comparisons import lies_in
from .simplifier import simplify_formula

MAX_ROUNDS = 12

# Each takes a polynomial that is 0, and returns a symbol and what it therefore equals.
EQUATIONS: RuleSet[tuple[Atom, Poly]] = RuleSet("equations")


def assume(facts: Facts, formula: Formula, origins: Origins = ()) -> None:
    pending = [(formula, origins)]
    while pending and facts.conflict is None:
        formula, origins = pending.pop()
        if not (isinstance(formula, Junction) and formula.every):
            formula = simplify_formula(facts, formula)
        if formula is NEVER:
            facts.conflict = origins
        elif isinstance(formula, Junction) and formula.every:
            pending += [(part, origins) for part in reversed(formula.parts)]
        elif isinstance(formula, Member):
            pending += _narrow(facts, formula, origins)
        else:
            facts.clauses.setdefault(formula, origins)


def assume_within(facts: Facts, symbol: Atom, values: IntSet, origins: Origins) -> None:
    """`assume`, for a statement about one symbol that is not solved."""
    statement = lies_in(facts, symbol.poly, values)
    pending = _narrow(facts, statement, origins) if isinstance(statement, Member) else [(statement, origins)]
    for formula, share in reversed(pending):
        assume(facts, formula, share)


def assume_equal(facts: Facts, symbol: Atom, poly: Poly, origins: Origins) -> bool:
    """Solves a symbol as a polynomial of earlier symbols, as most strides are. False if it is not that plain."""
    values = facts.values(symbol)
    if values.lo == values.hi or values.period > 1 or poly.depth or not poly.terms:
        return False
    if max(poly.symbols) >= symbol or any(other in facts.definitions for other in (symbol, *poly.symbols)):
        return False
    for formula, share in reversed(_define(facts, symbol, poly, origins)):
        assume(facts, formula, share)
    return True


def _narrow(facts: Facts, statement: Member, origins: Origins) -> list[tuple[Formula, Origins]]:
    """Records a statement, and returns what must be assumed in turn."""
    body, values = statement.body, statement.values
    symbol, old = body.symbol, facts.known(body)
    if symbol in facts.definitions or (old is not None and not old.values.combines_with(values)):
        facts.clauses.setdefault(statement, origins)
        return []
    known = Known(values, ((values, origins),)) if old is None else old.narrowed(values, origins)
    if not known.values:
        facts.conflict = origins
        return []
    pinned = known.values.lo == known.values.hi
    if pinned and symbol is not None:
        facts.ranges.pop(symbol, None)
        if values.lo != values.hi:
            origins = known.origins_of(known.values) or origins
        return _define(facts, symbol, body.algebra.const(known.values.lo), origins)
    if pinned:
        solved = EQUATIONS.first(facts, body - known.values.lo)
        if solved is not None:
            retract(facts, body)
            return _define(facts, *solved, known.origins_of(known.values) or origins)
    if symbol is not None:
        facts.ranges[symbol] = known
    else:
        facts.relations[body] = known
        if pinned or len(body.symbols) == 1:
            facts.tied |= body.symbols
        if pinned and body not in facts.equations.get(lead := body.terms[-1][0][0], ()):
            facts.equations[lead] = (*facts.equations.get(lead, ()), body)
    facts.changed |= body.symbols
    facts.forget()
    return []


def _define(facts: Facts, symbol: Atom, poly: Poly, origins: Origins) -> list[tuple[Formula, Origins]]:
    """What was known of the symbol passes to its definition."""
    old = facts.ranges.pop(symbol, None)
    facts.definitions[symbol] = Definition(poly, origins)
    facts.changed.add(symbol)
    facts.forget()
    return [(member(symbol.poly, values), share or origins) for values, share in (old.shares if old else ())]


def retract(facts: Facts, body: Poly) -> Known | None:
    known = facts.relations.pop(body, None)
    if known is not None:
        lead = body.terms[-1][0][0]
        others = tuple(other for other in facts.equations.pop(lead, ()) if other is not body)
        if others:
            facts.equations[lead] = others
        facts.forget()
    return known


def settle(facts: Facts) -> None:
    """Simplifies each relation and clause by all the other facts, until nothing changes."""
    for _ in range(MAX_ROUNDS):
        if not facts.changed or facts.conflict is not None:
            return
        changed, facts.changed = facts.changed, set()
        for body in [body for body in reversed(facts.relations) if not changed.isdisjoint(body.symbols)]:
            _revisit_relation(facts, body)
        for clause in [clause for clause in facts.clauses if not changed.isdisjoint(clause.symbols)]:
            origins = facts.clauses.pop(clause)
            facts.forget()
            assume(facts, clause, origins)


def _revisit_relation(facts: Facts, body: Poly) -> None:
    known = retract(facts, body)
    if known is None:
        return
    statement = member(body, known.values)
    simpler = simplify_formula(facts, statement)
    if simpler is ALWAYS:
        return
    if simpler is not statement and len(known.shares) > 1 and known.values.lo != known.values.hi:
        for values, origins in reversed(known.shares):
            assume(facts, member(body, values), origins)
        return
    changed = facts.changed.copy() if simpler is statement else None
    assume(facts, simpler, known.origins_of(known.values))
    if changed is not None and body in facts.relations:
        facts.relations[body], facts.changed = known, changed


def _isolated(equation: Poly) -> list[tuple[Atom, Poly]]:
    """Each atom that occurs just once and with coefficient 1 or -1, latest first, with what it equals."""
    uses: dict[Atom, int] = {}
    for monomial, _ in equation.terms:
        for atom in monomial:
            for symbol in atom.symbols:
                uses[symbol] = uses.get(symbol, 0) + 1
    found = [
        (monomial[0], coefficient)
        for monomial, coefficient in equation.terms
        if len(monomial) == 1 and abs(coefficient) == 1 and all(uses[s] == 1 for s in monomial[0].symbols)
    ]
    found.sort(key=lambda item: max(item[0].symbols, default=0), reverse=True)
    return [(atom, atom.poly - equation * coefficient) for atom, coefficient in found[:4]]


@EQUATIONS.add
def solve_for_a_symbol(facts: Facts, equation: Poly) -> tuple[Atom, Poly] | None:
    """x + p == 0 gives x == -p; and x // m + p == 0 with x % m == r gives x == r - m*p."""
    if any(symbol in facts.definitions for symbol in equation.symbols):
        return None
    for atom, value in _isolated(equation):
        if atom.kind == "symbol":
            return atom, value
        inner = (atom.args[0] - atom.args[0].const).symbol if atom.divisor else None
        if inner is not None and atom.divisor:
            congruence = facts.values(inner).congruence()
            if congruence.modulus == atom.divisor and congruence.mask.bit_count() == 1:
                residue = congruence.mask.bit_length() - 1
                return inner, (value - (residue + atom.args[0].const) // atom.divisor) * atom.divisor + residue
    return None
