"""The order in which conditions are assumed: first what makes everything else simpler."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..knowledge.facts import Origins
from ..terms.evaluation import Point
from ..terms.term import Term

Domains = Mapping[str, tuple[int | None, int | None]]
Conditions = list[tuple[int, Term]]  # each with the number by which guards name it as an origin


class Needed(NamedTuple):
    term: Term
    origins: Origins
    witness: Point | None  # as changes to the valid point


def staged(conditions: Iterable[tuple[int, Term]]) -> tuple[Conditions, Conditions, Conditions]:
    """Equations that give a symbol plainly, then plain bounds, then the rest. A term that comes again is left out."""
    equations, bounds, rest = stages = [], [], []
    seen: set[Term] = set()
    for condition in conditions:
        if (term := condition[1]) in seen:
            continue
        seen.add(term)
        args = term.args[0].args if term.op == "not" else term.args
        if len(args) != 2 or args[0].args:
            rest.append(condition)
        elif not args[1].args:
            (equations if term.op == "eq" else bounds).append(condition)
        else:
            (equations if term.op == "eq" and args[1].op == "mul" and not term.partial else rest).append(condition)
    return stages


def fixed_symbols(equations: Conditions, domains: Domains) -> dict[str, Needed]:
    """The symbols that an equation gives a number, with that as their guard.

    No other guard will mention them, so any other value is a witness.
    """
    fixed: dict[str, Needed] = {}
    for number, term in equations:
        left, right = term.args
        if right.op == "const" and left.op == "symbol" and right.sort == "int" and left.value not in fixed:
            (lo, hi), value = domains[left.value], right.value
            if (lo is None or lo <= value) and (hi is None or value <= hi) and not lo == value == hi:
                fixed[left.value] = Needed(term, (number,), {left.value: value - 1 if value == hi else value + 1})
    return fixed
