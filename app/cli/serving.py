"""The commands that start a server."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 8000,
) -> None:
    """Start the HTTP service."""
    import uvicorn

    from ..api import create_app

    uvicorn.run(create_app(), host=host, port=port)
