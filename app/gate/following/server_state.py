"""What Triton says that it serves. Its folders do not tell: it loads them when it is told to, and completes configs."""

import json
import logging
import time
from collections.abc import Container
from http.client import HTTPException
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from ....frontends.triton.config import ModelConfig
from ....guards import InputError

log = logging.getLogger("shapegate.gate")

_SECONDS = 2
_CONFIG_SECONDS = 2  # a model can be loaded again with another config and the same versions
_CONFIGS_AT_ONCE = 50
_NO_ANSWER = (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError, InputError)


class ServerState:
    """While the server does not answer, what it last said stands."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._opener = build_opener(ProxyHandler({}))
        self.ready: dict[str, list[int]] = {}  # each model's versions, in order
        self.configs: dict[str, ModelConfig] = {}
        self.is_loading = self.is_absent = False
        self._asked_at: dict[str, float] = {}
        self._answered: bool | None = None

    def refresh(self, configured: Container[str] = ()) -> None:
        """Blocks. It asks for the configs of the `configured` models too."""
        try:
            ready = self._ready_versions()
        except _NO_ANSWER as error:
            if self._answered is not False:
                log.warning("the model server does not say which versions it serves", extra={"reason": str(error)})
            self._answered = self.is_loading = False
            self.is_absent = isinstance(getattr(error, "reason", None), ConnectionRefusedError)
            return
        self.is_absent = False
        self.configs = {model: config for model, config in self.configs.items() if model in ready}
        self._asked_at = {m: at for m, at in self._asked_at.items() if ready.get(m) == self.ready.get(m)}
        self.ready, self._answered, now = ready, True, time.monotonic()
        models = [model for model in ready if model in configured]
        stale = [model for model in models if self._asked_at.get(model, now) < now - _CONFIG_SECONDS]
        stale = sorted(stale, key=self._asked_at.__getitem__)[:_CONFIGS_AT_ONCE]
        for model in [model for model in models if model not in self._asked_at] + stale:
            self._asked_at[model] = now
            try:
                self.configs[model] = ModelConfig.from_json(self._ask(f"/v2/models/{quote(model)}/config"))
            except TimeoutError:
                return
            except _NO_ANSWER:
                continue

    def _ready_versions(self) -> dict[str, list[int]]:
        index = self._ask("/v2/repository/index", b"{}")
        self.is_loading = any(entry.get("state") == "LOADING" for entry in index)
        ready: dict[str, list[int]] = {}
        for entry in index:
            if entry.get("state") == "READY" and entry.get("version"):
                ready.setdefault(entry["name"], []).append(int(entry["version"]))
        return {model: sorted(versions) for model, versions in ready.items()}

    def _ask(self, path: str, body: bytes | None = None) -> Any:
        with self._opener.open(self._url + path, body, _SECONDS) as response:
            return json.load(response)
