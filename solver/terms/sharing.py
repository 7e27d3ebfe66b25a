"""One object for all terms that are written alike."""

from collections.abc import Iterable

from .term import Term, identical, node, postorder


class Interner:
    def __init__(self) -> None:
        self._by_key: dict[tuple[object, ...], Term] = {}

    def __call__(self, term: Term) -> Term:
        """The first term seen with this operation and these very arguments, or this value."""
        value = repr(term.value) if term.sort == "float" else term.value  # 0.0 is not -0.0, and NaN is NaN
        return self._by_key.setdefault((term.op, term.sort, value, term.args), term)


def share(roots: Iterable[Term]) -> list[Term]:
    """The same terms, with subterms that are written alike as one object."""
    roots, intern = list(roots), Interner()
    shared: dict[Term, Term] = {}
    for term in postorder(roots):
        args = tuple([shared[arg] for arg in term.args])
        shared[term] = intern(term if identical(args, term.args) else node(term.op, args, term.sort, term.partial))
    return [shared[root] for root in roots]
