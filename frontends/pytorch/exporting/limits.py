"""The sizes that a module runs on and that its exported program takes, as conditions on the subject's symbols."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._sympy.value_ranges import ValueRanges

from ....guards import Assertion, Symbol, Trace
from ....guards.contracts import Contract, make_contract
from ....guards.contracts.space import Space
from ....solver import Point, Term, const, not_, symbol
from ....solver.terms.term import substitute
from ..concolic.subject import Subject
from ..export.live import read_exported_program


def module_rules(contract: Contract) -> list[Term]:
    """Where exploring was incomplete, whatever is not known to fail is worth exporting."""
    if contract.known_to_fail is None or contract.basis != "explored":
        return _conditions(contract.space, (tensor.shape for tensor in contract.inputs.values()))
    return [*(premise.condition for premise in contract.premises if premise.enforced), not_(contract.known_to_fail)]


def program_rules(program: Any, subject: Subject) -> list[Term]:
    """PyTorch traces as if no size were 0 or 1, but lets such sizes in. Whether they work is left to real runs."""
    relaxed = copy.copy(program)
    relaxed._range_constraints = {size: _relaxed(size, ends) for size, ends in program.range_constraints.items()}
    space = make_contract(read_exported_program(relaxed)).space
    shapes = ([symbol(s) if isinstance(s, str) else const(s) for s in shape] for shape in _shapes_in_order(subject))
    return _conditions(space, shapes)


def _conditions(space: Space, shapes: Iterable[Sequence[Term]]) -> list[Term]:
    """A contract's, with these sizes for those of its inputs."""
    ours: dict[str, Term] = {}
    for name, shape in zip(space.inputs, shapes, strict=True):
        ours.update(zip(space.shape(name), shape, strict=True))
    ours |= {name: const(value) for name, value in space.example.items() if name not in ours}
    return list(substitute(space.conditions, ours))


def _relaxed(size: Any, ends: Any) -> Any:
    is_input = all(each.name.startswith("s") for each in size.free_symbols)
    is_assumed = is_input and ends.lower <= size.subs(dict.fromkeys(size.free_symbols, 2))
    return ValueRanges(0, ends.upper) if is_assumed else ends


def _shapes_in_order(subject: Subject) -> Iterator[list[str | int]]:
    tensors = {name: tensor.detach() for name, tensor in subject.tensors.items()}
    shapes = {id(tensor): subject.shapes[name] for name, tensor in tensors.items()}
    for leaf in pytree.tree_leaves(subject.arguments(tensors)):
        if isinstance(leaf, torch.Tensor):
            yield shapes.get(id(leaf), list(leaf.shape))


def contract_of(subject: Subject, example: Point, rules: dict[str, list[Term]]) -> Contract:
    """The rules go by their origin."""
    symbols = {name: Symbol(name, 0, None, size) for name, size in example.items()}
    assertions = [Assertion(term, origin) for origin, terms in rules.items() for term in terms]
    return make_contract(Trace(symbols, assertions, inputs=subject.inputs()))
