"""Reads a contract's JSON. The file is untrusted: nothing in it is evaluated, and all of it is checked."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ....solver import Term, const, symbol
from ....solver.terms.operations import Sort
from ....solver.terms.term import postorder
from ...dtypes import parse_dtypes
from ...errors import InputError, LimitError
from ...identifiers import is_symbol_name
from ...meanings import MAX_MEANING_DEPTH, Meanings
from ...slots import MAX_SIZE, shown_name
from ...syntax.parser import parse_stored, words
from ...trace import DataSymbol, Initializer, Meaning, Origin, Premise, Symbol, Tensor
from ..space import Rule, with_dtypes_narrowed
from ..specification import FORMAT, Specification
from .format1 import with_what_format_1_implies
from .schema import (
    ContractDocument,
    InitializerEntry,
    InputEntry,
    MeaningEntry,
    OutputEntry,
    PremiseEntry,
    RuleEntry,
    SymbolEntry,
    validated,
)


def read_contract(document: Any) -> Specification:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError('this is not a contract: it has no "format". `shapegate contract` makes one from a trace')
    if type(document["format"]) is not int or not 1 <= document["format"] <= FORMAT:
        raise InputError(f"this release reads formats 1 to {FORMAT}, not {document['format']!r:.20}", path="format")
    parsed = validated(ContractDocument, document)
    if parsed.format == 1 and (parsed.premises or any(entry.presumed for entry in parsed.inputs.values())):
        raise InputError("premises and presumed traits need format 2", path="format")
    if parsed.format == 1 and (parsed.initializers or any(entry.container for entry in parsed.inputs.values())):
        raise InputError("initializers and containers need format 2", path="format")
    contract = _Reader(parsed).contract()
    return with_what_format_1_implies(contract) if contract.format == 1 else contract


def _is_sound_container(entry: InputEntry) -> bool:
    if entry.container == "anything":
        return entry.shape is None
    is_optional, has_layout = entry.container == "optional", entry.strides or entry.storage_offset is not None
    return bool(entry.shape) and not has_layout and is_optional == (entry.default_shape is not None)


class _Reader:
    def __init__(self, document: ContractDocument) -> None:
        self._document = document
        self._names: dict[str, Term] = {}
        self._free_of_data: set[Term] = set()

    def contract(self) -> Specification:
        document = self._document
        inputs = {name: self._input(entry, f"inputs.{shown_name(name)}") for name, entry in document.inputs.items()}
        sizes = set(self._names)
        for name, held in document.integers.items():
            if name in inputs:
                raise InputError("an input tensor has this name too", path=f"integers.{shown_name(name)}")
            self._size(held, f"integers.{shown_name(name)}")
        symbols = self._symbols(sizes)
        for name in document.data_dependent:
            self._define(name, symbol(name), "data_dependent")
        self._read_definitions()
        outputs = {name: self._output(entry, f"outputs.{shown_name(name)}") for name, entry in document.outputs.items()}
        inputs, outputs = with_dtypes_narrowed(inputs, outputs)
        failing = document.known_to_fail
        return Specification(
            inputs,
            self._rules(document.guards, "guards"),
            outputs,
            symbols,
            document.basis,
            document.integers,
            assumptions=tuple(document.assumptions),
            minimal=document.minimal,
            data_symbols=self._data_symbols(),
            deferred=self._rules(document.deferred, "deferred"),
            known_to_fail=None if failing is None else self._on_inputs(failing, "known_to_fail"),
            not_understood=tuple(Origin(entry.name, entry.line) for entry in document.not_understood),
            notes=tuple(document.notes),
            warnings=tuple(document.warnings),
            digest=document.digest,
            premises=tuple(self._premise(entry, number) for number, entry in enumerate(document.premises)),
            initializers={name: self._initializer(name, entry) for name, entry in document.initializers.items()},
            format=document.format,
        )

    def _input(self, entry: InputEntry, path: str) -> Tensor:
        def sizes(values: Iterable[int | str], key: str) -> tuple[Term, ...]:
            return tuple(self._size(value, f"{path}.{key}[{axis}]") for axis, value in enumerate(values))

        for key in ("dim_names", "default_shape", "strides"):
            values = getattr(entry, key)
            if values is not None and len(values) != len(entry.shape or ()):
                raise InputError("this needs one item for each axis of the shape", path=f"{path}.{key}")
        if entry.container and not _is_sound_container(entry):
            raise InputError(f"its shape does not suit the container {entry.container}", path=path)
        return Tensor(
            sizes(entry.shape or (), "shape"),
            sizes(entry.strides, "strides") if entry.strides else None,
            None if entry.storage_offset is None else self._size(entry.storage_offset, f"{path}.storage_offset"),
            dtypes=parse_dtypes(entry.dtype, f"{path}.dtype"),
            dtype_of=self._dtype_source(entry.dtype_of, path),
            ranked=entry.shape is not None,
            dim_names=None if entry.dim_names is None else tuple(entry.dim_names),
            default_shape=None if entry.default_shape is None else tuple(entry.default_shape),
            presumed=frozenset(entry.presumed),
            container=entry.container,
        )

    def _initializer(self, name: str, entry: InitializerEntry) -> Initializer:
        path = f"initializers.{shown_name(name)}"
        if name in self._document.inputs or name in self._document.integers:
            raise InputError("an input has this name too", path=path)
        [dtype] = parse_dtypes(entry.dtype, f"{path}.dtype") or [None]
        return Initializer(None if entry.shape is None else tuple(entry.shape), dtype, entry.relied_on)

    def _output(self, entry: OutputEntry, path: str) -> Tensor:
        return Tensor(
            tuple(self._term(size, "int", f"{path}.shape[{axis}]") for axis, size in enumerate(entry.shape or ())),
            dtypes=parse_dtypes(entry.dtype, f"{path}.dtype"),
            dtype_of=self._dtype_source(entry.dtype_of, path),
            ranked=entry.shape is not None,
            declared_shape=None if entry.declared_shape is None else tuple(entry.declared_shape),
        )

    def _dtype_source(self, name: str | None, path: str) -> str | None:
        if name is not None and name not in self._document.inputs:
            raise InputError(f"there is no input tensor {shown_name(name)}", path=f"{path}.dtype_of")
        return name

    def _size(self, value: int | str, path: str) -> Term:
        if isinstance(value, int):
            return const(value)
        if not is_symbol_name(value):
            raise InputError(f"{value!r:.80} is neither a size nor a symbol's name", path=path)
        return self._names.setdefault(value, symbol(value))

    def _symbols(self, sizes: set[str]) -> dict[str, Symbol]:
        for name in self._document.symbols:
            if name not in self._names:
                raise InputError("no input has this symbol", path=f"symbols.{shown_name(name)}")
        symbols = {}
        for name in self._names:
            entry = self._document.symbols.get(name) or SymbolEntry()
            low = max(entry.min or 0, 0) if name in sizes else entry.min
            if entry.example is not None and abs(entry.example) > MAX_SIZE + 1:
                raise InputError("an example must fit int64", path=f"symbols.{name}.example")
            symbols[name] = Symbol(name, low, entry.max, entry.example, None, entry.no_ones_from)
        return symbols

    def _define(self, name: str, term: Term, section: str) -> None:
        if not is_symbol_name(name) or name in self._names:
            raise InputError("this must be an identifier that is not used yet", path=f"{section}.{shown_name(name)}")
        self._names[name] = term

    def _read_definitions(self) -> None:
        """In any order, since tools that sort keys must not break a contract."""
        texts = self._document.definitions
        needs = {name: [used for used in words(text) if used in texts] for name, text in texts.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise InputError("it is defined by itself", path=f"definitions.{shown_name(error.args[1][0])}") from None
        for name in order:
            self._define(name, self._term(texts[name], None, f"definitions.{shown_name(name)}"), "definitions")

    def _data_symbols(self) -> dict[str, DataSymbol]:
        found = {}
        for name, entry in self._document.data_dependent.items():
            ends = {"min": entry.min, "max": entry.max}
            low, high = (
                v if v is None else self._term(v, "int", f"data_dependent.{name}.{k}") for k, v in ends.items()
            )
            meaning = entry.value and self._meaning(entry.value, f"data_dependent.{name}.value")
            found[name] = DataSymbol(name, low, high, Origin(entry.origin.name, entry.origin.line), meaning)
        try:
            depth = max((source.depth for source in Meanings(found).sources.values()), default=0)
        except CycleError as error:
            raise InputError("it is defined by itself", path=f"data_dependent.{error.args[1][0]}") from None
        if depth > MAX_MEANING_DEPTH:
            raise LimitError(f"values are nested past the limit of {MAX_MEANING_DEPTH}", path="data_dependent")
        return found

    def _meaning(self, entry: MeaningEntry, path: str) -> Meaning:
        tensor = None if entry.input is None else self._document.inputs.get(entry.input)
        symbols = self._document.data_dependent
        if entry.input is not None and (tensor is None or tensor.shape is None):
            raise InputError(f"there is no input tensor {shown_name(entry.input)} of known rank", path=path)
        given = len(entry.terms), len(entry.over), entry.input is not None
        forms = {
            "at": [(len(tensor.shape or ()), 0, True)] if tensor else [],
            "is": [(1, 0, False)],
            "position": [(0, 0, False)],
        }.get(entry.how, [(0, 0, True), (max(len(entry.over), 1) + 1, len(entry.over), False)])
        values = {name: symbols[name].value for name in entry.over if name in symbols}
        positions = [value for value in values.values() if value and value.how == "position"]
        if given not in forms or len(positions) < len(entry.over):
            raise InputError(f"these are not the input, terms and positions that {entry.how!r} takes", path=path)
        terms = tuple(self._term(term, "int", f"{path}.terms[{n}]") for n, term in enumerate(entry.terms))
        return Meaning(entry.how, entry.input, terms, tuple(entry.over))

    def _rules(self, entries: list[RuleEntry], section: str) -> tuple[Rule, ...]:
        rules = []
        for number, entry in enumerate(entries):
            path = f"{section}[{number}].expr"
            term = self._on_inputs(entry.expr, path) if section == "guards" else self._term(entry.expr, "bool", path)
            rules.append(Rule(term, tuple(Origin(origin.name, origin.line) for origin in entry.origins)))
        return tuple(rules)

    def _premise(self, entry: PremiseEntry, number: int) -> Premise:
        condition = self._on_inputs(entry.expr, f"premises[{number}].expr")
        return Premise(entry.assumption, condition, entry.remark, entry.enforced, entry.of_refusals)

    def _on_inputs(self, text: str, path: str) -> Term:
        root = self._term(text, "bool", path)
        for term in postorder((root,), self._free_of_data):
            if term.op == "symbol" and term.value in self._document.data_dependent:
                raise InputError(f"{term.value} depends on data, so this belongs in `deferred`", path=path)
            self._free_of_data.add(term)
        return root

    def _term(self, value: int | str, sort: Sort | None, path: str) -> Term:
        return const(value) if isinstance(value, int) else parse_stored(value, self._names.get, sort, path)
