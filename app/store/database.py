"""Named contracts with immutable versions, in a database that several processes share. Every call blocks."""

import hashlib
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, tuple_, update
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from ..errors import ConflictError, NotFoundError, UnavailableError
from .engines import migrate, open_engine, transaction
from .tables import names, state, versions


class Version(NamedTuple):
    name: str
    version: int
    digest: str
    basis: str
    created: str


class DatabaseError(UnavailableError):
    """`cause` is for the log. Clients are not told of hosts and paths."""

    def __init__(self, cause: Exception) -> None:
        super().__init__("the registry's database is unavailable")
        self.cause = str(cause.orig if isinstance(cause, DBAPIError) else cause).strip()


class SupersededError(ConflictError):
    """Another write came first."""


_VERSIONS = select(*(versions.c[field] for field in Version._fields))
_LATEST = _VERSIONS.join(names, (names.c.name == versions.c.name) & (names.c.last_version == versions.c.version))


def not_found(name: str, version: int | None = None) -> NotFoundError:
    return NotFoundError(f"there is no {'' if version is None else f'version {version} of a '}contract named {name!r}")


class Store:
    def __init__(self, location: str) -> None:
        self._engine = open_engine(location)
        self._migrated = False

    def close(self) -> None:
        self._engine.dispose()

    def put(self, name: str, document: str, basis: str, replacing: int | None = None) -> tuple[Version, bool]:
        """Adds a version, unless the latest is the same. Returns the latest, and whether it is new.

        With `replacing`, that must be the latest version's number, or 0 if there is none.
        """
        digest = f"sha256:{hashlib.sha256(document.encode()).hexdigest()}"
        with self._writing() as connection:
            row = connection.execute(_LATEST.where(versions.c.name == name)).first()
            latest = None if row is None else Version(*row)
            if latest is not None and latest.digest == digest:
                return latest, False
            if replacing is not None and replacing != (0 if latest is None else latest.version):
                raise SupersededError(f"the contract {name!r} was changed meanwhile; try again")
            number = (connection.scalar(select(names.c.last_version).where(names.c.name == name)) or 0) + 1
            if number == 1:
                connection.execute(insert(names).values(name=name, first_version=1, last_version=1))
            else:
                connection.execute(update(names).where(names.c.name == name).values(last_version=number))
            added = Version(name, number, digest, basis, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
            connection.execute(insert(versions).values(**added._asdict(), document=document))
        return added, True

    def delete(self, name: str) -> None:
        """Removes every version."""
        with self._writing() as connection:
            if not connection.execute(delete(versions).where(versions.c.name == name)).rowcount:
                raise not_found(name)
            connection.execute(update(names).where(names.c.name == name).values(first_version=names.c.last_version + 1))

    def get(self, name: str, version: int | None = None) -> tuple[Version, str]:
        """A version, by default the latest, and its document."""
        query = _LATEST if version is None else _VERSIONS.where(versions.c.version == version)
        if not name.isprintable():  # PostgreSQL takes no NUL
            raise not_found(name, version)
        with self._connection() as connection:
            row = connection.execute(query.add_columns(versions.c.document).where(versions.c.name == name)).first()
        if row is None:
            raise not_found(name, version)
        return Version._make(row[:-1]), row[-1]

    def latest_versions(self, after: str, limit: int) -> list[Version]:
        """One for each name that sorts after `after`."""
        query = _LATEST.where(versions.c.name > after).order_by(versions.c.name).limit(limit)
        with self._connection() as connection:
            return [Version(*row) for row in connection.execute(query)]

    def history(self, name: str, after: int, limit: int) -> list[Version]:
        query = _VERSIONS.where(versions.c.name == name).order_by(versions.c.version)
        with self._connection() as connection:
            if connection.execute(query.limit(1)).first() is None:
                raise not_found(name)
            return [Version(*row) for row in connection.execute(query.where(versions.c.version > after).limit(limit))]

    def revision(self) -> int:
        """A number that every write changes."""
        with self._connection() as connection:
            return connection.execute(select(state.c.revision)).scalar_one()

    def heads(self) -> list[Version]:
        """Each name's latest version."""
        with self._connection() as connection:
            return [Version(*row) for row in connection.execute(_LATEST)]

    def still_stored(self, known: Collection[Version]) -> set[Version]:
        """Those that were neither deleted, nor replaced by others of their numbers after a restore."""
        if not known:
            return set()
        query = _VERSIONS.where(tuple_(versions.c.name, versions.c.version).in_([version[:2] for version in known]))
        with self._connection() as connection:
            return {Version(*row) for row in connection.execute(query)} & set(known)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            if not self._migrated:
                migrate(self._engine)
                self._migrated = True
            with transaction(self._engine) as connection:
                yield connection
        except (SQLAlchemyError, OSError) as error:
            raise DatabaseError(error) from error

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self._connection() as connection:
            # A counter would go back with a restored backup, and then repeat numbers that followers have seen.
            connection.execute(update(state).values(revision=secrets.randbits(62)))
            yield connection
