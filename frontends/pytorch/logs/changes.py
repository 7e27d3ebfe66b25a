"""Compares the guards of two compilations of one function."""

import re
from collections.abc import Iterator

from ..references import SOURCE, place_name
from .lines import TENSOR, Compilation

_PINNED = re.compile(rf"(?:len\(|___check_(?:obj|type)_id\()?(?P<source>{SOURCE})\)?(?: == | is (?=None)|, (?=[0-9]))")


def first_place(compilation: Compilation) -> str | None:
    """Where the user's code first uses an input."""
    tensors = (m.fields["text"] for m in compilation.tree or () if m.fields["kind"] == "TENSOR_MATCH")
    places = map(place_name, (*(m.fields.get("place", "") for m in compilation.messages), *tensors))
    return next((place.partition(" (")[0] for place in places if place), None)


def changed_guards(earlier: Compilation, later: Compilation) -> Iterator[str]:
    """The earlier guards on a tensor's type or on a constant that the later lacks, as a failure would give them."""
    texts = [[message.fields["text"] for message in each.tree or ()] for each in (earlier, later)]
    kept = {text.partition(" # ")[0].strip() for text in texts[1]}
    # A guard on a size may be another branch's, and never have failed.
    mentioned = {source for code in kept for source in re.findall(SOURCE, code) if "()" not in source}
    tensors = {match["source"]: match for match in map(TENSOR.match, texts[1]) if match}
    for text in texts[0]:
        code, mark, comment = text.partition(" # ")
        if (tensor := TENSOR.match(code)) and tensor["source"] in tensors:
            changes = _tensor_changes(tensor, tensors[tensor["source"]])
            yield from (f"tensor '{tensor['source']}' {change}{mark}{comment}" for change in changes)
        elif (pinned := _PINNED.match(code)) and code.strip() not in kept and pinned["source"] in mentioned:
            yield text


def _tensor_changes(earlier: re.Match[str], later: re.Match[str]) -> Iterator[str]:
    before, after = (re.findall(r"\w+", tensor["sizes"]) for tensor in (earlier, later))
    if earlier["dtype"] != later["dtype"]:
        yield f"dtype mismatch. expected {earlier['dtype']}, actual {later['dtype']}"
    if len(before) != len(after):
        yield f"rank mismatch. expected {len(before)}, actual {len(after)}"
        return
    for axis, (was, size) in enumerate(zip(before, after, strict=True)):
        if was != size:
            was, size = (text.replace("None", "dynamic") for text in (was, size))
            yield f"size mismatch at index {axis}. expected {was}, actual {size}"
