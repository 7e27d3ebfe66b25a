"""What the page asks while a user tries things: a verdict on its form, and the effects of its switches."""

from typing import Any

from ...guards import InputError, Trace, assume, weigh_assumptions
from ...guards.assumption_costs import AssumptionEffect
from ...guards.assumptions import spelled_out, with_inputs
from ...guards.contracts import Contract
from ...guards.contracts.check.request import read_request
from ...guards.contracts.check.runtime import _dense
from ...guards.contracts.questions.examples import example_request
from ...guards.contracts.questions.finder import DEFAULT_BUDGET
from ...guards.contracts.questions.following import moved_with
from ...guards.contracts.space import Request
from ..sources import SourceOptions
from .questions import Inputs, Question


class FormQuestion(Question):
    """The verdict on a request, once the sizes that `before` tied to the changed ones have moved too."""

    inputs: Inputs
    before: Inputs | None = None

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        moved = {} if self.before is None else moved_with(contract, self.before, self.inputs)
        if moved:
            return {"moved": moved}  # the page asks again, since one value may have to fill a tensor of another size
        verdict = contract.check(self.inputs, budget=DEFAULT_BUDGET)
        is_readable = not read_request(contract.space, self.inputs).violations
        shapes = verdict.suggestion
        if shapes is None and not is_readable and contract.admits(example := example_request(contract, z3)):
            shapes = example
        if shapes is not None and contract.admits(bare := _without_layouts(shapes)):
            shapes = bare
        return {"verdict": verdict.to_json() | {"suggestion": shapes}, "is_readable": is_readable}


def _without_layouts(request: Request) -> Request:
    return {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in request.items()}


def assumption_effects(data: bytes, options: SourceOptions, switches: list[str]) -> list[dict[str, Any]]:
    """The effect of each switch, with the others as they are."""
    trace, active = with_inputs(options.trace(data)), spelled_out(options.assume)
    effects = []
    for text in switches:
        try:
            [effect] = weigh_assumptions(assume(trace, [a for a in active if a != text]), [text], z3=options.z3)
            effects.append(effect.to_json() | {"request": _given_up(trace, effect)})
        except InputError as error:  # it was typed for an earlier text of this source
            effects.append({"assumption": text, "error": error.message})
    return effects


def _given_up(trace: Trace, effect: AssumptionEffect) -> Request:
    """Only `contiguous` and conditions on layouts show one, and only where it is not that of a new tensor."""
    is_on_layout = any(word in effect.assumption for word in ("contiguous", "stride", "storage_offset"))
    request = {trace.symbols[name].label or name: value for name, value in (effect.gives_up or {}).items()}
    for name, entry in (effect.inputs or {}).items():
        is_plain = not is_on_layout or not isinstance(entry, dict) or _is_contiguous(entry)
        request |= _without_layouts({name: entry}) if is_plain else {name: entry}
    return request


def _is_contiguous(entry: dict[str, Any]) -> bool:
    return not entry.get("storage_offset") and entry.get("strides") in (None, _dense(entry["shape"]))
