"""The `dynamic_shapes` argument of `torch.export.export`."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ...solver import Term, eq, symbol
from ..contracts.check.codegen import code_names
from .axis_ranges import Axis, Outline, Root, stated
from .export import Export, heading


class Dims:
    """Axes as torch's `Dim`s. No offset is negative, which torch cannot take of a `Dim` without a maximum."""

    def __init__(self, axes: Mapping[str, Axis], names: Mapping[str, str]) -> None:
        shifts: dict[Root, int] = {}
        for root, step, offset in axes.values():
            if root is not None:
                shifts[root] = min(shifts.get(root, 0), offset // step)
        self.axes = {name: _shifted(axis, shifts[axis.root]) if axis.root else axis for name, axis in axes.items()}
        self.names: dict[Root, str] = {}
        for name, (root, step, _) in sorted(self.axes.items(), key=lambda item: item[1][1:] != (1, 0)):
            if root is not None:
                self.names.setdefault(root, names[name] + (f"_by{step}" if step > 1 else ""))

    def declarations(self) -> list[str]:
        roots = dict.fromkeys(axis.root for axis in self.axes.values() if axis.root)
        return [f'{self.names[root]} = Dim("{self.names[root]}", {limits(root.low, root.high)})' for root in roots]

    def text(self, variable: str) -> str:
        root, step, offset = self.axes[variable]
        if root is None:
            return str(offset)
        return (f"{step} * " if step > 1 else "") + self.names[root] + (f" + {offset}" if offset else "")

    def least_example(self, variable: str) -> int:
        """torch.export fixes a `Dim` that is 0 or 1 in the example."""
        root, step, offset = self.axes[variable]
        return offset + (step * max(root.low, 2) if root else 0)

    def unchecked(self) -> Iterator[Term]:
        """What is declared here, but the exported module does not test."""
        uses = Counter(axis.root for axis in self.axes.values())
        for name, (root, step, offset) in self.axes.items():
            if root is not None and step > 1 and uses[root] == 1:
                yield eq(symbol(name) % step, offset % step)
            if root is not None and root.variable == name and step * root.low + offset == 2:
                yield symbol(name) >= 2


def limits(low: int, high: int | None) -> str:
    return f"min={low}" + ("" if high is None else f", max={high}")


def _shifted(axis: Axis, by: int) -> Axis:
    assert axis.root is not None
    variable, low, high = axis.root
    return Axis(Root(variable, low + by, None if high is None else high + by), axis.step, axis.offset - axis.step * by)


def _exportable(outline: Outline) -> dict[str, Axis]:
    """Each range starts where no inner axis is 1. One that then has a single size, or none above 1, is fixed."""
    axes, symbols = Dims(outline.axes, code_names(outline.space)).axes, outline.contract.symbols
    lows = {axis.root: axis.root.low for axis in axes.values() if axis.root}
    for name, (root, step, offset) in axes.items():
        if root is not None and name in symbols and (floor := symbols[name].no_ones_from):
            lows[root] = max(lows[root], -((offset - floor) // step))

    def narrowed(root: Root | None, step: int, offset: int) -> Axis:
        if root is not None and root.high is not None and root.high <= max(lows[root], 1):
            return Axis(None, 0, step * root.high + offset)
        return Axis(root and root._replace(low=lows[root]), step, offset)

    return {name: narrowed(*axis) for name, axis in axes.items()}


def _given_up(outline: Outline, axes: Mapping[str, Axis]) -> Iterator[str]:
    def least(axis: Axis) -> int:
        return axis.offset + (axis.step * axis.root.low if axis.root else 0)

    for name, before in outline.axes.items():
        if before.root and before.root.variable == name and least(before) < least(axes[name]):
            first, last = least(before), least(axes[name]) - before.step
            sizes = f"{first} is" if first == last else f"{first} to {last} are"
            yield f"{outline.space.labels[name]}: {sizes} lost, since torch.export lets no size that varies be 1"


def torch_shapes(outline: Outline) -> Export:
    space = outline.space
    dims = Dims(_exportable(outline), code_names(space))
    entries, examples = [], []
    for name, tensor in space.inputs.items():
        if tensor.container:
            continue
        sizes = ", ".join(f"{number}: {dims.text(variable)}" for number, variable in enumerate(space.shape(name)))
        entries.append(f"    {name!a}: {'{' + sizes + '}' if tensor.ranked else None},")
        if any(dims.axes[variable].root for variable in space.shape(name)):
            examples.append(f"{name}={'x'.join(str(dims.least_example(each)) for each in space.shape(name))}")
    entries += [f"    {name!a}: Dim.DYNAMIC," for name in space.integers]
    lost = list(dict.fromkeys([*outline.lost(stated(outline.axes)), *map(space.text, dims.unchecked())]))
    notes = [*_given_up(outline, dims.axes)]
    notes += ["the keys must be the names of the module's arguments; dtypes come from the example inputs"]
    if examples:
        notes.append(f"the example must be no smaller than {' '.join(examples[:8])}{' ...' * (len(examples) > 8)}")
    blocks = [
        [*heading(outline.contract, lost, notes, "#"), "from torch.export import Dim"],
        dims.declarations(),
        ["dynamic_shapes = {", *entries, "}"],
    ]
    return Export("\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n", "dynamic_shapes.py", lost, notes)
