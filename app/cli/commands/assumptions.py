"""`shapegate assumptions`: what each assumption saves and costs."""

import click

from ....guards import weigh_assumptions
from ...json_text import json_text
from ...sources import SourceOptions
from ..options import json_option, source_options
from ..reports.effects import effect_lines
from ..streams import show, source_at


@click.command(epilog="A SOURCE is a model or a trace; - is standard input.")
@click.argument("source")
@json_option
@source_options(without=("strided",))
def command(source: str, as_json: bool, options: SourceOptions) -> None:
    """Show what each assumption saves in guards, and a valid input that it gives up.

    Each counts on top of those before it. Without --assume, it weighs the named ones that apply.
    """
    effects = weigh_assumptions(options.trace(source_at(source)), options.assume or None, z3=options.z3)
    document = {"assumptions": [effect.to_json() for effect in effects]}
    show(json_text(document) if as_json else "\n".join(effect_lines(effects)))
