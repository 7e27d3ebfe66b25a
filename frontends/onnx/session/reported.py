"""What a session says of its outputs before it runs. Triton holds a config to just that."""

from dataclasses import replace

import onnx

from ....guards import Tensor
from ....guards.slots import MAX_RANK
from ..declarations import declared_dims
from ..symbolic.values import DTYPE_NAMES
from .beliefs import inferred_model


def with_declarations(model: onnx.ModelProto, outputs: dict[str, Tensor], is_understood: bool) -> dict[str, Tensor]:
    infos = model.graph.output
    if not is_understood or any(_may_gain(info, outputs[info.name]) for info in infos):
        # A session follows a size through Shape only by folding constants, which needs the whole shape.
        is_static = all(isinstance(dim, int) for info in model.graph.input for dim in declared_dims(info.type) or ())
        infos = inferred_model(model, follows_sizes=is_static).graph.output
    return {info.name: _declared(info, outputs[info.name]) for info in infos}


def _may_gain(info: onnx.ValueInfoProto, tensor: Tensor) -> bool:
    """Whether inference could find a size that the file leaves open."""
    dims = declared_dims(info.type)
    pairs = zip(dims or (), tensor.shape, strict=False)
    return dims is None or any(size.op == "const" and not isinstance(dim, int) for dim, size in pairs)


def _declared(info: onnx.ValueInfoProto, tensor: Tensor) -> Tensor:
    dims, dtype = declared_dims(info.type), DTYPE_NAMES.get(info.type.tensor_type.elem_type)
    if tensor.dtypes is None and dtype:  # no session is made if this is wrong
        tensor = replace(tensor, dtypes=frozenset([dtype]))
    if dims is None or len(dims) > MAX_RANK:
        return tensor
    sizes = [dim if isinstance(dim, int) else None for dim in dims]
    if len(sizes) == len(tensor.shape):  # a session drops a size that contradicts the one that it infers
        pairs = zip(sizes, tensor.shape, strict=True)
        sizes = [None if size.op == "const" and size.value != said else said for said, size in pairs]
    return replace(tensor, declared_shape=tuple(sizes))
