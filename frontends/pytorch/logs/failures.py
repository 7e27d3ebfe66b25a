"""What a failed guard of `torch.compile` means, and what to do about it."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from ....guards import InputError
from ....guards.complaints import Cause
from ....solver import Term, symbol, to_python
from ..dialects import either_term
from ..references import place_name

_CHANGE = r"expected (?P<expected>.+?), actual (?P<actual>.+)"
_TENSOR = r"tensor '(?P<subject>.+)' "
_SHAPE = re.compile(r"\.(?:size|stride)\(\)\[|\.storage_offset\(\)")
_PATH = r"[\w.\[\]']+"
_SCALAR = rf"(?P<subject>{_PATH})"
_FLAG_REMEDY = "each value of {subject} takes one compilation; keep it fixed, or branch on it outside the function"


class _Kind(NamedTuple):
    name: str
    pattern: str
    text: str
    remedy: str


# The first that matches counts. `{expected}` lists the values of all the compilations that failed alike.
_KINDS = [
    _Kind(
        "size",
        rf"{_TENSOR}size mismatch at index (?P<axis>[0-9]+)\. {_CHANGE}",
        "axis {axis} of {subject} is {actual}, and was {expected}",
        "call torch._dynamo.mark_dynamic({subject}, {axis}) before the first call, or compile with dynamic=True",
    ),
    _Kind(
        "stride",
        rf"{_TENSOR}stride mismatch at index (?P<axis>[0-9]+)\. {_CHANGE}",
        "stride {axis} of {subject} is {actual}, and was {expected}",
        "give {subject} one layout in every call, as .contiguous() does; older releases also report a change in the "
        "size of a later axis this way, and then torch._dynamo.mark_dynamic on that axis helps",
    ),
    _Kind(
        "rank",
        rf"{_TENSOR}rank mismatch\. {_CHANGE}",
        "{subject} has rank {actual}, and had {expected}",
        "reshape {subject} to one rank before the call",
    ),
    _Kind(
        "dtype",
        rf"{_TENSOR}dtype mismatch\. {_CHANGE}",
        "the dtype of {subject} is {actual}, and was {expected}",
        "convert {subject} to one dtype before the call",
    ),
    _Kind(
        "requires_grad",
        rf"{_TENSOR}requires_grad mismatch.*",
        "requires_grad of {subject} changed",
        "give {subject} the same requires_grad in every call, or allow one compilation for each",
    ),
    _Kind(
        "device",
        rf"{_TENSOR}(?:dispatch key set|device\w*(?: index)?) mismatch.*",
        "the device of {subject} changed, or its autocast or inference mode",
        "make {subject} on one device and under one mode for every call",
    ),
    _Kind(
        "mode",
        r"GLOBAL_STATE changed: (?P<subject>.*)|___check_global_state\(\)",
        "PyTorch's global state changed ({subject})",
        "call it under one grad and autocast mode, or allow one compilation for each",
    ),
    _Kind(
        "aliasing",
        r"Duplicate tensors? found:? ?(?P<subject>.*)",
        "one tensor is passed twice ({subject})",
        "pass distinct tensors in every call, or the same one in every call",
    ),
    _Kind(
        "aliasing",
        rf"(?P<subject>{_PATH} is (?!None$|True$|False$){_PATH})",
        "{subject} in one call and not in another",
        "pass distinct objects in every call, or the same one in every call ({subject})",
    ),
    _Kind(
        "backend",
        r"(?P<subject>BACKEND_MATCH) failure.*",
        "it was compiled with another backend, or other options",
        "call torch.compile once, and keep what it returns",
    ),
    _Kind(
        "type",
        r"(?:___check_type_id\(|expected type of ')(?P<subject>.+?)(?:, [0-9]+\)|' to be ).*",
        "the type of {subject} changed",
        "pass {subject} as one type in every call",
    ),
    _Kind(
        "flag",
        r"___check_obj_id\((?P<subject>.+?(?:\.training(?=,)|(?=, [0-9]+\), type=<class 'bool'))), [0-9]+\).*",
        "the flag {subject} flipped",
        _FLAG_REMEDY,
    ),
    _Kind(
        "object",
        r"(?:___check_obj_id\(|CodeGuardAccessor: .* on )(?P<subject>.+?)(?:\.__code__.*|, [0-9]+\), type=.*)",
        "{subject} is another object",
        "create {subject} once, and pass that every time",
    ),
    _Kind(
        "object",
        r"___check_obj_id\((?P<subject>.+?), [0-9]+\).*",
        "{subject} is another object, or a flag that flipped",
        "create {subject} once and pass that every time; a flag takes one compilation for each value",
    ),
    _Kind(
        "object",
        r"Cache line invalidated because (?P<subject>.+) got deallocated",
        "{subject} was freed",
        "create {subject} once, and keep it alive between calls",
    ),
    _Kind(
        "flag",
        rf"{_SCALAR} (?:==|is) (?P<expected>True|False|None|not None)",
        "the flag {subject} is no longer {expected}",
        _FLAG_REMEDY,
    ),
    _Kind(
        "length",
        r"len\((?P<subject>[^()]+)\) [=!]= (?P<expected>[0-9]+)",  # a dict's check says what it found
        "the length of {subject} is no longer {expected}",
        "give {subject} one length in every call, or stack it into a tensor",
    ),
    _Kind(
        "length",
        rf"not {_SCALAR}",
        "{subject} is no longer empty",
        "give {subject} one length in every call, or stack it into a tensor",
    ),
    _Kind(
        "value",
        r"(?P<subject>[\w\[\]']+) == (?P<expected>-?[0-9]+)",
        "{subject} is no longer {expected}",
        "compile with dynamic=True; if the code still fixes {subject}, as range() does, pass it as a tensor",
    ),
    _Kind(
        "value",
        rf"{_SCALAR} == (?P<expected>-?[0-9]+)",
        "{subject} is no longer {expected}",
        "keep {subject} in a tensor, or set torch._dynamo.config.allow_unspec_int_on_nn_module = True",
    ),
    _Kind(
        "value",
        rf"{_SCALAR} == (?P<expected>-?[0-9][-+.0-9e]*)",
        "{subject} is no longer {expected}",
        "pass {subject} as a tensor, so that its value is not compiled in",
    ),
    _Kind(
        "value",
        rf"{_SCALAR} == (?P<expected>'.*|\(.*,.*\)|\[.*\]|torch\.\w+)",
        "{subject} is no longer {expected}",
        "each value of {subject} takes one compilation; keep it fixed, or use it outside the function",
    ),
]
_GUARD = "the guard {subject} failed"
_BRANCH = _Kind(
    "guard",
    "",
    _GUARD,
    "each side of {subject} takes one compilation; remove that branch, or pad the inputs so that all take one side",
)
_DUCK = _Kind(
    "guard",
    "",
    _GUARD + ": these were equal by chance in the first call",
    "make the first call with sizes that differ, or set torch.fx.experimental._config.use_duck_shape = False",
)
_LAYOUT = _Kind("stride", "", _GUARD, "give the tensor one layout in every call, as .contiguous() does")
_FIXED = _Kind("guard", "", _GUARD, "the code fixes that size ({subject}); avoid int(), range() and loops over it")
_SMALL = _Kind(
    "size",
    "",
    _GUARD,
    "sizes 0 and 1 get compilations of their own; torch._dynamo.decorators.mark_unbacked avoids that",
)
_OTHER = _Kind("other", "", "this check failed: {subject}", "keep what this checks the same in every call: {subject}")
_PARAMETER = "{subject} is a parameter: set torch._dynamo.config.force_parameter_static_shapes = False"
_STAYED = (
    "axis {axis} of {subject} is compiled in: remove dynamic=False, or else what fixes it in the code, which "
    "torch._dynamo.mark_dynamic({subject}, {axis}) names in an error"
)


class Failure(NamedTuple):
    kind: _Kind
    fields: dict[str, str]
    place: str | None
    code: str | None
    against: str | None
    is_of_parameter: bool = False

    @property
    def detail(self) -> tuple[str, ...]:
        return self.kind.text, *self.fields.values()

    @property
    def topic(self) -> tuple[str, str]:
        return self.kind.text, f"{self.fields['subject']} {self.fields.get('axis')}"


def failure_of(text: str, against: str | None) -> Failure:
    check, _, comment = (part.strip() for part in text.partition(" # "))
    check = re.sub(r"""\bL\[(['"])(\w+)\1\]""", r"\2", check)
    check = re.sub(r"""\b(?:kwargs|G)\[(['"])(\w+)\1\]""", r"\2", check)
    check = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", check)
    # A range has a comment for each end, and the lower one's may say only that 0 and 1 are special.
    comment = re.sub(r".* \(user code shown is first use.*?\)\) and ", "", comment.partition(" (HINT")[0])
    place = place_name(comment)
    code = comment.partition("  # ")[0].strip() if place and "  # " in comment else None
    for kind in _KINDS:
        if match := re.fullmatch(kind.pattern, check.partition(". Guard failed on")[0]):
            fields = {key: (value or "the log does not say which") for key, value in match.groupdict().items()}
            return Failure(kind, fields, place, code or None, against, "failed on a parameter" in check)
    guard = _as_guard(check)
    return Failure(_guard_kind(check, guard, comment), {"subject": guard or check[:300]}, place, code or None, against)


def _as_guard(check: str) -> str | None:
    """In Python's spelling, whichever the release used."""
    names: dict[str, str] = {}

    def resolve(reference: str) -> Term | None:
        if "(" in _SHAPE.sub("", reference):
            return None
        return symbol(names.setdefault(reference.replace(".size()[", ".shape["), f"v{len(names)}"))

    try:
        term = either_term(check, resolve)
    except InputError:
        return None
    is_comparison = term.sort == "bool" and re.search(r"[<>=]|\b(?:Eq|Ne)\(", check)
    return to_python(term, {name: spelling for spelling, name in names.items()}) if is_comparison else None


def _guard_kind(check: str, guard: str | None, comment: str) -> _Kind:
    if guard is None and not _SHAPE.search(check):
        return _OTHER
    if "duck sizing" in comment:
        return _DUCK
    if ".stride()" in check or ".storage_offset()" in check:
        return _LAYOUT
    if re.fullmatch(r"2 <= \S+\.size\(\)\[[0-9]+\]", check):
        return _SMALL
    return _FIXED if re.fullmatch(r"\S+\.shape\[[0-9]+\] == [0-9]+", guard or "") else _BRANCH


def _listed(values: Iterable[str], word: str) -> str:
    *rest, last = dict.fromkeys(values)
    return f"{', '.join(rest)} {word} {last}" if rest else last


def static_axes(failures: Iterable[Failure]) -> dict[tuple[str, str], str]:
    """Those that were compiled at several sizes. A size of 0 or 1 is no sign, since it always is compiled in."""
    axes: dict[tuple[str, str], list[dict[str, str]]] = {}
    for failure in failures:
        if failure.kind is _KINDS[0]:
            axes.setdefault(failure.topic, []).append(failure.fields)
    return {
        topic: "Axis {axis} of {subject} was {0}, and stayed static.".format(
            _listed((fields[key] for fields in seen for key in ("expected", "actual")), "and"), **seen[0]
        )
        for topic, seen in axes.items()
        if len({fields["expected"] for fields in seen} - {"0", "1"}) > 1
        and not any("dynamic" in (fields["expected"], fields["actual"]) for fields in seen)
    }


def causes_of(
    failures: list[Failure], function_place: str, static: Container[tuple[str, str]], seen: Container[tuple[str, ...]]
) -> list[Cause]:
    """`seen` has the details of the function's earlier failures."""
    alike: dict[tuple[str, str], list[Failure]] = {}
    for failure in failures:
        alike.setdefault(failure.topic, []).append(failure)
    causes = []
    for topic, group in alike.items():
        kind, fields, place, code, _, is_of_parameter = group[0]
        remedy = kind.remedy
        if kind is _KINDS[0]:
            is_small = fields["actual"] in ("0", "1") or all(f.fields["expected"] in ("0", "1") for f in group)
            remedy = _STAYED if topic in static else _SMALL.remedy if is_small else remedy
            remedy = _PARAMETER if is_of_parameter else remedy
        expected = _listed((failure.fields.get("expected", "") for failure in reversed(group)), "or")
        text = kind.text.format_map(fields | {"expected": expected})
        against = tuple(dict.fromkeys(failure.against for failure in group if failure.against))
        user_place = place.partition(" (")[0] if place else function_place
        is_new = any(failure.detail not in seen for failure in group)
        causes.append(Cause(kind.name, text, user_place, code, remedy.format_map(fields), against, is_new))
    return sorted(causes, key=lambda cause: not cause.is_new)
