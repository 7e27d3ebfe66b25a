"""Finds the guard for a model and a version."""

from collections.abc import Iterator, Mapping

from ...frontends.triton.repository import PLAIN_VERSION
from ...guards import InputError
from ...guards.contracts import Contract
from ..errors import UnavailableError
from .guard import Guard
from .strict_json import quoted

# Each version's guard, or why it has none. The empty version is the one that the server picks.
Versions = dict[str, Guard | str]


def model_and_version(name: str) -> tuple[str, str]:
    """A contract named `MODEL:2` is for that version alone."""
    model, _, version = name.rpartition(":")
    return (model, version) if model and PLAIN_VERSION.fullmatch(version) else (name, "")


class Directory:
    """`named` may change at any time. Another thread replaces `followed` whole, which then comes first."""

    def __init__(self, named: Mapping[str, Contract]) -> None:
        self.named = named
        self.followed: dict[str, Versions] | None = {}  # None until it is known which models there are
        self.picked: dict[str, str] = {}  # for a request without a version, where the server has told us
        self.is_triton = False
        self._guards: dict[str, Guard] = {}

    def find(self, model: str, version: str) -> Guard | None:
        """None if no version of the model has a contract."""
        followed = self.followed
        if followed is None:
            raise UnavailableError("the model repository has not been read yet; try again shortly")
        if model not in followed:
            return self._find_named(model, version)
        if version:
            require_plain(version)
        guard = followed[model].get(version)
        if guard is None:
            raise InputError(f"the model {model!r} serves no version {version}")
        if isinstance(guard, str):
            raise UnavailableError(guard)
        return guard

    def __contains__(self, model: str) -> bool:
        return model in (self.followed or ()) or model in iter(self)

    def __iter__(self) -> Iterator[str]:
        yield from self.followed or ()
        for name in self.named:
            yield from {name, model_and_version(name)[0]}

    def _find_named(self, model: str, version: str) -> Guard | None:
        version = version or self.picked.get(model, "")
        guard = (version and self._guard(f"{model}:{version}")) or None
        if guard is None and (not version or PLAIN_VERSION.fullmatch(version)):
            guard = self._guard(model)
        if guard is not None:
            return guard
        numbers = [number for name, number in map(model_and_version, self.named) if name == model and number]
        if not numbers:
            return self._guard(model)
        if not version:
            return self._guard(f"{model}:{max(numbers, key=int)}")
        require_plain(version)
        raise InputError(f"version {version} of the model {model!r} has no contract")

    def _guard(self, name: str) -> Guard | None:
        try:
            contract = self.named[name]
        except KeyError:
            self._guards.pop(name, None)
            return None
        guard = self._guards.get(name)
        if guard is None or guard.contract is not contract:
            guard = self._guards[name] = Guard(contract)
        return guard


def require_plain(version: str) -> None:
    if not PLAIN_VERSION.fullmatch(version):
        raise InputError(f"the version {quoted(version)} must be a plain decimal number")
