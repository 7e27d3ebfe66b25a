"""Integer reasoning: terms, normal form, bounds, proofs and points. It knows nothing of tensors or files."""

from .incremental import Solver
from .search.answers import Entailment, Search
from .terms.evaluation import Evaluator, Point, evaluate, holds
from .terms.operations import TooLargeError
from .terms.python_source import to_python
from .terms.term import FALSE, TRUE, Term, and_, apply, const, eq, ite, ne, not_, or_, symbol

__all__ = [
    "FALSE", "TRUE", "Entailment", "Evaluator", "Point", "Search", "Solver", "Term", "TooLargeError", "and_", "apply",
    "const", "eq", "evaluate", "holds", "ite", "ne", "not_", "or_", "symbol", "to_python",
]  # fmt: skip
