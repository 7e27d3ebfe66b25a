"""What is assumed unless the user says otherwise, so that the search does not drown in cases that nobody sends."""

import re
from collections.abc import Iterator, Sequence

from ....guards import Assertion, Trace
from ....guards.trace import Premise, assumed_origin
from ....solver import TRUE, Term, apply, eq, evaluate, symbol
from ..concolic.modes import Extension
from ..concolic.subject import Subject

Shapes = dict[str, tuple[Term, ...]]
_NON_EMPTY = Premise("non-empty", TRUE, "--allow-empty lifts it")
_MASKS = Premise("mask-follows-tokens", TRUE, "--as-written lifts it")
_CACHES = Premise("uniform-cache", TRUE, "--as-written lifts it")
_CACHE_NAME = re.compile(r"past|cache", re.IGNORECASE)
_TOKEN_WORDS = {"input", "inputs", "tokens", "pixel", "hidden"}
_MASK_WORDS = {"mask", "masks", "attention", "attn", "key", "padding", "pad"}


def assume_usual(
    trace: Trace, subject: Subject, extensions: Sequence[Extension], allow_empty: bool, as_written: bool
) -> None:
    """Adds the assumptions to a trace that has the subject's inputs."""
    shapes = {name: tensor.shape for name, tensor in trace.inputs.items()}
    extensions = [each._replace(length=_own(each.length, shapes[each.input])) for each in extensions]
    lengths = {each.length.value for each in extensions if each.length.op == "symbol"}
    filled = [symbol(name) >= 1 for name, size in subject.example.items() if size and name not in lengths]
    for premise, terms in (
        (_NON_EMPTY, [] if allow_empty else filled),
        (_CACHES, [] if as_written else list(_cache_ties(subject, shapes, extensions))),
        (_MASKS, [] if as_written else list(_mask_ties(subject, shapes, extensions))),
    ):
        if terms:
            trace.presume(premise)
            trace.assertions += [Assertion(term, assumed_origin(premise.assumption)) for term in terms]


def _own(length: Term, shape: Sequence[Term]) -> Term:
    """The very term that the input has for it, so that it can be looked up."""
    return next((size for size in shape if size.op == length.op == "symbol" and size.value == length.value), length)


def _cache_ties(subject: Subject, shapes: Shapes, extensions: Sequence[Extension]) -> Iterator[Term]:
    """A cache's tensors of one kind have one shape, if they do in the example."""
    extended = {each.input for each in extensions}
    first: dict[object, str] = {}
    for name, tensor in subject.tensors.items():
        if name in extended or ("." in name and _CACHE_NAME.search(name.partition(".")[0])):
            place = None if name in extended else re.split(r"\.[0-9]+\b", name)[0]
            like = first.setdefault((place, type(subject.holders.get(name)), tensor.shape), name)
            pairs = zip(shapes[name], shapes[like], strict=True) if like != name else ()
            yield from (eq(a, b) for a, b in pairs if a.op == b.op == "symbol")
    caps = _caps(subject, extensions)
    for whole in [each for each in extensions if each.length not in caps and each.length.op == "symbol"][:1]:
        for name in first.values():
            if shapes[name][-2:-1] and (length := shapes[name][-2]) in caps:
                yield eq(length, apply("min", whole.length, caps[length]))
                yield eq(shapes[name][0], shapes[whole.input][0])


def _caps(subject: Subject, extensions: Sequence[Extension]) -> dict[Term, int]:
    """A sliding window keeps the last few tokens alone."""
    windows = {each.length: getattr(subject.holders.get(each.input), "sliding_window", None) for each in extensions}
    return {length: size - 1 for length, size in windows.items() if type(size) is int and length.op == "symbol"}


def _mask_ties(subject: Subject, shapes: Shapes, extensions: Sequence[Extension]) -> Iterator[Term]:
    extended = {each.input for each in extensions}
    caps = _caps(subject, extensions)
    pasts = sorted((each.length for each in extensions), key=caps.__contains__)
    others = [name for name in shapes if name not in subject.masks and name not in extended]
    for mask in subject.masks:
        fitting = {name: _followed(subject, shapes[mask], shapes[name], pasts) for name in others}
        ranked = sorted(((_kinship(mask, name), name) for name in others if fitting[name]), reverse=True)
        if ranked and (len(ranked) == 1 or ranked[0][0] > ranked[1][0]):
            for size, other in (pair for pair in fitting[ranked[0][1]] if pair[0].op == "symbol"):
                length, past = other.args if other.op == "add" else (other, size)
                yield eq(past, apply("min", size - length, caps[past])) if past in caps else eq(size, other)


def _kinship(mask: str, name: str) -> tuple[int, bool, int]:
    """`decoder_attention_mask` goes with `decoder_input_ids`, and `attention_mask` with `input_ids`."""
    own, other = (set(re.split(r"[._]", each.lower())) for each in (mask, name))
    return len((own - _MASK_WORDS) & other), bool(other & _TOKEN_WORDS), -len(other)


def _followed(
    subject: Subject, mask: Sequence[Term], tokens: Sequence[Term], pasts: list[Term]
) -> list[tuple[Term, Term]]:
    """Each of the mask's sizes, with what it equals in the example. Nothing, unless all but its ones have a match."""

    def value(size: Term) -> object:
        return evaluate(size, subject.example)

    pairs = []
    for axis, size in enumerate(mask):
        in_place = [*tokens[axis : axis + 1]] if axis == 0 or len(mask) <= len(tokens) else []
        choices = [in_place] if value(size) == 1 else [in_place, tokens]
        if axis == len(mask) - 1:
            choices = [*([length + past] for past in pasts for length in tokens[1:2]), *choices]
        matches = ([each for each in choice if value(each) == value(size)] for choice in choices)
        match = next(filter(None, matches), [])
        if not match and value(size) != 1:
            return []
        pairs += [(size, match[0])] if len(match) == 1 else []
    return pairs
