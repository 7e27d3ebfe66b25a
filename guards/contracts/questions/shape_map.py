"""A map of the valid set over one or two axes: for each cell, a rule that refuses it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from ....solver import Evaluator, Point, Term, apply, symbol
from ....solver.terms.term import substitute, symbols_of
from ...errors import InputError, LimitError
from ...slots import MAX_SIZE, Slot, contiguous_strides
from ...trace import Origin
from ..boxes.grid import first_failures
from ..boxes.intervals import Box
from ..check.request import read_request
from ..contract import Contract
from ..space import Request, Rule, Space
from .examples import example_request
from .finder import listed
from .following import followers, is_size, stays_within
from .region import Region, Scope

MAX_SIDE = 2048

_STRIDE_LIMIT = (Origin("contiguous strides fit int64"),)


class MapAxis(NamedTuple):
    axis: str  # such as `x.shape[2]`
    min: int
    max: int
    value: int  # in the request that the map goes through


class Reason(NamedTuple):
    rule: str
    origins: tuple[Origin, ...]
    guard: int | None  # its place among the contract's guards
    cells: int

    def to_json(self) -> dict[str, Any]:
        origins = [origin._asdict() for origin in self.origins]
        return {"rule": self.rule, "from": origins, "guard": self.guard, "cells": self.cells}


@dataclass(frozen=True)
class ShapeMap:
    """`cells[row][column]` counts from the axes' `min`. It is None if admitted, or else a place in `reasons`."""

    rows: MapAxis | None  # None for a strip
    columns: MapAxis
    cells: list[list[int | None]]
    reasons: list[Reason]
    follows: list[str]  # other sizes that change with the axes
    inputs: Request  # the request of the first cell
    names: dict[str, str]  # each axis and rule in the words of the model's author

    def to_json(self) -> dict[str, Any]:
        axes = {"rows": self.rows and self.rows._asdict(), "columns": self.columns._asdict()}
        return vars(self) | axes | {"reasons": [reason.to_json() for reason in self.reasons]}


def shape_map(
    contract: Contract,
    axes: Iterable[str] = (),
    inputs: Mapping[str, Any] | None = None,
    ranges: Mapping[str, tuple[int | None, int | None]] | None = None,
    *,
    follow: bool = True,
    z3: bool = True,
) -> ShapeMap:
    """The verdicts as one axis varies, or two: rows and then columns. By default they are the last two that vary.

    All else is as in `inputs`, which is by default a valid request. With `follow`, a size or stride changes with these
    axes if an equation, a shared name or a sum ties it to them, and `inputs` keeps that tie. Of its values, only flags
    and the like count.
    """
    space = contract.space
    given = example_request(contract, z3) if inputs is None else inputs
    reading = read_request(space, given)
    if reading.violations:
        raise InputError(reading.violations[0].message)
    point = reading.point
    names = _chosen_axes(contract, axes)
    windows = _windows(contract, names, point, ranges or {})
    box = {name: (value, value) for name, value in point.items()} | windows

    dense = [name for name, tensor in space.inputs.items() if tensor.strides and not _has_strides(given.get(name))]
    strides = _contiguous(space, dense)
    held = {*strides, *contract.checker.problem.pinned} if follow else set(space.slots)
    moved = followers(space, names, point, held, box)
    follows = [space.labels[name] for name in moved if is_size(space, name)]
    strides = dict(zip(strides, substitute(strides.values(), moved), strict=True))
    strides = {name: term for name, term in strides.items() if not windows.keys().isdisjoint(symbols_of(term))}

    rules = [*space.rules, *contract.checker.rules_under_settings(given)]
    terms = substitute([rule.term for rule in rules], moved | strides)
    for name, stride in strides.items():
        if not stays_within(stride, space.domains[name], box):
            rules.append(Rule(symbol(name) <= MAX_SIZE, _STRIDE_LIMIT))
            terms.append(stride <= MAX_SIZE)
    failures = first_failures(terms, point, windows)

    counts = Counter(chain.from_iterable(failures))
    used = sorted(number for number in counts if number is not None)
    place = {None: None} | {number: index for index, number in enumerate(used)}
    guards = {len(space.rules) - len(contract.guards) + index: index for index in range(len(contract.guards))}
    *rows, columns = (MapAxis(space.labels[name], *windows[name], point[name]) for name in names)

    first = point | {name: low for name, (low, _) in windows.items()}
    value = Evaluator(first).value
    request = space.request(first | {name: int(value(term) or 0) for name, term in moved.items()})
    request.update(reading.unranked)
    for name in dense:
        del request[name]["strides"]
        request[name] = request[name] if request[name].get("storage_offset") else request[name]["shape"]
    return ShapeMap(
        rows[0] if rows else None,
        columns,
        [list(map(place.__getitem__, row)) for row in failures],
        [Reason(space.text(rules[n].term), rules[n].origins, guards.get(n), counts[n]) for n in used],
        follows,
        request,
        {space.labels[name]: space.names[name] for name in names}
        | {space.text(rules[n].term): space.named_text(rules[n].term) for n in used},
    )


def _has_strides(entry: Any) -> bool:
    return entry.get("strides") is not None if isinstance(entry, dict) else hasattr(entry, "shape")


def _chosen_axes(contract: Contract, axes: Iterable[str]) -> list[str]:
    space, pinned = contract.space, contract.checker.problem.pinned
    names = [axis.value for text in listed(axes) for axis in space.references.axes(text)]
    if not names:
        names = _usual_axes(space, pinned)
        if not names:
            raise InputError("there is nothing to map: no input has an axis")
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError("a map has one axis, or two different ones, such as x:2,3")
    if not all(is_size(space, name) for name in names):
        raise InputError("a map's axes are sizes, not strides or offsets")
    return names


def _usual_axes(space: Space, pinned: Point) -> list[str]:
    """The last two that vary in one input. Two that add up, as a decoder's past and new tokens do, come first."""
    leader = space.ties.leader
    candidates = [*map(space.shape, space.inputs), list(space.integers.values())]
    varying = [list(dict.fromkeys(leader[name] for name in group if name not in pinned)) for group in candidates]
    names = max(varying, key=lambda group: min(len(group), 2))[-2:] or max(candidates, key=bool)[-2:]
    summed = [part for total in space.ties.totals.values() if names[-1] in total.parts for part in total.parts]
    others = [name for name in summed if name not in names and name not in pinned]
    return [others[0], names[-1]] if others else names


def _windows(
    contract: Contract, names: list[str], point: Point, ranges: Mapping[str, tuple[int | None, int | None]]
) -> Box:
    """An end that is not given is chosen to show the request, and the axis's upper bound if that is near."""
    space, problem = contract.space, contract.checker.problem
    limits = Scope(contract, Region(ranges)).limits
    for name in limits.keys() - names:
        raise InputError(f"{space.labels[name]} has a range, but is not an axis of the map")
    ends = {axis.value: ends for text, ends in ranges.items() for axis in space.references.axes(text)}
    reach = max(abs(point[name]) for name in names)
    windows = {}
    for name in names:
        is_slight = 64 * abs(point[name]) <= reach  # as a batch is beside a length
        side = next((side for side in (64, 128, 256) if 2 * (point[name] if is_slight else reach) <= side), 512)
        (least, most), (low, high) = space.domains[name], ends.get(name, (None, None))
        bound = problem.part_of[name].within(space.domains)[name][1] if name in problem.part_of else point[name]
        if low is None and high is None and 0 <= point[name] <= bound + 2 + bound // 8 and 0 <= bound <= 1024:
            low, high = 0, bound + 2 + bound // 8
        if low is None and high is None:
            low = 0 if 0 <= point[name] < side else point[name] - side // 2
        if low is None:
            low = 0 if high is not None and 0 <= high < MAX_SIDE else (high or 0) - side + 1
        low, high = max(low, least), min(max(low, least) + side - 1 if high is None else high, most)
        if low > high:
            raise InputError(f"the range of {space.labels[name]} has no size from {least} to 2**63 - 1")
        if high - low >= MAX_SIDE:
            raise LimitError(f"the range of {space.labels[name]} is past the limit of {MAX_SIDE} sizes")
        windows[name] = low, high
    return windows


def _contiguous(space: Space, tensors: list[str]) -> dict[str, Term]:
    found = {}
    for name in tensors:
        strides = contiguous_strides([apply("max", symbol(size), 1) for size in space.shape(name)])
        found |= {space.variables[Slot(name, "stride", axis)]: stride for axis, stride in enumerate(strides)}
    return found
