"""One reader for each kind of source. Each yields a `Trace`."""

from .model_options import ModelOptions
from .python_traces import parse_condition
from .reasoner import Reasoner
from .sources import parse, parse_all, read, read_all
from .sympy_reading import from_sympy, trace_from_sympy
from .sympy_writing import to_sympy

__all__ = [
    "ModelOptions",
    "Reasoner",
    "from_sympy",
    "parse",
    "parse_all",
    "parse_condition",
    "read",
    "read_all",
    "to_sympy",
    "trace_from_sympy",
]
