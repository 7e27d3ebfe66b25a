"""`shapegate serve`: the HTTP service and its registry."""

from typing import Any

import click

from ....guards import InputError
from ..server_flags import flag, server_flags


@click.command()
@flag("--port", int, "The port to listen on.", 8000)
@flag("--database", str, "A postgresql:// or sqlite:/// URL.", "a file in the user's data folder", metavar="URL")
@flag("--write-token", str, "The bearer token that may do everything.")
@flag("--read-token", str, "The bearer token that may read and check.")
@flag("--allow-open", bool, "Listen beyond loopback without a token.")
@flag("--max-model-mb", float, "The largest ONNX model, with the weights that an upload drops.", 4096)
@flag("--jobs", int, "Jobs, such as minimizing, that run at once.", "one a core")
@flag("--queue", int, "Jobs that may wait; the next one gets a 503.", 16)
@flag("--job-seconds", float, "The time limit of a job.", 60)
@flag("--job-memory-mb", int, "The memory limit of a job.", 2048)
@server_flags
def command(**flags: Any) -> None:
    """Start the HTTP service and its contract registry.

    Each flag can be a variable instead, such as SHAPEGATE_WRITE_TOKEN.
    """
    from ...api import create_app
    from ...server.hosts import is_loopback
    from ...server.runner import run
    from ...settings import ServiceSettings

    settings = ServiceSettings.from_flags(**flags)
    if not (is_loopback(settings.host) or settings.write_token or settings.read_token or settings.allow_open):
        raise InputError(
            f"on {settings.host}, anyone on the network could change the contracts; "
            "set SHAPEGATE_WRITE_TOKEN, or pass --allow-open"
        )
    run(create_app, settings)
