"""Which input axes are held equal because they share a name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...solver import Term, eq, or_
from ...solver.terms.term import postorder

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
