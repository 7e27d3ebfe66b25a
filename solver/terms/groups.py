"""Which names are linked, directly or through others, as symbols are by the conditions that mention them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)
Item = TypeVar("Item")


def leaders(names: Iterable[Name], links: Iterable[Sequence[Name]]) -> dict[Name, Name]:
    """For each name, one that stands for all those that it is linked with."""
    members = {name: [name] for name in names}
    for link in links:
        for name in link[1:]:
            if members[name] is not members[link[0]]:
                small, large = sorted((members[name], members[link[0]]), key=len)
                large += small
                members |= dict.fromkeys(small, large)
    return {name: group[0] for name, group in members.items()}


def groups(items: Iterable[Item], names_of: Callable[[Item], Iterable[Name]]) -> list[list[Item]]:
    """The items in groups that share no name, each in its original order. Those without names are one group."""
    items = list(items)
    links = [tuple(names_of(item)) for item in items]
    leader = leaders(set(chain.from_iterable(links)), links)
    found: dict[Name | None, list[Item]] = {}
    for item, link in zip(items, links, strict=True):
        found.setdefault(leader[link[0]] if link else None, []).append(item)
    return list(found.values())
