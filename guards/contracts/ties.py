"""Which sizes of a request move together: those that must be equal, and those that add up others."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...solver import Term
from ...solver.terms.groups import leaders
from ...solver.terms.term import postorder


class Total(NamedTuple):
    """What a size is compared with, as a mask's length is with the lengths of the cache and of the new tokens."""

    parts: tuple[str, ...]
    offset: int = 0

    def at(self, point: Mapping[str, int]) -> int:
        return self.offset + sum(point[name] for name in self.parts)


def is_tie(term: Term) -> bool:
    """Whether it is written `a == b`, of two variables."""
    return term.op == "eq" and all(arg.op == "symbol" for arg in term.args)


class Ties:
    """The first of some equal variables is their `leader`. Only leaders appear in `totals`.

    `conditions` all hold. `hints` are any other checks: a total is a likely meaning, and not a fact.
    """

    def __init__(self, variables: Iterable[str], conditions: list[Term], hints: Iterable[Term] = ()) -> None:
        links = [[arg.value for arg in term.args] for term in conditions if is_tie(term)]
        firsts: dict[str, str] = {}
        self.leader = {name: firsts.setdefault(group, name) for name, group in leaders(variables, links).items()}
        self.members: dict[str, list[str]] = {}
        for name, first in self.leader.items():
            self.members.setdefault(first, []).append(name)
        self.totals: dict[str, Total] = {}
        summed: set[str] = set()
        for name, total in self._sums([*conditions, *hints]):
            if name not in summed and name not in self.totals and self.totals.keys().isdisjoint(total.parts):
                self.totals[name] = total
                summed.update(total.parts)

    def _sums(self, conditions: list[Term]) -> Iterable[tuple[str, Total]]:
        for term in postorder(tuple(conditions)):
            sides = {"eq": [term.args, term.args[::-1]], "ge": [term.args], "le": [term.args[::-1]]}
            for larger, other in sides.get(term.op, ()):
                name = self.leader.get(larger.value) if larger.op == "symbol" else None
                if name and other.op == "add" and (total := self._total(other)) and name not in total.parts:
                    yield name, total

    def _total(self, term: Term) -> Total | None:
        addends, stack = [], [term]
        while stack and len(addends) + len(stack) <= 4:
            top = stack.pop()
            (stack.extend if top.op == "add" else addends.extend)(top.args if top.op == "add" else [top])
        numbers = [each.value for each in addends if each.op == "const" and each.sort == "int"]
        parts = [self.leader[each.value] for each in addends if each.op == "symbol" and each.value in self.leader]
        is_plain = not stack and parts and len(numbers) + len(parts) == len(addends)
        return Total(tuple(parts[::-1]), sum(numbers)) if is_plain else None
