"""The commands that start a server. The defaults, and the variable for each flag, are in `settings.py`."""

from typing import Annotated, Any

import typer

from ...guards import InputError

commands = typer.Typer()


def _flag(help: str, default: object = None, *names: str, metavar: str | None = None) -> Any:
    """None stands for a flag that is not given, so that its variable can apply."""
    return typer.Option(*names, help=help if default is None else f"{help}  [default: {default}]", metavar=metavar)


Host = Annotated[str | None, _flag("The address to listen on.", "127.0.0.1")]
Processes = Annotated[int | None, _flag("Server processes that share the port.", 1)]
MaxBody = Annotated[float | None, _flag("The largest request body.", 64)]
Buffer = Annotated[float | None, _flag("Memory for request bodies; past it, large ones wait.", 256)]
BodySeconds = Annotated[float | None, _flag("The time in which a body must arrive.", 60)]
ShutdownSeconds = Annotated[int | None, _flag("The time that requests get to finish at shutdown.", 25)]
LogLevel = Annotated[str | None, _flag("debug (with a line for each request), info, warning or error.", "info")]


@commands.command()
def serve(
    context: typer.Context,
    host: Host = None,
    port: Annotated[int | None, _flag("The port to listen on.", 8000)] = None,
    database: Annotated[
        str | None, _flag("A postgresql:// or sqlite:/// URL.", "a file in the user's data folder", metavar="URL")
    ] = None,
    write_token: Annotated[str | None, _flag("The bearer token that may do everything.")] = None,
    read_token: Annotated[str | None, _flag("The bearer token that may read and check.")] = None,
    allow_open: Annotated[bool | None, _flag("Listen beyond loopback without a token.", None, "--allow-open")] = None,
    workers: Processes = None,
    jobs: Annotated[int | None, _flag("Jobs, such as minimizing, that run at once.", "one a core")] = None,
    queue: Annotated[int | None, _flag("Jobs that may wait; the next one gets a 503.", 16)] = None,
    job_seconds: Annotated[float | None, _flag("The time limit of a job.", 60)] = None,
    job_memory_mb: Annotated[int | None, _flag("The memory limit of a job.", 2048)] = None,
    max_body_mb: MaxBody = None,
    buffer_mb: Buffer = None,
    body_seconds: BodySeconds = None,
    shutdown_seconds: ShutdownSeconds = None,
    log_level: LogLevel = None,
) -> None:
    """Start the HTTP service and its contract registry.

    Each flag can be a variable instead, such as SHAPEGATE_WRITE_TOKEN.
    """
    from ..api import create_app
    from ..server.runner import is_loopback, run
    from ..settings import ServiceSettings

    settings = ServiceSettings.from_flags(**context.params)
    if not (is_loopback(settings.host) or settings.write_token or settings.read_token or settings.allow_open):
        raise InputError(
            f"on {settings.host}, anyone on the network could change the contracts; "
            "set SHAPEGATE_WRITE_TOKEN, or pass --allow-open"
        )
    run(create_app, settings)


@commands.command()
def gate(
    context: typer.Context,
    upstream: Annotated[str | None, _flag("The model server.", metavar="URL")] = None,
    contract: Annotated[list[str] | None, _flag("A model's contract. Repeatable.", metavar="MODEL=FILE")] = None,
    database: Annotated[str | None, _flag("A registry's database, whose contracts to follow.", metavar="URL")] = None,
    host: Host = None,
    port: Annotated[int | None, _flag("The port to listen on.", 8080)] = None,
    shadow: Annotated[bool | None, _flag("Only count and log what would be refused.", None, "--shadow")] = None,
    allow_unknown: Annotated[
        bool | None, _flag("Pass requests for models without a contract, unchecked.", None, "--allow-unknown")
    ] = None,
    pass_path: Annotated[
        list[str] | None, _flag("One more path to pass unchecked. Repeatable.", metavar="PATH")
    ] = None,
    upstream_seconds: Annotated[float | None, _flag("The time that the model server gets to answer.", 60)] = None,
    max_requests: Annotated[
        int | None, _flag("Requests at the model server at once; the next gets a 503.", 256)
    ] = None,
    workers: Processes = None,
    max_body_mb: MaxBody = None,
    buffer_mb: Buffer = None,
    body_seconds: BodySeconds = None,
    shutdown_seconds: ShutdownSeconds = None,
    log_level: LogLevel = None,
) -> None:
    """Stand in front of Triton, KServe or MLServer, and refuse the requests that a contract does not admit.

    Each flag can be a variable instead, such as SHAPEGATE_UPSTREAM.
    """
    from ..gate.application import Gate
    from ..server.runner import run
    from ..settings import GateSettings

    run(Gate, GateSettings.from_flags(**context.params))
