"""A module that needs only the standard library. Its functions are those that `check` itself runs."""

import inspect
import textwrap

from .. import dtypes
from ..contracts import Contract
from ..contracts.check.codegen import function_source
from ..contracts.check.runtime import HELPERS
from .export import Export, heading

_DOCSTRING = '''"""Checks the shapes of a model's inputs.

`inputs` maps each name to a shape, to {"shape": ..., "dtype": ...}, or to an array or tensor.

admits(inputs)         whether the contract admits them
refusal(inputs)        why it does not, or None
output_shapes(inputs)  each output's shape, with None for a size that depends on data; None if refused
"""

import math
import operator
from typing import Any

__all__ = ["admits", "output_shapes", "refusal"]
'''


def python_module(contract: Contract) -> Export:
    blocks = [
        "\n".join([*heading(contract, [], [], "#"), _DOCSTRING]),
        "def admits(inputs):\n    return refusal(inputs) is None\n",
        function_source(contract, "refusal", ascii, "None"),
        function_source(contract, "output_shapes", lambda _: "None", None),
        *map(inspect.getsource, (*HELPERS, dtypes.find_dtype)),
        f"PREFIXES = {dtypes.PREFIXES!a}\nSPELLINGS = {_wrapped(dtypes.SPELLINGS)}\n",
    ]
    return Export("\n\n".join(blocks), "shape_check.py", [], [])


def _wrapped(table: dict[str, str]) -> str:
    items = ", ".join(f"{key!a}:{value!a}" for key, value in table.items())
    return "{\n" + textwrap.fill(items, 120, initial_indent="    ", subsequent_indent="    ") + "\n}"
