"""`shapegate emit`: a contract in another tool's form."""

from typing import get_args

import click

from ....guards.exports import Target, emit
from ...json_text import json_text
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import json_option, output_option, range_option, source_options
from ..shapes import named_ranges, named_shapes
from ..streams import complain, write_text


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.option(
    "--to",
    type=click.Choice(get_args(Target), case_sensitive=False),
    required=True,
    help="torch is the dynamic shapes of torch.export.",
)
@output_option
@range_option
@click.option(
    "--opt",
    multiple=True,
    metavar="NAME=SHAPE",
    help="The request that trtexec tunes for, as x=1x3x640x640 or x:2,3=640. Other inputs follow it. Repeatable.",
)
@click.option("--prefix", default="shapegate", help="It starts the names in a C header.")
@json_option
@source_options()
def command(
    source: str,
    to: Target,
    output: str,
    ranges: tuple[str, ...],
    opt: tuple[str, ...],
    prefix: str,
    as_json: bool,
    options: SourceOptions,
) -> None:
    """Export a contract. The rules that the target cannot express are listed on standard error."""
    limits, shapes = named_ranges(ranges), named_shapes(opt, wildcards=True)
    made = emit(read_contract(source, options), to, ranges=limits, opt=shapes, prefix=prefix, z3=options.z3)
    write_text(output, json_text(made.to_json()) + "\n" if as_json else made.text)
    for line in () if as_json else (*(f"lost: {rule}" for rule in made.lost), *(f"note: {n}" for n in made.notes)):
        complain(line)
