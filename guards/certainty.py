"""How far the answers from a trace, its guards or its contract can be trusted, in words."""

from typing import Any

from .assumptions import is_layout
from .trace import Basis

_BASES: dict[Basis, str] = {
    "trace": "one traced path: what it admits runs, and what it refuses may run too",
    "model": "the model's whole valid set",
    "partial": "part of the model was not understood: what it refuses fails, and what it admits may fail too",
    "explored": "some explored paths: what it admits runs, and not every refusal is known to fail",
}


def basis_text(subject: Any) -> str:
    text = _BASES[subject.basis]
    if subject.not_understood and subject.basis != "partial":
        text = f"{text.partition(':')[0]}: known only in part, so neither admissions nor refusals are certain"
    if subject.basis in ("model", "partial") and narrows_on_purpose(subject):
        text += ", narrowed by assumptions"
    return text + ("; some checks are deferred to run time" if subject.deferred else "")


def basis_line(subject: Any) -> str:
    return f"Basis: {basis_text(subject)}."


def narrows_on_purpose(subject: Any) -> bool:
    return not all(map(is_layout, subject.assumptions))
