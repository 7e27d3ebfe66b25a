"""Removing the cases that cannot occur: disjuncts that add nothing, and options that a choice never takes.

Broadcasting and unions of paths leave many. Finding them takes a search each, so this runs once, at the end.
"""

import math

from ..algebra.budget import Budget
from ..algebra.formula import Formula, Junction, Member, any_of, atoms_within, exponents, junction, member, negate
from ..algebra.intset import INF, NEG_INF, IntSet, Segment, between
from ..algebra.polynomial import Atom, Poly
from ..knowledge.facts import Facts, Origins
from ..knowledge.signs import Proof
from ..rewrite.comparisons import compare
from ..rewrite.new_facts import assume, settle
from ..rewrite.simplifier import simplify, simplify_formula
from ..search.case_split import EFFORT, Decision, symbols_in
from ..search.repair import Assignment
from ..terms.operations import TooLargeError

_ROUNDS = 4
_MAX_MODULUS = 64
_MAX_AROUND = 64
_MANY_CLAUSES = 500


class Tidier:
    """It changes how the facts are stated, never where they hold."""

    def __init__(self, facts: Facts, start: Assignment) -> None:
        effort = 3 * EFFORT if len(facts.clauses) <= _MANY_CLAUSES else EFFORT // 2  # it could not finish anyway
        self._facts, self._start, self._budget = facts, start, Budget(facts.algebra, effort)
        self._open: set[Formula] = set()  # conditions that were not shown to hold

    def tidy(self) -> None:
        facts = self._facts
        for _ in range(_ROUNDS):
            before = facts.constraints(), len(facts.definitions)
            stated = [(member(body, k.values), k.origins_of(k.values)) for body, k in facts.relations.items()]
            for item, origins in (*stated, *facts.clauses.items(), *facts.definitions.values()):
                if item.depth:
                    self.resolve_choices(item, origins)
            for body, known in list(facts.relations.items()):
                if known.values.lo == known.values.hi:
                    self._separate_residues(body - known.values.lo, known.origins_of(known.values))
            for clause in sorted(facts.clauses, key=_is_flat):  # nested ones hide the most
                # A part that decides nothing may still keep a power small.
                is_open = clause in facts.clauses and not self._budget.is_spent and not exponents(clause)
                if is_open and isinstance(clause, Junction):
                    self._shorten(clause)
            settle(facts)
            if before == (facts.constraints(), len(facts.definitions)):
                break

    def resolve_choices(self, item: Poly | Formula, origins: Origins = ()) -> None:
        """Where a min, max or if-then-else in it always takes the same option, makes the reason a fact."""
        for atom in atoms_within([item]):
            for condition in _reasons(self._facts, atom):
                if condition.symbols and condition not in self._open:
                    if self._is_impossible([negate(condition)]):
                        assume(self._facts, condition, origins)
                        settle(self._facts)
                        break
                    self._open.add(condition)

    def _separate_residues(self, equation: Poly, origins: Origins) -> None:
        """Where one side can only just reach the other, as in `9*(h // 3)*(w // 3) == h*w`, few residues do."""
        moduli: dict[Atom, int] = {}
        for atom in equation.atoms:
            if atom.divisor and (x := (atom.args[0] - atom.args[0].const).symbol):
                moduli[x] = math.lcm(moduli.get(x, 1), atom.divisor)
        if not moduli or equation.degree < 2 or not Proof(self._facts).sign(equation):
            return
        for x, modulus in moduli.items():
            for residue in range(modulus if modulus <= _MAX_MODULUS else 0):
                case = member(x.poly, IntSet((Segment(NEG_INF, INF, modulus, 1 << residue),)))
                if self._is_impossible([case]):
                    assume(self._facts, negate(case), origins)

    def _widened(self, parts: list[Formula]) -> list[Formula]:
        """With an equation turned into an inequality, if that admits no more and makes another part idle."""
        nowhere = list(map(negate, parts))
        for part in parts:
            if isinstance(part, Member) and part.body.depth and (value := part.values.lo) == part.values.hi:
                for wider in (member(part.body, between(value, INF)), member(part.body, between(NEG_INF, value))):
                    if self._is_impossible([wider, *nowhere]):
                        rest = [other for other in parts if not self._is_impossible([other, negate(wider)])]
                        if len(rest) < len(parts) - 1:
                            return [wider, *rest]
        return parts

    def _shorten(self, clause: Junction) -> None:
        facts = self._facts
        origins = facts.clauses.pop(clause)
        facts.forget()
        assume(facts, any_of(self._widened(self._needed_parts(clause, []))), origins)

    def _needed_parts(self, whole: Junction, context: list[Formula]) -> list[Formula]:
        """Without the parts, at any depth, that never decide it where the context holds."""
        parts = dict(enumerate(whole.parts))
        order = sorted(
            parts, key=lambda place: -place if whole.every else (-parts[place].depth, -len(parts[place].symbols))
        )
        for place in order:
            part = parts[place]
            others = [other if whole.every else negate(other) for at, other in parts.items() if at != place]
            if self._budget.is_spent:
                break
            if (others or not whole.every) and self._is_impossible(
                [*others, *context, negate(part)] if whole.every else [part, *others, *context]
            ):
                del parts[place]
            elif isinstance(part, Junction):
                parts[place] = junction(part.every, self._needed_parts(part, [*others, *context]))
        return list(parts.values())

    def _is_impossible(self, formulas: list[Formula]) -> bool:
        if self._budget.is_spent:
            return False
        group = self._around(formulas)
        self._budget.spend(100 * len(group) + 200 * len(formulas))
        case = self._facts.restricted(group, symbols_in([*group, *formulas]))
        try:
            for formula in formulas:
                assume(case, formula)
        except TooLargeError:
            return False
        return Decision(self._start, self._budget.part(EFFORT // 8)).decide(case, ()) == "none"

    def _around(self, formulas: list[Formula]) -> list[Formula]:
        """The constraints that are linked to the formulas, as far as they are few."""
        constraints, symbols, group = self._facts.constraints(), set(symbols_in(formulas)), []
        while True:
            self._budget.spend(len(constraints) // 2)
            wider = [each for each in constraints if not symbols.isdisjoint(each.symbols)]
            if len(wider) > _MAX_AROUND:
                return group or [each for each in wider if each.symbols <= symbols][:_MAX_AROUND]
            if len(wider) == len(group):
                return group
            group = wider
            symbols.update(symbols_in(group))


def _is_flat(clause: Formula) -> bool:
    return not isinstance(clause, Junction) or all(isinstance(part, Member) for part in clause.parts)


def _reasons(facts: Facts, atom: Atom) -> list[Formula]:
    """For each option of a choice, the condition under which that is its value."""
    if atom.kind == "ite":
        return [simplify_formula(facts, condition) for condition in (atom.args[0], negate(atom.args[0]))]
    if atom.kind in ("min", "max") and atom.sort == "int":
        return [compare(facts, op, *[simplify(facts, arg) for arg in atom.args]) for op in ("le", "ge")]
    return []
