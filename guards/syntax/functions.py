"""The functions that a Python-syntax expression may call."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from ...solver import apply
from . import values
from .values import Value


class Function(NamedTuple):
    """`build` takes and returns values of `values.py`, and may raise an `InputError` without a place."""

    build: Callable[..., Value]
    least: int = 1
    most: int | None = 1
    takes_list: bool = False  # `f([a, b])` means `f(a, b)`


FUNCTIONS = {
    "min": Function(partial(values.extreme, "min"), 1, None, takes_list=True),
    "max": Function(partial(values.extreme, "max"), 1, None, takes_list=True),
    "abs": Function(partial(values.unary, "abs")),
    "int": Function(partial(values.to_integer, "trunc")),
    "float": Function(values.to_float),
    "bool": Function(values.truth),
    "round": Function(values.round_, 1, 2),
    "pow": Function(values.power, 2, 2),
    "float32": Function(lambda x: apply("float32", values.to_float(x))),
    "negative_pow": Function(lambda a, b: apply("negative_pow", values.to_index(a), values.to_index(b)), 2, 2),
    "math.floor": Function(partial(values.to_integer, "floor")),
    "math.ceil": Function(partial(values.to_integer, "ceil")),
    "math.trunc": Function(partial(values.to_integer, "trunc")),
    "math.sqrt": Function(lambda x: apply("sqrt", values.to_float(x))),
    "math.isqrt": Function(lambda x: apply("isqrt", values.to_index(x))),
    "math.isfinite": Function(lambda x: apply("isfinite", values.to_float(x))),
    "math.pow": Function(lambda x, y: values.float_power(values.to_float(x), values.to_float(y)), 2, 2),
    "math.prod": Function(lambda *xs: reduce(partial(values.arithmetic, "mul"), xs), 1, None, takes_list=True),
}
