"""The stored contracts, compiled and in memory. A thread keeps them current; nothing else here needs the database."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from ...guards import InputError
from ...guards.contracts import Contract
from ..errors import NotFoundError, UnavailableError
from ..server.metrics import DATABASE_FAILURES
from .database import Store, Version, not_found

log = logging.getLogger("shapegate.registry")

POLL_SECONDS = 0.5
MAX_OLDER_VERSIONS = 256
_COMPARE_SECONDS = 2  # a database that was put in this one's place can have the same revision
_STARTUP_SECONDS = 10
_SILENT_SECONDS = 5


class Entry(NamedTuple):
    version: Version
    contract: Contract | None  # None if this release cannot read it


def compiled(document: str) -> Contract:
    """A contract whose first check will be as quick as the rest."""
    contract = Contract.parse(document)
    contract.admits({})
    contract.check({})
    contract.check(contract.space.request(contract.space.example), nearest=False)
    return contract


class Catalog(Mapping[str, Contract]):
    """Maps each name to its latest contract. Not knowing one is an `UnavailableError`, never a missing key."""

    def __init__(self, store: Store, on_load: Callable[[str, Contract], None] | None = None) -> None:
        self.store = store
        self.loaded = False
        self._reachable_until = 0.0
        self._on_load = on_load
        self._revision: int | None = None
        self._compare_at = 0.0
        # Both are replaced whole, so that readers need no lock.
        self._latest: dict[str, Entry] = {}
        self._older: dict[tuple[str, int], Entry] = {}
        self._refreshing = threading.Lock()
        self._last_failure: str | None = None

    @property
    def reachable(self) -> bool:
        """Whether the last attempt succeeded, and lately: a frozen database neither answers nor fails."""
        return time.monotonic() < self._reachable_until

    def __getitem__(self, name: str) -> Contract:
        self._require_loaded()
        return _usable(self._latest[name])[1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._latest)

    def __len__(self) -> int:
        return len(self._latest)

    def find(self, name: str, version: int | None) -> tuple[int, Contract] | None:
        """A version, by default the latest, and its number. None means that `fetch` must ask the database."""
        self._require_loaded()
        entry = self._latest.get(name)
        if version is None:
            if entry is None:
                raise not_found(name)
        elif entry is None or entry.version.version != version:
            entry = self._older.get((name, version))
        return None if entry is None else _usable(entry)

    def fetch(self, name: str, version: int) -> tuple[int, Contract]:
        """Blocks. The version then stays in memory, among the last `MAX_OLDER_VERSIONS` that came."""
        with self._refreshing:
            entry = self._load(name, version)
            self._keep([entry])
        return _usable(entry)

    def refresh(self) -> None:
        """Blocks. If the database fails, what is in memory stays."""
        with self._refreshing:
            try:
                revision = self.store.revision()
                if revision != self._revision or time.monotonic() >= self._compare_at:
                    self._reload()
                    self._revision, self._compare_at = revision, time.monotonic() + _COMPARE_SECONDS
            except UnavailableError as error:
                self._note_failure(getattr(error, "cause", str(error)))
                return
            if self._last_failure is not None:
                log.info("the database is available again")
            self.loaded, self._last_failure = True, None
            self._reachable_until = time.monotonic() + _SILENT_SECONDS

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Waits a little for the first load. A server starts without it, and is not ready until it succeeds."""
        tried, stop = threading.Event(), threading.Event()

        def follow() -> None:
            while True:
                try:
                    self.refresh()
                except Exception:
                    log.exception("looking for new contracts failed, which is a bug")
                tried.set()
                if stop.wait(POLL_SECONDS):
                    return

        thread = threading.Thread(target=follow, name="shapegate-catalog", daemon=True)
        thread.start()
        await asyncio.to_thread(tried.wait, _STARTUP_SECONDS)
        try:
            yield
        finally:
            stop.set()
            await asyncio.to_thread(thread.join, POLL_SECONDS)
            self.store.close()

    def _require_loaded(self) -> None:
        if not self.loaded:
            raise UnavailableError("no contract is loaded yet, since the registry's database is unavailable")

    def _reload(self) -> None:
        latest, replaced = {}, []
        for version in self.store.heads():
            entry = self._latest.get(version.name)
            if entry is None or entry.version != version:
                replaced += [entry] if entry and entry.version.version < version.version else []
                try:
                    entry = self._load(version.name, version.version)
                except NotFoundError:
                    continue  # deleted since it was listed
                log.info("loaded a contract", extra={"model": version.name, "version": version.version})
                if self._on_load and entry.contract is not None:
                    self._on_load(version.name, entry.contract)
            latest[version.name] = entry
        self._keep(replaced)
        stored = self.store.still_stored([entry.version for entry in self._older.values()])
        self._older = {key: entry for key, entry in self._older.items() if entry.version in stored}
        self._latest = latest

    def _load(self, name: str, number: int) -> Entry:
        version, document = self.store.get(name, number)
        try:
            return Entry(version, compiled(document))
        except InputError as error:
            log.error("cannot read a stored contract", extra={"model": name, "version": number, "reason": str(error)})
            return Entry(version, None)

    def _keep(self, entries: list[Entry]) -> None:
        older = self._older | {(entry.version.name, entry.version.version): entry for entry in entries}
        self._older = dict(list(older.items())[-MAX_OLDER_VERSIONS:])

    def _note_failure(self, cause: str) -> None:
        DATABASE_FAILURES.inc()
        self._reachable_until, self._revision = 0.0, None
        if cause != self._last_failure:
            log.warning("the database is unavailable; checks go on from memory", extra={"cause": cause})
        self._last_failure = cause


def _usable(entry: Entry) -> tuple[int, Contract]:
    name, number, *_ = entry.version
    if entry.contract is None:
        raise UnavailableError(f"this release cannot read version {number} of the contract {name!r}")
    return number, entry.contract
