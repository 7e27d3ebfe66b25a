"""One reader for each kind of source. Each yields a `Trace`."""

from .formats import parse, parse_all, read, read_all
from .options import ModelOptions
from .reasoner import Reasoner
from .sympy.reader import from_sympy, trace_from_sympy
from .sympy.writer import to_sympy
from .text_trace import parse_condition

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
