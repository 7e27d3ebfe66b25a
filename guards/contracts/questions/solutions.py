"""Which inputs give this output shape?"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....solver import FALSE, Term, eq
from ....solver.terms.term import substitute
from ...conditions import Status
from ...deferred import forced_assertions
from ...errors import InputError
from ...minimizer import minimize
from ...slots import MAX_SIZE, listing, shown_name
from ...trace import Assertion, Symbol, Trace
from ..check.codegen import data_dependent
from ..contract import Contract
from ..space import DECLARED_SHAPE, STATIC_SHAPE, Request, is_pin
from .finder import within
from .region import Region, Scope
from .samples import sample_scope


class Solution(NamedTuple):
    status: Status
    conditions: list[str]  # they describe every such input
    requests: list[Request]
    complete: bool  # whether `requests` lists them all
    certain: bool  # False if an output size depends on data: then these inputs only may give it

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"requests": [{"inputs": request} for request in self.requests]}


def solve(
    contract: Contract,
    outputs: Mapping[str, Sequence[int | None]],
    count: int = 5,
    region: Region | None = None,
    *,
    seed: int = 0,
    z3: bool = True,
) -> Solution:
    """The valid inputs for which the outputs have these shapes. A size of None or -1 may be anything."""
    demands = [demand for name, shape in outputs.items() for demand in _demands(contract, name, shape)]
    unknown = data_dependent(contract.data_symbols, [demand.term for demand in demands])
    deferred = [demand for demand in demands if demand.term in unknown]
    demands = [demand for demand in demands if demand.term not in unknown]
    if deferred:
        checks = [*deferred, *(Assertion(rule.term, "deferred") for rule in contract.deferred)]
        demands += forced_assertions(Trace({}, [], data_symbols=contract.data_symbols, deferred=checks))
    certain = not deferred and all(contract.outputs[name].ranked for name in outputs)

    scope = Scope(contract, region, [demand.term for demand in demands])
    samples = sample_scope(contract, scope, count, seed, z3)
    if not samples.requests:
        return Solution(samples.status, [], [], samples.complete, certain)
    for request in samples.requests:
        _confirm(contract.check(request).outputs, outputs)
    return Solution("found", _conditions(scope, z3), samples.requests, samples.complete, certain)


def _demands(contract: Contract, name: str, shape: Sequence[int | None]) -> list[Assertion]:
    if name not in contract.outputs:
        raise InputError(f"there is no output {shown_name(name)}; {listing(contract.outputs, 'outputs')}")
    is_list = isinstance(shape, list | tuple)
    if not is_list or not all(size is None or (type(size) is int and -1 <= size <= MAX_SIZE) for size in shape):
        raise InputError(f"the shape of {shown_name(name)} must be a list of sizes alone, with null or -1 for any")
    tensor = contract.outputs[name]
    if tensor.ranked and len(shape) != len(tensor.shape):
        return [Assertion(FALSE, name)]
    pairs = zip(tensor.shape, shape, strict=False)
    return [Assertion(eq(size, wanted), name) for size, wanted in pairs if wanted is not None and wanted != -1]


def _confirm(actual: Mapping[str, Any], wanted: Mapping[str, Sequence[int | None]]) -> None:
    for name, shape in wanted.items():
        if any(a is not None and b not in (None, -1, a) for a, b in zip(actual[name] or (), shape, strict=False)):
            raise AssertionError(f"a solution gives {name} the shape {actual[name]}")


def _conditions(scope: Scope, z3: bool) -> list[str]:
    space = scope.space
    declared = {
        rule.term for rule in space.rules if rule.origins in (DECLARED_SHAPE, STATIC_SHAPE) and is_pin(rule.term)
    }
    terms: list[Term] = [term for term in (*scope.problem.terms, *within(scope.limits)) if term not in declared]
    fixed = {term.args[0].value: term.args[1] for term in declared}
    symbols = {name: Symbol(name, *space.domains[name]) for name in space.slots}
    result = minimize(Trace(symbols, [Assertion(term, "") for term in substitute(terms, fixed)]), z3=z3)
    return [space.text(guard.term) for guard in result.guards]
