"""Why a guard is there, and why an assertion is not, as text for people."""

from ....guards import Result
from ....guards.explanation import AssertionExplanation, GuardExplanation
from ....guards.wording import counted
from ....solver import to_python
from .results import origin_text, point_text

_MAX_ASSERTIONS_SHOWN = 10


def explanation_lines(explanation: GuardExplanation | AssertionExplanation, result: Result, in_full: bool) -> list[str]:
    numbers = {each.term: number for number, each in enumerate(result.guards, 1)}
    if isinstance(explanation, GuardExplanation):
        lines = _guard_lines(explanation, result, None if in_full else _MAX_ASSERTIONS_SHOWN)
        return [f"Guard {numbers[explanation.guard.term]}: {explanation.guard.expr}", *lines]
    implying = [f"    guard {numbers[each.term]}: {each.expr}" for each in explanation.implied_by]
    heading = f"Assertion {origin_text(explanation.assertion.origin)}: {to_python(explanation.assertion.term)}"
    return [heading, f"  {_reason(explanation)}", *implying]


def _guard_lines(explanation: GuardExplanation, result: Result, shown: int | None) -> list[str]:
    witness, assertions = explanation.guard.witness, explanation.assertions
    if witness is None:
        need = "Not shown to be needed: no input was found that fails this guard alone."
    elif result.example is None:
        need = f"Needed: only this guard refuses {point_text(witness) or 'every input'}"
    else:
        need = f"Needed: only this guard refuses the example with {point_text(witness)}"
    lines = [f"  {need}", f"  From {counted(len(assertions), 'assertion')}:"]
    lines += [f"    {origin_text(each.origin)}: {to_python(each.term)}" for each in assertions[:shown]]
    if shown is not None and len(assertions) > shown:
        lines.append(f"    and {len(assertions) - shown:,} more, which --guard lists")
    return lines


def _reason(explanation: AssertionExplanation) -> str:
    if not explanation.narrowed:
        return "Implied by the guards that share its symbols; no proof from fewer was found:"
    return "Implied by:" if explanation.implied_by else "It holds for every input."
