"""`shapegate nearest`: the valid shapes closest to some that are refused."""

from typing import get_args

import click

from ....guards.certainty import basis_line
from ....guards.contracts import nearest
from ....guards.contracts.boxes.problem import Mode
from ....guards.contracts.check.verdict import request_text
from ....guards.contracts.questions.finder import DEFAULT_BUDGET
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, repeated, source_options
from ..searches import EXITS, FAILED_SEARCH
from ..shapes import named_shapes
from ..streams import complain, show, show_json


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.argument("shapes", metavar="NAME=SHAPE...", nargs=-1)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode), case_sensitive=False),
    default="either",
    help="Whether sizes may grow, shrink, or either.",
)
@repeated("--hold", metavar="AXES", help="Axes that must not change, such as x:0.")
@click.option("--budget", type=click.IntRange(1), default=DEFAULT_BUDGET, help="Steps of the search.")
@json_option
@source_options()
def command(
    source: str,
    shapes: tuple[str, ...],
    mode: Mode,
    hold: tuple[str, ...],
    budget: int,
    as_json: bool,
    options: SourceOptions,
) -> None:
    """Print the valid shapes with the least total change, padding on a tie.

    The exit status is 1 if none exists, and 3 if the search gave up.
    """
    contract = read_contract(source, options)
    inputs = named_shapes(shapes, contract.integers)
    found = nearest(contract, inputs, mode=mode, hold=hold, budget=budget, z3=options.z3)
    if as_json:
        show_json(found.to_json())
    else:
        show(FAILED_SEARCH[found.status] if found.nearest is None else request_text(found.nearest))
        complain(basis_line(contract))
    raise SystemExit(EXITS[found.status])
