"""Sizes that follow a changed one, because an equation, a shared name or a sum ties them to it."""

from collections.abc import Mapping
from typing import Any

from ....solver import Evaluator, Point, Term, TooLargeError, and_, const, eq, ite, symbol
from ....solver.terms.definedness import definedness
from ....solver.terms.term import postorder, substitute, symbols_of
from ..boxes.intervals import Box, Program
from ..check.messages import holds
from ..check.request import read_request
from ..contract import Contract
from ..space import Request, Space


def moved_with(contract: Contract, before: Mapping[str, Any], inputs: Mapping[str, Any]) -> Request:
    """New shapes for the inputs that are as they were `before`, where that request tied them to the changed ones."""
    space = contract.space
    old, new = read_request(space, before), read_request(space, inputs)
    if not (old.is_complete and new.is_complete):
        return {}
    changed = [name for name, size in new.point.items() if is_size(space, name) and size != old.point[name]]
    kept = {space.slots[name].input for name in changed} | {*new.omitted}
    held = {name for name, slot in space.slots.items() if slot.input in kept or not is_size(space, name)}
    box = {name: (size, size) for name, size in new.point.items()}
    moved = followers(space, changed, old.point, held | {*contract.checker.problem.pinned}, box)
    value = Evaluator(new.point).value
    sizes = {name: int(value(term) or 0) for name, term in moved.items()}
    request = space.request(new.point | sizes)
    names = [space.slots[name].input for name, size in sizes.items() if size != new.point[name]]
    return {name: entry["shape"] if isinstance(entry := request.get(name), dict) else entry for name in names}


def is_size(space: Space, name: str) -> bool:
    return space.slots[name].kind in ("size", "integer")


def followers(space: Space, axes: list[str], point: Point, held: set[str], box: Box) -> dict[str, Term]:
    """Each variable that follows, in terms of those that do not. It stays put where it would not be a size."""
    evaluator = Evaluator(point)
    first: dict[str, Term] = {}
    namesakes = [
        eq(first.setdefault(label, symbol(variable)), symbol(variable))
        for name, tensor in space.inputs.items()
        for label, variable in zip(tensor.dim_names or (), space.shape(name), strict=False)
        if label
    ]
    totals = [
        eq(symbol(name), sum(map(symbol, total.parts), const(total.offset)))
        for name, total in space.ties.totals.items()
    ]
    equations = [
        (subject.value, meaning, set(symbols_of(meaning)))
        for term in postorder([*(rule.term for rule in space.rules), *namesakes, *totals])
        if term.op == "eq" and holds(evaluator, term)
        for subject, meaning in (term.args, term.args[::-1])
        if subject.op == "symbol" and subject.value not in held and meaning.sort == "int"
    ]
    moving, chosen = set(axes), {}
    while True:
        count = len(chosen)
        for name, meaning, used in equations:
            from_sizes = not is_size(space, name) or all(is_size(space, other) for other in used)
            if name not in moving and from_sizes and not moving.isdisjoint(used) and name not in _reach(used, chosen):
                moving.add(name)
                chosen[name] = meaning, used
        if len(chosen) == count:
            break

    moved: dict[str, Term] = {}
    for name in sorted(chosen, key=lambda name: len(_reach(chosen[name][1], chosen))):
        try:
            [term] = substitute([chosen[name][0]], moved)
            if not stays_within(term, space.domains[name], box):
                if Program(term).bounds(box) is None:
                    continue  # it may be too large to compute
                low, high = space.domains[name]
                term = ite(and_(definedness(term), const(low) <= term, term <= high), term, point[name])
        except TooLargeError:
            continue
        moved[name] = term
    return moved


def _reach(names: set[str], chosen: Mapping[str, tuple[Term, set[str]]]) -> set[str]:
    reached, stack = set(), list(names)
    while stack:
        if (name := stack.pop()) not in reached:
            reached.add(name)
            stack += chosen[name][1] if name in chosen else ()
    return reached


def stays_within(term: Term, domain: tuple[int, int], box: Box) -> bool:
    bounds = None if term.partial else Program(term).bounds(box)
    return bounds is not None and domain[0] <= bounds[0] and bounds[1] <= domain[1]
