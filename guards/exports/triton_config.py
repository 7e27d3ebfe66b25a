"""What model servers can be told: Triton's `config.pbtxt`, and the optimization profile of `trtexec`."""

from ...solver import Term, eq, evaluate, symbol
from ...solver.terms.term import symbols_of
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
