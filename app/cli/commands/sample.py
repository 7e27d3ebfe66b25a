"""`shapegate sample`: valid requests, valid sizes of one axis, or edge cases."""

from typing import Any

import click

from ....guards import InputError, contracts
from ....guards.certainty import basis_line
from ....guards.contracts import Region
from ....guards.contracts.check.verdict import request_text
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, source_options
from ..searches import EXITS, FAILED_SEARCH, region_options, seed_option
from ..shapes import named_ranges
from ..streams import complain, show, show_json


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.option("--count", "-n", type=click.IntRange(1), help="How many to print at most.")
@seed_option
@region_options
@click.option("--sizes", metavar="AXIS", help="List every valid size of one axis.")
@click.option("--edges", is_flag=True, help="List edge cases, valid and barely invalid.")
@json_option
@source_options()
def command(
    source: str,
    count: int | None,
    seed: int,
    ranges: tuple[str, ...],
    sizes: str | None,
    edges: bool,
    as_json: bool,
    options: SourceOptions,
    **limits: Any,
) -> None:
    """Print distinct, well-spread valid requests, one a line.

    The exit status is 1 if none exists, and 3 if the search gave up before it had enough.
    """
    if sizes is not None and edges:
        raise InputError("give --sizes or --edges, not both")
    contract = read_contract(source, options)
    region = Region(named_ranges(ranges), **limits)
    if sizes is not None:
        listed = contracts.sizes(contract, sizes, count or 1000, region, z3=options.z3)
        if as_json or listed.sizes:
            show_json(listed.to_json()) if as_json else show(" ".join(map(str, listed.sizes)))
        if listed.status == "found" and not listed.complete:
            complain(f"these are the first {len(listed.sizes)}; use -n or --range for others")
        status, number = listed.status, len(listed.sizes)
    elif edges:
        status, cases = contracts.edges(contract, count or 200, region, z3=options.z3)
        for case in cases:
            verdict = "admitted" if case.admitted else "refused"
            show_json(case._asdict()) if as_json else show(f"{request_text(case.inputs)}  # {verdict}: {case.why}")
        number = len(cases)
    else:
        samples = contracts.sample(contract, count or 10, region, seed=seed, z3=options.z3)
        for request in samples.requests:
            show_json({"inputs": request}) if as_json else show(request_text(request))
        status, number = samples.status, len(samples.requests)
        if 0 < number < (count or 10):
            status = "found" if samples.complete else "unknown"
            if samples.complete:
                complain(f"there are no more than these {number}")
    if status != "found":
        complain(f"gave up after {number}; there may be more" if number else FAILED_SEARCH[status])
    if not as_json:
        complain(basis_line(contract))
    raise SystemExit(EXITS[status])
