"""Rules and their origins in words."""

from collections.abc import Sequence

from ....solver import Evaluator, Point, Term, TooLargeError
from ....solver.terms.term import symbols_of
from ...slots import shown_name
from ...trace import Origin
from ..space import Space, is_range
from ..ties import is_tie

_DEMANDS = {
    "eq": "be", "ne": "not be", "le": "be at most", "ge": "be at least", "lt": "be less than", "gt": "be more than",
}  # fmt: skip
TURNED = {"eq": "eq", "ne": "ne", "le": "ge", "ge": "le", "lt": "gt", "gt": "lt"}


def holds(evaluator: Evaluator, condition: Term) -> bool:
    """A condition that is too large to evaluate refuses the request."""
    try:
        return evaluator.holds(condition)
    except TooLargeError:
        return False


def origins_text(origins: Sequence[Origin], limit: int = 1) -> str:
    shown = [origin.name[:200] + (f", line {origin.line}" if origin.line else "") for origin in origins[:limit]]
    return "; ".join(shown) + (f", and {len(origins) - limit} more" if len(origins) > limit else "")


def alternatives(items: Sequence[object], word: str = "or") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last


def demand_text(place: str, label: str, value: int, demand: str) -> str:
    """`x.shape[2] is 250, but height must be a multiple of 16`."""
    name = f"{label} " if label.isidentifier() and label != place else ""
    return f"{place} is {value}, but {name}must {demand}"


def complaint(space: Space, condition: Term, point: Point, evaluator: Evaluator) -> tuple[str | None, str]:
    """The variable that a broken condition is about, and what is wrong."""
    names = symbols_of(condition)
    if not names:
        return None, "no input is valid"
    demand = _demand(space, condition, evaluator)
    labels = space.names_for(names)
    if demand is not None:
        subject = demand[0]
        return subject, demand_text(space.labels[subject], labels[subject], point[subject], demand[1])
    values = [f"{labels[name]} is {point[name]}" for name in names[:6]]
    return names[0], f"{alternatives(values, 'and')}, but {space.named_text(condition)} must hold"


def _demand(space: Space, condition: Term, evaluator: Evaluator) -> tuple[str, str] | None:
    """What a condition asks of one variable, if that can be said plainly."""
    op, args = condition.op, condition.args

    def amount(term: Term) -> str:
        if term.op == "const":
            return space.named_text(term)
        value = evaluator.value(term)
        is_short = value is not None and abs(value) < 1e30
        return f"{space.named_text(term)}, which is {value}" if is_short else space.named_text(term)

    if is_tie(condition) and space.slots[args[1].value].kind == "size" and space.names[args[1].value].isidentifier():
        label, first = space.names[args[1].value], space.slots[args[1].value].input
        return args[0].value, f"equal {label}, which is {evaluator.value(args[1])} in {shown_name(first)}"
    if op == "or" and not args[4:] and len(symbols_of(condition)) == 1:
        options = [None if option.op == "or" else _demand(space, option, evaluator) for option in args]
        if found := [option for option in options if option] if all(options) else None:
            return found[0][0], ", or ".join(demand for _, demand in found)
    if is_range(condition):
        low, subject, high = *args[0].args, args[1].args[1]
        if subject.op == "symbol" and low.op == high.op == "const":
            return subject.value, f"be between {amount(low)} and {amount(high)}"
    if op in ("eq", "in") and args[0].op == "mod" and args[0].args[0].op == "symbol":
        subject, modulus = args[0].args
        if all(option.op == "const" for option in args[1:]) and 1 < len(args) <= 9:
            if [option.value for option in args[1:]] == [0]:
                return subject.value, f"be a multiple of {amount(modulus)}"
            remainders = alternatives([amount(option) for option in args[1:]])
            return subject.value, f"be {remainders} more than a multiple of {amount(modulus)}"
    if op == "in" and args[0].op == "symbol" and 1 < len(args) <= 9 and all(x.op == "const" for x in args[1:]):
        return args[0].value, f"be {alternatives([amount(option) for option in args[1:]])}"
    if op in _DEMANDS:
        for relation, (subject, other) in ((op, args), (TURNED[op], args[::-1])):
            if subject.op == "symbol" and subject.value not in symbols_of(other):
                verb = "equal" if relation == "eq" and other.op != "const" else _DEMANDS[relation]
                return subject.value, f"{verb} {amount(other)}"
    return None
