"""Kernels that optimizers bring in are not all safe on an empty tensor, and some take the process down."""

from collections.abc import Container, Iterator

from ....solver import Term
from ..steps import Flow
from .facts import Facts
from .hazard import Effect, Hazard

# Operators that an optimizer replaces with other kernels, and those whose own kernel is unsafe.
_DELICATE = {
    "Attention", "AveragePool", "BatchNormalization", "CausalConvWithState", "Conv", "ConvInteger", "ConvTranspose",
    "DeformConv", "DequantizeLinear", "DynamicQuantizeLinear", "Einsum", "Erf", "Gelu", "Gemm", "GlobalAveragePool",
    "GlobalMaxPool", "LayerNormalization", "MatMul", "MatMulInteger", "MaxPool", "Pad", "QLinearConv",
    "QLinearMatMul", "QuantizeLinear", "ReduceMean", "Resize", "RMSNormalization", "SimplifiedLayerNormalization",
    "StringNormalizer", "Upsample",
}  # fmt: skip


def empty_hazards(flow: Flow, facts: Facts, caches: Container[str]) -> Iterator[Hazard]:
    """`caches` are the symbols of the axes that the graph only appends to, which attention kernels expect empty."""
    seen: set[tuple[object, Term]] = set()
    for step in flow.steps:
        is_standard = step.proto.domain in ("", "ai.onnx")
        if is_standard and step.op not in _DELICATE:
            continue
        for dim in (dim for x in (*step.inputs, *step.outputs) if x for dim in x.shape):
            if dim.op == "const" or (step.scope, dim) in seen or (dim.op == "symbol" and dim.value in caches):
                continue
            seen.add((step.scope, dim))
            if not step.scope.pool.mentioned(dim):
                yield Hazard(Effect.MAY_FAIL, dim >= 1, step.scope, step.name, "may fail or crash on an empty tensor")
