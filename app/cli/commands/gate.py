"""`shapegate gate`: a proxy that checks requests before a model server gets them."""

import os
import pickle
import signal
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click

from ...sources import SourceOptions, is_contract
from ..contracts import SOURCE_HELP, read_contracts
from ..options import repeated, source_options
from ..server_flags import flag, server_flags


@click.command(epilog=SOURCE_HELP)
@flag("--upstream", str, "The model server.", metavar="URL")
@flag("--models", str, "A Triton model repository, whose models to follow.", metavar="DIR")
@repeated("--contract", metavar="MODEL=SOURCE", help="A model's contract, or the model itself. MODEL:2 is one version.")
@flag("--database", str, "A registry's database, whose contracts to follow.", metavar="URL")
@flag("--port", int, "The port to listen on.", 8080)
@flag("--grpc-upstream", str, "The model server's gRPC address.", metavar="HOST:PORT")
@flag("--grpc-port", int, "The port to listen on for gRPC.")
@flag("--shadow", bool, "Only count and log what would be refused.")
@flag("--allow-unknown", bool, "Pass requests for models without a contract, unchecked.")
@flag("--allow-shared-memory", bool, "Let clients register shared memory, whose values cannot be checked.")
@repeated("--pass-path", metavar="PATH", help="One more path or gRPC method to pass unchecked.")
@flag("--cache", str, "Where the contracts of --models are kept.", "the user's cache", metavar="DIR")
@flag("--upstream-seconds", float, "The time that the model server gets to answer.", 60)
@flag("--max-requests", int, "Requests at the model server at once; the next gets a 503.", 256)
@server_flags
@source_options()
def command(options: SourceOptions, **flags: Any) -> None:
    """Stand in front of Triton, KServe or MLServer, and refuse the requests that a contract does not admit.

    Each flag, but those on how a source is read, can be a variable instead, such as SHAPEGATE_UPSTREAM.
    """
    from ...gate.application import FILES_VARIABLE, Gate
    from ...gate.following.files import ContractFiles
    from ...server.runner import run
    from ...settings import GateSettings

    settings = GateSettings.from_flags(**flags)

    def read(paths: list[str]) -> list[Any]:
        are_for_models = settings.models and all(Path(path).is_file() and is_contract(Path(path)) for path in paths)
        return read_contracts(paths, SourceOptions() if are_for_models else options)

    files = ContractFiles.read(settings.contract, read, options)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # people send it for a reload, which happens anyway
    if settings.workers == 1:
        run(partial(Gate, files=files), settings)
        return
    # Each contract is made once, and every process loads that one.
    with tempfile.TemporaryDirectory(prefix="shapegate-contracts-") as folder:
        (path := Path(folder, "files")).write_bytes(pickle.dumps(files))
        os.environ[FILES_VARIABLE] = str(path)
        try:
            run(Gate, settings)
        finally:
            del os.environ[FILES_VARIABLE]
