"""Identifiers for names of any spelling. Stored contracts hold these, so a name must keep giving the same one."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container

from .trace import tensor_part

_NOT_IN_NAME = re.compile(r"[^0-9A-Za-z_]")
_RESERVED = frozenset({*keyword.kwlist, "abs", "float", "int", "math", "max", "min", "round"})
_RESERVED |= {"__builtins__", "__debug__"}


def python_spelling(name: str) -> str:
    """Python reads identifiers in this form, so the micro sign and the letter mu are one name to it."""
    return unicodedata.normalize("NFKC", name)


def is_symbol_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and (name.isascii() or python_spelling(name) == name)


def is_safe(name: str) -> bool:
    """Whether a symbol of this name hides nothing that a guard in Python may call."""
    return is_symbol_name(name) and name not in _RESERVED


def fresh_name(wanted: str, taken: Container[str]) -> str:
    """An ASCII identifier like `wanted` that is not taken."""
    base = _NOT_IN_NAME.sub("_", wanted)
    name = base = base if is_symbol_name(base) else f"t{base}"
    number = 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
    return name


def short_stem(path: str) -> str:
    """The start of a symbol's name, from the end of a long path such as `/encoder/layer.0/Reshape_output_0`."""
    name = "_".join(filter(None, _NOT_IN_NAME.split(str(path)))).strip("_")[-80:]
    return name if name[:1].isalpha() else f"t{name}"


def safe_names(labels: Collection[str], in_use: Container[str] = ()) -> dict[str, str]:
    """A distinct safe name for each label. A label that is safe and not in use keeps its spelling."""
    names = {label: label for label in labels if is_safe(label) and label not in in_use}
    taken = set(names)
    attempts: Counter[str] = Counter()
    for label in labels:
        if label in names:
            continue
        # A tensor's part stays one, and nothing else becomes one.
        part = tensor_part(label)
        stem = label if part is None else part.tensor
        suffix = label[len(stem) :]
        stem = _identifier(stem)
        name = stem + suffix
        while name in taken or name in in_use or name in _RESERVED or (part is None and tensor_part(name)):
            attempts[stem + suffix] += 1
            count = attempts[stem + suffix]
            name = f"{stem}_{count if count > 1 else ''}{suffix}"
        names[label] = name
        taken.add(name)
    return names


def _identifier(text: str) -> str:
    text = python_spelling(text)
    if text.isidentifier():
        return text
    text = _NOT_IN_NAME.sub("_", text)
    return text if text.isidentifier() else "_" + text
