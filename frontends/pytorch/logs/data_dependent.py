"""Reads the error that PyTorch raises where it cannot decide a branch on a tensor's values."""

import re
from itertools import accumulate, dropwhile, takewhile
from typing import NamedTuple

from ....guards import InputError
from ....guards.branches import related_facts
from ....guards.complaints import Branch
from ....guards.syntax import values
from ....guards.syntax.descent import placed
from ....guards.syntax.limits import read_integer
from ....solver import Term, symbol
from ....solver.terms.term import symbols_of
from ..dialects import UnsupportedError, sympy_term
from ..references import is_in_torch, place_name
from .lines import Compilation
from .wrapping import unwrapped

_OPENING = re.compile(r"(?:guard on|integer from) data-dependent expression:? *")
_SIZE_LIKE = re.compile(r"\W{0,9}Size-like symbols: ([^)]*)\)")
_START = re.compile(r"(?:guard on|integer from)(?: data-dependent|\W*$)")
_OWN_NAME = re.compile(r"`([su][0-9]+)` with ([A-Za-z_][\w.\[\]']*)(?:,| or | in )")
_FRAME = r'File "([^"\n]*)", line (\d+), in (\S+)'
_CALLER = re.compile(rf"The following call raised this error:\n.*?{_FRAME}")
_CULPRIT = re.compile(rf"Potential framework code culprit.*\n.*?{_FRAME}")
_USER_STACK = re.compile(r"(?:User Stack \(most recent call last\)|from user code):.*(?:\n.*\w.*|\n.*\^)+")
_SYMBOL = re.compile(r"[su][0-9]+")
_FLOAT = re.compile(r"zu?f[0-9]+")
_ROUNDED = re.compile(r"\.[0-9]{10,}[1-9]")  # floats are printed to 15 digits
_NUMBER = re.compile(r"\b(?:u|zuf)[0-9]")
_UNHINTED = "(unhinted: "
_MAX_REST_LENGTH = 2000
_MAX_REST = 40  # lines of the message after its first


class _Condition(NamedTuple):
    text: str
    is_hinted: bool
    size_like: list[str]


def branches_in(lines: list[str], compilations: list[Compilation]) -> list[Branch]:
    """A traceback prints an error several times, and it counts once."""
    if not any(map(_START.search, lines)):  # it may have been trimmed to its condition
        parts = (line.partition(_UNHINTED) for line in lines)
        lines = [f"guard on data-dependent expression {mark}{rest}" if mark else head for head, mark, rest in parts]
    starts = [n for n, line in enumerate(lines) if _START.search(line) and _OPENING.search(unwrapped(lines[n : n + 3]))]
    branches: dict[tuple[str, str | None], Branch] = {}
    texts = set()
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        first, *rest = lines[start : min(end, start + _MAX_REST)]
        if "\\n" in first:  # it was quoted as a string
            pieces = first.replace('\\"', '"').split("\\n")
            first, *rest = *dropwhile(lambda piece: not _START.search(piece), pieces), *rest
        message = "\n".join(line[:_MAX_REST_LENGTH] for line in (first, *rest))
        try:
            condition, place = _condition([first, *rest]), _place(message)
            if condition is None or (condition.text, place) in branches or (place is None and condition.text in texts):
                continue
            branch = _branch(condition, _log_before(start + 1, compilations), place, start + 1)
        except InputError as error:
            raise placed(error, start + 1) from None
        texts.add(condition.text)
        branches.pop((condition.text, None), None)
        branches[condition.text, place] = branch._replace(names=tuple(_OWN_NAME.findall(message)))
    return list(branches.values())


def _condition(lines: list[str]) -> _Condition | None:
    """It stands twice, the second time without the example's sizes put in. Its paragraph may have been wrapped."""
    paragraph = unwrapped([*takewhile(lambda line: re.search(r"[^\s#>│]", line), lines)])
    hinted, mark, rest = _OPENING.split(paragraph, maxsplit=1)[-1].partition(_UNHINTED)
    if not mark:
        text = re.split(r"\.(?!\d)", _OPENING.split(lines[0], maxsplit=1)[-1], maxsplit=1)[0].strip()
        sizes = _SIZE_LIKE.match(hinted, len(text))
        return _Condition(text, True, _SYMBOL.findall(sizes[1] if sizes else "")) if _NUMBER.search(text) else None
    depths = accumulate({"(": 1, ")": -1}.get(character, 0) for character in rest)
    if (end := next((position for position, depth in enumerate(depths) if depth < 0), None)) is None:
        raise InputError("the condition of this error is cut off")
    sizes = _SIZE_LIKE.match(rest, end + 1)
    return _Condition(rest[:end].strip(), False, _SYMBOL.findall(sizes[1] if sizes else ""))


def _place(message: str) -> str | None:
    """In the user's code, if the message has that."""
    stack = _USER_STACK.search(message)
    if stack and (frames := [frame for frame in re.findall(_FRAME, stack[0]) if not is_in_torch(frame[0])]):
        return "{}:{} in {}".format(*frames[-1])
    if caller := _CALLER.search(message) or _CULPRIT.search(message):
        return "{}:{} in {}".format(*caller.groups())
    cause = re.search(r"Caused by: (.*?)(?: For more information|$)", message, re.MULTILINE)
    place = cause and place_name(cause[1])
    return place and place.partition(" (")[0]


def _log_before(line: int, compilations: list[Compilation]) -> Compilation | None:
    """The compilation that the error ended, if its log is there."""
    earlier = [each for each in compilations if each.messages and each.messages[0].line < line]
    if len(compilations) != 1 or not earlier:  # symbols have the same names in every compilation
        return None
    return None if earlier[0].finished or earlier[0].error else earlier[0]


def _resolve(name: str) -> Term | None:
    if _FLOAT.fullmatch(name):
        return values.to_float(symbol(name))
    return symbol(name) if _SYMBOL.fullmatch(name) else None


def _branch(condition: _Condition, log: Compilation | None, place: str | None, line: int) -> Branch:
    term = sympy_term(condition.text, _resolve)
    if term.sort == "float":
        raise InputError("PyTorch needs the value of a float from a tensor here; keep it a tensor, without float()")
    facts = related_facts(term, () if log is None else _logged_facts(log, line))
    names = set(symbols_of(term, *facts))
    sizes = sorted(name for name in names if name.startswith("s"))
    facts += [symbol(name) >= 0 for name in (*sizes, *condition.size_like) if name in names]
    is_sampled = any(map(_FLOAT.fullmatch, names)) or bool(_ROUNDED.search(condition.text))
    return Branch(term, facts, place, line, is_sampled, condition.is_hinted, sizes)


def _logged_facts(log: Compilation, line: int) -> list[Term]:
    facts = []
    for kind, fields, _ in (message for message in log.messages if message.line < line):
        if kind in ("unbacked", "range") and fields["name"].startswith("u"):
            low, high = (fields[end] if re.fullmatch(r"-?[0-9]+", fields[end]) else None for end in ("low", "high"))
            facts += [symbol(fields["name"]) >= read_integer(low)] if low else []
            facts += [symbol(fields["name"]) <= read_integer(high)] if high else []
        elif kind == "guard" and "." not in fields["text"] and "zuf" not in fields["text"]:  # it rounds floats
            try:
                facts.append(values.truth(sympy_term(fields["text"], _resolve)))
            except UnsupportedError:
                continue
    return facts
