"""Clients that stall, against uvicorn in a thread."""

import contextlib
import socket
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest
import uvicorn
from servers import PATIENCE, eventually

from shapegate.app.server import connections

LIMIT = 0.4
PIECE, PIECES = bytes(1 << 20), 40


class Clock:
    """The server's, which moves only when the test says so. A stall of the machine is then not the client's."""

    def __init__(self):
        self._slept, self._started = 0, None

    def __call__(self):
        return self._slept if self._started is None else time.monotonic() - self._started

    def start(self):
        self._started = time.monotonic() - self._slept

    def sleep(self, seconds):
        time.sleep(seconds)
        self._slept += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(connections, "monotonic", clock := Clock())
    return clock


@pytest.fixture(scope="module")
def server():
    finished = []

    async def app(scope, receive, send):
        pieces = PIECES if scope["path"] == "/large" else 0
        if scope["path"].startswith("/held"):
            while (await receive())["type"] != "http.disconnect":
                pass
        await send({"type": "http.response.start", "status": 200, "headers": []})
        for _ in range(pieces):
            await send({"type": "http.response.body", "body": PIECE, "more_body": True})
        await send({"type": "http.response.body", "body": b"the end"})
        finished.append(scope["path"])

    protocol = partial(connections.Connection, seconds=LIMIT)
    config = uvicorn.Config(app, http=protocol, lifespan="off", ws="none", log_config=None, timeout_keep_alive=60)
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        yield SimpleNamespace(connect=partial(socket.create_connection, address, PATIENCE), finished=finished)
        running.should_exit = True
        thread.join()


def get(path):
    return b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path


def read_answer(client, pause=lambda share: None):
    """Its length, or None if the connection was closed first."""
    length, tail = 0, b""
    with contextlib.suppress(ConnectionError):
        while data := client.recv(1 << 20):
            length, tail = length + len(data), (tail + data)[-20:]
            if tail.endswith(b"the end\r\n0\r\n\r\n"):
                return length
            pause(len(data) / len(PIECE) / PIECES)
    return None


@pytest.mark.parametrize("after_a_request", [False, True])
@pytest.mark.parametrize("sent", [b"\r\n", b"GET / HTTP/1.1\r\nHo"])
def test_half_a_head_is_not_waited_for(server, clock, sent, after_a_request):
    with server.connect() as client:
        if after_a_request:
            client.sendall(get(b"/"))
            assert read_answer(client)
        client.sendall(sent)
        clock.start()
        assert read_answer(client) is None


def test_silence_and_a_trickle_are_cut_off(server, clock):
    with server.connect() as silent, server.connect() as slow:
        slow.sendall(b"GET / HTTP/1.1\r\nX: ")
        clock.start()
        with pytest.raises(ConnectionError):
            for _ in range(400):
                slow.sendall(b"a")
                time.sleep(LIMIT / 8)
        assert read_answer(silent) is None


def test_an_answer_that_is_not_read_is_cut_off(server, clock):
    server.finished.clear()
    with server.connect() as client:
        client.sendall(get(b"/large"))
        client.recv(1)
        clock.start()
        eventually(lambda: server.finished == ["/large"])
        assert read_answer(client) is None


def test_slow_work_slow_reading_and_idling_are_not(server, clock):
    server.finished.clear()
    with server.connect() as waiting, server.connect() as idle, server.connect() as reader:
        waiting.sendall(get(b"/held"))
        idle.sendall(get(b"/"))
        assert read_answer(idle)
        reader.sendall(get(b"/large"))
        assert read_answer(reader, pause=lambda share: clock.sleep(2 * LIMIT * share)) > PIECES * len(PIECE)
        idle.sendall(get(b"/"))
        assert read_answer(idle)
        assert "/held" not in server.finished


def test_a_hang_up_reaches_a_request_that_has_another_behind_it(server):
    with server.connect() as client:
        client.sendall(get(b"/held/first") + get(b"/"))
    eventually(lambda: "/held/first" in server.finished)
