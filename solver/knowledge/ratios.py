"""Comparing two products of positive sizes factor by factor, as traces do with strides and element counts."""

from ..algebra.polynomial import Atom, Monomial
from .bounds import atom_bounds
from .facts import Facts

LARGE = 1 << 30  # a bound from here on guards against overflow


def greatest_ratio(facts: Facts, product: Monomial, other: Monomial) -> tuple[int, int] | None:
    """Positive (p, q) with `q*product <= p*other`, if each factor of the product has its like in the other."""
    if len(product) > len(other):
        return None
    rest, p, q = list(other), 1, 1
    for atom in (*product, *other):
        if atom_bounds(facts, atom)[0] < 1:
            return None
    for atom in product:
        like = atom if atom in rest else next((each for each in rest if each.follows is atom.follows), None)
        if like is None or (like is not atom and atom.follows is None):
            return None
        rest.remove(like)
        if like is not atom:
            # With like = (x + c) // d, x is at most d*like + d - 1 - c. The ratio is greatest where `like` is least.
            (offset, divisor), (c, d), least = _quotient(atom), _quotient(like), atom_bounds(facts, like)[0]
            p, q = p * (d * least + max(d - 1 - c + offset, 0)), q * divisor * least
    for atom in rest:
        q *= atom_bounds(facts, atom)[0]
    return p, q


def _quotient(atom: Atom) -> tuple[int, int]:
    """(c, d), where the atom is `(x + c) // d`."""
    return (atom.args[0].const, atom.divisor) if atom.divisor else (0, 1)
