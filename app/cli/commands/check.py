"""`shapegate check`: the verdict on some input shapes."""

from typing import Any

import click

from ....guards import InputError
from ....guards.certainty import basis_line
from ....guards.contracts import Contract, Verdict
from ....guards.contracts.check.verdict import request_text
from ....guards.contracts.questions.finder import DEFAULT_BUDGET
from ....guards.json_input import parse_json
from ...errors import Exit, error_json, failure_of
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, source_options
from ..searches import FAILED_SEARCH
from ..shapes import named_shapes, numbered_lines
from ..streams import complain, require_one_stdin, show, show_json


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.argument("shapes", metavar="NAME=SHAPE...", nargs=-1)
@click.option("--requests", metavar="FILE.jsonl", help='Lines of {"inputs": {NAME: SHAPE}}; - is standard input.')
@json_option
@source_options()
def command(source: str, shapes: tuple[str, ...], requests: str | None, as_json: bool, options: SourceOptions) -> None:
    """Check input shapes, such as x=1x3x224x224 or x=1x3x224x224:float32, and values, as in ids=1x3@101,7,102.

    The exit status is 0 if all are admitted, and 1 if not.
    """
    require_one_stdin(source, requests)
    contract = read_contract(source, options)
    if requests is not None and shapes:
        raise InputError("give shapes or --requests, not both")
    if requests is None:
        verdict = contract.check(named_shapes(shapes, contract.integers), budget=DEFAULT_BUDGET)
        show_json(verdict.to_json()) if as_json else show(
            "\n".join(_verdict_lines(verdict, contract.certainty.path_doubts))
        )
        status = Exit.YES if verdict.admitted else Exit.NO
    else:
        statuses = (_check_line(contract, number, line, as_json) for number, line in numbered_lines(requests))
        status = max(statuses, default=None)
        if status is None:
            raise InputError(f"there are no requests in {requests}")
    if not as_json:
        show(basis_line(contract))
    raise SystemExit(status)


def _check_line(contract: Contract, number: int, line: str, as_json: bool) -> Exit:
    """A line that cannot be read gets an answer too, so that the others keep theirs and their places."""
    try:
        request = parse_json(line.rstrip())
        if not isinstance(request, dict) or not isinstance(request.get("inputs"), dict):
            raise InputError('expected a request such as {"inputs": {"x": [1, 3, 224, 224]}}')
    except InputError as unplaced:
        error = type(unplaced)(unplaced.message, number, unplaced.column)
        complain(f"error: {error}")
        if as_json:
            show_json({"admitted": False, "outputs": {}, "violations": [], "nearest": None} | error_json(error))
        return failure_of(error).exit
    verdict = contract.check(request["inputs"], budget=DEFAULT_BUDGET)
    if as_json:
        show_json(verdict.to_json())
    else:
        show(f"line {number}: {'' if verdict.admitted else 'refused: '}{verdict.message}")
    return Exit.YES if verdict.admitted else Exit.NO


def _verdict_lines(verdict: Verdict, said: list[str]) -> list[str]:
    """`said` are the doubts that the line on the basis gives."""
    doubts = [f"Not certain: {doubt}" for doubt in verdict.doubts if doubt not in said]
    if verdict.admitted:
        outputs: dict[str, Any] = {
            name: shape if shape is None else {"shape": shape, "dtype": verdict.output_dtypes[name]}
            for name, shape in verdict.outputs.items()
        }
        return ["admitted", *(f"  {request_text({name: entry})}" for name, entry in outputs.items()), *doubts]
    lines = ["refused", *(f"  {violation.message}" for violation in verdict.violations)]
    lines += [f"  and {verdict.more_violations} more"] if verdict.more_violations else []
    if verdict.nearest_status in FAILED_SEARCH and verdict.suggestion is None:
        lines.append(f"Nearest valid: {FAILED_SEARCH[verdict.nearest_status]}")
    return lines + verdict.advice() + doubts
