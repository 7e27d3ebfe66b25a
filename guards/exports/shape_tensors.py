"""Inputs whose values are sizes. TensorRT calls them shape tensors, and a profile holds their values."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ...solver import Point, Solver, Term, const, eq, symbol
from ...solver.terms.term import substitute, symbols_of
from ..contracts import Contract
from ..errors import InputError
from .profile import Profile

Values = dict[str, list[int]]

_MAX_LENGTH = 64  # TensorRT's limit
# The checks of a node in a branch also read the flag that chooses it.
_SIZING_NODE = re.compile(r"(?!.*\(If\) > ).*\((?:Reshape|Expand|Tile|Range|ConstantOfShape|Pad|Resize|Split|TopK)\)")


def shape_tensors(contract: Contract) -> dict[str, int]:
    """Their names, and how many values each has."""
    sizing = [size for tensor in contract.outputs.values() for size in tensor.shape]
    sizing += [c.term for c in contract.deferred if any(_SIZING_NODE.fullmatch(each.name) for each in c.origins)]
    read = contract.meanings.inputs_read(sizing)
    lengths = {
        name: math.prod(size.value for size in tensor.shape)
        for name, tensor in contract.inputs.items()
        if name in read and tensor.dtype in ("int32", "int64") and not tensor.container
        if len(tensor.shape) < 2 and all(size.op == "const" for size in tensor.shape)
    }
    return {name: length for name, length in lengths.items() if 0 < length <= _MAX_LENGTH}


def values_of(
    contract: Contract, lengths: dict[str, int], profile: Profile, opt: Mapping[str, Any], z3: bool
) -> tuple[Profile, list[Values]]:
    """Values that rise from min to max, each admitted with its sizes. An end that has none becomes like opt."""
    if not lengths:
        return profile, [{}, {}, {}]
    search = _Search(contract, lengths, z3)
    given = {name: entry["data"] for name, entry in opt.items() if isinstance(entry, dict) and "data" in entry}
    given = {name: data if isinstance(data, list) else [data] for name, data in given.items() if name in lengths}
    if given and not (verdict := contract.check(search.request(profile.usual, given))).admitted:
        raise InputError(f"opt is not a valid request: {verdict.message}")
    usual = search.find(profile.usual, [eq(*pair) for pair in search.paired(given)])
    if usual is None:
        return profile, [{}, {}, {}]
    least = search.find(profile.least, [element <= value for element, value in search.paired(usual)])
    most = search.find(profile.most, [element >= value for element, value in search.paired(usual)])
    low, high = profile.least if least else profile.usual, profile.most if most else profile.usual
    return profile._replace(least=low, most=high), [least or usual, usual, most or usual]


class _Search:
    def __init__(self, contract: Contract, lengths: dict[str, int], z3: bool) -> None:
        self._contract, self._z3 = contract, z3
        # No symbol of a contract has a space in its name.
        self._elements = {
            name: [symbol(f"value {number} {place}") for place in range(length)]
            for number, (name, length) in enumerate(lengths.items())
        }
        meant: dict[str, Term] = {}
        for name in contract.meanings.order:
            meaning = contract.data_symbols[name].meaning
            if meaning and meaning.how == "is":
                [meant[name]] = substitute(meaning.terms, meant)
            elif meaning and meaning.how == "at" and meaning.input in lengths:
                index = meaning.terms[0] if meaning.terms else const(0)
                if index.op == "const" and 0 <= index.value < lengths[meaning.input]:
                    meant[name] = self._elements[meaning.input][index.value]

        def decided(terms: list[Term]) -> list[Term]:
            return [
                term for term in substitute(terms, meant) if contract.data_symbols.keys().isdisjoint(symbols_of(term))
            ]

        self._checks = decided([check.term for check in contract.deferred])
        self._filled = decided([size >= 1 for tensor in contract.outputs.values() for size in tensor.shape])

    def paired(self, values: Values) -> list[tuple[Term, int]]:
        return [pair for name, data in values.items() for pair in zip(self._elements[name], data, strict=True)]

    def request(self, point: Point, values: Values) -> dict[str, Any]:
        request = self._contract.space.request(point)
        return request | {name: {"shape": request[name], "data": data} for name, data in values.items()}

    def find(self, point: Point, conditions: list[Term]) -> Values | None:
        """It tries first the shape of an input, which is what such values often resemble."""
        space = self._contract.space
        shapes = [[point[size] for size in space.shape(name)] for name in space.inputs if name not in self._elements]
        like = {
            name: next((shape for shape in shapes if len(shape) == len(elements) > 1), [1] * len(elements))
            for name, elements in self._elements.items()
        }
        near = {element.value: value for element, value in self.paired(like)}
        solver = Solver(z3=self._z3)
        for term in (*substitute(self._checks, point), *conditions):
            solver.assume(term)
        filled = substitute(self._filled, point)
        for wishes in ([*filled, *(symbol(name) >= 1 for name in near)], filled, []):
            if (found := solver.find(*wishes, near=near).point) is not None:
                values = {name: [(near | found)[e.value] for e in each] for name, each in self._elements.items()}
                return values if self._contract.check(self.request(point, values), nearest=False).admitted else None
        return None
