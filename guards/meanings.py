"""Which data symbols a request's values decide, from which inputs, and what people call them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from ..solver import Term
from ..solver.terms.term import symbols_of
from .slots import shown_name
from .syntax.writer import write_one
from .trace import DataSymbol, Meaning

MAX_MEANING_DEPTH = 32
_POSITIONS = "ijklmn"
_LABEL_LENGTH = 200


class Source(NamedTuple):
    inputs: frozenset[str] = frozenset()  # those whose values it reads
    positions: frozenset[str] = frozenset()  # those that it varies with
    depth: int = 0
    is_followed: bool = True  # False: some of it is known only by running the model

    @property
    def is_readable(self) -> bool:
        return self.is_followed and not self.positions


class Meanings:
    """It raises `graphlib.CycleError` if a symbol is defined by itself."""

    def __init__(self, symbols: Mapping[str, DataSymbol]) -> None:
        self.symbols = symbols
        needs = {
            name: [used for used in symbols_of(*data.meaning.terms) if used in symbols] if data.meaning else []
            for name, data in symbols.items()
        }
        self.order = list(TopologicalSorter(needs).static_order())
        self.sources: dict[str, Source] = {}
        for name in self.order:
            self.sources[name] = self._source(name, symbols[name].meaning)

    def _source(self, name: str, meaning: Meaning | None) -> Source:
        if meaning is None:
            return Source(is_followed=False)
        if meaning.how == "position":
            return Source(positions=frozenset([name]))
        inner = self.source_of(*meaning.terms)
        inputs = inner.inputs if meaning.input is None else inner.inputs | {meaning.input}
        return Source(inputs, inner.positions.difference(meaning.over), inner.depth + 1, inner.is_followed)

    def source_of(self, *terms: Term) -> Source:
        parts = [self.sources[name] for name in symbols_of(*terms) if name in self.symbols] if self.symbols else []
        return Source(
            frozenset().union(*(part.inputs for part in parts)),
            frozenset().union(*(part.positions for part in parts)),
            max((part.depth for part in parts), default=0),
            all(part.is_followed for part in parts),
        )

    def inputs_read(self, terms: Iterable[Term]) -> frozenset[str]:
        """Those that decide a symbol of these terms."""
        sources = [self.sources[name] for name in symbols_of(*terms) if name in self.symbols]
        return frozenset().union(*(source.inputs for source in sources if source.is_readable))

    @cached_property
    def letters(self) -> dict[str, str]:
        positions = [name for name, source in self.sources.items() if name in source.positions]
        return {name: _POSITIONS[n] if n < len(_POSITIONS) else f"i{n}" for n, name in enumerate(positions)}

    def labels(self, sizes: Mapping[str, str], positions: Mapping[str, str] | None = None) -> dict[str, str]:
        """The sizes' labels, and one such as `lens[i]` or `max(ids)` for each symbol that has a meaning."""
        labels = {**sizes, **self.letters, **(positions or {})}
        for name in self.order:
            if (meaning := self.symbols[name].meaning) and meaning.how != "position":
                bound = {position: self.letters[position] for position in meaning.over}
                shown = labels | bound if positions else labels
                labels[name] = self._of_slice(meaning, shown) or _label(meaning, shown)
        return labels

    def _of_slice(self, meaning: Meaning, labels: Mapping[str, str]) -> str | None:
        """`sum(mask[i, :n])`, if it runs over an input's own elements."""
        inner = self.symbols.get(meaning.terms[0].value) if meaning.over and meaning.terms[0].op == "symbol" else None
        if inner is None or inner.meaning is None or inner.meaning.how != "at":
            return None
        index, counts = inner.meaning.terms, dict(zip(meaning.over, meaning.terms[1:], strict=True))
        plain = [term.value for term in index if term.op == "symbol" and term.value in counts]
        others = [term for term in index if term.op != "symbol" or term.value not in counts]
        if sorted(plain) != sorted(counts) or counts.keys() & set(symbols_of(*others)):
            return None
        texts = [
            write_one(term, labels, _LABEL_LENGTH) if term in others else f":{write_one(counts[term.value], labels)}"
            for term in index
        ]
        return f"{meaning.how}({shown_name(inner.meaning.input or '')}[{', '.join(texts)}])"


def _label(meaning: Meaning, labels: Mapping[str, str]) -> str:
    texts = [write_one(term, labels, _LABEL_LENGTH) for term in meaning.terms]
    if meaning.how == "at":
        return shown_name(meaning.input or "") + (f"[{', '.join(texts)}]" if texts else "")
    if meaning.how == "is":
        return f"({texts[0]})"
    if meaning.input is not None:
        return f"{meaning.how}({shown_name(meaning.input)})"
    ranges = [f"for {labels[name]} in range({count})" for name, count in zip(meaning.over, texts[1:], strict=True)]
    return f"{meaning.how}({texts[0]} {' '.join(ranges)})"
