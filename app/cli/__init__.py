"""The `shapegate` command. Each module holds a group of commands, and imports what is heavy only when one runs."""

import traceback

import typer

from ..errors import EXPECTED, Exit, failure_of
from ..memory import relax_collector
from . import claims, contracts, explaining, exploring, minimizing, plotting, questions, serving, verifying
from .common import complain

__all__ = ["main"]

cli = typer.Typer(
    name="shapegate",
    help="Find the few input-shape preconditions of a deep-learning model, and enforce them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
cli.add_typer(minimizing.commands)
cli.add_typer(claims.commands)
cli.add_typer(explaining.commands)
cli.add_typer(verifying.commands)
cli.add_typer(contracts.commands)
cli.add_typer(exploring.commands)
cli.add_typer(questions.commands)
cli.add_typer(plotting.commands)
cli.add_typer(serving.commands)


def main(arguments: list[str] | None = None) -> None:
    relax_collector()
    try:
        cli(arguments, prog_name="shapegate")
    except EXPECTED as error:
        complain(f"error: {error}")
        raise SystemExit(failure_of(error).exit) from None
    except Exception:
        complain(f"{traceback.format_exc()}error: this is a bug in shapegate")
        raise SystemExit(Exit.BUG) from None
