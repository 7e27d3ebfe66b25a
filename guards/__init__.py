"""Traces, and the minimal guards that mean the same."""

from .errors import InputError, LimitError
from .minimizing import minimize
from .result import Guard, Result
from .trace import Assertion, Origin, Symbol, Tensor, Trace

__all__ = [
    "Assertion",
    "Guard",
    "InputError",
    "LimitError",
    "Origin",
    "Result",
    "Symbol",
    "Tensor",
    "Trace",
    "minimize",
]
