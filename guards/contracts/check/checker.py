"""The verdict on a request. Compiled code decides; only a refusal is then explained."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ....solver import Evaluator, Point
from ...certainty import DEFERRED, needs_text
from ...trace import Basis
from ..boxes.problem import Problem
from ..space import Request, Rule, dtype_groups
from ..specification import Specification
from .codegen import compiled, function_source
from .deferred_checks import DeferredChecks
from .messages import holds
from .refusals import HUGE_VALUE, Refusals
from .remedies import Remedies
from .request import Reading, read_request
from .runtime import _shape_and_dtype
from .verdict import Verdict

# Enough for what models demand, and small enough that no request keeps a server busy for more than some 50 ms.
CHECK_BUDGET = 40_000


class Checker:
    def __init__(self, contract: Specification) -> None:
        self._contract = contract
        self._space = contract.space
        self._basis: Basis = contract.basis
        self._certainty = contract.certainty
        self._usual_doubts = tuple(self._certainty.admission_doubts(lambda _: True, decided=True))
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
    def _remedies(self) -> Remedies:
        return Remedies(self._contract, self.admits_shapes, self._deferred)

    @cached_property
    def _refusals(self) -> Refusals:
        return Refusals(self._contract, self._remedies)

    @property
    def problem(self) -> Problem:
        return self._remedies.problem

    def rules_under_settings(self, inputs: Mapping[str, Any]) -> list[Rule]:
        """What the flags and the like that a request gives demand of its sizes."""
        return self._remedies.rules_under(self._deferred.settings(inputs) if self._deferred else ())

    def omitted(self, reading: Reading) -> list[str]:
        return self._remedies.omitted(reading)

    def answer(self, point: Point, reading: Reading | None = None) -> Request:
        return self._remedies.answer(point, reading)

    def check(self, inputs: Mapping[str, Any], nearest: bool, budget: int) -> Verdict:
        outputs = self._outputs(inputs)
        if outputs is None:
            return self._refusals.of_shapes(inputs, budget if nearest else None)
        outcome = self._deferred and self._deferred.run(inputs)
        if outcome and (outcome.broken or outcome.malformed):
            return self._refusals.of_values(inputs, outcome, budget if nearest else None)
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
            doubts += (HUGE_VALUE,) * outcome.numbers.has_huge_value
        return _verdict(
            (True, outputs, dtypes, (), None, "not-asked", self._basis, not doubts, doubts, tuple(needs), None, 0)
        )


_verdict = partial(tuple.__new__, Verdict)  # twice as fast as the constructor
