"""The flags of both servers. The defaults, and the variable for each flag, are in `settings.py`."""

from typing import Any

import click

from .options import Decorator, repeated, together


def flag(name: str, kind: type, help: str, default: object = None, **settings: Any) -> Decorator:
    """A flag that is not given is None, so that its variable can apply."""
    settings |= {"is_flag": True} if kind is bool else {"type": kind}
    text = help if default is None else f"{help}  [default: {default}]"
    return click.option(name, default=None, help=text, **settings)


server_flags = together(
    flag("--host", str, "The address to listen on.", "127.0.0.1"),
    repeated("--allow-host", metavar="NAME", help="A name of this server, or a site whose pages may call it."),
    flag("--workers", int, "Server processes that share the port.", 1),
    flag("--max-body-mb", float, "The largest request body.", 64),
    flag("--buffer-mb", float, "Memory for request bodies; past it, large ones wait.", 256),
    flag("--body-seconds", float, "The time in which a body must arrive, or an answer be read on.", 60),
    flag("--shutdown-seconds", int, "The time that requests get to finish at shutdown.", 25),
    flag("--log-level", str, "debug (with a line for each request), info, warning or error.", "info"),
)
