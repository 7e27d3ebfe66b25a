"""The guard of each version in a Triton repository, from the folders and from what the server says."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ....frontends.triton.config import ModelConfig, Step
from ....frontends.triton.repository import model_folders, onnx_file, stored_config, version_numbers
from ....frontends.triton.requests import CONFIG
from ....frontends.triton.serving import Stage
from ....guards import InputError
from ....guards.contracts import Contract
from ....guards.digests import digest_of
from ...errors import EXPECTED
from ..directory import Versions
from ..guard import Guard, warn_of_doubts
from .jobs import Job, Jobs
from .making import Maker
from .server_state import ServerState
from .stamps import Stamp, files_beside, stamp_of

log = logging.getLogger("shapegate.gate")

_CONTRACT = "contract.json"


class _PendingError(InputError):
    def __init__(self) -> None:
        super().__init__("it is being made; try again shortly")


class _Model(NamedTuple):
    folder: Path
    config: ModelConfig | str  # as stored, or what is wrong with it
    stamp: Stamp
    versions: list[int]


class Repository:
    """Contracts that are `named` come before the repository's files."""

    def __init__(
        self, folder: Path, named: Mapping[str, Contract], server: ServerState, maker: Maker, jobs: Jobs
    ) -> None:
        self._folder, self._named, self._server, self._maker, self._jobs = folder, named, server, maker, jobs
        self._models: dict[str, _Model] = {}
        self._found: dict[tuple[str, int], Guard | InputError] = {}
        self.failures: dict[str, str] = {}

    @property
    def is_pending(self) -> bool:
        return any(isinstance(found, _PendingError) for found in self._found.values())

    def scan(self) -> set[str]:
        """Reads the folders, and returns the models whose configs matter. Triton may outlive a model's folder."""
        known = self._models
        self._models = {name: self._scanned(name, folder) for name, folder in model_folders(self._folder).items()}
        for name in known.keys() - self._models.keys():
            if name in self._server.ready:
                self._models[name] = known[name]._replace(versions=[])
        return {*self._models, *(step.model for config in self._server.configs.values() for step in config.steps)}

    def guards(self) -> dict[str, Versions]:
        """Starts the making of those that are missing or out of date, which serve until it ends."""
        self._found, failures = {}, {}
        followed: dict[str, Versions] = {name: {} for name in self._models}
        for name, versions in followed.items():
            for number in self._versions(name):
                found = self._guard(name, number)
                if isinstance(found, InputError):
                    if not isinstance(found, _PendingError):
                        failures[f"{name}:{number}"] = str(found)
                    found = f"version {number} of the model {name!r} has no contract: {found}"
                versions[str(number)] = found
            picked = self._picked(name)
            if picked is None:
                config = self._models[name].config
                failures[name] = config if isinstance(config, str) else "it has no version to serve"
            versions[""] = (
                f"the model {name!r} has no contract: {failures[name]}" if picked is None else versions[str(picked)]
            )
        for name, reason in failures.items() - self.failures.items():
            log.error("a model has no contract, so its requests are refused", extra={"model": name, "reason": reason})
        self.failures = failures
        return followed

    def _scanned(self, name: str, folder: Path) -> _Model:
        known, stamp = self._models.get(name), stamp_of(folder / CONFIG)
        versions: list[int] = []
        try:
            versions = version_numbers(folder)
            return _Model(
                folder, known.config if known and known.stamp == stamp else stored_config(folder), stamp, versions
            )
        except InputError as error:
            log.warning("cannot read a model's config", extra={"model": name, "reason": str(error)})
            return _Model(folder, str(error), stamp, versions)
        except OSError as error:
            return _Model(folder, f"its folder cannot be read: {error.strerror}", (0,), versions)

    def _versions(self, name: str) -> list[int]:
        """Those that Triton serves, and those that it will once it loads the model again."""
        model = self._models.get(name)
        stored = [] if model is None or isinstance(model.config, str) else model.config.served(model.versions)
        return sorted({*stored, *self._server.ready.get(name, ())})

    def _picked(self, name: str) -> int | None:
        return max(self._server.ready.get(name) or self._versions(name), default=None)

    def _guard(self, name: str, number: int) -> Guard | InputError:
        if (name, number) not in self._found:
            self._found[name, number] = InputError("it is a step of itself")
            try:
                self._found[name, number] = self._served(name, number)
            except _PendingError as error:
                self._found[name, number] = error
            except (*EXPECTED, OSError) as error:
                self._found[name, number] = InputError(str(error))
        return self._found[name, number]

    def _served(self, name: str, number: int) -> Guard:
        model, in_force = self._models.get(name), name in self._server.configs
        config = self._server.configs.get(name) or (model.config if model else "it is not in the repository")
        if isinstance(config, str):
            raise InputError(config)
        own = self._own_contract(name, number, config)
        if own is not None:
            stages, repeats_config = [Stage(f"{name}:{number}", own)], False
        else:
            steps = [self._step(step) for step in config.steps]
            stages = [Stage(step.model, guard.contract) for step, guard in zip(config.steps, steps, strict=True)]
            repeats_config = all(guard.repeats_config for guard in steps)
        # A contract that is given for an ensemble is one for the whole of it.
        config = replace(config, steps=()) if own is not None else config

        def make() -> Guard:
            guard = Guard(self._maker.served(config, stages, in_force), config, repeats_config).warmed()
            log.info("loaded a contract", extra={"model": name, "version": number, "basis": guard.contract.basis})
            warn_of_doubts(f"{name}:{number}", guard.contract)
            return guard

        return _outcome(self._jobs.run(("served", name, number), (config, in_force, stages), make))

    def _step(self, step: Step) -> Guard:
        number = self._picked(step.model) if step.version < 0 else step.version
        guard = InputError("it has no version to serve") if number is None else self._guard(step.model, number)
        if isinstance(guard, InputError):
            raise guard if isinstance(guard, _PendingError) else InputError(f"its step {step.model}: {guard}")
        return guard

    def _own_contract(self, name: str, number: int, config: ModelConfig) -> Contract | None:
        """None if there is only the config."""
        named = self._named.get(f"{name}:{number}") or self._named.get(name)
        if named is not None or name not in self._models:
            return named
        model, job_name = self._models[name], ("own", name, number)
        if number not in model.versions:
            if not self._jobs.knows(("served", name, number)):
                raise InputError("its folder is not in the repository")
            job = self._jobs.kept(job_name)
            return None if job.started is None else _outcome(job)
        folder = model.folder / str(number)
        source = onnx_file(folder, config)
        for path in (folder / _CONTRACT, model.folder / _CONTRACT):
            if path.is_file():
                job = self._jobs.run(job_name, (path, stamp_of(path)), partial(_supplied, path, source))
                return job.result or _outcome(job)
        if source is None:
            return None
        stamps = [(path, stamp_of(path)) for path in (source, *files_beside(source))]
        return _outcome(self._jobs.run(job_name, stamps, partial(self._maker.from_model, source)))


def _outcome(job: Job) -> Any:
    if job.failure is not None:
        raise InputError(job.failure)
    if job.result is None:
        raise _PendingError
    return job.result


def _supplied(path: Path, model: Path | None) -> Contract:
    try:
        contract = Contract.load(path)
    except InputError as error:
        log.error("cannot read a contract; any earlier one stays", extra={"file": str(path), "reason": str(error)})
        raise InputError(f"{_CONTRACT}: {error}") from None
    if model is not None and contract.digest not in (None, digest_of(model)):
        log.warning("a contract was made from another file than the model beside it", extra={"file": str(path)})
    return contract
