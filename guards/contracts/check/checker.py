"""The verdict on a request. Compiled code decides; only a refusal is then explained."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple

from ....solver import Evaluator, Point, Term, TooLargeError
from ....solver.terms.term import substitute, symbols_of
from ...certainty import DEFERRED, needs_text
from ...conditions import Status
from ...slots import shown_name
from ...syntax.writer import write_one
from ...trace import Basis, Trait, assumption_behind
from ..boxes.parts import Budget
from ..boxes.problem import Problem
from ..space import DECLARED_SHAPE, STATIC_SHAPE, Request, Rule, conjuncts, dtype_groups
from ..specification import Specification
from ..values.numbers import Numbers
from .codegen import compiled, function_source
from .deferred_checks import DeferredChecks, Outcome
from .messages import complaint, holds, origins_text
from .request import MAX_VIOLATIONS, Reading, Violation, read_request
from .runtime import _shape_and_dtype
from .value_messages import is_setting, value_complaint

# Enough for what models demand, and small enough that no request keeps a server busy for more than some 50 ms.
CHECK_BUDGET = 40_000

_HUGE_VALUE = "a value is past int32, where the model's arithmetic may wrap around"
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


class Verdict(NamedTuple):
    admitted: bool
    outputs: dict[str, list[int | None] | None]  # None: a size that depends on data, or an unknown rank
    output_dtypes: dict[str, str | None]
    violations: tuple[Violation, ...]
    nearest: Request | None
    nearest_status: Status | Literal["not-asked"]
    basis: Basis
    certain: bool  # whether the model is known to run if admitted, and to fail if refused
    doubts: tuple[str, ...] = ()  # why it is not certain
    needs: tuple[str, ...] = ()  # the inputs whose values would settle an admission

    def __bool__(self) -> bool:
        return self.admitted

    @property
    def message(self) -> str:
        """The reasons for a refusal and the nearest valid shapes, on one line."""
        if self.admitted:
            return "admitted"
        parts = [violation.message for violation in self.violations[:3]]
        if len(self.violations) > 3:
            parts.append(f"And {len(self.violations) - 3} more")
        if self.nearest is not None and any(violation.kind in ("rule", "value") for violation in self.violations):
            parts.append(f"Nearest valid: {request_text(self.nearest, 8)}")
        return ". ".join(parts)

    def to_json(self) -> dict[str, Any]:
        first = {"admitted": self.admitted, "outputs": self.outputs, "violations": None, "nearest": self.nearest}
        lists = {"violations": [violation.to_json() for violation in self.violations], "doubts": list(self.doubts)}
        lists["needs"] = list(self.needs)
        return first | self._asdict() | lists


def request_text(request: Mapping[str, Any], limit: int | None = None) -> str:
    """As the command line takes it: `x=1x3x224x224`."""

    def sizes(values: Any) -> str:
        return "x".join("?" if value is None else str(value) for value in values) or "scalar"

    def data(values: Any) -> str:
        return "" if not values else "@" + ",".join(map(str, values[:1] if len(set(values)) == 1 else values))

    def entry(value: Any) -> str:
        if isinstance(value, dict):
            strides = f"/{sizes(value['strides'])}" if "strides" in value else ""
            offset = f"+{value['storage_offset']}" if value.get("storage_offset") else ""
            dtype = f":{value['dtype']}" if value.get("dtype") else ""
            return sizes(value["shape"]) + strides + offset + dtype + data(value.get("data"))
        return "any" if value is None else sizes(value) if isinstance(value, list) else str(value)

    parts = [f"{shown_name(name)}={entry(value)}" for name, value in list(request.items())[:limit]]
    return " ".join(parts) + (" ..." if len(parts) < len(request) else "")


class Checker:
    def __init__(self, contract: Specification) -> None:
        self._contract = contract
        self._space = contract.space
        self._basis: Basis = contract.basis
        self._certainty = contract.certainty
        self._usual_doubts = tuple(self._certainty.admission_doubts(lambda _: True, decided=True))
        self._remarks: dict[str | None, str | None] = {
            premise.assumption: premise.remark for premise in reversed(contract.premises)
        }
        self._dtypes = {name: tensor.dtype for name, tensor in contract.outputs.items()}
        groups = dtype_groups(contract.inputs)
        self._dtype_sources = {k: groups[t.dtype_of] for k, t in contract.outputs.items() if t.dtype_of is not None}

    @cached_property
    def admits(self) -> Callable[[Any], bool]:
        admits_shapes = self.admits_shapes
        if not self._contract.value_inputs or self._deferred is None:
            return admits_shapes
        run = self._deferred.run

        def admits(inputs: Any) -> bool:
            return admits_shapes(inputs) and not ((outcome := run(inputs)).broken or outcome.malformed)

        return admits

    @cached_property
    def _deferred(self) -> DeferredChecks | None:
        return DeferredChecks(self._contract) if self._contract.deferred or self._contract.value_inputs else None

    @cached_property
    def admits_shapes(self) -> Callable[[Any], bool]:
        return compiled(function_source(self._contract, "admits", lambda _: "False", "True"), "admits")

    @cached_property
    def _outputs(self) -> Callable[[Any], Any]:
        return compiled(function_source(self._contract, "outputs", lambda _: "None", None), "outputs")

    @cached_property
    def _meets_premises(self) -> Callable[[Any], bool] | None:
        rules = tuple(Rule(premise.condition) for premise in self._certainty.unenforced)
        return Checker(replace(self._contract, guards=rules)).admits_shapes if rules else None

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self._space)

    def check(self, inputs: Mapping[str, Any], nearest: bool, budget: int) -> Verdict:
        outputs = self._outputs(inputs)
        if outputs is None:
            return self._refusal(inputs, nearest, budget)
        outcome = self._deferred and self._deferred.run(inputs)
        if outcome and (outcome.broken or outcome.malformed):
            return self._value_refusal(inputs, outcome, nearest, budget)
        dtypes = self._dtypes.copy()
        for name, sources in self._dtype_sources.items():
            given = (_shape_and_dtype(inputs[source])[1] for source in sources if source in inputs)
            dtypes[name] = next(filter(None, given), None)
        doubts = self._usual_doubts
        if self._meets_premises and not self._meets_premises(inputs):
            evaluator = Evaluator(read_request(self._space, inputs).point)
            doubts = tuple(self._certainty.admission_doubts(partial(holds, evaluator), decided=True))
        needs = ()
        if self._deferred and outcome:
            self._deferred.fill(outputs, outcome.numbers)
            if outcome.undecided:
                needs, needs_a_run = self._deferred.left_open(outcome)
                doubts += (needs_text(needs),) * bool(needs) + (DEFERRED,) * needs_a_run
            doubts += (_HUGE_VALUE,) * outcome.numbers.has_huge_value
        return _verdict((True, outputs, dtypes, (), None, "not-asked", self._basis, not doubts, doubts, tuple(needs)))

    def _value_refusal(self, inputs: Mapping[str, Any], outcome: Outcome, wants_nearest: bool, budget: int) -> Verdict:
        if outcome.malformed:
            return Verdict(False, {}, {}, tuple(outcome.malformed), None, "not-asked", self._basis, True)
        contract, numbers, violations = self._contract, outcome.numbers, {}
        for check in (contract.deferred[number] for number in outcome.broken[:MAX_VIOLATIONS]):
            tensor, value, message = value_complaint(contract, check.term, numbers)
            violation = Violation("value", message + self._cause(check), tensor, None, value)
            text, assumption = write_one(check.term, contract.labels), assumption_behind(check.origins)
            violations.setdefault(message, replace(violation, rule=text, origins=check.origins, assumption=assumption))
        doubts = self._certainty.refusal_doubts(partial(holds, Evaluator(numbers)), None)
        doubts += [_HUGE_VALUE] * numbers.has_huge_value
        # As among the guards, a check of the model's counts only if those of ours before it hold.
        for number in sorted({outcome.broken[0], *(n for n in outcome.undecided if n < outcome.broken[0])}):
            if assumption := assumption_behind(contract.deferred[number].origins):
                doubts.append(f"it may be outside the assumption {assumption}")
        status, nearest = "not-asked", None
        if wants_nearest and all(self._is_about_sizes(contract.deferred[number].term) for number in outcome.broken):
            status, nearest = self._nearest_with_settings(read_request(self._space, inputs), numbers, budget)
        listed, doubts = tuple(violations.values()), tuple(dict.fromkeys(doubts))
        return Verdict(False, {}, {}, listed, nearest, status, self._basis, not doubts, doubts)

    def _is_about_sizes(self, check: Term) -> bool:
        """Whether it says what a flag or the like demands of the sizes."""
        data = [name for name in symbols_of(check) if name not in self._space.slots]
        return all(is_setting(self._contract, name) for name in data)

    def _nearest_with_settings(self, reading: Reading, numbers: Numbers, budget: int) -> tuple[Status, Request | None]:
        settings = numbers.known(name for name in self._contract.data_symbols if is_setting(self._contract, name))
        problem = self._problem_with(tuple(settings.items()))
        limits = problem.limits(reading.point, "either", self.omitted(reading))
        found = problem.nearest(reading.point, Budget(budget), limits)
        return found.status, None if found.point is None else self.answer(found.point, reading)

    @cached_property
    def _problem_with(self) -> Callable[[tuple[tuple[str, int], ...]], Problem]:
        @lru_cache(maxsize=16)
        def problem(settings: tuple[tuple[str, int], ...]) -> Problem:
            checks = substitute([check.term for check in self._contract.deferred], dict(settings))
            return Problem.of(self._space, [c for c in checks if self._space.slots.keys() >= set(symbols_of(c))])

        return problem

    def _cause(self, rule: Rule) -> str:
        cause = "; ".join(
            filter(None, [origins_text(rule.origins), self._remarks.get(assumption_behind(rule.origins))])
        )
        return f" ({cause})" if cause else ""

    def _refusal(self, inputs: Mapping[str, Any], wants_nearest: bool, budget: int) -> Verdict:
        reading = read_request(self._space, inputs)
        if not reading.is_complete:
            doubts = self._refusal_doubts(reading, [], None)
            return Verdict(False, {}, {}, tuple(reading.violations), None, "not-asked", self._basis, not doubts, doubts)
        status, target, nearest = "not-asked", None, None
        if wants_nearest:
            limits = self.problem.limits(reading.point, "either", self.omitted(reading))
            found = self.problem.nearest(reading.point, Budget(budget), limits)
            status, target = found.status, found.point
            nearest = None if target is None else self.answer(target, reading)
        evaluator = Evaluator(reading.point)
        broken = [number for number, rule in enumerate(self._space.rules) if not holds(evaluator, rule.term)]
        doubts = self._refusal_doubts(reading, [self._space.rules[number] for number in broken], evaluator)
        lead = "not known to run: " if self._basis == "explored" and doubts else ""
        violations = reading.violations.copy()
        for number in broken[:MAX_VIOLATIONS]:
            rule = self._space.rules[number]
            # A rule that an earlier one was to keep defined has nothing of its own to report.
            if number == broken[0] or not rule.term.partial or _is_defined(evaluator, rule.term):
                violations.append(self._violation(number, rule, reading.point, evaluator, target, lead))
        return Verdict(False, {}, {}, tuple(violations), nearest, status, self._basis, not doubts, doubts)

    def _refusal_doubts(self, reading: Reading, broken: list[Rule], evaluator: Evaluator | None) -> tuple[str, ...]:
        """A fault in the request's form is the model's to find, whatever the sizes, unless we fixed that form."""
        presumed = [self._presumed_trait(violation) for violation in reading.violations]
        is_malformed = None in presumed or any(rule.origins == DECLARED_SHAPE for rule in broken)
        if is_malformed and self._certainty.is_whole:
            return ()
        presumed += ["sizes" for rule in broken if rule.origins == STATIC_SHAPE]
        if presumed or evaluator is None:
            traits = dict.fromkeys(_PRESUMED[trait] for trait in presumed if trait)
            return (*self._certainty.path_doubts, *traits)
        return tuple(self._certainty.refusal_doubts(partial(holds, evaluator), self._contract.known_to_fail))

    def _presumed_trait(self, violation: Violation) -> Trait | None:
        trait, inputs = _TRAITS.get(violation.kind), self._space.inputs
        if violation.kind == "layout":
            return trait
        tensors = [inputs[violation.tensor]] if violation.tensor in inputs else inputs.values()
        return trait if any(trait in tensor.presumed for tensor in tensors) else None

    def omitted(self, reading: Reading) -> list[str]:
        """The variables of optional inputs that a request left out. An answer must not change them."""
        omitted = reading.omitted
        return [name for name, slot in self._space.slots.items() if slot.input in omitted] if omitted else []

    def answer(self, point: Point, reading: Reading | None = None) -> Request:
        """The request at a point that a search found, once the compiled check has admitted it."""
        request = self._space.request(point, reading.omitted if reading else ())
        request |= {name: shape for name, shape in (reading.unranked if reading else {}).items() if name in request}
        if not self.admits_shapes(request):
            raise AssertionError(f"a search found {request}, which the contract refuses")
        return request

    def _violation(
        self, number: int, rule: Rule, point: Point, evaluator: Evaluator, target: Point | None, lead: str
    ) -> Violation:
        space = self._space
        part = next(term for term in conjuncts(rule.term, keep_ranges=True) if not holds(evaluator, term))
        try:
            evaluator.value(part)
            subject, message = complaint(space, part, point, evaluator)
        except TooLargeError:
            subject, message = None, f"{space.text(part)} is too large to evaluate"
        message = lead + message + self._cause(rule)
        moved = [name for name in symbols_of(part) if target[name] != point[name]] if target else []
        if target and moved:
            moves = ", ".join(f"{space.labels[name]} = {target[name]}" for name in moved[:6])
            message += f"; nearest: {target[moved[0]] if moved == [subject] else moves}"
        guard = number - (len(space.rules) - len(self._contract.guards))
        slot = None if subject is None else space.slots[subject]
        return Violation(
            "rule",
            message,
            tensor=slot and slot.input,
            axis=slot and slot.axis,
            value=None if subject is None else point[subject],
            rule=space.text(rule.term),
            origins=rule.origins,
            nearest=target[subject] if target and subject is not None else None,
            guard=guard if guard >= 0 else None,
            assumption=assumption_behind(rule.origins),
        )


def _is_defined(evaluator: Evaluator, term: Term) -> bool:
    try:
        return evaluator.value(term) is not None
    except TooLargeError:
        return True


_verdict = partial(tuple.__new__, Verdict)  # twice as fast as the constructor
