"""Decides a contract's deferred checks, and its outputs' open sizes, as far as a request's values allow."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from ....solver import Evaluator, TooLargeError
from ....solver.terms.term import symbols_of
from ...meanings import Source
from ...slots import MAX_SIZE, shown_name
from ..boxes.intervals import holds_throughout
from ..specification import Specification
from ..values.numbers import Numbers, UndecidedError
from .codegen import compiled, compiled_terms, data_dependent, sizes_source
from .request import Violation
from .runtime import _integer, _shape_and_dtype
from .value_messages import is_setting

_MAX_SETTINGS = 4096
_UNDEFINED = (ArithmeticError, TypeError, ValueError)


class Outcome(NamedTuple):
    numbers: Numbers
    broken: list[int]  # the checks that fail
    undecided: list[int]
    malformed: list[Violation]


class DeferredChecks:
    def __init__(self, contract: Specification) -> None:
        self._contract, self._meanings = contract, contract.meanings
        self._sizes = compiled(sizes_source(contract.space), "sizes")
        self._inputs = [
            (name, contract.space.shape(name), tensor.dtype)
            for name, tensor in contract.inputs.items()
            if name in contract.value_inputs
        ]
        sizes = {(name, axis): size for name, t in contract.outputs.items() for axis, size in enumerate(t.shape)}
        unknown = data_dependent(contract.data_symbols, list(sizes.values()))
        self._open_sizes = [place for place, size in sizes.items() if size in unknown]
        checks = [check.term for check in contract.deferred]
        functions = compiled_terms([*checks, *(sizes[place] for place in self._open_sizes)])
        self._checks, self._size_functions = functions[: len(checks)], functions[len(checks) :]

    @cached_property
    def _flat_values(self) -> Any:
        from ..values.arrays import flat_values

        return flat_values

    def run(self, inputs: Mapping[str, Any]) -> Outcome:
        """For a request whose shapes are admitted."""
        sizes, arrays, shapes, malformed = self._sizes(inputs), {}, {}, []
        for name, variables, dtype in self._inputs:
            entry = inputs.get(name)
            if entry is None or type(entry) is list or (type(entry) is dict and "data" not in entry):
                continue
            shapes[name] = shape = [sizes[variable] for variable in variables]
            try:
                if (flat := self._flat_values(entry, shape, dtype)) is not None:
                    arrays[name] = flat
            except ValueError as error:
                malformed.append(Violation("data", f"the data of {shown_name(name)} {error}", name))
        numbers, broken, undecided = Numbers(sizes, self._meanings, arrays, shapes), [], []
        for number, check in enumerate(self._checks):
            try:
                if not check(numbers):
                    broken.append(number)
            except UndecidedError:
                undecided.append(number)
            except _UNDEFINED:
                broken.append(number)
        # Without values the guards decide alone, as they do in every export.
        return Outcome(numbers, *((broken, undecided) if arrays else ([], broken + undecided)), malformed)

    def settings(self, inputs: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
        """The flags and the like that a request gives, whatever else is wrong with it."""
        found = []
        for name, source, place in self._settings:
            entry, tensor = inputs.get(source), self._contract.inputs[source]
            with suppress(ValueError, TypeError, IndexError):
                shape = [_integer(size) for size in _shape_and_dtype(entry)[0]]
                if math.prod(shape) <= _MAX_SETTINGS and len(shape) == len(place):
                    flat = None if type(entry) is list else self._flat_values(entry, shape, tensor.dtype)
                    found += [] if flat is None else [(name, int(flat.reshape(shape)[place]))]
        return tuple(found)

    @cached_property
    def _settings(self) -> list[tuple[str, str, tuple[int, ...]]]:
        return [
            (name, data.meaning.input, tuple(index.value for index in data.meaning.terms))
            for name, data in self._contract.data_symbols.items()
            if data.meaning and data.meaning.input and is_setting(self._contract, name)
        ]

    def left_open(self, outcome: Outcome) -> tuple[list[str], bool]:
        """The inputs whose values would settle the undecided checks, and whether some need a run even so."""
        needs: set[str] = set()
        needs_a_run = False
        for number in outcome.undecided:
            source, names = self._facts[number]
            missing = source.inputs - outcome.numbers.arrays.keys()
            settles = bool(missing) and source.is_readable
            if (missing <= needs and (settles or needs_a_run)) or self._holds_anyway(number, names, outcome.numbers):
                continue
            needs, needs_a_run = needs | missing, needs_a_run or not settles
        return [name for name, _, _ in self._inputs if name in needs], needs_a_run

    @cached_property
    def _facts(self) -> list[tuple[Source, list[str]]]:
        return [(self._meanings.source_of(check.term), symbols_of(check.term)) for check in self._contract.deferred]

    def _holds_anyway(self, number: int, names: list[str], numbers: Numbers) -> bool:
        """Whatever the unknown numbers are, within their bounds."""
        known = numbers.known(names)
        box: dict[str, Any] = {
            name: (known[name],) * 2 if name in known else self._range(name, numbers) for name in names
        }
        return holds_throughout(self._contract.deferred[number].term, box)

    def _range(self, name: str, numbers: Numbers) -> tuple[Any, Any]:
        data, ends = self._contract.data_symbols[name], []
        for end, far in ((data.min, -MAX_SIZE - 1), (data.max, MAX_SIZE)):
            try:
                value = None if end is None else Evaluator(numbers).value(end)
            except (UndecidedError, TooLargeError):
                value = None
            ends.append(far if value is None else value)
        return ends[0], max(ends)

    def fill(self, outputs: dict[str, Any], numbers: Numbers) -> None:
        found = {}
        for place, size in zip(self._open_sizes, self._size_functions, strict=True):
            with suppress(UndecidedError, *_UNDEFINED):
                found[place] = size(numbers)
        for (name, axis), size in () if numbers.has_huge_value else found.items():
            outputs[name][axis] = size
