"""The `shapegate` command: it reads arguments and prints answers, and leaves the reasoning to the library."""

from importlib import import_module
from typing import Any

import click

from ..errors import EXPECTED, Exit, failure_of
from ..memory import relax_collector
from .streams import complain

__all__ = ["main"]

# In the order of the help. Each is a module in commands/.
COMMANDS = (
    "check", "show", "nearest", "sample", "solve", "plot", "diff", "compose", "emit", "contract", "explore", "export",
    "schema", "minimize", "entails", "explain", "verify", "assumptions", "serve", "gate",
)  # fmt: skip

_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return import_module(f".commands.{cmd_name}", __name__).command
        from difflib import get_close_matches

        for close in get_close_matches(cmd_name, COMMANDS, 1):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close!r}?")
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click's status is 1, which a script would take for an answer
            raise SystemExit(_INTERRUPTED) from None


def main(arguments: list[str] | None = None) -> None:
    relax_collector()
    commands = _Commands(
        help="Find the few input-shape preconditions of a deep-learning model, and enforce them.",
        context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    )
    try:
        commands.main(arguments, prog_name="shapegate")
    except EXPECTED as error:
        complain(f"error: {error}")
        raise SystemExit(failure_of(error).exit) from None
    except Exception:
        import traceback

        complain(f"{traceback.format_exc()}error: this is a bug in shapegate")
        raise SystemExit(Exit.BUG) from None
