"""A stand-in model server that records the bytes that reach it, and misbehaves as a request's `X-Do` header says."""

import contextlib
import gzip
import socketserver
import threading
import time
from typing import NamedTuple

BODY = gzip.compress(b"an answer \x00\xff")
HEADERS = b"Content-Encoding: gzip\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nInference-Header-Content-Length: 7\r\n"
ODD_ANSWERS = {
    "chunks": b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"1\r\na\r\n2\r\nbc\r\n0\r\nTrailer: 1\r\n\r\n",
    "until closed": b"HTTP/1.0 200 OK\r\n\r\nabc",
    "twice": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabcHTTP/1.1 500 Error\r\nContent-Length: 1\r\n\r\nx",
    "garbage": b"SSH-2.0\r\n",
}


class Seen(NamedTuple):
    line: str
    headers: list[tuple[str, str]]
    body: bytes


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while (line := self.rfile.readline().decode().strip()) and self._serve(line):
                pass

    def _serve(self, line):
        fields = [text.decode().partition(":") for text in iter(lambda: self.rfile.readline().strip(), b"")]
        headers = [(name.lower(), value.strip()) for name, _, value in fields]
        action = dict(headers).get("x-do", "")
        self.server.seen.append(Seen(line, headers, self._body(dict(headers))))
        if action == "drop":
            return False
        if action == "hold":
            self.server.released.wait(60)
        if action == "wait":
            self.rfile.read()
            self.server.hung_up += 1
            return False
        if action == "flood":
            return self._flood()
        if action in ODD_ANSWERS:
            self.wfile.write(ODD_ANSWERS[action])
            return action == "chunks"
        status = {"fail": b"500 Error", "redirect": b"307 Moved\r\nLocation: /elsewhere"}.get(action, b"200 OK")
        head = b"HTTP/1.1 %s\r\n%sContent-Length: %d\r\n\r\n" % (status, HEADERS, len(BODY))
        self.wfile.write(head + (b"" if line.startswith("HEAD") else BODY[:3] if action == "truncate" else BODY))
        if action == "fail":
            time.sleep(0.2)  # the connection still looks alive, but will answer nothing
        return action not in ("fail", "truncate")

    def _flood(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with contextlib.suppress(ConnectionError):
            while True:
                self.wfile.write(bytes(1 << 16))
        self.server.hung_up += 1

    def _body(self, headers):
        if "transfer-encoding" not in headers:
            return self.rfile.read(int(headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body


class RecordingUpstream(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.seen = []
        self.hung_up = 0  # requests whose connection was closed under them
        self.released = threading.Event()  # lets the held requests be answered

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
