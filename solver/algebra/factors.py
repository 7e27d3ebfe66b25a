"""Dividing and factoring polynomials, as far as shapes need: products of sizes, each perhaps plus a constant."""

from collections.abc import Iterator
from typing import NamedTuple

from .polynomial import MAX_PRODUCT_TERMS, Monomial, Poly, divide_monomial


class Factoring(NamedTuple):
    """`scale * product(factors) + rest`. Each factor has coprime coefficients, the last positive."""

    scale: int
    factors: tuple[Poly, ...]
    rest: int


def divide(dividend: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """(quotient, remainder) by long division, for a divisor that is not constant."""
    lead, lead_coefficient = divisor.terms[-1]
    algebra = dividend.algebra
    remainder = dict(dividend.items())
    quotient: list[tuple[Monomial, int]] = []
    left_over: list[tuple[Monomial, int]] = []
    while remainder and len(quotient) < MAX_PRODUCT_TERMS:
        monomial = max(remainder)
        coefficient = remainder.pop(monomial)
        cofactor = divide_monomial(monomial, lead)
        if cofactor is None or coefficient % lead_coefficient:
            left_over.append((monomial, coefficient))
        elif coefficient:
            times = coefficient // lead_coefficient
            quotient.append((cofactor, times))
            for m, c in divisor.items()[:-1]:
                product = tuple(sorted(m + cofactor, reverse=True))
                remainder[product] = remainder.get(product, 0) - c * times
    return algebra.from_items(quotient), algebra.from_items([*left_over, *remainder.items()])


def divide_exactly(dividend: Poly, divisor: Poly) -> Poly | None:
    if divisor.value is not None:
        return None if dividend.content % divisor.const else dividend // divisor.const
    if dividend.terms and divide_monomial(dividend.terms[-1][0], divisor.terms[-1][0]) is None:
        return None
    quotient, remainder = divide(dividend, divisor)
    return quotient if remainder.value == 0 else None


def factor(poly: Poly) -> Factoring:
    """A polynomial that is not constant, as a product plus whatever constant makes it one."""
    scale, body = poly.primitive()
    known = poly.algebra.factorings
    if body not in known:
        known[body] = _factor_body(body)
    factors, rest = known[body]
    return Factoring(scale, factors, poly.const + scale * rest)


def exact_factors(poly: Poly) -> tuple[Poly, ...]:
    """Factors whose product is the polynomial, up to a constant multiple."""
    _, factors, rest = factor(poly)
    return factors if rest == 0 else (poly // (poly.content if poly.terms[-1][1] > 0 else -poly.content),)


def _factor_body(body: Poly) -> tuple[tuple[Poly, ...], int]:
    if body.degree > 1:
        for candidate in _possible_factors(body):
            quotient, remainder = divide(body, candidate)
            if remainder.value is not None and quotient.terms:
                return (*exact_factors(candidate), *exact_factors(quotient)), remainder.const
    return (body,), 0


def _possible_factors(body: Poly) -> Iterator[Poly]:
    """A shared atom; `a*atom + b`, read off the leading term and its neighbour; or what an atom is multiplied by."""
    lead, coefficient = body.terms[-1]
    shared = [atom for atom in reversed(lead) if all(atom in monomial for monomial, _ in body.terms)]
    if shared:
        yield shared[0].poly
    coefficients = dict(body.terms)
    for atom in sorted(set(lead)):
        neighbour = coefficients.get(divide_monomial(lead, (atom,)) or (), 0)
        if neighbour:
            linear = atom.poly * coefficient + neighbour
            yield linear // linear.content
    if len(body.terms) >= 4 and (slope := body.split(lead[0])[0]).terms:
        yield slope // (slope.content if slope.terms[-1][1] > 0 else -slope.content)
