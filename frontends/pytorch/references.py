"""PyTorch's names for the parts of an input, such as `L['batch']['ids'].size()[1]`, and for places in code."""

import re

from ...guards import LimitError
from ...guards.slots import MAX_RANK, Slot
from ...guards.trace import tensor_part

# A whole reference within a longer text.
SOURCE = r"""\b[LG]\[(?:'[^']*+'|"[^"]*+")\](?:\[(?:'[^']*+'|"[^"]*+"|-?\d++)\]|\.\w++(?:\(\))?)*+"""

_PART = re.compile(r"(.*)\.(?:(size|stride)\(\)\[([0-9]{1,9})\]|storage_offset\(\))", re.DOTALL)
_KEY = re.compile(r"""\[(?:'([^']*)'|"([^"]*)"|(-?\d+))\]""")
_PLACE = re.compile(r"(?<![^\s(#])[^\s(#]+:[0-9]+ in [^\s,)]++")
_STATE = re.compile(r"\._(?:modules|parameters|buffers|forward_hooks)\b|(?P<own>\.__(?:self|closure)__)")
_WRAPPER = re.compile(r"___from_numpy\((.*)\)")
AMBIENT = " in init_ambient_guards"  # where releases up to 2.5 place every guard on shapes


def input_name(source: str) -> str:
    """`L['batch']['ids']` is `batch.ids`, and `L['xs'][0]` is `xs.0`."""
    plain = _WRAPPER.sub(r"\1", source.strip())
    return _KEY.sub(lambda key: "." + (key[1] or key[2] or key[3] or ""), plain).removeprefix("L.")


def slot_of(source: str) -> Slot:
    if match := _PART.fullmatch(source.strip()):
        axis = None if match[3] is None else int(match[3])
        kind = "storage_offset" if axis is None else "size" if match[2] == "size" else "stride"
        slot = Slot(input_name(match[1]), kind, axis)
    elif source.isidentifier() and (part := tensor_part(source)):
        slot = Slot(*part)
    else:
        slot = Slot(input_name(source), "integer")
    if (slot.axis or 0) >= MAX_RANK:
        raise LimitError(f"a tensor is past the limit of {MAX_RANK} axes")
    return slot


def short_label(name: str) -> str:
    """The end of a long path, for a symbol: `cache.self_attention.layers.0.keys` is `layers.0.keys`."""
    parts = name.split(".")
    start = max(0, len(parts) - 3)
    while start and not parts[start][:1].isalpha():
        start -= 1
    return ".".join(parts[start:])


def module_holding(source: str) -> str | None:
    """The module, bound method or closure that a reference goes into. What lies there is state, and no input."""
    match = _STATE.search(source)
    return match and input_name(source[: match.end() if match["own"] else match.start()])


def is_base(name: str) -> bool:
    """Whether this is the tensor that an input is a view of, which no request describes."""
    return name.endswith("._base") or "._base." in name


def placeholder_name(name: str) -> str:
    """What an exported graph calls this input."""
    return re.sub(r"\W", "_", name).lower()


def is_in_torch(file: str) -> bool:
    return bool(re.search(r"(?:^|[/\\])torch[/\\]", file))


def place_name(comment: str) -> str | None:
    """The user's file and line in a guard's comment, and then PyTorch's own."""
    places = _PLACE.findall(comment.partition(", for more info run with")[0].rpartition("  # ")[2][:1000])
    places = [place for place in places if not place.endswith(AMBIENT)]
    return f"{places[0]} ({places[1]})" if len(places) > 1 else next(iter(places), None)
