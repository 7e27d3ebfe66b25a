"""shapegate's side of each measurement. These run in a worker process."""

from pathlib import Path

from measuring import Run, measured

from shapegate.app.json_text import json_text
from shapegate.app.memory import relax_collector
from shapegate.frontends import read
from shapegate.guards import minimize


def prepare() -> None:
    relax_collector()  # as the command does


def minimize_file(path: Path, z3: bool) -> Run:
    """All that `shapegate minimize --json` does for one file. The value is the line that it prints."""
    return measured(lambda: json_text({"source": str(path)} | minimize(read(path), z3=z3).to_json()))


def idle() -> Run:
    return measured(lambda: None)
