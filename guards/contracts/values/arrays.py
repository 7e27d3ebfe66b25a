"""An input's values as a flat array, from a list, an array or a tensor."""

import itertools
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CODES = {
    "int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
    "bool": "B",
}  # fmt: skip


class BadDataError(ValueError):
    """Its text completes "the data of x ..."."""


def flat_values(entry: Any, shape: Sequence[int], dtype: str | None) -> NDArray[Any] | None:
    """None if the request has no values for it, as with a shape alone or a tensor without storage."""
    data = entry.get("data") if isinstance(entry, dict) else entry if hasattr(entry, "__array__") else None
    if data is None:
        return None
    if hasattr(data, "__array__"):
        flat = _from_array(data)
    else:
        flat = _from_list(data if isinstance(data, list | tuple) else [data], shape, dtype or "int64")
    if flat is not None and flat.size != math.prod(shape):
        raise BadDataError(f"has {flat.size} values, but its shape has {math.prod(shape)}")
    return flat != 0 if flat is not None and dtype == "bool" else flat


def _from_array(data: Any) -> NDArray[Any] | None:
    try:
        array = np.asarray(data.detach().cpu() if hasattr(data, "detach") else data)
    except (RuntimeError, TypeError):
        return None
    if array.dtype.kind not in "iub" and array.size:
        raise BadDataError(f"must hold integers, not {array.dtype}")
    return array.ravel()


def _from_list(data: Sequence[Any], shape: Sequence[int], dtype: str) -> NDArray[Any]:
    code = _CODES.get(dtype, "q")
    try:
        for size in shape[1:] if data and isinstance(data[0], list | tuple) else ():
            if set(map(len, data)) - {size}:
                raise BadDataError(f"is nested in another way than its shape, {list(shape)}")
            data = data[0] if len(data) == 1 else list(itertools.chain.from_iterable(data))
        return np.frombuffer(struct.Struct(f"{len(data)}{code}").pack(*data), code)
    except (struct.error, TypeError, LookupError):
        raise BadDataError(f"must be a list of {dtype} values, flat or nested like its shape") from None
