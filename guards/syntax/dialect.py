"""What the parser builds for each piece of syntax, and the table for all that users type."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from ...solver import Term
from . import values
from .functions import FUNCTIONS, Function
from .values import Value


class Dialect(NamedTuple):
    """Each builder may raise an `InputError` without a place."""

    binary: Mapping[type, Callable[..., Value]]
    unary: Mapping[type, Callable[..., Value]]
    functions: Mapping[str, Function]
    constants: Mapping[str, float]
    truth: Callable[..., Term]
    connect: Callable[..., Value]
    choose: Callable[..., Value]
    compare: Callable[..., Term]
    contains: Callable[..., Term]
    in_range: Callable[..., Term]
    is_stored: bool = False  # it lacks the idioms of `to_python`, and its numbers may be as large as the solver's


ARITHMETIC: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
}  # fmt: skip
BITWISE: dict[type, str] = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}

PYTHON = Dialect(
    binary={
        **{sign: partial(values.arithmetic, op) for sign, op in ARITHMETIC.items()},
        **{sign: partial(values.bitwise, op) for sign, op in BITWISE.items()},
        ast.Pow: values.power,
        ast.LShift: partial(values.shift, "mul"),
        ast.RShift: partial(values.shift, "floordiv"),
    },
    unary={ast.USub: partial(values.unary, "neg"), ast.UAdd: partial(values.unary, "pos")},
    functions=FUNCTIONS,
    constants={"math.inf": math.inf, "math.nan": math.nan, "math.pi": math.pi, "math.e": math.e},
    truth=values.truth,
    connect=values.connect,
    choose=values.choose,
    compare=values.compare,
    contains=values.contains,
    in_range=values.in_range,
)
