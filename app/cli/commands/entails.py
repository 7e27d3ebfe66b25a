"""`shapegate entails`: whether a claim follows from a trace."""

import click

from ....guards import entails
from ...errors import Exit
from ...sources import SourceOptions, parse_claim
from ..options import json_option, source_options
from ..reports.results import entailment_lines
from ..streams import show, show_json, source_at

_EXITS = {"implied": Exit.YES, "not-implied": Exit.NO, "unknown": Exit.UNKNOWN}


# A claim may begin with a minus sign.
@click.command(
    epilog="A SOURCE is a model or a trace; - is standard input.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("source")
@click.argument("claim")
@json_option
@source_options(without=("assume", "strided"))
def command(source: str, claim: str, as_json: bool, options: SourceOptions) -> None:
    """Say whether a claim, such as 'n % 8 == 0', holds wherever a trace does.

    The exit status is 0 if it is implied, 1 if not, and 3 if that is unknown.
    """
    trace = options.trace(source_at(source))
    answer = entails(trace, parse_claim(claim, trace), z3=options.z3)
    if as_json:
        show_json(answer.to_json())
    else:
        show("\n".join(entailment_lines(trace, claim, answer)))
    raise SystemExit(_EXITS[answer.verdict])
