"""Records each use of the solver's rules, and checks it: by exhaustion where the facts leave few points, else by z3."""

import itertools
import math
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from python_source import SCOPE

from shapegate.solver import and_, apply, eq, ne, not_, or_, symbol, to_python
from shapegate.solver.algebra.formula import member
from shapegate.solver.algebra.intset import INF, NEG_INF
from shapegate.solver.algebra.polynomial import Algebra
from shapegate.solver.knowledge.facts import Facts
from shapegate.solver.knowledge.rule_set import RULE_SETS
from shapegate.solver.rewrite.to_terms import Expresser
from shapegate.solver.search.z3_backend import find_point
from shapegate.solver.terms.operations import OPERATIONS
from shapegate.solver.terms.term import symbols_of

MAX_POINTS = 20_000


class Use(NamedTuple):
    family: str
    facts: Facts
    args: tuple
    result: object


def term(item):
    return Expresser(total=True).term(item)


def same(a, b):
    """NaN is the same as itself here."""
    return or_(eq(a, b), and_(ne(a, a), ne(b, b))) if a.sort == "float" else eq(a, b)


def within(value, interval):
    lo, hi = interval
    return and_(lo is NEG_INF or value >= lo, hi is INF or value <= hi)


def operation(op, args):
    sort = OPERATIONS[op].sort or args[-1].sort
    return term(args[0].algebra.atom(op, args, "int" if sort == "bool" else sort).poly)


def is_natural(poly):
    return term(poly) >= 0


# What a rule of each family claims, as a condition on its result and its arguments.
CLAIMS = {
    "bounds": lambda result, atom: within(term(atom.poly), result),
    "sign at a glance": lambda result, poly: is_natural(poly),
    "sign": lambda result, poly: is_natural(poly),
    "division by a constant": lambda result, n, d: eq(term(result), term(n) // d),
    "division by a polynomial": lambda result, n, d: and_(ne(term(d), 0), eq(term(result), term(n) // term(d))),
    "min and max": lambda result, kind, a, b: eq(term(result), apply(kind, term(a), term(b))),
    "if-then-else": lambda result, *args: eq(term(result), apply("ite", *map(term, args))),
    "opaque operations": lambda result, op, args: same(term(result), operation(op, args)),
    "one symbol": lambda result, x, body, values: eq(term(member(x.poly, result)), term(member(body, values))),
    "statements": lambda result, body, values: eq(term(result), term(member(body, values))),
    "polynomials": lambda result, poly: same(term(result), term(poly)),
    "equations": lambda result, zero: eq(eq(term(zero), 0), eq(term(result[0].poly), term(result[1]))),
    "axioms": lambda result, atom: and_(*map(is_natural, result)),
    "orderings": lambda result, a, b: term(a.poly) <= term(b.poly),
    "combinations": lambda result, goal, lemma: or_(
        not_(is_natural(lemma)), is_natural(goal), not_(or_(*map(is_natural, result)))
    ),
    "consequences": lambda result, body, values: or_(not_(term(member(body, values))), and_(*map(term, result))),
    "case splits": lambda result: or_(*map(term, result)),
}


@contextmanager
def recording(limit):
    """The first uses of each rule, by its name."""
    uses = defaultdict(list)

    def recorded(family, rule):
        def call(context, *args):
            result = rule(context, *args)
            if result is not None and len(uses[rule.__name__]) < limit:
                uses[rule.__name__].append(Use(family, getattr(context, "facts", context).copy(), args, result))
            return result

        return call

    originals = {family: rules.rules for family, rules in RULE_SETS.items()}
    for family, rules in RULE_SETS.items():
        rules.rules = [recorded(family, rule) for rule in rules.rules]
    try:
        with patch.object(Algebra, "release"):  # the uses outlive their job
            yield uses
    finally:
        for family, rules in RULE_SETS.items():
            rules.rules = originals[family]


def audit(use, z3=True):
    """One of "sound", "unsound" and "unknown"."""
    facts = use.facts
    premises = [
        *(term(member(x.poly, known.values)) for x, known in facts.ranges.items()),
        *map(term, facts.constraints()),
    ]
    definitions = [(x.payload, term(solved.poly)) for x, solved in reversed(facts.definitions.items())]
    broken = and_(*premises, not_(CLAIMS[use.family](use.result, *use.args)))
    mentioned = symbols_of(broken, *(value for _, value in definitions))
    free = [name for name in mentioned if name not in dict(definitions)]
    domains = [facts.values(facts.algebra.symbol(name)) for name in free]
    if math.prod(min(domain.size, MAX_POINTS + 1) for domain in domains) <= MAX_POINTS:
        steps = "".join(f"({name} := {to_python(value)}), " for name, value in definitions)
        breaks = eval(f"lambda {', '.join(free)}: ({steps}{to_python(broken)},)[-1]", SCOPE)
        return "unsound" if any(itertools.starmap(breaks, itertools.product(*domains))) else "sound"
    if not z3:
        return "unknown"
    equations = [eq(symbol(name), value) for name, value in definitions]
    return {"none": "sound", "found": "unsound", "unknown": "unknown"}[find_point([*equations, broken]).status]
