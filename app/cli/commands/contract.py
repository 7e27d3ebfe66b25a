"""`shapegate contract`: makes a contract from a source."""

import click

from ...sources import SourceOptions
from ..contracts import deliver
from ..options import output_option, source_options
from ..streams import source_at


@click.command(epilog="A SOURCE is a model or a trace; - is standard input.")
@click.argument("source")
@output_option
@source_options()
def command(source: str, output: str, options: SourceOptions) -> None:
    """Make the contract of a trace or a model."""
    deliver(options.contract(source_at(source)), output)
