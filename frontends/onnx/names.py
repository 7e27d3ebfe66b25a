"""Which input axes are held equal because they share a name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...solver import Solver, Term, eq, ne, or_
from ...solver.terms.term import postorder

_MAX_REQUIREMENTS = 100  # the first layer has compared the mask by then
_PLACEHOLDER = re.compile(r"[\W_]*|-?\d+|none|null|nan|n/a|unk|unknown|undefined|any|dyn|dynamic|var|variable", re.I)


def is_name(label: str) -> bool:
    return not _PLACEHOLDER.fullmatch(label.strip())


class Axis(NamedTuple):
    """A dynamic axis of an input."""

    size: Term
    input: str
    position: int
    rank: int
    label: str | None  # as the file has it: onnxruntime trusts a placeholder like any name
    is_appended: bool = False
    is_idle: bool = False  # a branch leaves it unused, and it may then be empty


class Names:
    def __init__(self, axes: list[Axis]) -> None:
        self.labelled: dict[str, list[Axis]] = {}
        by_input: dict[str, list[Axis]] = {}
        for axis in axes:
            by_input.setdefault(axis.input, []).append(axis)
            if axis.label:
                self.labelled.setdefault(axis.label, []).append(axis)
        shared = [group for label, group in self.labelled.items() if len(group) > 1 and is_name(label)]
        shared = [sorted(group, key=lambda axis: axis.is_idle) for group in shared]
        self._axes = axes
        self._careless = [group for group in shared if _is_careless(group, by_input)]
        self._careful = [group for group in shared if not _is_careless(group, by_input)]

    @property
    def sizes(self) -> dict[str, list[Term]]:
        """The axes of each name that is no placeholder."""
        return {label: [axis.size for axis in group] for label, group in self.labelled.items() if is_name(label)}

    def is_trusted(self, label: str) -> bool:
        return is_name(label) and all(group[0].label != label for group in self._careless)

    def equations(self) -> dict[str, Term]:
        """For each axis whose name was given with care, that it is like the first of that name."""
        return {axis.size.value: _alike(axis, first) for first, *others in self._careful for axis in others}

    def sure_equations(self) -> dict[str, Term]:
        """Those that `spare_the_cache` cannot take back."""
        lengths = {axis.size.value for group in self._lengths() for axis in group}
        return {name: equation for name, equation in self.equations().items() if name not in lengths}

    def _lengths(self) -> list[list[Axis]]:
        if not any(axis.is_appended for axis in self._axes):
            return []
        return [group for group in self._careful if all(axis.position and not axis.is_appended for axis in group)]

    def spare_the_cache(self, paths: Iterable[list[Term]]) -> None:
        """A mask that covers the cache is often named like the new tokens, and only the first step has them equal."""
        for requirements in paths if self._lengths() else ():
            solver = Solver(z3=False)
            for axis in self._axes:
                solver.assume(axis.size >= 2)
            for equation in self.sure_equations().values():
                solver.assume(equation)
            for requirement in map(solver.simplify, requirements[:_MAX_REQUIREMENTS]):
                if requirement.op != "const":
                    solver.assume(requirement)
            for group in self._lengths():
                differs = or_(*[ne(axis.size, group[0].size) for axis in group[1:]])
                if solver.entails(differs).verdict == "implied":
                    self._careful = [other for other in self._careful if other is not group]
                    self._careless.append(group)

    def careless_equations(self, requirements: Iterable[Term]) -> Iterator[Term]:
        """Such a name counts only for axes that the graph compares, as when it broadcasts one against the other."""
        groups = {axis.size.value: axis for group in self._careless for axis in group}
        for term in postorder(tuple(requirements)) if groups else ():
            if term.op == "eq" and all(side.op == "symbol" and side.value in groups for side in term.args):
                a, b = sorted((groups[side.value] for side in term.args), key=lambda axis: not axis.is_idle)
                if a.label == b.label and a.is_appended == b.is_appended:
                    yield _alike(a, b)


def _alike(axis: Axis, first: Axis) -> Term:
    same = eq(axis.size, first.size)
    return or_(same, eq(axis.size, 0)) if axis.is_idle and not first.is_idle else same


def _is_careless(group: list[Axis], by_input: Mapping[str, list[Axis]]) -> bool:
    """Whether the name stands for "dynamic", and not for one size."""
    own: dict[str, list[int]] = {}
    for axis in group:
        own.setdefault(axis.input, []).append(axis.position)
    if any(len(at) > 1 and (at[0] == 0 or len(at) == len(by_input[name])) for name, at in own.items()):
        return True
    if len(group) == sum(map(len, by_input.values())) and len({axis.position == 0 for axis in group}) > 1:
        return True
    # A cache's length, and that of the tokens: no step of a generation but the second has them equal.
    cache_ranks = {axis.rank for axis in group if axis.is_appended}
    return bool(cache_ranks) and any(axis.rank not in cache_ranks for axis in group)
