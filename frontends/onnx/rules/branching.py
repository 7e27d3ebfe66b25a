"""If: each branch's requirements hold under its condition."""

from ....solver import Term, eq
from ..interpreter import branches, run_subgraph
from ..node import Node
from ..registry import rule
from ..symbolic.scope import Scope
from ..symbolic.signals import UnknownInputError
from ..symbolic.values import Item, Value


def truth(node: Node, value: Value) -> Term:
    """The one element of a boolean tensor."""
    for dim in value.dims or ():
        node.require(eq(dim, 1), "its condition is not a single value")
    element = value.at([0] * len(value.dims or ()))
    if element is None or element.sort != "bool":
        raise UnknownInputError
    return element


@rule("If")
def if_(node: Node) -> list[Item]:
    def run(scope: Scope, taken: bool) -> list[Item]:
        return run_subgraph(node, "then_branch" if taken else "else_branch", [], scope)

    condition = node.scope.pool.share(truth(node, node.input(0)))
    decided = node.scope.decisions.get(condition, node.known(node.simplify(condition)))
    return branches(node.scope, condition, node.name, run, "split") if decided is None else run(node.scope, decided)
