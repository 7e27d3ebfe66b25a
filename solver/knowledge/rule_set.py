"""Named rules. Each is a function whose docstring's first line states it; the tests fire and check every one."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

RULE_SETS: dict[str, "RuleSet[Any]"] = {}


class RuleSet(Generic[Result]):
    """Rules with the same arguments, tried in order. One that does not apply returns None."""

    def __init__(self, name: str) -> None:
        self.rules: list[Callable[..., Result | None]] = []
        RULE_SETS[name] = self

    def add(self, rule: Callable[..., Result | None]) -> Callable[..., Result | None]:
        self.rules.append(rule)
        return rule

    def first(self, *args: Any) -> Result | None:
        for rule in self.rules:
            result = rule(*args)
            if result is not None:
                return result
        return None
