"""A real PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from needs import need_module, need_program
from servers import free_port


class Postgres:
    def __init__(self):
        self._driver = need_module("psycopg")
        self._initdb = need_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self._pg_ctl = Path(self._initdb).resolve().with_name("pg_ctl")
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._numbers = count()
        self.port = free_port()

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="shapegate-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(self._initdb, "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--no-locale")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        # What was written survives a crash of the server without fsync, and a restart would sync every file.
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self._run(self._pg_ctl, "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """As abruptly as a crash."""
        self._run(self._pg_ctl, "stop", "--wait", "--mode=immediate")

    def new_database(self):
        """A URL that sees an empty schema, which is far quicker to make and remove than a database."""
        name = f"test{next(self._numbers)}"
        url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
        with self._driver.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _run(self, *command):
        run = subprocess.run(
            [*command, "-D", "data"], cwd=self._folder, user=self._user, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
