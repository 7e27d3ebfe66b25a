"""Traces, and the minimal guards that mean the same."""

from .entailing import entails
from .errors import InputError, LimitError
from .explaining import explain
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
    "entails",
    "explain",
    "minimize",
    "verify",
]
