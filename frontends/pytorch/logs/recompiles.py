"""Reads TORCH_LOGS=recompiles, and the warning that a function hit the limit on recompiles."""

import re
from dataclasses import dataclass, field

from ....guards.complaints import Recompile, Recompiles
from .failures import Failure, causes_of, failure_of, static_axes
from .lines import compile_id, process_of

_HEADING = re.compile(r"Recompiling function (?P<name>\S+) in (?P<place>.+?:[0-9]+)")
_LIMIT = re.compile(r"hit config\.(?P<limit>\w+_limit \([0-9]+\))")
_LIMITED = re.compile(r"function: '(?P<name>[^']*)' \((?P<place>.+:[0-9]+)\)")
_ITEM = re.compile(r"(?:(?:^|\s)- |last reason: )(?:(?P<id>[0-9]+/[0-9]+(?:_[0-9]+)?): )?(?P<text>.*)")
_TAG = re.compile(r"\[__recompiles(?:_verbose)?\]")
_STACK = re.compile(r"User stack trace:|\s")
_RUN_TOGETHER = re.compile(r"\\n|\s(?=- (?:[0-9]+/[0-9]+: |tensor '))")
_UNNAMED = ("a function", "its heading is not in the paste")


@dataclass
class _Attempt:
    id: str | None
    line: int
    failures: list[Failure] = field(default_factory=list)


@dataclass
class _Function:
    attempts: list[_Attempt] = field(default_factory=list)
    limit: str | None = None


@dataclass
class _Process:
    rank: str | None
    functions: dict[tuple[str, str], _Function] = field(default_factory=dict)
    current: _Attempt | None = None  # whose failures are being listed
    is_verbose: bool = False
    limit: str | None = None  # one that awaits its function

    def start(self, function: tuple[str, str], line: str, number: int) -> None:
        self.current, self.is_verbose = _Attempt(compile_id(line)[0], number), False
        self.functions.setdefault(function, _Function()).attempts.append(self.current)

    def read(self, line: str, number: int) -> None:
        if heading := _HEADING.search(line):
            self.start((heading["name"], heading["place"]), line[: heading.start()], number)
        elif limit := _LIMIT.search(line):
            self.limit = limit["limit"]
            self.current = None
        elif self.limit and (limited := _LIMITED.search(line)):
            function = self.functions.setdefault(key := (limited["name"], limited["place"]), _Function())
            function.limit, self.limit = self.limit, None
            if not function.attempts:  # the warning comes without TORCH_LOGS too
                self.start(key, line[: limited.start()], number)
        elif re.search(r"guard [0-9]+ failures:", line):
            self.is_verbose = True
        elif item := _ITEM.search(line, tag.end() if (tag := _TAG.search(line)) else 0):
            self._read_item(item, line, number, is_tagged=tag is not None)
        elif not _TAG.search(line) and "triggered by" not in line and re.search(r"\w", line):
            self.current = self.current if self.current and not self.current.failures else None

    def _read_item(self, item: re.Match[str], line: str, number: int, is_tagged: bool) -> None:
        text, prefix = item["text"], line[: item.start()]
        if not text or _STACK.match(text):
            return
        is_sure = is_tagged or item["id"] or text.startswith("tensor '") or "last reason" in item[0]
        if self.current is None or compile_id(prefix)[0] not in (None, self.current.id):
            if not is_sure or "last reason" in item[0] or not (is_tagged or text.startswith("tensor '")):
                return
            self.start(_UNNAMED, prefix, number)
        assert self.current is not None
        if is_sure or not any(failure.against for failure in self.current.failures):
            parts = re.split(r"; (?![^(]*\))", text) if self.is_verbose else [text]
            self.current.failures += [failure_of(part, item["id"]) for part in parts]


def recompiles_in(lines: list[str]) -> list[Recompiles]:
    process = _Process(None)
    processes: dict[str | None, _Process] = {None: process}
    for number, whole in enumerate(lines, 1):
        if "[__guards]" in whole:
            continue
        if key := process_of(whole[:200]):
            process = processes.setdefault(key, _Process(key))
        for line in _RUN_TOGETHER.split(whole) if "Recompiling function" in whole else (whole,):
            process.read(line[:4000].rstrip(), number)
    active = [process for process in processes.values() if process.functions]
    return [
        _summary(name + f" in {_label(process.rank)}" * (len(active) > 1), place, function)
        for process in active
        for (name, place), function in process.functions.items()
    ]


def _label(process: str | None) -> str:
    return f"process {process}" if (process or "").isdigit() else process or "another process"


def _summary(name: str, place: str, function: _Function) -> Recompiles:
    everything = [failure for attempt in function.attempts for failure in attempt.failures]
    static = static_axes(everything)
    seen: set[tuple[str, str]] = set()
    recompiles = []
    for attempt in function.attempts:
        failures = sorted(attempt.failures, key=lambda failure: failure.topic in seen)
        seen.update(failure.topic for failure in failures)
        recompiles.append(Recompile(attempt.id, attempt.line, causes_of(failures, place, static)))
    return Recompiles(name, place, recompiles, list(static.values()), function.limit)
