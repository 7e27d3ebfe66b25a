"""The decision on one request, over REST or gRPC, and its record in the metrics and the log."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from ...guards import InputError
from ...guards.contracts import Contract, Verdict
from ..errors import EXPECTED, NotFoundError, RefusedError
from ..server.metrics import NO_MODEL, VERDICTS, count_violations
from .directory import Directory
from .guard import Guard, prepare
from .routes import Route
from .tensors import Inputs

log = logging.getLogger("shapegate.gate")

_QUICK_VALUE_BYTES = 1 << 20


def require(contract: Contract, inputs: Mapping[str, Any]) -> Verdict:
    """The verdict on arrays, tensors or shapes that the contract admits. Otherwise it raises a `RefusedError`."""
    verdict = contract.check(inputs)
    if not verdict.admitted:
        raise RefusedError(verdict)
    return verdict


class Admission:
    """Its checks raise the error that the client should get, and `refuses` says whether it does."""

    def __init__(
        self,
        contracts: Mapping[str, Contract] | Directory,
        shadow: bool,
        allow_unknown: bool,
        allow_shared_memory: bool,
    ) -> None:
        self._directory = contracts if isinstance(contracts, Directory) else Directory(contracts)
        self._shadow = shadow
        self._allow_unknown = allow_unknown
        self._allow_shared_memory = allow_shared_memory
        # A model's slow checks take turns, so that they fill no more than one thread.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        for model, contract in () if isinstance(contracts, Directory) else contracts.items():
            prepare(model, contract)

    def guard_for(self, route: Route) -> Guard | None:
        """All that needs no body. None lets the request pass unchecked."""
        if route.kind == "unknown":
            raise NotFoundError("this is no inference, health or metadata route in its usual spelling; see --pass-path")
        if route.kind == "shared memory" and not self._allow_shared_memory:
            raise NotFoundError("shared memory needs --allow-shared-memory, since the values in it cannot be checked")
        if route.kind not in ("infer", "opaque"):
            return None
        if route.is_escaped and self._directory.is_triton:
            raise InputError(f"Triton does not decode percent signs, so it would not take this for {route.model!r}")
        guard = self._directory.find(route.model, route.version)
        if guard is None:
            # A server may ignore the case of a name, as some file systems do.
            if not self._allow_unknown or route.model.casefold() in map(str.casefold, self._directory):
                raise InputError(f"the model {route.model!r} has no contract")
            VERDICTS.count(NO_MODEL, "unchecked")
        elif route.kind == "opaque" and guard.repeats_config:
            return VERDICTS.count(route.model, "unchecked")
        elif route.kind == "opaque":
            raise InputError(f"the model {route.model!r} has a contract, which only requests to /infer can be held to")
        return guard

    async def check(self, model: str, guard: Guard, read: Callable[[], Inputs], size: int, is_quick: bool) -> None:
        """Only what is sure to be quick runs on the event loop. `is_quick` says that of `read`."""
        turn = self._turns[model]
        has_few_values = size <= _QUICK_VALUE_BYTES and not guard.contract.computes_indices
        if is_quick and (has_few_values or not guard.contract.value_inputs):
            inputs = guard.entries(read())
            if guard.contract.admits(inputs):
                return VERDICTS.count(model, "admitted")
            verdict = guard.explainer.quickly(inputs, has_turn=not turn.locked())
            if verdict is not None:
                raise RefusedError(verdict)
        async with turn:
            return await asyncio.to_thread(self.check_here, model, guard, read)

    def check_here(self, model: str, guard: Guard, read: Callable[[], Inputs]) -> None:
        """Blocks."""
        inputs = guard.entries(read())
        if not guard.contract.admits(inputs):
            raise RefusedError(guard.explainer.fully(inputs))
        VERDICTS.count(model, "admitted")

    def refuses(self, route: Route, error: Exception) -> bool:
        """Records what a check raised. In shadow mode the request goes on, even after a bug."""
        if not isinstance(error, EXPECTED):
            if not self._shadow:
                raise error
            log.error("the check failed, which is a bug; the request passes, since this is shadow mode", exc_info=error)
            return False
        verdict = "would_refuse" if self._shadow else "refused"
        model = route.model if route.model in self._turns or route.model in self._directory else NO_MODEL
        VERDICTS.count(model, verdict)
        if isinstance(error, RefusedError):
            count_violations(model, error.verdict)
        log.info(verdict, extra={"model": route.model, "reason": str(error)})
        return not self._shadow
