"""Runs a search within its budget, and makes a contract of what it found."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ....guards import Assertion, InputError, Symbol, Trace
from ....guards.assumptions import assume as assuming
from ....guards.contracts import Contract, edges, make_contract
from ....guards.inner_sizes import note_inner_sizes
from ....guards.trace import Premise, assumed_origin
from ....solver import TRUE, Point, Solver, Term, and_, eq, holds, or_, symbol
from ..concolic.clock import Deadline
from ..concolic.subject import Axes, Failure, Subject
from ..concolic.traced_run import Tracer
from .defaults import assume_usual
from .index_values import add_index_values
from .judge import Judge
from .regions import Region, all_of, not_all_of
from .search import MAX_FLOATED, Search
from .widening import assertion, merged, outputs

DEFAULT_BUDGET = 240.0
_SEARCHING_ENDS, _MERGING_ENDS = 0.75, 0.9  # as shares of the budget; the rest is for confirming edges
_FEW_EDGES = 24  # if time is short
_UNPADDED = Premise("unpadded", TRUE, "past it, an index leaves its table unless padding keeps it low")
_SHOWN = 5


class Progress(NamedTuple):
    """Counts of regions, and of real runs."""

    valid: int
    failing: int
    unknown: int
    pending: int
    real_runs: int


@dataclass(frozen=True)
class Exploration:
    contract: Contract
    progress: Progress
    disagreements: tuple[str, ...]  # between tracing and real runs; each left a region unknown

    @property
    def complete(self) -> bool:
        return self.contract.basis == "model"


def explore(
    module: Callable[..., Any],
    examples: Mapping[str, Any],
    *,
    dynamic: Axes | None = None,
    max_dim: int | None = None,
    assume: Iterable[str] = (),
    allow_empty: bool = False,
    as_written: bool = False,
    budget: float = DEFAULT_BUDGET,
    max_regions: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Exploration:
    """Finds the input shapes on which `module(**examples)` runs. It calls copies of the module, many times.

    `dynamic` maps inputs to the axes that vary (all by default), `max_dim` bounds those, and `assume` confines
    the search further. Sizes start at 1 unless `allow_empty`. A mask follows its tokens, and a cache's tensors each
    other, unless `as_written`. It stops short after most of `budget` CPU seconds, or at `max_regions`; the contract
    then admits only what was shown to run.
    """
    for name, limit in (("max_dim", max_dim), ("budget", budget), ("max_regions", max_regions)):
        if limit is not None and not limit > 0:
            raise InputError(f"{name} must be above 0")
    whole = Deadline(budget)
    subject, deadline = Subject(module, examples, dynamic), whole.share(_SEARCHING_ENDS)
    judge, tracer = Judge(subject, deadline), Tracer(subject)
    if isinstance(failure := judge.outcome(subject.example), Failure):
        raise InputError(f"the module fails on its example inputs: {failure}")
    symbols = {name: Symbol(name, 0, max_dim, size) for name, size in subject.example.items()}
    start = Trace(symbols, [], inputs=subject.inputs())
    if max_dim is not None:
        start.presume(Premise(f"max-dim:{max_dim}", and_(*(symbol(name) <= max_dim for name in symbols))))
    extensions = tracer.run(subject.example, deadline, joins=False).extensions if len(subject.tensors) > 1 else []
    assume_usual(start, subject, extensions, allow_empty, as_written)
    start = assuming(start, assume)
    search = Search(tracer, judge, max_dim, [each.term for each in start.assertions])

    def progress() -> Progress:
        kinds = Counter(region.kind for region in (*search.failures, *search.paths))
        return Progress(kinds["valid"], kinds["failing"], kinds["unknown"], len(search.cells), len(judge.outcomes))

    def goes_on() -> bool:
        now = progress()
        if on_progress is not None:
            on_progress(now)
        return not deadline.has_passed and (max_regions is None or sum(now[:3]) < max_regions)

    search.advance(goes_on, deadline)
    conclusion = _Conclusion(subject, judge, search, start, whole)
    contract = conclusion.confirmed_contract()
    return Exploration(contract, progress(), tuple(judge.disagreements))


@dataclass
class _Conclusion:
    subject: Subject
    judge: Judge
    search: Search
    start: Trace  # the inputs, and what is assumed of them
    deadline: Deadline

    def confirmed_contract(self) -> Contract:
        """A region in which a real run contradicts the contract becomes unknown, and the contract is made anew."""
        while True:
            contract = make_contract(self._trace())
            points = itertools.takewhile(lambda _: not self.deadline.has_passed, self._checkpoints(contract))
            confirmed = [self._is_confirmed(point) for point in points]
            if all(confirmed):
                return contract

    def _is_confirmed(self, point: Point) -> bool:
        region = next((each for each in (*self.search.failures, *self.search.paths) if each.contains(point)), None)
        if region is None or region.run is None or region.kind == "unknown":
            return True
        objection = self.judge.can_run(region.run, point) and self.judge.objection(region.run, point)
        if objection:
            self.search.distrust(region, objection)
        return not objection

    def _checkpoints(self, contract: Contract) -> Iterator[Point]:
        """Both sides of each guard's edge, and far along each axis."""
        is_late = self.deadline.share(_SEARCHING_ENDS).has_passed
        for edge in (edges(contract, _FEW_EDGES) if is_late else edges(contract)).edges:
            point = self.subject.point_of(edge.inputs)
            if holds(and_(*self.search.bounds()), point):
                yield point
        for region, solver in self._valid()[:1]:
            yield from self.judge.far_probes(region.run, solver) if region.run else ()

    def _valid(self) -> list[tuple[Region, Solver]]:
        return [(path, self.search.within(path.conditions)) for path in self.search.paths if path.kind == "valid"]

    def _trace(self) -> Trace:
        search, valid = self.search, self._valid()
        samples = [region.point for region, _ in valid if region.point is not None]
        deadline, failures = self.deadline.share(_MERGING_ENDS), [r for r in search.failures if r.kind == "failing"]
        failing = [region.conditions for region in failures if not region.needs_values]
        padded = [region.conditions for region in failures if region.needs_values]
        doubted = [region.conditions for region in search.failures if region.kind == "unknown"]
        unknown = [region.conditions for region in search.paths if region.kind == "unknown"]
        unknown += doubted + [cell.conditions for cell in search.cells]

        is_open = bool(unknown)
        padded = merged(search.domain(), padded, samples, deadline, beside=failing)
        doubted += padded
        failing = merged(search.domain(*map(not_all_of, doubted)), failing, samples, deadline)
        unknown = merged(search.domain(*map(not_all_of, failing + padded)), unknown, samples, deadline)
        assertions = [assertion(each, f"{assumed_origin(_UNPADDED.assumption)} @ ") for each in padded]
        assertions += [*map(assertion, failing), *(assertion(each, "unexplored beyond ") for each in unknown)]
        admitted = search.domain(*(each.term for each in assertions))
        trace = replace(
            self.start,
            symbols={name: each._replace(max=search.maxima[name]) for name, each in self.start.symbols.items()},
            assertions=[*self.start.assertions, *(assertions if valid else self._example_alone())],
            outputs=outputs(valid, admitted, deadline),
            basis="explored" if is_open else "model",
            notes=list(self._notes()),
            warnings=list(self._warnings()) if is_open else [],
            data_symbols={},
            deferred=[],
            assumptions=self.start.assumptions.copy(),
            premises=self.start.premises.copy(),
        )
        if floated := self._floated():
            bounds = and_(*(symbol(name) <= MAX_FLOATED for name in floated))
            trace.presume(Premise("exact-floats", bounds, "the module computes with these sizes in floats"))
        if padded:
            trace.presume(_UNPADDED)
        shapes = [shape for region, _ in valid[:1] if region.run for shape in region.run.shapes]
        note_inner_sizes(trace, (size for shape in shapes for size in shape))
        add_index_values(trace, [region for region, _ in valid])
        if not is_open:
            return trace
        certain: Term = and_(*search.bounds(), *map(not_all_of, doubted), or_(*map(all_of, failing)))
        return replace(trace, known_to_fail=certain)

    def _example_alone(self) -> list[Assertion]:
        """With no region shown valid, the example is all that is known to run."""
        example = self.subject.example
        if not holds(and_(*self.search.bounds()), example):
            raise InputError(
                f"no input was found to run under {', '.join(self.start.assumptions)}, which leaves out the example "
                f"{self.subject.describe(example)}. Loosen that, or make fewer axes dynamic"
            )
        return [Assertion(eq(symbol(name), size), "the example") for name, size in example.items()]

    def _floated(self) -> list[str]:
        return [name for name, each in self.start.symbols.items() if each.max != self.search.maxima[name]]

    def _notes(self) -> Iterator[str]:
        if floated := self._floated():
            yield f"{', '.join(floated)}: explored up to {MAX_FLOATED}, since the module computes with it in floats"

    def _warnings(self) -> Iterator[str]:
        search = self.search
        yield "exploration is incomplete: some inputs that are refused may run"
        if search.cells:
            places = Counter(cell.conditions[-1].place for cell in search.cells if cell.conditions)
            where = "".join(f", most of them beyond {place.name}" for place, _ in places.most_common(1) if place)
            yield f"the budget ran out; regions not explored: {len(search.cells)}{where}"
        reasons = Counter(each.reason for each in (*search.failures, *search.paths) if each.kind == "unknown")
        for reason, count in reasons.most_common(_SHOWN):
            yield f"regions left unknown: {count}, because {reason}"
        yield from (f"disagreement: {each}" for each in self.judge.disagreements[:_SHOWN])
