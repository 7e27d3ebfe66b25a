"""`shapegate diff`: whether a new version can replace an old one."""

import click

from ....guards.certainty import basis_text
from ....guards.contracts import diff
from ....guards.contracts.check.checker import request_text
from ...errors import Exit
from ...sources import SourceOptions
from ..contracts import read_contracts
from ..options import json_option, source_options
from ..streams import show, show_json

_EXITS = {"compatible": Exit.YES, "narrowed": Exit.NO, "unknown": Exit.UNKNOWN}


@click.command(epilog="Each is a model, a trace or a contract; - is standard input.")
@click.argument("old")
@click.argument("new")
@json_option
@source_options()
def command(old: str, new: str, as_json: bool, options: SourceOptions) -> None:
    """Say whether a new contract admits all that an old one does.

    The exit status is 0 if so, 1 if not, and 3 if that is unknown.
    """
    current, candidate = read_contracts([old, new], options)
    difference = diff(current, candidate, z3=options.z3)
    if as_json:
        show_json(difference.to_json())
    elif difference.inputs is not None:
        show(f"narrowed: only {old} admits {request_text(difference.inputs)}\n  {difference.reason}")
    elif difference.status == "compatible":
        show(f"compatible: {new} admits all that {old} does")
    else:
        show(f"unknown: no request was found that only {old} admits, and no proof that there is none")
    if not as_json:
        gained = [] if difference.gained is None else [f"only {new} admits {request_text(difference.gained)}"]
        for note in (*gained, *difference.notes):
            show(f"Note: {note}")
        show(f"Basis of {new}: {basis_text(candidate)}.")
    raise SystemExit(_EXITS[difference.status])
