"""Which route a request is for. Servers normalise paths in different ways, so only one spelling of each counts."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

_MODEL = r"/v2/models/(?P<model>[^/]{1,400})(?:/versions/(?P<version>[A-Za-z0-9][A-Za-z0-9._-]{0,100}))?"
_INFERENCE = re.compile(rf"{_MODEL}/(?P<verb>infer|infer_stream|generate|generate_stream)")
_METADATA = re.compile(rf"/|/v2/?|/v2/health/(?:live|ready)|/v2/models|{_MODEL}(?:/(?:ready|config|stats))?")
_INDEX = b"/v2/repository/index"
_SHARED_MEMORY = re.compile(
    rb"/v2/(?:system|cuda)sharedmemory(?:/region/\w[\w.:@+=,-]{0,200})?/(?:status|register|unregister)"
)
_AMBIGUOUS_NAME = re.compile(r"[/\\%;?#\x00-\x1f\x7f\ufffd]|^[.\s]|[.\s]$")
_MAX_PATH = 600


class Route(NamedTuple):
    # "opaque" routes reach a model with a body that has no shapes to check. The operator names the "passed" ones.
    kind: Literal["infer", "opaque", "metadata", "passed", "shared memory", "unknown"]
    model: str = ""
    version: str = ""
    is_escaped: bool = False  # the model's name has percent signs in the path


def is_model_name(name: str) -> bool:
    return route_of("POST", f"/v2/models/{quote(name[:_MAX_PATH], errors='replace')}/infer".encode())[:2] == (
        "infer",
        name,
    )


def route_of(method: str, raw_path: bytes) -> Route:
    return _route_of(method, raw_path) if len(raw_path) <= _MAX_PATH else Route("unknown")


@lru_cache(maxsize=1024)
def _route_of(method: str, raw_path: bytes) -> Route:
    if method == "POST" and raw_path == _INDEX:
        return Route("passed")
    if _SHARED_MEMORY.fullmatch(raw_path) and method == ("GET" if raw_path.endswith(b"/status") else "POST"):
        return Route("shared memory")
    pattern = {"POST": _INFERENCE, "GET": _METADATA, "HEAD": _METADATA}.get(method)
    match = pattern.fullmatch(raw_path.decode("latin-1")) if pattern else None
    if match is None:
        return Route("unknown")
    spelled = match["model"] or ""
    model = unquote(spelled)
    if _AMBIGUOUS_NAME.search(model) or spelled not in (quote(model), quote(model, safe=":@+=,")):
        return Route("unknown")
    if pattern is _METADATA:
        return Route("metadata", model)
    return Route("infer" if match["verb"] == "infer" else "opaque", model, match["version"] or "", spelled != model)
