"""Requests that illustrate a contract: a valid one, and for each guard one that only it refuses."""

from ...solver import Point, not_, or_
from ...solver.partial import definedness
from ..conditions import Status, fails
from .contract import Contract
from .finding import Finder
from .regions import Scope
from .requests import read_request
from .space import Request


def example_request(contract: Contract, z3: bool = True) -> Request:
    """Valid if one can be found, and as like the contract's example as can be."""
    return _plain_request(contract, Scope(contract, None).reference(z3).point or contract.space.example)


def witness(contract: Contract, guard: int, z3: bool = True) -> tuple[Status, Request | None]:
    """A later guard that is undefined there does not count as failing."""
    terms = [rule.term for rule in contract.space.rules]
    place = len(terms) - len(contract.guards) + guard
    later = [or_(not_(definedness(term)), term) if term.partial else term for term in terms[place + 1 :]]
    found = Finder(contract.space, [*terms[:place], *later], z3).find(fails(terms[place]))
    return found.status, found.point and _plain_request(contract, contract.space.example | found.point)


def _plain_request(contract: Contract, point: Point) -> Request:
    """Without the layouts that go without saying."""
    space = contract.space
    request = space.request(point)
    shapes = {name: entry["shape"] if isinstance(entry, dict) else entry for name, entry in request.items()}
    implied = read_request(space, shapes).point
    unusual = {slot.input for name, slot in space.slots.items() if implied.get(name) != point[name]}
    return {name: request[name] if name in unusual else shapes[name] for name in request}
