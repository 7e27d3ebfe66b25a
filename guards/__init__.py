"""Traces, and the minimal guards that mean the same."""

from .assumption_costs import AssumptionEffect, weigh_assumptions
from .assumptions import assume
from .conditions import entails
from .errors import InputError, LimitError
from .explanation import explain
from .minimizer import minimize
from .result import Guard, Result
from .trace import Assertion, DataSymbol, Origin, Symbol, Tensor, Trace
from .verification.checks import Verification, verify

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
