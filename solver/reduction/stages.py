"""The order in which conditions are assumed: first what makes everything else simpler."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..knowledge.facts import Origins
from ..knowledge.ratios import LARGE
from ..terms.evaluation import Point
from ..terms.term import Term

Domains = Mapping[str, tuple[int | None, int | None]]
Conditions = list[tuple[Term, int]]  # each with the number by which guards name it as an origin


class Needed(NamedTuple):
    term: Term
    origins: Origins
    witness: Point | None  # as changes to the valid point


def staged(terms: Sequence[Term], numbers: Sequence[int]) -> list[Conditions]:
    """Plain equations, plain bounds, products that give a symbol, the rest, and last the checks against overflow.

    A term that comes again is left out.
    """
    first: dict[Term, int] = {}
    deque(map(first.setdefault, map(terms.__getitem__, numbers), numbers), maxlen=0)
    equations, bounds, products, rest, limits = [], [], [], [], []
    for condition in first.items():
        term = condition[0]
        args = term.args[0].args if term.op == "not" else term.args
        if len(args) != 2:
            rest.append(condition)
        elif args[0].args:
            is_limit = args[1].op == "const" and args[1].value >= LARGE and term.op in ("lt", "le")
            (limits if is_limit else rest).append(condition)
        elif not args[1].args:
            (equations if term.op == "eq" else bounds).append(condition)
        else:
            (products if term.op == "eq" and args[1].op == "mul" and not term.partial else rest).append(condition)
    # A bound on a stride says nothing new, once the stride is a product of bounded sizes.
    solved, early, late = {term.args[0].value for term, _ in products}, [], []
    for condition in bounds:
        left, right = (condition[0].args[0] if condition[0].op == "not" else condition[0]).args
        (late if left.value in solved or right.value in solved else early).append(condition)
    return [equations, early, products + late + rest + limits]


def fixed_symbols(equations: Conditions, domains: Domains) -> tuple[dict[str, Needed], Conditions]:
    """The symbols that an equation gives a number, with that as their guard; and the other equations.

    No other guard will mention such a symbol, so any other value is a witness.
    """
    fixed: dict[str, Needed] = {}
    others = []
    for term, number in equations:
        left, right = term.args
        if right.op == "const" and left.op == "symbol" and right.sort == "int" and left.value not in fixed:
            (lo, hi), value = domains[left.value], right.value
            if (lo is None or lo <= value) and (hi is None or value <= hi) and not lo == value == hi:
                fixed[left.value] = Needed(term, (number,), {left.value: value - 1 if value == hi else value + 1})
                continue
        others.append((term, number))
    return fixed, others
