"""`shapegate solve`: from output shapes back to inputs."""

from typing import Any

import click

from ....guards.certainty import basis_line
from ....guards.contracts import Region, solve
from ....guards.contracts.check.verdict import request_text
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, source_options
from ..searches import EXITS, FAILED_SEARCH, region_options, seed_option
from ..shapes import named_ranges, named_shapes
from ..streams import complain, show, show_json


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.argument("shapes", metavar="OUTPUT=SHAPE...", nargs=-1, required=True)
@click.option("--count", "-n", type=click.IntRange(1), default=5, help="How many to print at most.")
@seed_option
@region_options
@json_option
@source_options()
def command(
    source: str,
    shapes: tuple[str, ...],
    count: int,
    seed: int,
    ranges: tuple[str, ...],
    as_json: bool,
    options: SourceOptions,
    **limits: Any,
) -> None:
    """Find the inputs that give these output shapes, such as y=?x14x14; ? is any size.

    The exit status is 1 if none exists, and 3 if the search gave up.
    """
    region = Region(named_ranges(ranges), **limits)
    outputs = named_shapes(shapes, wildcards=True)
    contract = read_contract(source, options)
    solution = solve(contract, outputs, count, region, seed=seed, z3=options.z3)
    if as_json:
        show_json(solution.to_json())
    elif solution.status != "found":
        show(FAILED_SEARCH[solution.status])
    else:
        lines = ["Conditions", *(f"  {condition}" for condition in solution.conditions or ["none"])]
        lines.append("All such inputs" if solution.complete else "Some such inputs")
        lines += [f"  {request_text(request)}" for request in solution.requests]
        if not solution.certain:
            lines.append("Note: an output's shape is known only at run time, so these may give another")
        show("\n".join(lines))
    if not as_json:
        complain(basis_line(contract))
    raise SystemExit(EXITS[solution.status])
