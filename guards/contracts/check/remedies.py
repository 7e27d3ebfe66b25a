"""The admitted shapes that a refusal offers: the nearest ones, and those that were most likely meant."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from ....solver import Point
from ....solver.terms.term import substitute, symbols_of
from ...conditions import Status
from ..boxes.parts import Budget
from ..boxes.problem import Problem
from ..space import Request, Rule
from ..specification import Specification
from .deferred_checks import DeferredChecks
from .request import Reading
from .suggestion import Suggester, meant_sizes

Settings = tuple[tuple[str, int], ...]  # the flags and the like that a request gives


class Remedy(NamedTuple):
    status: Status | Literal["not-asked"] = "not-asked"  # of the search for the nearest
    nearest: Point | None = None
    suggestion: Point | None = None

    @property
    def points(self) -> tuple[Point | None, Point | None]:
        return self.nearest, self.suggestion


class Remedies:
    def __init__(self, contract: Specification, admits: Callable[[Any], bool], checks: DeferredChecks | None) -> None:
        self._contract, self._space, self._admits, self._checks = contract, contract.space, admits, checks
        self._with_settings = lru_cache(maxsize=16)(self._searches)

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self._space)

    def find(self, inputs: Mapping[str, Any], reading: Reading, budget: int) -> Remedy:
        """Each of the two searches may take `budget` steps."""
        problem, suggester = self._with_settings(self._checks.settings(inputs) if self._checks else ())
        held, remedy = self.omitted(reading), Remedy()
        if reading.is_complete:
            limits = problem.limits(reading.point, "either", held)
            remedy = Remedy(*problem.nearest(reading.point, Budget(budget), limits))
        meant = meant_sizes(self._space, self.problem.pinned, inputs, reading.point)
        if remedy.status == "none" or not (meant or reading.is_complete):
            return remedy
        return remedy._replace(suggestion=suggester.point(meant, held, Budget(budget)) or remedy.nearest)

    def _searches(self, settings: Settings) -> tuple[Problem, Suggester]:
        problem = (
            Problem.of(self._space, [rule.term for rule in self.rules_under(settings)]) if settings else self.problem
        )
        return problem, Suggester(self._space, problem.terms)

    def rules_under(self, settings: Settings) -> list[Rule]:
        checks = self._contract.deferred if settings else ()
        terms = substitute([check.term for check in checks], dict(settings))
        rules = [check._replace(term=term) for check, term in zip(checks, terms, strict=True)]
        return [rule for rule in rules if self._space.slots.keys() >= set(symbols_of(rule.term))]

    def omitted(self, reading: Reading) -> list[str]:
        """The variables of optional inputs that a request left out. An answer must not change them."""
        omitted = reading.omitted
        return [name for name, slot in self._space.slots.items() if slot.input in omitted] if omitted else []

    def answer(self, point: Point, reading: Reading | None = None) -> Request:
        """The request at a point that a search found, once the compiled check has admitted it."""
        request = self._space.request(point, reading.omitted if reading else ())
        request |= {name: shape for name, shape in (reading.unranked if reading else {}).items() if name in request}
        if not self._admits(request):
            raise AssertionError(f"a search found {request}, which the contract refuses")
        return request
