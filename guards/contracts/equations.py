"""Equations between named axes, as the model's author would write them.

Minimizing solves each equation for one symbol, so every layer's cache becomes `total - new`, and is no longer seen to
be one axis. A solved symbol is in no other guard, so these forms are as exact and as necessary as those they replace.
"""

from collections.abc import Iterable, Iterator

from ...solver import Term, eq, to_python
from ..assumptions import named_axes
from ..trace import Trace
from .space import Rule


def as_authors_write(trace: Trace, guards: Iterable[Rule]) -> Iterator[Rule]:
    """`a == t - n` and `b == t - n` become `t == a + n` and `b == a`, where `a` and `b` have one name."""
    sizes = ((trace.inputs[slot.input].shape[slot.axis or 0], name) for name, slot in named_axes(trace))
    names = {size.value: name for size, name in sizes if size.op == "symbol"}
    firsts: dict[tuple[str, str], Term] = {}
    for guard in guards:
        size, meaning = guard.term.args if guard.term.op == "eq" else (guard.term, guard.term)
        if size.op != "symbol" or size.value not in names or not _is_short_sum(meaning):
            yield guard
        elif (first := firsts.setdefault((names[size.value], to_python(meaning)), size)) is not size:
            yield guard._replace(term=eq(size, first))
        elif meaning.op == "sub" and meaning.args[0].op == "symbol":
            yield guard._replace(term=eq(meaning.args[0], size + meaning.args[1]))
        else:
            yield guard


def _is_short_sum(term: Term) -> bool:
    """Whether it is a sum or a difference of two symbols or numbers."""
    return term.op in ("add", "sub") and not any(arg.args for arg in term.args)
