"""From which input size on no axis inside a model is 1. torch.export takes no range that reaches below it."""

import bisect
from collections.abc import Iterable

from ..solver import Term, evaluate
from ..solver.terms.term import postorder
from .trace import Trace

_FAR = 1 << 20
_MAX_SIZES = 64  # of each symbol; the deepest are the smallest


def note_inner_sizes(trace: Trace, sizes: Iterable[Term]) -> None:
    """Takes the sizes of the tensors that the model makes, in order. Those that grow with one symbol count."""
    sizes = [size for size in dict.fromkeys(sizes) if size.args]
    names: dict[Term, frozenset[str]] = {}
    for term in postorder(sizes):
        names[term] = frozenset([term.value] if term.op == "symbol" else []).union(*(names[arg] for arg in term.args))
    of_one: dict[str, list[Term]] = {}
    for size in sizes:
        if len(names[size]) == 1 and (name := min(names[size])) in trace.symbols:
            of_one.setdefault(name, []).append(size)
    for name, own in of_one.items():
        least = 2
        for size in own[-_MAX_SIZES:]:
            least = _least(size, name, least)
        if least > 2:
            trace.symbols[name] = trace.symbols[name]._replace(no_ones_from=least)


def _least(size: Term, name: str, start: int) -> int:
    def reaches(wanted: int, at: int) -> bool:
        return (evaluate(size, {name: at}) or 0) >= wanted

    if reaches(2, start) or not reaches(16, _FAR):
        return start
    return bisect.bisect_left(range(_FAR), True, start, key=lambda at: reaches(2, at))
