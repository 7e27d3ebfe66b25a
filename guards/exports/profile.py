"""The three requests of a TensorRT optimization profile."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...solver import Point, Term, eq, symbol
from ..contracts import Region
from ..contracts.check.runtime import _described, _integer
from ..contracts.questions.examples import example_sizes
from ..contracts.questions.finder import within
from ..contracts.questions.region import Scope
from ..contracts.space import Space
from ..contracts.usual.sizes import Sizer
from ..errors import InputError
from ..slots import MAX_SIZE, shown_name
from .axis_ranges import Outline


class Profile(NamedTuple):
    """Each is valid, since TensorRT builds the network at all three."""

    least: Point
    usual: Point
    most: Point
    ties: list[Term]  # that axes of one name are equal, as TensorRT holds them
    leader: dict[str, str]  # one variable for all that are equal
    notes: list[str]


def profile(outline: Outline, opt: Mapping[str, Any]) -> Profile:
    contract, region = outline.contract, Region(outline.ranges)
    groups = _namesakes(contract.space)
    ties = [eq(symbol(other), symbol(first)) for first, *others in groups.values() for other in others]
    notes = list(_notes_on_names(outline, groups))
    given = _sizes_given(contract.space, opt)
    held = {name: (size, size) for name, size in given.items()}
    start = Scope(contract, region, [*ties, *within(held)]).reference(outline.z3).point
    if start is None:
        raise _no_such_request(outline, opt, given, notes)

    limits = outline.scope.limits
    sizer = Sizer(contract, ties, limits)
    example = example_sizes(contract)
    if given or any(start[name] != size for name, size in example.items()):
        example = {name: size for name, size in example.items() if sizer.leader[name] not in sizer.totals}
    usual = Sizer(contract, ties, limits | held).usual(start, example | given)
    return Profile(sizer.least(usual), usual, sizer.most(usual, outline.scope.closed), ties, sizer.leader, notes)


def _namesakes(space: Space) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, tensor in space.inputs.items():
        for label, size, variable in zip(tensor.dim_names or (), tensor.shape, space.shape(name), strict=False):
            if label and size.op != "const" and not tensor.container:
                groups.setdefault(label, []).append(variable)
    return groups


def _notes_on_names(outline: Outline, groups: Mapping[str, list[str]]) -> Iterator[str]:
    leader = Sizer(outline.contract).leader
    for label, (first, *others) in groups.items():
        loose = (other for other in others if leader[other] != leader[first])
        if not all(outline.follows(eq(symbol(other), symbol(first))) for other in loose):
            yield f"TensorRT holds the axes named {shown_name(label)} equal; rename them in the model to part them"


def _sizes_given(space: Space, opt: Mapping[str, Any]) -> Point:
    """An entry is an input with its shape, in which None is any size, or else axes with one size."""
    given: Point = {}
    for name, entry in opt.items():
        shape = _described(entry)[0]
        sizes = list(shape) if isinstance(shape, list | tuple) else [entry]
        if name in space.inputs:
            tensor = space.inputs[name]
            if tensor.container or not tensor.ranked:
                continue
            variables = space.shape(name)
            if len(sizes) != len(variables) or not isinstance(shape, list | tuple):
                raise InputError(f"opt must give {shown_name(name)} a shape of {len(variables)} sizes")
        else:
            axes = [symbol(space.integers[name])] if name in space.integers else space.references.axes(str(name))
            variables, sizes = [axis.value for axis in axes], sizes * len(axes) if len(sizes) == 1 else sizes
            if len(sizes) != len(variables):
                raise InputError(f"opt must give {name:.80} one size, or one for each axis")
        for variable, size in zip(variables, sizes, strict=True):
            if size is not None and given.setdefault(variable, _size(space, variable, size)) != size:
                raise InputError(f"opt gives {space.labels[variable]} two sizes")
    return given


def _size(space: Space, variable: str, given: Any) -> int:
    try:
        if space.domains[variable][0] <= (size := _integer(given)) <= MAX_SIZE:
            return size
    except TypeError:
        pass
    raise InputError(f"opt must give {space.labels[variable]} a whole number that fits int64 and is not negative")


def _no_such_request(outline: Outline, opt: Mapping[str, Any], given: Point, notes: list[str]) -> InputError:
    contract = outline.contract
    for name, size in given.items():
        low, high = outline.scope.limits.get(name, (size, size))
        if not low <= size <= high:
            ends = f"{low}..{'' if high == MAX_SIZE else high}"
            return InputError(f"opt has {outline.space.labels[name]} = {size}, which is outside its range {ends}")
    if given:
        leader = Sizer(contract).leader
        followed = {leader[name]: size for name, size in given.items()}
        point = {name: followed.get(leader[name], size) for name, size in outline.reference.items()} | given
        verdict = contract.check(outline.space.request(point))
        if not verdict.admitted:
            return InputError(f"opt is not a valid request: {verdict.message}")
    subject = "no valid request was found" + " for opt" * bool(opt) + " within the ranges" * bool(outline.ranges)
    return InputError("; ".join([subject, *notes]))
