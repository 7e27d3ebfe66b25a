"""Initializers and constants. Their data is read only when a shape or an index needs it, so weights never are."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.checker
from onnx import external_data_helper, numpy_helper

from ....guards import InputError
from ....solver import Term, const
from ...weight_sieve import LEFT_OUT
from .arithmetic import Shape, fixed, flat_index, total
from .values import DTYPE_NAMES, INTEGERS, Bounds, Source, Value, choose

_MAX_ELEMENTS = 1 << 22
_MAX_EXTERNAL_ELEMENTS = 1 << 14
_MAX_CHOICES = 64
_READABLE = INTEGERS | {"bool", "float16", "float32", "float64"}


def from_tensor(tensor: onnx.TensorProto, folder: Path | None) -> Value:
    """`folder` holds the model's external data. Without one, no file is opened."""
    if any(dim < 0 for dim in tensor.dims):
        raise InputError(f"the constant {tensor.name!r} has a negative dimension")
    dtype = DTYPE_NAMES.get(tensor.data_type)
    return _table(tuple(tensor.dims), dtype, lambda: _read(tensor, folder) if dtype in _READABLE else None)


def from_array(array: np.ndarray) -> Value:
    return _table(array.shape, array.dtype.name, lambda: array)


def from_sparse(sparse: onnx.SparseTensorProto) -> Value:
    return Value(sparse.dims, DTYPE_NAMES.get(sparse.values.data_type), source=Source.SHAPES)


def _read(tensor: onnx.TensorProto, folder: Path | None) -> np.ndarray | None:
    size = math.prod(tensor.dims)
    if any(entry.key == LEFT_OUT for entry in tensor.external_data):
        return None
    if external_data_helper.uses_external_data(tensor):
        small = size <= (_MAX_EXTERNAL_ELEMENTS if DTYPE_NAMES[tensor.data_type] in INTEGERS else _MAX_CHOICES)
        return _read_external(tensor, folder, size) if folder is not None and small else None
    try:
        return numpy_helper.to_array(tensor) if size <= _MAX_ELEMENTS else None
    except (ValueError, TypeError) as error:
        raise InputError(f"the data of the constant {tensor.name!r} does not fit its shape") from error


def _read_external(tensor: onnx.TensorProto, folder: Path, size: int) -> np.ndarray | None:
    """A shape constant that was saved among the weights. The onnx package keeps the path inside the folder."""
    needed = size * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    bounded = onnx.TensorProto()
    bounded.CopyFrom(tensor)
    try:
        length = external_data_helper.ExternalDataInfo(tensor).length
        if not length:  # the onnx package would read to the end of the file, weights and all
            bounded.external_data.add(key="length", value=str(needed))
        return numpy_helper.to_array(bounded, str(folder)) if (length or needed) == needed else None
    except (OSError, ValueError, onnx.checker.ValidationError):
        return None


def _table(dims: tuple[int, ...], dtype: str | None, read: Callable[[], np.ndarray | None]) -> Value:
    @functools.cache
    def array() -> np.ndarray | None:
        data = read() if 0 not in dims else None
        narrow = data is not None and dtype in INTEGERS and data.itemsize < 8
        return data.astype(np.int64) if data is not None and narrow else data

    def formula(index: Shape) -> Term | None:
        if (data := array()) is None:
            return None
        # Out of range, any element will do: see `choose`.
        chosen = [
            slice(None) if fixed(i) is None else min(max(i.value, 0), n - 1) for i, n in zip(index, dims, strict=True)
        ]
        return _look_up(data[tuple(chosen)], tuple(i for i in index if fixed(i) is None))

    @functools.cache
    def bounds() -> Bounds:
        data = array()
        return (None, None) if data is None else (const(int(data.min())), const(int(data.max())))

    return Value(dims, dtype, formula, bounds=bounds, source=Source.SHAPES)


def _look_up(table: np.ndarray, index: Shape) -> Term | None:
    first = table.flat[0].item()
    if not index or (table == first).all():
        return const(first)
    if table.dtype.kind in "iu":
        # Position tables are linear in their coordinates.
        steps = [np.diff(table.astype(np.int64), axis=axis) for axis in range(table.ndim)]
        if all((step == step.flat[0]).all() for step in steps if step.size) and abs(table).max() < 2**62:
            return total([first, *(i * int(step.flat[0]) for i, step in zip(index, steps, strict=True) if step.size)])
    if table.size > _MAX_CHOICES:
        return None
    return choose(flat_index(index, tuple(map(const, table.shape))), [const(x) for x in table.ravel().tolist()])
