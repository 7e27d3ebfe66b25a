"""Traces, and the minimal guards that mean the same."""

from .errors import InputError, LimitError
from .minimizing import minimize
from .result import Guard, Result
from .trace import Assertion, DataSymbol, Origin, Symbol, Tensor, Trace
from .verification import Verification, verify

__all__ = [
    "Assertion",
    "DataSymbol",
    "Guard",
    "InputError",
    "LimitError",
    "Origin",
    "Result",
    "Symbol",
    "Tensor",
    "Trace",
    "Verification",
    "minimize",
    "verify",
]
