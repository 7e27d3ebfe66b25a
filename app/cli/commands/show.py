"""`shapegate show`: a contract as text for people."""

import click

from ....guards.contracts import describe
from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contract
from ..options import source_options
from ..streams import show


@click.command(epilog=SOURCE_HELP)
@click.argument("source")
@click.option("--all", "everything", is_flag=True, help="Every tensor and guard, with nothing merged or cut.")
@source_options()
def command(source: str, everything: bool, options: SourceOptions) -> None:
    """Print a model's contract for people."""
    show(describe(read_contract(source, options), everything=everything))
