"""Which nodes call one of the model's own functions, and how many nodes all the calls come to."""

from collections.abc import Iterable, Mapping, Sequence

import onnx

from ...guards import LimitError
from .frame import MAX_NESTING
from .model_file import subgraphs
from .registry import MICROSOFT, NEWEST_OPSET, Operator, all_rules, standard_domain
from .schemas import find_schema

MAX_NODES = 1_000_000  # counting a function's body at each call
Functions = Mapping[tuple[str, str, str], onnx.FunctionProto]

# What onnxruntime 1.32 runs on the CPU, and no rule covers.
_OTHER_KERNELS = {
    "": {"Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"},
    MICROSOFT: {
        "AttnLSTM", "BifurcationDetector", "ConvTransposeWithDynamicPads", "CropAndResize",
        "DecoderMaskedMultiHeadAttention", "DynamicTimeWarping", "ExpandDims", "GatherPacked", "Inverse", "MatMulFpQ4",
        "MaxpoolWithMask", "NGramRepeatBlock", "NhwcMaxPool", "Pad", "Range", "SampleOp", "SparseAttention",
        "SparseToDenseMatMul", "UnfoldTensor", "Unique", "VarlenCausalConvWithState", "VarlenNGramHashMapping",
        "WordConvEmbedding",
    },
}  # fmt: skip


def opsets_of(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {standard_domain(entry.domain): entry.version for entry in imports}


def called_function(node: onnx.NodeProto, opsets: Mapping[str, int], functions: Functions) -> onnx.FunctionProto | None:
    """Where the model defines a function with an operator's name, onnxruntime runs the operator."""
    domain = standard_domain(node.domain)
    function = functions.get((domain, node.op_type, node.overload))
    if function is None or find_schema(domain, node.op_type, opsets.get(domain, 1)):
        return None
    if domain not in _OTHER_KERNELS or find_schema(domain, node.op_type, NEWEST_OPSET):
        return function
    return None if node.op_type in _OTHER_KERNELS[domain] or Operator(domain, node.op_type) in all_rules() else function


def too_many_nodes() -> LimitError:
    return LimitError(f"the model has more than {MAX_NODES:,} nodes, counting function bodies at each call")


def require_few_nodes(model: onnx.ModelProto, functions: Functions) -> None:
    """Counts each function once, so that a small file that expands without end is refused at once."""
    opsets, sizes = opsets_of(model.opset_import), dict[int, int]()

    def count(nodes: Iterable[onnx.NodeProto], nesting: int) -> int:
        if nesting > MAX_NESTING:
            raise LimitError(f"calls and subgraphs nest over {MAX_NESTING} deep, or recurse")
        total = 0
        for node in nodes:
            total += 1 + sum(count(graph.node, nesting + 1) for graph in subgraphs(node))
            if function := called_function(node, opsets, functions):
                if id(function) not in sizes:
                    sizes[id(function)] = count(function.node, nesting + 1)
                total += sizes[id(function)]
            if total > MAX_NODES:
                raise too_many_nodes()
        return total

    if functions or len(model.graph.node) > MAX_NODES:
        count(model.graph.node, 0)
