"""A header for C99 and C++ that gives the verdict. Users' names appear in string literals, and as plain identifiers."""

import re
from collections.abc import Iterator

from ...solver.terms.term import symbols_of
from ..contracts import Contract
from ..contracts.check.codegen import code_names, reason_text
from ..contracts.space import Space, dtype_groups, held_contiguous
from ..dtypes import in_order
from ..slots import shown_name
from .c_terms import MAX_BITS, CWriter
from .export import Export, string_literal
from .total_rules import Lowered

_TEMPLATE = """\
/* Written by `shapegate emit`.
   Basis: {basis}. */
#ifndef {prefix}_CONTRACT_H
#define {prefix}_CONTRACT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* An input that is a plain integer has rank 1, and its value in shape[0]. For an optional input that a request leaves
   out, pass its default shape. */
typedef struct {{
    const int64_t *shape;
    size_t rank;
    const char *dtype;      /* a name such as "float32", or NULL to leave it unchecked */
    const int64_t *strides; /* in elements, or NULL for those of a contiguous tensor */
    int64_t storage_offset;
}} {prefix}_tensor;

/* The inputs are passed as an array, in the order of their names. */
enum {{ {prefix}_INPUT_COUNT = {count} }};
static inline const char *{prefix}_input_name(size_t index) {{
    static const char *const names[] = {{{names}}};
    return index < sizeof names / sizeof *names ? names[index] : NULL;
}}

/* The stride of a contiguous tensor along an axis, or -1 if that is past int64. An empty axis counts as 1. */
static inline int64_t {prefix}_dense_stride(const {prefix}_tensor *tensor, size_t axis) {{
    int64_t stride = 1;
    for (size_t i = axis + 1; i < tensor->rank; i++) {{
        const int64_t size = tensor->shape[i] > 1 ? tensor->shape[i] : 1;
        if (stride > INT64_MAX / size) return -1;
        stride *= size;
    }}
    return stride;
}}

static inline int64_t {prefix}_stride(const {prefix}_tensor *tensor, size_t axis) {{
    return tensor->strides ? tensor->strides[axis] : {prefix}_dense_stride(tensor, axis);
}}

{runtime}

/* Why the inputs are refused, or NULL if they are admitted. */
static inline const char *{prefix}_refusal(const {prefix}_tensor *inputs) {{
{body}
    return NULL;
}}

static inline bool {prefix}_admits(const {prefix}_tensor *inputs) {{ return {prefix}_refusal(inputs) == NULL; }}

#endif
"""


def c_header(contract: Contract, prefix: str) -> Export:
    space, lowered = contract.space, Lowered(contract.space)
    order = {name: number for number, name in enumerate([*space.inputs, *space.integers])}
    names = {variable: f"in_{name}" for variable, name in code_names(space).items()}
    writer = CWriter(lowered, names, prefix)
    for rule, term in lowered.checks:
        condition = writer.condition(term)
        writer.lines.append(_refuse_if(f"!{condition}", reason_text(space, rule)))
    body = [*_form_checks(space, order, prefix)] or ["(void)inputs;"]
    for variable in symbols_of(*(term for _, term in lowered.checks)):
        slot = space.slots[variable]
        given = f"inputs[{order[slot.input]}]"
        values = {"stride": f"{prefix}_stride(&{given}, {slot.axis})", "storage_offset": f"{given}.storage_offset"}
        body.append(f"const int64_t {names[variable]} = {values.get(slot.kind, f'{given}.shape[{slot.axis or 0}]')};")
    if writer.has_powers or writer.is_limited:
        body += ["bool too_large = false;", *writer.lines, _refuse_if("too_large", "a rule is too large to evaluate")]
    else:
        body += writer.lines
    text = _TEMPLATE.format(
        basis=re.sub(r"[^ -~]|[*?\\]", "_", str(contract.certainty)),  # none of it may end the comment
        prefix=prefix,
        count=len(order),
        names=", ".join([*map(string_literal, order), "NULL"]),
        runtime=writer.runtime(),
        body="\n".join(f"    {line}" for line in body),
    )
    notes = [f"a request that makes a rule compute more than {MAX_BITS} bits may be refused"] * writer.is_limited
    return Export(text, f"{prefix}.h", [], notes)


def _form_checks(space: Space, order: dict[str, int], prefix: str) -> Iterator[str]:
    groups = dtype_groups(space.inputs)
    for name in space.integers:
        yield _refuse_if(f"inputs[{order[name]}].rank != 1", f"{shown_name(name)} must be one integer")
    for name, tensor in space.inputs.items():
        given, shown = f"inputs[{order[name]}]", shown_name(name)
        if tensor.ranked:
            yield _refuse_if(f"{given}.rank != {len(tensor.shape)}", f"{shown} must have rank {len(tensor.shape)}")
        numbers = [f"{given}.shape[i]"]
        if tensor.strides is not None:
            numbers.append(f"{prefix}_stride(&{given}, i)")
        yield f"for (size_t i = 0; i < {given}.rank; i++)"
        yield "    " + _refuse_if(" || ".join(f"{n} < 0" for n in numbers), f"{shown} has a negative size or stride")
        if "strides" in held_contiguous(tensor):
            differs = f"{given}.strides[i] < 0 || {given}.strides[i] != {prefix}_dense_stride(&{given}, i)"
            yield f"for (size_t i = 0; {given}.strides && i < {given}.rank; i++)"
            yield "    " + _refuse_if(differs, f"{shown} must be contiguous")
        if "storage_offset" in held_contiguous(tensor):
            yield _refuse_if(f"{given}.storage_offset != 0", f"{shown} must be contiguous")
        if tensor.storage_offset is not None:
            yield _refuse_if(f"{given}.storage_offset < 0", f"{shown} has a negative offset")
        if tensor.dtypes == frozenset():
            yield _refuse_if("true", f"no dtype suits {shown}")
        elif allowed := in_order(tensor.dtypes or ()):
            differs = [f'strcmp({given}.dtype, "{dtype}")' for dtype in allowed]
            yield _refuse_if(" && ".join([f"{given}.dtype", *differs]), f"{shown} must be {' or '.join(allowed)}")
        if len(groups[name]) > 1:
            seen = f"dtype{order[groups[name][0]]}"
            if name == groups[name][0]:
                yield f"const char *{seen} = {given}.dtype;"
            else:
                yield f"if (!{seen}) {seen} = {given}.dtype;"
                differs = f"{given}.dtype && strcmp({given}.dtype, {seen})"
                yield _refuse_if(differs, f"the dtype of {shown} differs from another")


def _refuse_if(condition: str, reason: str) -> str:
    return f"if ({condition}) return {string_literal(reason)};"
