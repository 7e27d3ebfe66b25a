"""Requests that illustrate a contract: a valid one, and for each guard one that only it refuses."""

from ....solver import Evaluator, Point, Term, not_, or_
from ....solver.terms.definedness import definedness
from ...conditions import Status, fails
from ..check.messages import holds
from ..check.request import read_request
from ..contract import Contract
from ..space import Request, Space
from ..usual.sizes import Sizer
from .finder import Finder
from .region import Scope


def example_request(contract: Contract, z3: bool = True) -> Request:
    """Valid if one can be found, and of a usual size."""
    space = contract.space
    point = Scope(contract, None).reference(z3).point
    if point is not None and (point != space.example or example_sizes(contract).keys() != contract.symbols.keys()):
        point = Sizer(contract).usual(point, example_sizes(contract))
    return _plain_request(space, point or space.example, [rule.term for rule in space.rules])


def example_sizes(contract: Contract) -> Point:
    """Those worth keeping. Where a source had no example, a file of format 1 has the smallest valid request."""
    sizes = {name: each.example for name, each in contract.symbols.items() if each.example is not None}
    if contract.format == 1:
        least = Sizer(contract).least(contract.space.example)
        if all(max(least[name], 1) >= size for name, size in sizes.items()):
            return {}
    return sizes


def witness(contract: Contract, guard: int, z3: bool = True) -> tuple[Status, Request | None]:
    """A later guard that is undefined there does not count as failing."""
    space = contract.space
    terms = [rule.term for rule in space.rules]
    place = len(terms) - len(contract.guards) + guard
    others = terms[:place] + [or_(not_(definedness(t)), t) if t.partial else t for t in terms[place + 1 :]]
    broken = fails(terms[place])
    status, point = Finder(space, others, z3).find(broken)
    return status, None if point is None else _plain_request(space, space.example | point, [*others, broken])


def _plain_request(space: Space, point: Point, conditions: list[Term]) -> Request:
    """Without layouts if contiguous tensors meet the conditions too, and else without those that are contiguous."""
    request = space.request(point)
    shapes = {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in request.items()}
    implied = read_request(space, shapes)
    evaluator = Evaluator(implied.point)
    if implied.is_complete and all(holds(evaluator, condition) for condition in conditions):
        return shapes
    unusual = {slot.input for name, slot in space.slots.items() if implied.point.get(name) != point[name]}
    return {name: request[name] if name in unusual else shapes[name] for name in request}
