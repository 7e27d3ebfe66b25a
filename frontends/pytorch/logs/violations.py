"""Reads the text of a "Constraints violated" error: the declared ranges, the guards and the suggested fixes."""

import re

from ....guards import InputError, Origin
from ....guards.slots import Slot
from ....guards.syntax.limits import read_integer
from ....guards.trace import Complaint, Dim, Suspect
from ....solver import TRUE, Term, and_, eq, evaluate, symbol
from ....solver.terms.term import symbols_of
from ..builder import Builder
from ..dialects import either_term, sympy_term
from ..references import SOURCE
from .lines import Error, Message

_NUMBER = r"-?[0-9]+"
_DECLARED = re.compile(
    rf"Not all values of (?P<name>.+?) = (?P<source>{SOURCE}) in the specified range"
    rf"(?: (?:(?P<low>{_NUMBER}) <= )?(?P=name)(?: <= (?P<high>{_NUMBER}))?)? (?:satisfy|are valid)"
)
_NAMED = re.compile(rf"(?:values of|and) (?P<name>[\w*+ -]{{1,200}}?) = (?P<source>{SOURCE})")
_GUARD = re.compile(r" satisfy the generated guard (?P<text>.+?)(?P<stop>\.?)$")
_RANGE_GUARD = re.compile(rf"{_NUMBER} <= {SOURCE}(?: and {SOURCE} <= \w+)?|{SOURCE} <= {_NUMBER}")
_EQUATIONS = [
    re.compile(rf"The values of .+? = (?P<left>{SOURCE}) and .+? = (?P<right>{SOURCE}) must always be equal"),
    re.compile(rf"The values of .+? = (?P<left>{SOURCE}) must always be related to .*? by .+? = (?P<right>.+?)\.?$"),
    re.compile(
        rf"You marked (?P<left>.+?) as dynamic but your code specialized it to be a constant \((?P<right>{_NUMBER})\)"
    ),
    re.compile(rf".*? are valid because (?P<left>.+?) was inferred to be a constant \((?P<right>{_NUMBER})\)"),
    re.compile(r".*? are valid because (?P<left>.+?) was inferred to be equal to (?P<right>.+?)\.?$"),
]
_MULTIPLE = re.compile(r"(?P<step>[1-9][0-9]{0,17})\*\w+(?: (?P<offset>[-+] [0-9]{1,18}))?")
_SMALLEST = 2  # PyTorch traces as if no dynamic size were 0 or 1, and leaves a bound of up to 2 out of its message


def read_violations(error: Error, builder: Builder, stands_alone: bool) -> None:
    """After a log, which has these guards and the others too, the error adds only its complaint."""
    own = builder if stands_alone else builder.sibling()
    slots: dict[str, Slot] = {}
    ranges: dict[str, tuple[int, int | None, Origin]] = {}
    for message in error.violations:
        text = message.fields["text"]
        for match in _NAMED.finditer(text):
            slots[match["name"]] = own.slot(match["source"])
        if match := _DECLARED.match(text):
            slots[match["name"]] = own.slot(match["source"])
            low, high = (read_integer(match[end]) if match[end] else None for end in ("low", "high"))
            ranges[match["name"]] = (
                low or _SMALLEST,
                high,
                Origin(f"the range of {match['name']}", message.line),
            )
    for name, slot in sorted(slots.items(), key=lambda item: str(item[1])):
        own.bound[name] = own.term(slot)
        if name.isidentifier():
            builder.dim_names[slot] = name

    suspects = []
    for message in error.violations:
        if (term := _violation(message, own)) is not None:
            suspects.append(Suspect(term, message.line))
    names = {term.value: name for name, term in own.bound.items() if term.op == "symbol" and "[" not in name}
    names |= {own.term(slot).value: name for name, slot in slots.items()}
    dims = []
    for held in sorted(symbols_of(*(suspect.term for suspect in suspects))):
        name = names.get(held, held)
        low, high, origin = ranges.get(name, (_SMALLEST, None, Origin(f"the range of {name}")))
        own.require_range(symbol(held), low, high, origin)
        declared = TRUE
        if multiple := _MULTIPLE.fullmatch(name):
            declared = eq((symbol(held) - int((multiple["offset"] or "0").replace(" ", ""))) % int(multiple["step"]), 0)
            own.require(declared, origin)
        dims.append(Dim(name, held, low, high, declared, *_fix(name, symbol(held), error.fixes)))
    builder.trace.complaint = Complaint(dims, suspects)
    if stands_alone:
        warning = "an error lists only some of the guards, and no static sizes; TORCH_LOGS=+dynamic shows them all"
        builder.lack(Origin("the guards that the error does not list"), warning)


def _violation(message: Message, builder: Builder) -> Term | None:
    text, origin = message.fields["text"], Origin(f"line {message.line}", message.line)
    if guard := _GUARD.search(text):
        if not _DECLARED.match(text):
            raise InputError("cannot find the size and its range before this guard", message.line)
        if not guard["stop"] and not _RANGE_GUARD.fullmatch(guard["text"]):
            builder.warn(f"line {message.line}: the guard lacks its full stop, so it may have been cut off")
        return builder.guard(guard["text"], either_term, origin)
    for pattern in _EQUATIONS:
        if match := pattern.match(text):
            left = match["left"]
            if left not in builder.bound:  # a constant's message gives only the name of its `Dim`
                builder.bound[left] = builder.term(builder.slot(left))
            right = builder.read(match["right"], sympy_term if " related " in text else either_term, origin)
            if right is None:
                return None
            builder.require(term := eq(builder.bound[left], right), origin)
            return term
    raise InputError("this line of the error is cut off or wrapped; give each violation on one line", message.line)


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
