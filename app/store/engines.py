"""Connecting to SQLite or PostgreSQL, and bringing the schema up to date."""

import threading
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from ...guards import InputError
from ..errors import UnavailableError

_WAIT_SECONDS = 15  # for a lock, a statement or a silent server
_CONNECT_SECONDS = 3
_MIGRATION_LOCK = int.from_bytes(b"shapegat")
_alembic_in_use = threading.Lock()  # its context is global


def open_engine(location: str) -> Engine:
    """`location` is a `postgresql://` or `sqlite:///` URL, or a SQLite file's path. Nothing is connected yet."""
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise InputError("the database's URL cannot be read") from None  # not quoted: it may hold a password
    if url.get_backend_name() == "sqlite":
        return _sqlite(url)
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgresql(url)
    raise InputError(f"the database must be SQLite or PostgreSQL, not {url.get_backend_name()}")


def _sqlite(url: URL) -> Engine:
    if not url.database or url.database == ":memory:":
        raise InputError("a SQLite database needs a file, as in sqlite:///contracts.db")
    path = Path(url.database).expanduser()
    engine = create_engine(url.set(drivername="sqlite", database=str(path)), connect_args={"timeout": _WAIT_SECONDS})

    @event.listens_for(engine, "do_connect")
    def make_folder(*_: Any) -> None:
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
        "tcp_user_timeout": _WAIT_SECONDS * 1000,
    }
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={key: value for key, value in timeouts.items() if key not in url.query},
            pool_pre_ping=True,
            pool_timeout=_WAIT_SECONDS,
        )
    except ImportError:
        raise UnavailableError("PostgreSQL needs the extra `postgres`: pip install '.[postgres]'") from None


def write_limits(engine: Engine) -> list[str]:
    """Statements that keep a stalled writer from holding up the others for ever."""
    if engine.dialect.name == "sqlite":
        return []
    settings = ("lock_timeout", "idle_in_transaction_session_timeout")
    return [f"SET LOCAL {setting} = '{_WAIT_SECONDS}s'" for setting in settings]


def migrate(engine: Engine) -> None:
    """Replicas that start together take turns."""
    with _alembic_in_use, engine.begin() as connection:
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
