"""What compiled checks call. An exported Python module gets a copy of these functions, so they use nothing of ours."""

import math
import operator
from typing import Any

from ...dtypes import SPELLINGS, find_dtype


def _integer(value: Any) -> int:
    if isinstance(value, bool) or "bool" in str(getattr(value, "dtype", "")):
        raise TypeError("a boolean is not a size")
    return operator.index(value)


def _scalar(value: Any) -> int:
    return _integer(value[0] if isinstance(value, (list, tuple)) and len(value) == 1 else value)


def _described(entry: Any) -> tuple[Any, Any]:
    """An input's shape and dtype as given. It is a shape, a dict with one, or an array."""
    if isinstance(entry, dict):
        dtype = entry.get("dtype")
        return entry.get("shape"), entry.get("datatype") if dtype is None else dtype
    if isinstance(entry, (list, tuple)):
        return entry, None
    dtype = getattr(entry, "dtype", None)
    return getattr(entry, "shape", None), "string" if getattr(dtype, "kind", None) in ("U", "S", "T") else dtype


def _shape_and_dtype(entry: Any) -> tuple[Any, Any]:
    if type(entry) is dict:  # the usual case, quickly
        shape, spelling = entry.get("shape"), entry.get("dtype")
        if type(shape) is list and type(spelling) is str and spelling in SPELLINGS:
            return shape, SPELLINGS[spelling]
    shape, spelling = _described(entry)
    if getattr(spelling, "isnative", False) and spelling.type.__name__ in SPELLINGS:  # NumPy's `str` is slow
        spelling = spelling.type.__name__
    dtype = None if spelling is None else find_dtype(str(spelling))
    if not isinstance(shape, (list, tuple)) or (dtype is None and spelling is not None):
        raise TypeError("not a shape, or not a dtype")
    return shape, dtype


def _is_listed(entry: Any) -> bool:
    """Whether a sequence is given tensor by tensor, and not as their number followed by their shape."""
    return isinstance(entry, (list, tuple)) and all(_described(each)[0] is not None for each in entry)


def _opened(entry: Any, container: str, filler: list[int]) -> Any:
    """A sequence, an optional or a map as the shape that stands for it. `filler` is that of an empty one."""
    if container == "anything" or (container == "optional" and entry is None):
        return filler
    shape, dtype = _described(entry)
    if container == "map":
        return [len(entry)] if isinstance(entry, dict) and not isinstance(shape, list) else entry
    if container != "optional" and _is_listed(entry):
        shape, dtype = _described(entry[0] if entry else filler[1:])
        shape = [len(entry), *shape] if isinstance(shape, (list, tuple)) else None
    elif container != "optional" and not isinstance(entry, (list, tuple, dict)):
        shape = None  # an array is no sequence
    if not isinstance(shape, (list, tuple)):
        return {}
    sizes = [*shape, 1] if container == "optional" else shape[:1] if container == "any-sequence" else shape
    return {"shape": list(sizes), "dtype": dtype}


def _fits(entry: Any, shape: Any, dtype: Any) -> bool:
    """Whether a tensor can replace an initializer."""
    sizes, given = _shape_and_dtype(entry)
    return shape in (None, tuple(map(_integer, sizes))) and (None in (given, dtype) or given == dtype)


def _dense(shape: Any) -> list[int]:
    return [math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape))]


def _layout(entry: Any, shape: Any) -> tuple[Any, Any]:
    """An input's strides and offset, in elements. They are contiguous unless given."""
    strides, offset = None, 0
    if isinstance(entry, dict):
        strides, offset = entry.get("strides"), entry.get("storage_offset", 0)
    elif hasattr(entry, "storage_offset"):  # PyTorch
        strides, offset = entry.stride(), entry.storage_offset()
    elif hasattr(entry, "strides"):  # NumPy counts bytes
        strides = [stride // entry.itemsize for stride in entry.strides]
    if strides is None:
        strides = _dense(shape)
    if not isinstance(strides, (list, tuple)):
        raise TypeError("not strides")
    return strides, offset


def _multiply(a: int, b: int) -> int:
    product = a * b
    if product.bit_length() > 65536:
        raise OverflowError("too large to evaluate")
    return product


def _power(base: int, exponent: int) -> int:
    if exponent < 0 or (base.bit_length() - 1) * exponent > 65536:
        raise OverflowError("a negative exponent, or too large to evaluate")
    return base**exponent


def _negative_power(base: int, exponent: int) -> float:
    if exponent >= 0:
        raise ValueError("the exponent is not negative")
    return base**exponent


def _float32(x: float) -> float:
    return x - math.remainder(x, math.ulp(x) * 2**29)


def _among(item: float, *options: float) -> bool:
    return any(item == option for option in options)


HELPERS = (
    _integer,
    _scalar,
    _described,
    _shape_and_dtype,
    _is_listed,
    _opened,
    _fits,
    _dense,
    _layout,
    _multiply,
    _power,
    _negative_power,
    _float32,
    _among,
)
