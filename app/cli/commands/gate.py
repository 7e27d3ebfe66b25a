"""`shapegate gate`: a proxy that checks requests before a model server gets them."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click

from ...sources import SourceOptions
from ..contracts import SOURCE_HELP, read_contracts
from ..options import repeated, source_options
from ..server_flags import flag, server_flags


@click.command(epilog=SOURCE_HELP)
@flag("--upstream", str, "The model server.", metavar="URL")
@repeated("--contract", metavar="MODEL=SOURCE", help="A model's contract, or the model itself.")
@flag("--database", str, "A registry's database, whose contracts to follow.", metavar="URL")
@flag("--port", int, "The port to listen on.", 8080)
@flag("--shadow", bool, "Only count and log what would be refused.")
@flag("--allow-unknown", bool, "Pass requests for models without a contract, unchecked.")
@repeated("--pass-path", metavar="PATH", help="One more path to pass unchecked.")
@flag("--upstream-seconds", float, "The time that the model server gets to answer.", 60)
@flag("--max-requests", int, "Requests at the model server at once; the next gets a 503.", 256)
@server_flags
@source_options()
def command(options: SourceOptions, **flags: Any) -> None:
    """Stand in front of Triton, KServe or MLServer, and refuse the requests that a contract does not admit.

    Each flag, but those on how a source is read, can be a variable instead, such as SHAPEGATE_UPSTREAM.
    """
    from ...gate.application import Gate, contract_files
    from ...server.runner import run
    from ...settings import GateSettings

    settings = GateSettings.from_flags(**flags)
    files = contract_files(settings.contract)
    contracts = dict(zip(files, read_contracts(list(files.values()), options), strict=True))
    if settings.workers == 1:
        run(partial(Gate, given=contracts), settings)
        return
    # Each contract is made once, and every process loads that one.
    with tempfile.TemporaryDirectory(prefix="shapegate-contracts-") as folder:
        settings.contract = []
        for number, (model, contract) in enumerate(contracts.items()):
            contract.save(path := Path(folder, f"{number}.json"))
            settings.contract.append(f"{model}={path}")
        run(Gate, settings)
