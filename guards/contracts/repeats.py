"""Says once what repeats from layer to layer: `past.{0..29}.{key,value}`."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

_OPEN, _CLOSE, _GAP = "\x01", "\x02", "\x03"  # a shown name has no control characters
_NAME = re.compile(f"{_OPEN}(.*?){_CLOSE}")
_NUMBER = re.compile(r"\{.*?\}|(0|[1-9][0-9]{0,8})(?![0-9])|[0-9]+")
_WORD = re.compile(r"\{.*?\}|([A-Za-z]+)")
_FEWEST = 3  # lines that are worth a pattern

_Group = tuple[str, list[int]]


def marked(name: str) -> str:
    """A tensor's name within a line. Only these may vary."""
    return f"{_OPEN}{name}{_CLOSE}"


def unmarked(line: str) -> str:
    return line.replace(_OPEN, "").replace(_CLOSE, "")


def collapsed(lines: Sequence[str]) -> list[_Group]:
    """Patterns, each with the numbers of the lines that it stands for. Like braces in one pattern move in step."""
    groups: list[_Group] = [(line, [number]) for number, line in enumerate(lines)]
    for token in (_NUMBER, _NUMBER, _WORD, _WORD):
        groups = _merged(groups, token)
    kept = [group for group in groups if len(group[1]) >= _FEWEST]
    kept += [(lines[number], [number]) for _, numbers in groups if len(numbers) < _FEWEST for number in numbers]
    return [(unmarked(line), sorted(numbers)) for line, numbers in sorted(kept, key=lambda group: min(group[1]))]


def _merged(groups: list[_Group], token: re.Pattern[str]) -> list[_Group]:
    # Words vary only among layers: `{input,position}_ids` would not be easier to read.
    options = [dict(_templates(line, token)) if token is _NUMBER or len(at) > 1 else {} for line, at in groups]
    uses = Counter(template for each in options for template in each)
    members: dict[str | int, list[tuple[str, _Group]]] = {}
    for number, (group, each) in enumerate(zip(groups, options, strict=True)):
        best = max(each, key=uses.__getitem__, default="")
        members.setdefault(best or number, []).append((each.get(best, ""), group))
    return [
        (str(template).replace(_GAP, _braces([value for value, _ in same])), [n for _, (_, at) in same for n in at])
        if len(same) > 1
        else same[0][1]
        for template, same in members.items()
    ]


def _templates(line: str, token: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """The line with a gap for one token, in one name or wherever a name has that token, and what stood there."""
    found = [
        (name.start(1) + match.start(), match[1])
        for name in itertools.islice(_NAME.finditer(line), 8)
        for match in token.finditer(name[1])
        if match[1]
    ]
    for start, value in found:
        for starts in ([at for at, other in found if other == value], [start]):
            template = line
            for at in reversed(starts):
                template = template[:at] + _GAP + template[at + len(value) :]
            yield template, value


def _braces(values: list[str]) -> str:
    if values[0].isdigit():
        numbers = enumerate(sorted(set(map(int, values))))
        runs = [[n for _, n in run] for _, run in itertools.groupby(numbers, lambda pair: pair[1] - pair[0])]
        values = [f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return "{" + ",".join(dict.fromkeys(values)) + "}"
