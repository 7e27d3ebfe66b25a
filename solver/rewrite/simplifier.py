"""Bringing a polynomial or formula up to date with the facts."""

from typing import Any

from ..algebra.factors import divide
from ..algebra.formula import ALWAYS, NEVER, Formula, Junction, Member, junction, negate
from ..algebra.polynomial import Atom, Poly, divide_monomial
from ..algebra.valuation import Valuation
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from .choices import conditional, extreme
from .comparisons import compare, lies_in
from .division import coarsest_quotient, quotient
from .floats import opaque

MAX_DEPTH = 20  # of atoms and junctions; everything that recurses over the normal form relies on it
COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})

POLYNOMIALS: RuleSet[Poly] = RuleSet("polynomials")


def simplify(facts: Facts, poly: Poly) -> Poly:
    if not poly.terms:
        return poly
    done = facts.simplified
    result = done.get(poly)
    if result is None:
        done[poly] = poly  # ends any cycle of rewrites
        if _is_current(facts, poly):
            return poly
        result = done[poly] = POLYNOMIALS.first(facts, poly) or poly
        done.setdefault(result, result)
    return result


def _is_current(facts: Facts, poly: Poly) -> bool:
    """Whether no rule below can apply, as is usual."""
    cached, equations = facts.simplified.get, facts.equations
    for monomial, _ in poly.terms:
        for atom in monomial:
            if (cached(atom) or _simplify_atom(facts, atom)) is not atom.poly or atom in equations:
                return False
    return True


@POLYNOMIALS.add
def replace_atoms(facts: Facts, poly: Poly) -> Poly | None:
    """A solved symbol is its definition, x with x % m == r is m*(x // m) + r, and other atoms follow theirs."""
    replacements = {atom: new for atom in poly.atoms if (new := _simplify_atom(facts, atom)) is not atom.poly}
    if not replacements:
        return None
    result = poly.substitute(replacements)
    return use_equations(facts, result) or result


@POLYNOMIALS.add
def use_equations(facts: Facts, poly: Poly) -> Poly | None:
    """p == p - q*e where e == 0, with q chosen to cancel the leading monomial of e."""
    if not facts.equations or len(facts.in_use) >= MAX_DEPTH:
        return None
    for monomial, coefficient in poly.terms:
        for atom in monomial:
            for body in facts.equations.get(atom, ()):
                lead, size = body.terms[-1]
                if coefficient % size == 0 and divide_monomial(monomial, lead) is not None and body not in facts.in_use:
                    return _reduced(facts, poly, body)
    return None


def _reduced(facts: Facts, poly: Poly, body: Poly) -> Poly | None:
    """Simplifying the remainder can bring the leading monomial back, so the equation is not used within that."""
    remainder = divide(poly, body - facts.relations[body].values.lo)[1]
    if remainder.degree > max(poly.degree, body.degree):
        return None
    facts.in_use.append(body)
    try:
        return simplify(facts, remainder)
    finally:
        facts.in_use.pop()


def _simplify_atom(facts: Facts, atom: Atom) -> Poly:
    done = facts.simplified
    result = done.get(atom)
    if result is not None:
        return result
    if definition := facts.definitions.get(atom):
        if definition.poly.terms:
            _expand_definitions(facts, atom)
        else:
            done[atom] = definition.poly
        return done[atom]
    known = facts.ranges.get(atom.follows) if atom.follows else None  # only a symbol that is not solved has a range
    if known is not None:
        values, result = facts.lasting_forms.get(atom, (None, atom.poly))
        if values is known.values and atom.follows not in facts.tied:
            done[atom] = result
            return result
    if atom.kind == "symbol":
        result = coarsest_quotient(facts, atom, 0, 1) or atom.poly
    else:
        done[atom] = atom.poly
        args = [simplify(facts, arg) if isinstance(arg, Poly) else simplify_formula(facts, arg) for arg in atom.args]
        result = _reapply(facts, atom, args)
    if known is not None and atom.follows not in facts.tied:
        facts.lasting_forms[atom] = known.values, result
    done[atom] = result
    return result


def _expand_definitions(facts: Facts, symbol: Atom) -> None:
    """Innermost first and without recursion, since definitions can form a long chain."""
    done, definitions, stack = facts.simplified, facts.definitions, [symbol]
    while stack:
        current = stack[-1]
        poly = definitions[current].poly
        waiting = [other for other in poly.symbols if other in definitions and other not in done]
        if waiting:
            stack += waiting
        elif stack.pop() not in done:
            done[current] = current.poly
            expanded = simplify(facts, poly)
            if expanded.depth <= MAX_DEPTH:
                done[current] = expanded


def _reapply(facts: Facts, atom: Atom, args: list[Any]) -> Poly:
    if atom.kind == "const":
        return atom.poly
    if atom.kind == "group":
        return args[0].grouped()
    if atom.kind == "verbatim":
        new = facts.algebra.atom("verbatim", tuple(args), atom.sort, atom.payload)
        return new.poly if new.symbols else facts.algebra.number(Valuation()[new])
    if atom.kind in COMPARISONS:
        truth = compare(facts, atom.kind, *args)
        if not (isinstance(truth, Member) and truth.body.atom is not None and truth.body.atom.kind == atom.kind):
            return conditional(facts, truth, facts.algebra.const(1), facts.algebra.const(0))
    return build(facts, atom.kind, args)


def build(facts: Facts, op: str, args: list[Any]) -> Poly:
    """An operation that makes an atom unless a rule avoids it."""
    if op == "ite":
        return conditional(facts, *args)
    if args[0].sort == args[-1].sort == "int":
        if op == "floordiv":
            return quotient(facts, *args)
        if op in ("min", "max"):
            return extreme(facts, op, *args)
    return opaque(facts, op, tuple(args))


def simplify_formula(facts: Facts, formula: Formula) -> Formula:
    result = facts.simplified.get(formula)
    if result is None:
        if isinstance(formula, Member):
            result = _simplify_member(facts, formula)
        else:
            assert isinstance(formula, Junction)
            result = junction(formula.every, [simplify_formula(facts, part) for part in formula.parts])
        if facts.clauses and isinstance(result, Junction):
            result = ALWAYS if result in facts.clauses else NEVER if negate(result) in facts.clauses else result
        facts.simplified[formula] = result
    return result


def _simplify_member(facts: Facts, statement: Member) -> Formula:
    symbol = statement.body.symbol
    if symbol is not None and symbol not in facts.definitions:
        return lies_in(facts, statement.body, statement.values)
    return lies_in(facts, simplify(facts, statement.body), statement.values)
