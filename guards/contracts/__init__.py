"""Contracts: guards bound to named tensors, and the questions that they answer."""

from .checking import Verdict, Violation
from .contract import Contract, Rule
from .making import NoValidInputError, make_contract

__all__ = [
    "Contract",
    "NoValidInputError",
    "Rule",
    "Verdict",
    "Violation",
    "make_contract",
]
