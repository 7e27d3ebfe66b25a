"""The `dynamic_shapes` argument of `torch.export.export`."""

from ..contracts.check.codegen import code_names
from .axis_ranges import Axis, Outline, stated
from .export import Export, heading


def torch_shapes(outline: Outline) -> Export:
    space, axes, names = outline.space, outline.axes, code_names(outline.space)
    dims: dict[str, str] = {}
    declarations = []
    for variable, (root, step, _) in axes.items():
        if root is not None and root.variable == variable:
            dims[variable] = name = names[variable] + (f"_by{step}" if step > 1 else "")
            limits = f"min={root.low}" + ("" if root.high is None else f", max={root.high}")
            declarations.append(f'{name} = Dim("{name}", {limits})')

    def size(axis: Axis) -> str:
        if axis.root is None:
            return str(axis.offset)
        multiple = (f"{axis.step} * " if axis.step > 1 else "") + dims[axis.root.variable]
        return multiple + (f" {'-' if axis.offset < 0 else '+'} {abs(axis.offset)}" if axis.offset else "")

    entries = []
    for name, tensor in space.inputs.items():
        if tensor.container:
            continue
        sizes = ", ".join(f"{number}: {size(axes[variable])}" for number, variable in enumerate(space.shape(name)))
        entries.append(f"    {name!a}: {'{' + sizes + '}' if tensor.ranked else None},")
    entries += [f"    {name!a}: Dim.DYNAMIC," for name in space.integers]
    lost = outline.lost(stated(axes))
    notes = ["the keys must be the names of the module's arguments; dtypes come from the example inputs"]
    blocks = [
        [*heading(outline.contract, lost, notes, "#"), "from torch.export import Dim"],
        declarations,
        ["dynamic_shapes = {", *entries, "}"],
    ]
    return Export("\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n", "dynamic_shapes.py", lost, notes)
