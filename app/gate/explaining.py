"""Why a model's contract refuses a request, at a cost that no sender can raise."""

import threading
import time
from collections.abc import Hashable
from typing import Any

from ...guards.contracts import Contract, Verdict

_SMALL = 100  # sizes and rules; explaining a refusal takes some microseconds for each
# Steps of the search for valid shapes: about a millisecond on the event loop, and twenty in a thread.
_QUICK_STEPS, _STEPS = 1_000, 20_000
# Searches get so much CPU time at once, and then this share. Past it, a refusal names the broken rules alone.
_BURST_SECONDS, _SHARE = 0.5, 0.05
_REMEMBERED, _FEW_VALUES, _STRANGE_LETTERS = 256, 16, 200


class Explainer:
    """A client that is wrong once is mostly wrong in the same way again, so refusals of shapes are remembered."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        size = len(contract.space.slots) + len(contract.space.rules) + len(contract.deferred)
        self._is_small, self._most = size <= _SMALL, max(_REMEMBERED * _SMALL // max(size, _SMALL), 4)
        self._known: dict[Hashable, Verdict] = {}
        self._lock = threading.Lock()
        self._credit, self._credited_at = _BURST_SECONDS, time.monotonic()

    def quickly(self, inputs: dict[str, Any], has_turn: bool) -> Verdict | None:
        """None if it takes a thread. Without a turn at one, a search that is cut short will do."""
        verdict = self._known.get(_key(inputs))
        if verdict is not None or not self._is_small:
            return verdict
        verdict = self._check(inputs, _QUICK_STEPS)
        if verdict.nearest_status == "unknown" or (verdict.nearest and not verdict.suggestion):
            return None if has_turn else verdict
        return self._remembered(inputs, verdict)

    def fully(self, inputs: dict[str, Any]) -> Verdict:
        known = self._known.get(_key(inputs))
        return self._remembered(inputs, self._check(inputs, _STEPS)) if known is None else known

    def _check(self, inputs: dict[str, Any], steps: int) -> Verdict:
        now, started = time.monotonic(), time.thread_time()
        self._credit, self._credited_at = min(self._credit + (now - self._credited_at) * _SHARE, _BURST_SECONDS), now
        if self._credit <= 0:
            return self._contract.check(inputs, nearest=False)
        verdict = self._contract.check(inputs, budget=steps)
        self._credit -= time.thread_time() - started
        return verdict

    def _remembered(self, inputs: dict[str, Any], verdict: Verdict) -> Verdict:
        is_of_shapes = all(violation.kind not in ("value", "data") for violation in verdict.violations)
        strange = inputs.keys() - self._contract.inputs.keys()  # names of the sender's own may have any length
        if is_of_shapes and self._credit > 0 and sum(map(len, strange)) <= _STRANGE_LETTERS:
            with self._lock:
                self._known[_key(inputs)] = verdict
                if len(self._known) > self._most:
                    del self._known[next(iter(self._known))]
        return verdict


def _key(inputs: dict[str, Any]) -> Hashable:
    """A few values can be a setting, on which the suggested shapes depend."""
    return tuple([
        (name, entry["dtype"], _few(entry.get("data")), *entry["shape"]) if type(entry) is dict else (name, entry)
        for name, entry in inputs.items()
    ])  # fmt: skip


def _few(values: Any) -> bytes | None:
    return None if values is None or len(values) > _FEW_VALUES else values.tobytes()
