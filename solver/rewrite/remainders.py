"""Undoing the rewriting of x as `m*(x // m) + r`, which helps proofs but not readers."""

import math
from typing import Any

from ..algebra.formula import Formula, Junction, Member, junction, member
from ..algebra.intset import Segment, from_segments
from ..algebra.polynomial import Atom, Poly
from ..knowledge.facts import Facts


class Restorer:
    """Its results equal their arguments wherever the symbols' congruences hold."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._done: dict[Poly | Formula, Any] = {}

    def restore(self, item: Any) -> Any:
        if item not in self._done:
            self._done[item] = self._poly(item) if isinstance(item, Poly) else self._formula(item)
        return self._done[item]

    def _multiple(self, atom: Atom) -> Poly | None:
        """`divisor * atom` without a division, if the remainder is known."""
        if not atom.divisor:
            return None
        dividend = atom.args[0]
        inner = (dividend - dividend.const).symbol
        if inner is None or self._facts.values(inner).period % atom.divisor:
            return None
        pattern = self._facts.values(inner).congruence()
        remainders = {(r + dividend.const) % atom.divisor for r in pattern.residues()}
        return dividend - remainders.pop() if len(remainders) == 1 and pattern.modulus % atom.divisor == 0 else None

    def _scaled(self, poly: Poly) -> tuple[int, Poly]:
        """(k, k*poly) with k > 0, free of the quotients whose remainders are known."""
        scale, replacements = 1, {}
        for atom in poly.atoms:
            multiple = self._multiple(atom)
            if multiple is None:
                if atom.args:
                    args = tuple(self.restore(arg) for arg in atom.args)
                    replacements[atom] = poly.algebra.atom(atom.kind, args, atom.sort, atom.payload).poly
                continue
            divisor, power = atom.args[1].const, max(monomial.count(atom) for monomial, _ in poly.terms)
            # In the scaled polynomial, the atom stands for its multiple.
            items = [(m, c * divisor ** (power - m.count(atom))) for m, c in poly.items()]
            poly, scale = poly.algebra.from_items(items), scale * divisor**power
            replacements[atom] = multiple
        poly = poly.substitute(replacements)
        common = math.gcd(scale, poly.content)
        return scale // common, poly // common

    def _poly(self, poly: Poly) -> Poly:
        if poly.depth == 0:
            return poly
        scale, scaled = self._scaled(poly)
        return scaled if scale == 1 else poly

    def _formula(self, formula: Formula) -> Formula:
        if isinstance(formula, Junction):
            return junction(formula.every, map(self.restore, formula.parts))
        assert isinstance(formula, Member)
        if formula.depth == 0:
            return formula
        scale, scaled = self._scaled(formula.body)
        if not scaled.terms or (scale > 1 and not formula.values.is_range):
            return formula
        values = from_segments(Segment(s.lo * scale, s.hi * scale) for s in formula.values.segments)
        factor, body = scaled.primitive()
        return member(body, values.preimage(factor, scaled.const))
