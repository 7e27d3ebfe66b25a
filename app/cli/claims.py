"""Questions about a trace: `entails` and `explain`."""

from typing import Annotated

import typer

from ...frontends import ModelOptions
from ...guards import entails
from ..errors import Exit
from ..sources import parse_claim
from .common import (
    AllowEmptyOption,
    CompilationOption,
    DtypeOption,
    FormatOption,
    JsonOption,
    RankOption,
    TraceArgument,
    Z3Option,
    read_trace,
    show,
    show_json,
)
from .reports.results import entailment_lines

commands = typer.Typer()

_EXITS = {"implied": Exit.YES, "not-implied": Exit.NO, "unknown": Exit.UNKNOWN}


# A claim may begin with a minus sign.
@commands.command("entails", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def entails_claim(
    source: TraceArgument,
    claim: Annotated[
        str, typer.Argument(metavar="CLAIM", help="A condition in Python's syntax, such as 'n % 8 == 0'.")
    ],
    as_json: JsonOption = False,
    z3: Z3Option = True,
    format: FormatOption = None,
    allow_empty: AllowEmptyOption = False,
    rank: RankOption = None,
    dtype: DtypeOption = None,
    compilation: CompilationOption = None,
) -> None:
    """Say whether a claim holds wherever a trace does.

    The exit status is 0 if it is implied, 1 if not, and 3 if that is unknown.
    """
    trace = read_trace(source, format, ModelOptions.parse(allow_empty, rank, dtype, compilation))
    answer = entails(trace, parse_claim(claim, trace), z3=z3)
    if as_json:
        show_json(answer.to_json())
    else:
        show("\n".join(entailment_lines(trace, claim, answer)))
    raise typer.Exit(_EXITS[answer.verdict])
