"""Admission for model servers: as a reverse proxy, as ASGI middleware, or as a call."""

from ..errors import RefusedError
from .admission import require
from .middleware import AdmissionMiddleware

__all__ = ["AdmissionMiddleware", "RefusedError", "require"]
