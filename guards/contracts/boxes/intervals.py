"""Bounds on terms over a box of inputs, for ruling out many requests at once."""

from collections.abc import Mapping

from ....solver import Term
from ....solver.terms.intervals import Interval, step_bounds
from ....solver.terms.term import postorder
from ...conditions import total

Box = dict[str, tuple[int, int]]


class Program:
    """A term as a list of steps, which is quick to bound again and again."""

    def __init__(self, root: Term) -> None:
        order = list(postorder((root,)))
        place = {term: number for number, term in enumerate(order)}
        self._steps = [(term, [place[arg] for arg in term.args]) for term in order]
        self.size = len(order)

    def bounds(self, box: Mapping[str, tuple[int, int]]) -> Interval | None:
        found: list[Interval | None] = []
        for term, places in self._steps:
            if places:
                found.append(step_bounds(term, [found[place] for place in places]))
            elif term.op == "symbol":
                found.append(box[term.value])
            else:
                found.append((term.value, term.value) if term.value == term.value else None)
        return found[-1]


def holds_throughout(condition: Term, box: Mapping[str, tuple[int, int]]) -> bool:
    """Whether bounds alone show that a condition is defined and true on the whole box."""
    bounds = Program(total(condition)).bounds(box)
    return bounds is not None and bool(bounds[0])
