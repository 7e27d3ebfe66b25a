"""The conditions of a question, ready to be searched."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from ....solver import Point, Term
from ....solver.terms.term import substitute
from ...conditions import Status
from ..space import Space, conjuncts, is_pin
from .closest_point import Closest
from .intervals import Box
from .parts import Budget, Condition, OutOfBudgetError, Part, split_into_parts

Mode = Literal["either", "pad", "crop"]

_WEIGHTLESS_BUDGET = 2000


class Found(NamedTuple):
    status: Status
    point: Point | None = None


class Problem:
    """Conditions on the variables of a contract, or on some of them."""

    def __init__(self, space: Space, terms: Iterable[Term], variables: Iterable[str] | None = None) -> None:
        self.space = space
        self.terms = [part for term in terms for part in conjuncts(term)]
        self.pinned = {term.args[0].value: term.args[1].value for term in self.terms if is_pin(term)}
        # A variable that is pinned to a constant ties nothing together.
        rest = [part for term in substitute(self.terms, self.pinned) for part in conjuncts(term)]
        conditions = [Condition(term) for term in rest]
        self.is_contradictory = not all(c.holds({}, Budget(c.program.size)) for c in conditions if not c.names)
        self.is_contradictory |= any(tensor.dtypes == frozenset() for tensor in space.inputs.values())
        free = [name for name in (space.slots if variables is None else variables) if name not in self.pinned]
        self.parts = split_into_parts(free, conditions)
        self.part_of = {name: part for part in self.parts for name in part.names}

    @classmethod
    def of(cls, space: Space, extra: Iterable[Term] = ()) -> "Problem":
        return cls(space, [*(rule.term for rule in space.rules), *extra])

    def box(self, limits: Mapping[str, tuple[int, int]] | None = None) -> Box | None:
        """The domains within some limits, or None if that plainly leaves no valid point."""
        box = self.space.domains.copy()
        for name, (low, high) in [*(limits or {}).items(), *((k, (v, v)) for k, v in self.pinned.items())]:
            box[name] = max(box[name][0], low), min(box[name][1], high)
            if box[name][0] > box[name][1]:
                return None
        return None if self.is_contradictory else box

    def weighs(self, name: str) -> bool:
        return self.space.slots[name].kind in ("size", "integer")

    def limits(self, wanted: Point, mode: Mode, held: Collection[str]) -> Box:
        limits = {}
        if mode != "either":
            for name in filter(self.weighs, wanted):
                low, high = self.space.domains[name]
                limits[name] = (wanted[name], high) if mode == "pad" else (low, wanted[name])
        return limits | {name: (wanted[name], wanted[name]) for name in held}

    def nearest(
        self, wanted: Point, budget: Budget, limits: Box | None = None, weighs: Callable[[str], bool] | None = None
    ) -> Found:
        box = self.box(limits)
        if box is None:
            return Found("none")
        weighs = weighs or self.weighs
        point, closest = wanted | self.pinned, Closest(wanted, box, budget, weighs)
        try:
            for part in self.parts:
                budget.left += 4 * part.size  # a large contract must not use up the budget by merely being read
                found = None if any(map(weighs, part.names)) else self._weightless(part, wanted, box)
                found = found or closest.point(part)
                if found is None:
                    return Found("none")
                point |= found
        except OutOfBudgetError:
            return Found("unknown")
        return Found("found", point)

    def _weightless(self, part: Part, wanted: Point, box: Box) -> Point | None:
        """Any strides are as near as any others, so if close ones take long to find, the example's will do."""
        budget = Budget(_WEIGHTLESS_BUDGET + 4 * part.size)
        try:
            return Closest(wanted, box, budget, lambda _: False).point(part)
        except OutOfBudgetError:
            example = {name: self.space.example[name] for name in part.names}
            is_inside = all(box[name][0] <= value <= box[name][1] for name, value in example.items())
            return example if is_inside and part.broken(example, Budget(part.size)) is None else None
