"""Triton's raw mode, in which the body is one bare tensor and its shape follows from the number of bytes."""

import math

from ...guards import InputError
from ...guards.contracts import Contract
from ...guards.dtypes import find_dtype
from .protocol import ELEMENT_BYTES, Inputs, InputTensor

_DATATYPES = {find_dtype(datatype): datatype for datatype in ELEMENT_BYTES}


def raw_inputs(contract: Contract, size: int) -> Inputs:
    """The batch is 1, and at most one other dimension may vary."""
    if len(contract.inputs) != 1 or contract.integers:
        raise InputError("raw mode needs a model with one input")
    [(name, tensor)] = contract.inputs.items()
    datatypes = [_DATATYPES[dtype] for dtype in tensor.dtypes or () if dtype in _DATATYPES]
    if len(datatypes) != 1 or not tensor.ranked:
        raise InputError("raw mode needs a contract that fixes the input's datatype and rank")

    pinned = contract.checker.problem.pinned
    known: list[int | None] = [term.value if term.op == "const" else pinned.get(term.value) for term in tensor.shape]
    if known.count(None) == 2 and known[0] is None:
        known[0] = 1
    if known.count(None) > 1:
        raise InputError("raw mode needs an input with at most one variable dimension besides the batch")

    width = ELEMENT_BYTES[datatypes[0]]
    elements, spare = (1, 0) if width is None else divmod(size, width)  # as BYTES, the body is one string
    free = elements // (math.prod(length for length in known if length is not None) or 1)
    shape = [free if length is None else length for length in known]
    if spare or math.prod(shape) != elements:
        pattern = ", ".join("?" if length is None else str(length) for length in known)
        raise InputError(f"{size} bytes are no {datatypes[0]} tensor of shape [{pattern}]")
    return {name: InputTensor(shape, datatypes[0])}
