"""Contracts: guards bound to named tensors, and the questions that they answer."""

from .checking import Verdict
from .comparing import Difference, diff
from .composing import MismatchError, compose
from .contract import Contract
from .describing import describe
from .finding import Nearest, nearest
from .making import NoValidInputError, make_contract
from .mapping import ShapeMap, shape_map
from .regions import Region
from .requests import Violation
from .sampling import Edge, Edges, Samples, Sizes, edges, sample, sizes
from .solving import Solution, solve
from .space import Rule

__all__ = [
    "Contract", "Difference", "Edge", "Edges", "MismatchError", "Nearest", "NoValidInputError", "Region", "Rule",
    "Samples", "ShapeMap", "Sizes", "Solution", "Verdict", "Violation", "compose", "describe", "diff", "edges",
    "make_contract", "nearest", "sample", "shape_map", "sizes", "solve",
]  # fmt: skip
