"""Finds PyTorch's messages in a log, whatever stands before and between them, and sorts them by compilation."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ....guards import InputError
from ..references import AMBIENT, SOURCE, slot_of
from .wrapping import with_violations_unwrapped

TENSOR = re.compile(
    r"check_tensor\((?P<source>.+?), (?P<type>\w+), DispatchKeySet\([^)]*\), (?P<dtype>torch\.\w+), .*?"
    r"size=\[(?P<sizes>[^]]*)\], stride=\[(?P<strides>[^]]*)\]\)"
)
_RANGE = r"\[(?P<low>-?\w+), (?P<high>-?\w+)\]"
_MESSAGES = {
    kind: re.compile(pattern)
    for kind, pattern in {
        "environment": r"create_env$",
        "symbol": rf"create_symbol (?P<name>\w+) = (?P<value>\S+) for (?P<source>\S.*?) {_RANGE}(?P<place>.*)",
        "duck": r"create_symbol (?P<name>\w+) duck sized (?P<source>.+)",
        "unbacked": rf"create_unbacked_sym(?:int|bool) (?P<name>\w+) {_RANGE}(?P<place>.*)",
        "range": rf"constrain_symbol_range (?P<name>\w+) {_RANGE}",
        "rename": r"set_replacement (?P<name>u\d+) = (?P<other>u\d+) \(rename_unbacked_to\)",
        "tracked": r"track_symint (?P<source>\S+) (?P<text>.+?) (?:None|\w+Constraint\(.*)$",
        "guard": r"(?P<when>eval|runtime_assert) (?P<suppressed>\[guard suppressed\] )?(?:\(forcing_spec\) )?"
        r"(?P<text>.+?) \[guard added\](?P<place>.*)",
        "end": r"produce_guards$",
        "tree": r"TREE_GUARD_MANAGER:",
        "leaf": r"\+- (?P<kind>[A-Z_]+): (?P<text>.*)",
        "tree end": r"Guard eval latency",
        "error": r"Constraints violated \(|Specializations unexpectedly required \(",
        "violation": r"(?P<text>(?:Not all values of|The values of|You marked \S.* as dynamic but"
        r"|solving the guards generated for|Received user-specified dim hint|\w+ = L\[\S+ must be specialized) .*)",
        "fixes": r"Suggested fixes:",
        "program": r"ExportedProgram:$",
        "placeholders": r"def forward\(self(?P<text>.*)\)(?: -> .*)?:$",
        "user input": r"(?P<name>\w+): USER_INPUT$",
    }.items()
}
_START = re.compile(
    r"\b(?:create_(?:env|symbol|unbacked_sym)|constrain_symbol_range|set_replacement|track_symint|eval |runtime_assert "
    r"|produce_guards|TREE_GUARD_|Guard eval |Constraints violated|Not all values of|The values of|You marked"
    r"|Specializations unexp|solving the guards|Received user-specified dim|\w++ = L\[\S++ must be specialized"
    r"|Suggested fixes|ExportedProgram:|def forward\(|\w++: USER_INPUT)|\+- "
)
_CUT_OFF = re.compile(
    r"symbolic_shapes\.py:\d+\](?: \[[^]]*\])? "
    r"(?:(?:eval|runtime_assert) (?!.*\[(?:trivial|statically known)\])|create_symbol (?:s\d+|$))|\[guard added\]"
    r"|\[__guards\] \+-?(?: L[A-Z_]*:?)?$"
)
_FIX = re.compile(r"(?<![\w.])(?P<name>\w+) = (?P<text>Dim\(.*\)|[-\w*+ /()]+?)\s*(?:#.*)?$")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RUN_TOGETHER = re.compile(r"\\n|\s(?=- (?:Not all values|The values|You marked)|Suggested fixes:)")
_RANK = re.compile(r"\[(?:rank|default)(\d+)\]")
_PROCESS = re.compile(r"\d\d:\d\d:\d\d\.\d+ +(\d+) \S+:\d+\]")
_COMPILE_ID = re.compile(r"\[(!?\d+(?:/\d+){1,2}|!\d+)(?:_(\d{1,9}))?\]")
_FLAT = re.compile(r"\[__guards\] (?P<text>\S.*)")
_MAX_PREFIX = 1000
_SYMBOL = re.compile(r"\b[su]\d+\b")


class Message(NamedTuple):
    kind: str
    fields: dict[str, str]
    line: int


@dataclass
class Error:
    """One printing of a constraint violation."""

    violations: list[Message] = field(default_factory=list)
    fixes: list[Message] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # a strict export's `flat_args.0`, to the argument's name


@dataclass
class Printed:
    """The head of a printed `ExportedProgram`."""

    placeholders: Message | None = None
    user_inputs: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Compilation:
    rank: str | None
    id: str | None  # such as 0/1; a non-strict export has none
    attempt: int = 0
    messages: list[Message] = field(default_factory=list)  # of TORCH_LOGS=dynamic
    symbols: dict[str, Message] = field(default_factory=dict)
    finished: bool = False
    tree: list[Message] | None = None  # of TORCH_LOGS=guards
    tree_finished: bool = False
    is_flat: bool = False  # a list, as releases before 2.4 print it, which has no last line
    error: Error | None = None
    printed: Printed | None = None
    dropped: bool = False

    @property
    def is_strict_export(self) -> bool:
        return any("L['flat_args']" in message.fields.get("source", "") for message in self.symbols.values())

    @property
    def is_export(self) -> bool:
        return self.id is None or self.is_strict_export

    @property
    def is_empty(self) -> bool:
        return not (self.symbols or self.tree or self.error or any(m.kind == "guard" for m in self.messages))


def lines_of(text: str) -> list[str]:
    return _COLOUR.sub("", text).replace("\xa0", " ").split("\n")


def process_of(prefix: str) -> str | None:
    """Its rank, such as `rank1`, or else its number."""
    if rank := _RANK.search(prefix):
        return f"rank{rank[1]}"
    return process[1] if (process := _PROCESS.search(prefix)) else None


def compile_id(prefix: str) -> tuple[str | None, int]:
    """Such as `0/1`, and the attempt at it."""
    found = _COMPILE_ID.findall(prefix)
    return (found[-1][0], int(found[-1][1] or 0)) if found else (None, 0)


def compilations_in(lines: list[str]) -> list[Compilation]:
    log = _Log(is_flat=not any("TREE_GUARD_MANAGER" in line or "+- " in line for line in lines))
    for number, whole in enumerate(with_violations_unwrapped(lines), 1):
        if "[__recompiles" in whole:
            continue
        # An error that was quoted as a string, or pasted into a paragraph, has lost its line ends.
        is_quoted = "Constraints violated (" in whole and "\\n" in whole
        whole = whole.replace("\\'", "'") if is_quoted else whole
        for line in _RUN_TOGETHER.split(whole) if "Constraints violated (" in whole else (whole,):
            log.read(line.rstrip(), number)
    return log.result()


@dataclass
class _Process:
    """Processes write to one log at once."""

    rank: str | None
    compilations: list[Compilation] = field(default_factory=list)
    starts_afresh: bool = False  # an environment was created, which may be a mere helper's
    error: Error | None = None  # the one being printed
    in_fixes: bool = False


class _Log:
    def __init__(self, is_flat: bool) -> None:
        self._is_flat = is_flat
        self._all: list[Compilation] = []
        self._printed: list[Printed] = []
        self._processes: dict[str | None, _Process] = {}
        self._process = self._processes[None] = _Process(None)

    def read(self, line: str, number: int) -> None:
        flat = _FLAT.search(line) if self._is_flat else None
        message, prefix = (
            (_flat_message(flat["text"], number), line[: flat.start()]) if flat else _message(line, number)
        )
        if key := process_of(prefix):
            self._process = self._processes.setdefault(key, _Process(key if key.startswith("rank") else None))
        if self._process.in_fixes and message is None and (fix := _FIX.search(line[:_MAX_PREFIX])):
            assert self._process.error is not None
            self._process.error.fixes.append(Message("fix", fix.groupdict(), number))
        elif line and self._process.error is not None and self._process.error.fixes:
            self._process.in_fixes = False
        if message is None:
            if line.endswith("[__guards]") and (last := self._last()) and last.tree:
                last.tree_finished = True
        elif message.kind in ("error", "violation", "fixes"):
            self._read_error(message)
        elif message.kind in ("program", "placeholders", "user input"):
            self._read_program(message)
        else:
            id_, attempt = compile_id(prefix)
            self._process.error, self._process.in_fixes = None, False
            if message.kind in ("tree", "leaf", "tree end"):
                self._read_tree(message, id_, attempt)
            else:
                self._read_dynamic(message, id_, attempt)

    def result(self) -> list[Compilation]:
        for process in self._processes.values():
            _merge_errors(process.compilations)
        found = [each for each in self._all if not each.dropped]
        exports = [each for each in found if each.is_export and each.finished and not each.error]
        exports = exports if len(exports) == len(self._printed) else [e for e in exports if not e.is_empty]
        # Prints and log lines are buffered apart, so only their order says which belong together.
        if len(exports) == len(self._printed):
            for export, printed in zip(exports, self._printed, strict=True):
                export.printed = printed
        return [each for each in found if not each.is_empty]

    def _last(self, id_: str | None = "") -> Compilation | None:
        return next((c for c in reversed(self._process.compilations) if id_ in ("", c.id) and not c.dropped), None)

    def _start(self, id_: str | None, attempt: int = 0) -> Compilation:
        earlier = self._last(id_)
        if earlier is not None and earlier.attempt < attempt and earlier.tree is None:
            earlier.dropped = True  # Dynamo started again, after a graph break for one
        self._all.append(compilation := Compilation(self._process.rank, id_, attempt))
        self._process.compilations.append(compilation)
        self._process.starts_afresh = False
        return compilation

    def _read_tree(self, message: Message, id_: str | None, attempt: int) -> None:
        current = self._last(id_)
        if message.kind == "tree end":
            if current is not None:
                current.tree_finished = True
            return
        is_over = current is not None and (current.tree_finished or (message.kind == "tree" and current.tree))
        if current is None or is_over or current.attempt != attempt or current.error:
            current = self._start(id_, attempt)
        current.tree, current.is_flat = [] if current.tree is None else current.tree, self._is_flat
        if message.kind == "leaf":
            current.tree.append(message)

    def _read_dynamic(self, message: Message, id_: str | None, attempt: int) -> None:
        current = self._current(id_)
        kind, name = message.kind, message.fields.get("name")
        is_over = current is None or current.error is not None or (id_ is not None and current.attempt != attempt)
        if kind == "environment":
            if is_over or current is None or current.id != id_ or current.finished or current.tree is not None:
                self._start(id_, attempt)
            else:
                self._process.starts_afresh = id_ is None
            return
        creates = kind in ("symbol", "unbacked")
        is_new = creates and current is not None and name in current.symbols
        if current is None or is_over or is_new or (kind == "symbol" and self._process.starts_afresh):
            current = self._start(id_, attempt)
        if kind == "end":
            self._finish(current)
        elif kind == "guard":
            if not message.fields["suppressed"]:
                self._owner(current, message).messages.append(message)
        else:
            current.messages.append(message)
            if creates and name:
                current.symbols[name] = message

    def _current(self, id_: str | None) -> Compilation | None:
        """A strict export goes on without its id. A non-strict one never has one, and may call Dynamo meanwhile."""
        last, same = self._last(), self._last(id_)
        if id_ is not None or last is None or last.id is None:
            return same
        return same if same is not None and not same.finished and not same.error and not last.is_strict_export else last

    def _owner(self, current: Compilation, message: Message) -> Compilation:
        """Checking an inner compilation's guards adds guards to the outer one."""
        names = set(_SYMBOL.findall(message.fields["text"]))
        is_check = current.finished and re.search(r"guards\.py:\d+ in check\)", message.fields["place"])
        if not current.symbols or not names <= current.symbols.keys() or is_check:
            for other in reversed(self._process.compilations[-16:]):
                if other is not current and not other.dropped and not other.finished and names <= other.symbols.keys():
                    return other
        return current

    def _finish(self, current: Compilation) -> None:
        if current.id is None and not current.finished:
            for inner in reversed(self._process.compilations):
                if inner is current:
                    break
                inner.dropped = True  # such as the branches of `torch.cond`
        current.finished = True

    def _read_error(self, message: Message) -> None:
        process = self._process
        if message.kind == "fixes":
            process.in_fixes = process.error is not None
            return
        if message.kind == "error" or process.error is None or process.error.fixes:
            process.error, process.in_fixes = Error(), False
            self._start(None).error = process.error
        if message.kind == "violation":
            process.error.violations.append(message)

    def _read_program(self, message: Message) -> None:
        if message.kind == "program":
            self._printed.append(Printed())
        elif self._printed and message.kind == "user input":
            self._printed[-1].user_inputs.append(message.fields["name"])
        elif self._printed and self._printed[-1].placeholders is None:
            self._printed[-1].placeholders = message


def _flat_message(text: str, number: int) -> Message:
    """A line of the flat list, as the leaf that later releases print for it."""
    if text.startswith("GUARDS:"):
        return Message("tree", {}, number)
    code, _, comment = text.partition(" # ")
    is_shape = comment.endswith(AMBIENT) or (not comment and re.search(r"\.(?:size|stride)\(\)\[", code))
    if code.startswith("check_tensor("):
        kind = "TENSOR_MATCH"
    elif (is_shape and re.search(SOURCE, code)) or re.fullmatch(rf"{SOURCE} is {SOURCE}", code.strip()):
        kind = "LAMBDA_GUARD"
    else:
        kind = "EQUALS_MATCH" if " == " in code else "OTHER"
    return Message("leaf", {"kind": kind, "text": text}, number)


def _message(line: str, number: int) -> tuple[Message | None, str]:
    """The line's message, and what stands before it."""
    start = None
    for start in _START.finditer(line, 0, _MAX_PREFIX):
        for kind, pattern in _MESSAGES.items():
            if match := pattern.match(line, start.start()):
                prefix = line[: start.start()]
                if kind in ("environment", "end") and re.search(r"(?:\bin|\bdef|\.) ?$", prefix):
                    continue  # in a traceback
                is_nested = kind == "leaf" and prefix.rstrip().endswith("|")
                return Message(kind, match.groupdict("") | ({"nested": "|"} if is_nested else {}), number), prefix
    if _CUT_OFF.search(line) and not re.search(r"""["']%s.*\[guard added\]""", line):
        raise InputError("this line of the log is cut off or wrapped; give the log as PyTorch wrote it", number)
    return None, line[:_MAX_PREFIX]


def _merge_errors(compilations: list[Compilation]) -> None:
    """A traceback prints an error several times, after the log of the compilation that raised it."""
    previous = None
    for each in compilations:
        if each.error is not None and not each.error.violations:
            each.dropped = True
        if each.dropped or each.is_empty:
            continue
        if each.error is not None and previous is not None and _takes(previous, each.error):
            previous.error, each.dropped = each.error, True
        else:
            previous = each


def _takes(compilation: Compilation, error: Error) -> bool:
    text = "\n".join(message.fields["text"] for message in error.violations)
    sources = re.findall(SOURCE, text)
    if compilation.error is None:
        created = {message.fields.get("source") for message in compilation.symbols.values()}
        is_known = created >= set(sources) or compilation.is_strict_export
        return compilation.finished and compilation.tree is None and is_known
    earlier = "\n".join(message.fields["text"] for message in compilation.error.violations)
    error.fixes = error.fixes or compilation.error.fixes if earlier == text else error.fixes
    if earlier != text and ("L['flat_args']" not in earlier or re.sub(SOURCE, "", earlier) != re.sub(SOURCE, "", text)):
        return False
    pairs = zip(re.findall(SOURCE, earlier), sources, strict=True)
    error.renamed = compilation.error.renamed | {slot_of(a).input: slot_of(b).input for a, b in pairs if a != b}
    return True
