"""Reads TORCH_LOGS=recompiles, and the warning that a function hit the limit on recompiles."""

import re
from dataclasses import dataclass, field

from ....guards.complaints import Recompile, Recompiles
from ..references import is_in_torch
from .changes import changed_guards, first_place
from .failures import Failure, causes_of, failure_of, static_axes
from .lines import Compilation, compile_id, process_of

_SIGN = re.compile(r"Recompiling f|__recompiles|hit config|' \w+ mismatch")
_HEADING = re.compile(r"Recompiling function (?P<name>\S+) in (?P<place>.+?:[0-9]+)")
_LIMIT = re.compile(r"hit config\.(?P<limit>\w+_limit \([0-9]+\))")
_LIMITED = re.compile(r"function: '(?P<name>[^']*)' \((?P<place>.+:[0-9]+)\)")
_ITEM = re.compile(r"(?:(?:^|\s)- |last reason: )(?:(?P<id>[0-9]+/[0-9]+(?:_[0-9]+)?): )?(?P<text>.*)")
_TAG = re.compile(r"\[__recompiles(?:_verbose)?\]")
_STACK = re.compile(r"User stack trace:|\s")
_FRAME = re.compile(r'File "(.*)", line ([0-9]+), in (\S+)')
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
    is_in_own_frame: bool = False  # of a failure's stack, so that the next line is its code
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
            self._read_stack(text)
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

    def _read_stack(self, text: str) -> None:
        """The last frame outside PyTorch, with its code, says more than the guard's comment."""
        if self.current is None or not self.current.failures:
            return
        failures = self.current.failures
        if frame := _FRAME.search(text):
            self.is_in_own_frame = not is_in_torch(frame[1])
            if self.is_in_own_frame:
                failures[-1] = failures[-1]._replace(place="{}:{} in {}".format(*frame.groups()), code=None)
        elif self.is_in_own_frame:
            failures[-1], self.is_in_own_frame = failures[-1]._replace(code=text.strip() or None), False


def recompiles_in(lines: list[str], compilations: list[Compilation]) -> list[Recompiles]:
    process = _Process(None)
    processes: dict[str | None, _Process] = {None: process}
    for number, whole in enumerate(lines if any(map(_SIGN.search, lines)) else (), 1):
        if "[__guards]" in whole:
            continue
        if key := process_of(whole[:200]):
            process = processes.setdefault(key, _Process(key))
        for line in _RUN_TOGETHER.split(whole) if "Recompiling function" in whole else (whole,):
            process.read(line[:4000].rstrip(), number)
    _add_unexplained(compilations, processes)
    active = [process for process in processes.values() if process.functions]
    return [
        _summary(name + f" in {_label(process.rank)}" * (len(active) > 1), place, function)
        for process in active
        for (name, place), function in process.functions.items()
    ]


def _add_unexplained(compilations: list[Compilation], processes: dict[str | None, _Process]) -> None:
    """Without TORCH_LOGS=recompiles, a recompile's causes are where its guards differ from the one's before."""
    attempts = [(p, key, a) for p in processes.values() for key, each in p.functions.items() for a in each.attempts]
    explained = {attempt.id for _, _, attempt in attempts}
    frames = {(attempt.id or "").rpartition("/")[0]: (process, key) for process, key, attempt in attempts}
    latest: dict[str, Compilation] = {}
    for each in compilations:
        if each.id is None or not each.tree or each.rank != compilations[0].rank:
            continue
        frame, _, count = each.id.rpartition("/")
        earlier, latest[frame] = latest.get(frame), each
        if earlier is not None and count != "0" and each.id not in explained:
            place, _, name = (first_place(earlier) or "").rpartition(" in ")
            process, key = frames.setdefault(frame, (processes[None], (name, place) if name else _UNNAMED))
            failures = [failure_of(text, earlier.id) for text in changed_guards(earlier, each)]
            attempts_of_function = process.functions.setdefault(key, _Function()).attempts
            attempts_of_function.append(_Attempt(each.id, each.tree[0].line, failures))
            attempts_of_function.sort(key=lambda attempt: attempt.line)


def _label(process: str | None) -> str:
    return f"process {process}" if (process or "").isdigit() else process or "another process"


def _summary(name: str, place: str, function: _Function) -> Recompiles:
    everything = [failure for attempt in function.attempts for failure in attempt.failures]
    static = static_axes(everything)
    seen: set[tuple[str, ...]] = set()
    recompiles = []
    for attempt in function.attempts:
        recompiles.append(Recompile(attempt.id, attempt.line, causes_of(attempt.failures, place, static, seen)))
        seen.update(failure.detail for failure in attempt.failures)
    return Recompiles(name, place, recompiles, list(static.values()), function.limit)
