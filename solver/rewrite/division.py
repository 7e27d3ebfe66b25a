"""Simplifying `n // d`, which rounds down and is 0 where d is."""

import math

from ..algebra.factors import divide, divide_exactly, exact_factors
from ..algebra.intset import INF, NEG_INF, Segment, remembered
from ..algebra.polynomial import Atom, Poly
from ..knowledge.bounds import bounds, is_exact
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import nonnegative, strict_sign

_MAX_RESIDUES = 4096

BY_CONSTANT: RuleSet[Poly] = RuleSet("division by a constant")  # the divisor is an integer above 1
BY_POLYNOMIAL: RuleSet[Poly] = RuleSet("division by a polynomial")  # the divisor is known not to be 0


def quotient(facts: Facts, n: Poly, d: Poly) -> Poly:
    if d.value is not None:
        return quotient_by_constant(facts, n, d.value)
    rewritten = BY_POLYNOMIAL.first(facts, n, d) if is_nonzero(facts, d) else None
    return rewritten or n.algebra.atom("floordiv", (n, d)).poly


def quotient_by_constant(facts: Facts, n: Poly, d: int) -> Poly:
    if d < 0:
        n, d = -n, -d
    if d <= 1:
        return n * d
    if not n.terms:
        return n // d
    return BY_CONSTANT.first(facts, n, d) or n.algebra.atom("floordiv", (n, n.algebra.const(d))).poly


def remainder(facts: Facts, n: Poly, d: Poly) -> Poly:
    return n - d * quotient(facts, n, d)


def is_nonzero(facts: Facts, poly: Poly) -> bool:
    if strict_sign(facts, poly):
        return True
    scale, body = poly.primitive()
    known = facts.known(body)
    return poly.const % scale != 0 or (known is not None and -poly.const // scale not in known.values)


@BY_CONSTANT.add
def take_out_multiples(facts: Facts, n: Poly, d: int) -> Poly | None:
    """(d*q + r) // d == q + r // d."""
    whole = n.algebra.intern(tuple([(m, c // d) for m, c in n.terms if c % d == 0]), n.const // d)
    return None if whole.value == 0 else whole + quotient_by_constant(facts, n - whole * d, d)


@BY_CONSTANT.add
def make_dividend_rise(facts: Facts, n: Poly, d: int) -> Poly | None:
    """-n // d == -((n + d - 1) // d)."""
    return -quotient_by_constant(facts, -n + (d - 1), d) if n.terms[-1][1] < 0 else None


@BY_CONSTANT.add
def cancel_gcd(facts: Facts, n: Poly, d: int) -> Poly | None:
    """(g*m + c) // (g*e) == (m + c // g) // e."""
    common = math.gcd(d, n.primitive()[0])
    return quotient_by_constant(facts, n // common, d // common) if common > 1 else None


@BY_CONSTANT.add
def merge_divisions(facts: Facts, n: Poly, d: int) -> Poly | None:
    """(m // a + c) // d == (m + a*c) // (a*d) for a > 0."""
    inner = (n - n.const).atom
    if inner is None or not inner.divisor:
        return None
    return quotient_by_constant(facts, inner.args[0] + inner.divisor * n.const, inner.divisor * d)


@BY_CONSTANT.add
def quotient_is_constant(facts: Facts, n: Poly, d: int) -> Poly | None:
    """n // d == k if k*d <= n < (k + 1)*d."""
    lo, hi = bounds(facts, n)
    return n.algebra.const(lo // d) if lo is not NEG_INF and hi is not INF and lo // d == hi // d else None


@BY_CONSTANT.add
def use_residues(facts: Facts, n: Poly, d: int) -> Poly | None:
    """(x + c) // d == k*((x + e) // (k*d)) + r if that holds for each residue that x can have."""
    symbol = (n - n.const).symbol
    return None if symbol is None else coarsest_quotient(facts, symbol, n.const, d)


def coarsest_quotient(facts: Facts, x: Atom, offset: int, d: int) -> Poly | None:
    """`(x + offset) // d` through the greatest divisor and least offset that x's residues allow."""
    values = facts.values(x)
    if values.period == 1:
        return None
    form = _coarsest_form(values.congruence(), offset, d)
    if form is None:
        return None
    divisor, shift, rest = form
    atom = x.poly.algebra.atom("floordiv", (x.poly + shift % divisor, x.poly.algebra.const(divisor)))
    return (atom.poly + shift // divisor) * (divisor // d) + rest


@remembered
def _coarsest_form(congruence: Segment, offset: int, d: int) -> tuple[int, int, int] | None:
    """(e, s, r) such that `(x + offset) // d` is `(e // d)*((x + s) // e) + r`, if that is another form."""
    period = math.lcm(congruence.modulus, d)
    if congruence.modulus == 1 or period // congruence.modulus * congruence.mask.bit_count() > _MAX_RESIDUES:
        return None
    residues = [r + step for r in congruence.residues() for step in range(0, period, congruence.modulus)]
    quotients = [(r + offset) // d for r in residues]
    ratio = math.gcd(period // d, *[q - quotients[0] for q in quotients])
    rest, divisor = quotients[0] % ratio, d * ratio
    # (x + shift) // divisor is the same for every shift from `least` up to this one.
    shift = offset - rest * d
    least = shift - min((r + shift) % divisor for r in residues)
    most = shift + divisor - 1 - max((r + shift) % divisor for r in residues)
    shift = most - most % divisor if most - most % divisor >= least else most
    return None if (divisor, shift) == (d, offset) else (divisor, shift, rest)


@BY_POLYNOMIAL.add
def take_out_polynomial_multiples(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """(d*q + r) // d == q + r // d."""
    whole, rest = divide(n, d)
    if rest.value == 0:
        return whole
    return whole + quotient(facts, rest, d) if whole.value != 0 and len(rest.terms) < len(n.terms) else None


@BY_POLYNOMIAL.add
def cancel_factor(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """(f*a) // (f*b) == a // b."""
    common = math.gcd(n.content, d.content) * (1 if d.terms[-1][1] > 0 else -1)
    if common != 1:
        return quotient(facts, n // common, d // common)
    for shared in exact_factors(d):
        a, b = divide_exactly(n, shared), divide_exactly(d, shared)
        if a is not None and b is not None:
            return quotient(facts, a, b)
    return None


@BY_POLYNOMIAL.add
def divide_by_exact_quotient(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """(k*a) // (b*(a // m)) == (k*m) // b if a % m == 0."""
    for atom in d.atoms:
        if atom.kind == "floordiv" and atom.args[0].value != 0 and is_exact(facts, atom):
            dividend, divisor = atom.args
            times, rest = divide_exactly(n, dividend), divide_exactly(d, atom.poly)
            if times is not None and rest is not None:
                return quotient(facts, times * divisor, rest)
    return None


@BY_POLYNOMIAL.add
def divide_by_a_known_factor(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """n // d == q if d*q == n by an equation, or by a multiple of one."""
    for atom in d.atoms if n.terms else facts.equations:
        for body in facts.equations.get(atom, ()):
            value = facts.relations[body].values.lo
            times = n.const // value if value and not n.terms else 1
            q = divide_exactly(n + (body - value) * times, d)
            if q is not None and q.depth <= d.depth:
                return q
    return None


@BY_POLYNOMIAL.add
def take_out_known_multiples(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """(m*q + r) // d == (m // d)*q + r // d if m % d == 0, or if m is a multiple of a multiple of d."""
    quotients = {atom.args: atom for atom in facts.equations if atom.kind == "floordiv"}
    for (multiple, divisor), atom in quotients.items():
        if not multiple.terms or not multiple.symbols <= n.symbols:
            continue
        step = quotients.get((divisor, d))
        times = step.poly if step is not None and is_exact(facts, step) else divide_exactly(divisor, d)
        if times is not None and is_exact(facts, atom):
            whole, rest = divide(n, multiple)
            if len(rest.terms) < len(n.terms):
                return whole * times * atom.poly + quotient(facts, rest, d)
    return None


@BY_POLYNOMIAL.add
def small_quotient(facts: Facts, n: Poly, d: Poly) -> Poly | None:
    """n // d == k if k*d <= n < (k + 1)*d, tried for k = 0, 1 and -1."""
    if strict_sign(facts, d) < 0:
        n, d = -n, -d
    for k in (0, 1, -1):
        rest = n - d * k
        if nonnegative(facts, d - rest - 1) and nonnegative(facts, rest):
            return n.algebra.const(k)
    return None
