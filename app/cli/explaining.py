"""`shapegate explain`: why a guard is there, and why an assertion is not."""

from typing import Annotated

import typer

from ...frontends import ModelOptions
from ...guards import Assertion, Guard, InputError, Result, Trace, explain, minimize
from ...guards.certainty import basis_line
from ...guards.explanation import AssertionExplanation, GuardExplanation
from ...solver import to_python
from .common import (
    AllowEmptyOption,
    CompilationOption,
    DtypeOption,
    FormatOption,
    JsonOption,
    RankOption,
    TraceArgument,
    Z3Option,
    read_trace,
    show,
    show_json,
)
from .reports.results import counted, origin_text, point_text

commands = typer.Typer()

_MAX_ASSERTIONS_SHOWN = 10


@commands.command("explain")
def explain_trace(
    source: TraceArgument,
    guard: Annotated[list[str] | None, typer.Option(help="A guard's number, from 1, or its expression.")] = None,
    assertion: Annotated[list[str] | None, typer.Option(help="An assertion's name.")] = None,
    line: Annotated[list[int] | None, typer.Option(help="The line of an assertion in the source.")] = None,
    dropped: Annotated[bool, typer.Option("--dropped", help="Every assertion that no guard came from.")] = False,
    as_json: JsonOption = False,
    z3: Z3Option = True,
    format: FormatOption = None,
    allow_empty: AllowEmptyOption = False,
    rank: RankOption = None,
    dtype: DtypeOption = None,
    compilation: CompilationOption = None,
) -> None:
    """Show the assertions and the witness behind a guard, or the guards that imply an assertion.

    The options that choose what to explain can be repeated. Without any, every guard is explained.
    """
    trace = read_trace(source, format, ModelOptions.parse(allow_empty, rank, dtype, compilation))
    assertions = [each for name in assertion or () for each in _assertions(trace, "name", name)]
    assertions += [each for number in line or () for each in _assertions(trace, "line", number)]
    result = minimize(trace, z3=z3)
    if dropped:
        kept = {origin for each in result.guards for origin in each.origins}
        assertions += [each for each in trace.assertions if each.origin not in kept]
    guards = [_guard(result, text) for text in guard or ()] if guard or assertions or dropped else result.guards

    numbers = {each.term: number for number, each in enumerate(result.guards, 1)}
    for subject in [*guards, *assertions]:
        explanation = explain(trace, result, subject, z3=z3)
        if as_json:
            show_json(explanation.to_json())
        elif isinstance(explanation, GuardExplanation):
            lines = _guard_lines(explanation, result, shown=None if guard else _MAX_ASSERTIONS_SHOWN)
            show("\n".join([f"Guard {numbers[subject.term]}: {explanation.guard.expr}", *lines]))
        else:
            implying = [f"    guard {numbers[each.term]}: {each.expr}" for each in explanation.implied_by]
            heading = f"Assertion {origin_text(explanation.assertion.origin)}: {to_python(subject.term)}"
            show("\n".join([heading, f"  {_reason(explanation)}", *implying]))
    if not as_json:
        show(basis_line(trace))


def _assertions(trace: Trace, field: str, value: object) -> list[Assertion]:
    found = [each for each in trace.assertions if getattr(each, field) == value]
    if not found:
        raise InputError(f"no assertion has the {field} {value!r}")
    return found


def _guard(result: Result, text: str) -> Guard:
    for number, guard in enumerate(result.guards, 1):
        if "".join(text.split()) in (str(number), guard.expr.replace(" ", "")):
            return guard
    raise InputError(f"{text!r} is none of the {counted(len(result.guards), 'guard')}; omit --guard to list them")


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
