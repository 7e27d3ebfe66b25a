"""The rule for each operator, by domain and name."""

import functools
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import NamedTuple

from .node import Node
from .symbolic.values import Item

Rule = Callable[[Node], Item | Sequence[Item | None]]

OLDEST_OPSET, NEWEST_OPSET = 7, 28
MICROSOFT, CLASSICAL = "com.microsoft", "ai.onnx.ml"
PLUGIN_GROUP = "shapegate.onnx_rules"


class Operator(NamedTuple):
    domain: str
    name: str


_RULES: dict[Operator, Rule] = {}


def standard_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def rule(*names: str, domain: str = "") -> Callable[[Rule], Rule]:
    """Registers a function as the rule of these operators, in place of any earlier one."""

    def register(function: Rule) -> Rule:
        _RULES.update({Operator(standard_domain(domain), name): function for name in names})
        return function

    return register


@functools.cache
def _load_plugins() -> None:
    for entry in sorted(metadata.entry_points(group=PLUGIN_GROUP), key=lambda entry: entry.name):
        entry.load()


def all_rules() -> dict[Operator, Rule]:
    _load_plugins()
    return _RULES
