"""Triton's raw mode, in which the body is one bare tensor and its shape follows from the number of bytes."""

import math

from ...frontends.triton.config import ModelConfig
from ...guards import InputError
from ...guards.contracts import Contract
from ...guards.dtypes import find_dtype
from .tensors import ELEMENT_BYTES, Inputs, InputTensor

_DATATYPES = {find_dtype(datatype): datatype for datatype in ELEMENT_BYTES}


def raw_inputs(contract: Contract, config: ModelConfig | None, body: bytes) -> Inputs:
    """The batch is 1, and at most one other dimension may vary."""
    name, datatype, known = _form_in_config(config) if config and config.inputs else _form_in_contract(contract)
    if known.count(None) > 1:
        raise InputError("raw mode needs an input with at most one variable dimension besides the batch")

    width = ELEMENT_BYTES[datatype]
    elements, spare = (1, 0) if width is None else divmod(len(body), width)  # as BYTES, the body is one string
    free = elements // (math.prod(length for length in known if length is not None) or 1)
    shape = [free if length is None else length for length in known]
    if spare or math.prod(shape) != elements:
        pattern = ", ".join("?" if length is None else str(length) for length in known)
        raise InputError(f"{len(body)} bytes are no {datatype} tensor of shape [{pattern}]")
    return {name: InputTensor(shape, datatype, memoryview(body))}


def _form_in_config(config: ModelConfig) -> tuple[str, str, list[int | None]]:
    if len(config.inputs) != 1:
        raise InputError("raw mode needs a model with one input")
    [tensor] = config.inputs
    batch: list[int | None] = [1] if config.max_batch_size else []
    return tensor.name, _DATATYPES[tensor.dtype], batch + [None if size < 0 else size for size in tensor.dims]


def _form_in_contract(contract: Contract) -> tuple[str, str, list[int | None]]:
    """Of two axes that vary, the first is taken for the batch."""
    if len(contract.inputs) != 1 or contract.integers:
        raise InputError("raw mode needs a model with one input")
    [(name, tensor)] = contract.inputs.items()
    datatypes = [_DATATYPES[dtype] for dtype in tensor.dtypes or () if dtype in _DATATYPES]
    if len(datatypes) != 1 or not tensor.ranked or tensor.container:
        raise InputError("raw mode needs a contract that fixes the input's datatype and rank")
    pinned = contract.checker.problem.pinned
    known: list[int | None] = [term.value if term.op == "const" else pinned.get(term.value) for term in tensor.shape]
    if known.count(None) == 2 and known[0] is None:
        known[0] = 1
    return name, datatypes[0], known
