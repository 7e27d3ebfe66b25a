"""`shapegate schema`: the JSON Schema of a contract."""

import click

from ....guards.contracts.file.schema import schema_text
from ..streams import show


@click.command()
def command() -> None:
    """Print the JSON Schema of a contract."""
    show(schema_text())
