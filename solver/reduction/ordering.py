"""The order of the guards: as people read them, and so that evaluating them in turn is always defined."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from operator import itemgetter

from ..algebra.budget import Budget
from ..algebra.formula import ALWAYS, Member, exponents, negate
from ..algebra.polynomial import Atom
from ..knowledge.facts import Facts
from ..rewrite.new_facts import assume
from ..rewrite.simplifier import simplify_formula
from ..rewrite.to_terms import Expresser
from ..search.case_split import EFFORT, Decision
from ..terms.term import and_, const
from .candidates import Candidate
from .stages import Needed

_FLOAT_OVERFLOW = 1 << 900  # a bound past this is no rule of a model, and stands apart


def in_safe_order(candidates: list[Candidate], domains: Facts) -> list[Candidate]:
    """Each guard after those that make it defined, and powers after all that may keep them small.

    A guard that nothing protects is made total.
    """
    candidates = sorted(candidates, key=_reading_order)
    powers = dict.fromkeys(filter(_is_power, candidates))
    ordered = [guard for guard in candidates if guard.defined is ALWAYS and guard not in powers]
    waiting = [guard for guard in candidates if guard.defined is not ALWAYS and guard not in powers]
    waiting += sorted(powers, key=lambda guard: max(guard.origins, default=0))
    if not waiting:
        return ordered
    facts = domains.copy()
    # A total guard is long, so some work is kept for this even when the searches have used up theirs.
    facts.algebra.work_limit = max(facts.algebra.work_limit, facts.algebra.work + EFFORT // 2)
    for guard in ordered:
        assume(facts, guard.formula)
    while waiting:
        guard = next((guard for guard in waiting if _is_implied(facts, guard)), None)
        if guard is None:
            guard = waiting[0]
            guard.written = Expresser(total=True).term(guard.formula)
        waiting.remove(guard)
        ordered.append(guard)
        assume(facts, guard.formula)
    return ordered


def _is_implied(facts: Facts, guard: Candidate) -> bool:
    if simplify_formula(facts, guard.defined) is ALWAYS:
        return True
    undefined = facts.copy()
    assume(undefined, negate(guard.defined))
    return Decision({}, Budget(facts.algebra, EFFORT // 10)).decide(undefined, ()) == "none"


def _is_power(guard: Candidate) -> bool:
    return guard.term.partial and bool(exponents(guard.formula))


def _is_harmless(guard: Candidate) -> bool:
    """Whether it is about a symbol, and can be evaluated without the guards before it."""
    return bool(guard.formula.symbols) and guard.defined is ALWAYS and not _is_power(guard)


def _last_symbol(guard: Candidate) -> Atom:
    return guard.solves[0] if guard.solves else max(guard.formula.symbols)


def _reading_order(guard: Candidate) -> tuple[int, ...]:
    """By the last symbol that it mentions; lower bounds before upper ones."""
    formula = guard.formula
    last = _last_symbol(guard) if formula.symbols else 0
    is_range = isinstance(formula, Member) and formula.values.is_range
    return last, len(formula.symbols), formula.depth, not is_range


def with_fixed(
    guards: list[tuple[Candidate, Needed]], fixed: Mapping[str, Needed], names: Iterable[str]
) -> list[Needed]:
    """The equation of each fixed symbol goes where that symbol's guards would."""
    places = {name: place for place, name in enumerate(names)}
    keys = accumulate(
        (places[_last_symbol(guard).payload] if _is_harmless(guard) else len(places) for guard, _ in guards), max
    )
    placed = [(key, needed) for key, (_, needed) in zip(keys, guards, strict=True)]
    placed += [(places[name], guard) for name, guard in fixed.items()]
    return [needed for _, needed in sorted(placed, key=itemgetter(0))]


def with_ranges_joined(guards: list[Candidate], needed: list[Needed]) -> list[tuple[Candidate, Needed]]:
    """`x >= a` and `x <= b` next to each other read as `a <= x <= b`. It has a witness only if both have."""
    joined: list[tuple[Candidate, Needed]] = []
    for guard, current in zip(guards, needed, strict=True):
        if joined and _are_bounds_of_one_body(joined[-1][0], guard):
            lower = joined[-1][1]
            body = lower.term.args[0]
            term = and_(const(lower.term.args[1].value) <= body, body <= current.term.args[1])
            witness = None if current.witness is None else lower.witness
            joined[-1] = guard, Needed(term, tuple(dict.fromkeys(lower.origins + current.origins)), witness)
        else:
            joined.append((guard, current))
    return joined


def _are_bounds_of_one_body(lower: Candidate, upper: Candidate) -> bool:
    if (lower.term.op, upper.term.op) != ("ge", "le") or not lower.term.args[1].op == upper.term.args[1].op == "const":
        return False
    if max(abs(lower.term.args[1].value), abs(upper.term.args[1].value)) >= _FLOAT_OVERFLOW:
        return False
    return (
        isinstance(lower.formula, Member)
        and isinstance(upper.formula, Member)
        and (lower.formula.body is upper.formula.body)
    )
