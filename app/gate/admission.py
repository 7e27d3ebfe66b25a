"""The decision on one request, and its record in the metrics and the log."""

import logging
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from starlette.types import Scope

from ...guards import InputError
from ...guards.contracts import Contract, Verdict
from ..errors import EXPECTED, NotFoundError, RefusedError
from ..server.metrics import NO_MODEL, VERDICTS, count_violations
from .protocol import InputTensor, read_inputs
from .raw import raw_inputs
from .routes import Route, route_of

log = logging.getLogger("shapegate.gate")


def warn_of_doubts(model: str, contract: Contract) -> None:
    for warning in contract.certainty.warnings:
        log.warning("the contract of %s %s", model, warning, extra={"model": model, "basis": contract.basis})


def require(contract: Contract, inputs: Mapping[str, Any]) -> Verdict:
    """The verdict on arrays, tensors or shapes that the contract admits. Otherwise it raises a `RefusedError`."""
    verdict = contract.check(inputs)
    if not verdict.admitted:
        raise RefusedError(verdict)
    return verdict


class Admission:
    """Its checks raise the error that the client should get."""

    def __init__(
        self, contracts: Mapping[str, Contract], allow_unknown: bool, pass_paths: Collection[str], limit: int
    ) -> None:
        self._contracts = contracts
        self._allow_unknown = allow_unknown
        self._pass_paths = {path.encode() for path in pass_paths}
        self._limit = limit

    def route(self, scope: Scope) -> Route:
        path = scope.get("raw_path") or scope["path"].encode()
        if root := scope.get("root_path"):
            path = path.removeprefix(root.encode())
        route = route_of(scope["method"], path)
        return Route("passed") if route.kind == "unknown" and path in self._pass_paths else route

    def contract_for(self, route: Route, scope: Scope) -> Contract | None:
        """All that needs no body. None lets the request pass unchecked."""
        if route.kind == "unknown":
            raise NotFoundError("this is no inference, health or metadata route in its usual spelling")
        if route.kind == "metadata" and any(map(_announces_body, scope["headers"])):
            # A server that leaves it unread could take it for the next request.
            raise InputError("a request for health or metadata cannot have a body")
        if route.kind in ("metadata", "passed"):
            return None
        try:
            contract = self._contracts[route.model]
        except KeyError:
            # A server may ignore the case of a name, as some file systems do.
            if not self._allow_unknown or route.model.casefold() in map(str.casefold, self._contracts):
                raise InputError(f"the model {route.model!r} has no contract") from None
            VERDICTS.count(NO_MODEL, "unchecked")
            return None
        if route.kind == "opaque":
            raise InputError(f"the model {route.model!r} has a contract, which only requests to /infer can be held to")
        return contract

    def check(self, model: str, contract: Contract, scope: Scope, body: bytes) -> None:
        tensors = read_inputs(scope["headers"], body, self._limit, partial(raw_inputs, contract))
        inputs = {name: _entry(name, tensor, contract) for name, tensor in tensors.items()}
        if not contract.admits(inputs):
            raise RefusedError(contract.check(inputs))
        VERDICTS.count(model, "admitted")

    def record(self, route: Route, error: Exception, verdict: str) -> None:
        try:
            model = route.model if route.model in self._contracts else NO_MODEL
        except EXPECTED:
            model = NO_MODEL
        VERDICTS.count(model, verdict)
        if isinstance(error, RefusedError):
            count_violations(model, error.verdict)
        log.info(verdict, extra={"model": route.model, "reason": str(error)})


def _announces_body(header: tuple[bytes, bytes]) -> bool:
    name, value = header
    return name == b"transfer-encoding" or (name == b"content-length" and int(value) > 0)


def _entry(name: str, tensor: InputTensor, contract: Contract) -> Any:
    if name not in contract.integers:
        return {"shape": tensor.shape, "dtype": tensor.datatype}
    if tensor.integer is None:
        raise InputError(f"the input {name!r} must hold one integer")
    return tensor.integer
