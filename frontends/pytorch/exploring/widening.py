"""From regions to a short formula: each refused region is widened as far as it can go without meeting a valid point."""

from collections.abc import Sequence
from dataclasses import replace

from ....guards import Assertion, Tensor
from ....guards.quickxplain import smallest_sufficient
from ....solver import Evaluator, Point, Solver, Term, apply, eq, ite, not_, or_, to_python
from ....solver.terms.term import postorder
from ..concolic.clock import Deadline
from ..concolic.path import assuming
from .regions import Condition, Region, all_of, not_all_of, place_name

Conditions = list[Condition]


class Widener:
    """Drops the conditions of a region that it does not need in order to stay clear of a set of points."""

    def __init__(self, others: Solver, samples: Sequence[Point], deadline: Deadline) -> None:
        self._others, self._deadline = others, deadline
        self._samples = [Evaluator(point) for point in samples]  # of the others: they spare the solver most questions

    def widened(self, conditions: Conditions) -> Conditions:
        simplest_first = sorted(range(len(conditions)), key=lambda at: -at + 100 * _size(conditions[at].term))

        def chosen(ranks: Sequence[int]) -> Conditions:
            return [conditions[at] for at in sorted(simplest_first[rank] for rank in ranks)]

        return chosen(smallest_sufficient(range(len(conditions)), lambda ranks: self._is_clear(chosen(ranks))))

    def _is_clear(self, conditions: Conditions) -> bool:
        outside = not_all_of(conditions)
        if self._deadline.has_passed or not all(sample.holds(outside) for sample in self._samples):
            return False
        answer = self._others.entails(outside)
        if answer.counterexample is not None:
            self._samples.append(Evaluator(answer.counterexample))
        return answer.verdict == "implied"


def _size(term: Term) -> int:
    return sum(1 for _ in postorder([term]))


def merged(
    domain: Solver,
    refused: list[Conditions],
    samples: Sequence[Point],
    deadline: Deadline,
    beside: Sequence[Conditions] = (),
) -> list[Conditions]:
    """Fewer and shorter regions with the same union, within the domain. The samples lie outside it.

    They may also grow into the regions `beside` them.
    """
    if not refused:
        return []
    rest, covered = assuming(domain, *map(not_all_of, [*refused, *beside])), domain.copy()
    widener, kept = Widener(rest, samples, deadline), []
    for conditions in sorted(refused, key=lambda each: _size(all_of(each))):
        if deadline.has_passed or covered.entails(not_all_of(conditions)).verdict != "implied":
            kept.append(widener.widened(conditions))
            covered.assume(not_all_of(kept[-1]))
            rest.assume(not_all_of(kept[-1]))
    return _joined(domain, kept)


def _joined(domain: Solver, regions: list[Conditions]) -> list[Conditions]:
    """Makes one region of two that differ in one condition, if one comparison can stand for both."""
    result: list[Conditions] = []
    for region in regions:
        for other in result:
            own, theirs = (_missing(a, b) for a, b in ((region, other), (other, region)))
            if len(own) == len(theirs) == 1 and not all_of([*region, *other]).partial:
                either = domain.simplify(or_(own[0].term, theirs[0].term))
                if either.op != "or":
                    other[other.index(theirs[0])] = theirs[0]._replace(term=either)
                    break
        else:
            result.append(region.copy())
    return result


def _missing(conditions: Conditions, others: Conditions) -> Conditions:
    texts = {to_python(other.term) for other in others}
    return [condition for condition in conditions if to_python(condition.term) not in texts]


def assertion(conditions: Conditions, prefix: str = "") -> Assertion:
    """It refuses the region, and names the line that made its last test."""
    place = conditions[-1].place if conditions else None
    return Assertion(not_all_of(conditions), prefix + place_name(place))


def outputs(valid: list[tuple[Region, Solver]], admitted: Solver, deadline: Deadline) -> dict[str, Tensor]:
    """The tensors that every valid region returns. Each comes with a solver that knows its points."""
    results = [region.run.outputs for region, _ in valid if region.run is not None]
    found = {}
    for name, first in results[0].items() if results else ():
        if all(name in result for result in results):
            tensors = [result[name] for result in results]
            found[name] = replace(first, dtypes=first.dtypes if len({each.dtypes for each in tensors}) == 1 else None)
            if all(tensor.ranked and len(tensor.shape) == len(first.shape) for tensor in tensors):
                axes = zip(*(tensor.shape for tensor in tensors), strict=True)
                shape = tuple(_one_size(sizes, valid, admitted, deadline) for sizes in axes)
                found[name] = replace(found[name], shape=shape)
            else:
                found[name] = replace(found[name], shape=(), ranked=False)
    return found


def _one_size(sizes: Sequence[Term], valid: list[tuple[Region, Solver]], admitted: Solver, deadline: Deadline) -> Term:
    """One term for a size that each region has its own for. The first is used wherever it is right."""
    general = sizes[0]
    odd = [
        number
        for number, size in enumerate(sizes)
        if size is not general and valid[number][1].entails(eq(size, general)).verdict != "implied"
    ]
    for other in dict.fromkeys(sizes[number] for number in odd):
        for size in (other, apply("max", general, other), ite(eq(general, 1), other, general)):
            answers = (solver.entails(eq(size, own)) for own, (_, solver) in zip(sizes, valid, strict=True))
            if not deadline.has_passed and all(answer.verdict == "implied" for answer in answers):
                return size
    result = general
    for size in dict.fromkeys(sizes[number] for number in odd):
        regions = [valid[number][0].conditions for number in odd if sizes[number] is size]
        same = [valid[number][0].conditions for number, own in enumerate(sizes) if own is size]
        widener = Widener(assuming(admitted, not_(or_(*map(all_of, same)))), [], deadline)
        cases = {to_python(term): term for term in (all_of(widener.widened(conditions)) for conditions in regions)}
        result = ite(or_(*cases.values()), size, result)
    return result
