"""Terms as the text that contracts store and messages show. `parser.parse_stored` reads it back."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from ...solver import Term, to_python
from ...solver.terms.sharing import share
from ...solver.terms.term import node, postorder

# Operations that Python's syntax cannot tell from another, or spells at length.
CALLS = {"float32": "float32", "float_pow": "math.pow", "negative_pow": "negative_pow"}


def write(
    roots: Iterable[Term],
    names: Mapping[str, str] | None = None,
    call_for: Callable[[Term], str | None] = lambda term: CALLS.get(term.op),
    repeat_up_to: int = 15,
    taken: Iterable[str] = (),
) -> tuple[list[str], dict[str, str]]:
    """A text for each term, and the definitions that the texts use: large shared subterms and deep ones get names.

    `names` respells symbols, and `call_for` names the function that stands for a subterm's operation, if any.
    No definition gets a name in `taken`.
    """
    roots, names = share(roots), names or {}
    order = list(postorder(roots))
    uses = Counter([*roots, *(arg for term in order for arg in term.args)])
    in_long_list = {arg for term in order if len(term.args) > 20 for arg in term.args}
    spelled = [*taken, *(names.get(term.value, term.value) for term in order if term.op == "symbol")]
    prefix = "_" * (1 + max((name.count("_") for name in spelled if name.lstrip("_").isdigit()), default=0))
    definitions: dict[str, str] = {}
    printable: dict[Term, Term] = {}
    measures: dict[Term, tuple[int, int]] = {}

    def atom(text: str, like: Term) -> Term:
        return node("symbol", (), like.sort, False, text)

    for term in order:
        args = tuple(printable[arg] for arg in term.args)
        size = 1 + sum(measures[arg][0] for arg in term.args)
        depth = 1 + max((measures[arg][1] for arg in term.args), default=0)
        if term.op == "symbol":
            shown = atom(names.get(term.value) or term.value, term)
        elif args and (function := call_for(term)):
            shown = atom(f"{function}({', '.join(map(to_python, args))})", term)
        else:
            shown = node(term.op, args, term.sort, False, term.value)
        if term.op == "const" and isinstance(term.value, int):
            size += term.value.bit_length() // 128
        repeated = uses[term] > 1 and (size > repeat_up_to or (bool(args) and term in in_long_list))
        if repeated or size > 200 or depth > 30:
            name = f"{prefix}{len(definitions) + 1}"
            definitions[name] = to_python(shown)
            shown, size, depth = atom(name, term), 1, 1
        printable[term], measures[term] = shown, (size, depth)
    return [to_python(printable[root]) for root in roots], definitions


def write_one(term: Term, names: Mapping[str, str] | None = None, limit: int = 400) -> str:
    """A term for a message, cut off if it is very long."""
    [text], definitions = write([term], names, repeat_up_to=60)
    if definitions:
        text += " where " + ", ".join(f"{name} = {meaning}" for name, meaning in reversed(definitions.items()))
    return text if len(text) <= limit else text[:limit] + "..."
