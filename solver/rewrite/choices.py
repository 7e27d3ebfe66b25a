"""Simplifying min, max and if-then-else."""

import math

from ..algebra.formula import ALWAYS, NEVER, Formula, Member
from ..algebra.intset import INF, NEG_INF
from ..algebra.polynomial import Poly
from ..knowledge.facts import Facts
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import nonnegative

EXTREMES: RuleSet[Poly] = RuleSet("min and max")
CONDITIONALS: RuleSet[Poly] = RuleSet("if-then-else")


def extreme(facts: Facts, kind: str, a: Poly, b: Poly) -> Poly:
    """The "min" or "max" of two integers."""
    if (a.terms, a.const) > (b.terms, b.const):
        a, b = b, a
    return EXTREMES.first(facts, kind, a, b) or a.algebra.atom(kind, (a, b)).poly


def conditional(facts: Facts, condition: Formula, then: Poly, otherwise: Poly) -> Poly:
    if condition is ALWAYS or then is otherwise:
        return then
    if condition is NEVER:
        return otherwise
    rewritten = CONDITIONALS.first(facts, condition, then, otherwise) if then.sort == "int" else None
    return rewritten or then.algebra.atom("ite", (condition, then, otherwise), then.sort).poly


@EXTREMES.add
def known_order(facts: Facts, kind: str, a: Poly, b: Poly) -> Poly | None:
    """min(a, b) == a and max(a, b) == b if a <= b."""
    for low, high in ((a, b), (b, a)):
        if nonnegative(facts, high - low):
            return low if kind == "min" else high
    return None


@EXTREMES.add
def drop_dominated_option(facts: Facts, kind: str, a: Poly, b: Poly) -> Poly | None:
    """max(max(a, b), c) == max(a, c) if b <= c, and likewise for min."""
    for nested, other in ((a.atom, b), (b.atom, a)):
        if nested is not None and nested.kind == kind:
            for kept, dropped in (nested.args, nested.args[::-1]):
                if nonnegative(facts, other - dropped if kind == "max" else dropped - other):
                    return extreme(facts, kind, kept, other)
    return None


@EXTREMES.add
def take_out_common_scale(facts: Facts, kind: str, a: Poly, b: Poly) -> Poly | None:
    """max(k*a, k*b) == k*max(a, b) for k > 0, and likewise for min."""
    common = math.gcd(a.content, b.content)
    return extreme(facts, kind, a // common, b // common) * common if common > 1 else None


@CONDITIONALS.add
def choice_is_extreme(facts: Facts, condition: Formula, then: Poly, otherwise: Poly) -> Poly | None:
    """(a if a <= b else b) == min(a, b), and likewise for max."""
    gap = then - otherwise
    if not (isinstance(condition, Member) and condition.values.is_range and gap.terms):
        return None
    scale, body = gap.primitive()
    values = condition.values
    if body is not condition.body or (values.lo is not NEG_INF and values.hi is not INF):
        return None
    inside, outside = (values.lo, values.lo - 1) if values.hi is INF else (values.hi, values.hi + 1)
    if (scale * inside + gap.const) * (scale * outside + gap.const) > 0:
        return None
    return extreme(facts, "max" if scale * (inside - outside) > 0 else "min", then, otherwise)


@CONDITIONALS.add
def branches_agree(facts: Facts, condition: Formula, then: Poly, otherwise: Poly) -> Poly | None:
    """(a if a == b else b) == b."""
    gap = then - otherwise
    if not (isinstance(condition, Member) and gap.terms):
        return None
    scale, body = gap.primitive()
    for values, result in ((condition.values, otherwise), (~condition.values, then)):
        if body is condition.body and values.lo == values.hi and scale * values.lo + gap.const == 0:
            return result
    return None
