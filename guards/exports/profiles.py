"""What model servers can be told: Triton's `config.pbtxt`, and the optimization profile of `trtexec`."""

import shlex

from ...solver import Point, Term, eq, evaluate, symbol
from ...solver.terms.term import symbols_of
from ..contracts.boxes.intervals import Box
from ..contracts.boxes.parts import Budget
from ..contracts.questions.finder import DEFAULT_BUDGET, within
from ..dtypes import describe_dtypes
from ..slots import shown_name
from ..trace import Tensor
from .axis_ranges import Outline
from .export import Export, heading, string_literal

_TRITON_TYPES = {
    **{name: name.upper() for name in ("bool", "string", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))},
    **{"float16": "FP16", "float32": "FP32", "float64": "FP64", "bfloat16": "BF16"},
}
_MAX_BATCH = 2**31 - 1


def triton_config(outline: Outline) -> Export:
    space, contract = outline.space, outline.contract
    fixed = {name: axis.offset for name, axis in outline.axes.items() if axis.root is None}
    kept = [eq(symbol(name), value) for name, value in fixed.items()]
    batch = _max_batch_size(outline)
    if batch:
        first, *others = (symbol(space.shape(name)[0]) for name in space.inputs)
        kept += [first >= 1, first <= batch, *(eq(other, first) for other in others)]
    notes = [f"the integer input {shown_name(name)} is left out" for name in space.integers]

    def size(term: Term) -> int:
        value = evaluate(term, fixed) if all(name in fixed for name in symbols_of(term)) else None
        return -1 if value is None else int(value)

    def entry(name: str, tensor: Tensor) -> list[str]:
        if tensor.container:
            return []
        if not tensor.ranked:
            notes.append(f"{shown_name(name)} is left out, since its rank is unknown")
            return []
        fields = [f"name: {string_literal(name)}"]
        [dtype, *others] = tensor.dtypes or [""]
        if dtype in _TRITON_TYPES and not others:
            fields.append(f"data_type: TYPE_{_TRITON_TYPES[dtype]}")
        else:
            notes.append(f"add a data_type for {shown_name(name)}, which may have {describe_dtypes(tensor.dtypes)}")
        fields.append(f"dims: {[size(term) for term in tensor.shape[1 if batch else 0 :]] or [1]}")
        if not tensor.shape:
            fields.append("reshape: { shape: [] }")
            notes.append(f"Triton has no rank 0, so {shown_name(name)} travels with the shape [1]")
        fields += ["optional: true"] * (tensor.default_shape is not None)
        return [f"  {{ {' '.join(fields)} }}"]

    lines = [f"max_batch_size: {batch}"]
    for section, tensors in (("input", contract.inputs), ("output", contract.outputs)):
        entries = [line for name, tensor in tensors.items() for line in entry(name, tensor)]
        lines += [f"{section} [", ",\n".join(entries), "]"] if entries else []
    lost = outline.lost(kept)
    return Export("\n".join([*heading(contract, lost, notes, "#"), *lines, ""]), "config.pbtxt", lost, notes)


def _max_batch_size(outline: Outline) -> int:
    """0 unless every tensor starts with one axis that has a limit, which is what Triton then demands."""
    space, contract = outline.space, outline.contract
    tensors = [*contract.inputs.values(), *contract.outputs.values()]
    if not contract.inputs or space.integers or space.containers or any(len(tensor.shape) < 2 for tensor in tensors):
        return 0
    first = space.shape(next(iter(space.inputs)))[0]
    root, step, offset = outline.axes[first]
    if root is None or root.high is None or step * root.low + offset < 1 or step * root.high + offset > _MAX_BATCH:
        return 0
    leading = [tensor.shape[0] for tensor in tensors]
    if any(name in contract.data_symbols for name in symbols_of(*leading)):
        return 0
    return step * root.high + offset if all(outline.follows(eq(size, symbol(first))) for size in leading) else 0


def trtexec_flags(outline: Outline) -> Export:
    """TensorRT builds the network at all three shapes, so each of them is a valid request."""
    space, scope = outline.space, outline.scope
    sizes = [name for name, slot in space.slots.items() if slot.kind == "size"]
    modest = scope.modest_box(outline.reference)

    def closest(wanted: Point, box: Box, otherwise: Point) -> Point:
        limits = scope.limits | {name: box[name] for name in sizes}
        found = scope.problem.nearest(
            otherwise | {name: wanted[name] for name in sizes}, Budget(DEFAULT_BUDGET // 4), limits
        )
        return found.point or otherwise

    not_empty = {name: (max(low, min(high, 1)), high) for name, (low, high) in modest.items()}
    usual = closest(outline.reference, not_empty, outline.reference)
    below = {name: (min(usual[name], not_empty[name][0]), usual[name]) for name in sizes}
    least = closest(dict.fromkeys(sizes, 0), below, usual)
    above = {name: (usual[name], max(usual[name], modest[name][1])) for name in sizes}
    most = closest({name: high for name, (_, high) in above.items()}, above, usual)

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
    profile = {variable: (least[variable], most[variable]) for name in names for variable in space.shape(name)}
    for variable, (low, high) in profile.items():
        least_asked, most_asked = scope.limits.get(variable, space.domains[variable])
        ends = [symbol(variable) >= low] * (low > max(least_asked, 1)) + [symbol(variable) <= high] * (
            high < most_asked
        )
        if not all(map(outline.follows, ends)):
            notes.append(f"{space.labels[variable]} is kept within {low}..{high}; a range for it chooses other limits")

    def flag(option: str, point: Point) -> str:
        request = outline.contract.checker.answer(point)
        shapes = []
        for name in names:
            shape = request[name]["shape"] if isinstance(request[name], dict) else request[name]
            shapes.append((f"'{name}'" if ":" in name else name) + ":" + ("x".join(map(str, shape)) or "scalar"))
        return shlex.quote(f"--{option}Shapes={','.join(shapes)}")

    flags = [flag("min", least), flag("opt", usual), flag("max", most)] if names else []
    return Export(" ".join(flags) + "\n", "trtexec_flags.txt", outline.lost(within(profile)), notes)
