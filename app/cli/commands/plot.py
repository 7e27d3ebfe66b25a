"""`shapegate plot`: a map of the valid shapes."""

import click

from ....guards import InputError
from ....guards.contracts import shape_map
from ....guards.contracts.check.verdict import request_text
from ....guards.contracts.questions.examples import example_request
from ....guards.slots import listing
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, range_option, repeated, source_options
from ..reports.pictures import save_picture
from ..shapes import named_ranges, named_shapes
from ..streams import complain, show_json


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.argument("shapes", metavar="NAME=SHAPE...", nargs=-1)
@click.option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.")
@repeated("--axes", metavar="AXES", help="Rows and columns, as x:2,3, or one. By default the last that vary.")
@range_option
@click.option("--follow/--no-follow", default=True, help="Let sizes that are tied to the axes change with them.")
@json_option
@source_options()
def command(
    source: str,
    shapes: tuple[str, ...],
    output: str | None,
    axes: tuple[str, ...],
    ranges: tuple[str, ...],
    follow: bool,
    as_json: bool,
    options: SourceOptions,
) -> None:
    """Draw which sizes of one or two axes are valid, and which rule refuses the rest.

    The other sizes are those of the given shapes, or else of a valid request.
    """
    if output is None and not as_json:
        raise InputError("name the picture, as in -o map.png, or ask for --json")
    contract = read_contract(source, options)
    inputs = named_shapes(shapes, contract.integers) if shapes else example_request(contract, options.z3)
    found = shape_map(contract, axes, inputs, named_ranges(ranges), follow=follow, z3=options.z3)
    if as_json:
        show_json(found.to_json())
    if output is not None:
        following = listing(found.follows, "sizes that follow the axes")
        caption = [f"Other sizes as in {request_text(inputs, 4)}" + f"; {following}" * bool(found.follows)]
        caption.append(f"Basis: {contract.certainty}")
        save_picture(found, caption, output)
        complain(f"Wrote {output}. {caption[1]}.")
