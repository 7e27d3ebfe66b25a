"""shapegate's side of each measurement. These run in a worker process."""

import json
from pathlib import Path
from typing import Any

from measuring import Run, measured

from shapegate.app.json_text import json_text
from shapegate.app.memory import relax_collector
from shapegate.frontends import parse, parse_condition, read
from shapegate.guards import entails, minimize


def prepare() -> None:
    relax_collector()  # as the command does


def minimize_file(path: Path, z3: bool) -> Run:
    """All that `shapegate minimize --json` does for one file. The value is the line that it prints."""
    return measured(lambda: json_text({"source": str(path)} | minimize(read(path), z3=z3).to_json()))


def answer_claim(question: dict[str, Any]) -> Run:
    def work() -> dict[str, Any]:
        trace = parse(json.dumps({"symbols": question["symbols"], "asserts": question["assume"]}))
        return entails(trace, parse_condition(question["claim"], trace)).to_json()

    return measured(work)


def idle() -> Run:
    return measured(lambda: None)
