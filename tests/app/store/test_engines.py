"""Restored backups, and databases whose defaults are not the usual ones."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from needs import need_module
from served_contracts import audio_contract
from servers import eventually, free_port
from sqlalchemy import delete, insert, select, update

from shapegate.app.errors import NotFoundError, UnavailableError
from shapegate.app.store import engines
from shapegate.app.store.catalog import Catalog
from shapegate.app.store.database import Store
from shapegate.app.store.tables import metadata, state

BY_2, BY_4, BY_8 = map(audio_contract, (2, 4, 8))


def put(store, name, *contracts):
    for contract in contracts:
        store.put(name, contract.to_text(), "model")


def execute(location, *statements):
    engine = engines.open_engine(location)
    with engines.transaction(engine) as connection:
        results = [connection.execute(statement) for statement in statements]
        rows = [result.mappings().all() for result in results if result.returns_rows]
    engine.dispose()
    return rows


def test_a_follower_drops_what_a_restore_took_back(database):
    tables = metadata.sorted_tables
    with closing(Store(database)) as store:
        follower = Catalog(store)
        put(store, "m", BY_2)
        backup = execute(database, *map(select, tables))
        put(store, "m", BY_4, BY_8)
        put(store, "gone", BY_2)
        follower.refresh()
        assert follower.fetch("m", 2) == (2, BY_4)

        inserts = [insert(table).values(dict(row)) for table, rows in zip(tables, backup, strict=True) for row in rows]
        execute(database, *map(delete, tables), *inserts)
        put(store, "m", BY_8, BY_2)
        put(store, "new", BY_4)  # as many writes as were lost
        follower.refresh()
        assert dict(follower) == {"m": BY_2, "new": BY_4}
        assert follower.find("m", 2) is None and follower.fetch("m", 2) == (2, BY_8)


def test_a_follower_reads_and_writes_a_file_that_was_moved_into_place(tmp_path):
    live, backup = str(tmp_path / "live"), str(tmp_path / "backup")
    for path, contract in ((live, BY_2), (backup, BY_4)):
        put(Store(path), "m", contract)
        execute(path, update(state).values(revision=1))  # release 0.1 counts its writes
    follower = Catalog(Store(live))
    follower.refresh()
    assert follower["m"] == BY_2
    shutil.move(backup, live)
    eventually(lambda: follower.refresh() or follower["m"] == BY_4)
    put(follower.store, "other", BY_8)
    assert [version.name for version in Store(live).heads()] == ["m", "other"]


@pytest.mark.parametrize("form", ["file:{}?mode=ro", "file://{}?mode=ro", "sqlite:///file:{}?mode=ro&uri=true"])
def test_a_sqlite_uri_makes_no_stray_folder(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    put(Store("db"), "m", BY_2)
    store = Store(form.format(tmp_path / "db"))
    assert store.get("m")[1] == BY_2.to_text()
    with pytest.raises(UnavailableError):
        put(store, "m", BY_4)
    assert [path.name for path in tmp_path.iterdir()] == ["db"]


@pytest.fixture(scope="module")
def unusual(postgres):
    """The URL of a database with every default that we rely on set otherwise."""
    url = f"postgresql://tester@127.0.0.1:{postgres.port}/"
    with need_module("psycopg").connect(url + "postgres", autocommit=True) as connection:
        connection.execute("CREATE DATABASE unusual ENCODING 'SQL_ASCII' TEMPLATE template0")
        connection.execute("ALTER DATABASE unusual SET default_transaction_isolation = 'repeatable read'")
        connection.execute("ALTER DATABASE unusual SET synchronous_commit = off")
    return url + "unusual"


def test_writes_at_once_are_all_stored_as_text(unusual):
    with closing(Store(unusual)) as store, ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda number: store.put("m", f"größe {number} 尺寸", "model")[0], range(16)))
        assert sorted(version.version for version in added) == list(range(1, 17))
        assert store.get("m", added[3].version)[1] == "größe 3 尺寸"


def test_a_write_is_synced(unusual):
    with closing(Store(unusual)) as store, need_module("psycopg").connect(unusual, autocommit=True) as connection:
        store.revision()
        connection.execute("ALTER TABLE shapegate_versions ADD sync text DEFAULT current_setting('synchronous_commit')")
        put(store, "synced", BY_2)
        assert connection.execute("SELECT sync = 'on' FROM shapegate_versions WHERE name = 'synced'").fetchone()[0]


def test_a_read_behind_a_lock_gives_up(unusual, monkeypatch):
    with closing(Store(unusual)) as store:
        store.revision()
        monkeypatch.setattr(engines, "WAIT_SECONDS", 0.2)
        with need_module("psycopg").connect(unusual) as connection:
            connection.execute("LOCK shapegate_versions")
            with pytest.raises(UnavailableError) as error:
                store.heads()
        assert "timeout" in error.value.cause


def test_the_next_of_several_hosts_is_tried(postgres):
    url = postgres.new_database().replace("@", f":a,b@127.0.0.1:{free_port()},")
    with closing(Store(url)) as store, pytest.raises(NotFoundError):
        store.get("m")
