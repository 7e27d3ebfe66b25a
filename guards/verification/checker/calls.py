"""The operations that the checker has no algebra for, such as those on floats, as functions from integers to one.

A float is the integer with its 64 bits, and a truth is 1 or 0.
"""

import struct
from collections.abc import Sequence

from ....solver.terms.operations import OPERATIONS, Value

Label = tuple[str, ...]


def as_integer(value: Value) -> int:
    return int.from_bytes(struct.pack(">d", value)) if isinstance(value, float) else int(value)


def _as_value(sort: str, number: int) -> Value:
    if sort == "float":
        return struct.unpack(">d", (number % 2**64).to_bytes(8))[0]
    return number if sort == "int" else bool(number)


def outcome(label: Label, numbers: Sequence[int]) -> int:
    """The label is "defined" or "value", an operation, and its arguments' sorts. It may raise `TooLargeError`."""
    part, op, *sorts = label
    try:
        value = OPERATIONS[op].function(*map(_as_value, sorts, numbers))
    except (ArithmeticError, ValueError):
        return 0
    return 1 if part == "defined" else as_integer(value)
