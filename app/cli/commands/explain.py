"""`shapegate explain`: why a guard is there, and why an assertion is not."""

import click

from ....guards import Assertion, Guard, InputError, Result, Trace, explain, minimize
from ....guards.certainty import basis_line
from ....guards.wording import counted
from ...sources import SourceOptions
from ..options import json_option, repeated, source_options
from ..reports.explanations import explanation_lines
from ..streams import show, show_json, source_at


@click.command(epilog="A SOURCE is a model or a trace; - is standard input.")
@click.argument("source")
@repeated("--guard", metavar="GUARD", help="A guard's number, from 1, or its expression.")
@repeated("--assertion", metavar="NAME", help="An assertion's name.")
@repeated("--line", metavar="N", type=int, help="The line of an assertion in the source.")
@click.option("--dropped", is_flag=True, help="Every assertion that no guard came from.")
@json_option
@source_options(without=("assume", "strided"))
def command(
    source: str,
    guard: tuple[str, ...],
    assertion: tuple[str, ...],
    line: tuple[int, ...],
    dropped: bool,
    as_json: bool,
    options: SourceOptions,
) -> None:
    """Show the assertions and the witness behind a guard, or the guards that imply an assertion.

    Without a choice, every guard is explained.
    """
    trace = options.trace(source_at(source))
    assertions = [each for name in assertion for each in _assertions(trace, "name", name)]
    assertions += [each for number in line for each in _assertions(trace, "line", number)]
    result = minimize(trace, z3=options.z3)
    if dropped:
        kept = {origin for each in result.guards for origin in each.origins}
        assertions += [each for each in trace.assertions if each.origin not in kept]
    guards = [_guard(result, text) for text in guard] if guard or assertions or dropped else result.guards

    for subject in [*guards, *assertions]:
        explanation = explain(trace, result, subject, z3=options.z3)
        if as_json:
            show_json(explanation.to_json())
        else:
            show("\n".join(explanation_lines(explanation, result, in_full=bool(guard))))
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
