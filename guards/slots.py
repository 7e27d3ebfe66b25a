"""The integers that a request supplies, and how people refer to them."""

import ast
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..solver import Term, const, symbol
from .errors import InputError, LimitError
from .identifiers import fresh_name, is_safe, is_symbol_name
from .syntax.parser import parse_expression
from .trace import Tensor, Trace, tensor_part

MAX_SIZE = 2**63 - 1
MAX_RANK = 64

Kind = Literal["size", "stride", "storage_offset", "integer"]

_MADE_UP = re.compile(r"^(unk__|[su])[0-9]+$|DynamicDimension|_(dim|dynamic_axes)_[0-9]+$")
_REFERENCE = re.compile(
    r"(?P<tensor>\w+|'.*'|\".*\")\.(?:(?P<kind>shape|size|stride|strides)(?:\(\))?[\[(](?P<axis>-?[0-9]{1,9})[\])]"
    r"|storage_offset(?:\(\))?)"
)


class Slot(NamedTuple):
    """One size, stride or offset of a tensor, or an input that is a plain integer."""

    input: str
    kind: Kind
    axis: int | None = None

    def __str__(self) -> str:
        name = shown_name(self.input)
        if self.kind in ("size", "stride"):
            return f"{name}.shape[{self.axis}]" if self.kind == "size" else f"{name}.stride({self.axis})"
        return name if self.kind == "integer" else f"{name}.storage_offset()"


def shown_name(name: str) -> str:
    """A name for a message: quoted, unless it is plain."""
    return name if re.fullmatch(r"[\w./:-]{1,200}", name) else ascii(name[:200])


def axis_name(label: str | None) -> str | None:
    """An axis's name as one can type it. None for a formula, and for what an exporter or we made up."""
    name = re.sub(r"(?<=\w)[ -](?=[^\W\d])", "_", label or "")
    return name if len(name) <= 60 and is_safe(name) and not tensor_part(name) and not _MADE_UP.search(name) else None


def slot_name(slot: Slot, taken: Container[str]) -> str:
    suffix = "" if slot.kind == "integer" else f"_{slot.kind}{'' if slot.axis is None else slot.axis}"
    return fresh_name(slot.input + suffix, taken)


def slots_of(inputs: Mapping[str, Tensor], integers: Mapping[str, str] | None = None) -> dict[Slot, Term]:
    slots: dict[Slot, Term] = {}
    for name, tensor in inputs.items():
        slots |= {Slot(name, "size", axis): size for axis, size in enumerate(tensor.shape)}
        slots |= {Slot(name, "stride", axis): stride for axis, stride in enumerate(tensor.strides or ())}
        if tensor.storage_offset is not None:
            slots[Slot(name, "storage_offset")] = tensor.storage_offset
    return slots | {Slot(name, "integer"): symbol(held) for name, held in (integers or {}).items()}


def contiguous_strides(shape: Sequence[Term]) -> list[Term]:
    strides = [const(1)]
    for size in reversed(shape[1:]):
        strides.append(size if len(strides) == 1 else size * strides[-1])
    return strides[: len(shape)][::-1]


def input_tensors(trace: Trace) -> dict[str, Tensor]:
    """The declared inputs, or else those that the symbols' names imply. A part that no symbol names gets a new one."""
    if trace.inputs:
        return trace.inputs
    found: dict[str, dict[Slot, str]] = {}
    for name, declared in trace.symbols.items():
        part = tensor_part(declared.label or name) or tensor_part(name)
        if part is not None and name not in trace.data_symbols:
            if (part.axis or 0) >= MAX_RANK:
                raise LimitError(f"{name} is past the limit of {MAX_RANK} axes")
            found.setdefault(part.tensor, {}).setdefault(Slot(*part), name)
    taken = set(trace.symbols)

    def term(slot: Slot) -> Term:
        name = found[slot.input].get(slot) or slot_name(slot, taken)
        taken.add(name)
        return symbol(name)

    tensors = {}
    for name, parts in found.items():
        axes = range(1 + max((slot.axis for slot in parts if slot.axis is not None), default=-1))
        kinds = {slot.kind for slot in parts}
        tensors[name] = Tensor(
            tuple(term(Slot(name, "size", axis)) for axis in axes),
            tuple(term(Slot(name, "stride", axis)) for axis in axes) if "stride" in kinds else None,
            term(Slot(name, "storage_offset")) if "storage_offset" in kinds else None,
        )
    return tensors


class References:
    """Reads what users write of the inputs: symbols, axes' names, `x.shape[2]`, `x.size(-1)`, `x.stride(0)`."""

    def __init__(self, inputs: Mapping[str, Tensor], slots: Mapping[Slot, Term], symbols: Iterable[str]) -> None:
        self._inputs, self._slots = inputs, slots
        self._named = {name: symbol(name) for name in symbols}
        for name, tensor in inputs.items():
            for axis, dim_name in enumerate(tensor.dim_names or ()):
                if dim_name is not None:
                    self._named.setdefault(axis_name(dim_name) or dim_name, slots[Slot(name, "size", axis)])

    def named(self, name: str) -> Term | None:
        return self._named.get(name)

    def expression(self, text: str, sort: Literal["bool", "int"] = "bool") -> Term:
        # `input.1.shape[0]` is how people write it, and is not Python.
        odd = sorted((name for name in self._inputs if name and not is_symbol_name(name)), key=len, reverse=True)
        if odd:
            pattern = rf"(?<![\w.'\"])({'|'.join(map(re.escape, odd))})(?=\.(?:shape|size|stride|storage_offset))"
            text = re.sub(pattern, lambda match: repr(match[1]), text)
        try:
            return parse_expression(text, self._resolve, sort=sort)
        except InputError as error:
            raise type(error)(error.message) from None  # a column would count the quotes that were added

    def axes(self, text: str) -> list[Term]:
        """`x:2`, `x:2,3`, `x.shape[2]`, a symbol, or `x` for all of a tensor's axes."""
        text = text.strip()
        if text in self._inputs:
            return [self._slot(text, "size", axis) for axis in range(len(self._inputs[text].shape))]
        if match := re.fullmatch(r"(.*):\s*(-?[0-9]{1,9}(?:\s*,\s*-?[0-9]{1,9})*)", text, re.DOTALL):
            return [self._slot(match[1], "size", int(axis)) for axis in match[2].split(",")]
        if is_symbol_name(text) and text not in self._named and self._inputs:
            raise InputError(f"there is no input or symbol {shown_name(text)}; {listing(self._inputs)}")
        term = self.expression(text, "int")
        if term.op != "symbol":
            raise InputError(f"{text!r:.80} is not an axis; write one as x:2 or x.shape[2]")
        return [term]

    def _resolve(self, reference: str) -> Term | None:
        match = _REFERENCE.fullmatch(reference)
        if match is None:
            return self._named.get(reference)
        name = match["tensor"] if match["tensor"][0] not in "'\"" else str(ast.literal_eval(match["tensor"]))
        if match["kind"] is None:
            return self._slot(name, "storage_offset", None)
        return self._slot(name, "stride" if "stride" in match["kind"] else "size", int(match["axis"]))

    def _slot(self, name: str, kind: Kind, axis: int | None) -> Term:
        if name not in self._inputs:
            raise InputError(f"there is no input tensor {shown_name(name)}; {listing(self._inputs)}")
        rank = len(self._inputs[name].shape)
        slot = Slot(name, kind, axis if axis is None or not -rank <= axis < 0 else axis + rank)
        if slot not in self._slots:
            reason = f"it has {rank} axes" if kind == "size" else "its layout plays no part here"
            raise InputError(f"there is no {slot}: {reason}")
        return self._slots[slot]


def listing(names: Iterable[str], what: str = "inputs") -> str:
    shown = [shown_name(name) for name in names]
    more = f" and {len(shown) - 8} more" if len(shown) > 8 else ""
    return f"the {what} are {', '.join(shown[:8])}{more}" if shown else f"there are no {what}"
