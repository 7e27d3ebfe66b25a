"""From the normal form back to terms that people can read: factored, with remainders, and with few signs."""

from functools import reduce
from typing import Any

from ..algebra.factors import divide_exactly, factor
from ..algebra.formula import Formula, Junction, Member, exponents
from ..algebra.intset import EVERYTHING, INF, NEG_INF, IntSet, Segment, between, from_segments, remembered
from ..algebra.polynomial import Atom, Poly
from ..terms.definedness import totalised
from ..terms.operations import OPERATIONS
from ..terms.term import Term, and_, apply, const, ite, not_, or_, substitute, symbol

_MAX_LISTED = 16
_MAX_RESIDUES = 4


@remembered
def pieces(values: IntSet) -> list[IntSet]:
    """Sets whose intersection is this one, each one rule to a reader: the two bounds, a congruence, and the rest."""
    if _reads_best_as_list(values):
        return [values]
    found = [between(values.lo, INF), between(NEG_INF, values.hi)]
    if not values.is_range:
        pattern = values.congruence()
        congruence = IntSet((pattern,))
        missing = (between(values.lo, values.hi) & congruence) - values
        if _is_scattered(missing):
            rest = ~missing
        else:
            segments = [Segment(s.lo, s.hi) if s[2:] == pattern[2:] else s for s in values.segments]
            segments[0], segments[-1] = segments[0]._replace(lo=NEG_INF), segments[-1]._replace(hi=INF)
            rest = from_segments(segments)
        found += [*_coarse_to_fine(pattern), rest]
    return [piece for piece in found if piece.segments != EVERYTHING.segments]


def _coarse_to_fine(pattern: Segment) -> list[IntSet]:
    """A congruence that would be a long list, as congruences by the divisors of its modulus."""
    whole, residues = IntSet((pattern,)), pattern.residues()
    if min(len(residues), pattern.modulus - len(residues)) <= _MAX_RESIDUES or _start_of_run(pattern) is not None:
        return [whole]
    found, so_far = [], EVERYTHING
    for divisor in (d for d in range(2, pattern.modulus + 1) if pattern.modulus % d == 0):
        coarse = from_segments([Segment(NEG_INF, INF, divisor, sum({1 << r % divisor for r in residues}))])
        if not so_far <= coarse:
            # What an earlier piece refuses need not be listed again.
            extra = ~(so_far - coarse)
            shorter = len(_opposite(extra.segments[0]).residues()) < len(coarse.segments[0].residues())
            found.append(extra if shorter and _start_of_run(coarse.segments[0]) is None else coarse)
            so_far &= coarse
    return found


def _reads_best_as_list(values: IntSet) -> bool:
    size = values.size
    if size > _MAX_LISTED:
        return _is_scattered(values) and 2 * size <= values.hi - values.lo
    return size == 1 or (not values.is_range and (size <= 3 or len(values.segments) > 2))


def _is_scattered(values: IntSet) -> bool:
    """Whether listing its members takes few numbers, or no more than the ends of its segments would."""
    return values.size <= max(_MAX_LISTED // 4, 2 * len(values.segments))


class Expresser:
    """Its terms equal the normal form wherever they are defined. With `total`, that is everywhere."""

    def __init__(self, total: bool = False) -> None:
        self._total = total
        self._terms: dict[Poly | Atom | Formula, Term] = {}

    def term(self, item: Poly | Formula) -> Term:
        term = self._terms.get(item)
        if term is None:
            term = self._express(item)
        return totalised(term) if self._total else term

    def _express(self, item: Any) -> Term:
        if item not in self._terms:
            if isinstance(item, Poly) and item.symbol is not None:
                term = symbol(item.symbol.payload)
            elif isinstance(item, Poly) and item.atom is not None:
                term = self._express(item.atom)
            elif isinstance(item, Poly):
                term = self._product(self._with_remainders(item)) if item.terms else const(item.const)
            elif isinstance(item, Atom):
                term = self._express(item.poly) if item.kind == "symbol" else self._atom(item)
            elif isinstance(item, Member):
                term = self._statement(item.body, item.values)
            else:
                assert isinstance(item, Junction)
                # Parts that cannot be undefined go first, since they are what protects the others.
                ordered = sorted(item.parts, key=lambda part: (self._express(part).partial, bool(exponents(part))))
                parts = map(self._express, ordered)
                term = and_(*parts) if item.every else or_(*parts)
            self._terms[item] = term
        return self._terms[item]

    def _atom(self, atom: Atom) -> Term:
        args = [self._express(arg) for arg in atom.args]
        if atom.kind == "const":
            return const(atom.payload)
        if atom.kind == "group":
            return args[0]
        if atom.kind == "verbatim":
            term = self._as_written(atom)
            return ite(term, 1, 0) if term.sort == "bool" else term
        if atom.kind == "max" and atom.sort == "int" and atom.args[0] is -atom.args[1]:
            return apply("abs", args[1])
        if atom.kind in ("min", "max") and atom.sort == "int" and args[0].op == "const":
            args.reverse()
        term = apply(atom.kind, *args)
        return ite(term, 1, 0) if OPERATIONS[atom.kind].sort == "bool" else term

    def _as_written(self, atom: Atom) -> Term:
        written = atom.payload
        args = dict(zip(written.names, map(self._express, atom.args), strict=True))
        return substitute([written.total if self._total else written.term], args)[0]

    def _with_remainders(self, poly: Poly) -> Poly:
        """`n - d*(n // d)` becomes an atom `n % d` wherever that shortens the polynomial."""
        for atom in reversed(poly.atoms):
            if atom.kind != "floordiv" or atom.sort != "int" or (self._total and not atom.divisor):
                continue
            dividend, divisor = atom.args
            slope, rest = poly.split(atom)
            times = divide_exactly(slope, divisor) if divisor.value != 0 else None
            if times is not None and times.value != 0:
                shorter = rest + times * (dividend - poly.algebra.atom("mod", atom.args).poly)
                poly = shorter if len(shorter.terms) < len(poly.terms) else poly
        return poly

    def _product(self, poly: Poly) -> Term:
        scale, factors, rest = factor(poly) if poly.terms else (1, (), 0)
        if len(factors) < 2 or len(poly.terms) == 1:
            return self._sum(poly)
        ordered = sorted(factors, key=lambda each: (min(each.symbols, default=0), each.terms))
        product = _multiplied(abs(scale), [self._express(each) for each in ordered])
        if scale < 0:
            return rest - product if rest else -product
        return _plus(product, rest)

    def _sum(self, poly: Poly) -> Term:
        signed = []
        for monomial, coefficient in sorted(poly.terms, key=lambda item: (item[1] < 0, -len(item[0]))):
            atoms = sorted(monomial, key=lambda atom: (min(atom.symbols, default=0), atom))
            signed.append((coefficient > 0, _multiplied(abs(coefficient), [self._express(atom) for atom in atoms])))
        if not signed or (poly.const > 0 and not signed[0][0]):
            total, rest = const(poly.const), 0
        else:
            positive, first = signed.pop(0)
            total, rest = first if positive else -first, poly.const
        for positive, term in signed:
            total = total + term if positive else total - term
        return _plus(total, rest)

    def _statement(self, body: Poly, values: IntSet) -> Term:
        atom = body.atom
        if atom is not None and (test := self._test(atom)) is not None:
            return or_(test if 1 in values else False, not_(test) if 0 in values else False)
        if values.period > 1 or body.symbol is not None:
            return _in_set(self._express(body), values)
        poly = self._with_remainders(body)
        if not poly.terms:
            return const(poly.const in values)
        scale, factors, rest = factor(poly)
        values = values.preimage(scale, rest)
        left = (poly - rest) // scale
        if left.terms[-1][1] > 0 and len(factors) == 1 and any(c < 0 for _, c in left.terms):
            right = left.algebra.intern(tuple((m, -c) for m, c in left.terms if c < 0), 0)
            if relation := self._relation(left + right, right, values):
                return relation[0]
        term = self._product(left)
        never_negative = term.op == "mod" and term.args[1].op == "const" and term.args[1].value > 0
        if never_negative and values.segments == between(1, INF).segments:
            return apply("ne", term, 0)
        return _in_set(term, values)

    def _test(self, atom: Atom) -> Term | None:
        """The condition whose truth an atom is, as 1 or 0."""
        if atom.kind == "verbatim" and atom.payload.term.sort == "bool" and not self._total:
            return self._as_written(atom)
        is_test = atom.kind in OPERATIONS and OPERATIONS[atom.kind].sort == "bool"
        return apply(atom.kind, *map(self._express, atom.args)) if is_test else None

    def _relation(self, left: Poly, right: Poly, values: IntSet) -> list[Term]:
        """`left - right in values` as one comparison between the two, if it is one."""
        excluded = ~values
        if values.lo == values.hi or excluded.lo == excluded.hi:
            op, gap = ("eq", values.lo) if values.lo == values.hi else ("ne", excluded.lo)
        elif values.is_range and values.hi is INF:
            op, gap = ("gt", 0) if values.lo == 1 else ("ge", values.lo)
        elif values.is_range and values.lo is NEG_INF:
            op, gap = ("lt", 0) if values.hi == -1 else ("le", values.hi)
        else:
            return []
        return [apply(op, self._product(left - min(gap, 0)), self._product(right + max(gap, 0)))]


def _multiplied(scale: int, factors: list[Term]) -> Term:
    return reduce(lambda a, b: a * b, factors if scale == 1 else [const(scale), *factors])


def _plus(term: Term, constant: int) -> Term:
    return term + constant if constant > 0 else term - -constant if constant < 0 else term


def _listed(term: Term, wanted: list[int], unwanted: list[int] | None) -> Term:
    """The shorter of `term in wanted` and `term not in unwanted`."""
    if unwanted is not None and (not wanted or len(unwanted) < len(wanted)):
        return apply("ne", term, unwanted[0]) if len(unwanted) == 1 else not_(apply("in", term, *unwanted))
    return apply("eq" if len(wanted) == 1 else "in", term, *wanted)


def _in_set(term: Term, values: IntSet) -> Term:
    if values.is_range and (values.lo is NEG_INF) != (values.hi is INF):
        return _in_segment(term, values.segments[0])
    if not values or values.segments == EVERYTHING.segments:
        return const(bool(values))
    if _reads_best_as_list(values):
        return _listed(term, list(values), None)
    if not values.is_range and _is_scattered(excluded := ~values):
        return _listed(term, [], list(excluded))
    return or_(*[_in_segment(term, _widened(segment, values)) for segment in values.segments])


def _widened(segment: Segment, values: IntSet) -> Segment:
    """Without the ends that other segments make needless: `x <= 3 or x % 4 == 0` need not say `x >= 4`."""
    for end in ({"lo": NEG_INF}, {"hi": INF}):
        if IntSet((wider := segment._replace(**end),)) <= values:
            segment = wider
    return segment


def _in_segment(term: Term, segment: Segment) -> Term:
    lo, hi, modulus, _ = segment
    if lo == hi:
        return apply("eq", term, lo)
    if lo is not NEG_INF and hi is not INF:
        parts = [and_(const(lo) <= term, term <= hi)]
    else:
        parts = [term >= lo] if lo is not NEG_INF else [term <= hi] if hi is not INF else []
    if modulus > 1:
        parts.append(_in_residues(term, segment))
    return and_(*parts)


def _in_residues(term: Term, pattern: Segment) -> Term:
    modulus, wanted, unwanted = pattern.modulus, pattern.residues(), _opposite(pattern).residues()
    start = _start_of_run(pattern)
    if start is None or min(len(wanted), len(unwanted)) <= _MAX_RESIDUES:
        return _listed(term % modulus, wanted, unwanted)
    if start + len(wanted) == modulus:
        return term % modulus >= start
    return _plus(term, -start % modulus) % modulus < len(wanted)


def _opposite(pattern: Segment) -> Segment:
    return pattern._replace(mask=pattern.mask ^ (1 << pattern.modulus) - 1)


def _start_of_run(pattern: Segment) -> int | None:
    """Where its residues begin, if they are consecutive around the circle."""
    starts = pattern.mask & ~pattern.window(-1, pattern.modulus)
    return starts.bit_length() - 1 if starts.bit_count() == 1 else None
