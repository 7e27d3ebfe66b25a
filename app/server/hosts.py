"""Keeps other sites out of a server that has no token.

Any page that a user opens can make the browser send requests here. It then either says where it comes from (`Origin`),
or has pointed its own name at this machine (`Host`). Starlette's middleware knows neither origins nor addresses.
"""

import ipaddress
import socket
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from ...guards import InputError
from ...guards.wording import excerpt
from ..errors import ForbiddenError
from .responses import error_response

_LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})
_HOW_TO_ALLOW = "if it is yours, name it with --allow-host or SHAPEGATE_ALLOW_HOST"


def is_loopback(host: str) -> bool:
    try:
        addresses = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise InputError(f"cannot find the address of the host {host!r}") from None
    return all(ipaddress.ip_address(address[4][0]).is_loopback for address in addresses)


class OwnHosts:
    """`allowed` has names, `*.example.com` or `*`. Without any, a server on a network takes every `Host`."""

    def __init__(self, listening: str, allowed: Iterable[str]) -> None:
        self._listening = listening.lower()
        self._allowed = list(allowed)
        self._on_loopback = is_loopback(listening)
        self._reason = lru_cache(maxsize=256)(self._judge)

    def objection(self, scope: Scope) -> ForbiddenError | None:
        host = origin = None
        for name, value in scope["headers"]:
            if name == b"host":
                host = value
            elif name == b"origin":
                origin = value
        server = scope.get("server")
        reason = self._reason(host, origin, server[0] if server else "")
        return None if reason is None else ForbiddenError(reason)

    def _judge(self, host: bytes | None, origin: bytes | None, local_address: str) -> str | None:
        if "*" in self._allowed:
            return None
        name, port = _name_and_port(b"//" + (host or b""))
        is_own = (
            _address(name) is not None  # no site can point an address elsewhere
            or name in ("localhost", self._listening, local_address)
            or name.endswith(".localhost")
            or self._is_allowed(name)
        )
        # A program that serves the application itself may listen elsewhere than the settings say.
        local = _address(local_address)
        is_private = self._on_loopback and (local is None or local.is_loopback)
        if host is not None and not is_own and (is_private or self._allowed):
            return f"this server does not answer to the host {excerpt(host.decode('latin-1'))}; {_HOW_TO_ALLOW}"
        if origin is None:
            return None
        page, page_port = _name_and_port(origin)
        is_same = page_port == port and (page == name or {page, name} <= _LOOPBACK_NAMES)
        if (is_own and is_same) or self._is_allowed(page):
            return None
        return f"this server takes no requests from pages of {excerpt(origin.decode('latin-1'))}; {_HOW_TO_ALLOW}"

    def _is_allowed(self, name: str) -> bool:
        return any(name.endswith(entry[1:]) if entry[0] == "*" else name == entry for entry in self._allowed)


class RequireOwnHost:
    """ASGI middleware that refuses before the body is read."""

    def __init__(self, app: ASGIApp, hosts: OwnHosts) -> None:
        self._app = app
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = self._hosts.objection(scope) if scope["type"] == "http" else None
        await (self._app if error is None else error_response(error))(scope, receive, send)


def _name_and_port(url: bytes) -> tuple[str, int | None]:
    """The name is empty if there is none, as in the origin `null`."""
    try:
        parts = urlsplit(url.decode("ascii"))
        return (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        return "", None


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
