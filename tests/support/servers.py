"""Real server processes on loopback."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families

SHAPEGATE = [sys.executable, "-m", "shapegate.app.cli"]
PATIENCE = 120  # seconds, for what is bound to come, however busy the machine is


def _own_ports():
    """Below those that the system gives out by itself, and apart from those of the other workers."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for number in itertools.count(100 * os.getpid()):
        yield 12_000 + 1000 * (worker % 20) + number % 1000


_PORTS = _own_ports()


def free_port():
    for port in itertools.islice(_PORTS, 1000):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def eventually(condition, seconds=PATIENCE):
    """Waits until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.03)
    return value


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    return sum(s.value for family in families for s in family.samples if s.name == name and s.labels == labels)


class Server:
    """`command` gets `--port N` appended. Leaving the `with` block kills the process and its children."""

    def __init__(self, *command, ready="/healthz", port=None, port_flag="--port", **environment):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*map(str, command), port_flag, str(self.port)]
        self._environment = os.environ | environment
        self._ready = ready

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile(mode="a")
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE)
        self.process = subprocess.Popen(
            self._command, stdout=self._log, stderr=self._log, env=self._environment, start_new_session=True
        )
        try:
            eventually(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.close()

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def log(self):
        with open(self._log.name) as file:
            return file.read()

    def events(self):
        return [json.loads(line) for line in self.log.splitlines()]

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get(self._ready).is_success
        except httpx.TransportError:
            return False


def service(*flags, **options):
    """Its jobs run at a low priority, so beside other tests they may take many times as long as alone."""
    return Server(*SHAPEGATE, "serve", *flags, **{"ready": "/readyz", "SHAPEGATE_JOB_SECONDS": "600"} | options)


def gate(upstream, *flags, **options):
    return Server(*SHAPEGATE, "gate", "--upstream", upstream, *flags, **options)
