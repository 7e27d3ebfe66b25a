"""The normal form of conditions: "and" and "or" over statements that a polynomial lies in a set. Interned."""

from collections.abc import Iterable, Iterator

from ..terms.term import postorder, symbols_of
from .intset import EVERYTHING, IntSet
from .polynomial import Atom, Poly


class Formula:
    __slots__ = ("depth", "negation", "symbols")

    def __init__(self, symbols: frozenset[Atom], depth: int) -> None:
        self.symbols, self.depth = symbols, depth
        self.negation: Formula | None = None


class Member(Formula):
    """`body` is in `values`. The body is primitive and has no constant; only a symbol's values have residues."""

    __slots__ = ("body", "values")

    def __init__(self, body: Poly, values: IntSet) -> None:
        self.symbols, self.depth, self.negation = body.symbols, body.depth, None
        self.body, self.values = body, values


class Junction(Formula):
    """An "and" of its parts if `every`, else an "or"."""

    __slots__ = ("every", "parts")

    def __init__(self, every: bool, parts: tuple[Formula, ...]) -> None:
        symbols = frozenset().union(*[part.symbols for part in parts])
        super().__init__(symbols, max([part.depth + 1 for part in parts], default=0))
        self.every, self.parts = every, parts


ALWAYS, NEVER = Junction(True, ()), Junction(False, ())
ALWAYS.negation, NEVER.negation = NEVER, ALWAYS


def member(body: Poly, values: IntSet) -> Formula:
    table, key = body.algebra.formulas, (body, values.segments)
    found = table.get(key)
    if found is None:
        if not values.segments:
            return NEVER
        found = table[key] = ALWAYS if values.segments == EVERYTHING.segments else Member(body, values)
    return found


def junction(every: bool, parts: Iterable[Formula]) -> Formula:
    """Flattened, with statements about one body merged."""
    decisive = NEVER if every else ALWAYS
    merged: dict[Poly | Formula, Formula] = {}
    for part in parts:
        for item in part.parts if isinstance(part, Junction) and part.every == every else (part,):
            key = item.body if isinstance(item, Member) else item
            earlier = merged.get(key)
            if isinstance(item, Member) and isinstance(earlier, Member):
                if item.values.combines_with(earlier.values):
                    item = member(item.body, item.values & earlier.values if every else item.values | earlier.values)
                else:
                    key = item
            if item is decisive or item.negation in merged:
                return decisive
            merged[key] = item
    flat = tuple(merged.values())
    if len(flat) < 2:
        return flat[0] if flat else negate(decisive)
    table, identity = next(members(flat[0])).body.algebra.formulas, (every, frozenset(flat))
    if identity not in table:
        table[identity] = Junction(every, flat)
    return table[identity]


def all_of(parts: Iterable[Formula]) -> Formula:
    return junction(True, parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    return junction(False, parts)


def negate(formula: Formula) -> Formula:
    if formula.negation is None:
        if isinstance(formula, Member):
            formula.negation = member(formula.body, ~formula.values)
        else:
            assert isinstance(formula, Junction)
            formula.negation = junction(not formula.every, map(negate, formula.parts))
    return formula.negation


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Junction) and formula.every else (formula,)


def members(formula: Formula) -> Iterator[Member]:
    """Each distinct statement in it, from left to right."""
    stack, seen = [formula], set()
    while stack:
        item = stack.pop()
        if item not in seen:
            seen.add(item)
            if isinstance(item, Member):
                yield item
            elif isinstance(item, Junction):
                stack += reversed(item.parts)


def atoms_within(roots: Iterable[Poly | Formula]) -> list[Atom]:
    """The atoms at every depth, inner ones first."""
    stack, seen = list(roots), set()
    while stack:
        item = stack.pop()
        if isinstance(item, Formula):
            stack += [statement.body for statement in members(item)]
            continue
        for atom in item.atoms:
            if atom not in seen:
                seen.add(atom)
                stack += atom.args
    return sorted(seen)


def exponents(formula: Formula) -> list[Poly]:
    """Those that are not constant, and can make evaluating it take for ever. Of a term kept as written: its symbols."""
    found = []
    for atom in atoms_within([formula]) if formula.depth else ():
        if atom.kind == "pow" and atom.args[1].terms:
            found.append(atom.args[1])
        elif atom.kind == "verbatim":
            powers = [term.args[1] for term in postorder((atom.payload.term,)) if term.op == "pow"]
            found += [atom.args[atom.payload.names.index(name)] for name in symbols_of(*powers)]
    return found
