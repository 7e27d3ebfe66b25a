"""The flags that give `trtexec` an optimization profile."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ...solver import symbol
from ...solver.terms.groups import groups
from ..contracts.questions.finder import within
from ..errors import InputError
from ..slots import shown_name
from .axis_ranges import Outline
from .export import Export, comment
from .profile import Profile, profile
from .shape_tensors import shape_tensors, values_of

_FILENAME = "trtexec_flags.txt"
_MAX_LIMIT_NOTES = 8


def trtexec_flags(outline: Outline, opt: Mapping[str, Any]) -> Export:
    space, contract = outline.space, outline.contract
    if not space.inputs:
        raise InputError("trtexec's flags give the shapes of input tensors, and this contract has only integers")
    notes = [f"the integer input {shown_name(name)} is left out" for name in space.integers]
    names = []
    for name, tensor in space.inputs.items():
        if tensor.container:
            continue
        if tensor.ranked and name.isprintable() and name and not set(name) & set(",'*"):
            names.append(name)
        else:
            reason = "trtexec cannot spell its name" if tensor.ranked else "its rank is unknown"
            notes.append(f"{shown_name(name)} is left out, since {reason}")

    chosen = profile(outline, opt)
    by_value = shape_tensors(contract)
    is_static = all(t.ranked and all(size.op == "const" for size in t.shape) for t in space.inputs.values())
    if names and is_static and not by_value:
        notes.append("every input has a fixed shape, and trtexec refuses shape flags for such a model")
        lost = outline.lost(within({name: (size, size) for name, size in chosen.usual.items()}))
        return Export(comment(f"No flags: {notes[-1]}.", "#") + "\n", _FILENAME, lost, notes)

    chosen, values = values_of(contract, by_value, chosen, opt, outline.z3)
    for name in by_value:
        if name in names and name not in values[0]:
            names.remove(name)
        state = "its flags give values" if name in names else "it is left out, since no valid ones were found"
        notes.append(f"TensorRT takes {shown_name(name)} as a shape tensor, so {state}; opt with data chooses them")

    flags = []
    for option, point, data in zip(("min", "opt", "max"), chosen[:3], values, strict=True):
        contract.checker.answer(point)  # raises unless it is admitted
        entries = [_entry(name, data.get(name) or [point[size] for size in space.shape(name)]) for name in names]
        flags += [shlex.quote(f"--{option}Shapes={','.join(entries)}")] if entries else []
    sizes = [size for name in names for size in space.shape(name)]
    lost = outline.lost([*within({size: (chosen.least[size], chosen.most[size]) for size in sizes}), *chosen.ties])
    notes += [*chosen.notes, *_notes_on_limits(outline, chosen, sizes)]
    text = " ".join(flags) or comment("No flags: they can describe none of the inputs.", "#")
    return Export(text + "\n", _FILENAME, lost, notes)


def _entry(name: str, numbers: list[int]) -> str:
    return (f"'{name}'" if ":" in name else name) + ":" + ("x".join(map(str, numbers)) or "scalar")


def _notes_on_limits(outline: Outline, chosen: Profile, sizes: list[str]) -> Iterator[str]:
    """Where valid sizes lie outside the profile. Axes that are equal share a note."""
    space, narrowed = outline.space, []
    for variable, *_ in groups(sizes, lambda size: [chosen.leader[size]]):
        low, high = chosen.least[variable], chosen.most[variable]
        least_asked, most_asked = outline.scope.limits.get(variable, space.domains[variable])
        ends = [symbol(variable) >= low] * (low > max(least_asked, 1))
        ends += [symbol(variable) <= high] * (high < most_asked)
        if not all(map(outline.follows, ends)):
            narrowed.append(f"{space.labels[variable]} is kept within {low}..{high}")
    yield from (f"{text}; a range for it chooses other limits" for text in narrowed[:_MAX_LIMIT_NOTES])
    if len(narrowed) > _MAX_LIMIT_NOTES:
        yield f"{len(narrowed) - _MAX_LIMIT_NOTES} more axes are kept within limits of our choosing"
