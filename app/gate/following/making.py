"""Makes contracts in other processes, so that no model can slow or end the gate, and keeps them on disk by digest."""

import hashlib
import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pebble
from filelock import FileLock

from ....frontends.triton.config import ModelConfig
from ....frontends.triton.serving import Stage, served_contract
from ....guards import InputError, LimitError
from ....guards.contracts import Contract
from ...errors import UnavailableError
from ...memory import relax_collector
from ...server.orphans import end_with_parent
from ...sources import SourceOptions, is_contract
from .stamps import content_names

log = logging.getLogger("shapegate.gate")

MAX_SECONDS = 600
_PROCESSES = 2  # so that one slow model holds up no other
_NICENESS = 10
_PACKAGE = Path(__file__).parents[3]


class Maker:
    """Its methods block, and threads may share it."""

    def __init__(self, folder: Path, options: SourceOptions) -> None:
        self._folder, self._options = folder, options
        self._pool: pebble.ProcessPool | None = None
        self._pool_lock = threading.Lock()

    def from_file(self, path: Path) -> Contract:
        """The file is a contract, or a source to make one from."""
        return Contract.load(path) if is_contract(path) else self._made(self._options.contract, path)

    def from_model(self, path: Path) -> Contract:
        """For an ONNX model in a folder of its own."""
        return self._cached([content_names(path), self._options], _of_model, path, self._options)

    def served(self, config: ModelConfig, stages: list[Stage], in_force: bool) -> Contract:
        key = [config, in_force, [(title, contract.to_text()) for title, contract in stages]]
        return self._cached(key, _served, config, stages, in_force)

    def rest(self) -> None:
        """Ends the processes and their work. The next contract starts others."""
        with self._pool_lock:
            pool, self._pool = self._pool, None
        if pool is not None:
            pool.stop()
            pool.join()

    def _cached(self, key: list[Any], make: Callable[..., Contract], *args: Any) -> Contract:
        path = self._folder / f"{hashlib.sha256(ascii([_code_digest(), key]).encode()).hexdigest()}.json"
        with ExitStack() as stack:
            with suppress(OSError):
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(path.with_suffix(".lock")))  # the gate's other processes want it too
            with suppress(InputError):
                return Contract.load(path)
            contract = self._made(make, *args)
            try:
                contract.save(path)
            except OSError as error:
                log.warning("cannot cache a contract; see --cache", extra={"reason": str(error)})
            return contract

    def _made(self, make: Callable[..., Contract], *args: Any) -> Contract:
        with self._pool_lock:
            if self._pool is None:
                context: Any = multiprocessing.get_context("spawn")  # gRPC does not survive a fork
                self._pool = pebble.ProcessPool(_PROCESSES, initializer=_prepare, context=context)
            future = self._pool.schedule(make, list(args), timeout=MAX_SECONDS)
        try:
            return future.result()
        except TimeoutError:
            raise LimitError(f"making it took more than {MAX_SECONDS} seconds; supply a contract.json") from None
        except (pebble.ProcessExpired, MemoryError):
            raise UnavailableError("the process that made it died, perhaps for want of memory") from None


@cache
def _code_digest() -> str:
    """A contract that other code made may have a fault that this code has not."""
    files = sorted(path for part in ("solver", "guards", "frontends") for path in (_PACKAGE / part).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _prepare() -> None:
    end_with_parent()
    relax_collector()
    if sys.platform != "win32":
        os.nice(_NICENESS)


def _of_model(path: Path, options: SourceOptions) -> Contract:
    return replace(options, format="onnx").contract(path)


def _served(config: ModelConfig, stages: list[Stage], in_force: bool) -> Contract:
    return served_contract(config, stages, in_force=in_force)
