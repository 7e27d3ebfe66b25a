"""Contracts: guards bound to named tensors, and the questions that they answer."""

from ..errors import MismatchError
from .builder import NoValidInputError, make_contract
from .check.request import Violation
from .check.verdict import Verdict
from .contract import Contract
from .description import describe
from .questions.composition import compose
from .questions.difference import Difference, diff
from .questions.nearest import Nearest, nearest
from .questions.region import Region
from .questions.samples import Edge, Edges, Samples, Sizes, edges, sample, sizes
from .questions.shape_map import ShapeMap, shape_map
from .questions.solutions import Solution, solve
from .space import Rule

__all__ = [
    "Contract", "Difference", "Edge", "Edges", "MismatchError", "Nearest", "NoValidInputError", "Region", "Rule",
    "Samples", "ShapeMap", "Sizes", "Solution", "Verdict", "Violation", "compose", "describe", "diff", "edges",
    "make_contract", "nearest", "sample", "shape_map", "sizes", "solve",
]  # fmt: skip
