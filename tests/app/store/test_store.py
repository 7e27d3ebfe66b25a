"""The store and the catalog, on SQLite and on a real PostgreSQL."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from served_contracts import audio_contract

from shapegate.app.errors import NotFoundError, UnavailableError
from shapegate.app.store.catalog import Catalog
from shapegate.app.store.database import Store, SupersededError
from shapegate.app.store.engines import open_engine
from shapegate.app.store.tables import metadata
from shapegate.guards import InputError

WRITER = """
import os, sys
from shapegate.app.store.database import Store
store, count, processes = Store(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
any(os.fork() == 0 for _ in range(processes - 1))  # before any has connected
for number in range(count):
    document = f"{os.getpid()} {number}"
    os.write(1, f"{store.put('m', document, 'model')[0].version} {document}\\n".encode())
"""


@pytest.fixture
def store(database):
    store = Store(database)
    yield store
    store.close()


def writer(database, count, processes=1):
    command = [sys.executable, "-c", WRITER, database, str(count), str(processes)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def assert_stored(store, lines):
    for line in lines:
        version, document = line.strip().split(" ", 1)
        assert store.get("m", int(version))[1] == document


def test_versions_are_immutable_and_a_repeat_adds_none(store):
    outcomes = [store.put("m", document, "model") for document in ("a", "a", "b", "a")]
    assert [(version.version, is_new) for version, is_new in outcomes] == [(1, True), (1, False), (2, True), (3, True)]
    assert [store.get("m", version)[1] for version in (1, 2, 3, None)] == ["a", "b", "a", "a"]
    assert [version.version for version in store.history("m", 1, 5)] == [2, 3]


def test_deleting_removes_every_version_and_keeps_their_numbers_used(store):
    store.put("m", "a", "model")
    store.put("other", "a", "model")
    store.delete("m")
    for call in (store.get, store.delete, lambda name: store.get(name, 1), lambda name: store.history(name, 0, 5)):
        with pytest.raises(NotFoundError):
            call("m")
    assert [version.name for version in store.latest_versions("", 5)] == ["other"]
    assert store.put("m", "a", "model", replacing=0)[0].version == 2


def test_a_conditional_write_loses_to_an_earlier_one(store):
    store.put("m", "first", "model")

    def attempt(number):
        try:
            return store.put("m", f"attempt {number}", "model", replacing=1)[0].version
        except SupersededError:
            return None

    with ThreadPoolExecutor(8) as pool:
        assert [version for version in pool.map(attempt, range(8)) if version] == [2]


def test_processes_that_start_and_write_together_lose_nothing(database, store):
    lines = writer(database, 15, processes=3).communicate()[0].splitlines()
    assert sorted(int(line.split()[0]) for line in lines) == list(range(1, 46))
    assert_stored(store, lines)


def test_acknowledged_writes_survive_a_kill_in_mid_stream(database, store):
    with writer(database, 100_000) as process:
        lines = [process.stdout.readline() for _ in range(20)]
        process.kill()
        lines += [line for line in process.stdout if line.endswith("\n")]
    assert_stored(store, lines)
    assert store.put("m", "after", "model")[0].version in (len(lines) + 1, len(lines) + 2)


def test_the_migrations_make_the_tables_that_the_code_expects(database, store):
    store.revision()
    engine = open_engine(database)
    with engine.begin() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "shapegate_schema"})
        assert compare_metadata(context, metadata) == []
        connection.exec_driver_sql("UPDATE shapegate_schema SET version_num = '9999'")
    engine.dispose()
    with pytest.raises(UnavailableError, match="newer release"):
        Store(database).revision()


def test_the_catalog_follows_the_store(store):
    by_4, by_8 = audio_contract(4), audio_contract(8)
    catalog = Catalog(store)
    with pytest.raises(UnavailableError):
        catalog.get("m")
    for contract in (by_4, by_8):
        store.put("m", contract.to_text(), "model")
        catalog.refresh()
        assert dict(catalog) == {"m": contract}
    assert catalog.find("m", 1) == (1, by_4)

    store.delete("m")
    store.put("m", by_4.to_text(), "model")
    catalog.refresh()
    assert [catalog.find("m", version) for version in (None, 1, 2)] == [(3, by_4), None, None]
    store.delete("m")
    catalog.refresh()
    assert "m" not in catalog


def test_a_deletion_during_a_refresh_hides_no_other_write(store, monkeypatch):
    for name in ("gone", "m"):
        store.put(name, audio_contract().to_text(), "model")
    heads = store.heads()
    monkeypatch.setattr(store, "heads", lambda: store.delete("gone") or heads)
    catalog = Catalog(store)
    catalog.refresh()
    assert dict(catalog) == {"m": audio_contract()}


def test_a_database_that_has_been_silent_counts_as_down(tmp_path, monkeypatch):
    catalog = Catalog(Store(str(tmp_path / "db")))
    catalog.refresh()
    assert catalog.reachable
    later = time.monotonic() + 60
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert catalog.loaded and not catalog.reachable


def test_a_contract_from_a_later_release_is_unavailable_and_not_absent(store):
    store.put("future", '{"format": 999}', "model")
    store.put("m", audio_contract().to_text(), "model")
    catalog = Catalog(store)
    catalog.refresh()
    assert catalog["m"] == audio_contract()
    with pytest.raises(UnavailableError, match="cannot read version 1"):
        catalog.get("future")


@pytest.mark.parametrize(
    "location", ["sqlite://", "mysql://u:secret@127.0.0.1/a", "postgresql://u:secret@127.0.0.1:x/a"]
)
def test_unusable_locations(location):
    with pytest.raises(InputError) as error:
        Store(location)
    assert "secret" not in str(error.value)
