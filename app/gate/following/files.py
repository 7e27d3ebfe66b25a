"""The contracts that `--contract` names."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ....guards import InputError
from ....guards.contracts import Contract
from ...errors import EXPECTED
from ...sources import SourceOptions
from ..guard import prepare
from ..routes import is_model_name
from .jobs import Jobs
from .making import Maker
from .stamps import Stamp, stamp_of

log = logging.getLogger("shapegate.gate")


@dataclass
class ContractFiles:
    """`options` say how a source is read. A file that can no longer be read leaves its last contract in force."""

    contracts: dict[str, Contract]
    options: SourceOptions = field(default_factory=SourceOptions)
    _read_at: dict[str, tuple[Path, Stamp]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, assignments: list[str], read: Callable[[list[str]], list[Contract]], options: SourceOptions
    ) -> "ContractFiles":
        files = _by_model(assignments)
        read_at = {model: (Path(name), stamp_of(Path(name))) for model, name in files.items() if Path(name).is_file()}
        return cls(dict(zip(files, read(list(files.values())), strict=True)), options, read_at)

    def refresh(self, maker: Maker, jobs: Jobs) -> None:
        for model, (path, first) in self._read_at.items():
            stamp = stamp_of(path)
            if stamp != first or jobs.kept(model).started is not None:
                jobs.run(model, stamp, partial(self._read_again, model, path, maker))

    def _read_again(self, model: str, path: Path, maker: Maker) -> None:
        try:
            contract = maker.from_file(path)
        except EXPECTED as error:
            log.error("cannot read a contract; the earlier one stays", extra={"model": model, "reason": str(error)})
            raise
        prepare(model, contract)
        self.contracts[model] = contract
        log.info("loaded a contract", extra={"model": model})


def _by_model(assignments: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for assignment in assignments:
        model, _, path = assignment.partition("=")
        if not path or not is_model_name(model):
            raise InputError(f"--contract takes MODEL=FILE, with a name that can be part of a path, not {assignment!r}")
        if model in files:
            raise InputError(f"the model {model!r} is given two contracts")
        files[model] = path
    return files
