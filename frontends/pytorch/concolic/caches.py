"""Gets round caches and tables that are keyed by sizes. A symbolic size has no hash."""

import functools
import gc
import inspect
from collections.abc import Iterator, Mapping, MutableMapping
from types import CellType, FrameType, ModuleType
from typing import Any

_CACHED = type(functools.cache(len))


class Compared(MutableMapping[Any, Any]):
    """A dict that finds a key by comparing it with each of its own, so that the path records what was found."""

    def __init__(self, entries: Mapping[Any, Any]) -> None:
        self._keys, self._values = list(entries), list(entries.values())

    def __getitem__(self, key: Any) -> Any:
        try:
            return self._values[self._keys.index(key)]
        except ValueError:
            raise KeyError(key) from None

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pop(key, None)
        self._keys.append(key)
        self._values.append(value)

    def __delitem__(self, key: Any) -> None:
        self[key]
        at = self._keys.index(key)
        del self._keys[at], self._values[at]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def cached_functions(frame: FrameType) -> Iterator[tuple[Any, str, Any]]:
    """The functions under `lru_cache` that a frame may call: what holds each, under which name, and its body."""
    names = frame.f_code.co_names
    in_reach = [*frame.f_locals.values(), *(frame.f_globals.get(name) for name in names)]
    owners = [each if isinstance(each, type | ModuleType) else type(each) for each in in_reach]
    for owner in dict.fromkeys(owners):
        for name in names:
            found = inspect.getattr_static(owner, name, None)
            is_wrapped = isinstance(found, staticmethod | classmethod)
            if isinstance(function := found.__func__ if is_wrapped else found, _CACHED):
                yield owner, name, type(found)(function.__wrapped__) if is_wrapped else function.__wrapped__
    for name in names:
        if isinstance(function := frame.f_globals.get(name), _CACHED):
            yield frame.f_globals, name, function.__wrapped__
    for name in frame.f_code.co_freevars:
        if isinstance(function := frame.f_locals.get(name), _CACHED):
            cells = [each for each in gc.get_referrers(function) if isinstance(each, CellType)]
            yield from ((cell, "cell_contents", function.__wrapped__) for cell in cells)
