"""The inputs' ranks and static sizes, from TORCH_LOGS=+dynamic or a printed program."""

import re

from ....guards import Origin
from ....guards.slots import Slot
from ....guards.syntax.limits import read_integer
from ..builder import Builder
from ..references import SOURCE, module_holding, place_name, placeholder_name
from .lines import Compilation, Message, Printed

_PLACEHOLDER = re.compile(r'(\w+): "(?:(\w+)\[([^]"]*)\]|Sym\(([^"]*)\))[^"]*"')
_SHORT_DTYPES = {"b8": "bool", "c32": "complex32", "c64": "complex64", "c128": "complex128"}


def origin_of(message: Message, comment: str | None = None) -> Origin:
    comment = message.fields.get("place", "") if comment is None else comment
    fallback = "duck sizing" if "duck sizing" in comment else f"line {message.line}"
    return Origin(place_name(comment) or fallback, message.line)


def integer_in(text: str) -> int | None:
    return read_integer(text.strip()) if re.fullmatch(r"\s*-?[0-9]+\s*", text) else None


def note_modules(code: str, builder: Builder) -> None:
    if "._" in code:
        holders = map(module_holding, re.findall(SOURCE, code))
        builder.modules.update(builder.renamed(holder) for holder in holders if holder)


_Placeholder = tuple[Slot, str, Origin]


def declare_from_tracking(messages: list[Message], builder: Builder) -> list[_Placeholder]:
    """TORCH_LOGS=+dynamic lists every size. An export checks no layout, so strides are left alone."""
    shapes: dict[str, dict[int, Message]] = {}
    for message in messages:
        if message.kind == "tracked":
            note_modules(message.fields["source"], builder)
            slot = builder.slot(message.fields["source"])
            if slot.kind != "integer":
                shape = shapes.setdefault(slot.input, {})
                if slot.kind == "size":
                    shape[slot.axis or 0] = message
    placeholders = []
    for name, shape in shapes.items():
        texts = [shape[axis].fields["text"] if axis in shape else "" for axis in range(max(shape, default=-1) + 1)]
        builder.declare(name, [integer_in(text) for text in texts], None)
        placeholders += [(Slot(name, "size", axis), m.fields["text"], origin_of(m)) for axis, m in shape.items()]
    return placeholders


def declare_from_print(compilation: Compilation, printed: Printed, builder: Builder) -> list[_Placeholder]:
    """`print(program)` shows ranks, static sizes and dtypes. It is used only if it agrees with the log."""
    if printed.placeholders is None:
        return []
    created = {name: builder.slot(m.fields["source"]) for name, m in compilation.symbols.items() if m.kind == "symbol"}
    names = {placeholder_name(slot.input): slot.input for slot in created.values()}
    flat = {f"flat_args.{position}": name for position, name in enumerate(printed.user_inputs)}
    tensors: dict[str, tuple[str, list[str]]] = {
        names.get(name) or name: (_SHORT_DTYPES.get(dtype) or dtype, _split(sizes))
        for name, dtype, sizes, _ in _PLACEHOLDER.findall(printed.placeholders.fields["text"])
        if dtype and name in printed.user_inputs
    }
    shown = set(re.findall(r"\bs[0-9]+\b", printed.placeholders.fields["text"]))
    for name, slot in created.items():
        if slot.kind == "size":
            sizes = tensors.get(flat.get(slot.input, slot.input), ("", []))[1]
            size = sizes[slot.axis or 0] if (slot.axis or 0) < len(sizes) else None
            if size is None or integer_in(size) not in (None, integer_in(compilation.symbols[name].fields["value"])):
                return []
    if not shown <= created.keys():
        return []
    renamed = builder.renamed
    builder.renamed = lambda name: flat.get(name) or renamed(name)
    placeholders = []
    for name, (dtype, sizes) in tensors.items():
        builder.declare(name, [integer_in(size) for size in sizes], dtype)
        placeholders += [
            (Slot(name, "size", axis), size, origin_of(printed.placeholders)) for axis, size in enumerate(sizes)
        ]
    return placeholders


def _split(sizes: str) -> list[str]:
    """At the commas outside parentheses."""
    parts: list[str] = []
    depth = 0
    for piece in sizes.split(", ") if sizes else ():
        parts.append(f"{parts.pop()}, {piece}" if depth else piece)
        depth += piece.count("(") - piece.count(")")
    return parts
