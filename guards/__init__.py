"""Traces, and the minimal guards that mean the same."""

from .assumptions import assume
from .entailing import entails
from .errors import InputError, LimitError
from .explaining import explain
from .minimizing import minimize
from .result import Guard, Result
from .trace import Assertion, DataSymbol, Origin, Symbol, Tensor, Trace
from .verification import Verification, verify
from .weighing import AssumptionEffect, weigh_assumptions

__all__ = [
    "Assertion",
    "AssumptionEffect",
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
    "assume",
    "entails",
    "explain",
    "minimize",
    "verify",
    "weigh_assumptions",
]
