"""Simplifying the statement that a polynomial lies in a set. Every comparison is one of these."""

from itertools import islice

from ..algebra.factors import factor
from ..algebra.formula import ALWAYS, NEVER, Formula, Member, all_of, any_of, member, members, negate
from ..algebra.intset import EVERYTHING, INF, NEG_INF, IntSet, Segment, between, from_segments, remembered
from ..algebra.polynomial import Poly
from ..knowledge.bounds import bounds
from ..knowledge.facts import Facts
from ..knowledge.ratios import greatest_ratio
from ..knowledge.rule_set import RuleSet
from ..knowledge.signs import has_tight_bounds, nonnegative, strict_sign
from .division import remainder
from .floats import exact_difference, opaque
from .univariate import solve_for

ZERO, POSITIVE, NEGATIVE = between(0, 0), between(1, INF), between(NEG_INF, -1)
SIGNS = {"eq": ZERO, "ne": ~ZERO, "lt": NEGATIVE, "le": ~POSITIVE, "gt": POSITIVE, "ge": ~NEGATIVE}
_MAX_COMPARED = 8

STATEMENTS: RuleSet[Formula] = RuleSet("statements")


def compare(facts: Facts, op: str, left: Poly, right: Poly) -> Formula:
    if left.sort == right.sort == "int":
        if left is right:
            return ALWAYS if 0 in SIGNS[op] else NEVER
        if left.symbol is not None and not right.terms:
            return lies_in(facts, left, SIGNS[op].preimage(1, -right.const))
        (a, b), (c, d) = bounds(facts, left), bounds(facts, right)
        if b < c or a > d:  # most comparisons end here
            return ALWAYS if (1 if a > d else -1) in SIGNS[op] else NEVER
        if not right.terms:
            return lies_in(facts, left, SIGNS[op].preimage(1, -right.const))
        if _is_smaller_product(facts, left, right):
            return ALWAYS if -1 in SIGNS[op] else NEVER
        return lies_in(facts, left - right, SIGNS[op])
    difference = exact_difference(facts, left, right)
    if difference is None:
        return lies_in(facts, opaque(facts, op, (left, right)), POSITIVE)
    return lies_in(facts, difference, SIGNS[op])


def _is_smaller_product(facts: Facts, left: Poly, right: Poly) -> bool:
    if len(left.terms) != 1 or len(right.terms) != 1 or left.const or right.const:
        return False
    (ours, our_scale), (theirs, their_scale) = left.terms[0], right.terms[0]
    ratio = greatest_ratio(facts, ours, theirs) if our_scale > 0 else None
    return ratio is not None and our_scale * ratio[0] < their_scale * ratio[1]


def lies_in(facts: Facts, poly: Poly, values: IntSet) -> Formula:
    if not poly.terms:
        return ALWAYS if poly.const in values else NEVER
    if poly.symbol is not None:  # `decide_by_range`, without the way there
        return member(poly, _essential(values, facts.values(poly.symbol)))
    lo, hi = bounds(facts, poly)
    for segment in values.segments:
        if segment.lo <= lo and hi <= segment.hi and segment.modulus == 1:
            return ALWAYS
    if values.period > 1:
        return any_of(_in_segment(facts, poly, segment) for segment in values.segments)
    scale, body = poly.primitive()
    statement = member(body, values.preimage(scale, poly.const))
    if not isinstance(statement, Member):
        return statement
    key = "statement", statement
    result = facts.simplified.get(key)
    if result is None:
        result = facts.simplified[key] = STATEMENTS.first(facts, body, statement.values) or statement
    return result


def _in_segment(facts: Facts, poly: Poly, segment: Segment) -> Formula:
    residue = remainder(facts, poly, poly.algebra.const(segment.modulus))
    residues = from_segments(Segment(r, r) for r in segment.residues())
    return all_of([lies_in(facts, poly, between(segment.lo, segment.hi)), lies_in(facts, residue, residues)])


def _possible(facts: Facts, body: Poly) -> IntSet:
    if (symbol := body.symbol) is not None:
        return facts.values(symbol)
    interval, known = between(*bounds(facts, body)), facts.relations.get(body)
    return interval if known is None else interval & known.values


def _given(body: Poly, values: IntSet, possible: IntSet) -> Formula:
    """The statement, without what it says about values that are not possible anyway."""
    return member(body, _essential(values, possible))


@remembered
def _essential(values: IntSet, possible: IntSet) -> IntSet:
    if not values.combines_with(possible):
        return values
    if possible <= values:
        return EVERYTHING
    left = values & possible
    if values.is_range and possible.is_range and left.lo < left.hi:
        return between(NEG_INF if left.lo == possible.lo else left.lo, INF if left.hi == possible.hi else left.hi)
    if not left or left.lo == left.hi or (left.hi < possible.hi and not left.is_range and left.size <= 3):
        return left
    if not (possible.is_range or values.is_range) and _adds_nothing(between(left.lo, left.hi), values, possible):
        values = between(left.lo, left.hi)
    segments = list((values & between(possible.lo, possible.hi)).segments)
    # An end says nothing if no possible value beyond it fits the pattern.
    for place, end in ((0, {"lo": NEG_INF}), (-1, {"hi": INF})):
        wider = segments[place]._replace(**end)
        if _adds_nothing(IntSet((wider,)), values, possible):
            segments[place] = wider
    essential = from_segments(segments)
    return between(essential.lo, essential.hi) if essential.is_range else essential


def _adds_nothing(wider: IntSet, values: IntSet, possible: IntSet) -> bool:
    """Whether `values` has every possible member of `wider`. Subtracting first is cheap when `possible` is long."""
    return not (wider - values) & possible


@STATEMENTS.add
def decide_by_range(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """Only the values that a body can take matter: it is true if all pass, and false if none does."""
    result = _given(body, values, _possible(facts, body))
    return result if body.symbol is not None or not isinstance(result, Member) else None


@STATEMENTS.add
def stay_below_a_product(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """b <= L holds if a <= K does, and b <= r*a with r*K < L + 1, by comparing their factors one by one."""
    if len(body.terms) != 1 or body.atom is not None or not values.is_range or values.lo is not NEG_INF:
        return None
    for other in islice(reversed(facts.relations), _MAX_COMPARED):
        limit = facts.relations[other].values.hi
        if len(other.terms) == 1 and limit is not INF:
            ratio = greatest_ratio(facts, body.terms[0][0], other.terms[0][0])
            if ratio is not None and ratio[0] * limit // ratio[1] <= values.hi:
                return ALWAYS
    return None


@STATEMENTS.add
def invert_division(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """a <= n // d <= b is a*d <= n <= b*d + d - 1; with a symbolic d > 0 too, where that is one comparison."""
    atom = body.atom
    if atom is None or atom.kind != "floordiv":
        return None
    dividend, divisor = atom.args
    if d := atom.divisor:
        return lies_in(facts, dividend, from_segments(Segment(s.lo * d, s.hi * d + d - 1) for s in values.segments))
    narrowed = _given(body, values, _possible(facts, body))
    if not isinstance(narrowed, Member) or not narrowed.values.is_range or strict_sign(facts, divisor) <= 0:
        return None
    lo, hi = narrowed.values.lo, narrowed.values.hi
    if hi is INF:
        return compare(facts, "ge", dividend, divisor * lo)
    return compare(facts, "lt", dividend, divisor * (hi + 1)) if lo is NEG_INF else None


@STATEMENTS.add
def multiply_out_divisor(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """n // d >= p is n >= d*p for a symbolic d > 0, and n // d < p is n < d*p."""
    (atom, *others), coefficient = body.terms[-1]
    one_sided = values.is_range and (values.lo is NEG_INF or values.hi is INF)
    if others or coefficient != 1 or atom.kind != "floordiv" or atom.divisor or not one_sided:
        return None
    rest = atom.poly - body
    if not rest.terms or rest.depth or strict_sign(facts, atom.args[1]) <= 0:
        return None
    op, edge = ("ge", values.lo) if values.hi is INF else ("lt", values.hi + 1)
    return compare(facts, op, atom.args[0], atom.args[1] * (rest + edge))


@STATEMENTS.add
def sign_of_a_product(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """f*g has the sign of g if f > 0; it is 0 if either is; and a product of naturals is positive if both are."""
    if len(body.terms) == 1 and values.is_range and min(abs(values.lo), abs(values.hi)) > 1:
        return None
    _, factors, rest = factor(body)
    if len(factors) < 2:
        return None
    shifted = values.preimage(1, rest)
    negative, zero, positive = (sample in shifted for sample in (-1, 0, 1))
    if shifted.segments != _signs(negative, zero, positive).segments:
        return None
    unknown = []
    for each in factors:
        sign = strict_sign(facts, each)
        if sign < 0:
            negative, positive = positive, negative
        elif sign == 0:
            unknown.append(each)
    if len(unknown) == 1:
        return lies_in(facts, unknown[0], _signs(negative, zero, positive))
    if negative == positive or all(nonnegative(facts, each) for each in unknown):
        vanishes = any_of(lies_in(facts, each, ZERO) for each in unknown)
        return any_of([vanishes if zero else NEVER, negate(vanishes) if positive else NEVER])
    if len(unknown) == len(factors):
        return None
    product = unknown[0]
    for each in unknown[1:]:
        product *= each
    return lies_in(facts, product, _signs(negative, zero, positive))


def _signs(negative: bool, zero: bool, positive: bool) -> IntSet:
    parts = (NEGATIVE, negative), (ZERO, zero), (POSITIVE, positive)
    return from_segments(part.segments[0] for part, wanted in parts if wanted)


@STATEMENTS.add
def solve_one_symbol(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """A statement about one symbol is a set of its values."""
    if len(body.symbols) != 1:
        return None
    (x,) = body.symbols
    solution = solve_for(facts, x, body, values)
    return None if solution is None else lies_in(facts, x.poly, solution)


@STATEMENTS.add
def split_a_float_equation(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """a == b is a <= b and a >= b, which bisection can solve for their one symbol."""
    atom = body.atom
    if atom is None or atom.kind not in ("eq", "ne") or len(body.symbols) != 1 or (0 in values) == (1 in values):
        return None
    sides = []
    for op in ("le", "ge"):
        sides.append(compare(facts, op, *atom.args))
        if any(each.body.symbol is None for each in members(sides[-1])):
            return None
    return all_of(sides) if (1 in values) == (atom.kind == "eq") else negate(all_of(sides))


@STATEMENTS.add
def split_a_choice(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """p(a if c else b) is p(a) where c holds and p(b) elsewhere; min and max are such choices."""
    atom = next((atom for atom in reversed(body.atoms) if atom.kind in ("min", "max", "ite")), None)
    if atom is None or atom.depth > 4 or sum(a.kind in ("min", "max", "ite") for a in body.atoms) > 3:
        return None
    first, second = (lies_in(facts, body.substitute({atom: option}), values) for option in atom.args[-2:])
    if first is second:
        return first
    if atom.kind == "ite":
        condition = atom.args[0]
    else:
        slope = body.split(atom)[0].value
        if slope and values.is_range and (values.lo is NEG_INF or values.hi is INF):
            either = ((atom.kind == "max") == (slope > 0)) == (values.hi is INF)
            result = (any_of if either else all_of)([first, second])
            return result if not either or isinstance(result, Member) or result is ALWAYS else None
        condition = compare(facts, "le" if atom.kind == "min" else "ge", *atom.args)
    if first is ALWAYS or second is ALWAYS:
        return any_of([condition, second] if first is ALWAYS else [negate(condition), first])
    if first is NEVER or second is NEVER or len(body.symbols) == 1:
        return any_of([all_of([condition, first]), all_of([negate(condition), second])])
    return None


@STATEMENTS.add
def decide_by_proof(facts: Facts, body: Poly, values: IntSet) -> Formula | None:
    """A proved bound rules out the values beyond it: p != 0 with p >= 0 is p >= 1."""
    possible = _possible(facts, body)
    if has_tight_bounds(facts, body):
        return _given(body, values, possible)
    cuts = [cut for s in values.segments[:4] for cut in (s.lo, s.hi + 1) if NEG_INF < cut < INF]
    lo = next((c for c in reversed(cuts) if possible.lo < c and nonnegative(facts, body - c)), NEG_INF)
    hi = next((c - 1 for c in cuts if lo < c <= possible.hi and nonnegative(facts, -body + (c - 1))), INF)
    return _given(body, values, possible & between(lo, hi))
