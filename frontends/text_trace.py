"""Traces whose assertions are Python expressions, and the text format: one expression a line."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..guards import Assertion, InputError, Symbol, Tensor, Trace
from ..guards.identifiers import python_spelling, safe_names
from ..guards.syntax.descent import placed
from ..guards.syntax.parser import Resolver, parse_expression
from ..guards.trace import tensor_part
from ..guards.wording import excerpt
from ..solver import Term, const, symbol

_TENSOR_REFERENCE = re.compile(
    r"(?P<tensor>\w+)\.(?:(?P<kind>shape|size|stride)(?:\(\))?[\[(](?P<axis>[0-9]+)[\])]|storage_offset\(\))"
)

Range = tuple[int | None, int | None]


class _Entry(NamedTuple):
    term: Term
    min: int | None
    max: int | None
    example: int | None


class TraceBuilder:
    """Collects symbols and assertions. A symbol that is used without being declared is non-negative."""

    def __init__(self) -> None:
        self.is_closed = False  # whether a new name is taken for a slip, unless it names a part of a tensor
        self.assertions: list[Assertion] = []
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self._entries: dict[str, _Entry] = {}  # by the source's spelling
        self._terms: dict[str, Term] = {}  # by Python's spelling

    def declare(self, label: str, domain: Range = (0, None), example: int | None = None) -> Term:
        spelling = python_spelling(label)
        if spelling in self._terms:
            raise InputError(f"Python reads {excerpt(label)} as the name of another symbol")
        self._terms[spelling] = term = symbol(label)
        self._entries[label] = _Entry(term, *domain, example)
        return term

    def declare_range(self, label: str, low: int | None, high: int | None, example: int | None, path: str) -> None:
        """A declared range is checked, not taken for granted, so it becomes assertions."""
        term = self.declare(label, (None, None), example)
        if low is not None:
            self.assertions.append(Assertion(term >= const(low), f"{path}.min"))
        if high is not None:
            self.assertions.append(Assertion(term <= const(high), f"{path}.max"))

    def declare_input(self, name: str, tensor: Tensor) -> None:
        """Assertions may then call its sizes `x.shape[2]`, `x.size(-1)` or `x_size2`."""
        self.inputs[name] = tensor
        for axis, size in enumerate(tensor.shape):
            self._terms.setdefault(f"{name}_size{axis}", size)
            for index in (axis, axis - len(tensor.shape)):
                for spelling in (f"shape[{index}]", f"size({index})", f"size()[{index}]"):
                    self._terms[f"{name}.{spelling}"] = size

    def symbol(self, label: str, domain: Range = (0, None)) -> Term:
        """The symbol with this spelling. The domain is for one that is new."""
        return self._entries[label].term if label in self._entries else self.declare(label, domain)

    def resolve(self, reference: str) -> Term | None:
        if reference in self._terms:
            return self._terms[reference]
        if not self.inputs and (name := _symbol_name(reference)) != reference:
            return self.resolve(name)
        if not reference.isidentifier():
            return None
        if self.is_closed and (self.inputs or tensor_part(reference) is None):
            close = difflib.get_close_matches(reference[:100], [label[:100] for label in self._entries], n=1)
            hint = f"did you mean {excerpt(close[0])}?" if close else 'add it to "symbols"'
            raise InputError(f"{excerpt(reference)} is not declared; {hint}")
        return self.declare(reference)

    def add(self, text: str, name: str, line: int | None = None) -> None:
        self.assertions.append(Assertion(parse_expression(text, self.resolve, sort="bool"), name, line))

    def trace(self) -> Trace:
        names = safe_names(self._entries)
        symbols = {}
        for label, entry in self._entries.items():
            entry.term.value = name = names[label]  # only now is it known which names are free
            symbols[name] = Symbol(name, entry.min, entry.max, entry.example, None if name == label else label)
        return Trace(symbols, self.assertions, self.outputs, inputs=self.inputs)


def read_text(text: str) -> Trace:
    """`text` has "\\n" at its line ends. Blank lines and `#` comments are skipped."""
    builder = TraceBuilder()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                builder.add(line, f"asserts[{len(builder.assertions)}]", number)
            except InputError as error:
                raise placed(error, number) from None
    return builder.trace()


def symbol_resolver(symbols: Mapping[str, Symbol]) -> Resolver:
    """Finds a symbol by its name or its spelling in the source. `x.shape[2]` also finds `x_size2`, and so on."""
    terms = {name: symbol(name) for name in symbols}
    labelled = {python_spelling(s.label): terms[s.name] for s in symbols.values() if s.label is not None}
    terms = labelled | terms
    return lambda reference: terms.get(reference if reference in terms else _symbol_name(reference))


def _symbol_name(reference: str) -> str:
    """`x_size2` for `x.shape[2]`. Any other reference stays as it is."""
    match = _TENSOR_REFERENCE.fullmatch(reference)
    if match is None:
        return reference
    kind = {"shape": "size", None: "storage_offset"}.get(match["kind"], match["kind"])
    return f"{match['tensor']}_{kind}{match['axis'] or ''}"


def parse_condition(text: str, trace: Trace) -> Term:
    """A condition in Python's syntax over the symbols of a trace. Any other name is an error."""
    return parse_expression(text, symbol_resolver(trace.symbols), sort="bool")
