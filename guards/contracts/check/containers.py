"""What a request can hold that the guards do not speak for: unlike tensors in a sequence, and fed initializers."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...slots import shown_name
from ..space import Space
from .runtime import _described, _is_listed
from .verdict import Verdict


def _doubts(space: Space, inputs: Mapping[str, Any]) -> Iterator[str]:
    for name, entry in inputs.items():
        if name in space.initializers and space.initializers[name].relied_on:
            yield f"{shown_name(name)} replaces an initializer, and the contract rests on the stored one"
        elif name in space.containers and space.inputs[name].container == "sequence" and _is_listed(entry):
            forms = [
                ([*shape] if isinstance(shape, tuple) else shape, dtype) for shape, dtype in map(_described, entry)
            ]
            if any(form != forms[0] for form in forms):
                yield f"the tensors of {shown_name(name)} differ, and only the first was checked"


def qualified(space: Space, inputs: Mapping[str, Any], verdict: Verdict) -> Verdict:
    """A fault in the request's form stays certain."""
    if any(violation.kind not in ("rule", "value") for violation in verdict.violations):
        return verdict
    if not (doubts := tuple(_doubts(space, inputs))):
        return verdict
    return verdict._replace(outputs=dict.fromkeys(verdict.outputs), certain=False, doubts=verdict.doubts + doubts)
