"""A broken check on values, in words."""

from ....solver import Evaluator, Point, Term
from ....solver.terms.term import node, substitute, symbols_of
from ...slots import shown_name
from ...syntax.writer import write_one
from ..space import conjuncts, simple_range
from ..specification import Specification
from ..values.numbers import Numbers
from .messages import TURNED, alternatives, demand_text, holds

_DEMANDS = {"eq": "be", "ne": "not be", "le": "be at most", "ge": "be at least", "lt": "be below", "gt": "be above"}


def is_setting(contract: Specification, name: str) -> bool:
    """Whether a symbol is one element at a fixed place, such as a flag or one size of a target shape."""
    meaning = contract.data_symbols[name].meaning if name in contract.data_symbols else None
    return meaning is not None and meaning.how == "at" and all(index.op == "const" for index in meaning.terms)


def value_complaint(contract: Specification, check: Term, numbers: Numbers) -> tuple[str | None, int | None, str]:
    """The input and the value that are at fault, and what is wrong."""
    point = numbers.known(symbols_of(check))
    evaluator = Evaluator(dict.fromkeys(symbols_of(check), 0) | point)  # the failure did not reach the others
    part = _culprit(contract, check, evaluator)
    names = [name for name in symbols_of(part) if name in point]
    labels = contract.names | {name: _place(contract, name, numbers) for name in names if _is_extreme(contract, name)}
    settings = [name for name in point if name not in names and is_setting(contract, name)]
    when = f" when {_values_text(settings, labels, point)}" if settings else ""
    values = sorted(names, key=lambda name: name not in contract.data_symbols)
    subject = values[0] if values else None
    inputs = sorted(contract.meanings.source_of(part if subject in contract.data_symbols else check).inputs)
    if subject is None:
        return next(iter(inputs), None), None, f"the model fails{when}"
    demand = _demand(part, subject, labels, evaluator)
    text = f"{_values_text(names, labels, point)}, but {write_one(part, labels)} must hold"
    if demand is not None:
        text = demand_text(contract.space.labels.get(subject, labels[subject]), labels[subject], point[subject], demand)
    return next(iter(inputs), None), point[subject], text + when


def _is_extreme(contract: Specification, name: str) -> bool:
    meaning = contract.data_symbols[name].meaning if name in contract.data_symbols else None
    return meaning is not None and meaning.how in ("min", "max")


def _culprit(contract: Specification, condition: Term, evaluator: Evaluator) -> Term:
    """Of several alternatives, the others mostly say when the check applies: on which branch, or unless empty."""

    def weight(option: Term) -> tuple[bool, bool, bool]:
        names = symbols_of(option)
        is_value = [name in contract.data_symbols and not is_setting(contract, name) for name in names]
        is_emptiness = (simple_range(option) or ("", 0, 1))[2] == 0
        return any(is_value), not is_emptiness, any(name not in contract.data_symbols for name in names)

    while True:
        condition = next((part for part in conjuncts(condition) if not holds(evaluator, part)), condition)
        if condition.op != "or":
            return condition
        best = max(map(weight, condition.args))
        options = [option for option in condition.args if weight(option) == best]
        if len(options) > 1:
            return node("or", tuple(options), "bool", condition.partial)
        [condition] = options


def _place(contract: Specification, name: str, numbers: Numbers) -> str:
    """`ids[0, 3]` for `max(ids)`."""
    meaning = contract.data_symbols[name].meaning
    assert meaning is not None
    try:
        place = numbers.place(meaning)
    except ValueError:  # it is empty
        return contract.names[name]
    if isinstance(place, list):
        return shown_name(meaning.input or "") + (str(place) if place else "")
    labels = contract.meanings.labels(contract.space.names, {position: str(n) for position, n in place.items()})
    return write_one(substitute(meaning.terms[:1], place)[0], labels, 200)


def _values_text(names: list[str], labels: dict[str, str], point: Point) -> str:
    return alternatives([f"{labels.get(name, name)} is {point[name]}" for name in names[:6]], "and")


def _demand(condition: Term, subject: str, labels: dict[str, str], evaluator: Evaluator) -> str | None:
    if condition.op not in _DEMANDS:
        return None
    for op, (side, other) in ((condition.op, condition.args), (TURNED[condition.op], condition.args[::-1])):
        if side.op == "symbol" and side.value == subject and other.sort == "int" and subject not in symbols_of(other):
            if other.op == "const":
                return f"be below {other.value + 1}" if op == "le" else f"{_DEMANDS[op]} {other.value}"
            return f"{_DEMANDS[op]} {write_one(other, labels)}, which is {evaluator.value(other)}"
    return None
