"""The verdict on a request. Compiled code decides; only a refusal is then explained."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

from ....solver import Evaluator, Point, Term, TooLargeError
from ....solver.terms.term import symbols_of
from ...conditions import Status
from ...slots import shown_name
from ...trace import Basis, Trait, assumption_behind
from ..boxes.parts import Budget
from ..boxes.problem import Problem
from ..space import DECLARED_SHAPE, STATIC_SHAPE, Request, Rule, conjuncts, dtype_groups
from ..specification import Specification
from .codegen import compiled, function_source
from .messages import complaint, origins_text
from .request import MAX_VIOLATIONS, Reading, Violation, read_request
from .runtime import _shape_and_dtype

# Enough for what models demand, and small enough that no request keeps a server busy for more than some 50 ms.
CHECK_BUDGET = 40_000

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
        if self.nearest is not None and any(violation.kind == "rule" for violation in self.violations):
            parts.append(f"Nearest valid: {request_text(self.nearest, 8)}")
        return ". ".join(parts)

    def to_json(self) -> dict[str, Any]:
        first = {"admitted": self.admitted, "outputs": self.outputs, "violations": None, "nearest": self.nearest}
        lists = {"violations": [violation.to_json() for violation in self.violations], "doubts": list(self.doubts)}
        return first | self._asdict() | lists


def request_text(request: Mapping[str, Any], limit: int | None = None) -> str:
    """As the command line takes it: `x=1x3x224x224`."""

    def sizes(values: Any) -> str:
        return "x".join("?" if value is None else str(value) for value in values) or "scalar"

    def entry(value: Any) -> str:
        if isinstance(value, dict):
            strides = f"/{sizes(value['strides'])}" if "strides" in value else ""
            offset = f"+{value['storage_offset']}" if value.get("storage_offset") else ""
            return sizes(value["shape"]) + strides + offset + (f":{value['dtype']}" if value.get("dtype") else "")
        return "any" if value is None else sizes(value) if isinstance(value, list) else str(value)

    parts = [f"{shown_name(name)}={entry(value)}" for name, value in list(request.items())[:limit]]
    return " ".join(parts) + (" ..." if len(parts) < len(request) else "")


def holds(evaluator: Evaluator, condition: Term) -> bool:
    """A condition that is too large to evaluate refuses the request."""
    try:
        return evaluator.holds(condition)
    except TooLargeError:
        return False


class Checker:
    def __init__(self, contract: Specification) -> None:
        self._contract = contract
        self._space = contract.space
        self._basis: Basis = contract.basis
        self._certainty = contract.certainty
        self._usual_doubts = tuple(self._certainty.admission_doubts(lambda _: True))
        self._remarks = {premise.assumption: premise.remark for premise in reversed(contract.premises)}
        self._dtypes = {
            name: next(iter(tensor.dtypes)) if tensor.dtypes and len(tensor.dtypes) == 1 else None
            for name, tensor in contract.outputs.items()
        }
        groups = dtype_groups(contract.inputs)
        self._dtype_sources = {k: groups[t.dtype_of] for k, t in contract.outputs.items() if t.dtype_of is not None}

    @cached_property
    def admits(self) -> Callable[[Any], bool]:
        return compiled(function_source(self._contract, "admits", lambda _: "False", "True"), "admits")

    @cached_property
    def _outputs(self) -> Callable[[Any], Any]:
        return compiled(function_source(self._contract, "outputs", lambda _: "None", None), "outputs")

    @cached_property
    def _meets_premises(self) -> Callable[[Any], bool] | None:
        rules = tuple(Rule(premise.condition) for premise in self._certainty.unenforced)
        return Checker(replace(self._contract, guards=rules)).admits if rules else None

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self._space)

    def check(self, inputs: Mapping[str, Any], nearest: bool, budget: int) -> Verdict:
        outputs = self._outputs(inputs)
        if outputs is None:
            return self._refusal(inputs, nearest, budget)
        dtypes = self._dtypes.copy()
        for name, sources in self._dtype_sources.items():
            given = (_shape_and_dtype(inputs[source])[1] for source in sources if source in inputs)
            dtypes[name] = next(filter(None, given), None)
        doubts = self._usual_doubts
        if self._meets_premises and not self._meets_premises(inputs):
            evaluator = Evaluator(read_request(self._space, inputs).point)
            doubts = tuple(self._certainty.admission_doubts(partial(holds, evaluator)))
        return _verdict((True, outputs, dtypes, (), None, "not-asked", self._basis, not doubts, doubts))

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
        if not self.admits(request):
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
        assumption = assumption_behind(rule.origins)
        remark = self._remarks.get(assumption or "")
        cause = "; ".join(filter(None, [origins_text(rule.origins), remark]))
        message = lead + message + (f" ({cause})" if cause else "")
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
            assumption=assumption,
        )


def _is_defined(evaluator: Evaluator, term: Term) -> bool:
    try:
        return evaluator.value(term) is not None
    except TooLargeError:
        return True


_verdict = partial(tuple.__new__, Verdict)  # twice as fast as the constructor
