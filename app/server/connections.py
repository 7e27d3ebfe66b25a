"""uvicorn's HTTP/1.1, with two gaps closed: it loses the body after an `Upgrade` header, and takes endless headers."""

from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 1 << 16


class Connection(HttpToolsProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.parser = _Parser(self)
        self.head_bytes = 0  # since the last complete head or piece of a body

    def on_headers_complete(self) -> None:
        self.head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
        elif self.parser.get_method() == b"CONNECT":
            raise HttpParserError("there are no tunnels")

    def on_body(self, body: bytes) -> None:
        self.head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def head_without_upgrade(self) -> bytes:
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([first, *(b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"), b"\r\n"])


class _Parser(HttpRequestParser):
    """Java's HttpClient and `curl --http2` offer HTTP/2 with each request. That is read again, without the offer."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does: such data is ignored
        self._connection = connection

    def feed_data(self, data: Any) -> None:
        connection = self._connection
        connection.head_bytes += len(data)
        while True:
            try:
                HttpRequestParser.feed_data(connection.parser, data)
                break
            except HttpParserUpgrade as offer:
                data = connection.head_without_upgrade() + data[offer.args[0] :]
                connection.parser = _Parser(connection)
        if connection.head_bytes > MAX_HEAD_BYTES:
            raise HttpParserError("the headers are too long")
