"""Reads the text of a "Constraints violated" error: the declared ranges, the guards and the suggested fixes."""

import re

from ....guards import InputError, Origin
from ....guards.complaints import UNPRINTED_MIN, Complaint, Dim, Suspect
from ....guards.slots import MAX_SIZE, Slot
from ....guards.syntax.limits import read_integer
from ....solver import TRUE, Term, and_, eq, evaluate, symbol
from ....solver.terms.term import symbols_of
from ..builder import Builder
from ..dialects import either_term, sympy_term
from ..references import SOURCE
from .lines import Error, Message

_NUMBER = r"-?[0-9]+"
_DECLARED = re.compile(
    rf"Not all values of (?P<name>.+?)(?: = {SOURCE})? in the specified range"
    rf"(?: (?:(?P<low>{_NUMBER}) <= )?(?P=name)(?: <= (?P<high>{_NUMBER}|int_oo))?)? (?:satisfy|are valid)"
)
_NAMED = re.compile(rf"(?:^|values of | and |generated for )(?P<name>[\w*+-][\w*+ -]{{0,200}}?) = (?P<source>{SOURCE})")
_SUBJECT = re.compile(rf"Not all values of (?:.{{1,300}}? = |RelaxedUnspecConstraint\()?(?P<source>{SOURCE})")
_GUARD = re.compile(r" satisfy the generated guard (?P<text>.+?)(?P<stop>\.?)$")
_RANGE_GUARD = re.compile(
    rf"(?P<low>{_NUMBER}) <= (?P<source>{SOURCE})(?: and (?P=source) <= (?P<high>[\w.]+(?:\(\))?))?"
    rf"|{SOURCE} <= {_NUMBER}"
)
_EQUATIONS = [
    re.compile(pattern)
    for pattern in (
        rf"The values of (?:.+? = )?(?P<left>{SOURCE}) and (?:.+? = )?(?P<right>{SOURCE}) must always be equal",
        rf"The values of .+? = (?P<left>{SOURCE}) must always be related to .*? by .+? = (?P<right>.+?)\.?$",
        rf"You marked (?P<left>.+?) as dynamic but your code specialized it to be a constant \((?P<right>{_NUMBER})\)",
        rf".*? are valid because (?P<left>.+?) was inferred to be a constant \((?P<right>{_NUMBER})\)",
        r".*? are valid because (?P<left>.+?) was inferred to be equal to (?P<right>.+?)\.?$",
        rf"(?:.+? = )?(?P<left>{SOURCE}) must be specialized to (?P<right>{_NUMBER}) because",
        rf"solving the guards generated for (?:.+? = )?(?P<left>.+?) resulted in a .*? of (?P<right>{_NUMBER})\.",
        rf"Received user-specified dim hint .*? (?:hint|shape) of (?P<right>{_NUMBER}) for dimension (?P<left>.+)\.$",
    )
]
_HINTED = re.compile(r"inputs(\[.*)\.shape(\[[0-9]+\])")
_MULTIPLE = re.compile(r"(?:(?P<step>[1-9][0-9]{0,17})\*)?(?P<root>\w+)(?: (?P<offset>[-+] [0-9]{1,18}))?")


def read_violations(error: Error, builder: Builder, stands_alone: bool) -> None:
    """After a log, which has these guards and the others too, the error adds only its complaint."""
    own = builder if stands_alone else builder.sibling()
    slots, ranges = _declarations(error, own)
    names: dict[str, str] = {}  # of the `Dim`, by symbol
    for name, slot in sorted(slots, key=lambda item: str(item[1])):
        own.bound.setdefault(name, own.term(slot))
        names[own.term(slot).value] = name
        if name.isidentifier():
            builder.dim_names[slot] = name
    ties = _ties(names)
    for tie in ties:
        own.require(tie, Origin("one Dim on several axes"))

    read = [(_violation(message, own), message.line) for message in error.violations]
    suspects = [suspect for suspect, _ in read if suspect is not None]
    names = {term.value: name for name, term in own.bound.items() if term.op == "symbol" and "[" not in name} | names
    dims = []
    for held in sorted(symbols_of(*(suspect.term for suspect in suspects))):
        name, size = names.get(held, held), symbol(held)
        low, high, origin = ranges.get(name, (None, None, Origin(f"the range of {name}")))
        own.require_range(size, low, high, origin)
        declared = TRUE
        if (multiple := _MULTIPLE.fullmatch(name)) and multiple["step"]:
            own.require(declared := eq((size - _offset(multiple)) % int(multiple["step"]), 0), origin)
        dims.append(Dim(name, held, low, high, declared, *_fix(name, size, error.fixes), has_range=name in ranges))
    builder.trace.complaint = Complaint(dims, suspects, ties, [line for suspect, line in read if suspect is None])
    if stands_alone:
        warning = "an error lists only some of the guards, and no static sizes; TORCH_LOGS=+dynamic shows them all"
        builder.lack(Origin("the guards that the error does not list"), warning)


_Ranges = dict[str, tuple[int | None, int | None, Origin]]


def _declarations(error: Error, builder: Builder) -> tuple[list[tuple[str, Slot]], _Ranges]:
    """The axes of each `Dim`, and its range. `mark_dynamic` gives an axis no name but its own."""
    slots: list[tuple[str, Slot]] = []
    ranges: _Ranges = {}
    for message in error.violations:
        text = message.fields["text"]
        names = re.sub(r"^(?:Not all|The) (?=values)|^solving the guards ", "(", text.partition(" satisfy ")[0])
        slots += [(match["name"], builder.slot(match["source"])) for match in _NAMED.finditer(names)]
        if (match := _DECLARED.match(text)) and (subject := _SUBJECT.match(text)):
            slots.append((match["name"], builder.slot(subject["source"])))
            low, high = (_end(match[end]) for end in ("low", "high"))
            ranges[match["name"]] = low, high, Origin(f"the range of {match['name']}", message.line)
    return list(dict.fromkeys(slots)), ranges


def _end(text: str | None) -> int | None:
    """PyTorch writes that there is none as an infinity, or as the edge of int64."""
    number = read_integer(text) if text and re.fullmatch(_NUMBER, text) else None
    return None if number is None or number >= MAX_SIZE - 1 else number


def _offset(multiple: re.Match[str]) -> int:
    return int((multiple["offset"] or "0").replace(" ", ""))


def _ties(names: dict[str, str]) -> list[Term]:
    """`n` on two axes makes them equal, and so it is with `2*n + 1`."""
    earlier: dict[str, list[tuple[Term, int]]] = {}
    ties = []
    for held, name in names.items():
        if multiple := _MULTIPLE.fullmatch(name):
            size = symbol(held) - _offset(multiple) if multiple["offset"] else symbol(held)
            step, others = int(multiple["step"] or 1), earlier.setdefault(multiple["root"], [])
            ties += [eq(size, other) if by == step else eq(by * size, step * other) for other, by in others[:16]]
            others.append((size, step))
    return ties


def _violation(message: Message, builder: Builder) -> Suspect | None:
    text, origin = message.fields["text"], Origin(f"line {message.line}", message.line)
    if guard := _GUARD.search(text):
        if not (declared := _DECLARED.match(text)) or not _SUBJECT.match(text):
            raise InputError("cannot find the size and its range before this guard", message.line)
        bounds = _RANGE_GUARD.fullmatch(guard["text"])
        if not guard["stop"] and not bounds:
            builder.lack(origin, f"line {message.line}: the guard lacks its full stop, so it may have been cut off")
        term = builder.guard(_complained_of(bounds, declared) if bounds else guard["text"], either_term, origin)
        return None if term is None else Suspect(term, message.line)
    for pattern in _EQUATIONS:
        if match := pattern.match(text):
            subject = _SUBJECT.match(text)
            left = _size(subject["source"] if subject else match["left"], builder)
            right = builder.read(match["right"], sympy_term if " related " in text else either_term, origin)
            if right is None:
                return None
            builder.require(term := eq(left, right), origin)
            return Suspect(term, message.line, right.value if right.op == "const" and right.value in (0, 1) else None)
    raise InputError("this line of the error is cut off or wrapped; give each violation on one line", message.line)


def _size(name: str, builder: Builder) -> Term:
    """A constant's message may give only the name of its `Dim`."""
    if name not in builder.bound:
        hinted = _HINTED.fullmatch(name)
        builder.bound[name] = builder.term(builder.slot(f"L{hinted[1]}.size(){hinted[2]}" if hinted else name))
    return builder.bound[name]


def _complained_of(bounds: re.Match[str], declared: re.Match[str]) -> str:
    """A range's guard has both ends of the traced range, and that starts at 2 whatever the code needs."""
    if bounds["high"] is None:
        return bounds[0]
    low, high, limit = read_integer(bounds["low"]), _end(bounds["high"]), _end(declared["high"])
    source, is_number = bounds["source"], bounds["high"].isdigit()
    if low <= UNPRINTED_MIN and is_number and (limit is None or (high is not None and high < limit)):
        return f"{source} <= {MAX_SIZE if high is None else high}"
    is_unbounded = high is None and (is_number or bounds["high"] in ("IntInfinity()", "int_oo", "oo", "math.inf"))
    return f"{low} <= {source}" if is_unbounded else bounds[0]


def _fix(name: str, size: Term, fixes: list[Message]) -> tuple[str | None, Term | None]:
    """PyTorch's suggestion for one `Dim`, and the sizes that it allows, unless it ties the size to another."""
    texts = {fix.fields["name"]: fix.fields["text"] for fix in reversed(fixes)}
    if name not in texts:
        return None, None
    text = f"{name} = {texts[name]}"
    if texts[name].startswith("Dim("):
        return text, _within(size, texts[name])
    try:
        value = sympy_term(texts[name], symbol)
    except InputError:
        return text, None
    roots = symbols_of(value)
    if not roots:
        return text, eq(size, value)
    root = texts.get(roots[0], "")
    if len(roots) > 1 or not root.startswith("Dim(") or not _MULTIPLE.fullmatch(texts[name]):
        return text, None
    offset, first = (int(evaluate(value, {roots[0]: k}) or 0) for k in (0, 1))
    allowed = and_(eq((size - offset) % (first - offset), 0), _within((size - offset) // (first - offset), root))
    return f"{roots[0]} = {root}; {text}", allowed


def _within(term: Term, dim: str) -> Term:
    low, high = (re.search(rf"\b{end}=([0-9]{{1,30}})", dim) for end in ("min", "max"))
    return and_(term >= (int(low[1]) if low else 0), high is None or term <= int(high[1]))
