"""Connecting to SQLite or PostgreSQL, and bringing the schema up to date."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import url2pathname

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from ...guards import InputError
from ..errors import UnavailableError

WAIT_SECONDS = 15  # for a lock, a statement or a silent server
_CONNECT_SECONDS = 3
_MIGRATION_LOCK = int.from_bytes(b"shapegat")
_alembic_in_use = threading.Lock()  # its context is global
_SEVERAL_HOSTS = re.compile(
    r"(?P<start>postgres[\w+]*://(?:[^@]*@)?)(?P<hosts>[^@/?,]+(?:,[^@/?,]+)+)(?P<rest>(?:/[^@?]*)?(?:\?.*)?)"
)
# Every value of synchronous_commit but `off` syncs, and the stricter ones are kept.
_SETTINGS = text(
    "SELECT set_config('statement_timeout', :limit, true), set_config('lock_timeout', :limit, true), "
    "set_config('idle_in_transaction_session_timeout', :limit, true), "
    "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
)


def open_engine(location: str) -> Engine:
    """`location` is a `postgresql://` or `sqlite:///` URL, or a SQLite file's path or URI. Nothing is connected yet."""
    if location.startswith("file:"):
        return _sqlite_uri(location)
    try:
        url = _url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise InputError("the database's URL cannot be read") from None  # not quoted: it may hold a password
    if url.get_backend_name() == "sqlite":
        if (url.database or "").startswith("file:"):
            return _sqlite_uri(location.partition(":///")[2])
        path = Path(url.database or ":memory:").expanduser()
        return _sqlite(url.set(drivername="sqlite", database=str(path)), path)
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgresql(url)
    raise InputError(f"the database must be SQLite or PostgreSQL, not {url.get_backend_name()}")


def _url(location: str) -> URL:
    """libpq takes `host:port,host:port` where a URL has its host. SQLAlchemy takes several only in the query."""
    several = _SEVERAL_HOSTS.fullmatch(location)
    if several is None:
        return make_url(location)
    places = [urlsplit(f"//{place}") for place in several["hosts"].split(",")]
    hosts = ",".join(unquote(place.hostname or "") for place in places)
    ports = ",".join(str(place.port or 5432) for place in places)
    return make_url(several["start"] + several["rest"]).update_query_dict({"host": hosts, "port": ports})


def _sqlite_uri(uri: str) -> Engine:
    """SQLite's own form, as in `file:contracts.db?mode=ro`."""
    parts = urlsplit(uri)
    options = dict(parse_qsl(parts.query)) | {"uri": "true"}
    path = Path(":memory:" if options.get("mode") == "memory" else url2pathname(parts.path) or ":memory:")
    url = URL.create("sqlite", database=uri.partition("?")[0], query=options)
    return _sqlite(url, path, creates=options.get("mode", "rwc") == "rwc")


def _sqlite(url: URL, path: Path, creates: bool = True) -> Engine:
    if str(path) == ":memory:":
        raise InputError("a SQLite database needs a file, as in sqlite:///contracts.db")
    # A pooled connection would stay on the file that it opened, after another has taken its place.
    engine = create_engine(url, connect_args={"timeout": WAIT_SECONDS}, poolclass=NullPool)

    @event.listens_for(engine, "do_connect")
    def make_folder(*_: Any) -> None:
        if creates:
            path.parent.mkdir(parents=True, exist_ok=True)

    @event.listens_for(engine, "connect")
    def sync_every_commit(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous = EXTRA")

    return engine


def _postgresql(url: URL) -> Engine:
    timeouts = {
        "connect_timeout": _CONNECT_SECONDS,
        "keepalives_idle": _CONNECT_SECONDS,
        "keepalives_interval": _CONNECT_SECONDS,
        "tcp_user_timeout": int(WAIT_SECONDS * 1000),
    }
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg").update_query_dict({"client_encoding": "utf8"}),
            isolation_level="READ COMMITTED",  # writers wait for each other; at a stricter level they would fail
            connect_args={key: value for key, value in timeouts.items() if key not in url.query},
            pool_pre_ping=True,
            pool_timeout=WAIT_SECONDS,
        )
    except ImportError:
        raise UnavailableError("PostgreSQL needs the extra `postgres`: pip install '.[postgres]'") from None


@contextmanager
def transaction(engine: Engine) -> Iterator[Connection]:
    """It has time limits and a synced commit, whatever the server's defaults. Poolers keep no setting for longer."""
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            connection.execute(_SETTINGS, {"limit": str(int(WAIT_SECONDS * 1000))})
        yield connection


def migrate(engine: Engine) -> None:
    """Replicas that start together take turns."""
    with _alembic_in_use, transaction(engine) as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise UnavailableError(f"the database was set up by a newer release of shapegate ({error})") from None
