"""Reads the error that PyTorch raises where it cannot decide a branch on a tensor's values."""

import re

from ....guards import InputError
from ....guards.branches import related_facts
from ....guards.complaints import Branch
from ....guards.syntax import values
from ....guards.syntax.descent import placed
from ....guards.syntax.limits import read_integer
from ....solver import Term, symbol
from ....solver.terms.term import symbols_of
from ..dialects import UnsupportedError, sympy_term
from ..references import place_name
from .lines import Compilation
from .wrapping import unwrapped

_ERROR = re.compile(
    r"(?:guard on|integer from) data-dependent expression:? +(?P<hinted>.+?)"
    r"(?: \(unhinted: (?P<text>.+?)\)(?:\.(?!\d)|\W*$| +(?=\(Size|Caused))|\.(?!\d)|$)"
    r"(?: *\(Size-like symbols: (?P<sizes>[^)]*)\))?"
)
_START = re.compile(r"(?:guard on|integer from)(?: data-dependent|\W*$)")
_OWN_NAME = re.compile(r"`([su][0-9]+)` with ([A-Za-z_][\w.\[\]']*)(?:,| or | in )")
_CALLER = re.compile(r'The following call raised this error:\n.*?File "([^"\n]*)", line (\d+), in (\S+)')
_CULPRIT = re.compile(r"Potential framework code culprit.*\n.*?File \"([^\"\n]*)\", line (\d+), in (\S+)")
_SYMBOL = re.compile(r"[su][0-9]+")
_FLOAT = re.compile(r"zu?f[0-9]+")
_ROUNDED = re.compile(r"\.[0-9]{10,}[1-9]")  # floats are printed to 15 digits
_MAX_WRAPPED = 8
_MAX_REST = 40  # lines of the message after its first


def branches_in(lines: list[str], compilations: list[Compilation]) -> list[Branch]:
    """A traceback prints an error several times, and it counts once."""
    starts = [
        number
        for number, line in enumerate(lines)
        if _START.search(line) and "data-dependent expression" in unwrapped(lines[number : number + 3])
    ]
    branches: dict[tuple[str, str | None], Branch] = {}
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        message = "\n".join(lines[start : min(end, start + _MAX_REST)])
        if "\\n" in lines[start]:  # it was quoted as a string
            message = message.replace("\\n", "\n").replace('\\"', '"')
        if match := _error(message):
            place = _place(message)
            text = match["text"] or match["hinted"]
            if (text, place) in branches or (place is None and any(text == known for known, _ in branches)):
                continue
            branches.pop((text, None), None)
            try:
                branch = _branch(match, _log_before(start + 1, compilations), place, start + 1)
                branches[text, place] = branch._replace(names=tuple(_OWN_NAME.findall(message)))
            except InputError as error:
                raise placed(error, start + 1) from None
    return list(branches.values())


def _error(message: str) -> re.Match[str] | None:
    """Its first sentences may have been wrapped."""
    lines = message.split("\n")
    start = next(number for number, line in enumerate(lines) if _START.search(line))
    joined = [unwrapped(lines[start : start + count]) for count in range(1, _MAX_WRAPPED)]
    for end in (r"\(Size-like symbols: [^)]*\)", r"\(unhinted: .*\)\.", r"\(unhinted: .*\)\W*$", ""):
        if match := next(filter(None, (_ERROR.search(text) for text in joined if re.search(end, text))), None):
            return match
    return None


def _place(message: str) -> str | None:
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


def _branch(match: re.Match[str], log: Compilation | None, place: str | None, line: int) -> Branch:
    term = sympy_term(match["text"] or match["hinted"], _resolve)
    if term.sort == "float":
        raise InputError("PyTorch needs the value of a float from a tensor here; keep it a tensor, without float()")
    facts = related_facts(term, () if log is None else _logged_facts(log, line))
    names = set(symbols_of(term, *facts))
    sizes = sorted(name for name in names if name.startswith("s"))
    facts += [symbol(name) >= 0 for name in (*sizes, *_SYMBOL.findall(match["sizes"] or "")) if name in names]
    is_sampled = any(map(_FLOAT.fullmatch, names)) or bool(_ROUNDED.search(match["text"] or match["hinted"]))
    return Branch(term, facts, place, line, is_sampled, match["text"] is None, sizes)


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
