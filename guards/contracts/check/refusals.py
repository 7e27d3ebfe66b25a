"""Why a request is refused, and whether that is certain."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ....solver import Evaluator, Point, Term, TooLargeError
from ....solver.terms.term import symbols_of
from ...syntax.writer import write_one
from ...trace import Trait, assumption_behind
from ..space import DECLARED_SHAPE, STATIC_SHAPE, Rule, conjuncts
from ..specification import Specification
from .deferred_checks import Outcome
from .messages import complaint, holds, origins_text
from .remedies import Remedies, Remedy
from .request import MAX_VIOLATIONS, Reading, Violation, read_request
from .value_messages import is_setting, value_complaint
from .verdict import Verdict

HUGE_VALUE = "a value is past int32, where the model's arithmetic may wrap around"
_TRAITS: dict[str, Trait] = {
    "missing": "presence", "extra": "presence", "rank": "rank", "dtype": "dtype", "layout": "strides",
}  # fmt: skip
_PRESUMED = {
    "presence": "the model may take other inputs than the contract lists",
    "rank": "the rank is assumed, and the model may take others",
    "dtype": "the dtype is assumed, and the model may take others",
    "sizes": "a size was fixed at the example's, and the model may take others",
    "strides": "the layout is assumed, and the model may take others",
}


class Refusals:
    """With a `budget` of None, nothing is searched for."""

    def __init__(self, contract: Specification, remedies: Remedies) -> None:
        self._contract, self._space, self._certainty = contract, contract.space, contract.certainty
        self._remedies = remedies
        self._remarks: dict[str | None, str | None] = {
            premise.assumption: premise.remark for premise in reversed(contract.premises)
        }

    def of_shapes(self, inputs: Mapping[str, Any], budget: int | None) -> Verdict:
        reading, rules = read_request(self._space, inputs), self._space.rules
        remedy = Remedy() if budget is None else self._remedies.find(inputs, reading, budget)
        if not reading.is_complete:
            return self._verdict(reading.violations, self._doubts(reading, [], None), remedy, reading)
        evaluator = Evaluator(reading.point)
        broken = [number for number, rule in enumerate(rules) if not holds(evaluator, rule.term)]
        doubts = self._doubts(reading, [rules[number] for number in broken], evaluator)
        lead = "not known to run: " if self._contract.basis == "explored" and doubts else ""
        violations = reading.violations.copy()
        for number in broken[:MAX_VIOLATIONS]:
            # A rule that an earlier one was to keep defined has nothing of its own to report.
            if number == broken[0] or not rules[number].term.partial or _is_defined(evaluator, rules[number].term):
                violations.append(self._violation(number, reading.point, evaluator, remedy, lead))
        return self._verdict(violations, doubts, remedy, reading, len(broken[MAX_VIOLATIONS:]))

    def of_values(self, inputs: Mapping[str, Any], outcome: Outcome, budget: int | None) -> Verdict:
        if outcome.malformed:
            return self._verdict(outcome.malformed, [], Remedy(), None)
        contract, numbers, violations = self._contract, outcome.numbers, {}
        for check in (contract.deferred[number] for number in outcome.broken[:MAX_VIOLATIONS]):
            tensor, value, message = value_complaint(contract, check.term, numbers)
            violation = Violation("value", message + self._cause(check), tensor, None, value)
            text, assumption = write_one(check.term, contract.labels), assumption_behind(check.origins)
            violations.setdefault(message, replace(violation, rule=text, origins=check.origins, assumption=assumption))
        doubts = self._certainty.refusal_doubts(partial(holds, Evaluator(numbers)), None)
        doubts += [HUGE_VALUE] * numbers.has_huge_value
        # As among the guards, a check of the model's counts only if those of ours before it hold.
        for number in sorted({outcome.broken[0], *(n for n in outcome.undecided if n < outcome.broken[0])}):
            if assumption := assumption_behind(contract.deferred[number].origins):
                doubts.append(f"it may be outside the assumption {assumption}")
        remedy, reading = Remedy(), None
        if budget is not None and all(self._is_about_sizes(contract.deferred[n].term) for n in outcome.broken):
            reading = read_request(self._space, inputs)
            remedy = self._remedies.find(inputs, reading, budget)
        return self._verdict([*violations.values()], doubts, remedy, reading, len(outcome.broken[MAX_VIOLATIONS:]))

    def _verdict(
        self, violations: list[Violation], doubts: list[str], remedy: Remedy, reading: Reading | None, more: int = 0
    ) -> Verdict:
        nearest, suggestion = (
            None if point is None else self._remedies.answer(point, reading) for point in remedy.points
        )
        reasons, basis = tuple(dict.fromkeys(doubts)), self._contract.basis
        listed = tuple(violations)
        return Verdict(False, {}, {}, listed, nearest, remedy.status, basis, not doubts, reasons, (), suggestion, more)

    def _is_about_sizes(self, check: Term) -> bool:
        """Whether it says what a flag or the like demands of the sizes."""
        data = [name for name in symbols_of(check) if name not in self._space.slots]
        return all(is_setting(self._contract, name) for name in data)

    def _cause(self, rule: Rule) -> str:
        cause = "; ".join(
            filter(None, [origins_text(rule.origins), self._remarks.get(assumption_behind(rule.origins))])
        )
        return f" ({cause})" if cause else ""

    def _doubts(self, reading: Reading, broken: list[Rule], evaluator: Evaluator | None) -> list[str]:
        """A fault in the request's form is the model's to find, whatever the sizes, unless we fixed that form."""
        presumed = [self._presumed_trait(violation) for violation in reading.violations]
        is_malformed = None in presumed or any(rule.origins == DECLARED_SHAPE for rule in broken)
        if is_malformed and self._certainty.is_whole:
            return []
        presumed += ["sizes" for rule in broken if rule.origins == STATIC_SHAPE]
        if presumed or evaluator is None:
            return [*self._certainty.path_doubts, *(_PRESUMED[trait] for trait in presumed if trait)]
        return self._certainty.refusal_doubts(partial(holds, evaluator), self._contract.known_to_fail)

    def _presumed_trait(self, violation: Violation) -> Trait | None:
        trait, inputs = _TRAITS.get(violation.kind), self._space.inputs
        if violation.kind == "layout":
            return trait
        tensors = [inputs[violation.tensor]] if violation.tensor in inputs else inputs.values()
        return trait if any(trait in tensor.presumed for tensor in tensors) else None

    def _violation(self, number: int, point: Point, evaluator: Evaluator, remedy: Remedy, lead: str) -> Violation:
        space, rule = self._space, self._space.rules[number]
        part = next(term for term in conjuncts(rule.term, keep_ranges=True) if not holds(evaluator, term))
        try:
            evaluator.value(part)
            subject, message = complaint(space, part, point, evaluator)
        except TooLargeError:
            subject, message = None, f"{space.named_text(part)} is too large to evaluate"
        guard = number - (len(space.rules) - len(self._contract.guards))
        slot = None if subject is None else space.slots[subject]
        return Violation(
            "rule",
            lead + message + self._cause(rule) + self._moves(symbols_of(part), subject, point, remedy),
            tensor=slot and slot.input,
            axis=slot and slot.axis,
            value=None if subject is None else point[subject],
            rule=space.text(rule.term),
            origins=rule.origins,
            nearest=remedy.nearest[subject] if remedy.nearest and subject is not None else None,
            guard=guard if guard >= 0 else None,
            assumption=assumption_behind(rule.origins),
        )

    def _moves(self, names: list[str], subject: str | None, point: Point, remedy: Remedy) -> str:
        target = remedy.suggestion or remedy.nearest or point
        moved = [name for name in names if target[name] != point[name]]
        if not moved:
            return ""
        labels = self._space.names_for(names)
        moves = ", ".join(f"{labels[name]} = {target[name]}" for name in moved[:6])
        is_nearest = remedy.nearest and all(remedy.nearest[name] == target[name] for name in names)
        return f"; {'nearest' if is_nearest else 'suggested'}: {target[moved[0]] if moved == [subject] else moves}"


def _is_defined(evaluator: Evaluator, term: Term) -> bool:
    try:
        return evaluator.value(term) is not None
    except TooLargeError:
        return True
