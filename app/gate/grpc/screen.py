"""Puts a gRPC message through the admission that REST requests go through."""

from typing import NamedTuple

import grpc

from ....guards import InputError
from ...errors import failure_of
from ...memory import drop_tracebacks
from ...server.bodies import too_large
from ..admission import Admission
from ..directory import require_plain
from ..guard import Guard
from ..routes import Route, is_model_name
from ..strict_json import quoted
from .messages import InferRequest, stream_error

SERVICE = "/inference.GRPCInferenceService/"
INFER, STREAM_INFER = f"{SERVICE}ModelInfer", f"{SERVICE}ModelStreamInfer"

_CODES = {
    404: grpc.StatusCode.UNIMPLEMENTED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}
_MAX_ID = 4096  # a refusal repeats it, and may have to wait
_MAX_DETAILS = 2000  # bytes; a status travels percent-encoded in a header, of which clients take 8 KB


class Refusal(NamedTuple):
    code: grpc.StatusCode
    message: str
    request_id: str = ""

    @classmethod
    def of(cls, error: Exception, request_id: str = "") -> "Refusal":
        message = str(error).encode(errors="replace")[:_MAX_DETAILS].decode(errors="ignore")
        return cls(_CODES.get(failure_of(error).http_status, grpc.StatusCode.INVALID_ARGUMENT), message, request_id)

    def as_message(self) -> bytes:
        return stream_error(self.message, self.request_id)


class Screening:
    """One message. After a check, `refusal` is None if it may go on."""

    def __init__(self, admission: Admission, message: bytes, limit: int) -> None:
        self._admission, self._message, self._limit = admission, message, limit
        self._route, self._guard = Route("infer"), None
        self.request_id = ""
        self.refusal: Refusal | None = None

    @property
    def is_decoupled(self) -> bool:
        """Whether the model is known to give any number of answers."""
        return bool(self._guard and self._guard.config and self._guard.config.is_decoupled)

    async def check(self) -> "Screening":
        try:
            request, guard = self._open()
            if guard is not None:
                size = len(self._message)
                await self._admission.check(request.model, guard, request.inputs, size, request.is_quick_to_read)
        except Exception as error:
            self._judge(error)
        return self

    def check_here(self) -> "Screening":
        """Blocks."""
        try:
            request, guard = self._open()
            if guard is not None:
                self._admission.check_here(request.model, guard, request.inputs)
        except Exception as error:
            self._judge(error)
        return self

    def _open(self) -> tuple[InferRequest, Guard | None]:
        request = InferRequest(self._message)
        self.request_id = request.id[:_MAX_ID]
        if not is_model_name(request.model):  # Triton cuts a name at a NUL, for one
            raise InputError(f"the model name {quoted(request.model)} is one that servers read in different ways")
        self._route = Route("infer", request.model, request.version)
        if request.version:
            require_plain(request.version)
        if len(self._message) > self._limit:
            raise too_large(self._limit)
        self._guard = self._admission.guard_for(self._route)
        return request, self._guard

    def _judge(self, error: Exception) -> None:
        if self._admission.refuses(self._route, error):
            self.refusal = Refusal.of(error, self.request_id)
        drop_tracebacks(error)
