"""`shapegate diff`: whether a new version can replace an old one."""

import click

from ....guards.contracts import diff
from ....guards.contracts.check.verdict import request_text
from ...errors import Exit
from ...sources import SourceOptions
from ..contracts import read_contracts
from ..options import json_option, source_options
from ..streams import show, show_json

_EXITS = {"compatible": Exit.YES, "narrowed": Exit.NO, "changed": Exit.NO, "unknown": Exit.UNKNOWN}


@click.command(epilog="Each is a model, a trace or a contract; - is standard input.")
@click.argument("old")
@click.argument("new")
@json_option
@source_options()
def command(old: str, new: str, as_json: bool, options: SourceOptions) -> None:
    """Say whether a new model runs on all that an old one does, with the same outputs.

    The exit status is 0 if so, 1 if not, and 3 if that is unknown.
    """
    current, candidate = read_contracts([old, new], options)
    difference = diff(current, candidate, z3=options.z3)
    if as_json:
        show_json(difference.to_json())
    elif difference.status == "narrowed":
        show(f"narrowed: only {old} admits {request_text(difference.inputs or {})}\n  {difference.reason}")
    elif difference.status == "compatible":
        show(f"compatible: {new} admits all that {old} does, with the same outputs")
    else:
        show(f"{difference.status}: {difference.reason}")
    if not as_json:
        gained = [] if difference.gained is None else [f"only {new} admits {request_text(difference.gained)}"]
        for note in (*gained, *(note for note in difference.notes if note not in (difference.reason or ""))):
            show(f"Note: {note}")
        show(f"Basis of {new}: {candidate.certainty}.")
    raise SystemExit(_EXITS[difference.status])
